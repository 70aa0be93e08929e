//! An agent's live browser context, and the hold that tabs have on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use derive_more::Deref;
use parking_lot::Mutex;
use tabherd_providers::browser::state::StorageKind;
use tabherd_providers::browser::{BrowserContext, ByteBudget, ChangeLog, StorageKey};
use tokio_util::sync::CancellationToken;

use crate::environment::PlacedContext;

/// A tab does not wait longer for another tab's slow server.
const SEED_TIMEOUT: Duration = Duration::from_secs(5);

/// Each live tab holds it. After the last of them the context is saved once more, and ends.
#[derive(Deref)]
#[deref(forward)]
pub struct ContextLease(pub(super) Arc<LiveContext>);

impl ContextLease {
    /// A person's own context, which is neither saved nor restored.
    pub(crate) fn foreign(context: Arc<BrowserContext>) -> Self {
        Self(Arc::new(LiveContext::new(PlacedContext { context, seat: Arc::default() }, BTreeSet::new())))
    }
}

impl Drop for ContextLease {
    fn drop(&mut self) {
        self.0.released.cancel();
    }
}

pub struct LiveContext {
    placed: PlacedContext,
    /// The origins whose stored data the context has not been given yet. Most are never visited again.
    pub(super) unrestored: Mutex<BTreeSet<StorageKey>>,
    /// Held by the tab whose next document brings an origin's storage with it.
    pub(super) seeding: Arc<tokio::sync::Mutex<()>>,
    /// The agent was signed out, and nothing from this context may be saved.
    pub(super) void: CancellationToken,
    /// No tab holds it any more.
    pub(super) released: CancellationToken,
    /// A save has taken changes out of the log and not stored them: it is under way, or has failed.
    pub(super) unstored: AtomicBool,
    /// For reading storage while no call waits for it.
    pub(super) budget: Mutex<ByteBudget>,
    /// For the next reply that shows the origin.
    notes: Mutex<BTreeMap<StorageKey, BTreeSet<String>>>,
    /// What the agent has been told is not saved whole.
    pub(super) warned: Mutex<BTreeSet<(StorageKey, StorageKind)>>,
}

impl LiveContext {
    pub(super) fn new(placed: PlacedContext, unrestored: BTreeSet<StorageKey>) -> Self {
        Self {
            placed,
            unrestored: Mutex::new(unrestored),
            seeding: Arc::default(),
            void: CancellationToken::new(),
            released: CancellationToken::new(),
            unstored: AtomicBool::new(false),
            budget: Mutex::default(),
            notes: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    pub fn context(&self) -> &Arc<BrowserContext> {
        &self.placed.context
    }

    pub(super) fn changes(&self) -> &ChangeLog {
        &self.context().changes
    }

    pub fn awaits(&self, key: &StorageKey) -> bool {
        self.unrestored.lock().contains(key)
    }

    /// Waits for another tab's restore. A second one beside it could undo what its page has just written.
    pub async fn until_seeded(&self) {
        drop(tokio::time::timeout(SEED_TIMEOUT, self.seeding.lock()).await);
    }

    pub fn is_void(&self) -> bool {
        self.void.is_cancelled()
    }

    pub(super) fn has_crashed(&self) -> bool {
        self.context().browser().has_exited()
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.is_void() && !self.has_crashed()
    }

    /// Whether the store is known to be behind.
    pub(super) fn has_changes(&self) -> bool {
        self.unstored.load(Ordering::Relaxed) || !self.changes().is_empty()
    }

    pub(super) fn note(&self, key: &StorageKey, note: String) {
        self.notes.lock().entry(key.clone()).or_default().insert(note);
    }

    pub(crate) fn take_notes(&self, key: &StorageKey) -> BTreeSet<String> {
        self.notes.lock().remove(key).unwrap_or_default()
    }
}
