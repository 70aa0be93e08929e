//! What the bridge remembers of the conversation, so that a restart of the daemon leaves no request
//! unanswered and the client need not know of it.

use std::borrow::Cow;
use std::collections::HashMap;

use rmcp::model::{ErrorCode, RequestId};
use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_config::ToolError;
use tabherd_protocol::mcp::CALL;

use crate::mcp::message::{self, Envelope};

const SUBSCRIBE: &str = "subscriptions/listen";
const SUBSCRIBED: &str = "notifications/subscriptions/acknowledged";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

struct Subscription {
    request: Vec<u8>,
    is_acknowledged: bool,
}

#[derive(Default)]
pub(super) struct SessionState {
    /// Sent on the current connection and not yet answered, with their methods.
    waiting: HashMap<RequestId, String>,
    /// The client's handshake and subscriptions, which a new connection has to hear again.
    handshake: Option<(RequestId, Vec<u8>)>,
    subscriptions: HashMap<RequestId, Subscription>,
    /// The client has had the answer to this once already.
    repeated_handshake: Option<RequestId>,
}

impl SessionState {
    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Notes a line that is about to be sent.
    pub fn sending(&mut self, envelope: &Envelope, line: &[u8]) {
        if let Some(id) = envelope.cancels() {
            self.forget(&id);
        }
        let (Some(id), Some(method)) = (&envelope.id, &envelope.method) else { return };
        if method == SUBSCRIBE {
            self.subscriptions
                .insert(id.clone(), Subscription { request: line.to_vec(), is_acknowledged: false });
            return;
        }
        if method == "initialize" {
            self.handshake = Some((id.clone(), line.to_vec()));
        }
        self.waiting.insert(id.clone(), method.clone());
    }

    /// Notes a line from the daemon, and gives what the client should see of it. Where a new daemon
    /// answers the opening, that is news of the tools, which may have changed in between.
    pub fn received<'a>(&mut self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let Some(envelope) = Envelope::of(line) else { return Some(line.into()) };
        match (envelope.method.as_deref(), envelope.id) {
            (Some(SUBSCRIBED), _) => return self.subscribed(line),
            (None, Some(id)) => {
                if self.repeated_handshake.take_if(|repeated| *repeated == id).is_some() {
                    return Some(format!("{}\n", message::TOOLS_CHANGED).into_bytes().into());
                }
                // A daemon that stops ends its subscriptions. The next one is to take them over.
                if self.subscriptions.contains_key(&id) && envelope.error.is_none() {
                    return None;
                }
                self.forget(&id);
            }
            _ => {}
        }
        Some(line.into())
    }

    fn subscribed<'a>(&mut self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let params = &serde_json::from_slice::<Value>(line).ok()?["params"];
        let id = RequestId::deserialize(&params["_meta"][SUBSCRIPTION_ID]).ok()?;
        if !std::mem::replace(&mut self.subscriptions.get_mut(&id)?.is_acknowledged, true) {
            return Some(line.into());
        }
        let mut news: Value = serde_json::from_str(message::TOOLS_CHANGED).ok()?;
        news["params"] = json!({"_meta": {SUBSCRIPTION_ID: id}});
        (params["notifications"]["toolsListChanged"] == true).then(|| format!("{news}\n").into_bytes().into())
    }

    fn forget(&mut self, id: &RequestId) {
        self.waiting.remove(id);
        self.subscriptions.remove(id);
    }

    /// What to send first on a new connection.
    pub fn reconnected(&mut self) -> Vec<u8> {
        self.repeated_handshake = self.handshake.as_ref().map(|(id, _)| id.clone());
        let handshake = self.handshake.iter().map(|(_, line)| line);
        handshake.chain(self.subscriptions.values().map(|it| &it.request)).flatten().copied().collect()
    }

    /// The answers that the client is owed once the connection has broken.
    pub fn disconnected(&mut self, error: &ToolError) -> Vec<String> {
        self.waiting.drain().map(|(id, method)| failure(id, &method, error)).collect()
    }
}

/// A call's failure is a result, so that the model reads it. Other requests get a protocol error.
pub(super) fn failure(id: RequestId, method: &str, error: &ToolError) -> String {
    if method != CALL {
        return message::error(Some(id), ErrorCode::INTERNAL_ERROR, error.to_string());
    }
    let result = json!({"resultType": "complete", "content": [{"type": "text", "text": error.to_string()}], "isError": true});
    json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string()
}

#[cfg(test)]
mod tests {
    use tabherd_client::Endpoint;

    use super::*;

    fn send(session: &mut SessionState, line: &str) {
        session.sending(&Envelope::of(line.as_bytes()).unwrap(), line.as_bytes());
    }

    #[test]
    fn a_break_answers_only_what_still_waits() {
        let mut session = SessionState::default();
        for id in 1..=3 {
            send(&mut session, &format!(r#"{{"id":{id},"method":"tools/call"}}"#));
        }
        assert!(session.received(br#"{"id":1,"result":{}}"#).is_some());
        send(&mut session, r#"{"method":"notifications/cancelled","params":{"requestId":2}}"#);
        let owed = session.disconnected(&Endpoint::lost_call());
        assert!(
            owed.len() == 1 && owed[0].contains(r#""id":3"#) && owed[0].contains("error[outcome_unknown]")
        );
        assert!(session.is_settled() && session.reconnected().is_empty());
    }

    #[test]
    fn a_new_connection_hears_the_opening_again_and_the_client_hears_of_its_tools() {
        let hello = r#"{"id":0,"method":"initialize"}"#;
        let acknowledgement = |id: u32, wants_tools: bool| {
            let params =
                json!({"_meta": {SUBSCRIPTION_ID: id}, "notifications": {"toolsListChanged": wants_tools}});
            json!({"method": SUBSCRIBED, "params": params})
        };
        let answers = [json!({"id": 0, "result": {}}), acknowledgement(1, true), acknowledgement(2, false)];
        let shown = |session: &mut SessionState, line: &Value| -> Option<Value> {
            session.received(line.to_string().as_bytes()).map(|it| serde_json::from_slice(&it).unwrap())
        };
        let mut session = SessionState::default();
        send(&mut session, hello);
        for id in 1..=3 {
            send(&mut session, &json!({"id": id, "method": SUBSCRIBE}).to_string());
        }
        assert!(answers.iter().all(|answer| shown(&mut session, answer).as_ref() == Some(answer)));
        assert_eq!(shown(&mut session, &json!({"id": 1, "result": {}})), None);
        let opening = String::from_utf8(session.reconnected()).unwrap();
        assert!(opening.starts_with(hello) && opening.matches(SUBSCRIBE).count() == 3, "{opening}");
        let [to_all, to_one, to_none] = answers.map(|answer| shown(&mut session, &answer));
        assert_eq!(to_all, serde_json::from_str(message::TOOLS_CHANGED).ok());
        assert_eq!((&to_one.unwrap()["params"]["_meta"][SUBSCRIPTION_ID], to_none), (&json!(1), None));
        // The break came before this one was acknowledged.
        assert_eq!(shown(&mut session, &acknowledgement(3, true)), Some(acknowledgement(3, true)));
    }
}
