//! The names that the MCP endpoint and its own clients agree on.

use serde_json::{Value, json};

use crate::Reply;

pub const CALL: &str = "tools/call";
/// The value of the `Upgrade` header.
pub const PIPE_PROTOCOL: &str = "tabherd-stdio";

/// The key in a call's `_meta` that asks for the [`Reply`] itself, in place of its text, as the result's `structuredContent`.
pub const TYPED_REPLY: &str = "tabherd/typedReply";

/// The JSON-RPC request for such a call.
pub fn typed_request(id: u32, tool: &str, arguments: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments, "_meta": {TYPED_REPLY: true}});
    json!({"jsonrpc": "2.0", "id": id, "method": CALL, "params": params})
}

/// The reply in the response to a [`typed_request`], or why there is none.
pub fn typed_reply(mut response: Value) -> Result<Reply, String> {
    if let Some(error) = response.get("error") {
        return Err(format!("The call was refused: {}", error["message"]));
    }
    let reply = response.pointer_mut("/result/structuredContent").map(Value::take).unwrap_or_default();
    serde_json::from_value(reply)
        .map_err(|_| "The daemon is of another version. Run `tabherd stop`, and try again.".to_owned())
}
