//! Pauses WebSocket messages, through `script/main_world/sockets.js`.

use std::sync::{Arc, Weak};

use chromiumoxide_cdp::cdp::js_protocol::runtime::{AddBindingParams, EvaluateParams, ExecutionContextId};
use serde::Deserialize;
use url::Url;

use super::held::{Lifetime, Pause, Paused, StopLoading};
use crate::browser::cdp::{Event, Listener, Session};
use crate::browser::page::Ownership;
use crate::browser::script::{SOCKET_BINDING, SOCKET_GATE};
use crate::browser::workers::resume_after_hooks;
use crate::browser::{Request, RequestKind, Shared};

/// From now on the session's documents ask before they send. A `guest` page stops asking if no answer comes.
pub(crate) fn intercept_messages(session: &Session, guest: bool) {
    session.post(AddBindingParams::new(format!("{}{}", *SOCKET_BINDING, if guest { "Guest" } else { "" })));
}

/// The same for a worker that waits before its script, and has not been given the gate.
pub(crate) fn intercept_worker_messages(worker: &Session, guest: bool) {
    worker.post(EvaluateParams::new(&*SOCKET_GATE));
    intercept_messages(worker, guest);
}

/// A person's page goes back to sending unasked.
pub(crate) fn stop_intercepting_messages(session: &Session) {
    session.post(EvaluateParams::new(format!("{}Decide()", *SOCKET_BINDING)));
}

/// Dropping it drops the message.
pub struct PausedMessage {
    session: Session,
    context: i64,
    id: u64,
    verdict: &'static str,
}

impl PausedMessage {
    pub fn hold(&self) {
        self.tell("held");
    }

    pub fn send(mut self, overtake: bool) {
        self.verdict = if overtake { "overtake" } else { "send" };
    }

    fn tell(&self, verdict: &str) {
        let call = EvaluateParams::new(format!("{}Decide({},'{verdict}')", *SOCKET_BINDING, self.id));
        self.session.post(EvaluateParams { context_id: Some(ExecutionContextId::new(self.context)), ..call });
    }
}

impl Drop for PausedMessage {
    fn drop(&mut self) {
        self.tell(self.verdict);
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BindingCalled {
    payload: String,
    execution_context_id: i64,
}

#[derive(Deserialize)]
struct Message {
    id: u64,
    url: String,
    source: String,
    binary: bool,
    text: Option<String>,
}

impl Shared {
    pub(crate) fn on_socket_message(self: &Arc<Self>, session: &Session, event: Event<'_>) -> Option<()> {
        let BindingCalled { payload, execution_context_id: context } = event.read()?;
        let Message { id, url, source, binary, text } = serde_json::from_str(&payload).ok()?;
        let pause = Pause::Message(PausedMessage { session: session.clone(), context, id, verdict: "drop" });
        let here = self.state().location.clone();
        let request = Request {
            url: Url::parse(&url.strip_prefix("ws").map_or(url.clone(), |rest| format!("http{rest}")))
                .ok()?,
            method: "MESSAGE".to_owned(),
            kind: RequestKind::Message { binary },
            body: text.map(Arc::from),
            document: here.document,
            headers: Default::default(),
            source: if source.starts_with("http") { source } else { here.url },
            redirected: false,
            revisit: false,
            storage_key: None,
        };
        self.submit(Paused {
            request,
            lifetime: Lifetime::EndsWithDocument,
            network_id: None,
            worker_navigation: StopLoading(None),
            pause,
        });
        Some(())
    }
}

/// Passes the socket messages, requests and nested workers of a page's own workers to that page, and no other events.
pub struct WorkerListener(pub Weak<Shared>);

impl Listener for WorkerListener {
    fn event(self: Arc<Self>, session: &Session, event: Event<'_>) {
        let Some(page) = self.0.upgrade() else { return };
        if event.method == "Runtime.bindingCalled" {
            page.on_socket_message(session, event);
        } else if event.method == "Debugger.paused" {
            intercept_worker_messages(session, page.ownership != Ownership::Own);
            resume_after_hooks(session);
        } else if event.method == "Inspector.workerScriptLoaded" {
            page.update(|state| state.network.starting_workers.remove(&*session.id));
        } else if event.method.starts_with("Network.") || event.method.starts_with("Target.") {
            page.event(session, event);
        }
    }
}
