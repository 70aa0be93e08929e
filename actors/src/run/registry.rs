//! The runs that can be looked up: those under way, and the latest that are over.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use actix::Handler;
use parking_lot::Mutex;
use secrecy::SecretString;
use tabherd_config::settings::RunSettings;
use tabherd_config::text::cut;
use tabherd_config::{RunId, Scrubber, ThreadId, ToolError};
use tabherd_protocol::api::approvals::GateTask;
use tabherd_protocol::api::runs::{NewRun, Progress, RunView, Status};
use tabherd_providers::store::Sequence;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::actor::{AdmitStep, Run};
use super::flow::Turns;
use super::journal::{Journal, RunRecord, RunSpec};
use super::{Resume, StartRun, brief, message};
use crate::caller::{Caller, ThreadTable};
use crate::framework::{Handle, Managed, Registry, Router};
use crate::gate::Gates;
use crate::infra::Infra;
use crate::sealed::Sealed;
use crate::tab::ListTabs;

/// Reports that are kept for each thread, and for all threads together that have ended.
const MAX_REPORTS: usize = 50;
pub(super) const MAX_LISTED_SUMMARY_BYTES: usize = 10_000;

/// The part of a run's state that outlives its actor's restarts and end. The actor writes it, and others
/// get copies through a [`RunRef`](super::RunRef).
pub(super) struct RunState {
    pub id: RunId,
    pub terms: RunSpec,
    /// The values of its variables that have secret names. They are kept out of the daemon's own scrubber, with
    /// which an agent could hide any text from approvals and the audit log.
    pub secrets: Scrubber,
    /// [`RunSpec::withheld`].
    pub withheld: Scrubber,
    /// It was read from the store, so it may have begun on another node.
    pub was_loaded: bool,
    pub progress: watch::Sender<Progress>,
    pub cancelled: CancellationToken,
    /// How much of its time limit is used.
    pub used: Mutex<Duration>,
    /// A coding agent's token, until the agent is started. No restart starts it again.
    pub token: Mutex<Option<SecretString>>,
    /// The current actor. A Thread that restarts gives the run a new one.
    pub actor: watch::Sender<Option<Handle<Run>>>,
}

impl RunState {
    pub fn new(RunRecord { terms, progress }: RunRecord, was_loaded: bool) -> Arc<Self> {
        let secrets = Scrubber::default();
        brief::add_secrets(terms.first_order(), &secrets);
        brief::add_secrets(&terms.order, &secrets);
        let withheld = Scrubber::default();
        terms.withheld.iter().for_each(|secret| withheld.add(&secret.as_str().into()));
        Arc::new(Self {
            id: progress.run.id,
            secrets,
            withheld,
            progress: watch::Sender::new(progress),
            cancelled: CancellationToken::new(),
            used: Mutex::default(),
            token: Mutex::default(),
            actor: watch::Sender::default(),
            terms,
            was_loaded,
        })
    }

    pub fn view_with<T>(&self, read: impl FnOnce(&RunView) -> T) -> T {
        read(&self.progress.borrow().run)
    }

    /// Whether nothing more can happen to it.
    pub fn is_closed(&self) -> bool {
        self.view_with(RunView::is_closed)
    }

    pub async fn until(&self, holds: impl Fn(&Progress) -> bool) {
        // The sender is `self`'s own, so this cannot fail.
        drop(self.progress.subscribe().wait_for(holds).await);
    }

    /// Drops what a child's run has left for a follow-up.
    pub async fn forget_history(&self, sealed: &Sealed) {
        if self.view_with(|run| run.thread != run.owner) {
            Journal::new(self.id).delete(sealed).await;
        }
    }

    pub fn change(&self, runs: &Runs, change: impl FnOnce(&mut Progress)) {
        let before = self.view_with(|run| run.status);
        self.progress.send_modify(change);
        let after = self.view_with(|run| run.status);
        if after != before {
            runs.changed.send_replace(());
        }
        if after.is_over() && !before.is_over() {
            self.view_with(|run| message::publish_end(&runs.infra, run));
        }
    }
}

/// The registry of runs, and what they depend on.
pub struct Runs {
    known: Mutex<BTreeMap<RunId, Arc<RunState>>>,
    changed: watch::Sender<()>,
    /// The run that each call with a progress key waits for.
    pub(super) awaited: watch::Sender<HashMap<u64, RunId>>,
    pub(super) paused: CancellationToken,
    pub(super) flow_turns: Turns,
    pub(crate) ids: Sequence,
    pub(super) threads: Arc<ThreadTable>,
    pub(super) gates: Arc<Gates>,
    pub(super) start: Router<ThreadId, StartRun>,
    pub(super) resume: Router<ThreadId, Resume>,
    pub(super) list_tabs: Router<ThreadId, ListTabs>,
    pub(super) infra: Arc<Infra>,
}

impl Runs {
    pub(crate) fn new<Thread: Managed + Handler<StartRun> + Handler<Resume> + Handler<ListTabs>>(
        infra: &Arc<Infra>,
        threads: Arc<ThreadTable>,
        gates: Arc<Gates>,
        owners: &Arc<Registry<ThreadId, Thread>>,
    ) -> Self {
        Self {
            known: Mutex::default(),
            changed: watch::Sender::default(),
            awaited: watch::Sender::default(),
            paused: CancellationToken::new(),
            flow_turns: Turns::default(),
            ids: Sequence::new(infra.records.store().clone(), "run"),
            threads,
            gates,
            start: owners.router(),
            resume: owners.router(),
            list_tabs: owners.router(),
            infra: infra.clone(),
        }
    }

    /// Oldest first, without their results and notes, and with only the start of each summary.
    pub fn list(&self) -> Vec<RunView> {
        let brief = |run: &RunView| {
            let summary = cut(&run.summary, MAX_LISTED_SUMMARY_BYTES).to_owned();
            RunView { result: None, notes: Vec::new(), summary, ..run.clone() }
        };
        self.all().iter().map(|run| run.view_with(brief)).collect()
    }

    /// Is told whenever a run comes, or its status changes.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// For a daemon that is stopping: runs make no further move, and go on at the next start.
    pub fn pause(&self) {
        self.paused.cancel();
    }

    /// How many runs stand above a thread.
    pub fn depth_of(&self, caller: &Caller) -> usize {
        caller.run.and_then(|id| self.get(id)).map_or(0, |run| run.terms.depth)
    }

    /// Counts a coding agent's call as a step. A model's steps are counted as it takes them.
    pub async fn admit_step(&self, caller: &Caller) -> Result<(), ToolError> {
        let run = caller.run.and_then(|id| self.get(id)).filter(|run| run.terms.is_program);
        let Some(actor) = run.and_then(|run| run.actor.borrow().clone()) else { return Ok(()) };
        actor.send(AdmitStep).await?
    }

    /// Says which total the runs under `root` have used up, if any.
    pub(super) fn exhausted(&self, root: RunId, limits: &RunSettings) -> Option<String> {
        let (mut steps, mut tokens) = (0, 0u64);
        for run in self.known.lock().range(root..).map(|(_, run)| run).filter(|run| run.terms.root == root) {
            run.view_with(|run| (steps, tokens) = (steps + run.steps, tokens.saturating_add(run.tokens)));
        }
        let (what, most) = if steps >= limits.max_total_steps {
            ("steps", limits.max_total_steps.into())
        } else if tokens >= limits.max_total_tokens {
            ("tokens", limits.max_total_tokens)
        } else {
            return None;
        };
        Some(format!("{root} and the runs below it have used their {most} {what} (runs.max_total_{what})."))
    }

    /// Whether a queued run may start, the oldest first.
    pub(super) fn has_room_for(&self, run: &RunState, limits: &RunSettings) -> bool {
        let is_ahead = |other: &&Arc<RunState>| match other.view_with(|other| other.status) {
            _ if other.terms.depth != run.terms.depth => false,
            Status::Queued => other.id < run.id,
            // It may wait for days, and asks no model meanwhile.
            Status::Waiting if other.terms.order.wait_for_approvals => false,
            status => !status.is_over(),
        };
        self.known.lock().values().filter(is_ahead).count() < limits.max_running
    }

    pub(super) fn get(&self, id: RunId) -> Option<Arc<RunState>> {
        self.known.lock().get(&id).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<RunState>> {
        self.known.lock().values().cloned().collect()
    }

    /// The run that is under way in that thread's tabs.
    pub(super) fn working_in(&self, thread: ThreadId) -> Option<Arc<RunState>> {
        let is_it = |run: &RunView| run.thread == thread && !run.status.is_over();
        self.known.lock().values().rfind(|run| run.view_with(is_it)).cloned()
    }

    /// A text of the run that works in that thread, without the run's secret variables.
    pub fn without_secrets(&self, thread: ThreadId, text: &str) -> String {
        self.working_in(thread).map_or_else(|| text.to_owned(), |run| run.secrets.scrub(text).into())
    }

    pub fn is_working_in(&self, thread: ThreadId) -> bool {
        self.working_in(thread).is_some()
    }

    /// A thread, its parent, and so on.
    pub(super) fn lineage(&self, thread: ThreadId) -> impl Iterator<Item = ThreadId> {
        std::iter::successors(Some(thread), |&id| self.threads.get(id)?.parent)
    }

    /// Whether that holds for the request of a run that the thread works for, or of one above it.
    pub(super) fn any_order_above(&self, thread: ThreadId, holds: impl Fn(&NewRun) -> bool) -> bool {
        self.lineage(thread).filter_map(|id| self.working_in(id)).any(|run| holds(&run.terms.order))
    }

    pub(super) fn unclosed_of(&self, owner: ThreadId) -> Vec<Arc<RunState>> {
        let known = self.known.lock();
        known
            .values()
            .filter(|run| run.view_with(|run| run.owner) == owner && !run.is_closed())
            .cloned()
            .collect()
    }

    /// For an owner that has moved to another node.
    pub(crate) fn forget(&self, owner: ThreadId) {
        self.known.lock().retain(|_, run| run.view_with(|run| run.owner) != owner);
        self.changed.send_replace(());
    }

    pub(super) fn insert(&self, run: Arc<RunState>) {
        self.known.lock().insert(run.id, run);
        self.changed.send_replace(());
    }
}

/// Drops the oldest reports. Those under a run that goes on stay, since its totals count them.
pub(super) async fn prune(runs: &Runs) {
    let mut kept = HashMap::new();
    for run in runs.all().iter().rev().filter(|run| run.is_closed()) {
        let owner = runs.threads.get(run.view_with(|run| run.owner)).map(|owner| owner.id);
        // A schedule has yet to count its run, however many that has delegated.
        let is_scheduled = owner.is_some() && run.view_with(|run| run.schedule.is_some());
        let count: &mut usize = kept.entry((owner, is_scheduled)).or_default();
        *count += 1;
        if *count > MAX_REPORTS && runs.get(run.terms.root).is_none_or(|root| root.is_closed()) {
            runs.known.lock().remove(&run.id);
            run.forget_history(&runs.infra.sealed).await;
            if let Err(error) = RunRecord::delete(&runs.infra.sealed, run.id).await {
                tracing::warn!(run = %run.id, reason = error.message, "an old run stays on record");
            }
        }
    }
}

impl crate::gate::RunLookup for Runs {
    fn task_of(&self, thread: ThreadId) -> Option<GateTask> {
        let task =
            |run: &RunView| GateTask { id: run.id, goal: run.goal.clone(), schedule: run.schedule.clone() };
        Some(self.working_in(thread)?.view_with(task))
    }

    fn waits_unattended(&self, thread: ThreadId) -> bool {
        self.any_order_above(thread, |order| order.wait_for_approvals)
    }
}
