//! Supervision, the actors and the policy.

pub mod activity;
mod browser;
mod call;
mod environment;
pub mod framework;
pub mod gate;
pub mod ledger;
pub mod metrics;
pub mod policy;
pub mod profile;
mod recording;
pub mod run;
mod sealed;
pub mod services;
pub mod settings;
pub mod supervisor;
pub mod tab;
pub mod thread;

pub use call::{Approval, Call, CallPath, Offer, SideEffects};
pub use services::Services;
