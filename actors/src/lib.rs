//! Supervision, the actors and the policy.
