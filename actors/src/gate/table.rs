//! The gates that can be looked up by id: those with an actor, and the last few that closed.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, Hash, RandomState};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tabherd_config::{Capability, ErrorCode, GateId, Scrubber, ThreadId, ToolError};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_providers::audit::{Audit, Entry, Event};
use tabherd_providers::store::{Records, Sequence};
use tokio::sync::watch;

use super::Duty;
use super::stage::{Command, Outcome, Stage};
use crate::call::CallRouter;
use crate::caller::ThreadTable;
use crate::framework::Router;
use crate::infra::{Address, ClusterNode, Infra};
use crate::metrics::Metrics;
use crate::settings::LiveSettings;

/// A tab has one at a time, so only a fault reaches either limit.
pub(super) const OPEN_IN_A_THREAD: usize = 128;
/// Tools without a tab can ask call after call, and a person must still be able to keep up.
pub(super) const QUESTIONS_IN_A_THREAD: usize = 16;
const OPEN_IN_ALL: usize = 4096;
/// Replies wait here for `approval_wait`. An older gate answers from its record, without the page.
const REPLY_BYTES: usize = 8 << 20;
/// What a closed gate is charged besides its reply.
const OVERHEAD_BYTES: usize = 8 << 10;

/// One gate's state, which its actor, its opener and those who wait all see.
pub(super) struct Shared {
    pub view: GateView,
    /// Whose switch it ends with.
    pub capability: Capability,
    /// Of a [`Question`](super::Question). `None` for a gate that a tab or a thread holds.
    pub fingerprint: Option<u64>,
    pub stage: watch::Sender<Stage>,
    /// Set once the step out of `Open` is in the store and the audit log, or cannot be.
    pub stored: watch::Sender<Option<Result<(), ToolError>>>,
    /// Whether an MCP client has been asked to show it.
    pub prompted: AtomicBool,
}

impl Shared {
    /// Says whether the command changed the gate. `by` names a person who gave it.
    pub fn apply(&self, gates: &Gates, command: Command, by: Option<&str>) -> bool {
        let note = match &command {
            Command::Decide(decision) => decision.note.clone(),
            Command::Withdraw(reason) => Some((*reason).to_owned()),
            _ => None,
        };
        let changed = self.stage.send_if_modified(|stage| {
            let Some(next) = stage.after(command) else { return false };
            self.report(gates, &next, by, note);
            *stage = if self.view.kind == GateKind::Request { next.of_a_request() } else { next };
            true
        });
        if changed {
            gates.changed.send_replace(());
        }
        changed
    }

    pub fn report(&self, gates: &Gates, stage: &Stage, by: Option<&str>, note: Option<String>) {
        let Some(verdict) = stage.verdict() else { return };
        report(gates, &self.view, verdict, by, note);
    }

    pub fn is_open(&self) -> bool {
        *self.stage.borrow() == Stage::Open
    }

    pub fn ending(&self) -> Option<(Outcome, Arc<Reply>)> {
        match &*self.stage.borrow() {
            Stage::Closed(outcome, reply) => Some((*outcome, reply.clone())),
            _ => None,
        }
    }

    pub async fn closed(&self) -> (Outcome, Arc<Reply>) {
        let mut stage = self.stage.subscribe();
        loop {
            if let Some(ending) = self.ending() {
                return ending;
            }
            // The sender is `self`'s own, so this cannot fail.
            drop(stage.changed().await);
        }
    }

    pub async fn no_longer_open(&self) {
        drop(self.stage.subscribe().wait_for(|stage| *stage != Stage::Open).await);
    }
}

/// Counts and audits a step in a gate's life.
pub(crate) fn report(
    gates: &Gates,
    view: &GateView,
    verdict: &'static str,
    by: Option<&str>,
    note: Option<String>,
) {
    gates.metrics.count_gate(verdict);
    // The summary stays out: it shows what was typed into a form.
    gates.audit.record(Entry {
        event: Event::Gate,
        agent: Some(view.agent.clone()),
        thread: Some(view.thread),
        what: view.kind.to_string(),
        subject: Some(view.subject.clone()),
        tab: view.tab,
        url: Some(view.url.clone()),
        verdict: verdict.to_owned(),
        approval: Some(view.id),
        by: by.map(str::to_owned),
        note,
        ..Entry::default()
    });
}

/// The registry of gates, and what they depend on.
pub struct Gates {
    known: Mutex<Known>,
    hasher: RandomState,
    pub(super) changed: watch::Sender<()>,
    pub(crate) ids: Sequence,
    pub(super) threads: Arc<ThreadTable>,
    pub(super) parents: Router<ThreadId, Duty>,
    pub(super) home: PathBuf,
    pub(super) address: Address,
    pub(super) settings: Arc<LiveSettings>,
    pub(super) records: Records,
    pub(super) scrubber: Scrubber,
    pub(super) audit: Audit,
    pub(super) metrics: Arc<Metrics>,
    pub(super) calls: Arc<CallRouter>,
    pub(super) node: Arc<dyn ClusterNode>,
}

#[derive(Default)]
struct Known {
    live: BTreeMap<GateId, Arc<Shared>>,
    /// Oldest first, each with the bytes that it holds.
    closed: VecDeque<(Arc<Shared>, usize)>,
}

impl Gates {
    pub(crate) fn new(infra: &Infra, threads: Arc<ThreadTable>, parents: Router<ThreadId, Duty>) -> Self {
        Self {
            known: Mutex::default(),
            hasher: RandomState::new(),
            changed: watch::Sender::default(),
            ids: Sequence::new(infra.records.store().clone(), "gate"),
            threads,
            parents,
            home: infra.home.clone(),
            address: infra.address.clone(),
            settings: infra.settings.clone(),
            records: infra.records.clone(),
            scrubber: infra.scrubber.clone(),
            audit: infra.audit.clone(),
            metrics: infra.metrics.clone(),
            calls: infra.calls.clone(),
            node: infra.node.clone(),
        }
    }

    /// The open gates, oldest first.
    pub fn list(&self) -> Vec<GateView> {
        self.known.lock().live.values().filter(|gate| gate.is_open()).map(|gate| gate.view.clone()).collect()
    }

    /// That gate, the first time that its own thread's client asks while it is open.
    pub fn claim_prompt(&self, thread: ThreadId, id: GateId) -> Option<GateView> {
        let gate = self.get(id).filter(|gate| gate.view.thread == thread && gate.is_open())?;
        (!gate.prompted.swap(true, Ordering::Relaxed)).then(|| gate.view.clone())
    }

    /// Also one that has lately closed.
    pub fn knows(&self, id: GateId) -> bool {
        self.get(id).is_some()
    }

    /// Is told whenever a gate opens or closes.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Resolves once that gate takes no answer.
    pub async fn no_longer_open(&self, id: GateId) {
        if let Some(gate) = self.get(id) {
            gate.no_longer_open().await;
        }
    }

    pub(super) fn get(&self, id: GateId) -> Option<Arc<Shared>> {
        let known = self.known.lock();
        let closed = || known.closed.iter().rev().map(|(gate, _)| gate).find(|gate| gate.view.id == id);
        known.live.get(&id).or_else(closed).cloned()
    }

    pub(super) fn fingerprint(&self, of: impl Hash) -> u64 {
        self.hasher.hash_one(of)
    }

    /// The thread's open gate with that fingerprint.
    pub(super) fn twin(&self, thread: ThreadId, fingerprint: u64) -> Option<Arc<Shared>> {
        let is_twin =
            |gate: &&Arc<Shared>| gate.view.thread == thread && gate.fingerprint == Some(fingerprint);
        self.known.lock().live.values().filter(is_twin).find(|gate| gate.is_open()).cloned()
    }

    pub(super) fn insert(&self, gate: &Arc<Shared>) -> Result<(), ToolError> {
        let mut known = self.known.lock();
        let own = || known.live.values().filter(|other| other.view.thread == gate.view.thread);
        let questions = own().filter(|other| other.fingerprint.is_some() && other.is_open());
        let asks_too_much = gate.fingerprint.is_some() && questions.count() >= QUESTIONS_IN_A_THREAD;
        if asks_too_much || own().count() >= OPEN_IN_A_THREAD || known.live.len() >= OPEN_IN_ALL {
            return Err(ErrorCode::Busy.because(
                "Too many requests wait for a person. Nothing was done. Retry when one is answered.",
            ));
        }
        known.live.insert(gate.view.id, gate.clone());
        self.changed.send_replace(());
        Ok(())
    }

    pub(super) fn retire(&self, gate: &Arc<Shared>) {
        let size = |reply: &Reply| {
            reply.to_string().len() + reply.image.as_ref().map_or(0, |image| image.base64.len())
        };
        // The values repeat the summary.
        let shown = 2 * gate.view.summary.len();
        let bytes = OVERHEAD_BYTES + shown + gate.ending().map_or(0, |(_, reply)| size(&reply));
        let mut known = self.known.lock();
        known.live.remove(&gate.view.id);
        known.closed.push_back((gate.clone(), bytes));
        let mut total: usize = known.closed.iter().map(|(_, bytes)| bytes).sum();
        while total > REPLY_BYTES
            && let Some((_, bytes)) = known.closed.pop_front()
        {
            total -= bytes;
        }
    }

    pub(super) fn forget(&self, thread: ThreadId) {
        self.known.lock().closed.retain(|(gate, _)| gate.view.thread != thread);
    }
}
