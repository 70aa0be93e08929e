//! What the daemon says to its clients: replies to tool calls, and the operator API's views.

pub mod api;
pub mod mcp;
