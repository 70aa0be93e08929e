//! Steps: their file format, and their one interpreter, for the farm and for replayed runs alike.
//!
//! A [`Session`] takes steps by making ordinary tool calls through a [`Caller`], so grants, gates and the
//! audit log hold for them as for any agent.

pub mod action;
mod execution;
pub mod export;
mod failure;
pub mod file;
mod pattern;
pub mod recorder;
pub mod saved_steps;
pub mod scenario;
mod session;
pub mod target;
mod text_search;
pub mod variables;
pub mod verb;

pub use self::failure::{Cause, Failure};
pub use self::session::{Caller, Session};
