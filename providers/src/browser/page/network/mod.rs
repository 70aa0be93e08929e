//! Intercepts a page's requests and downloads.

pub mod downloads;
pub mod held;
pub mod interception;
pub mod log;
mod mocks;
pub mod requests;
pub mod sockets;
pub mod unintercepted;
