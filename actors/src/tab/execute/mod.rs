//! The parts of an agent's call: its state, its steps, and reading the page afterwards.

mod call_state;
mod downloads;
mod drag;
mod emulation;
mod history;
mod login;
mod navigation;
mod observer;
mod page_events;
mod paste;
mod recording;
mod save;
mod steps;
mod typing;
mod upload;
mod wait;

pub(super) use self::call_state::CallState;
pub(super) use self::downloads::Download;
pub use self::emulation::EmulationChange;
pub(super) use self::history::record_step;
pub(super) use self::navigation::navigate;
pub(super) use self::observer::Observer;
pub(super) use self::page_events::{report_missed_toasts, report_page_events};
pub(super) use self::recording::record_frame;
pub(super) use self::steps::StepRunner;
