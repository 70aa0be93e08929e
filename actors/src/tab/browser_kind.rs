//! Whose browser a tab is in.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{DebugAddress, ErrorCode, ToolError};
use tabherd_providers::browser::{BrowserContext, Chromium, UserTab};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::Loan;
use crate::profile::ContextLease;

/// How long one call waits to be let into a person's browser. The attempt goes on for the next.
const CONNECT_WAIT: Duration = Duration::from_secs(25);

#[derive(Clone, Default)]
pub enum BrowserKind {
    /// The agent's own profile.
    #[default]
    Own,
    /// The browser of the thread's project, perhaps with a page that the person has lent.
    Project { loan: Arc<parking_lot::Mutex<Option<Loan>>> },
    /// A person's browser. Nothing of it is stored, so such a tab is never parked or reopened.
    Remote { remote: Arc<Remote>, borrowed: Option<UserTab> },
}

/// Whose sign-ins a tab uses: the agent's own, those that a project's browser shares, or a person's browser's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TabProfile {
    #[default]
    Own,
    Project,
    Remote,
}

impl BrowserKind {
    pub(super) fn profile(&self) -> TabProfile {
        match self {
            Self::Own => TabProfile::Own,
            Self::Project { .. } => TabProfile::Project,
            Self::Remote { .. } => TabProfile::Remote,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote { .. })
    }

    /// Whether its page is a person's, and goes back to them.
    pub(super) fn has_loan(&self) -> bool {
        matches!(self, Self::Project { loan } if loan.lock().is_some())
    }

    /// Where its popups go.
    pub(crate) fn for_popup(&self) -> Self {
        match self {
            Self::Own => Self::Own,
            Self::Project { .. } => Self::Project { loan: Arc::default() },
            Self::Remote { remote, .. } => Self::Remote { remote: remote.clone(), borrowed: None },
        }
    }
}

/// One thread's connection to a person's browser. It ends with the last tab or thread that holds it.
pub struct Remote {
    pub address: DebugAddress,
    /// It comes from `browser.remote`, and not from `browser_connect`.
    pub standing: bool,
    link: Mutex<Link>,
}

#[derive(Default)]
enum Link {
    #[default]
    Closed,
    /// It outlasts a call, since the browser asks its user anew for each attempt.
    Connecting(AbortOnDropHandle<Result<Arc<Chromium>, ToolError>>),
    Open(Arc<ContextLease>),
}

impl Remote {
    pub fn new(address: DebugAddress, standing: bool) -> Arc<Self> {
        Arc::new(Self { address, standing, link: Mutex::default() })
    }

    /// Connects, if that has not been done or the browser has gone since. Fails with `busy` while the browser asks its user.
    pub async fn lease(&self) -> Result<Arc<ContextLease>, ToolError> {
        let deadline = Instant::now() + CONNECT_WAIT;
        let mut link = self.link.lock().await;
        loop {
            *link = match &mut *link {
                Link::Open(lease) if !lease.context().browser().has_exited() => return Ok(lease.clone()),
                Link::Open(_) | Link::Closed => {
                    let address = self.address.clone();
                    let attempt = tokio::spawn(async move { Chromium::connect(&address).await });
                    Link::Connecting(AbortOnDropHandle::new(attempt))
                }
                Link::Connecting(attempt) => {
                    let ended = timeout_at(deadline, attempt).await.map_err(|_| self.awaits_consent())?;
                    *link = Link::Closed;
                    let browser = ended.map_err(|_| self.awaits_consent())??;
                    let lease = Arc::new(ContextLease::foreign(BrowserContext::user_default(browser)));
                    *link = Link::Open(lease.clone());
                    return Ok(lease);
                }
            };
        }
    }

    fn awaits_consent(&self) -> ToolError {
        ErrorCode::Busy.because(format!(
            "The browser at {} has not let Tabherd in yet. Ask the person to press Allow there, and then open a page.",
            self.address
        ))
    }
}
