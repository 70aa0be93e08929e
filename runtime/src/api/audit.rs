//! Searching, summing up and pruning the audit log.

use std::collections::BTreeMap;

use aide::UseApi;
use axum::Json;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use tabherd_config::{AgentName, ThreadId};
use tabherd_providers::audit::{Audit, Entry, Event, Query};
use tabherd_providers::blocking;

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

#[derive(Serialize, JsonSchema)]
struct AuditSummary {
    /// Those that made a call, the one that was last at work first.
    threads: Vec<ThreadSummary>,
    /// Whether older records were left out, since there are too many.
    is_cut: bool,
}

#[derive(Serialize, JsonSchema)]
struct ThreadSummary {
    thread: ThreadId,
    agent: Option<AgentName>,
    #[schemars(extend("format" = "date-time"))]
    last_call: String,
    /// How many writes it sent, by what allowed them.
    writes: BTreeMap<String, usize>,
    /// How many of its gates opened, and how many ended in each way.
    gates: BTreeMap<String, usize>,
}

pub fn routes(api: &mut Api) {
    api.post("/audit/search", search, "Search the audit log, oldest first");
    api.post("/audit/summary", summary, "Sum up what a search finds, for each thread");
    api.post("/audit/prune", prune, "Erase the records that the present audit limits would not keep");
}

async fn prune(daemon: State) -> Json<()> {
    daemon.services.audit.prune().await;
    daemon.record_subject("prune-audit", "");
    Json(())
}

async fn find(daemon: &Daemon, query: Query) -> Result<Vec<Entry>, ApiError> {
    let entries = daemon.services.audit.find(query).await;
    entries.map_err(|error| ApiError::internal(format!("the audit log cannot be read: {error}")))
}

async fn search(
    daemon: State,
    Body(query): Body<Query>,
) -> Result<UseApi<Response, Json<Vec<Entry>>>, ApiError> {
    let entries = find(&daemon, query).await?;
    // It can be megabytes of JSON, which calls must not wait for.
    Ok(blocking(|| Json(entries).into_response().into()).await)
}

async fn summary(daemon: State, Body(query): Body<Query>) -> ApiResult<AuditSummary> {
    let entries = find(&daemon, query).await?;
    Ok(Json(blocking(|| sum_up(entries)).await))
}

fn sum_up(entries: Vec<Entry>) -> AuditSummary {
    let (is_cut, mut threads) = (entries.len() == Audit::MAX_RESULTS, BTreeMap::new());
    for Entry { event, agent, thread, time, verdict, by, .. } in entries {
        let Some(thread) = thread else { continue };
        let summary = threads.entry(thread).or_insert_with(|| ThreadSummary {
            thread,
            agent,
            last_call: String::new(),
            writes: BTreeMap::new(),
            gates: BTreeMap::new(),
        });
        match event {
            Event::Call => summary.last_call = time,
            Event::Write => *summary.writes.entry(by.unwrap_or_default()).or_default() += 1,
            Event::Gate => *summary.gates.entry(verdict).or_default() += 1,
            _ => {}
        }
    }
    let mut threads: Vec<_> = threads.into_values().filter(|summary| !summary.last_call.is_empty()).collect();
    threads.sort_by(|a, b| b.last_call.cmp(&a.last_call));
    AuditSummary { threads, is_cut }
}
