//! A thread's own runs.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_actors::caller::Caller;
use tabherd_actors::run::{self, Requester, RunRef};
use tabherd_config::{Capability, RunId, ThreadId};
use tabherd_protocol::api::runs::{Follow, Narrowing, NewRun, Progress};
use tabherd_providers::audit::{self, Entry};
use tokio::time::timeout;

use super::{Body, Thread, refusal};
use crate::api::ApiResult;
use crate::api::runs::WAIT_TIMEOUT;
use crate::daemon::{Daemon, Routes, State};
use crate::error::ApiError;

/// How soon a stream of events ends after its run has moved to another node.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/runs", post(start))
        .route("/v1/runs/{id}", get(show).delete(cancel))
        .route("/v1/runs/{id}/resume", post(resume))
        .route("/v1/runs/{id}/events", get(events))
}

fn find(daemon: &Daemon, thread: ThreadId, id: &str) -> Result<RunRef, ApiError> {
    let run = id
        .parse::<RunId>()
        .ok()
        .and_then(|id| run::find(&daemon.services.runs, id, Requester::Thread(thread)).ok());
    run.ok_or_else(|| ApiError::not_found("this token has no such run"))
}

/// Checks a request as a call of `browser_use` is checked, or, if it chooses a model or grants, of `delegate_task`.
/// Gives what that tool's child gets.
async fn admit(daemon: &Daemon, caller: &Caller, order: &NewRun) -> Result<Narrowing, ApiError> {
    let chooses = order.model.is_some() || order.child.is_some();
    let can = |capability| caller.grants.can.contains(&capability);
    let (needed, usual) = match chooses || can(Capability::Delegate) && !can(Capability::BrowserUse) {
        true => (Capability::Delegate, Narrowing::default()),
        false => (Capability::BrowserUse, Narrowing::browser()),
    };
    caller.may(needed, &daemon.services.settings.in_force()).map_err(refusal)?;
    daemon.services.runs.admit_step(caller).await.map_err(refusal)?;
    Ok(usual)
}

fn record(daemon: &Daemon, caller: &Caller, what: &str, run: &RunRef) -> RunId {
    let (id, entry) = (run.view().id, Entry::new(audit::Event::Call, &caller.agent, caller.id, what, "ok"));
    daemon.services.audit.record(Entry { subject: Some(id.to_string()), ..entry });
    id
}

async fn start(daemon: State, thread: Thread, Body(mut order): Body<NewRun>) -> ApiResult<Value> {
    let caller = thread.acting()?;
    let usual = admit(&daemon, caller, &order).await?;
    order.child.get_or_insert(usual);
    let run = run::start(&daemon.services.runs, caller, order).await.map_err(refusal)?;
    Ok(Json(json!({ "id": record(&daemon, caller, "start-run", &run) })))
}

async fn resume(
    daemon: State,
    thread: Thread,
    Path(id): Path<String>,
    Body(order): Body<NewRun>,
) -> ApiResult<Value> {
    let (caller, former) = (thread.acting()?, find(&daemon, thread.caller.id, &id)?);
    admit(&daemon, caller, &order).await?;
    let run = former.resume(&daemon.services.runs, order).await.map_err(refusal)?;
    Ok(Json(json!({ "id": record(&daemon, caller, "resume-run", &run) })))
}

#[derive(Deserialize)]
struct Wait {
    #[serde(default)]
    wait_ms: u64,
}

async fn show(
    daemon: State,
    thread: Thread,
    Path(id): Path<String>,
    Query(wait): Query<Wait>,
) -> ApiResult<Progress> {
    let run = find(&daemon, thread.caller.id, &id)?;
    let over = run.until(|progress| progress.run.status.is_over());
    let waiting = timeout(Duration::from_millis(wait.wait_ms).min(WAIT_TIMEOUT), over);
    daemon.stopping.run_until_cancelled(waiting).await;
    Ok(Json(run.progress(0)))
}

async fn cancel(daemon: State, thread: Thread, Path(id): Path<String>) -> ApiResult<Progress> {
    let run = find(&daemon, thread.caller.id, &id)?;
    record(&daemon, &thread.caller, "cancel-run", &run);
    daemon.stopping.run_until_cancelled(timeout(WAIT_TIMEOUT, run.cancel())).await;
    Ok(Json(run.progress(0)))
}

/// Server-sent events: each action, each status, and the end. An event's id is the number of actions so far,
/// so a client that connects again misses none.
async fn events(
    daemon: State,
    thread: Thread,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let caller = thread.caller;
    find(&daemon, caller.id, &id)?;
    let listener =
        caller.admit_listener().map_err(|busy| ApiError::new(StatusCode::TOO_MANY_REQUESTS, busy))?;
    let seen = headers.get("last-event-id").and_then(|seen| seen.to_str().ok()?.parse().ok()).unwrap_or(0);
    let (stopping, owner) = (daemon.stopping.clone(), caller.id);
    let batches = stream::unfold(Some(Follow { seen, status: None }), move |known| {
        let (run, _counted) = (find(&daemon, owner, &id), &listener);
        async move { Some(next_events(run.ok()?, known?).await) }
    });
    let ended = async move { stopping.run_until_cancelled(caller.revoked()).await };
    Ok(Sse::new(batches.flat_map(stream::iter).take_until(ended))
        .keep_alive(KeepAlive::new())
        .into_response())
}

/// The events since `known`, and what is known after them unless the run is over.
async fn next_events(run: RunRef, known: Follow) -> (Vec<Result<Event, axum::Error>>, Option<Follow>) {
    drop(
        timeout(RECHECK_INTERVAL, run.until(|progress| known.status.is_none() || known.is_behind(progress)))
            .await,
    );
    let (Progress { run, actions }, mut seen) = (run.progress(known.seen), known.seen);
    let mut events = Vec::new();
    for action in actions {
        seen += 1;
        events.push(Event::default().event("action").id(seen.to_string()).json_data(action));
    }
    if run.status.is_over() {
        events.push(Event::default().event("end").json_data(run));
        return (events, None);
    }
    if known.status != Some(run.status) {
        events.push(Event::default().event("status").json_data(json!({ "status": run.status })));
    }
    (events, Some(Follow { seen, status: Some(run.status) }))
}
