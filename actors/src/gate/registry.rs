//! The gates that can be looked up by id: those with an actor, and the last few that closed.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tabherd_config::{ErrorCode, GateId, TabId, ThreadId, ToolError};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::{GateKind, GateTask, GateView};
use tabherd_providers::store::Sequence;
use tokio::sync::watch;
use tokio::time::Instant;

use super::actor::Gate;
use super::handle::GateRef;
use super::parking::CarriedYes;
use crate::caller::ThreadTable;
use crate::framework::{Handle, Managed, Registry};
use crate::infra::Infra;

/// A tab has one gate at a time, so only a fault reaches this limit or [`MAX_OPEN`].
pub(super) const MAX_OPEN_PER_THREAD: usize = 128;
/// Tools without a tab can ask call after call, and a person must still be able to keep up.
pub(super) const MAX_DETACHED_PER_THREAD: usize = 16;
const MAX_OPEN: usize = 4096;
/// Closed gates keep their replies for `approval_wait`. An older one answers from its record, without the page.
const MAX_CLOSED_BYTES: usize = 8 << 20;
/// What a closed gate is charged besides its reply.
const OVERHEAD_BYTES: usize = 8 << 10;

/// The runs, as far as a gate needs to know them.
pub(crate) trait RunLookup: Send + Sync {
    /// The delegated task that is working in that thread.
    fn task_of(&self, thread: ThreadId) -> Option<GateTask>;

    /// Whether that thread works for a run that waits for approvals with no one there.
    fn waits_unattended(&self, thread: ThreadId) -> bool;
}

/// The registry of gates, and what they depend on.
pub struct Gates {
    known: Mutex<Known>,
    pub(super) carried: Mutex<HashMap<ThreadId, CarriedYes>>,
    hasher: RandomState,
    changed: watch::Sender<()>,
    /// They are built after the gates, and hold them.
    runs: OnceLock<Weak<dyn RunLookup>>,
    pub(super) infra: Arc<Infra>,
    pub(crate) ids: Sequence,
    pub(super) threads: Arc<ThreadTable>,
    /// Starts a gate's actor under its Thread.
    pub(super) spawn: Box<dyn Fn(Gate) -> Handle<Gate> + Send + Sync>,
}

#[derive(Default)]
struct Known {
    live: BTreeMap<GateId, Entry>,
    /// Oldest first, each with the bytes that it holds.
    closed: VecDeque<(GateRef, usize)>,
}

struct Entry {
    gate: GateRef,
    /// A hash of a detached gate's call and text, by which a repeated call finds it.
    fingerprint: Option<u64>,
    /// Whether an MCP client has been asked to show it.
    prompted: bool,
    /// A later deadline, for a hand-off that a person has been in.
    extended_to: Option<Instant>,
}

impl Entry {
    /// What is left of its extended time.
    fn extension(&self) -> Option<Duration> {
        self.extended_to?.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())
    }
}

impl Gates {
    pub(crate) fn new(
        infra: &Arc<Infra>,
        threads: Arc<ThreadTable>,
        parents: Arc<Registry<ThreadId, impl Managed>>,
    ) -> Self {
        Self {
            known: Mutex::default(),
            carried: Mutex::default(),
            hasher: RandomState::new(),
            changed: watch::Sender::default(),
            runs: OnceLock::new(),
            infra: infra.clone(),
            ids: Sequence::new(infra.records.store().clone(), "gate"),
            threads,
            spawn: Box::new(move |gate| {
                let thread = parents.get(gate.caller.id);
                gate.start(&thread)
            }),
        }
    }

    pub(crate) fn connect(&self, runs: Weak<dyn RunLookup>) {
        self.runs.get_or_init(|| runs);
    }

    pub(super) fn task_of(&self, thread: ThreadId) -> Option<GateTask> {
        self.runs.get()?.upgrade()?.task_of(thread)
    }

    pub(crate) fn waits_unattended(&self, thread: ThreadId) -> bool {
        self.runs.get().and_then(Weak::upgrade).is_some_and(|runs| runs.waits_unattended(thread))
    }

    /// How long a person is waited for on behalf of that thread.
    pub(crate) fn timeout_of(&self, thread: ThreadId) -> Duration {
        let approvals = &self.infra.settings.values().approvals;
        if self.waits_unattended(thread) { approvals.unattended_timeout } else { approvals.timeout }
    }

    /// The open gates, oldest first.
    pub fn list(&self) -> Vec<GateView> {
        let known = self.known.lock();
        let open = known.live.values().filter(|entry| entry.gate.is_open());
        let view = |entry: &Entry| {
            let mut view = GateView::clone(&entry.gate.view);
            if let Some(left) = entry.extension() {
                view.expires = Some(humantime::format_rfc3339_seconds(SystemTime::now() + left).to_string());
            }
            view
        };
        open.map(view).collect()
    }

    /// A person is in a tab of `thread`, so its hand-offs get their whole time anew. Says whether it has one.
    pub fn attend_hand_offs(&self, thread: ThreadId) -> bool {
        let deadline = Instant::now() + self.timeout_of(thread);
        let is_its = |gate: &GateRef| {
            gate.view.thread == thread && gate.view.kind == GateKind::Handoff && gate.is_open()
        };
        let mut known = self.known.lock();
        let hand_offs = known.live.values_mut().filter(|entry| is_its(&entry.gate));
        hand_offs.map(|entry| entry.extended_to = Some(deadline)).count() > 0
    }

    /// Resolves at `deadline`, or once an extension of it has run out.
    pub(super) async fn timed_out(&self, id: GateId, deadline: Instant) {
        tokio::time::sleep_until(deadline).await;
        let extension = || self.known.lock().live.get(&id)?.extension();
        while let Some(left) = extension() {
            tokio::time::sleep(left).await;
        }
    }

    /// Gives an open gate to its own thread's client to show, the first time that the client asks.
    pub fn claim_prompt(&self, thread: ThreadId, id: GateId) -> Option<GateView> {
        let mut known = self.known.lock();
        let Entry { gate, prompted, .. } = known.live.get_mut(&id)?;
        let is_first = gate.view.thread == thread && gate.is_open() && !std::mem::replace(prompted, true);
        is_first.then(|| GateView::clone(&gate.view))
    }

    /// The thread and the tab of that gate, if it is an open hand-off that has been parked.
    pub(crate) fn parked_hand_off(&self, id: GateId) -> Option<(ThreadId, TabId)> {
        let gate = self
            .get(id)
            .filter(|gate| gate.view.kind == GateKind::Handoff && gate.is_open() && gate.is_parked())?;
        Some((gate.view.thread, gate.view.tab?))
    }

    /// Whether that gate is open here, or has lately closed.
    pub fn knows(&self, id: GateId) -> bool {
        self.get(id).is_some()
    }

    /// Signals whenever a gate opens or closes.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Resolves once that gate takes no answer.
    pub async fn no_longer_open(&self, id: GateId) {
        if let Some(gate) = self.get(id) {
            gate.no_longer_open().await;
        }
    }

    pub(super) fn notify_changed(&self) {
        self.changed.send_replace(());
    }

    pub(super) fn get(&self, id: GateId) -> Option<GateRef> {
        let known = self.known.lock();
        let closed = || known.closed.iter().rev().map(|(gate, _)| gate).find(|gate| gate.view.id == id);
        known.live.get(&id).map(|entry| &entry.gate).or_else(closed).cloned()
    }

    pub(super) fn fingerprint(&self, of: impl Hash) -> u64 {
        self.hasher.hash_one(of)
    }

    /// The open gate with that fingerprint.
    pub(super) fn duplicate(&self, fingerprint: u64) -> Option<GateRef> {
        let is_it = |entry: &&Entry| entry.fingerprint == Some(fingerprint) && entry.gate.is_open();
        self.known.lock().live.values().find(is_it).map(|entry| entry.gate.clone())
    }

    /// Refuses one more gate for `thread` if that would pass a limit.
    pub(super) fn check_room(&self, thread: ThreadId, detached: bool) -> Result<(), ToolError> {
        let known = self.known.lock();
        let own = || known.live.values().filter(|entry| entry.gate.view.thread == thread);
        let own_detached = own().filter(|entry| entry.fingerprint.is_some() && entry.gate.is_open());
        let asks_too_much = detached && own_detached.count() >= MAX_DETACHED_PER_THREAD;
        if asks_too_much || own().count() >= MAX_OPEN_PER_THREAD || known.live.len() >= MAX_OPEN {
            return Err(ErrorCode::Busy.because(
                "Too many requests wait for a person. Nothing was done. Retry when one is answered.",
            ));
        }
        Ok(())
    }

    pub(super) fn insert(&self, gate: GateRef, fingerprint: Option<u64>) {
        self.known
            .lock()
            .live
            .insert(gate.view.id, Entry { gate, fingerprint, prompted: false, extended_to: None });
        self.notify_changed();
    }

    /// Drops a gate whose actor has ended while it is still open in the store.
    pub(super) fn unlist(&self, id: GateId) {
        self.known.lock().live.remove(&id);
        self.notify_changed();
    }

    /// Moves a gate whose actor has ended to the closed ones, and drops the oldest of those.
    pub(super) fn retire(&self, id: GateId) {
        let size = |reply: &Reply| {
            reply.to_string().len() + reply.image.as_ref().map_or(0, |image| image.base64.len())
        };
        let mut known = self.known.lock();
        let Some(Entry { gate, .. }) = known.live.remove(&id) else { return };
        let view = &gate.view;
        let changes = view.changes.iter().flat_map(|change| [&change.name, &change.old, &change.new]);
        let shown: usize = view
            .values
            .iter()
            .flatten()
            .chain(changes)
            .chain([&view.summary, &view.headline])
            .map(String::len)
            .sum();
        let bytes =
            OVERHEAD_BYTES + shown + gate.stage.borrow().ending().map_or(0, |(_, reply)| size(&reply));
        known.closed.push_back((gate, bytes));
        let mut total: usize = known.closed.iter().map(|(_, bytes)| bytes).sum();
        while total > MAX_CLOSED_BYTES
            && let Some((_, bytes)) = known.closed.pop_front()
        {
            total -= bytes;
        }
    }

    pub(super) fn forget(&self, thread: ThreadId) {
        self.carried.lock().remove(&thread);
        self.known.lock().closed.retain(|(gate, _)| gate.view.thread != thread);
    }
}
