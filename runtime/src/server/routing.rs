//! Takes each of the operator's requests to the node, or the nodes, that can answer it. The handlers
//! know only their own node. A route that is not named here must work from the store alone.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tabherd_actors::services::cluster::{Cluster, NodeId};
use tabherd_config::AgentName;
use tabherd_protocol::api::runs;
use tokio::time::{Instant, sleep};

use super::node_api;
use crate::api::agents::LARGEST_PROFILE;
use crate::api::socket;
use crate::auth::Admitted;
use crate::cluster::locator::{Host, Search};
use crate::cluster::peers::{self, SESSION, Unanswered};
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

/// What a silent node had is on another by then.
const FAIL_OVER: Duration = Duration::from_secs(15);
const SEEK_EVERY: Duration = Duration::from_millis(250);

pub async fn steer(daemon: State, request: Request, next: Next) -> Result<Response, ApiError> {
    let Some(cluster) = daemon.services.cluster.clone() else { return Ok(next.run(request).await) };
    let (parts, body) = request.into_parts();
    let too_large = |_| ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "the request is too large");
    let body = axum::body::to_bytes(body, LARGEST_PROFILE).await.map_err(too_large)?;
    let (path, reads) = (parts.uri.path().to_owned(), parts.method == Method::GET);
    let request = Steered { daemon: daemon.0.clone(), cluster: &cluster, parts, body };
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let agent = match segments[..] {
        ["tabs" | "runs"] if reads => return request.gather(next).await,
        ["approvals", "watch"] => return Ok(request.here(next).await),
        ["tabs" | "approvals" | "runs", id, ..] => {
            return request.seek(id, reads || path.ends_with("/follow"), next).await;
        }
        ["audit", ..] => {
            peers::settle(&cluster).await;
            return Ok(request.here(next).await);
        }
        ["runs"] => serde_json::from_slice::<runs::Start>(&request.body)
            .ok()
            .and_then(|start| Some(cluster.threads.get(start.thread)?.agent.clone())),
        ["threads", id, ..] => id.parse().ok().and_then(|id| Some(cluster.threads.get(id)?.agent.clone())),
        ["agents", name, "sign-in" | "sign-out" | "profile"] => name.parse().ok(),
        ["projects", name, "sharing" | "reset"] => name.parse().ok().map(|name| AgentName::of_project(&name)),
        _ => None,
    };
    let response = match &agent {
        Some(agent) => request.at_host(agent, next).await?,
        None => request.here(next).await,
    };
    if !reads && response.status().is_success() && path != "/stop" {
        if agent.is_some() {
            cluster.catch_up_with_store(&daemon.services).await?;
        }
        peers::settle(&cluster).await;
    }
    Ok(response)
}

struct Steered<'a> {
    daemon: Arc<Daemon>,
    cluster: &'a Cluster,
    parts: Parts,
    body: Bytes,
}

impl Steered<'_> {
    async fn here(self, next: Next) -> Response {
        next.run(Request::from_parts(self.parts, self.body.into())).await
    }

    /// No key or session leaves this node.
    async fn there(&self, node: NodeId, agent: Option<&AgentName>) -> Result<Response, Unanswered> {
        let by = self.parts.extensions.get::<Admitted>().cloned().unwrap_or(Admitted::Relayed);
        let mut request = Request::new(Body::from(self.body.clone()));
        (*request.method_mut(), *request.uri_mut()) = (self.parts.method.clone(), self.parts.uri.clone());
        let headers = request.headers_mut();
        for name in ["content-type", "connection", "upgrade", "sec-websocket-key", "sec-websocket-version"] {
            self.parts
                .headers
                .get(name)
                .into_iter()
                .for_each(|value| drop(headers.insert(name, value.clone())));
        }
        if self.parts.headers.contains_key(header::SEC_WEBSOCKET_PROTOCOL) {
            headers.insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(socket::PROTOCOL));
        }
        if !matches!(by, Admitted::Key) {
            headers.insert(SESSION, HeaderValue::from_static("yes"));
        }
        let mut response = peers::send(self.cluster, node, agent, request).await?;
        if let (StatusCode::SWITCHING_PROTOCOLS, Some(outer)) =
            (response.status(), self.parts.extensions.get::<OnUpgrade>().cloned())
        {
            let (inner, daemon) = (hyper::upgrade::on(&mut response), self.daemon.clone());
            let joined = async move {
                let (outer, inner) = tokio::try_join!(outer, inner).ok()?;
                tokio::io::copy_bidirectional(&mut TokioIo::new(outer), &mut TokioIo::new(inner)).await.ok()
            };
            tokio::spawn(async move { socket::while_admitted(&daemon, &by, joined).await });
        }
        Ok(response)
    }

    /// Every node's list as one, oldest first.
    async fn gather(self, next: Next) -> Result<Response, ApiError> {
        let (cluster, path) = (self.cluster, self.parts.uri.path().to_owned());
        let (own, others) = tokio::join!(self.here(next), peers::gather::<Vec<Value>>(cluster, &path));
        let mut all: Vec<Value> = peers::read(own).await?;
        all.extend(others.into_iter().flatten());
        all.sort_by_cached_key(|item| {
            let id = item["id"].as_str().unwrap_or_default();
            (item["started"].as_u64(), id.len(), id.to_owned())
        });
        all.dedup_by(|a, b| a["id"] == b["id"]);
        Ok(Json(all).into_response())
    }

    /// If no node has it, this one says so.
    async fn seek(self, id: &str, only_reads: bool, next: Next) -> Result<Response, ApiError> {
        let (cluster, path) = (self.cluster, &format!("/node/things/{id}"));
        let mut give_up = None;
        while !node_api::has(&self.daemon, id).await {
            let ask = |node| async move { (node, peers::ask(cluster, node, None, path, None::<&()>).await) };
            let mut answers: FuturesUnordered<_> = cluster.others().into_iter().map(ask).collect();
            while let Some((node, has)) = answers.next().await {
                let failure = match has {
                    Ok(false) => continue,
                    Ok(true) => match self.there(node, None).await {
                        Ok(response) => return Ok(response),
                        Err(Unanswered::Broken) if !only_reads => return Err(Unanswered::Broken.into()),
                        Err(failure) => failure,
                    },
                    Err(failure) => failure,
                };
                if !matches!(failure, Unanswered::Refused(_)) {
                    give_up.get_or_insert_with(|| Instant::now() + FAIL_OVER);
                }
            }
            if give_up.is_none_or(|give_up| Instant::now() > give_up) {
                break;
            }
            sleep(SEEK_EVERY).await;
        }
        Ok(self.here(next).await)
    }

    async fn at_host(self, agent: &AgentName, next: Next) -> Result<Response, ApiError> {
        let services = self.daemon.services.clone();
        let mut search = Search::new(&services, self.cluster, agent);
        loop {
            match search.next().await? {
                Host::Here(_stay) => return Ok(self.here(next).await),
                Host::There(node) => match self.there(node, Some(agent)).await {
                    Err(Unanswered::NotThere) => {}
                    answered => return Ok(answered?),
                },
            }
        }
    }
}
