//! Searching and pruning the audit log.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tabherd_providers::audit::Query;

use crate::daemon::{Routes, State};
use crate::error::ApiError;

pub fn routes() -> Routes {
    Routes::new().route("/audit/search", post(search)).route("/audit/prune", post(prune))
}

async fn prune(daemon: State) -> Json<()> {
    daemon.services.audit.prune().await;
    super::audit_deed(&daemon, "prune-audit", "");
    Json(())
}

async fn search(daemon: State, Json(query): Json<Query>) -> Result<Response, ApiError> {
    let failed = |error: std::io::Error| {
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the audit log cannot be read: {error}"))
    };
    let entries = daemon.services.audit.find(query).await.map_err(failed)?;
    // It can be megabytes of JSON, which calls must not wait for.
    tokio::task::spawn_blocking(|| Json(entries).into_response()).await.map_err(|error| failed(error.into()))
}
