//! Delegated runs: a model or a coding agent works towards a goal with a thread's tools.
//!
//! A thread [`start`]s one and gets its id. From then on it is reached by [`find`], which knows only
//! the asker's own. `actor` sees it through, `machine` decides each of a model's moves, `agent_loop`
//! makes them, `watchdog` ends it from outside, and `journal` lets it go on after a restart.

mod actor;
mod agent_loop;
mod brief;
mod child_grants;
mod coding_agent;
mod evidence;
mod files;
mod flow;
mod follow_up;
mod journal;
mod machine;
mod message;
mod own_tools;
pub mod progress;
mod registry;
mod schema;
mod start;
mod steps;
#[cfg(test)]
mod tests;
mod transcript;
mod watchdog;

use std::sync::Arc;

use actix::Handler;
use futures::future::OptionFuture;
use tabherd_config::{ErrorCode, RunId, ThreadId, ToolError, invalid};
use tabherd_protocol::api::runs::{NewRun, Progress, RunView, Status};

use self::actor::{Cancel, Continue, Run};
pub use self::brief::shown_vars;
pub use self::child_grants::passable;
pub(crate) use self::flow::check as check_flow;
pub(crate) use self::follow_up::forget_histories;
pub(crate) use self::message::Message;
pub use self::message::{ASK, MAX_MESSAGE_BYTES, TELL, tell};
use self::registry::RunState;
pub use self::registry::Runs;
pub(crate) use self::start::{ChildThreads, NewChild, Resume, StartRun, load, register, resume};
pub use self::steps::steps_of;
use crate::caller::Caller;
use crate::framework::{Handle, Managed, Undelivered};

/// Who asks about a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    Operator,
    Thread(ThreadId),
}

/// Returns once the run is on record.
pub async fn start(runs: &Runs, owner: &Caller, order: NewRun) -> Result<RunRef, ToolError> {
    (runs.start)(owner.id).send(StartRun { order, follows: None }).await?
}

/// Another thread's run gets the same answer as one that does not exist.
pub fn find(runs: &Runs, id: RunId, requester: Requester) -> Result<RunRef, ToolError> {
    let may_see = |run: &Arc<RunState>| {
        [Requester::Operator, Requester::Thread(run.view_with(|run| run.owner))].contains(&requester)
    };
    let unknown = || match requester {
        Requester::Operator => {
            ErrorCode::NotFound.because(format!("there is no run {id}, or it is no longer kept"))
        }
        _ => ErrorCode::NotFound.because("There is no such task. Use the id on a reply's `task:` line."),
    };
    runs.get(id).filter(may_see).map(RunRef).ok_or_else(unknown)
}

/// The runs that a thread has started, oldest first.
pub(crate) fn of_thread(runs: &Runs, owner: ThreadId) -> Vec<RunRef> {
    runs.all().into_iter().filter(|run| run.view_with(|run| run.owner) == owner).map(RunRef).collect()
}

/// Resolves once an ended thread's runs have recorded their own ends.
pub(crate) async fn closed(runs: &Runs, owner: ThreadId) {
    for run in runs.unclosed_of(owner) {
        let actor = run.actor.borrow().clone();
        if let Some(actor) = actor {
            actor.ended().await;
        }
    }
    forget_histories(runs, owner).await;
}

/// Refuses a request whose goal, variables, steps or schema no run can have, and gives its steps. A schema that
/// was JSON text becomes JSON.
pub async fn check(order: &mut NewRun) -> Result<u32, ToolError> {
    order.schema = OptionFuture::from(order.schema.take().map(schema::parse)).await.transpose()?;
    brief::check(order)
}

/// A reference to one run. Its waits have no deadline of their own.
#[derive(Clone)]
pub struct RunRef(Arc<RunState>);

impl RunRef {
    pub fn view(&self) -> RunView {
        self.0.view_with(RunView::clone)
    }

    /// Its whole goal, scrubbed. The view has only the start.
    pub fn goal(&self, runs: &Runs) -> String {
        runs.infra.scrubber.scrub(&brief::shown_goal(&self.0.terms.order)).into_owned()
    }

    /// Leaves out the first `seen` actions.
    pub fn progress(&self, seen: usize) -> Progress {
        let progress = self.0.progress.borrow();
        Progress { run: progress.run.clone(), actions: progress.actions.iter().skip(seen).cloned().collect() }
    }

    pub async fn until(&self, holds: impl Fn(&Progress) -> bool) {
        self.0.until(holds).await;
    }

    /// Waits for it to start, unless it is queued behind other runs. Every run is queued for a moment.
    pub async fn until_started_if_next(&self, runs: &Runs) {
        let is_queued = |run: &RunView| run.status == Status::Queued;
        if self.0.view_with(is_queued) && runs.has_room_for(&self.0, &runs.infra.settings.values().runs) {
            self.until(|progress| !is_queued(&progress.run)).await;
        }
    }

    /// Cancels the run. Returns once its end is stored and its child's token is refused.
    pub async fn cancel(&self) {
        while self.send(Cancel).await.is_err() && !self.0.is_closed() {}
    }

    /// Gives a run that is at a limit more steps and more time, or starts a follow-up to one that has ended. Returns
    /// the run that goes on, once that is stored.
    pub async fn resume(&self, runs: &Runs, mut order: NewRun) -> Result<Self, ToolError> {
        let steps = check(&mut order).await?;
        if order.url.is_some() || order.model.is_some() || order.child.is_some() || order.flow.is_some() {
            return Err(invalid(
                "A resumed task keeps its page, model and grants, and takes no flow. Leave those out.",
            ));
        }
        let (owner, status) = self.0.view_with(|run| (run.owner, run.status));
        let exhausted = runs.exhausted(self.0.terms.root, &runs.infra.settings.values().runs);
        if let Some(fact) = exhausted.filter(|_| status.is_at_a_limit()) {
            return Err(ErrorCode::NotAllowed.because(format!("{fact} Only the operator can raise that.")));
        }
        if !self.0.is_closed() {
            let had = &self.0.terms.order;
            if order.schema.is_some() && order.schema != had.schema
                || order.files.iter().any(|it| !had.files.contains(it))
            {
                return Err(invalid(
                    "Until it has finished, a task keeps its schema and files. Leave those out.",
                ));
            }
            brief::add_secrets(&order, &self.0.secrets);
            match self.send(Continue { words: brief::goal(&order), steps }).await {
                Err(_) if self.0.is_closed() => {}
                answer => return answer?.map(|()| self.clone()),
            }
        }
        (runs.start)(owner).send(StartRun { order, follows: Some(self.clone()) }).await?
    }

    /// Sends a message to the run's actor. While its Thread restarts, this waits for the next one.
    async fn send<M>(&self, message: M) -> Result<M::Result, Undelivered>
    where
        Run: Handler<M>,
        M: actix::Message<Result: Send> + Send + 'static,
    {
        let mut actors = self.0.actor.subscribe();
        let is_live = |actor: &Option<Handle<Run>>| actor.as_ref().is_some_and(|actor| !actor.has_ended());
        let actor = tokio::select! {
            biased;
            () = self.until(|progress| progress.run.is_closed()) => None,
            actor = actors.wait_for(is_live) => actor.ok().and_then(|actor| actor.clone()),
        };
        let answer = actor.ok_or(Undelivered::Ended(Run::KIND))?.send(message).await;
        if answer.is_err() {
            // An actor that is ending needs a turn before it counts as ended.
            tokio::task::yield_now().await;
        }
        answer
    }
}
