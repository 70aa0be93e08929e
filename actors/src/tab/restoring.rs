//! Puts stored data back before a reopened page can look for it.

use std::collections::BTreeMap;

use tabherd_config::Origin;
use tabherd_providers::browser::Fault;
use tabherd_providers::browser::state::Entry;

use super::TabRef;
use super::recovery::Live;

impl Live {
    /// Gives a blank page its session storage, and the context what the `wanted` origin had stored.
    pub(super) async fn restore_storage(
        &self,
        tab: &TabRef,
        sessions: &BTreeMap<Origin, Vec<Entry>>,
        wanted: Option<Origin>,
        way: Way,
    ) -> Result<(), Fault> {
        let Self { page, warden, lease, .. } = self;
        // A call that was cancelled may have left it so.
        page.stop_carrying();
        // The wanted origin comes last, so that its document finds the renderer ready.
        let others = sessions.keys().filter(|origin| Some(*origin) != wanted.as_ref());
        for origin in others.take(3).chain(&wanted) {
            let session = sessions.get(origin).cloned().unwrap_or_default();
            if !lease.awaits(origin) && session.is_empty() {
                continue;
            }
            lease.until_carried().await;
            if way == Way::Back && session.is_empty() {
                let vigil = warden.state.clone();
                let ended = move || vigil.lock().carried = None;
                if tab.profile.carry(lease.clone(), origin.clone(), page.clone(), ended).await? {
                    warden.state.lock().carried = Some(origin.clone());
                    continue;
                }
            }
            tab.profile.restore_through(lease.clone(), origin.clone(), page.clone(), session).await?;
        }
        Ok(())
    }
}

/// Where a page that has just been opened goes first.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// No gate can hold it up, so its document is sure to come or fail soon.
    Back,
    Elsewhere,
}
