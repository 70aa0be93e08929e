//! The envelope of a JSON-RPC message, and the errors for messages that are not well formed.

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tabherd_protocol::mcp::CALL;

pub const MAX_BYTES: usize = 4 << 20;
/// The most JSON values in a message. Once parsed, a value of two bytes takes forty times that.
const MAX_VALUES: usize = 100_000;

const CANCELLED: &str = "notifications/cancelled";
pub const TOOLS_CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

/// A message's top-level fields. The rest stays unparsed, so that a flawed message can be answered by id.
#[derive(Deserialize)]
pub struct Envelope<'a> {
    pub id: Option<RequestId>,
    pub method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    /// The request that this message cancels, if it is a cancellation.
    pub fn cancels(&self) -> Option<RequestId> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Params {
            request_id: RequestId,
        }
        let params = self.params.filter(|_| self.method.as_deref() == Some(CANCELLED))?;
        serde_json::from_str::<Params>(params.get()).ok().map(|params| params.request_id)
    }
}

/// An error response as JSON. An unknown id is left out, since MCP allows no null one.
pub fn error(id: Option<RequestId>, code: ErrorCode, message: impl Into<String>) -> String {
    to_json(&ServerJsonRpcMessage::error(ErrorData::new(code, message.into(), None), id))
}

pub fn too_large(id: Option<RequestId>) -> String {
    error(
        id,
        ErrorCode::INVALID_REQUEST,
        format!("The request is larger than the limit of {} MiB.", MAX_BYTES >> 20),
    )
}

pub fn to_json(message: &ServerJsonRpcMessage) -> String {
    serde_json::to_string(message).expect("MCP messages hold nothing that JSON cannot")
}

/// Estimates the number of JSON values without parsing them.
fn count_values(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Parses a client's message. `Err` is the response that says what is wrong with it.
pub fn parse(bytes: &[u8]) -> Result<ClientJsonRpcMessage, String> {
    let refuse =
        |code, reason: &str| error(Envelope::of(bytes).and_then(|envelope| envelope.id), code, reason);
    let invalid = |reason: &str| Err(refuse(ErrorCode::INVALID_REQUEST, reason));
    if count_values(bytes) > MAX_VALUES {
        return invalid(&format!("The request holds more than the limit of {MAX_VALUES} values."));
    }
    let mut message: Value = serde_json::from_slice(bytes)
        .map_err(|flaw| refuse(ErrorCode::PARSE_ERROR, &format!("The request is not JSON: {flaw}.")))?;
    if !message.is_object() {
        return invalid("Send one JSON-RPC message, as an object. MCP has no batches.");
    }
    if message["jsonrpc"] != "2.0" {
        return invalid("`jsonrpc` must be \"2.0\".");
    }
    if !message["method"].is_string() && message.get("result").or(message.get("error")).is_none() {
        return invalid("`method` must be a string.");
    }
    if message["method"].is_string() && message.get("id").is_some_and(|id| !id.is_string() && !id.is_i64()) {
        return invalid("`id` must be a string or a whole number.");
    }
    if message["method"] == CALL {
        let params = &message["params"];
        if !params["name"].is_string() {
            return Err(refuse(ErrorCode::INVALID_PARAMS, "`params.name` must be a tool's name."));
        }
        match params["arguments"] {
            Value::Object(_) => {}
            Value::Null => message["params"]["arguments"] = serde_json::json!({}),
            _ => return Err(refuse(ErrorCode::INVALID_PARAMS, "`params.arguments` must be an object.")),
        }
    }
    serde_json::from_value(message)
        .map_err(|_| refuse(ErrorCode::INVALID_PARAMS, "`params` does not fit the method."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_flaw_has_its_code_and_keeps_the_id() {
        let call =
            |params: &str| format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{params}}}"#);
        for (text, id, code, names) in [
            ("{".to_owned(), json!(null), -32700, "line 1 column 1"),
            ("[]".to_owned(), json!(null), -32600, "batches"),
            (r#"{"id":"a","method":"ping"}"#.to_owned(), json!("a"), -32600, "`jsonrpc`"),
            (r#"{"jsonrpc":"2.0","id":7}"#.to_owned(), json!(7), -32600, "`method`"),
            (r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#.to_owned(), json!(null), -32600, "`id`"),
            (call(&format!("[{}0]", "0,".repeat(MAX_VALUES))), json!(7), -32600, "100000 values"),
            (call(&format!(r#""\"{}""#, "0,".repeat(MAX_VALUES))), json!(7), -32602, "`params.name`"),
            (call("3"), json!(7), -32602, "`params.name`"),
            (call(r#"{"name":"a","arguments":[]}"#), json!(7), -32602, "`params.arguments`"),
            (call(r#"{"name":"\ud800"}"#), json!(7), -32700, "column"),
        ] {
            let refusal: Value = serde_json::from_str(&parse(text.as_bytes()).unwrap_err()).unwrap();
            assert_eq!(
                (refusal.get("id"), &refusal["error"]["code"]),
                (Some(&id).filter(|id| !id.is_null()), &json!(code)),
                "{text}"
            );
            assert!(refusal["error"]["message"].as_str().unwrap().contains(names), "{refusal}");
        }
    }
}
