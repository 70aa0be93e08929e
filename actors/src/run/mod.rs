//! Delegated runs: a model or a coding agent works towards a goal with a thread's tools.
//!
//! A thread [`start`]s one and gets its id. From then on it is reached by [`find`], which knows only
//! the asker's own. `actor` sees it through, `machine` decides each of a model's moves, `steering`
//! makes them, `watching` ends it from outside, and `journal` lets it go on after a restart.

mod actor;
mod evidence;
mod journal;
mod machine;
mod narrowing;
mod program;
mod starting;
mod steering;
mod table;
#[cfg(test)]
mod tests;
mod transcript;
mod watching;

use std::sync::Arc;

use tabherd_config::{ErrorCode, RunId, ThreadId, ToolError};
use tabherd_protocol::api::runs::{DEFAULT_STEPS, MOST_STEPS, NewRun, Progress, RunView};

pub use self::narrowing::passable;
pub(crate) use self::starting::{ChildThreads, NewChild, Resume, StartRun, enrol, load, resume};
pub use self::table::Runs;
use self::table::Shared;
use crate::caller::Caller;

/// Far more than a goal needs, and it is sent with every request.
const LONGEST_GOAL: usize = 32_000;

/// Who asks about a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Operator,
    Thread(ThreadId),
}

/// Returns once the run is on record.
pub async fn start(runs: &Runs, owner: &Caller, order: NewRun) -> Result<RunRef, ToolError> {
    (runs.start)(owner.id).send(StartRun(order)).await?
}

/// Another thread's run gets the same answer as one that does not exist.
pub fn find(runs: &Runs, id: RunId, asker: Asker) -> Result<RunRef, ToolError> {
    let may_see =
        |run: &Arc<Shared>| [Asker::Operator, Asker::Thread(run.see(|run| run.owner))].contains(&asker);
    let unknown =
        || ErrorCode::NotFound.because("There is no such task. Use the id on a reply's `task:` line.");
    runs.get(id).filter(may_see).map(RunRef).ok_or_else(unknown)
}

/// Resolves once an ended thread's runs have recorded their own ends.
pub(crate) async fn closed(runs: &Runs, owner: ThreadId) {
    for run in runs.unclosed_of(owner) {
        let actor = run.actor.lock().clone();
        if let Some(actor) = actor {
            actor.ended().await;
        }
    }
}

fn checked(goal: &str, max_steps: Option<u32>) -> Result<u32, ToolError> {
    let fact = match max_steps.unwrap_or(DEFAULT_STEPS) {
        _ if goal.trim().is_empty() => "The goal is empty. Say what is to be done.".to_owned(),
        _ if goal.len() > LONGEST_GOAL => format!("The goal is over {LONGEST_GOAL} bytes."),
        steps @ 1..=MOST_STEPS => return Ok(steps),
        _ => format!("`max_steps` must be from 1 to {MOST_STEPS}."),
    };
    Err(ErrorCode::InvalidArgument.because(fact))
}

/// The way to one run. Its waits have no deadline of their own.
#[derive(Clone)]
pub struct RunRef(Arc<Shared>);

impl RunRef {
    pub fn view(&self) -> RunView {
        self.0.see(RunView::clone)
    }

    /// Leaves out the first `seen` actions.
    pub fn progress(&self, seen: usize) -> Progress {
        let progress = self.0.progress.borrow();
        Progress { run: progress.run.clone(), actions: progress.actions.iter().skip(seen).cloned().collect() }
    }

    pub async fn until(&self, holds: impl Fn(&Progress) -> bool) {
        self.0.until(holds).await;
    }

    /// Resolves once it has ended and its child's token is refused. One that is over stays as it is.
    pub async fn cancel(&self) {
        self.0.cancelled.cancel();
        self.until(|progress| progress.run.status.is_over() && !progress.run.can_continue).await;
    }

    /// Gives a run that is at a limit more steps and more time. Resolves once that is on record.
    pub async fn go_on(&self, runs: &Runs, words: String, steps: Option<u32>) -> Result<(), ToolError> {
        let (run, steps) = (&self.0, checked(&words, steps)?);
        if let Some(fact) = runs.exhausted(run.terms.root, &runs.settings.values().runs) {
            return Err(ErrorCode::NotAllowed.because(format!("{fact} Only the operator can raise that.")));
        }
        let (status, before) = run.see(|run| (run.status, run.max_steps));
        if !run.see(|run| run.can_continue) || run.further.borrow().is_some() {
            let advice = match status {
                _ if !status.is_over() => "Wait for it with task_status",
                _ if status.is_at_a_limit() => "Its tabs have closed, so start a new one",
                _ => "Only a task at its limit can go on, so start a new one",
            };
            let id = run.id;
            return Err(
                ErrorCode::InvalidArgument.because(format!("The status of {id} is {status}. {advice}."))
            );
        }
        run.further.send_replace(Some((words, steps)));
        // The first sign may be missed if the run is at its next limit already.
        self.until(|progress| !progress.run.can_continue || progress.run.max_steps != before).await;
        Ok(())
    }
}
