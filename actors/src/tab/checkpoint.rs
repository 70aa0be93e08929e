//! What is stored of a tab, so that it can be reopened where it was.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, Origin, TabId, ThreadId, ToolError, Viewport};
use tabherd_providers::browser::Point;
use tabherd_providers::browser::state::Entry;

use crate::{Services, sealed};

/// Who is in control of a tab.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    #[default]
    Agent,
    Person,
    /// Nobody, and the thread can open no other.
    Stopped,
}

impl Holder {
    pub(crate) fn refusal(self) -> ToolError {
        let fact = match self {
            Self::Stopped => "The operator has stopped this thread's browsing",
            _ => "A person has this tab",
        };
        ErrorCode::HumanControl
            .because(format!("{fact}. Only they can give it back; retrying does not. Tell your user."))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Empty until the tab has shown a page.
    pub url: String,
    pub title: String,
    pub posted: bool,
    pub scroll: Point,
    pub session: BTreeMap<Origin, Vec<Entry>>,
    pub viewport: Viewport,
    /// Above every ref that has been given out.
    pub ref_ceiling: u64,
    /// The thread's current tab has the highest.
    pub selected: u64,
    pub holder: Holder,
    pub include_image: Option<bool>,
    /// It belongs to `browser_action`.
    pub pictured: bool,
    /// It is in the project's browser.
    pub in_project: bool,
}

fn keys(thread: ThreadId) -> String {
    format!("tab/{thread}/")
}

impl Checkpoint {
    pub(crate) fn new(viewport: Viewport, selected: u64) -> Self {
        Self {
            url: String::new(),
            title: String::new(),
            posted: false,
            scroll: Point::default(),
            session: BTreeMap::new(),
            viewport,
            ref_ceiling: 1,
            selected,
            holder: Holder::Agent,
            include_image: None,
            pictured: false,
            in_project: false,
        }
    }

    pub(super) fn key(thread: ThreadId, tab: TabId) -> String {
        format!("{}{tab}", keys(thread))
    }

    pub(crate) async fn all_of(
        services: &Services,
        thread: ThreadId,
    ) -> Result<BTreeMap<TabId, Self>, ToolError> {
        let mut all = BTreeMap::new();
        for tab in sealed::names(services, &keys(thread)).await?.iter().filter_map(|name| name.parse().ok()) {
            all.extend(
                sealed::get(services, &Self::key(thread, tab)).await?.map(|checkpoint| (tab, checkpoint)),
            );
        }
        Ok(all)
    }

    pub(crate) async fn forget_all(services: &Services, thread: ThreadId) -> Result<(), ToolError> {
        sealed::delete_all(services, &keys(thread)).await
    }
}
