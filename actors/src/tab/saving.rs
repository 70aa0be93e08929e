//! Stores what a reply is about to show: the tab's place, and what its page has written.

use std::collections::BTreeMap;

use tabherd_config::{Origin, ToolError};
use tabherd_providers::blocking;
use tabherd_providers::browser::{Extent, Page, Unrestored};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::driver::Driver;
use super::recovery::Live;
use super::{Stirred, TabRef};
use crate::profile::{OUTDATED, RETRY_INTERVAL, describe_loss, pause_after};

/// Refs are reserved this far ahead, so that giving them out seldom costs a write.
const REF_RESERVE: u64 = 1000;

#[derive(Default)]
pub(super) struct Saving {
    /// Takes session storage into the checkpoint. It is a task, so that a cancelled call loses nothing.
    merge: Option<JoinHandle<()>>,
    /// Session storage is left alone until then, unless a reply needs it.
    paused_until: Option<Instant>,
    /// When a checkpoint that the store refused is tried again.
    retry_at: Option<Instant>,
    /// How many items did not come back, for the next reply that shows the origin.
    pub lost_sessions: BTreeMap<Origin, usize>,
}

impl Saving {
    pub async fn finish_merge(&mut self) {
        if let Some(merge) = &mut self.merge {
            drop(merge.await);
            self.merge = None;
        }
    }

    async fn merge_session(&mut self, tab: &TabRef, live: &Live, extent: Extent) {
        self.finish_merge().await;
        let Some(changes) = live.page.take_session_changes(extent) else { return };
        let (tab, lease) = (tab.clone(), live.lease.clone());
        self.merge = Some(tokio::spawn(async move {
            let changes = changes.await;
            let mut session = tab.status().checkpoint.session.clone();
            let merged = blocking(move || {
                changes.into_iter().for_each(|(origin, change)| session.apply(&origin, change));
                session
            });
            let session = merged.await;
            if !lease.is_void() {
                tab.status().checkpoint.session = session;
            }
        }));
        self.finish_merge().await;
    }

    /// Stores the checkpoint, and has the tab try again by itself if that fails.
    async fn store(&mut self, tab: &TabRef) -> Result<(), ToolError> {
        let stored = tab.store().await;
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
                tab.actor.tell(Stirred { after: RETRY_INTERVAL });
            }
        }
        stored
    }

    /// Passes on the notes about the storage of the sites that the page shows. One that it has only passed
    /// through counts too: a site that has lost its sign-in may send the tab elsewhere at once.
    fn tell_agent(&mut self, tab: &TabRef, live: &Live) {
        for origin in &live.page.take_visited_origins() {
            let session = self.lost_sessions.remove(origin).unwrap_or(0);
            let lost = describe_loss(origin, Unrestored { session, ..Unrestored::default() }, OUTDATED);
            live.lease.take_notes(origin).into_iter().chain(lost).for_each(|note| tab.note(note));
        }
    }
}

impl Driver {
    pub fn note_place(&self, page: &Page) {
        let place = page.location();
        let nowhere = page.is_blank()
            || self.absence.reopening
            || page.load_failure().is_some() && self.tab.status().checkpoint.url.is_empty();
        self.tab.status().origins = page.frame_origins();
        self.tab.status().unsent_input = page.has_unsent_input();
        let checkpoint = &mut self.tab.status().checkpoint;
        if checkpoint.ref_ceiling < page.next_ref() + REF_RESERVE / 2 {
            checkpoint.ref_ceiling = (page.next_ref() + REF_RESERVE).next_multiple_of(REF_RESERVE) + 1;
        }
        checkpoint.viewport = page.viewport();
        if !nowhere {
            (checkpoint.url, checkpoint.title) = (place.url, place.title);
            (checkpoint.posted, checkpoint.scroll) = (place.posted, place.scroll);
        }
    }

    /// Notes the page's place, and says whether it has storage to save.
    fn begin_save(&self) -> bool {
        let Some(live) = self.live.as_ref().filter(|live| !live.lease.is_void()) else { return false };
        // A page that is lost may be the very page that crashed the browser as it arrived.
        if live.page.loss().is_none() {
            self.note_place(&live.page);
        }
        !self.tab.browser_kind.is_remote()
    }

    /// Stores what has changed in the page and its profile. Costs nothing if nothing has.
    pub async fn save(&mut self) -> Result<(), ToolError> {
        let (true, Self { tab, live: Some(live), saving, .. }) = (self.begin_save(), &mut *self) else {
            return self.saving.store(&self.tab).await;
        };
        let extent = live.page.poll_storage(Extent::Whole);
        let checkpoint = async {
            saving.merge_session(tab, live, extent).await;
            saving.store(tab).await
        };
        let (profile, checkpoint) = tokio::join!(tab.profile.save(&live.lease), checkpoint);
        saving.tell_agent(tab, live);
        profile.and(checkpoint)
    }

    /// As `save`, but reads the browser's real state, whatever it has reported.
    pub async fn save_before_closing(&mut self) -> Result<(), ToolError> {
        self.live.iter().filter(|live| !live.page.is_blank()).for_each(|live| live.page.mark_all_storage());
        self.save().await
    }

    /// Stores the checkpoint between calls. The profile sees to its own.
    pub async fn save_in_background(&mut self) {
        if let (true, Self { tab, live: Some(live), saving, .. }) = (self.begin_save(), &mut *self) {
            let start = Instant::now();
            if saving.paused_until.is_some_and(|until| start < until) {
                tab.stir();
            } else if live.page.is_muted() || live.page.has_session_changes() {
                saving.merge_session(tab, live, live.page.poll_storage(Extent::Brief)).await;
                drop(saving.store(tab).await);
                saving.paused_until = Some(Instant::now() + pause_after(start));
                live.page.is_muted().then(|| tab.stir());
            }
        }
        drop(self.saving.store(&self.tab).await);
    }
}
