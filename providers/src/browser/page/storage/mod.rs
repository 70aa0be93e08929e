//! Reads, restores and follows the storage of a page's origins.

pub mod access;
pub mod events;
pub mod headers;
pub mod resources;
