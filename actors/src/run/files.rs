//! The files that go into a run and come out of it. A child thread has a folder of its own, so both are copied.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;
use serde_json::Map;
use tabherd_config::{ThreadId, ToolError, invalid};
use tabherd_protocol::api::runs::{RunFile, RunView};
use tabherd_protocol::{Note, Reply};
use tabherd_providers::outputs::Outputs;

use super::actor::RunContext;
use crate::Call;
use crate::caller::Caller;

pub(super) const MAX_INPUTS: usize = 100;
/// How long a run that is done waits for its downloads, which closing its tabs would cancel.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_mins(5);
const DOWNLOAD_POLL_MILLIS: u64 = 1000;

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

/// Waits for the downloads that `last` says are under way, and adds to `summary` what became of them.
pub(super) async fn await_downloads(
    context: &RunContext,
    worker: &Caller,
    last: &Reply,
    summary: &mut String,
) {
    let is_running = |note: &&Note| matches!(note, Note::Downloading(_));
    if !last.notes().any(|note| is_running(&note)) {
        return;
    }
    let waiting = async {
        loop {
            let pause = Map::from_iter([("timeout_ms".to_owned(), DOWNLOAD_POLL_MILLIS.into())]);
            let reply = context.infra.calls.call(worker, Call::new("browser_wait", pause)).await;
            let (running, news): (Vec<_>, Vec<_>) = reply.notes().partition(is_running);
            let news =
                news.into_iter().filter(|note| !matches!(note, Note::Downloaded(_))).map(Note::to_string);
            summary.extend(
                news.chain(reply.error.iter().map(ToolError::to_string))
                    .map(|it| format!("\nAfterwards: {}", context.scrub(&it))),
            );
            if running.is_empty() || reply.error.is_some() {
                break;
            }
        }
    };
    let waited =
        context.run.cancelled.run_until_cancelled(tokio::time::timeout(DOWNLOAD_TIMEOUT, waiting)).await;
    if waited != Some(Ok(())) {
        summary.push_str("\nA download had not finished, and is not among its files.");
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
    let evidence = run.screenshot.iter().chain(&run.recording);
    names.retain(|name| !inputs.contains(name) && !evidence.clone().any(|path| path.ends_with(name)));
    for name in names.iter().unique() {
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
