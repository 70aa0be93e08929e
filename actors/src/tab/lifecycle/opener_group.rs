//! A page and its popups, whose scripts can reach into each other. Together they get an agent's
//! scripts or a saved password, never both.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tabherd_config::{ErrorCode, ToolError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Given {
    Script,
    Password,
}

#[derive(Default)]
pub struct OpenerGroup {
    has_popups: AtomicBool,
    /// What was last given, and to which document.
    given: Mutex<Option<(Given, u64)>>,
}

impl OpenerGroup {
    pub fn add_popup(&self) {
        self.has_popups.store(true, Ordering::Relaxed);
    }

    pub fn give(&self, what: Given, document: u64) -> Result<(), ToolError> {
        let mut given = self.given.lock();
        let shared = self.has_popups.load(Ordering::Relaxed);
        if given.is_some_and(|(before, to)| before != what && (to == document || shared)) {
            let fact = match what {
                Given::Script => "This page has been given a saved password, so no script may run in it",
                Given::Password => {
                    "A script of this agent has run in this page, so it gets no saved password"
                }
            };
            let way = if shared { "Open it in a new tab" } else { "Load it again" };
            return Err(ErrorCode::NotAllowed.because(format!("{fact}. {way} first.")));
        }
        *given = Some((what, document));
        Ok(())
    }
}
