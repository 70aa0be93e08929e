//! The Profile actor, one for each agent that is in use.
//!
//! Owns the agent's browser context while any of its tabs is live, and the checkpoints of its
//! cookies and storage. Its jobs run one at a time, and to their end even if the caller has gone.
//! Supervised by the Supervisor. A restart fails the jobs under way; the store and the context last.

mod actor;
mod autosave;
mod checkpoint;
mod handle;
mod lease;
mod messages;
mod state;
mod storage_state;
mod store;

pub use self::actor::Profile;
pub(crate) use self::autosave::{RETRY_INTERVAL, pause_after};
pub use self::handle::ProfileRef;
pub use self::lease::ContextLease;
pub(crate) use self::messages::FindProfile;
pub(crate) use self::state::{LeaseCell, OUTDATED, describe_loss};
pub use self::storage_state::{StorageState, stored_agents};
