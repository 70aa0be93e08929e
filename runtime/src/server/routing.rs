//! Routes each request of the HTTP APIs to the node, or the nodes, that can answer it. The handlers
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
use tabherd_actors::schedule;
use tabherd_actors::services::cluster::{Cluster, NodeId};
use tabherd_config::AgentName;
use tabherd_protocol::api::runs::{self, RunFile};
use tokio::time::{Instant, sleep};

use super::node_api;
use crate::api::agents::MAX_PROFILE_BYTES;
use crate::api::socket;
use crate::auth::{self, OperatorAuth};
use crate::cluster::locator::{Host, HostLocator};
use crate::cluster::peers::{self, DEVICE_SESSION, PeerError, SESSION_HEADER};
use crate::daemon::{Daemon, State};
use crate::error::ApiError;
use crate::v1;

/// How long it takes until what a silent node had is on another.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub async fn route_request(daemon: State, request: Request, next: Next) -> Result<Response, ApiError> {
    let Some(cluster) = daemon.services.cluster.clone() else { return Ok(next.run(request).await) };
    let (path, reads) = (request.uri().path().to_owned(), request.method() == Method::GET);
    let request = RoutedRequest::read(daemon.0.clone(), &cluster, request, MAX_PROFILE_BYTES).await?;
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let agent = match segments[..] {
        ["tabs" | "runs" | "exports"] if reads => return request.gather(next).await,
        ["approvals", "watch"] => return Ok(request.run_here(next).await),
        ["exports", id] => return request.at_owner(id, true, next).await,
        ["tabs" | "approvals" | "runs", id, ..] => {
            return request.at_owner(id, reads || path.ends_with("/follow"), next).await;
        }
        ["audit", ..] => {
            peers::sync_all(&cluster).await;
            return Ok(request.run_here(next).await);
        }
        ["runs"] => serde_json::from_slice::<runs::Start>(&request.body)
            .ok()
            .and_then(|start| Some(cluster.threads.get(start.thread)?.agent.clone())),
        ["threads", id, ..] => id.parse().ok().and_then(|id| Some(cluster.threads.get(id)?.agent.clone())),
        ["agents", name] | ["agents", name, "sign-in" | "sign-out" | "profile"] => name.parse().ok(),
        ["schedules", name, "run" | "pause" | "resume"] => name
            .parse()
            .ok()
            .and_then(|name| Some(schedule::find(&cluster.threads, &name).ok()?.agent.clone())),
        ["projects", name, "sharing" | "reset"] => name.parse().ok().map(|name| AgentName::of_project(&name)),
        _ => None,
    };
    request.answer(agent, !reads && path != "/stop", next).await
}

/// As [`route_request`], for `/v1`. The token goes along, and is checked again where it arrives.
pub async fn route_thread_request(daemon: State, request: Request, next: Next) -> Result<Response, ApiError> {
    let Some(cluster) = daemon.services.cluster.clone() else { return Ok(next.run(request).await) };
    let caller = auth::thread(&cluster.threads, request.headers())?;
    let agent = v1::concerns(&caller, request.uri().path());
    // What a thread does with its own runs and files concerns no other node.
    let is_shared = request.method() != Method::GET && agent.as_ref() != Some(&caller.agent);
    let mut request = RoutedRequest::read(daemon.0, &cluster, request, RunFile::MAX_BYTES as usize).await?;
    request.token = request.parts.headers.get(header::AUTHORIZATION).cloned();
    request.answer(agent, is_shared, next).await
}

struct RoutedRequest<'a> {
    daemon: Arc<Daemon>,
    cluster: &'a Cluster,
    parts: Parts,
    body: Bytes,
    /// A thread's `Authorization`.
    token: Option<HeaderValue>,
}

impl<'a> RoutedRequest<'a> {
    async fn read(
        daemon: Arc<Daemon>,
        cluster: &'a Cluster,
        request: Request,
        limit: usize,
    ) -> Result<Self, ApiError> {
        let (parts, body) = request.into_parts();
        let too_large = |_| {
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the request is over {} MiB", limit >> 20))
        };
        let body = axum::body::to_bytes(body, limit).await.map_err(too_large)?;
        Ok(Self { daemon, cluster, parts, body, token: None })
    }

    /// Runs it at the agent's host, or else here. A change to what all nodes know is in force on them by the answer.
    async fn answer(
        self,
        agent: Option<AgentName>,
        is_shared: bool,
        next: Next,
    ) -> Result<Response, ApiError> {
        let (daemon, cluster) = (self.daemon.clone(), self.cluster);
        let response = match &agent {
            Some(agent) => self.at_host(agent, next).await?,
            None => self.run_here(next).await,
        };
        if is_shared && response.status().is_success() {
            if agent.is_some() {
                cluster.catch_up_with_store(&daemon.services).await?;
            }
            peers::sync_all(cluster).await;
        }
        Ok(response)
    }

    async fn run_here(self, next: Next) -> Response {
        next.run(Request::from_parts(self.parts, self.body.into())).await
    }

    /// Sends the request to another node, without the operator's key or session.
    async fn forward(&self, node: NodeId, agent: Option<&AgentName>) -> Result<Response, PeerError> {
        let auth = self.parts.extensions.get::<OperatorAuth>().cloned().unwrap_or(OperatorAuth::Relayed);
        let mut request = Request::new(Body::from(self.body.clone()));
        (*request.method_mut(), *request.uri_mut()) = (self.parts.method.clone(), self.parts.uri.clone());
        let headers = request.headers_mut();
        headers.extend(self.token.clone().map(|token| (header::AUTHORIZATION, token)));
        for name in [
            "content-type",
            "last-event-id",
            "connection",
            "upgrade",
            "sec-websocket-key",
            "sec-websocket-version",
        ] {
            self.parts
                .headers
                .get(name)
                .into_iter()
                .for_each(|value| drop(headers.insert(name, value.clone())));
        }
        if self.parts.headers.contains_key(header::SEC_WEBSOCKET_PROTOCOL) {
            headers.insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(socket::PROTOCOL));
        }
        if !matches!(auth, OperatorAuth::Key) {
            let kind = if auth.is_device() { DEVICE_SESSION } else { "yes" };
            headers.insert(SESSION_HEADER, HeaderValue::from_static(kind));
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
            tokio::spawn(async move { socket::while_authorized(&daemon, &auth, joined).await });
        }
        Ok(response)
    }

    /// Every node's list as one, oldest first.
    async fn gather(self, next: Next) -> Result<Response, ApiError> {
        let (cluster, path) = (self.cluster, self.parts.uri.path().to_owned());
        let (own, others) = tokio::join!(self.run_here(next), peers::gather::<Vec<Value>>(cluster, &path));
        let mut all: Vec<Value> = peers::read(own).await?;
        all.extend(others.into_iter().flatten());
        all.sort_by_cached_key(|item| {
            let id = item["id"].as_str().unwrap_or_default();
            (item["started"].as_u64(), id.len(), id.to_owned())
        });
        all.dedup_by(|a, b| a["id"] == b["id"]);
        Ok(Json(all).into_response())
    }

    /// Runs the request at the node that has that tab, gate or run. If none has, this node says so.
    async fn at_owner(self, id: &str, only_reads: bool, next: Next) -> Result<Response, ApiError> {
        let (cluster, path) = (self.cluster, &format!("/node/things/{id}"));
        let mut give_up = None;
        while !node_api::is_here(&self.daemon, id).await {
            let ask = |node| async move { (node, peers::ask(cluster, node, None, path, None::<&()>).await) };
            let mut answers: FuturesUnordered<_> = cluster.others().into_iter().map(ask).collect();
            while let Some((node, has)) = answers.next().await {
                let failure = match has {
                    Ok(false) => continue,
                    Ok(true) => match self.forward(node, None).await {
                        Ok(response) => return Ok(response),
                        Err(PeerError::OutcomeUnknown) if !only_reads => {
                            return Err(PeerError::OutcomeUnknown.into());
                        }
                        Err(failure) => failure,
                    },
                    Err(failure) => failure,
                };
                if !matches!(failure, PeerError::Refused(_)) {
                    give_up.get_or_insert_with(|| Instant::now() + FAILOVER_TIMEOUT);
                }
            }
            if give_up.is_none_or(|give_up| Instant::now() > give_up) {
                break;
            }
            sleep(RETRY_INTERVAL).await;
        }
        Ok(self.run_here(next).await)
    }

    async fn at_host(self, agent: &AgentName, next: Next) -> Result<Response, ApiError> {
        let services = self.daemon.services.clone();
        let mut locator = HostLocator::new(&services, self.cluster, agent);
        loop {
            match locator.next().await? {
                Host::Here(_hosted) => return Ok(self.run_here(next).await),
                Host::There(node) => match self.forward(node, Some(agent)).await {
                    Err(PeerError::NotDelivered) => {}
                    answered => return Ok(answered?),
                },
            }
        }
    }
}
