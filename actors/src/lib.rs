//! Supervision, the actors and the policy.

pub mod activity;
mod call;
pub mod caller;
mod environment;
pub mod framework;
pub mod gate;
pub mod infra;
pub mod ledger;
pub mod metrics;
pub mod profile;
mod recording;
pub mod run;
mod sealed;
pub mod services;
pub mod settings;
pub mod supervisor;
pub mod system;
pub mod tab;
pub mod thread;
pub mod trust;

pub use call::{Approval, Call, CallPath, Held, Offer, SideEffects};
pub use services::Services;
