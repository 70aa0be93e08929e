//! The nodes of a cluster, and draining this one.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use tabherd_actors::Services;
use tabherd_actors::services::cluster::Cluster;
use tabherd_protocol::api::nodes::Node;

use super::inject::{Inject, OperatorAudit};
use super::{Answer, Api};
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.get("/nodes", list, "List the cluster's nodes; a machine on its own has none");
    api.post("/drain", drain, "Move this node's agents to other nodes, and give how many moved");
    api.delete("/drain", undrain, "Take agents again");
}

fn alone() -> ApiError {
    ApiError::new(StatusCode::CONFLICT, "this daemon is on its own; docs/cluster.md says how to join others")
}

/// Lists the nodes. A machine on its own has none.
async fn list(cluster: Inject<Option<Arc<Cluster>>>) -> Json<Vec<Node>> {
    let nodes = cluster.iter().flat_map(|cluster| {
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
async fn drain(services: Inject<Services>, audit: OperatorAudit) -> Answer<usize> {
    let (cluster, services) = (services.cluster.clone().ok_or_else(alone)?, services.0.clone());
    audit.record_subject("drain", cluster.about().machine);
    // No agent may be left halfway because the operator has stopped waiting.
    let draining = tokio::spawn(async move { cluster.drain(&services).await });
    Ok(Json(draining.await.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))??))
}

async fn undrain(cluster: Inject<Option<Arc<Cluster>>>, audit: OperatorAudit) -> Answer<()> {
    let cluster = cluster.as_ref().ok_or_else(alone)?;
    cluster.undrain().await?;
    audit.record_subject("undrain", cluster.about().machine);
    Ok(Json(()))
}
