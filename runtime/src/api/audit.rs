//! Searching and pruning the audit log.

use aide::UseApi;
use axum::Json;
use axum::response::{IntoResponse, Response};
use tabherd_providers::audit::{Entry, Query};

use super::Api;
use crate::daemon::State;
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.post("/audit/search", search, "Search the audit log, oldest first");
    api.post("/audit/prune", prune, "Erase the records that the present audit limits would not keep");
}

async fn prune(daemon: State) -> Json<()> {
    daemon.services.audit.prune().await;
    daemon.record_subject("prune-audit", "");
    Json(())
}

async fn search(
    daemon: State,
    Json(query): Json<Query>,
) -> Result<UseApi<Response, Json<Vec<Entry>>>, ApiError> {
    let entries = daemon.services.audit.find(query).await;
    let entries =
        entries.map_err(|error| ApiError::internal(format!("the audit log cannot be read: {error}")))?;
    // It can be megabytes of JSON, which calls must not wait for.
    Ok(tabherd_providers::blocking(|| Json(entries).into_response().into()).await)
}
