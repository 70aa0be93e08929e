//! Supervision, the actors and the policy.

mod call;
pub mod gate;
pub mod metrics;
pub mod policy;
mod services;
pub mod settings;
pub mod supervision;
pub mod supervisor;
pub mod thread;

pub use call::{Approval, Call, CallPath, Image, Reply};
pub use services::Services;
