//! The Thread actor, one for each token.
//!
//! Owns the thread's tabs, gates and runs, and clears them away when a switch goes off or the thread
//! ends. Supervised by the Supervisor, which does not restart with it: one thread's trouble stays
//! its own. A restart stops its children, withdraws their gates, and loses the connection to a
//! person's browser with its tabs; the token, grants and limits are in [`Caller`](crate::caller::Caller) and last.

mod actor;
mod connection;
mod deps;
mod handlers;
mod messages;
mod sharing;
mod tabs;

pub use self::actor::{Thread, ThreadActors};
pub(crate) use self::deps::{Deps, Parent, ThreadCleanup};
pub use self::messages::{AskToConnect, BorrowTab, FindRemote, FindTab, ReachTab, UseRemote, Which};
pub(crate) use self::messages::{EndSharing, SetStopped, SignedOut};
pub use self::sharing::{SharedTab, open_shared};
