//! A WebSocket to the operator, which closes when their session ends or the daemon stops.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use futures::SinkExt;
use futures::stream::SplitSink;
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::auth::OperatorAuth;
use crate::daemon::Daemon;
use crate::error::ApiError;

pub const PROTOCOL: &str = "tabherd";
/// The largest incoming message, with room for a long paste.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// How long a send may block before the client counts as gone.
const SEND_TIMEOUT: Duration = Duration::from_secs(20);
const AUTH_CHECK_INTERVAL: Duration = Duration::from_secs(1);
static SOCKET_PERMITS: Semaphore = Semaphore::const_new(128);

pub type Outbox = SplitSink<WebSocket, Message>;

pub fn accept<F: Future<Output = Option<()>> + Send + 'static>(
    upgrade: WebSocketUpgrade,
    daemon: Arc<Daemon>,
    auth: OperatorAuth,
    serve: impl FnOnce(WebSocket) -> F + Send + 'static,
) -> Result<Response, ApiError> {
    let full = |_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too many consoles are open; close some");
    let permit = SOCKET_PERMITS.try_acquire().map_err(full)?;
    let upgrade = upgrade.protocols([PROTOCOL]).max_message_size(MAX_MESSAGE_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| {
        let _permit = permit;
        while_authorized(&daemon, &auth, serve(socket)).await;
    }))
}

pub async fn while_authorized(daemon: &Daemon, auth: &OperatorAuth, work: impl Future) {
    let signed_out = async {
        while auth.is_valid(&daemon.console_tokens, &daemon.services.records).await == Ok(true) {
            tokio::time::sleep(AUTH_CHECK_INTERVAL).await;
        }
    };
    tokio::select! {
        _ = work => {}
        () = signed_out => {}
        () = daemon.stopping.cancelled() => {}
    }
}

/// Sends one message. `None` if the client has gone.
pub async fn send(outbox: &mut Outbox, message: Message) -> Option<()> {
    tokio::time::timeout(SEND_TIMEOUT, outbox.send(message)).await.ok()?.ok()
}

pub fn json(value: &impl Serialize) -> Message {
    Message::text(serde_json::to_string(value).unwrap_or_default())
}
