//! Steps: their file format, and their one interpreter, for the farm and for replayed runs alike.
//!
//! A [`Session`] takes steps by making ordinary tool calls through a [`Caller`], so grants, gates and the
//! audit log hold for them as for any agent.

pub mod action;
mod aim;
mod assertions;
mod capture;
pub mod check;
mod events;
mod execution;
pub mod export;
mod failure;
pub mod file;
pub mod lesson;
pub mod locate;
mod number;
mod places;
pub mod reading;
pub mod recorder;
pub mod saved_flow;
pub mod saved_steps;
pub mod scenario;
mod session;
mod subject;
pub mod target;
pub mod text_search;
pub mod tree;
pub mod variables;
pub mod verb;

pub use self::execution::{get_ready, run};
pub use self::failure::{Cause, Failure};
pub use self::file::rows;
pub use self::session::{Caller, Options, Session};
pub use self::subject::subject_of;
