//! What probes and scrapers read. It holds only counts, so it takes no key: a scraper that had the
//! operator's could approve anything.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use serde::{Deserialize, Serialize};

use super::{Answer, ApiError, Routes, State};

#[derive(Serialize, Deserialize)]
pub struct Health {
    pub status: String,
    pub pid: u32,
}

pub fn routes() -> Routes {
    Routes::new().route("/healthz", get(health)).route("/metrics", get(metrics))
}

/// Broken settings are not ill health: a restart would not mend them.
async fn health(daemon: State) -> Answer<Health> {
    if daemon.stopping.is_cancelled() {
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping"));
    }
    Ok(Json(Health { status: "ok".to_owned(), pid: std::process::id() }))
}

async fn metrics(daemon: State) -> Result<impl IntoResponse, ApiError> {
    let text = daemon
        .services
        .metrics
        .render()
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
