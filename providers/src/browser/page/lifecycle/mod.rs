//! Sets a page up, follows its events, navigates it and waits for it to settle.

pub mod events;
pub mod navigation;
pub mod processes;
pub mod settle;
pub mod setup;
pub mod throttle;
