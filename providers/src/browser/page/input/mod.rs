//! Sends input to a page: finds the target, then clicks, types, fills or selects.

pub mod aim;
pub mod clipboard;
pub mod count;
pub mod drafts;
pub mod drag;
pub mod fill;
pub mod keyboard;
pub mod modifiers;
pub mod mouse;
pub mod select;
pub mod takeover;
pub mod target;
mod touch;
pub mod upload;
