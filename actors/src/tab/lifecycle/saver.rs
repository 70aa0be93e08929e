//! Stores what a reply is about to show: where the tab is, and what its page has written.

use tabherd_config::ToolError;
use tabherd_providers::blocking;
use tabherd_providers::browser::{Extent, StorageKey};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::LivePage;
use crate::profile::{RETRY_INTERVAL, pause_after};
use crate::tab::TabRef;
use crate::tab::handle::PageFacts;

/// Refs are reserved this far ahead, so that giving them out seldom costs a write.
const REF_RESERVE: u64 = 1000;

pub(super) struct Saver {
    tab: TabRef,
    /// Takes session storage into the checkpoint. It is a task, so that a cancelled call loses nothing.
    merge: Option<JoinHandle<()>>,
    /// Session storage is left alone until then, unless a reply needs it.
    paused_until: Option<Instant>,
    /// When a checkpoint that the store refused is tried again.
    retry_at: Option<Instant>,
    /// Notes on the session storage that did not come back, for the next reply that shows the origin.
    pub lost_sessions: Vec<(StorageKey, String)>,
}

impl Saver {
    pub fn new(tab: TabRef) -> Self {
        Self { tab, merge: None, paused_until: None, retry_at: None, lost_sessions: Vec::new() }
    }

    pub fn publish(&self, page: &LivePage) {
        let (frame_origins, has_unsent_input) = (page.frame_origins(), page.has_unsent_input());
        self.tab.publish(PageFacts { screen: Some(page.screen()), frame_origins, has_unsent_input });
    }

    /// A page that is `reopening` has not got back to the checkpoint's address, which stays.
    pub fn record_location(&self, page: &LivePage, reopening: bool) {
        self.publish(page);
        let (here, next_ref, viewport) = (page.location(), page.next_ref(), page.viewport());
        let nowhere =
            page.is_blank() || reopening || page.load_failure().is_some() && self.tab.url().is_empty();
        self.tab.checkpoint.update(|checkpoint| {
            if checkpoint.ref_ceiling < next_ref + REF_RESERVE / 2 {
                checkpoint.ref_ceiling = (next_ref + REF_RESERVE).next_multiple_of(REF_RESERVE) + 1;
            }
            checkpoint.viewport = viewport;
            if !nowhere {
                (checkpoint.url, checkpoint.title) = (here.url, here.title);
                (checkpoint.posted, checkpoint.scroll) = (here.posted, here.scroll);
            }
        });
    }

    fn has_storage(&self, page: &LivePage) -> bool {
        !page.lease.is_void() && !self.tab.browser_kind.is_remote()
    }

    pub async fn save(&mut self, page: Option<&LivePage>) -> Result<(), ToolError> {
        let Some(page) = page.filter(|page| self.has_storage(page)) else { return self.store().await };
        let (profile, extent) = (self.tab.profile.clone(), page.poll_storage(Extent::Whole));
        let checkpoint = async {
            self.merge_session(page, extent).await;
            self.store().await
        };
        let (profile, checkpoint) = tokio::join!(profile.save(&page.lease), checkpoint);
        self.tell_agent(page);
        profile.and(checkpoint)
    }

    pub async fn save_in_background(&mut self, page: Option<&LivePage>) {
        if let Some(page) = page.filter(|page| self.has_storage(page)) {
            let start = Instant::now();
            if self.paused_until.is_some_and(|until| start < until) {
                self.tab.notify_changed();
            } else if page.is_muted() || page.has_session_changes() {
                self.merge_session(page, page.poll_storage(Extent::Brief)).await;
                drop(self.store().await);
                self.paused_until = Some(Instant::now() + pause_after(start));
                page.is_muted().then(|| self.tab.notify_changed());
            }
        }
        drop(self.store().await);
    }

    pub async fn finish_merge(&mut self) {
        if let Some(merge) = &mut self.merge {
            drop(merge.await);
            self.merge = None;
        }
    }

    async fn merge_session(&mut self, page: &LivePage, extent: Extent) {
        self.finish_merge().await;
        let Some(changes) = page.take_session_changes(extent) else { return };
        let (tab, lease) = (self.tab.clone(), page.lease.clone());
        self.merge = Some(tokio::spawn(async move {
            let changes = changes.await;
            let mut session = tab.checkpoint.read(|checkpoint| checkpoint.session.clone());
            let merged = blocking(move || {
                changes.into_iter().for_each(|(key, change)| session.apply(&key, change));
                session
            });
            let session = merged.await;
            if !lease.is_void() {
                tab.checkpoint.update(|checkpoint| checkpoint.session = session);
            }
        }));
        self.finish_merge().await;
    }

    /// Stores the checkpoint, and has the tab try again by itself if that fails.
    async fn store(&mut self) -> Result<(), ToolError> {
        let stored = self.tab.store().await;
        match &stored {
            Ok(()) => self.retry_at = None,
            Err(_) if self.retry_at.is_some_and(|at| Instant::now() < at) => {}
            Err(error) => {
                if self.retry_at.replace(Instant::now() + RETRY_INTERVAL).is_none() {
                    tracing::warn!(
                        reason = error.message,
                        "a checkpoint could not be stored, and is tried again"
                    );
                }
                self.tab.process_page_events_after(RETRY_INTERVAL);
            }
        }
        stored
    }

    /// Passes on the notes about the storage of the sites that the page shows. One that it has only passed
    /// through counts too: a site that has lost its sign-in may send the tab elsewhere at once.
    fn tell_agent(&mut self, page: &LivePage) {
        for key in &page.take_visited_keys() {
            let lost = self.lost_sessions.extract_if(.., |(of, _)| of == key).map(|(_, note)| note);
            page.lease.take_notes(key).into_iter().chain(lost).for_each(|note| self.tab.note(note));
        }
    }
}
