//! Puts stored data back before a reopened page can look for it.

use tabherd_config::Origin;
use tabherd_providers::browser::PageError;

use super::TabRef;
use super::recovery::Live;
use super::saving::Saving;

/// Each costs a navigation as the tab reopens.
const MAX_OTHER_SESSIONS: usize = 8;

impl Live {
    /// Gives a blank page its session storage, and the context what the `wanted` origin had stored.
    pub(super) async fn restore_storage(
        &self,
        tab: &TabRef,
        saving: &mut Saving,
        wanted: Option<Origin>,
        way: Way,
    ) -> Result<(), PageError> {
        let Self { page, interceptor, lease, .. } = self;
        // A call that was cancelled may have left it so.
        page.cancel_seed();
        saving.finish_merge().await;
        let sessions = tab.status().checkpoint.session.clone();
        let others: Vec<Origin> =
            sessions.origins().filter(|it| Some(*it) != wanted.as_ref()).cloned().collect();
        let (others, dropped) = others.split_at(others.len().min(MAX_OTHER_SESSIONS));
        saving.lost_sessions.extend(tab.status().checkpoint.session.take_losses(dropped));
        // The wanted origin comes last, so that its document finds the renderer ready.
        for origin in others.iter().chain(&wanted) {
            let session = sessions.items(origin);
            if !lease.awaits(origin) && session.is_empty() {
                continue;
            }
            lease.until_carried().await;
            if way == Way::Back && session.is_empty() {
                let vigil = interceptor.state.clone();
                let ended = move || vigil.lock().carried = None;
                if tab.profile.carry(lease.clone(), origin.clone(), page.clone(), ended).await? {
                    interceptor.state.lock().carried = Some(origin.clone());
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
