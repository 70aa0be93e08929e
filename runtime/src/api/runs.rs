//! Runs, for `tabherd run`, the farm and the console.

use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use futures::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;
use tabherd_actors::caller::ThreadError;
use tabherd_actors::run::{self, Requester, RunRef};
use tabherd_config::{RunId, ThreadId};
use tabherd_protocol::api::runs::{Follow, Progress, RunView, Start};
use tabherd_providers::audit::Entry;

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::{Daemon, State};

/// How long a long poll lasts, which is within the command line's request timeout.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Serialize, JsonSchema)]
struct RunDetail {
    /// All of it.
    goal: String,
    #[serde(flatten)]
    progress: Progress,
}

pub fn routes(api: &mut Api) {
    api.get("/runs", list, "List the runs, oldest first, without their results");
    api.post("/runs", start, "Start a run for a thread");
    api.get("/runs/{id}", show, "Read a run, with its whole goal, its result and its actions");
    api.delete("/runs/{id}", cancel, "Cancel a run");
    api.post(
        "/runs/{id}/follow",
        follow,
        "Wait up to 45 s for actions past those seen, another status, or the end",
    );
}

async fn list(daemon: State) -> Json<Vec<RunView>> {
    Json(daemon.services.runs.list())
}

async fn show(daemon: State, Path(id): Path<RunId>) -> ApiResult<RunDetail> {
    let runs = &daemon.services.runs;
    let run = run::find(runs, id, Requester::Operator)?;
    Ok(Json(RunDetail { goal: run.goal(runs), progress: run.progress(0) }))
}

async fn start(daemon: State, Body(Start { thread, order }): Body<Start>) -> ApiResult<RunView> {
    let owner = daemon.services.threads.get(thread).ok_or(ThreadError::Unknown(thread))?;
    let view = run::start(&daemon.services.runs, &owner, order).await?.view();
    record(&daemon, "start-run", &view);
    Ok(Json(view))
}

async fn follow(daemon: State, Path(id): Path<RunId>, Body(known): Body<Follow>) -> ApiResult<Progress> {
    let run = run::find(&daemon.services.runs, id, Requester::Operator)?;
    let news = async {
        run.until_started_if_next(&daemon.services.runs).await;
        run.until(|progress| known.is_behind(progress)).await;
    };
    daemon.stopping.run_until_cancelled(tokio::time::timeout(WAIT_TIMEOUT, news)).await;
    Ok(Json(run.progress(known.seen)))
}

async fn cancel(daemon: State, Path(id): Path<RunId>) -> ApiResult<RunView> {
    let run = run::find(&daemon.services.runs, id, Requester::Operator)?;
    cancel_run(&daemon, &run).await;
    Ok(Json(run.view()))
}

pub(super) async fn cancel_all_of(daemon: &Daemon, thread: ThreadId) {
    let runs = &daemon.services.runs;
    let open = runs.list().into_iter().filter(|run| run.is_under_way_for(thread));
    let open: Vec<_> = open.filter_map(|run| run::find(runs, run.id, Requester::Operator).ok()).collect();
    join_all(open.iter().map(|run| cancel_run(daemon, run))).await;
}

async fn cancel_run(daemon: &Daemon, run: &RunRef) {
    let view = run.view();
    if !view.status.is_over() || view.can_continue {
        record(daemon, "cancel-run", &view);
    }
    daemon.stopping.run_until_cancelled(tokio::time::timeout(WAIT_TIMEOUT, run.cancel())).await;
}

fn record(daemon: &Daemon, what: &str, run: &RunView) {
    daemon.record(what, Entry { subject: Some(run.id.to_string()), ..Entry::about(&run.agent, run.thread) });
}
