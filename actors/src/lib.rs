//! Supervision, the actors and the policy.

pub mod supervision;
