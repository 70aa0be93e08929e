//! A thread's tabs: which there are, which is current, and how many there may be. A tab can only be
//! found here, so no thread can reach another's.

use std::sync::Arc;

use itertools::Itertools;
use tabherd_config::settings::BrowserSettings;
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, TabId, ToolError, invalid};

use super::messages::Which;
use crate::caller::Caller;
use crate::profile::ProfileRef;
use crate::tab::{BrowserKind, Checkpoint, TabInfo, TabRef};

#[derive(Default)]
pub(super) struct Tabs {
    /// In the order in which they were opened.
    pub open: Vec<TabRef>,
    /// `None` until the stored tabs have been read, which is put off until they are needed.
    pub profiles: Option<Profiles>,
}

#[derive(Clone)]
pub(super) struct Profiles {
    pub own: Arc<ProfileRef>,
    pub project: Arc<ProfileRef>,
}

/// The tab that a call means.
pub(super) enum Choice {
    Open(TabRef),
    New(Box<Checkpoint>),
}

impl Tabs {
    /// The one that was last opened or selected.
    pub fn current(&self) -> Option<&TabRef> {
        self.open.iter().max_by_key(|tab| selected(tab))
    }

    pub fn next_selection(&self) -> u64 {
        self.current().map_or(1, |tab| selected(tab) + 1)
    }

    pub fn find(&self, id: TabId) -> Result<&TabRef, ToolError> {
        let unknown =
            || ErrorCode::NotFound.because("This thread has no such tab. browser_tabs lists its tabs.");
        self.open.iter().find(|tab| tab.id == id).ok_or_else(unknown)
    }

    pub fn list(&self) -> Vec<TabInfo> {
        let current = self.current().map(|tab| tab.id);
        self.open.iter().map(|tab| TabInfo { current: Some(tab.id) == current, ..tab.info() }).collect()
    }

    /// The checkpoint of a new tab, if the thread may open one.
    pub fn room_for_a_tab(
        &self,
        caller: &Caller,
        settings: &BrowserSettings,
    ) -> Result<Checkpoint, ToolError> {
        if caller.is_stopped() {
            return Err(Caller::stop_refusal());
        }
        if self.open.iter().any(is_pictured) {
            return Err(pictures_first());
        }
        if self.open.len() < settings.max_tabs {
            return Ok(Checkpoint::new(settings.viewport, self.next_selection()));
        }
        let listed =
            self.list().iter().map(|tab| format!("{} {}", tab.id, excerpt(&tab.url, 200))).join(", ");
        let limit = settings.max_tabs;
        Err(ErrorCode::TabLimit.because(format!(
            "This thread may have {limit} tabs, and has: {listed}. Close one, or navigate in it."
        )))
    }

    pub fn choose(
        &self,
        caller: &Caller,
        settings: &BrowserSettings,
        which: Which,
        remote: bool,
    ) -> Result<Choice, ToolError> {
        if caller.is_stopped() {
            return Err(Caller::stop_refusal());
        }
        let pictured = self.open.iter().filter(|tab| is_pictured(tab)).max_by_key(|tab| selected(tab));
        // Having connected, the agent means the person's browser.
        let wants_remote = remote && self.open.iter().all(|tab| matches!(tab.browser_kind, BrowserKind::Own));
        let open = |tab: &TabRef| Choice::Open(tab.clone());
        match (which, pictured) {
            (Which::Approved(id), _) | (Which::Named(id), None) => self.find(id).map(open),
            (Which::Pictured, Some(tab)) => Ok(open(tab)),
            (Which::Pictured, None) => Err(invalid("No browser is launched. Start with action launch.")),
            (Which::NewPictured, Some(_)) => Err(invalid("A browser is launched already. Close it first.")),
            (Which::NewPictured, None) => {
                let usual = self.room_for_a_tab(caller, settings)?;
                let viewport = settings.action_viewport;
                Ok(Choice::New(Box::new(Checkpoint { pictured: true, viewport, ..usual })))
            }
            (_, Some(_)) => Err(pictures_first()),
            (Which::Selected(id), _) => {
                self.find(id).inspect(|tab| select(tab, self.next_selection())).map(open)
            }
            (Which::New { include_image, viewport }, _) => {
                let usual = self.room_for_a_tab(caller, settings)?;
                let viewport = viewport.unwrap_or(usual.viewport);
                Ok(Choice::New(Box::new(Checkpoint { include_image, viewport, ..usual })))
            }
            (Which::CurrentOrFirst, _) if wants_remote || self.open.is_empty() => {
                self.room_for_a_tab(caller, settings).map(Box::new).map(Choice::New)
            }
            (Which::Current | Which::CurrentOrFirst, _) => {
                let none =
                    || ErrorCode::NotFound.because("This thread has no tab. browser_navigate opens one.");
                self.current().map(open).ok_or_else(none)
            }
        }
    }
}

fn selected(tab: &TabRef) -> u64 {
    tab.checkpoint.read(|checkpoint| checkpoint.selected)
}

fn select(tab: &TabRef, selection: u64) {
    tab.checkpoint.update(|checkpoint| checkpoint.selected = selection);
}

fn is_pictured(tab: &TabRef) -> bool {
    tab.checkpoint.read(|checkpoint| checkpoint.pictured)
}

fn pictures_first() -> ToolError {
    ErrorCode::NotAllowed.because("browser_action has the browser. Call it with action close first.")
}
