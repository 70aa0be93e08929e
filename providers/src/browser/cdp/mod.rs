//! A thin transport for the DevTools protocol.
//!
//! The reader hands events to their session's [`Listener`] one at a time, so by the time a command's
//! answer arrives, every event before it has been taken in. A large one is handed over on the blocking pool.

mod framing;
mod oversized;
mod stream;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use chromiumoxide_types::Command;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tabherd_config::ErrorCode;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use self::framing::{MAX_MESSAGE_BYTES, next_message, replace_lone_surrogates};
pub use self::stream::read_stream;
use super::{PageError, PageLoss, PageResult};
use crate::blocking_if_large;
use crate::lease::Lease;

/// The reader lets the other tasks run after this much, so that a flood of events holds up no call.
const MAX_TURN_BYTES: usize = 32 << 10;

pub trait Listener: Send + Sync {
    fn event(self: Arc<Self>, session: &Session, event: Event<'_>);
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub method: &'a str,
    params: &'a RawValue,
}

impl<'a> Event<'a> {
    /// Its parameters, unparsed.
    pub fn json(self) -> &'a str {
        self.params.get()
    }

    /// Reads just the fields that `T` has: browsers differ from the typed protocol in the rest.
    pub fn read<T: Deserialize<'a>>(self) -> Option<T> {
        let parsed = serde_json::from_str(self.params.get());
        parsed.inspect_err(|_| tracing::debug!(method = self.method, "an event has an unknown shape")).ok()
    }
}

type CdpResult = PageResult<Box<RawValue>>;

pub struct Connection {
    /// Holds no more than the commands of the calls in flight, which are bounded where they enter.
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    last_id: AtomicU32,
    messages_read: AtomicU32,
    awaited: Mutex<HashMap<u32, oneshot::Sender<CdpResult>>>,
    listeners: Mutex<HashMap<Arc<str>, Weak<dyn Listener>>>,
    pub closed: CancellationToken,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming<'a> {
    id: Option<u32>,
    method: Option<&'a str>,
    #[serde(default)]
    session_id: &'a str,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<CdpError>,
}

#[derive(Deserialize)]
struct CdpError {
    message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<'a, P> {
    id: u32,
    method: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    session_id: &'a str,
    params: P,
}

impl Connection {
    /// Returns the session of the browser itself.
    pub fn over(
        messages: impl AsyncRead + Unpin + Send + 'static,
        mut commands: impl AsyncWrite + Unpin + Send + 'static,
    ) -> Session {
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        let connection = Arc::new(Self {
            outgoing,
            last_id: AtomicU32::new(0),
            messages_read: AtomicU32::new(0),
            awaited: Mutex::default(),
            listeners: Mutex::default(),
            closed: CancellationToken::new(),
        });
        tokio::spawn(connection.closed.clone().run_until_cancelled_owned(async move {
            let (mut batch, lease) = (Vec::new(), Lease::installed());
            while queue.recv_many(&mut batch, 64).await > 0 {
                // The pipe stays open: closing it would let every held request go.
                if lease.as_ref().is_some_and(|lease| !lease.holds()) {
                    batch.retain(|command| is_stop_command(command));
                }
                if commands.write_all(&batch.concat()).await.is_err() {
                    break;
                }
                batch.clear();
            }
        }));
        tokio::spawn(connection.clone().read(messages));
        Session { connection, id: Arc::from("") }
    }

    /// `None` once the browser has said nothing at all for `silence`. An answer may wait longer than that
    /// behind a flood of events.
    pub async fn unless_silent<T>(&self, silence: Duration, answer: impl Future<Output = T>) -> Option<T> {
        let mut answer = pin!(answer);
        loop {
            let before = self.messages_read.load(Ordering::Relaxed);
            let answered = tokio::time::timeout(silence, &mut answer).await.ok();
            if answered.is_some() || self.messages_read.load(Ordering::Relaxed) == before {
                return answered;
            }
        }
    }

    async fn read(self: Arc<Self>, messages: impl AsyncRead + Unpin) {
        // Also on a listener's panic: nobody may be left waiting for an answer.
        let _close = self.closed.clone().drop_guard();
        let (mut pipe, mut message) = (BufReader::with_capacity(1 << 16, messages), Vec::new());
        let mut read_this_turn = 0;
        while let Some(Ok(true)) =
            self.closed.run_until_cancelled(next_message(&mut pipe, &mut message)).await
        {
            read_this_turn += message.len();
            self.messages_read.fetch_add(1, Ordering::Relaxed);
            let connection = self.clone();
            message = blocking_if_large(message.len(), move || connection.handle_message(message)).await;
            if read_this_turn > MAX_TURN_BYTES {
                read_this_turn = 0;
                tokio::task::yield_now().await;
            }
        }
    }

    /// Handles one message, and returns its buffer for reuse.
    fn handle_message(self: &Arc<Self>, mut message: Vec<u8>) -> Vec<u8> {
        replace_lone_surrogates(&mut message);
        match serde_json::from_slice(&message) {
            Ok(incoming) => self.deliver(incoming),
            Err(error) => tracing::debug!(%error, "the browser sent something unreadable"),
        }
        message
    }

    fn deliver(self: &Arc<Self>, incoming: Incoming<'_>) {
        if let Some(id) = incoming.id {
            let Some(caller) = self.awaited.lock().remove(&id) else { return };
            let answer = match (incoming.result, incoming.error) {
                (Some(result), _) => Ok(result.to_owned()),
                (None, error) => Err(error_of(&error.map(|error| error.message).unwrap_or_default())),
            };
            let _gave_up = caller.send(answer);
        } else if let (Some(method), Some(params)) = (incoming.method, incoming.params) {
            let found = self
                .listeners
                .lock()
                .get_key_value(incoming.session_id)
                .map(|(id, to)| (id.clone(), to.upgrade()));
            if let Some((id, Some(listener))) = found {
                listener.event(&Session { connection: self.clone(), id }, Event { method, params });
            }
        }
    }
}

/// Whether a node without a lease may still send the command to a person's browser, which it cannot kill.
fn is_stop_command(command: &[u8]) -> bool {
    let method = command.split(|&byte| byte == b'"').nth(5);
    matches!(method, Some(b"Fetch.failRequest" | b"Target.closeTarget"))
}

fn error_of(message: &str) -> PageError {
    // An execution context goes with its document. A browser context is another thing.
    const GONE: [&str; 9] = [
        "xecution context",
        "find context with specified id",
        "uniqueContextId not found",
        "Cannot retrive script context",
        "Script context has shut down",
        "navigated or closed",
        "Session with given id",
        "Not attached",
        "was collected",
    ];
    if message.contains("Target crashed") {
        PageError::Lost(PageLoss::Crashed)
    } else if GONE.iter().any(|sign| message.contains(sign)) {
        PageError::DocumentGone
    } else {
        ErrorCode::Unsupported.because(format!("The browser refused: {message}.")).into()
    }
}

/// The browser, one of its pages, or a frame in another process.
#[derive(Clone)]
pub struct Session {
    pub connection: Arc<Connection>,
    pub id: Arc<str>,
}

impl Session {
    /// Another session on the same connection, whose events go to `listener`.
    pub fn attach(&self, id: &str, listener: Weak<dyn Listener>) -> Self {
        let id = Arc::<str>::from(id);
        self.connection.listeners.lock().insert(id.clone(), listener);
        self.sibling(id)
    }

    pub fn sibling(&self, id: impl Into<Arc<str>>) -> Self {
        Self { connection: self.connection.clone(), id: id.into() }
    }

    pub fn forget(&self, id: &str) {
        self.connection.listeners.lock().remove(id);
    }

    /// Sends the command now, so that several can be in flight, and gives its answer. The caller
    /// sets the deadline.
    pub fn send<C: Command<Response: Send + 'static>>(
        &self,
        command: C,
    ) -> impl Future<Output = PageResult<C::Response>> + Send + use<C> {
        self.send_for::<C::Response, C>(command)
    }

    /// As [`Session::send`], for reading only some of the answer.
    pub fn send_for<R: DeserializeOwned + Send + 'static, C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = PageResult<R>> + Send + use<R, C> {
        self.send_named(&command.identifier(), &command)
    }

    /// For the few commands that the typed protocol leaves out.
    pub fn send_named<R: DeserializeOwned + Send + 'static>(
        &self,
        method: &str,
        params: &dyn Params,
    ) -> impl Future<Output = PageResult<R>> + Send + use<R> {
        let (answer, answered) = oneshot::channel();
        let id = self.write(method, params, Some(answer));
        let awaited = PendingCall { connection: self.connection.clone(), id };
        async move {
            let answer = awaited.connection.closed.run_until_cancelled(answered).await;
            let json = answer.and_then(Result::ok).ok_or(PageError::Lost(PageLoss::BrowserGone))??;
            blocking_if_large(json.get().len(), move || serde_json::from_str(json.get()))
                .await
                .map_err(|error| error_of(&format!("its answer was unreadable ({error})")))
        }
    }

    /// Sends a command whose answer does not matter.
    pub fn post<C: Command>(&self, command: C) {
        self.post_named(&command.identifier(), &command);
    }

    pub fn post_named(&self, method: &str, params: &dyn Params) {
        self.write(method, params, None);
    }

    fn write(&self, method: &str, params: &dyn Params, answer: Option<oneshot::Sender<CdpResult>>) -> u32 {
        // The browser reads ids as signed 32-bit numbers.
        let id = self.connection.last_id.fetch_add(1, Ordering::Relaxed) & (u32::MAX >> 1);
        let message = Outgoing { id, method, session_id: &self.id, params: params.json() };
        let mut bytes = serde_json::to_vec(&message).unwrap_or_default();
        bytes.push(0);
        self.connection.awaited.lock().extend(answer.map(|answer| (id, answer)));
        let _closed = self.connection.outgoing.send(bytes);
        id
    }
}

/// A command's parameters, with their type erased so that the sending code is compiled once.
pub trait Params {
    fn json(&self) -> Option<Box<RawValue>>;
}

impl<T: Serialize> Params for T {
    fn json(&self) -> Option<Box<RawValue>> {
        serde_json::value::to_raw_value(self).ok()
    }
}

/// Takes a call out of the table when its caller stops waiting.
struct PendingCall {
    connection: Arc<Connection>,
    id: u32,
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        self.connection.awaited.lock().remove(&self.id);
    }
}
