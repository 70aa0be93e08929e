//! Real Chromium, driven over its DevTools protocol on a pipe.
//!
//! [`Chromium`] is one process. It holds a [`BrowserContext`] for each agent, which opens [`Page`]s.
//! Our own script (`script/`) reads a page and finds the targets of input. A page asks its
//! [`RequestInterceptor`] about every request that matters. Nothing here knows about agents, grants or approvals.

mod browser_interceptor;
mod cdp;
mod chromium;
mod context;
mod error;
mod interceptor;
mod launch;
mod locate;
mod page;
pub mod pdf;
mod popups;
mod remote;
mod script;
mod storage;
pub mod watchdog;
mod workers;

pub use self::chromium::Chromium;
pub use self::context::BrowserContext;
pub use self::error::{PageError, PageLoss, PageResult};
pub use self::interceptor::{InterceptDecision, Interception, Request, RequestInterceptor, RequestKind};
pub use self::launch::LaunchOptions;
pub use self::page::*;
pub use self::remote::UserTab;
pub use self::storage::access::StorageAccess;
pub use self::storage::budget::ByteBudget;
pub use self::storage::change_log::{ChangeLog, Unread};
pub use self::storage::key::StorageKey;
pub use self::storage::snapshot::{Extent, Seed, StorageSnapshot, Unrestored};
pub use self::storage::state;
