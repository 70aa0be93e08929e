//! Keeps a half-filled form while its tab is parked.

use tabherd_providers::browser::{Drafts, PageError};

use super::LivePage;
use crate::tab::TabRef;

const MAX_FIELDS_NAMED: usize = 8;

/// Puts the page's unsent input into the checkpoint. False if what is there has not been put back yet.
pub(super) async fn keep_drafts(tab: &TabRef, page: &LivePage) -> bool {
    if tab.browser_kind.is_remote() || tab.checkpoint.read(|checkpoint| checkpoint.drafts.count()) > 0 {
        return false;
    }
    let drafts = page.drafts().await;
    tab.checkpoint.update(|checkpoint| checkpoint.drafts = drafts);
    true
}

/// Puts it back, once the page has loaded, and tells the agent how that went.
pub(super) async fn restore_drafts(tab: &TabRef, page: &LivePage) -> Result<(), PageError> {
    let drafts = tab.checkpoint.read(|checkpoint| checkpoint.drafts.clone());
    if drafts.count() == 0 || page.load_failure().is_some() {
        return Ok(());
    }
    let document = page.location().document;
    page.interceptor.attribution().mute(document);
    let restored = page.restore_drafts(&drafts).await;
    page.interceptor.attribution().end_mute_soon();
    tab.checkpoint.update(|checkpoint| checkpoint.drafts = Drafts::default());
    let missing = restored.inspect_err(|_| {
        tab.note("the page broke off while its unsent input was put back; check the fields")
    })?;
    match drafts.count() - missing.len() {
        0 => {}
        1 => tab.note("unsent input is back in 1 field"),
        back => tab.note(format!("unsent input is back in {back} fields")),
    }
    if !missing.is_empty() {
        let named: Vec<_> =
            missing.iter().take(MAX_FIELDS_NAMED).map(|label| format!("\"{label}\"")).collect();
        let more = if missing.len() > named.len() { " and more" } else { "" };
        tab.note(format!("unsent input is gone from {}{more}", named.join(", ")));
    }
    Ok(())
}
