//! What is stored of a tab, so that it can be reopened where it was.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use tabherd_config::{TabId, ThreadId, ToolError, Viewport};
use tabherd_providers::browser::{Drafts, Emulation, Point};

use super::intercept::ApprovedGets;
use super::session_storage::SessionStorage;
use super::{Controller, Deps};
use crate::caller::Caller;
use crate::infra::Infra;

#[derive(Clone, PartialEq, Serialize, Deserialize, SmartDefault)]
pub struct Checkpoint {
    /// Empty until the tab has shown a page.
    pub url: String,
    pub title: String,
    pub posted: bool,
    pub scroll: Point,
    #[serde(flatten)]
    pub session: SessionStorage,
    #[default(Viewport::LARGE)]
    pub viewport: Viewport,
    #[serde(default)]
    pub emulation: Emulation,
    /// Above every ref that has been given out.
    #[default(1)]
    pub ref_ceiling: u64,
    /// The thread's current tab has the highest.
    pub selected: u64,
    /// A person if the tab is taken over. Format version 1 also kept a stop here.
    #[serde(rename = "holder")]
    pub controller: Controller,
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
        Self { viewport, selected, ..Self::default() }
    }

    pub(super) fn emulates(&self) -> bool {
        self.emulation != Emulation::default()
    }

    fn key(thread: ThreadId, tab: TabId) -> String {
        format!("{}{tab}", keys(thread))
    }

    pub(crate) async fn all_of(
        services: &Infra,
        caller: &Caller,
    ) -> Result<BTreeMap<TabId, Self>, ToolError> {
        let (mut all, thread) = (BTreeMap::<_, Self>::new(), caller.id);
        for tab in services.sealed.names(&keys(thread)).await?.iter().filter_map(|name| name.parse().ok()) {
            all.extend(
                services.sealed.get(&Self::key(thread, tab)).await?.map(|checkpoint| (tab, checkpoint)),
            );
        }
        for (&tab, checkpoint) in
            all.iter_mut().filter(|(_, checkpoint)| checkpoint.controller == Controller::Stopped)
        {
            caller.store_stopped(&services.records, true).await?;
            checkpoint.controller = Controller::Agent;
            services.sealed.put(&Self::key(thread, tab), checkpoint).await?;
        }
        Ok(all)
    }

    /// Whether another thread of the agent may reopen it: no person has it, and it is in the agent's own browser.
    pub(crate) fn can_be_inherited(&self) -> bool {
        self.controller == Controller::Agent && !self.in_project
    }

    /// Stores it as a tab of a thread that has not started yet.
    pub(crate) async fn pass_to(self, infra: &Infra, thread: ThreadId, tab: TabId) -> Result<(), ToolError> {
        infra.sealed.put_large(&Self::key(thread, tab), self).await
    }

    pub(crate) async fn forget_all(services: &Deps, thread: ThreadId) -> Result<(), ToolError> {
        services.sealed.delete_all(&keys(thread)).await
    }
}

/// A tab's checkpoint as it is now, and as the store has it.
pub(crate) struct StoredCheckpoint {
    key: String,
    current: Mutex<Checkpoint>,
    /// The lock keeps writes in order.
    stored: tokio::sync::Mutex<Option<Checkpoint>>,
}

impl StoredCheckpoint {
    pub(super) fn new(thread: ThreadId, tab: TabId, checkpoint: Checkpoint) -> Self {
        Self {
            key: Checkpoint::key(thread, tab),
            current: Mutex::new(checkpoint),
            stored: Default::default(),
        }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Checkpoint) -> T) -> T {
        read(&self.current.lock())
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Checkpoint) -> T) -> T {
        change(&mut self.current.lock())
    }

    /// `is_kept` is asked when this write's turn has come, so that none follows a deletion.
    pub(super) async fn store(
        &self,
        services: &Deps,
        is_kept: impl FnOnce() -> bool,
    ) -> Result<(), ToolError> {
        let mut stored = self.stored.lock().await;
        let is_news = |checkpoint: &Checkpoint| match &*stored {
            Some(stored) => stored != checkpoint,
            None => {
                !checkpoint.url.is_empty()
                    || checkpoint.controller != Controller::Agent
                    || checkpoint.emulates()
            }
        };
        let changed = self.read(|checkpoint| is_news(checkpoint).then(|| checkpoint.clone()));
        let Some(checkpoint) = changed.filter(|_| is_kept()) else { return Ok(()) };
        match checkpoint.session.is_empty() {
            true => services.sealed.put(&self.key, &checkpoint).await?,
            false => services.sealed.put_large(&self.key, checkpoint.clone()).await?,
        }
        *stored = Some(checkpoint);
        Ok(())
    }

    pub(super) async fn delete(&self, services: &Deps) -> Result<(), ToolError> {
        let _in_order = self.stored.lock().await;
        Ok(services.records.store().delete(&self.key).await?)
    }
}
