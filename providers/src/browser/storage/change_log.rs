//! What a context's pages and workers have changed, and the store does not have yet.
//!
//! It belongs to the context, so a change still counts once its frame, popup or page has gone.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tabherd_config::Origin;
use tokio::sync::{Notify, OnceCell};
use tokio::time::Instant;

use super::key::StorageKey;
use super::set_cookie::SetCookie;
use super::state::{OriginStorage, StorageKind};
use super::update::StorageUpdate;
use crate::keep_latest;

/// A request that outlives its document is given up by the browser within this.
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_UNANSWERED: usize = 256;
const MAX_SET_COOKIES: usize = 256;
const MAX_VISITED: usize = 2000;
/// A new page listens for the writes of this many origins, whose workers may still run.
const MAX_RECENT_ORIGINS: usize = 32;
/// An origin that makes up more names of a kind than this between two saves has all counted as changed.
const MAX_NAMES: usize = 1000;

#[derive(Default)]
pub struct ChangeLog {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    cookies: bool,
    /// The headers that have come since the cookies were last taken.
    set_cookies: VecDeque<SetCookie>,
    origins: BTreeMap<StorageKey, OriginChanges>,
    /// Requests that may be answered, with a cookie, when no page is left to report it.
    unanswered: HashMap<String, Instant>,
    has_workers: bool,
    worker_origins: BTreeSet<StorageKey>,
    /// The keys that have had a document, the latest first.
    visited: VecDeque<StorageKey>,
    buckets_made: HashMap<StorageKey, Arc<OnceCell<()>>>,
}

/// The parts of an origin's storage that have to be read from the browser.
#[derive(Clone, Default, PartialEq)]
pub struct Unread {
    pub local: bool,
    pub kinds: BTreeSet<StorageKind>,
}

impl Unread {
    pub(crate) const LOCAL: Self = Self { local: true, kinds: BTreeSet::new() };

    pub(crate) fn all() -> Self {
        Self { local: true, kinds: StorageKind::ALL.into() }
    }
}

#[derive(Default)]
pub struct OriginChanges {
    /// The site sent `Clear-Site-Data`.
    wiped: bool,
    pub(crate) local: StorageUpdate,
    /// The names of the resources that have been written to.
    written: BTreeMap<StorageKind, BTreeSet<String>>,
    /// The kinds of which any resource may have been.
    rewritten: BTreeSet<StorageKind>,
    pub unread: Unread,
}

impl OriginChanges {
    /// Whether `apply_to` has anything to do.
    pub fn affects_stored_copy(&self) -> bool {
        self.wiped || !self.local.is_empty() || !self.written.is_empty() || !self.rewritten.is_empty()
    }

    /// Brings a stored copy up to date, and takes out what is out of date until it has been read. Blocks.
    pub fn apply_to(self, storage: &mut OriginStorage) {
        if self.wiped {
            *storage = OriginStorage::default();
        }
        self.local.apply_to(storage);
        for kind in self.rewritten {
            let (stored, missing) = storage.of_kind(kind);
            missing.extend(stored.drain(..).map(|resource| resource.name));
        }
        for (kind, written) in self.written {
            let (stored, missing) = storage.of_kind(kind);
            stored.retain(|resource| !written.contains(&resource.name));
            missing.extend(written);
        }
    }
}

impl ChangeLog {
    fn record(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_one();
    }

    pub(crate) fn change(&self, key: StorageKey, change: impl FnOnce(&mut OriginChanges)) {
        self.record(|state| change(state.origins.entry(key).or_default()));
    }

    pub fn mark_cookies(&self) {
        self.record(|state| state.cookies = true);
    }

    pub(crate) fn note_set_cookie(&self, origin: Origin, header: String) {
        keep_latest(&mut self.state.lock().set_cookies, SetCookie { origin, header }, MAX_SET_COOKIES);
    }

    pub fn mark_unread(&self, key: StorageKey, unread: Unread) {
        self.change(key, |changes| {
            changes.unread.local |= unread.local;
            changes.unread.kinds.extend(unread.kinds);
        });
    }

    /// Without a `name`, one of that kind was made or deleted, or perhaps nothing changed.
    pub(crate) fn mark_resource(&self, key: StorageKey, kind: StorageKind, name: Option<String>) {
        self.change(key, |changes| {
            changes.unread.kinds.insert(kind);
            if let Some(name) = name {
                let written = changes.written.entry(kind).or_default();
                if written.len() < MAX_NAMES {
                    written.insert(name);
                } else {
                    changes.rewritten.insert(kind);
                }
            }
        });
    }

    /// Records that a file of unknown name has been written to, in any bucket.
    pub(crate) fn mark_files(&self, key: StorageKey) {
        self.change(key, |changes| {
            changes.unread.kinds.extend(StorageKind::WITH_FILES);
            changes.rewritten.extend(StorageKind::WITH_FILES);
        });
    }

    /// Is set once the origin has been given a bucket, which lasts until it is wiped.
    pub(super) fn bucket_made(&self, key: &StorageKey) -> Arc<OnceCell<()>> {
        self.state.lock().buckets_made.entry(key.clone()).or_default().clone()
    }

    pub(crate) fn mark_wiped(&self, key: StorageKey) {
        self.state.lock().buckets_made.remove(&key);
        self.change(key, |changes| {
            *changes = OriginChanges { wiped: true, unread: Unread::all(), ..OriginChanges::default() }
        });
    }

    /// Marks all that the `shown` origins and any worker can have changed, whether or not it was reported.
    pub(crate) fn mark_all(&self, shown: BTreeSet<StorageKey>) {
        self.mark_cookies();
        let with_workers = std::mem::take(&mut self.state.lock().worker_origins);
        shown.into_iter().chain(with_workers).for_each(|key| self.mark_unread(key, Unread::all()));
    }

    pub(crate) fn worker_started(&self, origin: Option<Origin>) {
        self.record(|state| {
            state.has_workers = true;
            state.worker_origins.extend(origin.map(StorageKey::from));
        });
    }

    pub(crate) fn request_sent(&self, id: &str) {
        self.record(|state| {
            if state.unanswered.len() >= MAX_UNANSWERED {
                let oldest = state.unanswered.iter().min_by_key(|(_, sent)| **sent).map(|(id, _)| id.clone());
                oldest.and_then(|id| state.unanswered.remove(&id));
            }
            state.unanswered.insert(id.to_owned(), Instant::now());
        });
    }

    pub(crate) fn request_answered(&self, id: &str) {
        self.state.lock().unanswered.remove(id);
    }

    pub(crate) fn visit(&self, key: &StorageKey) {
        let visited = &mut self.state.lock().visited;
        visited.retain(|other| other != key);
        visited.push_front(key.clone());
        visited.truncate(MAX_VISITED);
    }

    pub(crate) fn recent_origins(&self) -> Vec<StorageKey> {
        self.state.lock().visited.iter().take(MAX_RECENT_ORIGINS).cloned().collect()
    }

    pub(crate) fn visited_keys_of(&self, origin: &Origin) -> Vec<StorageKey> {
        self.state.lock().visited.iter().filter(|key| key.origin == *origin).cloned().collect()
    }

    /// Whether cookies can change with no event: the protocol has none for cookies as such.
    pub fn must_poll_cookies(&self) -> bool {
        let mut state = self.state.lock();
        state.unanswered.retain(|_, sent| sent.elapsed() < KEEPALIVE_TIMEOUT);
        state.has_workers || !state.unanswered.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        let state = self.state.lock();
        !state.cookies && state.origins.is_empty()
    }

    /// Returns when something has been recorded since it last returned. For one listener.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Whether the cookies have to be read.
    pub fn take_cookies(&self) -> bool {
        let marked = std::mem::take(&mut self.state.lock().cookies);
        marked || self.must_poll_cookies()
    }

    pub fn take_set_cookies(&self) -> VecDeque<SetCookie> {
        std::mem::take(&mut self.state.lock().set_cookies)
    }

    /// The origins with changes. The ones that are only to be read again come last.
    pub fn origins(&self) -> Vec<StorageKey> {
        let state = self.state.lock();
        let mut origins: Vec<_> = state.origins.iter().collect();
        origins.sort_by_key(|(_, changes)| !changes.affects_stored_copy());
        origins.into_iter().map(|(key, _)| key.clone()).collect()
    }

    pub fn take(&self, key: &StorageKey) -> OriginChanges {
        self.state.lock().origins.remove(key).unwrap_or_default()
    }
}
