//! The nodes of a cluster, and draining this one.

use axum::Json;
use axum::http::StatusCode;
use tabherd_protocol::api::nodes::Node;

use super::{Answer, Api};
use crate::daemon::State;
use crate::error::ApiError;

pub fn routes() -> Api {
    Api::default()
        .get("/nodes", list, "List the cluster's nodes; a machine on its own has none")
        .post("/drain", drain, "Move this node's agents to other nodes, and give how many moved")
        .delete("/drain", undrain, "Take agents again")
}

fn alone() -> ApiError {
    ApiError::new(StatusCode::CONFLICT, "this daemon is on its own; docs/cluster.md says how to join others")
}

/// Lists the nodes. A machine on its own has none.
async fn list(daemon: State) -> Json<Vec<Node>> {
    let nodes = daemon.services.cluster.iter().flat_map(|cluster| {
        cluster.nodes().into_iter().map(|(id, about, agents)| Node {
            id: id.to_string(),
            this: id == cluster.id(),
            about,
            agents,
        })
    });
    let mut nodes: Vec<Node> = nodes.collect();
    nodes.sort_by(|a, b| a.about.home.cmp(&b.about.home));
    Json(nodes)
}

/// Gives how many agents have moved.
async fn drain(daemon: State) -> Answer<usize> {
    let (cluster, services) = (daemon.services.cluster.clone().ok_or_else(alone)?, daemon.services.clone());
    super::audit_action(&daemon, "drain", cluster.about().machine);
    // No agent may be left halfway because the operator has stopped waiting.
    let draining = tokio::spawn(async move { cluster.drain(&services).await });
    Ok(Json(draining.await.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))??))
}

async fn undrain(daemon: State) -> Answer<()> {
    let cluster = daemon.services.cluster.as_ref().ok_or_else(alone)?;
    cluster.undrain().await?;
    super::audit_action(&daemon, "undrain", cluster.about().machine);
    Ok(Json(()))
}
