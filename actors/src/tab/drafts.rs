//! Keeps a half-filled form while its tab is parked.

use tabherd_providers::browser::{Drafts, PageError, Restored};

use super::TabRef;
use super::recovery::Live;
use super::vigil::Net;

const MAX_FIELDS_NAMED: usize = 8;

impl Live {
    /// Puts the page's unsent input into the checkpoint. False if what is there has not been put back yet.
    pub(super) async fn keep_drafts(&self, tab: &TabRef) -> bool {
        if tab.browser_kind.is_remote() || tab.status().checkpoint.drafts.count() > 0 {
            return false;
        }
        let drafts = self.page.drafts().await;
        tab.status().checkpoint.drafts = drafts;
        true
    }

    /// Puts it back, once the page has loaded, and tells the agent how that went.
    pub(super) async fn restore_drafts(&self, tab: &TabRef) -> Result<(), PageError> {
        let drafts = tab.status().checkpoint.drafts.clone();
        if drafts.count() == 0 || self.page.load_failure().is_some() {
            return Ok(());
        }
        let document = self.page.location().document;
        self.interceptor.state.lock().set_net(Net::Muted { document, until: None });
        let restored = self.page.restore_drafts(&drafts).await;
        self.interceptor.state.lock().slacken();
        tab.status().checkpoint.drafts = Drafts::default();
        let Restored { missing, muted } = restored.inspect_err(|_| {
            tab.note("the page broke off while its unsent input was put back; check the fields".to_owned())
        })?;
        match drafts.count() - missing.len() {
            0 => {}
            1 => tab.note("unsent input is back in 1 field".to_owned()),
            back => tab.note(format!("unsent input is back in {back} fields")),
        }
        if !missing.is_empty() {
            let named: Vec<_> =
                missing.iter().take(MAX_FIELDS_NAMED).map(|label| format!("\"{label}\"")).collect();
            let more = if missing.len() > named.len() { " and more" } else { "" };
            tab.note(format!("unsent input is gone from {}{more}", named.join(", ")));
        }
        if muted {
            tab.note(BLOCKED.to_owned());
        }
        Ok(())
    }
}

pub(super) const BLOCKED: &str = "what the page tried to send as its fields were put back was blocked; fill a field again if the page should react to it";
