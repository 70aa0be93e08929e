//! Supervision, the actors and the policy.

pub mod policy;
pub mod supervision;
