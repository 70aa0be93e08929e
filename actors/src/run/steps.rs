//! The steps that a run's tabs took, kept with the run so that it can be exported for as long as it is listed.

use tabherd_config::{RunId, ToolError};
use tabherd_flow::export::TakenStep;
use tabherd_flow::recorder::READ_ONLY_TOOLS;
use tabherd_protocol::api::runs::{Progress, RunView};

use crate::infra::Infra;

pub(super) fn key(run: RunId) -> String {
    format!("steps/{run}")
}

/// The steps, and whether earlier ones are missing.
fn so_far(infra: &Infra, run: &RunView) -> (Vec<TakenStep>, bool) {
    infra.activity.history.since(run.thread, run.started).map(|it| (it.steps, it.is_cut)).unwrap_or_default()
}

pub(super) async fn store(infra: &Infra, run: &RunView) {
    let steps = so_far(infra, run);
    if !steps.0.is_empty()
        && let Err(error) = infra.sealed.put_large(&key(run.id), steps).await
    {
        tracing::warn!(reason = error.message, "a run's steps were not stored");
    }
}

/// A run's steps, and whether earlier ones are missing. Its own list of calls says less of each element, but has
/// those from before a restart.
pub async fn steps_of(
    infra: &Infra,
    Progress { run, actions }: Progress,
) -> Result<(Vec<TakenStep>, bool), ToolError> {
    let (steps, is_cut): (Vec<TakenStep>, bool) = match run.status.is_over() {
        true => infra.sealed.get(&key(run.id)).await?.unwrap_or_default(),
        false => so_far(infra, &run),
    };
    let acted = actions
        .iter()
        .filter(|it| it.error.is_none() && !it.elements.is_empty() && !READ_ONLY_TOOLS.contains(&&*it.tool));
    let is_whole = !steps.is_empty() && steps.len() >= acted.count();
    Ok(if is_whole { (steps, is_cut) } else { (actions.into_iter().map(TakenStep::from).collect(), false) })
}
