//! One connection that carries MCP's stdio framing: a JSON-RPC message on each line.
//!
//! Unlike separate POSTs it keeps calls in the order in which they were sent, and lets the daemon
//! speak first. An empty line is answered with an empty line, by which the bridge learns that the
//! daemon is alive before it sends what must not be sent twice.

use std::io;
use std::pin::pin;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::channel::mpsc;
use futures::stream::FuturesUnordered;
use futures::{SinkExt, StreamExt};
use hyper_util::rt::TokioIo;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use tabherd_protocol::mcp::PIPE_PROTOCOL;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use super::handler::Handler;
use super::message;
use super::prompt::{self, Prompt};

const QUEUE_CAPACITY: usize = 16;

pub(super) fn open(listener: OwnedSemaphorePermit, handler: Handler, request: Request) -> Response {
    handler.daemon.pipes.clone().spawn(async move {
        let _counted = listener;
        let served = match hyper::upgrade::on(request).await {
            Ok(connection) => serve(TokioIo::new(connection), handler).await,
            Err(error) => Err(io::Error::other(error)),
        };
        if let Err(error) = served {
            tracing::debug!(%error, "a bridge's connection broke");
        }
    });
    (StatusCode::SWITCHING_PROTOCOLS, [(header::CONNECTION, "upgrade"), (header::UPGRADE, PIPE_PROTOCOL)])
        .into_response()
}

/// Reads nothing while a write is held up, so a client that does not read cannot pile up replies.
async fn serve(connection: impl AsyncRead + AsyncWrite, handler: Handler) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(connection);
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), message::MAX_BYTES);
    let mut lines = FramedRead::new(reader, codec);
    let (mut to_server, inbound) = mpsc::channel::<ClientJsonRpcMessage>(QUEUE_CAPACITY);
    let (outbound, mut from_server) = mpsc::channel::<ServerJsonRpcMessage>(QUEUE_CAPACITY);
    let mut changes = pin!(handler.tool_changes().fuse());
    let stopping = handler.daemon.stopping.clone();
    // Dropping it cancels the calls in flight.
    let _server = rmcp::service::serve_directly(handler.clone(), (outbound, inbound), None);
    // Clients of the revisions without a handshake subscribe to what they want to hear.
    let mut shook_hands = false;
    let mut shows_prompts = false;
    let mut retractions = FuturesUnordered::new();
    loop {
        let mut line = tokio::select! {
            biased;
            message = from_server.next() => match message {
                Some(message) => message::to_json(&message),
                None => return writer.shutdown().await,
            },
            () = stopping.cancelled(), if !to_server.is_closed() => {
                to_server.close_channel();
                continue;
            }
            Some(()) = changes.next(), if shook_hands => message::TOOLS_CHANGED.to_owned(),
            Some(retraction) = retractions.next() => retraction,
            line = lines.next(), if !to_server.is_closed() => match line {
                None => return Ok(()),
                Some(Err(AnyDelimiterCodecError::Io(error))) => return Err(error),
                Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                    return writer.write_all(format!("{}\n", message::too_large(None)).as_bytes()).await;
                }
                Some(Ok(line)) if line.is_empty() => String::new(),
                Some(Ok(line)) => match message::parse(&line) {
                    Ok(message) if prompt::take_response(&handler, &message, &line).await => continue,
                    Ok(message) => {
                        shows_prompts |= prompt::is_offered(&message);
                        let prompt = if shows_prompts { Prompt::for_message(&handler, &message).await } else { None };
                        shook_hands |= is_handshake(&message);
                        to_server.send(message).await.map_err(io::Error::other)?;
                        let Some(prompt) = prompt else { continue };
                        retractions.push(prompt.retraction(&handler));
                        prompt.as_request()
                    }
                    Err(refusal) => refusal,
                },
            },
        };
        line.push('\n');
        writer.write_all(line.as_bytes()).await?;
    }
}

fn is_handshake(message: &ClientJsonRpcMessage) -> bool {
    matches!(message, ClientJsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::InitializeRequest(_)))
}
