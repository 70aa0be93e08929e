//! Lets the gate of a run that no one attends outlast its page and the daemon.
//!
//! Such a gate is stored whole. It is *parked* once its opener has let go of it: it still takes an answer, but its
//! call can no longer go on where it stopped. So a yes is carried over to the next gate that asks the very same,
//! and the call is made anew to bring that about. That second gate checks the live page as any does.

use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tabherd_config::{Capability, ErrorCode, GateId, ThreadId, ToolError};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_protocol::{Header, Reply, SnapshotNode};
use tokio::time::Instant;

use super::{Decision, Gates};
use crate::Call;
use crate::caller::Caller;
use crate::sealed::Sealed;

/// How a gate's call can be made anew.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Retry {
    /// What the person's yes is about, besides the gate's kind, address, subject and values.
    pub terms: Vec<String>,
    /// Whether making the call anew repeats nothing. If not, the agent has to ask again itself.
    pub is_safe: bool,
    /// The role and name of what its `ref` stands for, since a page that is opened again has other refs.
    pub element: Option<String>,
    /// Whether its page holds nothing that closing would lose, and so is parked like any idle one.
    pub may_park: bool,
}

/// A gate in the store, sealed, since it holds what was typed.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredGate {
    pub view: GateView,
    pub capability: Capability,
    pub tool: String,
    pub arguments: Map<String, Value>,
    pub retry: Retry,
    pub deadline: SystemTime,
    /// A JPEG, in base64.
    pub picture: Option<String>,
}

fn prefix(thread: ThreadId) -> String {
    format!("parked/{thread}/")
}

impl StoredGate {
    pub async fn store(self, sealed: &Sealed) -> Result<(), ToolError> {
        sealed.put_large(&format!("{}{}", prefix(self.view.thread), self.view.id), self).await
    }

    pub async fn ids(sealed: &Sealed, thread: ThreadId) -> Result<Vec<GateId>, ToolError> {
        Ok(sealed.names(&prefix(thread)).await?.iter().filter_map(|id| id.parse().ok()).collect())
    }

    pub async fn load(sealed: &Sealed, thread: ThreadId, id: GateId) -> Result<Option<Self>, ToolError> {
        sealed.get(&format!("{}{id}", prefix(thread))).await
    }

    /// A failure is only logged: the gate's own record says whether it is open.
    pub async fn delete(sealed: &Sealed, thread: ThreadId, id: GateId) {
        if let Err(error) = sealed.store.delete(&format!("{}{id}", prefix(thread))).await {
            tracing::warn!(gate = %id, %error, "a closed gate stays on record");
        }
    }

    pub fn encode_picture(jpeg: &[u8]) -> String {
        BASE64_STANDARD.encode(jpeg)
    }

    pub fn picture(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.picture.as_ref()?).ok()
    }
}

/// A yes to a parked gate, which answers its thread's next gate if that asks the very same. It is never stored.
pub(super) struct CarriedYes {
    pub gate: Arc<GateView>,
    terms: Vec<String>,
    pub decision: Decision,
    expires: Instant,
    /// Tabherd is making the call anew, so another question would be about something that no agent has chosen.
    is_retrying: bool,
}

/// Takes the yes that answers a new gate, if there is one. An error refuses the gate.
pub(super) fn take_carried_yes(
    gates: &Gates,
    new: &GateView,
    retry: &Retry,
) -> Result<Option<CarriedYes>, ToolError> {
    let mut carried = gates.carried.lock();
    let Some(yes) = carried.get(&new.thread).filter(|yes| Instant::now() < yes.expires) else {
        return Ok(None);
    };
    let asked = |it: &GateView| (it.kind, it.effect, it.url.clone(), it.subject.clone(), it.values.clone());
    match asked(&yes.gate) == asked(new) && yes.terms == retry.terms {
        true => Ok(carried.remove(&new.thread)),
        false if yes.is_retrying => Err(ErrorCode::StaleRef.because("That is not what the person allowed.")),
        false => Ok(None),
    }
}

/// Acts on a yes to a parked gate, and gives the reply for its agent.
pub(super) async fn resume(
    gates: &Gates,
    caller: &Caller,
    gate: Arc<GateView>,
    call: Call,
    retry: Retry,
    decision: Decision,
) -> Reply {
    // A hand-off holds no action: the person has done it.
    if gate.kind == GateKind::Handoff {
        return look(gates, caller, &call).await;
    }
    let (had_page, expires) =
        (gate.tab.is_some(), Instant::now() + gates.infra.settings.values().approvals.timeout);
    let yes = CarriedYes { gate, terms: retry.terms.clone(), decision, expires, is_retrying: true };
    gates.carried.lock().insert(caller.id, yes);
    let reply = if retry.is_safe { call_anew(gates, caller, call, &retry).await } else { None };
    let mut carried = gates.carried.lock();
    let unused = carried.remove(&caller.id);
    let may_have_acted =
        |reply: &Reply| matches!(reply.code(), None | Some(ErrorCode::OutcomeUnknown | ErrorCode::Timeout));
    match (reply, unused) {
        (Some(reply), unused) if unused.is_none() || may_have_acted(&reply) => {
            let note = "the page was opened again after the wait, so earlier refs are gone: take a snapshot";
            reply.with(had_page.then(|| Header::note(note)))
        }
        (_, unused) => {
            carried.extend(unused.map(|yes| (caller.id, CarriedYes { is_retrying: false, ..yes })));
            let text = "The person has allowed it, but what was held was lost or has changed during the wait, and was not \
                        done. Earlier steps were. Look again and redo it: the very same will not ask a second time.";
            ErrorCode::StaleRef.because(text).into()
        }
    }
}

/// `None` if the page no longer has exactly one such element.
async fn call_anew(gates: &Gates, caller: &Caller, mut call: Call, retry: &Retry) -> Option<Reply> {
    if let Some(element) = &retry.element {
        let page = look(gates, caller, &call).await;
        let nodes = SnapshotNode::parse_all(&page.view?.unfolded());
        let mut namesakes =
            nodes.into_iter().filter(|node| format!("{} \"{}\"", node.role, node.name) == *element);
        let found = namesakes.next().filter(|_| namesakes.next().is_none())?;
        call.arguments.insert("ref".to_owned(), found.reference?.into());
    }
    let reply = gates.infra.calls.call(caller, call).await;
    let is_answered = !gates.carried.lock().contains_key(&caller.id);
    match reply.pending().and_then(|id| gates.get(id)).filter(|_| is_answered) {
        Some(gate) => Some(Reply::clone(&gate.closed().await.1)),
        None => Some(reply),
    }
}

/// Takes a snapshot of the tab that `call` is for.
async fn look(gates: &Gates, caller: &Caller, call: &Call) -> Reply {
    let tab = call.arguments.get_key_value("tab").map(|(name, tab)| (name.clone(), tab.clone()));
    gates.infra.calls.call(caller, Call::new("browser_snapshot", tab.into_iter().collect())).await
}
