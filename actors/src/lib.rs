//! Supervision, the actors and the policy.

pub mod activity;
pub mod board;
mod browser;
mod call;
pub mod cluster;
pub mod computer;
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
mod services;
pub mod settings;
pub mod supervisor;
pub mod tab;
pub mod thread;

pub use call::{Approval, Call, CallPath, Image, Offer, Reply, SideEffects};
pub use services::Services;
