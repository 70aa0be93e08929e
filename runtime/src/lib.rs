//! Tabherd's daemon, and the commands that talk to it.

mod api;
mod attach;
mod bridge;
mod cli;
mod cluster;
mod console;
mod daemon;
mod demo;
mod mcp;
mod storage;

pub use self::cli::CommandLine;
