//! Supervision, the actors, and the services around them. A module imports only from earlier rows, or
//! from earlier in its own.
//!
//! | Layer | Modules |
//! |---|---|
//! | Supervision | `framework` |
//! | Shared state | `metrics`, `sealed`, `recording`, `settings`, `notices`, `caller`, `trust`, `allowance`, `ledger`, `call`, `activity`, `infra` |
//! | Actors, children first | `environment`, `profile`, `gate`, `tab`, `run`, `schedule`, `thread`, `supervisor` |
//! | No actors | `services` (the board, the desktop and the cluster), `system` (starts and commands the tree) |

pub mod activity;
pub mod allowance;
mod call;
pub mod caller;
mod environment;
pub mod framework;
pub mod gate;
pub mod infra;
pub mod ledger;
pub mod metrics;
pub mod notices;
pub mod profile;
pub mod recording;
pub mod run;
pub mod schedule;
mod sealed;
pub mod services;
pub mod settings;
pub mod supervisor;
pub mod system;
pub mod tab;
pub mod thread;
pub mod trust;

pub use call::{Call, CallPath, GateApproval, Payload, SideEffects, Toolset};
pub use services::Services;
