//! What a Thread takes. It also takes what its children declare, in `tab`, `gate` and `run`.

use std::sync::Arc;

use tabherd_config::{Origin, TabId, ToolError, Viewport};
use tabherd_providers::browser::UserTab;
use url::Url;

use crate::framework::messages;
use crate::gate::GateHandle;
use crate::tab::{Loan, PageTransfer, Remote, TabRef};

/// Which tab a call means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    Current,
    Named(TabId),
    /// Also makes it the current one.
    Selected(TabId),
    /// The one in which a person has just said yes.
    Approved(TabId),
    CurrentOrFirst,
    New {
        include_image: Option<bool>,
        viewport: Option<Viewport>,
    },
    /// The tab of `browser_action`.
    Pictured,
    NewPictured,
}

pub struct FindTab(pub Which);

/// For the operator, who reaches a tab whoever holds it.
pub struct ReachTab(pub TabId);

/// The operator stops the thread, or resumes it. Answered once that is stored.
pub(crate) struct SetStopped(pub bool);

/// The agent's profile has been cleared, so its tabs drop their pages and their session storage.
pub(crate) struct SignedOut;

pub struct FindRemote;

/// Ends the connection that there is, and from now on opens new tabs in this browser, if one is given.
pub struct UseRemote(pub Option<Arc<Remote>>);

/// Keeps a gate about a connection open.
pub struct AskToConnect(pub GateHandle);

pub struct BorrowTab {
    pub remote: Arc<Remote>,
    pub tab: UserTab,
}

pub(super) struct TabsAt(pub Url);

/// Whether the thread may open a tab at that site in its project's browser, and has room for one.
pub(super) struct CheckShared(pub Option<Origin>);

pub(super) struct OpenShared {
    pub loan: Option<(PageTransfer, Loan)>,
    pub include_image: Option<bool>,
}

/// Closes the thread's tabs in the project browser: all of them, or those on sites that are no longer shared.
pub(crate) enum EndSharing {
    All,
    Unshared,
}

messages! {
    FindTab => Result<TabRef, ToolError>,
    ReachTab => Result<TabRef, ToolError>,
    SetStopped => Result<(), ToolError>,
    SignedOut => Result<(), ToolError>,
    FindRemote => Option<Arc<Remote>>,
    UseRemote => (),
    AskToConnect => (),
    BorrowTab => Result<TabRef, ToolError>,
    TabsAt => Result<Vec<TabRef>, ToolError>,
    CheckShared => Result<(), ToolError>,
    OpenShared => Result<TabRef, ToolError>,
    EndSharing => Result<(), ToolError>,
}
