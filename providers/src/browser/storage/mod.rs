//! A context's cookies and storage: what they hold, what has changed, and how they are read and restored.

pub mod access;
pub mod budget;
pub mod change_log;
pub mod key;
pub mod set_cookie;
pub mod snapshot;
pub mod state;
pub mod update;
