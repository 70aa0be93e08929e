//! Asks for a gate's answer in the agent's own MCP client, by elicitation, when the agent first waits for it.
//! Only under `--ask-in-client`: a prompt blocks its client, and 2026-07-28 has no way to take one down.
//!
//! A prompt is named after its gate, so its answer needs no state and may come by any route. The
//! revisions with a handshake send it as a request beside the waiting call; 2026-07-28 returns it as
//! the call's result, and the client repeats the call with the answer.

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientJsonRpcMessage, ClientRequest, InputRequiredResult,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_actors::gate::{self, Answer, Decision};
use tabherd_config::GateId;
use tabherd_config::text::cut;
use tabherd_protocol::api::approvals::GateView;

use super::handler::Handler;
use crate::cluster::calls;

const NAME_PREFIX: &str = "approval-";

pub(super) struct Prompt {
    gate: GateId,
    params: Value,
}

impl Prompt {
    /// The prompt that `call` is the occasion for. Each gate has one, once.
    pub async fn for_call(handler: &Handler, call: &CallToolRequestParams) -> Option<Self> {
        let arguments = call
            .arguments
            .as_ref()
            .filter(|_| call.name == "approval_wait" && handler.caller.grants.ask_in_client)?;
        let gate = arguments.get("approval")?.as_str()?.parse().ok()?;
        let GateView { agent, summary, url, task, reason, .. } =
            calls::claim_prompt(&handler.daemon, &handler.caller, gate).await?;
        let task = task.map(|task| format!("\nFor the task {}: {}", task.id, task.goal)).unwrap_or_default();
        let reason = reason.map(|reason| format!("\nThe agent says: {reason}")).unwrap_or_default();
        let message = format!("Tabherd: {agent} needs your approval.\n{summary}\n{url}{task}{reason}");
        let allow = json!({"type": "boolean", "title": "Allow it, once", "default": false});
        let note = json!({"type": "string", "title": "A note for the agent", "maxLength": 250});
        let schema =
            json!({"type": "object", "properties": {"allow": allow, "note": note}, "required": ["allow"]});
        Some(Self { gate, params: json!({"message": message, "requestedSchema": schema}) })
    }

    pub async fn for_message(handler: &Handler, message: &ClientJsonRpcMessage) -> Option<Self> {
        let ClientJsonRpcMessage::Request(request) = message else { return None };
        let ClientRequest::CallToolRequest(call) = &request.request else { return None };
        Self::for_call(handler, &call.params).await
    }

    pub fn as_request(&self) -> String {
        json!({"jsonrpc": "2.0", "id": self.name(), "method": "elicitation/create", "params": self.params})
            .to_string()
    }

    pub fn as_result(&self) -> InputRequiredResult {
        let request = json!({"method": "elicitation/create", "params": self.params});
        let request = serde_json::from_value(request).expect("it is an elicitation");
        InputRequiredResult::from_input_requests([(self.name(), request)].into())
    }

    /// Resolves, once the gate takes no answer, with the notification that takes the prompt down.
    pub fn retraction(&self, handler: &Handler) -> impl Future<Output = String> + Send + use<> {
        let (handler, gate, name) = (handler.clone(), self.gate, self.name());
        async move {
            calls::await_gate(&handler.daemon, &handler.caller, gate).await;
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": name}})
                .to_string()
        }
    }

    fn name(&self) -> String {
        format!("{NAME_PREFIX}{}", self.gate)
    }
}

/// Whether the client shows form elicitations. One that names no mode does.
pub(super) fn shows_forms(capabilities: &ClientCapabilities) -> bool {
    capabilities.elicitation.as_ref().is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// Whether `message` is the handshake of a client that shows forms.
pub(super) fn is_offered(message: &ClientJsonRpcMessage) -> bool {
    let ClientJsonRpcMessage::Request(request) = message else { return false };
    matches!(&request.request, ClientRequest::InitializeRequest(it) if shows_forms(&it.params.capabilities))
}

/// Says whether `line` answers a prompt, and if so acts on it.
pub(super) async fn take_response(handler: &Handler, message: &ClientJsonRpcMessage, line: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Response {
        id: String,
        #[serde(default)]
        result: Value,
    }
    if !matches!(message, ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_)) {
        return false;
    }
    let Ok(Response { id, result }) = serde_json::from_slice(line) else { return false };
    take_answer(handler, &id, &result).await;
    id.starts_with(NAME_PREFIX)
}

/// Passes a client's answer to its gate, which refuses it unless the operator gave `--ask-in-client`.
pub(super) async fn take_answer(handler: &Handler, name: &str, result: &Value) {
    let Some(gate) = name.strip_prefix(NAME_PREFIX).and_then(|id| id.parse().ok()) else { return };
    let answer = match result["action"].as_str() {
        // Accepting alone is no yes: clients without a person do that with the defaults.
        Some("accept") if result["content"]["allow"] == true => Answer::Allow,
        Some("accept" | "decline") => Answer::Deny,
        _ => return,
    };
    let note = result["content"]["note"].as_str().map(|note| cut(note, gate::MAX_NOTE_BYTES).to_owned());
    if let Err(error) =
        calls::decide(&handler.daemon, &handler.caller, gate, Decision::once(answer, note)).await
    {
        tracing::debug!(%gate, %error, "a client's answer does not count");
    }
}
