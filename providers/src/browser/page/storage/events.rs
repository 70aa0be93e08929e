//! Follows what a page writes to its local and session storage.
//!
//! The browser reports each write to local and session storage with its old and its new value. A page
//! that spends its [`ByteBudget`] on that is muted: the events are turned off, and its storage is read instead.
//! It is also [throttled](crate::browser::page::lifecycle::throttle) meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chromiumoxide_cdp::cdp::browser_protocol::dom_storage;
use tabherd_config::Origin;
use tokio::time::Instant;

use super::access::READ_TIMEOUT;
use super::headers::Exchanges;
use super::resources::ResourceWatch;
use crate::browser::cdp::{Event, Session};
use crate::browser::page::bindings::add_binding;
use crate::browser::page::frames::Frame;
use crate::browser::state::OriginStorage;
use crate::browser::storage::snapshot::StorageSnapshot;
use crate::browser::storage::update::{StorageUpdate, Write};
use crate::browser::{ByteBudget, ChangeLog, Extent, Ownership, Page, Shared, State, StorageKey, Unread};

/// Of the events that are on their way as a page is muted, only those up to this size keep their value.
const MAX_LATE_EVENT_BYTES: usize = 16 << 10;
/// The binding that the isolated script calls when the page has set a cookie.
pub(in crate::browser) const COOKIE_BINDING: &str = "tabherdCookiesChanged";

#[derive(Default)]
pub struct StorageWatch {
    budget: ByteBudget,
    muted: bool,
    /// It has been unmuted once, since its budget was last full or its documents changed.
    was_forgiven: bool,
    pub(super) resources: ResourceWatch,
    pub(super) exchanges: Exchanges,
    /// The keys that it has reported writes of.
    writers: BTreeSet<StorageKey>,
    session: BTreeMap<StorageKey, SessionChange>,
    /// The keys that have had a document here since they were last taken.
    pub visited: BTreeSet<StorageKey>,
}

impl StorageWatch {
    pub fn is_muted(&self) -> bool {
        self.muted
    }
}

/// What has become of one origin's session storage.
#[derive(Default)]
pub struct SessionChange {
    update: StorageUpdate,
    reading: Reading,
}

#[derive(Default)]
enum Reading {
    #[default]
    Unneeded,
    /// It is read once more before the page closes.
    Precaution,
    /// It has had writes that were not reported.
    Needed,
    Done(StorageSnapshot),
}

impl SessionChange {
    /// The items are those in `storage.local`. Blocks.
    pub fn apply_to(self, storage: &mut OriginStorage) {
        self.update.apply_to(storage);
        match self.reading {
            Reading::Unneeded | Reading::Precaution => {}
            Reading::Needed => storage.missing.items.extend(storage.local.drain(..).map(|entry| entry.name)),
            Reading::Done(snapshot) => drop(snapshot.apply_to(storage)),
        }
    }
}

/// The frames whose storage is saved, with its key.
pub(crate) fn frames_with_storage(state: &State) -> impl Iterator<Item = (StorageKey, &Frame)> {
    state.frames.iter().filter_map(|frame| Some((saved_key(state, frame)?, frame)))
}

/// `None` if the frame has no origin, and so no storage.
pub(super) fn saved_key(state: &State, frame: &Frame) -> Option<StorageKey> {
    frame_key(state, &frame.id, &frame.origin)
}

/// The key that a document at `address` has in that frame.
fn frame_key(state: &State, frame: &str, address: &str) -> Option<StorageKey> {
    let (origin, frames) = (Origin::of_address(address)?, &state.frames);
    let main = frames.main()?;
    if main.id == frame {
        return Some(origin.into());
    }
    let parent = frames.get(frame).and_then(|frame| frames.parent_of(frame)).unwrap_or(main);
    let (site, mut around) =
        (origin.schemeful_site(), std::iter::successors(Some(parent), |it| frames.parent_of(it)));
    if around.all(|it| Origin::of_address(&it.origin).is_some_and(|it| it.schemeful_site() == site)) {
        return Some(origin.into());
    }
    Some(StorageKey::partitioned(origin, &Origin::of_address(&main.origin)?))
}

/// Leaves out another site's frames unless they have written, since a page may have dozens.
fn shown_keys(state: &State) -> BTreeSet<StorageKey> {
    let keys = frames_with_storage(state).map(|(key, _)| key);
    keys.filter(|key| key.top_site.is_none() || state.storage.writers.contains(key)).collect()
}

impl Shared {
    pub(crate) fn changes(&self) -> &ChangeLog {
        &self.context.changes
    }

    /// The key that a document at `address` has in that frame.
    pub(crate) fn storage_key(&self, frame: &str, address: &str) -> Option<StorageKey> {
        frame_key(&self.state(), frame, address)
    }

    /// Turns storage events on, except in a person's own browser, of which nothing is stored.
    pub(crate) fn watch_storage(&self, session: &Session) {
        if self.ownership != Ownership::Own {
            return;
        }
        add_binding(session, COOKIE_BINDING);
        if !self.state().storage.muted {
            session.post(dom_storage::EnableParams {});
        }
    }

    pub(crate) fn on_storage(self: &Arc<Self>, event: Event<'_>) -> Option<()> {
        let bytes = event.json().len();
        let mut state = self.state();
        state.storage.was_forgiven &= !state.storage.budget.is_full();
        state.storage.budget.spend(bytes);
        let mutes = !state.storage.muted && state.storage.budget.is_spent();
        state.storage.muted |= mutes;
        let keep_value = !state.storage.muted || bytes <= MAX_LATE_EVENT_BYTES;
        let write = Write::read(event.method, event.json());
        let mut stirs = mutes;
        if let Some((key, write)) = write.and_then(|it| Some((StorageKey::parse(&it.area.storage_key)?, it)))
        {
            state.storage.writers.insert(key.clone());
            if write.area.is_local_storage {
                self.changes().change(key, |changes| {
                    changes.local.push(write, keep_value);
                    changes.unread.local |= !keep_value;
                });
            } else {
                state.storage.session.entry(key).or_default().update.push(write, keep_value);
                stirs = true;
            }
        }
        if mutes {
            state.frames.sessions().iter().for_each(|session| session.post(dom_storage::DisableParams {}));
            self.mark_unreported(&mut state);
        }
        drop(state);
        mutes.then(|| self.throttle());
        stirs.then(|| self.interceptor().notify_changed())
    }

    /// Has the storage of the present documents read, if the page is muted.
    fn mark_unreported(&self, state: &mut State) {
        if !state.storage.muted {
            return;
        }
        for key in shown_keys(state) {
            self.changes().mark_unread(key.clone(), Unread::LOCAL);
            state.storage.session.entry(key).or_default().reading = Reading::Needed;
        }
    }

    /// Marks what the present documents may have written. Call it as they come and go: later they cannot say.
    pub(crate) fn mark_documents_changed(&self) {
        self.changes().mark_cookies();
        let mut state = self.state();
        state.storage.was_forgiven = false;
        self.mark_unreported(&mut state);
    }

    /// Takes in a `Clear-Site-Data` header, which the browser acts on with no event of its own.
    pub(crate) fn on_clear_site_data(&self, key: StorageKey) {
        self.changes().mark_wiped(key.clone());
        let mut state = self.state();
        let reading = if shown_keys(&state).contains(&key) { Reading::Needed } else { Reading::Unneeded };
        let change = state.storage.session.entry(key).or_default();
        change.update.clear();
        change.reading = reading;
        drop(state);
        self.interceptor().notify_changed();
    }
}

impl Page {
    /// Whether its storage has to be read for its writes to be known.
    pub fn is_muted(&self) -> bool {
        self.0.state().storage.muted
    }

    /// The keys that it shows, and those that it has passed through since the last call.
    pub fn take_visited_keys(&self) -> BTreeSet<StorageKey> {
        let (is_blank, mut state) = (self.is_blank(), self.0.state());
        let mut keys = std::mem::take(&mut state.storage.visited);
        keys.extend(frames_with_storage(&state).map(|(key, _)| key).filter(|_| !is_blank));
        keys
    }

    pub fn has_session_changes(&self) -> bool {
        !self.0.state().storage.session.is_empty()
    }

    /// Marks what a muted page may have written. Its events come back on once its budget has recovered, or
    /// if the next reading is `Whole` and this was its first burst. Gives the extent to read.
    pub fn poll_storage(&self, extent: Extent) -> Extent {
        let mut state = self.0.state();
        self.0.mark_unreported(&mut state);
        let StorageWatch { muted, was_forgiven, budget, .. } = &mut state.storage;
        if !*muted {
            return Extent::Whole;
        }
        let has_recovered = budget.is_full();
        if extent == Extent::Whole {
            budget.forgive();
        }
        if !has_recovered && (extent == Extent::Brief || *was_forgiven) {
            return extent;
        }
        (*muted, *was_forgiven) = (false, true);
        state.frames.sessions().iter().for_each(|session| session.post(dom_storage::EnableParams {}));
        Extent::Whole
    }

    /// Has the next save read all that this page can have changed, whether or not it was reported.
    pub fn mark_all_storage(&self) {
        let mut state = self.0.state();
        state.throttle.spared_until = Some(Instant::now() + READ_TIMEOUT);
        let shown = shown_keys(&state);
        for key in &shown {
            let reading = &mut state.storage.session.entry(key.clone()).or_default().reading;
            if matches!(reading, Reading::Unneeded) {
                *reading = Reading::Precaution;
            }
        }
        self.0.changes().mark_all(shown);
    }

    /// `None` if session storage has not changed. The future does not keep the page open.
    pub fn take_session_changes(
        &self,
        extent: Extent,
    ) -> Option<impl Future<Output = BTreeMap<StorageKey, SessionChange>> + Send + use<>> {
        let mut changes = std::mem::take(&mut self.0.state().storage.session);
        let page = Arc::clone(&self.0);
        (!changes.is_empty()).then_some(async move {
            for (key, change) in &mut changes {
                if matches!(change.reading, Reading::Unneeded) {
                    continue;
                }
                match page.read_storage(key, Some("sessionStorage"), &BTreeSet::new(), extent).await {
                    Ok(snapshot) => change.reading = Reading::Done(snapshot),
                    // A page that has been lost while muted keeps what was last read of it.
                    Err(_) if page.loss().is_some() => change.reading = Reading::Unneeded,
                    Err(_) => {}
                }
            }
            changes
        })
    }
}
