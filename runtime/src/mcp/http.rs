//! Streamable HTTP. rmcp serves each POST without a session. What the revisions before 2026-07-28
//! had sessions for is added here: cancelling by a second request and by nothing else, and a stream of
//! notifications.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, RequestId};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use secrecy::ExposeSecret;
use tabherd_actors::caller::new_secret;
use tabherd_config::ThreadId;
use tabherd_protocol::mcp::CALL;
use tokio::sync::{Notify, OwnedSemaphorePermit};

use super::handler::Handler;
use super::message::{self, Envelope};
use super::prompt::{self, Prompt};

const SESSION_HEADER: &str = "mcp-session-id";
/// The prefix of the session id of a client that shows forms, which saves remembering that.
const PROMPTED_SESSION: &str = "session-forms";
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// The error code for a cancelled request. It is the Language Server Protocol's, which MCP clients know.
const REQUEST_CANCELLED: ErrorCode = ErrorCode(-32800);

/// The session only tells apart the request ids of two clients that share a token.
type RequestKey = (ThreadId, Option<HeaderValue>, RequestId);

/// The calls in flight, by what a cancellation names.
#[derive(Clone, Default)]
pub(super) struct Cancellable(Arc<Mutex<HashMap<RequestKey, Weak<Notify>>>>);

impl Cancellable {
    /// Runs `call` under `key`. `None` if it was cancelled.
    async fn run<T>(&self, key: RequestKey, call: impl Future<Output = T>) -> Option<T> {
        struct Listed<'a>(&'a Cancellable, RequestKey);
        impl Drop for Listed<'_> {
            fn drop(&mut self) {
                self.0.0.lock().remove(&self.1);
            }
        }
        let cancelled = Arc::new(Notify::new());
        self.0.lock().insert(key.clone(), Arc::downgrade(&cancelled));
        let _listed = Listed(self, key);
        tokio::select! {
            answer = call => Some(answer),
            () = cancelled.notified() => None,
        }
    }

    fn cancel(&self, key: &RequestKey) {
        if let Some(call) = self.0.lock().get(key).and_then(Weak::upgrade) {
            call.notify_one();
        }
    }
}

pub(super) async fn post(handler: Handler, cancellable: &Cancellable, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let bytes = match read(body).await {
        Ok(bytes) => bytes,
        Err((status, refusal)) => return json(status, refusal),
    };
    let parsed: ClientJsonRpcMessage = match message::parse(&bytes) {
        Ok(parsed) => parsed,
        Err(refusal) => return json(StatusCode::BAD_REQUEST, refusal),
    };
    let (thread, session) = (handler.caller.id, parts.headers.get(SESSION_HEADER).cloned());
    let envelope = Envelope::of(&bytes);
    if let Some(id) = envelope.as_ref().and_then(Envelope::cancels) {
        cancellable.cancel(&(thread, session, id));
        return StatusCode::ACCEPTED.into_response();
    }
    if prompt::take_response(&handler, &parsed, &bytes).await {
        return StatusCode::ACCEPTED.into_response();
    }
    let shows_prompts =
        session.as_ref().is_some_and(|id| id.as_bytes().starts_with(PROMPTED_SESSION.as_bytes()));
    let prompt = if shows_prompts { Prompt::for_message(&handler, &parsed).await } else { None };
    let prompt = prompt.map(|prompt| (prompt.as_request(), prompt.retraction(&handler)));

    // A person with curl sends neither, and gets plain JSON all the same.
    parts.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let body = Body::from(serde_json::to_vec(&parsed).expect("it was read from JSON"));
    // Host and Origin were checked by the server's middleware.
    let config =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let config = config.disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let answered = async move { service.handle(Request::from_parts(parts, body)).await.into_response() };

    match envelope.map(|envelope| (envelope.method.unwrap_or_default(), envelope.id)) {
        Some((method, Some(id))) if method == CALL => {
            let (cancellable, outlives_connection) = (cancellable.clone(), session.is_some());
            let answer = async move {
                let answer = cancellable.run((thread, session, id.clone()), answered).await;
                answer.unwrap_or_else(|| {
                    json(StatusCode::OK, message::error(Some(id), REQUEST_CANCELLED, "Cancelled."))
                })
            };
            let answer = match outlives_connection {
                true => {
                    let lost = |_| StatusCode::INTERNAL_SERVER_ERROR.into_response();
                    tokio::spawn(answer).map(move |answer| answer.unwrap_or_else(lost)).left_future()
                }
                false => answer.right_future(),
            };
            match prompt {
                Some((request, retraction)) => prompted(request, retraction, answer),
                None => answer.await,
            }
        }
        // Clients open the stream of notifications only once they have been given a session.
        Some((method, _)) if method == "initialize" => {
            let kind = if prompt::is_offered(&parsed) { PROMPTED_SESSION } else { "session" };
            ([(SESSION_HEADER, new_secret(kind).expose_secret())], answered.await).into_response()
        }
        _ => answered.await,
    }
}

/// A stream of the prompt, its retraction if the gate has closed by the end, and the call's answer.
fn prompted(
    request: String,
    retraction: impl Future<Output = String> + Send + 'static,
    answer: impl Future<Output = Response> + Send + 'static,
) -> Response {
    let rest = async move {
        let body = axum::body::to_bytes(answer.await.into_body(), usize::MAX).await.unwrap_or_default();
        stream::iter(
            retraction.now_or_never().into_iter().chain([String::from_utf8_lossy(&body).into_owned()]),
        )
    };
    let messages = stream::iter([request]).chain(rest.flatten_stream());
    Sse::new(messages.map(|message| Ok::<_, Infallible>(Event::default().data(message)))).into_response()
}

async fn read(body: Body) -> Result<Bytes, (StatusCode, String)> {
    match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, message::MAX_BYTES)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        // The only other cause is a broken connection, on which nobody reads the answer.
        Ok(Err(_)) => Err((StatusCode::PAYLOAD_TOO_LARGE, message::too_large(None))),
        Err(_) => {
            let reason = format!("The request's body did not arrive within {BODY_TIMEOUT:?}.");
            Err((StatusCode::REQUEST_TIMEOUT, message::error(None, ErrorCode::INVALID_REQUEST, reason)))
        }
    }
}

fn json(status: StatusCode, body: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub(super) fn notifications(listener: OwnedSemaphorePermit, handler: &Handler) -> Response {
    let events = handler.tool_changes().map(move |()| {
        let _counted = &listener;
        Ok::<_, Infallible>(Event::default().data(message::TOOLS_CHANGED))
    });
    // Writing is also how a client that has vanished is found out.
    Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_secs(30))).into_response()
}
