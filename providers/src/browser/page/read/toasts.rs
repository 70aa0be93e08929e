//! Toasts and other messages that a page showed and took away before any reply had them.

use std::time::Duration;

use crate::browser::cdp::Event;
use crate::browser::page::bindings::payload;
use crate::browser::{Page, Shared};

/// The function by which the page script reports one.
pub(in crate::browser) const TOAST_BINDING: &str = "tabherdToastMissed";
/// The latest are kept.
const MAX_MISSED_TOASTS: usize = 4;

impl Shared {
    pub(crate) fn on_missed_toast(&self, event: Event<'_>) -> Option<()> {
        let (text, age_ms): (String, u64) = payload(event)?;
        // What was shown to a person, such as their recovery codes, is not for the agent.
        if !self.interceptor().has_been_with_agent(Duration::from_millis(age_ms)) {
            return None;
        }
        let missed = &mut self.state().missed_toasts;
        missed.retain(|earlier| *earlier != text);
        missed.push(text);
        missed.drain(..missed.len().saturating_sub(MAX_MISSED_TOASTS));
        Some(())
    }
}

impl Page {
    /// The texts of the missed toasts, oldest first and not yet scrubbed.
    pub fn take_missed_toasts(&self) -> Vec<String> {
        std::mem::take(&mut self.0.state().missed_toasts)
    }

    /// Whether a toast that no reply has told of yet held `text`.
    pub fn missed_toast_holds(&self, text: &str) -> bool {
        let missed = self.0.state().missed_toasts.clone();
        missed.iter().any(|toast| self.holds_once_scrubbed(toast, text))
    }
}
