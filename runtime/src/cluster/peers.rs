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
pub const AGENT: &str = "tabherd-agent";
/// Marks a request that came with a console's session, and not with the operator's key.
pub const SESSION: &str = "tabherd-session";
/// The last answers of a node that leaves are a moment behind that news.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// A node that takes longer hears of the change by itself, or loses its lease.
const SETTLING: Duration = Duration::from_secs(1);
/// A node that is merely busy must not be left out of a list. One that is silent fails much sooner.
const LISTING: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 64 << 20;

#[derive(Debug)]
pub enum Unanswered {
    /// Nothing was done, and nothing will be.
    NotThere,
    /// It may have been done.
    Broken,
    Refused(ApiError),
}

impl From<Unanswered> for ApiError {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Refused(error) => error,
            Unanswered::NotThere => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the node for this does not answer")
            }
            Unanswered::Broken => Self::new(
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
) -> Result<Response, Unanswered> {
    let agent = agent.and_then(|agent| HeaderValue::from_str(agent.as_str()).ok());
    request.headers_mut().remove(AGENT);
    agent.into_iter().for_each(|agent| drop(request.headers_mut().insert(AGENT, agent)));
    let Link { stream, refused } = cluster.member.links.connect(node);
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
        tokio::spawn(connection.with_upgrades());
        sender.send_request(request).await.ok()
    };
    let given_up = async {
        cluster.gone(node).await;
        sleep(LAST_WORDS).await;
    };
    let answer = tokio::select! { biased; answer = exchange => answer, () = given_up => None };
    match answer {
        Some(response) if response.status() == StatusCode::MISDIRECTED_REQUEST => Err(Unanswered::NotThere),
        Some(response) => Ok(response.map(Body::new)),
        None if refused.load(Ordering::Relaxed) => Err(Unanswered::NotThere),
        None => Err(Unanswered::Broken),
    }
}

pub async fn read<T: DeserializeOwned>(response: Response) -> Result<T, Unanswered> {
    let status = response.status();
    let body =
        axum::body::to_bytes(response.into_body(), LARGEST_ANSWER).await.map_err(|_| Unanswered::Broken)?;
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(|_| Unanswered::Broken);
    }
    let refusal = serde_json::from_slice::<Refusal>(&body).map(|refusal| refusal.error);
    Err(Unanswered::Refused(ApiError::new(
        status,
        refusal.unwrap_or_else(|_| format!("another node says {status}")),
    )))
}

/// Without a body it is a GET.
pub async fn ask<T: DeserializeOwned>(
    cluster: &Cluster,
    node: NodeId,
    agent: Option<&AgentName>,
    path: &str,
    body: Option<&impl Serialize>,
) -> Result<T, Unanswered> {
    let json = body.and_then(|body| serde_json::to_vec(body).ok());
    let request = Request::builder()
        .method(if json.is_some() { Method::POST } else { Method::GET })
        .uri(path)
        .header(header::CONTENT_TYPE, "application/json")
        .body(json.map_or_else(Body::empty, Body::from));
    read(send(cluster, node, agent, request.map_err(|_| Unanswered::NotThere)?).await?).await
}

/// What the other nodes that answer have at `path`.
pub async fn gather<T: DeserializeOwned>(cluster: &Cluster, path: &str) -> Vec<T> {
    let asked = cluster
        .others()
        .into_iter()
        .map(|node| timeout(LISTING, ask(cluster, node, None, path, None::<&()>)));
    join_all(asked).await.into_iter().flatten().flatten().collect()
}

/// Returns once what this node knows is in force on the others, and they have sent in their audit records.
pub async fn settle(cluster: &Cluster) {
    drop(timeout(SETTLING, gather::<()>(cluster, &format!("/node/revisions/{}", cluster.revision()))).await);
}
