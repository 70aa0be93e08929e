//! Brings the store up to date with a live context.
//!
//! What is known to have changed leaves the stored copy first, and comes back once it has been read.
//! So a crash at any point restores the current state or nothing, and never an older one.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tabherd_config::{ErrorCode, ToolError};
use tabherd_providers::browser::state::{OriginStorage, StorageKind};
use tabherd_providers::browser::{Extent, PageError, StorageKey, StorageSnapshot, Unread, Unrestored};

use super::lease::LiveContext;
use super::store::ProfileStore;

/// A reading that takes longer is not waited for before what is out of date leaves the store.
const QUICK_READ_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// Nobody waits, so a page that writes much is read only as far as its budget goes.
    Background,
    /// A reply waits, or the context is about to end.
    Now,
}

pub(super) async fn save(
    store: &mut ProfileStore,
    live: &LiveContext,
    urgency: Urgency,
) -> Result<(), ToolError> {
    if live.is_void() {
        return Ok(());
    }
    live.unstored.store(true, Ordering::Relaxed);
    let mut save = Save { store, live, urgency, is_cut_short: false };
    let cookies = save.stage_cookies().await;
    let storage = save.stage_storage().await;
    save.store.flush().await.and(cookies).and(storage)?;
    live.unstored.store(false, Ordering::Relaxed);
    // Otherwise a reply could show a sign-in that the next call does not have.
    if save.is_cut_short && urgency == Urgency::Now {
        return Err(ErrorCode::OutcomeUnknown.because(
            "the browser crashed before the page's new cookies and storage were stored. Take a snapshot.",
        ));
    }
    Ok(())
}

/// Stages the changes of `key` that need no reading, and says what is left to read.
pub(super) async fn stage_reported(
    store: &mut ProfileStore,
    live: &LiveContext,
    key: &StorageKey,
) -> Result<Unread, ToolError> {
    // First, so that the changes stay in the log if the store fails.
    let record = store.record(key).await?;
    let changes = live.changes().take(key);
    let unread = changes.unread.clone();
    if changes.affects_stored_copy() {
        store.stage(record.change(|storage| changes.apply_to(storage)).await?.0);
    }
    Ok(unread)
}

struct Save<'a> {
    store: &'a mut ProfileStore,
    live: &'a LiveContext,
    urgency: Urgency,
    /// The browser died with changes unread.
    is_cut_short: bool,
}

impl Save<'_> {
    async fn stage_cookies(&mut self) -> Result<(), ToolError> {
        if !self.live.changes().take_cookies() {
            return Ok(());
        }
        let mut headers = self.live.changes().take_set_cookies();
        let staged = match self.live.context().cookies().await {
            Ok(cookies) => self.store.stage_cookies(cookies).await.map(|()| true),
            Err(PageError::Refused(error)) => Err(error),
            // The browser has died, and its last responses are all that is known of its cookies.
            Err(_) => {
                headers.extend(self.live.changes().take_set_cookies());
                let corrected = async {
                    if !headers.is_empty() {
                        let mut cookies = self.store.cookies().await?;
                        headers.iter().for_each(|header| header.apply_to(&mut cookies));
                        self.store.stage_cookies(cookies).await?;
                    }
                    Ok(false)
                };
                corrected.await
            }
        };
        if staged != Ok(true) {
            self.live.changes().mark_cookies();
        }
        self.is_cut_short |= !staged?;
        Ok(())
    }

    async fn stage_storage(&mut self) -> Result<(), ToolError> {
        let (mut unread, mut result) = (Vec::new(), Ok(()));
        for key in self.live.changes().origins() {
            match stage_reported(self.store, self.live, &key).await {
                // The browser has nothing of an origin that has not been restored.
                Ok(parts) if parts == Unread::default() || self.live.awaits(&key) => {}
                Ok(parts) => unread.push((key, parts)),
                Err(error) => result = Err(error),
            }
        }
        let mut access = self.live.context().storage_access();
        for (key, parts) in unread {
            let urgent = self.urgency == Urgency::Now;
            let extent =
                if !urgent && self.live.budget.lock().is_spent() { Extent::Brief } else { Extent::Whole };
            let mut reading = pin!(access.read(&key, &parts, extent, urgent));
            let read = match tokio::time::timeout(QUICK_READ_TIMEOUT, &mut reading).await {
                Ok(read) => read,
                // The last flush reports a failure.
                Err(_) => tokio::join!(reading, self.store.flush()).0,
            };
            let finished = match read {
                Err(PageError::Waiting) => Ok(false),
                Err(_) if self.live.has_crashed() => {
                    self.is_cut_short = true;
                    Ok(false)
                }
                read => {
                    self.stage_read(&key, &parts, read.ok(), extent).await.map(|()| extent == Extent::Whole)
                }
            };
            if finished != Ok(true) {
                self.live.changes().mark_unread(key.clone(), parts.clone());
            }
            result = result.and(finished.map(drop));
        }
        result
    }

    /// Without a `snapshot` the reading has failed, and is not tried again until the next change.
    async fn stage_read(
        &mut self,
        key: &StorageKey,
        parts: &Unread,
        snapshot: Option<StorageSnapshot>,
        extent: Extent,
    ) -> Result<(), ToolError> {
        let bytes = snapshot.as_ref().map_or(0, StorageSnapshot::bytes);
        let apply = |storage: &mut OriginStorage| {
            let reasons = snapshot.map(|snapshot| snapshot.apply_to(storage)).unwrap_or_default();
            (Unrestored::missing_from(storage).resources, reasons)
        };
        let (staged, (mut left_out, reasons)) = self.store.record(key).await?.change(apply).await?;
        self.store.stage(staged);
        if extent == Extent::Brief {
            return Ok(());
        }
        left_out.retain(|kind, count| *count > 0 && parts.kinds.contains(kind));
        if self.urgency == Urgency::Background {
            // A database that is left out has been read as far as the limit.
            let databases = left_out.get(&StorageKind::Database).map_or(0, |count| *count.min(&4));
            self.live.budget.lock().spend(bytes + databases * StorageKind::Database.max_bytes());
        }
        for kind in left_out.into_keys().filter(|kind| self.live.warned.lock().insert((key.clone(), *kind))) {
            let why = reasons.get(&kind).copied().unwrap_or_default().describe(kind);
            self.live.note(
                key,
                format!("one {} of {key} {why}, so a crash or parking would lose it", kind.noun()),
            );
        }
        Ok(())
    }
}
