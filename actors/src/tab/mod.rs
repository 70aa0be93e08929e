//! The Tab actor, one for each tab.
//!
//! Owns the tab's page while it is live, and runs the requests for it one at a time. Others reach it
//! through a [`TabRef`], which changes the [`state`] machine without queueing, so a take-over, a stop
//! or a close never waits for a page. Supervised by its Thread. A restart loses the page, which the
//! next call reopens from the checkpoint, and withdraws an open gate.
//!
//! The [`driver`] sequences four owners:
//!
//! | Owner | Of |
//! |---|---|
//! | [`lifecycle::PageLifecycle`] | The page: opening, saving, parking and recovering it |
//! | [`approval::Authorizer`] | The open gate, and the call that waits for it |
//! | [`execute::Observer`] | What the agent has been shown |
//! | [`human::Credentials`] | What a person has typed into sign-in fields |
//!
//! Meanwhile [`intercept`] decides on each request that the page makes.

mod actor;
mod approval;
mod browser_kind;
mod checkpoint;
mod clipboard;
mod deps;
mod driver;
mod execute;
mod handle;
mod human;
mod intercept;
mod lifecycle;
mod messages;
mod request;
mod session_storage;
mod state;
#[cfg(test)]
mod tests;

pub use self::actor::Tab;
pub(crate) use self::actor::start;
pub use self::browser_kind::{BrowserKind, Remote, TabProfile};
pub use self::checkpoint::Checkpoint;
pub use self::deps::ListTabs;
pub(crate) use self::deps::{AdoptPopup, Deps, Parent, TellAgent};
pub use self::execute::EmulationChange;
pub(crate) use self::handle::Shared;
pub use self::handle::{TabInfo, TabRef};
pub use self::human::{LoginOffer, ManualInput, ManualResult, Scene};
pub use self::lifecycle::Loan;
pub(crate) use self::lifecycle::PageTransfer;
pub use self::request::{Condition, SaveFormat, Show, Step, TabRequest, TabResponse, View};
pub use self::state::{Controller, TabStatus};
