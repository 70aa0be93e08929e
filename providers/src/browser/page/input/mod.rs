//! Sends input to a page: finds the target, then clicks, types, fills or selects.

pub mod clipboard;
pub mod count;
pub mod drafts;
pub mod fill;
pub mod keyboard;
pub mod mouse;
pub mod select;
pub mod takeover;
pub mod target;
pub mod upload;
