//! One HTTP request to another node, over a link of its own. None is ever sent twice from here.

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use futures::future::join_all;
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_actors::services::cluster::{Cluster, NodeId};
use tabherd_config::AgentName;
use tabherd_protocol::api::Refusal;
use tabherd_providers::nats::Link;
use tokio::time::{sleep, timeout};

use crate::error::ApiError;

/// Names the agent that the other node must be hosting.
pub const AGENT_HEADER: &str = "tabherd-agent";
/// Marks a request that came with a console's session, and not with the operator's key.
pub const SESSION_HEADER: &str = "tabherd-session";
/// Its value if the session is a paired device's.
pub const DEVICE_SESSION: &str = "device";
/// How long to wait for an answer from a node that has left, which may be a moment behind that news.
const LEAVE_GRACE: Duration = Duration::from_millis(200);
/// The wait in [`sync_all`]. A node that takes longer hears of the change by itself, or loses its lease.
const SYNC_TIMEOUT: Duration = Duration::from_secs(1);
/// The wait in [`gather`]. A busy node must not be left out of a list, and a silent one fails much sooner.
const GATHER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub enum PeerError {
    /// Nothing was done, and nothing will be.
    NotDelivered,
    /// It may have been done.
    OutcomeUnknown,
    Refused(ApiError),
}

impl From<PeerError> for ApiError {
    fn from(unanswered: PeerError) -> Self {
        match unanswered {
            PeerError::Refused(error) => error,
            PeerError::NotDelivered => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the node for this does not answer")
            }
            PeerError::OutcomeUnknown => Self::new(
                StatusCode::BAD_GATEWAY,
                "the node that was doing this stopped answering; check whether it was done",
            ),
        }
    }
}

pub async fn send(
    cluster: &Cluster,
    node: NodeId,
    agent: Option<&AgentName>,
    mut request: Request,
) -> Result<Response, PeerError> {
    let agent = agent.and_then(|agent| HeaderValue::from_str(agent.as_str()).ok());
    request.headers_mut().remove(AGENT_HEADER);
    agent.into_iter().for_each(|agent| drop(request.headers_mut().insert(AGENT_HEADER, agent)));
    let Link { stream, refused } = cluster.member.links.connect(node);
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
        tokio::spawn(connection.with_upgrades());
        sender.send_request(request).await.ok()
    };
    let given_up = async {
        cluster.gone(node).await;
        sleep(LEAVE_GRACE).await;
    };
    let answer = tokio::select! { biased; answer = exchange => answer, () = given_up => None };
    match answer {
        Some(response) if response.status() == StatusCode::MISDIRECTED_REQUEST => {
            Err(PeerError::NotDelivered)
        }
        Some(response) => Ok(response.map(Body::new)),
        None if refused.load(Ordering::Relaxed) => Err(PeerError::NotDelivered),
        None => Err(PeerError::OutcomeUnknown),
    }
}

pub async fn read<T: DeserializeOwned>(response: Response) -> Result<T, PeerError> {
    let status = response.status();
    let body = axum::body::to_bytes(response.into_body(), MAX_RESPONSE_BYTES)
        .await
        .map_err(|_| PeerError::OutcomeUnknown)?;
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(|_| PeerError::OutcomeUnknown);
    }
    Err(PeerError::Refused(match serde_json::from_slice(&body) {
        Ok(Refusal { error, plain }) => ApiError::new(status, error).plainly(plain),
        Err(_) => ApiError::new(status, format!("another node says {status}")),
    }))
}

/// Sends a POST with a JSON body, or without one a GET, and parses the answer.
pub async fn ask<T: DeserializeOwned>(
    cluster: &Cluster,
    node: NodeId,
    agent: Option<&AgentName>,
    path: &str,
    body: Option<&impl Serialize>,
) -> Result<T, PeerError> {
    let json = body.and_then(|body| serde_json::to_vec(body).ok());
    let request = Request::builder()
        .method(if json.is_some() { Method::POST } else { Method::GET })
        .uri(path)
        .header(header::CONTENT_TYPE, "application/json")
        .body(json.map_or_else(Body::empty, Body::from));
    read(send(cluster, node, agent, request.map_err(|_| PeerError::NotDelivered)?).await?).await
}

/// What the other nodes that answer have at `path`.
pub async fn gather<T: DeserializeOwned>(cluster: &Cluster, path: &str) -> Vec<T> {
    let asked = cluster
        .others()
        .into_iter()
        .map(|node| timeout(GATHER_TIMEOUT, ask(cluster, node, None, path, None::<&()>)));
    join_all(asked).await.into_iter().flatten().flatten().collect()
}

/// Returns once what this node knows is in force on the others, and they have sent in their audit records.
pub async fn sync_all(cluster: &Cluster) {
    drop(
        timeout(SYNC_TIMEOUT, gather::<()>(cluster, &format!("/node/revisions/{}", cluster.revision())))
            .await,
    );
}
