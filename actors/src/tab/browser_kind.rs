//! Whose browser a tab is in.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{DebugAddress, ToolError};
use tabherd_providers::browser::{BrowserContext, Chromium, UserTab};
use tokio::sync::Mutex;

use super::Loan;
use crate::profile::ContextLease;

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
    lease: Mutex<Option<Arc<ContextLease>>>,
}

impl Remote {
    pub fn new(address: DebugAddress, standing: bool) -> Arc<Self> {
        Arc::new(Self { address, standing, lease: Mutex::default() })
    }

    /// Connects, if that has not been done or the browser has gone since.
    pub async fn lease(&self) -> Result<Arc<ContextLease>, ToolError> {
        let mut current = self.lease.lock().await;
        if let Some(lease) = current.clone().filter(|lease| !lease.context().browser().has_exited()) {
            return Ok(lease);
        }
        let context = BrowserContext::user_default(Chromium::connect(&self.address).await?);
        Ok(current.insert(Arc::new(ContextLease::foreign(context))).clone())
    }
}
