//! Tabherd's daemon, and the commands that talk to it.
//!
//! A module uses only those in the groups after its own.

// The command line.
mod cli;

// What the long-running commands do: `exec`, `mcp` and `serve`.
mod attach;
mod bridge;
mod server;

// What the server serves.
mod api;
mod console;
mod mcp;

// Requests to other nodes.
mod cluster;

// The state that handlers share.
mod daemon;

// The operator's credentials.
mod auth;
mod devices;

// HTTP errors, and the checks of the state folder.
mod body;
mod error;
mod storage;
mod v1;

pub use self::cli::CommandLine;
