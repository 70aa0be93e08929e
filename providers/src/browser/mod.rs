//! Real Chromium, driven over its DevTools protocol on a pipe.
//!
//! [`Chromium`] is one process. It holds a [`BrowserContext`] for each agent, which opens [`Page`]s.
//! A page is read and aimed at by our own script (`script/`), and asks its [`Warden`] about every
//! request that matters. Nothing here knows about agents, grants or approvals.

mod backstop;
mod cdp;
mod chromium;
mod context;
mod fault;
mod keys;
mod launch;
mod locate;
mod page;
pub mod pdf;
mod popups;
mod remote;
mod script;
pub mod state;
mod warden;
pub mod watchdog;

pub use self::chromium::Chromium;
pub use self::context::BrowserContext;
pub use self::fault::{Fault, Loss};
pub use self::keys::Chord;
pub use self::launch::LaunchOptions;
pub use self::locate::locate;
pub use self::page::*;
pub use self::remote::ForeignTab;
pub use self::warden::{Request, RequestKind, Ruling, Warden};
