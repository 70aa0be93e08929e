//! Searching and pruning the audit log.

use aide::UseApi;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tabherd_providers::audit::{Entry, Query};

use super::Api;
use super::inject::OperatorAudit;
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.post("/audit/search", search, "Search the audit log, oldest first");
    api.post("/audit/prune", prune, "Erase the records that the present audit limits would not keep");
}

async fn prune(audit: OperatorAudit) -> Json<()> {
    audit.0.prune().await;
    audit.record_subject("prune-audit", "");
    Json(())
}

async fn search(
    audit: OperatorAudit,
    Json(query): Json<Query>,
) -> Result<UseApi<Response, Json<Vec<Entry>>>, ApiError> {
    let failed = |error: std::io::Error| {
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the audit log cannot be read: {error}"))
    };
    let entries = audit.0.find(query).await.map_err(failed)?;
    // It can be megabytes of JSON, which calls must not wait for.
    tokio::task::spawn_blocking(|| Json(entries).into_response().into())
        .await
        .map_err(|error| failed(error.into()))
}
