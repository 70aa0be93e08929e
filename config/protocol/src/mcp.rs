//! The names that the MCP endpoint and its own clients agree on.

pub const CALL: &str = "tools/call";
/// The value of the `Upgrade` header.
pub const PIPE_PROTOCOL: &str = "tabherd-stdio";
