//! Why a tab has no page, how often reopening it has gone wrong, and what the agent is told of that.

use std::time::Duration;

use tabherd_config::{ErrorCode, ToolError};
use tabherd_providers::browser::PageLoss;
use tokio::time::Instant;

/// A page is given up on at this many. Failing while it reopens counts most.
const MAX_STRIKES: u32 = 9;
/// A page that has lasted this long was not the cause of its loss.
const PROBATION: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum CloseReason {
    /// The tab was read from the store.
    #[default]
    Restarted,
    Parked,
    Evicted,
    Lent,
    SignedOut,
    Lost(PageLoss),
}

impl CloseReason {
    /// Completes "this tab was reopened, since …".
    pub fn clause(self) -> &'static str {
        match self {
            Self::Restarted => "Tabherd restarted or an earlier task left it",
            Self::Parked => "it had been parked while idle",
            Self::Evicted => "its page took too much memory (browser.max_memory_mib)",
            Self::Lent => "an agent had it",
            Self::SignedOut => "the operator signed this agent out",
            Self::Lost(PageLoss::Crashed) => "its page crashed",
            Self::Lost(PageLoss::Hung) => "its page hung",
            Self::Lost(PageLoss::BrowserGone | PageLoss::Closed) => "the browser crashed",
        }
    }
}

#[derive(Default)]
pub(super) struct RecoveryState {
    pub reason: CloseReason,
    /// The page is there, and has not got back to the checkpoint's address yet.
    pub reopening: bool,
    strikes: u32,
    /// When it was reopened, and whether a call has worked on it. The second call that works ends it.
    probation: Option<(Instant, bool)>,
}

impl RecoveryState {
    pub fn is_given_up(&self) -> bool {
        self.strikes >= MAX_STRIKES
    }

    /// The page is back, and no call has worked on it yet.
    pub fn is_unseen(&self) -> bool {
        matches!(self.probation, Some((_, false)))
    }

    pub fn note_reopened(&mut self) {
        self.probation = Some((Instant::now(), false));
    }

    pub fn note_gone_elsewhere(&mut self) {
        (self.reopening, self.strikes) = (false, 0);
    }

    pub fn note_success(&mut self) {
        match &mut self.probation {
            Some((_, shown @ false)) => *shown = true,
            _ => (self.probation, self.strikes) = (None, 0),
        }
    }

    pub fn note_loss(&mut self, loss: PageLoss) {
        self.strikes = match self.probation.take() {
            _ if self.reopening && loss == PageLoss::Hung => MAX_STRIKES,
            _ if self.reopening => self.strikes + 3,
            Some((since, _)) if since.elapsed() < PROBATION => self.strikes + 1,
            _ => 0,
        };
    }

    /// The error for a call whose page has just been lost. `None` if the loss cost it nothing.
    pub fn explain(&self, loss: PageLoss, acted: bool, loading: bool) -> Option<ToolError> {
        Some(match loss {
            PageLoss::Hung => {
                let sent = if acted { " after the input was sent" } else { "" };
                let next = if self.reopening { "Navigate elsewhere, or close this tab" } else { "The next call reopens it" };
                ErrorCode::Unresponsive.because(format!("The page stopped answering{sent}, and was closed. {next}."))
            }
            _ if acted => ErrorCode::OutcomeUnknown.because(
                "The browser crashed after the input was sent. It is not sent again: take a snapshot, and check whether it took effect.",
            ),
            _ if loading => ErrorCode::NavigationFailed.because("The browser crashed while loading that page. Try once more, or go elsewhere."),
            _ => return None,
        })
    }
}
