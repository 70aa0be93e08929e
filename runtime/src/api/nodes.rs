//! The nodes of a cluster, and draining this one.

use axum::Json;
use axum::http::StatusCode;
use itertools::Itertools;
use tabherd_actors::services::cluster::NodeId;
use tabherd_protocol::api::nodes::Node;

use super::{Api, ApiResult};
use crate::daemon::State;
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.get("/nodes", list, "List the cluster's nodes; a machine on its own has none");
    api.post("/drain", drain, "Move this node's agents to other nodes, and give how many moved");
    api.delete("/drain", undrain, "Take agents again");
}

fn alone() -> ApiError {
    ApiError::new(StatusCode::CONFLICT, "this daemon is on its own; docs/cluster.md says how to join others")
}

async fn list(daemon: State) -> Json<Vec<Node>> {
    let Some(cluster) = &daemon.services.cluster else { return Json(Vec::new()) };
    let node =
        |(id, about, agents)| Node { this: id == cluster.id(), id: NodeId::to_string(&id), about, agents };
    Json(cluster.nodes().into_iter().map(node).sorted_by(|a, b| a.about.home.cmp(&b.about.home)).collect())
}

/// Gives how many agents have moved.
async fn drain(daemon: State) -> ApiResult<usize> {
    let (cluster, services) = (daemon.services.cluster.clone().ok_or_else(alone)?, daemon.services.clone());
    daemon.record_subject("drain", cluster.about().machine);
    // No agent may be left halfway because the operator has stopped waiting.
    let draining = tokio::spawn(async move { cluster.drain(&services).await });
    Ok(Json(draining.await.map_err(ApiError::internal)??))
}

async fn undrain(daemon: State) -> ApiResult<()> {
    let cluster = daemon.services.cluster.as_ref().ok_or_else(alone)?;
    cluster.undrain().await?;
    daemon.record_subject("undrain", cluster.about().machine);
    Ok(Json(()))
}
