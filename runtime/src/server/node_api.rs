//! The API that a node serves to the others. Only a holder of the cluster's key can open a link, and what is
//! asked here is answered from this node alone.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, Request};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json};
use hyper_util::rt::TokioIo;
use tabherd_actors::run::{self, Requester};
use tabherd_actors::services::cluster::HostedAgent;
use tabherd_actors::supervisor::Placed;
use tabherd_config::{AgentName, ThreadId, ToolError};
use tabherd_protocol::api::threads::NewThread;
use tower_service::Service;

use crate::api::logins::WireSecret;
use crate::api::{self, ApiResult};
use crate::auth::OperatorAuth;
use crate::cluster::calls::{self, NodeRequest, NodeResponse};
use crate::cluster::peers::{AGENT_HEADER, DEVICE_SESSION, SESSION_HEADER};
use crate::daemon::{Daemon, State};
use crate::v1;

/// Serves other nodes in the background, until the lease is lost or given back.
pub fn serve(daemon: &Arc<Daemon>) {
    let Some(cluster) = daemon.services.cluster.clone() else { return };
    let routes = api::routes()
        .merge(v1::routes())
        .route("/node/threads", post(create))
        // The size of a call was checked where it came in.
        .route("/node/threads/{id}", post(thread_request).layer(DefaultBodyLimit::disable()))
        .route(
            "/node/things/{id}",
            get(async |daemon: State, Path(id): Path<String>| Json(is_here(&daemon, &id).await)),
        )
        .route("/node/revisions/{revision}", get(catch_up))
        .route("/node/gates", get(async |daemon: State| Json(daemon.services.gates.list())))
        .route("/node/wall", get(async |daemon: State| Json(api::wall::node_wall(&daemon).await)))
        .layer(middleware::from_fn_with_state(daemon.clone(), authorize))
        .with_state(daemon.clone());
    tokio::spawn(async move {
        while let Some(link) = cluster.member.links.accept().await {
            let routes: axum::Router = routes.clone();
            let service =
                hyper::service::service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
                    let answering = routes.clone().call(request.map(Body::new));
                    async move { answering.await as Result<Response, Infallible> }
                });
            let serving =
                hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(link), service);
            tokio::spawn(serving.with_upgrades());
        }
    });
}

async fn authorize(daemon: State, mut request: Request, next: Next) -> Result<Response, StatusCode> {
    let cluster = daemon.services.cluster.as_ref().filter(|cluster| cluster.lease().holds());
    let cluster = cluster.ok_or(StatusCode::MISDIRECTED_REQUEST)?;
    let agent =
        request.headers().get(AGENT_HEADER).and_then(|agent| agent.to_str().ok()?.parse::<AgentName>().ok());
    let mut kept = None;
    if let Some(agent) = agent {
        let hosted = cluster.hold_agent(&agent).await.ok_or(StatusCode::MISDIRECTED_REQUEST)?;
        request.extensions_mut().insert(kept.insert(hosted).clone());
    }
    let auth = match request.headers().get(SESSION_HEADER) {
        Some(kind) if kind == DEVICE_SESSION => OperatorAuth::Device(None),
        Some(_) => OperatorAuth::Relayed,
        None => OperatorAuth::Key,
    };
    request.extensions_mut().insert(auth);
    Ok(next.run(request).await)
}

async fn thread_request(
    daemon: State,
    Extension(hosted): Extension<Arc<HostedAgent>>,
    Path(thread): Path<ThreadId>,
    Json(thread_request): Json<NodeRequest>,
) -> Json<Result<NodeResponse, ToolError>> {
    Json(calls::host(&daemon, &hosted, thread, thread_request).await)
}

async fn create(
    daemon: State,
    Json((new, placed)): Json<(NewThread, Placed)>,
) -> ApiResult<(ThreadId, WireSecret)> {
    let (caller, token) = daemon.actors.create_thread(new, Some(placed)).await?;
    Ok(Json((caller.id, WireSecret(token))))
}

/// Whether the tab, gate or run with that id is here.
pub(super) async fn is_here(daemon: &Daemon, id: &str) -> bool {
    let services = &daemon.services;
    match (id.parse(), id.parse(), id.parse()) {
        (Ok(tab), ..) => api::tabs::reach(services, tab).await.is_ok(),
        (_, Ok(gate), _) => services.gates.knows(gate),
        (.., Ok(run)) => run::find(&services.runs, run, Requester::Operator).is_ok(),
        _ => id.parse().is_ok_and(|thread| services.activity.history.knows(thread)),
    }
}

async fn catch_up(daemon: State, Path(revision): Path<u64>) -> ApiResult<()> {
    let services = &daemon.services;
    if let Some(cluster) = &services.cluster {
        cluster.catch_up(services, revision).await?;
    }
    services.audit.flush().await;
    Ok(Json(()))
}
