//! The API under `/v1`, for programs that hold a thread's token and not the operator's key. It reaches only that
//! thread's runs and files, and for a project key its project's agents. Nothing here can answer a gate.

mod files;
mod project;
mod runs;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::any;
use tabherd_actors::caller::Caller;
use tabherd_config::{AgentName, ErrorCode, ToolError};
use tokio::sync::OwnedSemaphorePermit;

use crate::auth;
use crate::body::Body;
use crate::daemon::{Daemon, Routes};
use crate::error::ApiError;

pub fn routes() -> Routes {
    let unknown = any(async || ApiError::not_found("there is no such route under /v1"));
    runs::routes().merge(files::routes()).merge(project::routes()).route("/v1/{*rest}", unknown)
}

/// In a cluster, the agent whose node must answer. Any node can answer the rest.
pub fn concerns(caller: &Caller, path: &str) -> Option<AgentName> {
    match path.split('/').skip(2).collect::<Vec<_>>()[..] {
        ["runs" | "files", ..] => Some(caller.agent.clone()),
        ["agents", name] if caller.project_key => {
            name.parse::<AgentName>().ok()?.within(&caller.grants.project).ok()
        }
        _ => None,
    }
}

/// The thread that asks, with the request counted against its limits as a call is.
struct Thread {
    caller: Caller,
    _admitted: OwnedSemaphorePermit,
}

impl FromRequestParts<Arc<Daemon>> for Thread {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, ApiError> {
        let known = auth::thread(daemon.services.all_threads(), &request.headers)?;
        // Only its host's copy is the one that actors stop and revoke.
        let caller = daemon.services.threads.get(known.id).unwrap_or(known);
        Ok(Self { _admitted: caller.admit_call().map_err(refusal)?, caller })
    }
}

impl Thread {
    /// The thread, for a request that starts or changes something, which the operator's stop holds.
    fn acting(&self) -> Result<&Caller, ApiError> {
        if self.caller.is_stopped() { Err(refusal(Caller::stop_refusal())) } else { Ok(&self.caller) }
    }
}

/// The statuses that a program expects of what it may not do, and of what it should retry.
fn refusal(error: ToolError) -> ApiError {
    match error.code {
        ErrorCode::NotAllowed | ErrorCode::HumanControl => ApiError::new(StatusCode::FORBIDDEN, error.fact()),
        ErrorCode::Busy => ApiError::new(StatusCode::TOO_MANY_REQUESTS, error.fact()),
        _ => error.into(),
    }
}
