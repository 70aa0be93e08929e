//! What is stored of a tab, so that it can be reopened where it was.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, TabId, ThreadId, ToolError, Viewport};
use tabherd_providers::browser::{Drafts, Point};

use super::replay::ApprovedGets;
use super::session_storage::SessionStorage;
use crate::thread::Caller;
use crate::{Services, sealed};

/// Who is in control of a tab.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Controller {
    #[default]
    Agent,
    Person,
    /// Nobody, since its thread is stopped.
    Stopped,
}

impl Controller {
    pub(crate) fn refusal(self) -> ToolError {
        match self {
            Self::Stopped => Caller::stop_refusal(),
            _ => ErrorCode::HumanControl.because(
                "A person has this tab. Only they can give it back; retrying does not. Tell your user.",
            ),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Empty until the tab has shown a page.
    pub url: String,
    pub title: String,
    pub posted: bool,
    pub scroll: Point,
    #[serde(flatten)]
    pub session: SessionStorage,
    pub viewport: Viewport,
    /// Above every ref that has been given out.
    pub ref_ceiling: u64,
    /// The thread's current tab has the highest.
    pub selected: u64,
    pub holder: Controller,
    pub include_image: Option<bool>,
    /// It belongs to `browser_action`.
    pub pictured: bool,
    /// It is in the project's browser.
    pub in_project: bool,
    #[serde(default)]
    pub approved_gets: ApprovedGets,
    /// Unsent input, from parking until it is put back.
    #[serde(default)]
    pub drafts: Drafts,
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
            session: SessionStorage::default(),
            viewport,
            ref_ceiling: 1,
            selected,
            holder: Controller::Agent,
            include_image: None,
            pictured: false,
            in_project: false,
            approved_gets: ApprovedGets::default(),
            drafts: Drafts::default(),
        }
    }

    pub(super) fn key(thread: ThreadId, tab: TabId) -> String {
        format!("{}{tab}", keys(thread))
    }

    pub(crate) async fn all_of(
        services: &Services,
        caller: &Caller,
    ) -> Result<BTreeMap<TabId, Self>, ToolError> {
        let (mut all, thread) = (BTreeMap::<_, Self>::new(), caller.id);
        for tab in sealed::names(services, &keys(thread)).await?.iter().filter_map(|name| name.parse().ok()) {
            all.extend(
                sealed::get(services, &Self::key(thread, tab)).await?.map(|checkpoint| (tab, checkpoint)),
            );
        }
        // Format version 1 kept a stop on the tabs.
        for (&tab, checkpoint) in
            all.iter_mut().filter(|(_, checkpoint)| checkpoint.holder == Controller::Stopped)
        {
            caller.store_stopped(&services.records, true).await?;
            checkpoint.holder = Controller::Agent;
            sealed::put(services, &Self::key(thread, tab), checkpoint).await?;
        }
        Ok(all)
    }

    pub(crate) async fn forget_all(services: &Services, thread: ThreadId) -> Result<(), ToolError> {
        sealed::delete_all(services, &keys(thread)).await
    }
}
