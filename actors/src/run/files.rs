//! The files that go into a run and come out of it. A child thread has a folder of its own, so both are copied.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;
use tabherd_config::{ThreadId, ToolError, invalid};
use tabherd_protocol::api::runs::{RunFile, RunView};
use tabherd_providers::outputs::Outputs;

use super::actor::RunContext;

pub(super) const MAX_INPUTS: usize = 100;

/// Finds the owner's files of these names, and puts the names as they are kept.
pub(super) async fn find_inputs(
    outputs: &Outputs,
    owner: ThreadId,
    names: &mut Vec<String>,
) -> Result<Vec<PathBuf>, ToolError> {
    if names.len() > MAX_INPUTS {
        return Err(invalid(format!("A run takes at most {MAX_INPUTS} files.")));
    }
    let mut paths = Vec::new();
    for name in names.iter() {
        paths.push(outputs.find(owner, name).await?);
    }
    let paths: Vec<_> = paths.into_iter().unique().collect();
    *names = paths.iter().map(|path| RunFile::at(path.clone()).name).collect();
    Ok(paths)
}

/// Brings the inputs to this node, for a run that began on another. One that is gone is missed when it is used.
pub(super) async fn fetch_inputs(context: &RunContext) {
    let worker = context.run.view_with(|run| run.thread);
    for name in &context.run.terms.order.files {
        drop(context.infra.outputs.find(worker, name).await);
    }
}

/// Lists among the owner's files those that the run has made since it began, or last ended.
pub(super) async fn collect(context: &RunContext, run: &mut RunView) {
    let (outputs, inputs) = (&context.infra.outputs, &context.run.terms.order.files);
    let since = UNIX_EPOCH + Duration::from_millis(run.ended.unwrap_or(run.started));
    let mut names = outputs.made_since(run.thread, since).await;
    if context.run.was_loaded {
        names.extend(outputs.shared_since(run.thread, since).await.unwrap_or_default());
    }
    for name in names.iter().unique().filter(|name| !inputs.contains(name)) {
        let owned = async {
            let path = outputs.find(run.thread, name).await?;
            if run.thread == run.owner { Ok(path) } else { outputs.copy(path, run.owner).await }
        };
        match owned.await {
            Ok(path) => run.files.push(RunFile::at(path)),
            Err(error) => run.summary += &format!("\nIts file {name} is missing. {}", error.fact()),
        }
    }
}
