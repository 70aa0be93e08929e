//! The outside world behind narrow interfaces.

pub mod control;
pub mod store;
