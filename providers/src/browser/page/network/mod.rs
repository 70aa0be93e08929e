//! Intercepts a page's requests and downloads.

pub mod downloads;
pub mod requests;
pub mod unintercepted;
