//! The MCP endpoint. It keeps no sessions: each request is whoever its token says, so a client
//! notices neither idleness nor a restart.
//!
//! `http` is Streamable HTTP. `pipe` is one connection upgraded to lines of JSON-RPC, which is what
//! `tabherd mcp` joins its stdin and stdout to. Both hand messages to the same `handler`.

mod handler;
mod http;
pub mod message;
mod pipe;
mod prompt;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use tabherd_protocol::mcp::PIPE_PROTOCOL;

use self::handler::Handler;
use crate::auth;
use crate::daemon::{Daemon, Routes, State};
use crate::error::ApiError;

pub fn routes() -> Routes {
    let cancellable = http::Cancellable::default();
    Routes::new().route("/mcp", any(move |daemon: State, request| serve(daemon.0, cancellable, request)))
}

async fn serve(
    daemon: Arc<Daemon>,
    cancellable: http::Cancellable,
    request: Request,
) -> Result<Response, ApiError> {
    let caller = auth::thread(daemon.services.all_threads(), request.headers())?;
    caller.set_connected();
    let handler = Handler { daemon, caller };
    let wants_pipe = request.headers().get(header::UPGRADE).is_some_and(|protocol| protocol == PIPE_PROTOCOL);
    let listener =
        || handler.caller.admit_listener().map_err(|busy| ApiError::new(StatusCode::TOO_MANY_REQUESTS, busy));
    Ok(match *request.method() {
        Method::POST => http::post(handler, &cancellable, request).await,
        Method::GET if wants_pipe => pipe::open(listener()?, handler, request),
        Method::GET => http::notifications(listener()?, &handler),
        // A client's goodbye. The thread outlives its connections.
        Method::DELETE => StatusCode::NO_CONTENT.into_response(),
        _ => (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET, POST, DELETE")]).into_response(),
    })
}
