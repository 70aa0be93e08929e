//! The Run actor, one for each run that can go on.
//!
//! Owns the conversation with the model, or the coding agent's process, and ends the child thread.
//! Supervised by the Thread that started it. A restart loses a model request in flight, which is
//! sent again, and the reply to a call in flight, which is not made again. It also loses a coding
//! agent, whose run then fails: what that has done cannot be told to a new one.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tabherd_config::{ErrorCode, Origin, ToolError, invalid};
use tabherd_protocol::Reply;
use tabherd_protocol::api::runs::{Progress, RunView, Status};
use tabherd_providers::audit::{Entry, Event};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::agent_loop::{AgentLoop, note_site};
use super::journal::{Journal, RunRecord};
use super::machine::Ending;
use super::registry::{RunState, prune};
use super::{Runs, coding_agent, evidence, files, flow, follow_up, message, watchdog};
use crate::activity::now_millis;
use crate::caller::{Caller, Revoke};
use crate::framework::{Handle, Managed, Recipient, Restarts, messages};
use crate::gate;
use crate::infra::Infra;

/// How long a run at its limit keeps its tabs, for the parent to ask for more.
const CONTINUE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Within the restart budget, so that a run which keeps failing still gets an ending.
const MAX_RESTARTS: u32 = 3;

/// The actor's state, which its handlers share with the future that does the run's work.
pub(super) struct RunContext {
    pub run: Arc<RunState>,
    pub runs: Arc<Runs>,
    pub infra: Arc<Infra>,
    pub owner: Caller,
    /// Whose tools it uses. `None` if that thread has ended.
    pub worker: Option<Caller>,
    /// Whether it waits for a person to give a tab back.
    pub yields_to_person: Cell<bool>,
    /// Fires when a coding agent is refused a call for being out of steps.
    pub out_of_steps: CancellationToken,
    /// Whether a coding agent is at work. The run's own call for evidence comes after that.
    counts_calls: Cell<bool>,
    /// A [`Continue`] that has been accepted, until the run goes on.
    continued: watch::Sender<Option<Continue>>,
    revoke: Recipient<Revoke>,
}

pub(super) struct Run {
    context: Rc<RunContext>,
    keeps_failing: bool,
}

/// Ends the run. Is answered once its end is stored.
pub(super) struct Cancel;

/// Gives a run that is at a limit more steps, with the parent's words. Is answered once that is stored.
#[derive(Clone)]
pub(super) struct Continue {
    pub words: String,
    pub steps: u32,
}

/// Counts a coding agent's call as a step, or refuses it if the steps are used up.
pub(super) struct AdmitStep;

messages! {
    Cancel => (),
    Continue => Result<(), ToolError>,
    AdmitStep => Result<(), ToolError>,
}

impl Handler<Cancel> for Run {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Cancel, _: &mut Context<Self>) -> Self::Result {
        let run = self.context.run.clone();
        run.cancelled.cancel();
        Box::pin(async move { run.until(|progress| progress.run.is_closed()).await })
    }
}

impl Handler<Continue> for Run {
    type Result = ResponseFuture<Result<(), ToolError>>;

    fn handle(&mut self, more: Continue, _: &mut Context<Self>) -> Self::Result {
        let run = self.context.run.clone();
        if !run.view_with(|run| run.can_continue) || self.context.continued.borrow().is_some() {
            return Box::pin(std::future::ready(Err(run.view_with(cannot_continue))));
        }
        let before = run.view_with(|run| run.max_steps);
        self.context.continued.send_replace(Some(more));
        Box::pin(async move {
            // `can_continue` may be true again by now, if the run has reached its next limit.
            run.until(|progress| !progress.run.can_continue || progress.run.max_steps != before).await;
            Ok(())
        })
    }
}

impl Handler<AdmitStep> for Run {
    type Result = Result<(), ToolError>;

    fn handle(&mut self, _: AdmitStep, _: &mut Context<Self>) -> Self::Result {
        let RunContext { run, runs, counts_calls, out_of_steps, .. } = &*self.context;
        if !counts_calls.get() {
            return Ok(());
        }
        let exhausted = runs.exhausted(run.terms.root, &runs.infra.settings.values().runs);
        if run.view_with(|run| run.steps >= run.max_steps) || exhausted.is_some() {
            out_of_steps.cancel();
            return Err(ErrorCode::NotAllowed.because(
                "This task has used all its steps. Call no more tools: answer with what you found.",
            ));
        }
        self.context.change(|progress| progress.run.steps += 1);
        Ok(())
    }
}

/// The refusal of a [`Continue`].
fn cannot_continue(&RunView { id, status, .. }: &RunView) -> ToolError {
    invalid(format!("The status of {id} is {status}, and it has not stopped. Wait for it with task_status."))
}

impl Run {
    pub fn new(
        me: &Handle<Self>,
        run: Arc<RunState>,
        runs: Arc<Runs>,
        owner: Caller,
        revoke: Recipient<Revoke>,
    ) -> Self {
        let worker = runs.threads.get(run.view_with(|run| run.thread));
        let context = RunContext {
            yields_to_person: false.into(),
            out_of_steps: CancellationToken::new(),
            counts_calls: run.terms.is_program.into(),
            continued: watch::Sender::default(),
            infra: runs.infra.clone(),
            run,
            runs,
            owner,
            worker,
            revoke,
        };
        Self { context: Rc::new(context), keeps_failing: me.restarts() >= MAX_RESTARTS }
    }
}

impl Actor for Run {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let (context, keeps_failing) = (self.context.clone(), self.keeps_failing);
        let span = tracing::info_span!("run", run = %context.run.id);
        let life = async move {
            match keeps_failing {
                true => {
                    context.end(Ending::failed("It failed inside Tabherd, whose log has the cause.")).await
                }
                false => context.live().await,
            }
        };
        ctx.spawn(life.instrument(span).into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Managed for Run {
    const KIND: &'static str = "run";
    const RESTARTS: Restarts = Restarts::CONTAINED;
}

impl RunContext {
    pub fn change(&self, change: impl FnOnce(&mut Progress)) {
        self.run.change(&self.runs, change);
    }

    /// A text for the report: without saved secrets, its owner's, and the run's secret variables.
    pub fn scrub(&self, text: &str) -> String {
        self.run.secrets.scrub(&self.run.withheld.scrub(&self.infra.scrubber.scrub(text))).into()
    }

    /// Puts into the report where a reply says that the run is.
    pub fn note_place(&self, run: &mut RunView, reply: &Reply) {
        let Some(url) = reply.url() else { return };
        run.url = Some(self.scrub(url));
        note_site(run, Origin::of_address(url));
    }

    /// Stores the run as it is now.
    pub async fn save(&self) -> Result<(), ToolError> {
        let progress = self.run.progress.borrow().clone();
        RunRecord { terms: self.run.terms.clone(), progress }.store(&self.infra.sealed).await
    }

    async fn live(&self) {
        let Some(worker) = &self.worker else { return self.end(watchdog::interrupted(self).await).await };
        if self.runs.gates.waits_unattended(worker.id)
            && let Err(error) = gate::reopen(&self.runs.gates, worker).await
        {
            tracing::warn!(reason = error.message, "a run's approval cannot be opened again");
        }
        let secrets = Arc::new(self.run.secrets.clone());
        self.infra.audit.redact_with(worker.id, &secrets);
        self.infra.activity.history.redact_with(worker, self.run.secrets.clone());
        files::fetch_inputs(self).await;
        if self.run.terms.is_program {
            let ending = self.run_watched(worker, coding_agent::run(self, worker)).await;
            self.counts_calls.set(false);
            return self.end(ending).await;
        }
        let mut agent = match AgentLoop::replay(self, worker).await {
            Ok(agent) => agent,
            Err(error) => return self.end(Ending::failed(error.message)).await,
        };
        loop {
            if !self.run.view_with(|run| run.status.is_over()) {
                let work = flow::drive(self, worker, &mut agent);
                let work = async { work.await.unwrap_or_else(|error| Ending::failed(error.message)) };
                let mut ending = self.run_watched(worker, work).await;
                if ending.status == Status::TimedOut {
                    ending.summary = agent.machine.with_findings(&ending.summary);
                }
                // A child's whole conversation is stored, for more steps or a follow-up.
                let is_stored = worker.id != self.owner.id && agent.flush().await.is_ok();
                let exhausted = self.runs.exhausted(self.run.terms.root, &self.infra.settings.values().runs);
                if !(ending.status.is_at_a_limit() && is_stored && exhausted.is_none()) {
                    return self.end(ending).await;
                }
                let mut progress = self.with_ending(ending).await;
                progress.run.can_continue = true;
                gate::withdraw_all(&self.runs.gates, worker.id, "its run is at its limit").await;
                self.publish(progress).await;
            }
            let mut asked = self.continued.subscribe();
            let further = async { asked.wait_for(Option::is_some).await.ok()?.clone() };
            let further = tokio::select! {
                biased;
                _ = watchdog::interrupted(self) => None,
                further = further => further,
                () = tokio::time::sleep(CONTINUE_TIMEOUT) => None,
            };
            let Some(Continue { words, steps }) = further else {
                let progress = self.run.progress.borrow().clone();
                return self.close(progress).await;
            };
            if let Err(error) = self.extend(&mut agent, words, steps).await {
                return self.end(Ending::failed(error.message)).await;
            }
        }
    }

    async fn extend(&self, agent: &mut AgentLoop<'_>, words: String, steps: u32) -> Result<(), ToolError> {
        *self.run.used.lock() = Duration::ZERO;
        let mut progress = self.run.progress.borrow().clone();
        let run = &mut progress.run;
        run.max_steps = agent.extend(words, steps).await?;
        (run.status, run.can_continue, run.screenshot, run.recording) = (Status::Queued, false, None, None);
        run.summary.clear();
        self.publish(progress).await;
        self.continued.send_replace(None);
        Ok(())
    }

    /// Waits for a place, then does `work` until it ends or is ended.
    async fn run_watched(&self, worker: &Caller, work: impl Future<Output = Ending>) -> Ending {
        let admitted = async {
            let (runs, settings) = (&self.runs, &self.infra.settings);
            let (mut others, mut limits) = (runs.subscribe(), settings.subscribe());
            self.yields_to_person.set(false);
            self.change(|progress| progress.run.status = Status::Queued);
            while !runs.has_room_for(&self.run, &settings.values().runs) {
                tokio::select! { _ = others.changed() => {}, _ = limits.changed() => {} }
            }
            self.change(|progress| progress.run.status = Status::Running);
            evidence::begin(self, worker);
            tokio::select! {
                biased;
                ending = watchdog::enforce_limits(self, worker) => ending,
                ending = work => ending,
            }
        };
        tokio::select! {
            biased;
            ending = watchdog::interrupted(self) => ending,
            ending = admitted => ending,
        }
    }

    async fn end(&self, ending: Ending) {
        self.close(self.with_ending(ending).await).await;
    }

    async fn with_ending(&self, Ending { status, summary, result, at_gate, .. }: Ending) -> Progress {
        let mut progress = self.run.progress.borrow().clone();
        (progress.run.status, progress.run.ended_at_gate) = (status, at_gate);
        progress.run.summary = self.scrub(summary.trim());
        progress.run.result =
            result.map(|result| self.run.secrets.scrub_json(self.infra.scrubber.scrub_json(result)).into());
        if let Some(worker) = &self.worker {
            super::steps::store(&self.infra, &progress.run).await;
            evidence::collect(self, worker, &mut progress.run).await;
        }
        let ended = now_millis();
        files::collect(self, &mut progress.run).await;
        progress.run.ended = Some(ended);
        progress
    }

    /// Ends it for good. By the time anyone sees that, nothing more can be done in its name.
    async fn close(&self, mut progress: Progress) {
        progress.run.can_continue = false;
        let (runs, thread) = (&self.runs, progress.run.thread);
        let is_kept = follow_up::keep(self, &progress.run).await;
        let record = self.store(progress).await;
        gate::withdraw_all(&runs.gates, thread, "its run has ended").await;
        if thread != self.owner.id {
            // It fails only if the child has ended already.
            drop(self.revoke.send(Revoke(thread)).await);
        }
        tracing::info!(status = %record.progress.run.status, steps = record.progress.run.steps, "run ended");
        let run = &record.progress.run;
        runs.infra.audit.record(Entry {
            subject: Some(run.id.to_string()),
            // Any other summary is a model's words.
            note: (run.status == Status::Cancelled).then(|| run.summary.clone()),
            ..Entry::new(Event::Run, &self.owner.agent, thread, "run", &run.status.to_string())
        });
        self.change(|progress| *progress = record.progress);
        if !is_kept {
            Journal::new(self.run.id).delete(&runs.infra.sealed).await;
        }
        prune(runs).await;
    }

    async fn publish(&self, progress: Progress) {
        let record = self.store(progress).await;
        self.change(|progress| *progress = record.progress);
    }

    /// Stores the run. A failure is only logged, so that the parent gets its report even from a full disk.
    async fn store(&self, progress: Progress) -> RunRecord {
        if progress.run.status.is_over() && !self.run.view_with(|run| run.status.is_over()) {
            message::owe_end(&self.infra, &progress.run).await;
        }
        let record = RunRecord { terms: self.run.terms.clone(), progress };
        if let Err(error) = record.store(&self.infra.sealed).await {
            tracing::error!(reason = error.message, "a run's status cannot be recorded");
        }
        record
    }
}
