//! Delegated runs: a model or a coding agent works towards a goal with a thread's tools.
//!
//! A thread [`start`]s one and gets its id. From then on it is reached by [`find`], which knows only
//! the asker's own. `actor` sees it through, `machine` decides each of a model's moves, `agent_loop`
//! makes them, `watchdog` ends it from outside, and `journal` lets it go on after a restart.

mod actor;
mod agent_loop;
mod child_grants;
mod coding_agent;
mod evidence;
mod journal;
mod machine;
mod registry;
mod start;
#[cfg(test)]
mod tests;
mod transcript;
mod watchdog;

use std::sync::Arc;

use actix::{Handler, Message};
use tabherd_config::{ErrorCode, RunId, ThreadId, ToolError, invalid};
use tabherd_protocol::api::runs::{DEFAULT_STEPS, MAX_STEPS, NewRun, Progress, RunView};

use self::actor::{Cancel, Continue, Run};
pub use self::child_grants::passable;
use self::registry::RunState;
pub use self::registry::Runs;
pub(crate) use self::start::{ChildThreads, NewChild, Resume, StartRun, load, register, resume};
use crate::caller::Caller;
use crate::framework::{Handle, Managed, Undelivered};

/// The limit is far more than a goal needs, and a goal is sent with every request.
const MAX_GOAL_BYTES: usize = 32_000;

/// Who asks about a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    Operator,
    Thread(ThreadId),
}

/// Returns once the run is on record.
pub async fn start(runs: &Runs, owner: &Caller, order: NewRun) -> Result<RunRef, ToolError> {
    (runs.start)(owner.id).send(StartRun(order)).await?
}

/// Another thread's run gets the same answer as one that does not exist.
pub fn find(runs: &Runs, id: RunId, requester: Requester) -> Result<RunRef, ToolError> {
    let may_see = |run: &Arc<RunState>| {
        [Requester::Operator, Requester::Thread(run.view_with(|run| run.owner))].contains(&requester)
    };
    let unknown =
        || ErrorCode::NotFound.because("There is no such task. Use the id on a reply's `task:` line.");
    runs.get(id).filter(may_see).map(RunRef).ok_or_else(unknown)
}

/// Resolves once an ended thread's runs have recorded their own ends.
pub(crate) async fn closed(runs: &Runs, owner: ThreadId) {
    for run in runs.unclosed_of(owner) {
        let actor = run.actor.borrow().clone();
        if let Some(actor) = actor {
            actor.ended().await;
        }
    }
}

fn checked(goal: &str, max_steps: Option<u32>) -> Result<u32, ToolError> {
    let fact = match max_steps.unwrap_or(DEFAULT_STEPS) {
        _ if goal.trim().is_empty() => "The goal is empty. Say what is to be done.".to_owned(),
        _ if goal.len() > MAX_GOAL_BYTES => format!("The goal is over {MAX_GOAL_BYTES} bytes."),
        steps @ 1..=MAX_STEPS => return Ok(steps),
        _ => format!("`max_steps` must be from 1 to {MAX_STEPS}."),
    };
    Err(invalid(fact))
}

/// A reference to one run. Its waits have no deadline of their own.
#[derive(Clone)]
pub struct RunRef(Arc<RunState>);

impl RunRef {
    pub fn view(&self) -> RunView {
        self.0.view_with(RunView::clone)
    }

    /// Leaves out the first `seen` actions.
    pub fn progress(&self, seen: usize) -> Progress {
        let progress = self.0.progress.borrow();
        Progress { run: progress.run.clone(), actions: progress.actions.iter().skip(seen).cloned().collect() }
    }

    pub async fn until(&self, holds: impl Fn(&Progress) -> bool) {
        self.0.until(holds).await;
    }

    /// Cancels the run. Returns once its end is stored and its child's token is refused.
    pub async fn cancel(&self) {
        while self.send(Cancel).await.is_err() && !self.0.is_closed() {}
    }

    /// Gives a run that is at a limit more steps and more time. Returns once that is stored.
    pub async fn extend(&self, runs: &Runs, words: String, steps: Option<u32>) -> Result<(), ToolError> {
        let steps = checked(&words, steps)?;
        if let Some(fact) = runs.exhausted(self.0.terms.root, &runs.infra.settings.values().runs) {
            return Err(ErrorCode::NotAllowed.because(format!("{fact} Only the operator can raise that.")));
        }
        match self.send(Continue { words, steps }).await {
            Err(_) if self.0.is_closed() => Err(self.0.view_with(actor::cannot_continue)),
            answer => answer?,
        }
    }

    /// Sends a message to the run's actor. While its Thread restarts, this waits for the next one.
    async fn send<M>(&self, message: M) -> Result<M::Result, Undelivered>
    where
        Run: Handler<M>,
        M: Message<Result: Send> + Send + 'static,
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
