//! The Environment actor, one for the machine.
//!
//! Owns the browsers: places each agent's context on one, and ends those that stand empty. Also
//! keeps the live tabs within the machine's means, by parking idle ones and queueing the rest.
//! Supervised by the Supervisor. A restart loses every browser, and tabs reopen from checkpoints.

mod actor;
mod browser;
mod memory;
mod messages;
mod pool;
mod startup;

pub use self::actor::Environment;
pub use self::messages::{Admit, PlaceAgent, PlacedContext};
pub use self::pool::{LiveSlot, LiveTab, tab_limit};
pub use self::startup::{Start, StartupLimiter, StartupPermit};
