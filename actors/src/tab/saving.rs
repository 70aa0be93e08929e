//! Stores what a reply is about to show: the tab's place, and what its page has written.

use tabherd_config::ToolError;
use tabherd_providers::browser::Page;

use super::driver::Driver;
use super::recovery::Live;

/// Refs are reserved this far ahead, so that giving them out seldom costs a write.
const REF_RESERVE: u64 = 1000;

impl Driver {
    pub fn note_place(&self, page: &Page) {
        let place = page.place();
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

    /// Stores what has changed in the page and its profile. Costs nothing if nothing has.
    pub async fn save(&mut self) -> Result<(), ToolError> {
        let Some(Live { page, lease, .. }) = self.live.as_ref().filter(|live| !live.lease.is_void()) else {
            return self.tab.store().await;
        };
        // A page that is lost may be the very page that crashed the browser as it arrived.
        if page.loss().is_none() {
            self.note_place(page);
        }
        if self.tab.venue.is_remote() {
            page.forget_storage_changes();
            return Ok(());
        }
        let mut changes = page.take_storage_changes().await;
        for (origin, update) in std::mem::take(&mut changes.session) {
            let session = &mut self.tab.status().checkpoint.session;
            update.apply_to(session.entry(origin).or_default());
            session.retain(|_, entries| !entries.is_empty());
        }
        let profile = async {
            if changes.is_empty() {
                return Ok(());
            }
            let saved = self.tab.profile.save(lease.clone(), changes.clone()).await;
            saved
                .inspect_err(|_| page.keep_unsaved(changes))?
                .into_iter()
                .for_each(|note| self.tab.note(note));
            Ok(())
        };
        tokio::try_join!(profile, self.tab.store()).map(drop)
    }
}
