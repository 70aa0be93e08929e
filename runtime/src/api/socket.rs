//! A WebSocket to the operator, which lasts no longer than their admission and the daemon.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use futures::SinkExt;
use futures::stream::SplitSink;
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::auth::Admitted;
use crate::daemon::Daemon;
use crate::error::ApiError;

pub const PROTOCOL: &str = "tabherd";
/// Room for a long paste.
const LONGEST_MESSAGE: usize = 1 << 20;
/// Someone who takes nothing for this long has gone.
const SEND_DEADLINE: Duration = Duration::from_secs(20);
const CHECK_EVERY: Duration = Duration::from_secs(1);
static OPEN: Semaphore = Semaphore::const_new(128);

pub type Outbox = SplitSink<WebSocket, Message>;

pub fn accept<F: Future<Output = Option<()>> + Send + 'static>(
    upgrade: WebSocketUpgrade,
    daemon: Arc<Daemon>,
    by: Admitted,
    serve: impl FnOnce(WebSocket) -> F + Send + 'static,
) -> Result<Response, ApiError> {
    let full = |_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too many consoles are open; close some");
    let place = OPEN.try_acquire().map_err(full)?;
    let upgrade = upgrade.protocols([PROTOCOL]).max_message_size(LONGEST_MESSAGE);
    Ok(upgrade.on_upgrade(async move |socket| {
        let _place = place;
        while_admitted(&daemon, &by, serve(socket)).await;
    }))
}

pub async fn while_admitted(daemon: &Daemon, by: &Admitted, work: impl Future) {
    let signed_out = async {
        while by.is_valid(&daemon.entrance) {
            tokio::time::sleep(CHECK_EVERY).await;
        }
    };
    tokio::select! {
        _ = work => {}
        () = signed_out => {}
        () = daemon.stopping.cancelled() => {}
    }
}

/// `None` if the other side has gone.
pub async fn send(outbox: &mut Outbox, message: Message) -> Option<()> {
    tokio::time::timeout(SEND_DEADLINE, outbox.send(message)).await.ok()?.ok()
}

pub fn json(value: &impl Serialize) -> Message {
    Message::text(serde_json::to_string(value).unwrap_or_default())
}
