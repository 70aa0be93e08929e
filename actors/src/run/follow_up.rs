//! A follow-up: a new run that has the conversation and the tabs of one that has ended.
//!
//! The child's token ends with its run, and its pages close. Its journal and its tabs' checkpoints stay for
//! as long as its report does, and pass to the one run that follows it.

use std::collections::BTreeMap;
use std::time::Duration;

use tabherd_config::{TabId, ThreadId, ToolError, invalid};
use tabherd_protocol::api::runs::{NewRun, RunView, Status};
use tabherd_providers::outputs::Outputs;

use super::actor::RunContext;
use super::files::MAX_INPUTS;
use super::journal::Journal;
use super::machine::Event;
use super::registry::RunState;
use super::{Runs, brief};
use crate::sealed::Sealed;
use crate::tab::Checkpoint;

pub(super) type Tabs = BTreeMap<TabId, Checkpoint>;

/// Keeps the child's tabs beside its journal, if the run can be followed. Says whether it did.
pub(super) async fn keep(context: &RunContext, run: &RunView) -> bool {
    let can_follow = !context.run.cancelled.is_cancelled()
        && run.status != Status::Cancelled
        && !context.run.terms.is_program;
    let Some(child) = context.worker.as_ref().filter(|worker| can_follow && worker.id != run.owner) else {
        return false;
    };
    let keeping = async {
        let mut tabs = Checkpoint::all_of(&context.infra, child).await?;
        tabs.retain(|_, checkpoint| checkpoint.can_be_inherited());
        context.infra.sealed.put_large(&Journal::new(run.id).tabs_key(), tabs).await
    };
    keeping.await.inspect_err(|error| tracing::warn!(reason = error.message, "its tabs are not kept")).is_ok()
}

pub(super) async fn tabs_of(former: &RunState, sealed: &Sealed) -> Result<Tabs, ToolError> {
    sealed.get(&Journal::new(former.id).tabs_key()).await?.ok_or_else(|| {
        invalid(format!(
            "{} takes no follow-up: it was cancelled, was a coding agent's, has had one, or its agent was signed \
             out. Start a new task.",
            former.id
        ))
    })
}

/// The follow-up's request: its own goal, schema and files, with the former's model, grants and remaining files.
pub(super) async fn order(former: &RunState, mut asked: NewRun, outputs: &Outputs) -> NewRun {
    let (earlier, run) = (&former.terms.order, former.view_with(RunView::clone));
    for name in earlier.files.iter().chain(run.files.iter().map(|file| &file.name)) {
        if asked.files.len() < MAX_INPUTS && outputs.find(run.owner, name).await.is_ok() {
            asked.files.push(name.clone());
        }
    }
    NewRun { model: Some(run.model), child: earlier.child.clone(), ..asked }
}

/// Begins the follow-up's journal with the former's.
pub(super) async fn inherit_journal(
    former: &RunState,
    mut journal: Journal,
    order: &NewRun,
    steps: u32,
    sealed: &Sealed,
) -> Result<(), ToolError> {
    let earlier = Journal::new(former.id).read(sealed).await?.into_iter().flat_map(|entry| entry.events);
    journal.unwritten.events =
        earlier.chain([Event::FollowedUp { words: brief::goal(order), steps }]).collect();
    journal.flush(sealed, Duration::ZERO).await
}

/// Drops what was kept for follow-ups to the thread's runs, which holds pages and session storage.
pub(crate) async fn forget_histories(runs: &Runs, owner: ThreadId) {
    for run in runs.all().iter().filter(|run| run.view_with(|run| run.owner == owner && run.is_closed())) {
        run.forget_history(&runs.infra.sealed).await;
    }
}
