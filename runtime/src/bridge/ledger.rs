//! What the bridge remembers of the conversation, so that a restart of the daemon leaves no request
//! unanswered and the client need not know of it.

use std::collections::HashMap;

use rmcp::model::{ErrorCode, RequestId};
use serde_json::json;
use tabherd_config::ToolError;

use crate::mcp::message::{self, Envelope};

const SUBSCRIBE: &str = "subscriptions/listen";
const SUBSCRIBED: &str = "notifications/subscriptions/acknowledged";

#[derive(Default)]
pub(super) struct Ledger {
    /// Sent on the current connection and not yet answered, with their methods.
    waiting: HashMap<RequestId, String>,
    /// The client's handshake and subscriptions, which a new connection has to hear again.
    handshake: Option<(RequestId, Vec<u8>)>,
    subscriptions: HashMap<RequestId, Vec<u8>>,
    /// The client has had the answers to those once already.
    repeated_handshake: Option<RequestId>,
    repeated_subscriptions: usize,
}

impl Ledger {
    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Notes a line that is about to be sent.
    pub fn sending(&mut self, envelope: &Envelope, line: &[u8]) {
        if let Some(id) = envelope.cancels() {
            self.waiting.remove(&id);
            self.subscriptions.remove(&id);
        }
        let (Some(id), Some(method)) = (&envelope.id, &envelope.method) else { return };
        if method == SUBSCRIBE {
            self.subscriptions.insert(id.clone(), line.to_vec());
            return;
        }
        if method == "initialize" {
            self.handshake = Some((id.clone(), line.to_vec()));
        }
        self.waiting.insert(id.clone(), method.clone());
    }

    /// Notes a line from the daemon, and says whether the client should see it.
    pub fn received(&mut self, line: &[u8]) -> bool {
        let Some(envelope) = Envelope::of(line) else { return true };
        match (envelope.method.as_deref(), envelope.id) {
            (Some(SUBSCRIBED), _) if self.repeated_subscriptions > 0 => {
                self.repeated_subscriptions -= 1;
                false
            }
            (None, Some(id)) => {
                if self.repeated_handshake.take_if(|repeated| *repeated == id).is_some() {
                    return false;
                }
                // A daemon that stops ends its subscriptions. The next one is to take them over.
                if self.subscriptions.contains_key(&id) && envelope.error.is_none() {
                    return false;
                }
                self.subscriptions.remove(&id);
                self.waiting.remove(&id);
                true
            }
            _ => true,
        }
    }

    /// What to send first on a new connection.
    pub fn reconnected(&mut self) -> Vec<u8> {
        self.repeated_handshake = self.handshake.as_ref().map(|(id, _)| id.clone());
        self.repeated_subscriptions = self.subscriptions.len();
        let handshake = self.handshake.iter().map(|(_, line)| line);
        handshake.chain(self.subscriptions.values()).flatten().copied().collect()
    }

    /// The answers that the client is owed once the connection has broken.
    pub fn disconnected(&mut self, error: &ToolError) -> Vec<String> {
        self.waiting.drain().map(|(id, method)| failure(id, &method, error)).collect()
    }
}

/// A call's failure is a result, so that the model reads it. Other requests get a protocol error.
pub(super) fn failure(id: RequestId, method: &str, error: &ToolError) -> String {
    if method != message::CALL {
        return message::error(Some(id), ErrorCode::INTERNAL_ERROR, error.to_string());
    }
    let result = json!({"resultType": "complete", "content": [{"type": "text", "text": error.to_string()}], "isError": true});
    json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Endpoint;

    fn send(ledger: &mut Ledger, line: &str) {
        ledger.sending(&Envelope::of(line.as_bytes()).unwrap(), line.as_bytes());
    }

    #[test]
    fn a_break_answers_only_what_still_waits() {
        let mut ledger = Ledger::default();
        for id in 1..=3 {
            send(&mut ledger, &format!(r#"{{"id":{id},"method":"tools/call"}}"#));
        }
        assert!(ledger.received(br#"{"id":1,"result":{}}"#));
        send(&mut ledger, r#"{"method":"notifications/cancelled","params":{"requestId":2}}"#);
        let owed = ledger.disconnected(&Endpoint::lost_call());
        assert!(
            owed.len() == 1 && owed[0].contains(r#""id":3"#) && owed[0].contains("error[outcome_unknown]")
        );
        assert!(ledger.is_settled() && ledger.reconnected().is_empty());
    }

    #[test]
    fn a_new_connection_hears_the_opening_again_and_the_client_does_not() {
        let (hello, listen) =
            (r#"{"id":0,"method":"initialize"}"#, r#"{"id":1,"method":"subscriptions/listen"}"#);
        let answers = [r#"{"id":0,"result":{}}"#.to_owned(), format!(r#"{{"method":"{SUBSCRIBED}"}}"#)];
        let mut ledger = Ledger::default();
        send(&mut ledger, hello);
        send(&mut ledger, listen);
        assert!(answers.iter().all(|answer| ledger.received(answer.as_bytes())));
        assert!(!ledger.received(br#"{"id":1,"result":{}}"#));
        assert_eq!(ledger.reconnected(), format!("{hello}{listen}").as_bytes());
        assert!(answers.iter().all(|answer| !ledger.received(answer.as_bytes())));
    }
}
