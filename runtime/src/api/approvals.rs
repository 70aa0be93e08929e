//! The open gates, and answering them.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use tabherd_actors::gate::{self, Decider, Decision, GateView};
use tabherd_config::GateId;

use super::{Answer, ApiError, Routes, State};

/// Within what the command line waits for an answer.
const LONGEST_WATCH: Duration = Duration::from_secs(45);

pub fn routes() -> Routes {
    Routes::new()
        .route("/approvals", get(list))
        .route("/approvals/watch", post(watch))
        .route("/approvals/{id}", post(decide))
        .route("/approvals/{id}/picture", get(picture))
}

async fn list(daemon: State) -> Json<Vec<GateView>> {
    Json(daemon.services.gates.list())
}

/// Lists the open gates once they are not the `known` ones, or after a while.
async fn watch(daemon: State, Json(known): Json<BTreeSet<GateId>>) -> Json<Vec<GateView>> {
    let gates = &daemon.services.gates;
    let mut changes = gates.subscribe();
    let changed = async {
        while gates.list().iter().map(|gate| &gate.id).eq(&known) && changes.changed().await.is_ok() {}
    };
    daemon.stopping.run_until_cancelled(tokio::time::timeout(LONGEST_WATCH, changed)).await;
    Json(gates.list())
}

async fn decide(daemon: State, Path(id): Path<GateId>, Json(decision): Json<Decision>) -> Answer<()> {
    Ok(Json(gate::decide(&daemon.services, id, decision, Decider::Operator).await?))
}

async fn picture(daemon: State, Path(id): Path<GateId>) -> Result<impl IntoResponse, ApiError> {
    let missing =
        || ApiError::new(StatusCode::NOT_FOUND, format!("{id} is not an open approval with a picture"));
    let gate = daemon.services.gates.list().into_iter().find(|gate| gate.id == id);
    let jpeg = tokio::fs::read(gate.and_then(|gate| gate.picture).ok_or_else(missing)?).await;
    Ok(([(header::CONTENT_TYPE, "image/jpeg")], jpeg.map_err(|_| missing())?))
}
