//! The health check and the metrics. They hold only counts, so they take no key: a scraper that had the
//! operator's could approve anything.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tabherd_protocol::api::Health;

use crate::daemon::{Routes, State};
use crate::error::ApiError;

pub fn routes() -> Routes {
    Routes::new().route("/healthz", get(health)).route("/metrics", get(metrics))
}

/// Answers a health probe. Broken settings do not fail it: a restart would not mend them.
async fn health(daemon: State) -> Result<(StatusCode, Json<Health>), ApiError> {
    if daemon.exit.is_cancelled() {
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping"));
    }
    let (code, status) = match daemon.services.has_lost_lease() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "cut off"),
        false => (StatusCode::OK, "ok"),
    };
    Ok((code, Json(Health { status: status.to_owned(), pid: std::process::id() })))
}

async fn metrics(daemon: State) -> Result<impl IntoResponse, ApiError> {
    let text = daemon.services.metrics.render().map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
