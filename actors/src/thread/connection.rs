//! A thread's connection to a person's own browser, and the gate that comes before it.

use std::sync::Arc;

use tabherd_config::settings::BrowserSettings;

use crate::caller::Caller;
use crate::gate::GateHandle;
use crate::tab::{BrowserKind, Remote, TabRef};

#[derive(Default)]
pub(super) struct Connection {
    pub remote: Option<Arc<Remote>>,
    /// The last gate about a connection. A new one withdraws it.
    pub asked: Option<GateHandle>,
}

impl Connection {
    /// The browser that this thread is connected to, or that the settings name for every thread.
    pub fn remote(&mut self, caller: &Caller, settings: &BrowserSettings) -> Option<Arc<Remote>> {
        // A thread without capabilities is a person's visit to a profile.
        if self.remote.is_none() && !caller.grants.can.is_empty() {
            self.remote = settings.remote.clone().map(|address| Remote::new(address, true));
        }
        self.remote.clone()
    }

    /// Whether the settings have taken away what allowed the connection.
    pub fn is_withdrawn(&self, tabs: &[TabRef], settings: &BrowserSettings) -> bool {
        let borrows =
            tabs.iter().any(|tab| matches!(tab.browser_kind, BrowserKind::Remote { borrowed: Some(_), .. }));
        match &self.remote {
            Some(remote) if remote.standing => {
                settings.remote.as_ref() != Some(&remote.address) || borrows && !settings.allow_connect
            }
            connected => (connected.is_some() || self.asked.is_some()) && !settings.allow_connect,
        }
    }
}
