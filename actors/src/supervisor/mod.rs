//! The Supervisor, at the top of the tree.
//!
//! Owns the table from tokens to threads, and starts the Settings actor, the Environment, the Webhooks actor, and every
//! Profile and Thread. Calls read the table and never pass through its mailbox.
//! Supervised by the root that `ActorSystem` holds; if it keeps failing, the daemon exits. A restart
//! rebuilds every actor below it; the table is kept outside it, so no token is lost.

mod actor;
mod messages;
mod new_thread;

pub use self::actor::Supervisor;
pub use self::messages::Placed;
pub(crate) use self::messages::{Adopt, CreateThread, FindSettings, RevokedElsewhere};
pub(crate) use self::new_thread::check_new_thread;
