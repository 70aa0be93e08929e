//! What a tab can be told to do, and what comes of it.

use std::collections::VecDeque;
use std::time::Duration;

use tabherd_config::{Chord, GateId, Modifiers, TabId, ToolError, Viewport};
use tabherd_protocol::{Note, ViewKind};
use tabherd_providers::browser::{
    Aim, Button, Clipboard, Dialog, Direction, Location, Picture, Reading, Ref, ScreenshotArea,
};
use url::Url;

use super::execute::EmulationChange;
use crate::{Call, SideEffects};

/// Steps to take, then something to show.
pub struct TabRequest {
    pub steps: VecDeque<Step>,
    pub show: Show,
    pub include_image: Option<bool>,
    /// The call that it comes from, for a gate to make again.
    pub call: Call,
    pub side_effects: SideEffects,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Navigate(Url),
    Go(Direction),
    Reload,
    Click {
        at: Aim,
        button: Button,
        count: u8,
        modifiers: Modifiers,
    },
    Hover {
        at: Aim,
        modifiers: Modifiers,
    },
    Fill {
        field: Ref,
        text: String,
        /// The one passage to change, instead of everything.
        replace: Option<String>,
    },
    /// At the caret of `into`, or of whatever has the focus.
    Type {
        text: String,
        into: Option<Ref>,
    },
    Select {
        list: Ref,
        values: Vec<String>,
    },
    /// One value of a list that the page draws. A `Select` turns into these.
    Pick {
        list: Ref,
        value: String,
        last: bool,
    },
    Press {
        key: Chord,
        on: Option<Ref>,
    },
    /// A `Press` of a key that pastes turns into this, so that a yes is for the text that the person saw.
    Paste {
        key: Chord,
        on: Option<Ref>,
        clipboard: Clipboard,
    },
    /// `axis` is (0, 1) for down.
    Scroll {
        within: Option<Ref>,
        axis: (i8, i8),
        amount: Option<u32>,
    },
    Drag {
        from: Aim,
        to: Aim,
        modifiers: Modifiers,
    },
    Answer {
        accept: bool,
        text: Option<String>,
    },
    Wait {
        until: Condition,
        at_most: Duration,
    },
    Resize(Viewport),
    Emulate(EmulationChange),
    Upload {
        field: Ref,
        paths: Vec<String>,
    },
    Save(SaveFormat),
    Login {
        username: Option<String>,
        submit: bool,
    },
    HandOff {
        reason: String,
    },
    Evaluate(String),
    /// Marks where each step of a batch starts, so that an error can say how far it got.
    Count {
        number: usize,
        of: usize,
    },
    /// Lets go the requests that a person has said yes to.
    Release {
        gate: GateId,
        count: usize,
    },
    /// Keeps the download that a gate has allowed.
    KeepDownload,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SaveFormat {
    Pdf,
    Png,
    Markdown,
}

impl Step {
    /// A plain click.
    pub fn click(at: Aim) -> Self {
        Self::Click { at, button: Button::Left, count: 1, modifiers: Modifiers::default() }
    }

    /// Whether it may make the page wait for a dialog or a request without sending it any input.
    pub(super) fn sets_page_going(&self) -> bool {
        matches!(
            self,
            Self::Navigate(_) | Self::Go(_) | Self::Reload | Self::Hover { .. } | Self::Wait { .. }
        )
    }

    /// Whether it only looks on, so that an open gate can stay open.
    pub(super) fn only_looks(&self) -> bool {
        matches!(self, Self::Wait { .. } | Self::Count { .. } | Self::Save(_))
    }
}

/// All that is given must hold. With nothing given, the wait lasts its whole time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Condition {
    pub text: Option<String>,
    pub text_gone: Option<String>,
    pub url: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Show {
    /// What changed, or the page after a navigation.
    Result,
    Read(Reading),
    More(String),
    /// For a test: all that is drawn, with the elements that match these CSS selectors marked.
    Outline {
        selectors: Vec<String>,
    },
    /// An element of the last outline, with its attributes and these CSS properties. Without them, only its ref.
    Element {
        id: [u32; 2],
        properties: Option<Vec<String>>,
    },
    /// For a test: every request that is kept.
    KeptRequests,
    Logs,
    Requests,
    /// By its id in the list, or a part of its address.
    Request(String),
    Screenshot(ScreenshotArea),
    /// A WebP screenshot and the new console messages.
    Screen,
}

/// Everything in it that a page wrote is still raw, except the view's text.
#[derive(Debug)]
pub struct TabResponse {
    pub tab: TabId,
    /// `None` if the agent may not know, or the tab has closed.
    pub location: Option<Location>,
    pub error: Option<ToolError>,
    pub notes: Vec<Note>,
    pub dialog: Option<Dialog>,
    pub view: Option<View>,
    pub picture: Option<Picture>,
    /// Scrubbed JSON, for a program.
    pub data: Option<String>,
}

impl TabResponse {
    pub(super) fn of(tab: TabId, error: Option<ToolError>) -> Self {
        Self {
            tab,
            location: None,
            error,
            notes: Vec::new(),
            dialog: None,
            view: None,
            picture: None,
            data: None,
        }
    }
}

#[derive(Debug, Default)]
pub struct View {
    pub kind: ViewKind,
    /// Scrubbed, safe lines, each with its line break.
    pub text: String,
    pub more: Option<String>,
    pub gone_lines: usize,
    pub gone_refs: Vec<Ref>,
}
