//! The open gates and their answers, and the standing allowances that a yes with `for` makes.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::{Extension, Json};
use tabherd_actors::Services;
use tabherd_actors::gate::{Answer, Decision};
use tabherd_actors::services::approvals::{self, Waiting};
use tabherd_actors::services::board;
use tabherd_config::GateId;
use tabherd_protocol::api::approvals::{AllowanceView, GateView};

use super::jpeg::Jpeg;
use super::{Api, ApiResult};
use crate::auth::OperatorAuth;
use crate::body::Body;
use crate::cluster::peers;
use crate::daemon::State;
use crate::error::ApiError;

/// How long a long poll lasts, which is within the command line's request timeout.
const WATCH_TIMEOUT: Duration = Duration::from_secs(45);

pub fn routes(api: &mut Api) {
    api.get("/approvals", list, "List the open approvals");
    api.post(
        "/approvals/watch",
        watch,
        "List the open approvals once they differ from these ids, or after 45 s",
    );
    api.post("/approvals/{id}", decide, "Answer an approval");
    api.get("/approvals/{id}/picture", picture, "Get the page as it was when the agent asked");
    api.get("/allowances", list_allowances, "List the standing allowances");
    api.delete("/allowances/{id}", revoke_allowance, "End a standing allowance");
}

/// The gates of calls and of tasks, oldest first, and the boards that cannot be read.
pub(super) async fn waiting(services: &Services) -> Waiting {
    let mut waiting = approvals::waiting(services).await;
    if let Some(cluster) = &services.cluster {
        waiting.gates.extend(peers::gather::<Vec<GateView>>(cluster, "/node/gates").await.concat());
    }
    waiting.gates.sort_by_key(|gate| gate.id);
    waiting
}

async fn list(daemon: State) -> Json<Vec<GateView>> {
    Json(waiting(&daemon.services).await.gates)
}

/// Lists the open gates once they are not the `known` ones, or after a while.
async fn watch(daemon: State, Body(known): Body<BTreeSet<GateId>>) -> Json<Vec<GateView>> {
    let services = &daemon.services;
    let mut changes = services.gates.subscribe();
    let changed = async {
        while waiting(services).await.gates.iter().map(|gate| &gate.id).eq(&known) {
            drop(tokio::time::timeout(board::POLL_INTERVAL, changes.changed()).await);
        }
    };
    daemon.stopping.run_until_cancelled(tokio::time::timeout(WATCH_TIMEOUT, changed)).await;
    list(daemon).await
}

async fn decide(
    daemon: State,
    Extension(auth): Extension<OperatorAuth>,
    Path(id): Path<GateId>,
    Body(decision): Body<Decision>,
) -> ApiResult<()> {
    if auth.is_device() && (decision.duration.is_some() || decision.answer == Answer::ReadsOnly) {
        let fact = "a paired device answers one request at a time, and allows nothing ahead";
        return Err(ApiError::new(StatusCode::FORBIDDEN, fact));
    }
    Ok(Json(approvals::decide(&daemon.services, id, decision).await?))
}

async fn picture(daemon: State, Path(id): Path<GateId>) -> Result<Jpeg, ApiError> {
    let missing = || ApiError::not_found(format!("{id} is not an open approval with a picture"));
    let gate = daemon.services.gates.list().into_iter().find(|gate| gate.id == id);
    let jpeg = tokio::fs::read(gate.and_then(|gate| gate.picture).ok_or_else(missing)?).await;
    Ok(Jpeg(jpeg.map_err(|_| missing())?))
}

async fn list_allowances(daemon: State) -> ApiResult<Vec<AllowanceView>> {
    let services = &daemon.services;
    if let Some(cluster) = &services.cluster {
        cluster.catch_up_with_store(services).await?;
    }
    let mut allowances = services.allowances.list();
    allowances.retain(|allowance| services.all_threads().get(allowance.thread).is_some());
    Ok(Json(allowances))
}

async fn revoke_allowance(daemon: State, Path(id): Path<GateId>) -> ApiResult<()> {
    if !daemon.services.allowances.revoke(id).await? {
        let fact = format!("{id} is not a standing allowance");
        return Err(ApiError::not_found(fact).hint("; `tabherd approvals standing` shows those"));
    }
    Ok(Json(()))
}
