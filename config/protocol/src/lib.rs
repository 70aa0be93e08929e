//! What the daemon says to its clients: replies to tool calls, and the operator API's views.

pub mod api;
pub mod control;
pub mod desktop;
mod element;
pub mod folding;
pub mod locator;
pub mod mcp;
pub mod mock;
pub mod outline;
mod reply;
pub mod snapshot;

pub use reply::{Header, Image, ListedRequest, Note, Reply, View, ViewKind};
pub use snapshot::SnapshotNode;
