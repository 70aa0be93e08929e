//! Runs, for `tabherd run`, the farm and the console.

use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use tabherd_actors::caller::{ThreadError, ThreadTable};
use tabherd_actors::run::{self, Asker, Runs};
use tabherd_config::RunId;
use tabherd_protocol::api::runs::{Follow, Progress, RunView, Start};
use tabherd_providers::audit::Entry;
use tokio_util::sync::CancellationToken;

use super::inject::{Inject, OperatorAudit};
use super::{Answer, Api};

/// How long a long poll lasts, which is within the command line's request timeout.
const WAIT_TIMEOUT: Duration = Duration::from_secs(45);

pub fn routes(api: &mut Api) {
    api.get("/runs", list, "List the runs, oldest first");
    api.post("/runs", start, "Start a run for a thread");
    api.delete("/runs/{id}", cancel, "Cancel a run");
    api.post(
        "/runs/{id}/follow",
        follow,
        "Wait up to 45 s for actions past those seen, another status, or the end",
    );
}

async fn list(runs: Inject<Runs>) -> Json<Vec<RunView>> {
    Json(runs.list())
}

async fn start(
    threads: Inject<ThreadTable>,
    runs: Inject<Runs>,
    audit: OperatorAudit,
    Json(Start { thread, order }): Json<Start>,
) -> Answer<RunView> {
    let owner = threads.get(thread).ok_or(ThreadError::Unknown(thread))?;
    let view = run::start(&runs, &owner, order).await?.view();
    record(&audit, "start-run", &view);
    Ok(Json(view))
}

async fn follow(
    runs: Inject<Runs>,
    stopping: Inject<CancellationToken>,
    Path(id): Path<RunId>,
    Json(known): Json<Follow>,
) -> Answer<Progress> {
    let run = run::find(&runs, id, Asker::Operator)?;
    let news = run.until(|Progress { run, actions }| {
        actions.len() > known.seen || run.status.is_over() || known.status.is_some_and(|it| it != run.status)
    });
    stopping.run_until_cancelled(tokio::time::timeout(WAIT_TIMEOUT, news)).await;
    Ok(Json(run.progress(known.seen)))
}

async fn cancel(
    runs: Inject<Runs>,
    stopping: Inject<CancellationToken>,
    audit: OperatorAudit,
    Path(id): Path<RunId>,
) -> Answer<RunView> {
    let run = run::find(&runs, id, Asker::Operator)?;
    let view = run.view();
    if !view.status.is_over() || view.can_continue {
        record(&audit, "cancel-run", &view);
    }
    stopping.run_until_cancelled(tokio::time::timeout(WAIT_TIMEOUT, run.cancel())).await;
    Ok(Json(run.view()))
}

fn record(audit: &OperatorAudit, what: &str, run: &RunView) {
    let (agent, thread, subject) = (Some(run.agent.clone()), Some(run.thread), Some(run.id.to_string()));
    audit.record(what, Entry { agent, thread, subject, ..Entry::default() });
}
