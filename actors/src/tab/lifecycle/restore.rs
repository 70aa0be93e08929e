//! Puts stored data back before a reopened page can look for it.

use tabherd_providers::browser::{PageError, StorageKey};

use super::LivePage;
use super::saver::Saver;
use crate::tab::TabRef;

/// Each costs a navigation as the tab reopens.
const MAX_OTHER_SESSIONS: usize = 32;

/// Gives a blank page its session storage, and the context what the `wanted` origin had stored. When
/// the page is `going_back`, no gate can hold its document up, so that can bring the storage with it.
pub(super) async fn restore_storage(
    tab: &TabRef,
    live: &LivePage,
    saver: &mut Saver,
    wanted: Option<StorageKey>,
    going_back: bool,
) -> Result<(), PageError> {
    let LivePage { page, interceptor, lease, .. } = live;
    // A call that was cancelled may have left it so.
    page.cancel_seed();
    saver.finish_merge().await;
    let sessions = tab.checkpoint.read(|checkpoint| checkpoint.session.clone());
    let others: Vec<StorageKey> =
        sessions.origins().filter(|it| Some(*it) != wanted.as_ref()).cloned().collect();
    let (others, dropped) = others.split_at(others.len().min(MAX_OTHER_SESSIONS));
    saver.lost_sessions.extend(tab.checkpoint.update(|checkpoint| checkpoint.session.take_losses(dropped)));
    // The wanted origin comes last, so that its document finds the renderer ready.
    for key in others.iter().chain(&wanted) {
        let session = sessions.items(key);
        if !lease.awaits(key) && session.is_empty() {
            continue;
        }
        lease.until_seeded().await;
        if going_back && session.is_empty() {
            let carrier = std::sync::Arc::downgrade(interceptor);
            let ended = move || carrier.upgrade().into_iter().for_each(|it| it.navigation().carried = None);
            if tab.profile.seed_next_document(lease.clone(), key.clone(), page.clone(), ended).await? {
                interceptor.navigation().carried = Some(key.clone());
                continue;
            }
        }
        tab.profile.restore_through(lease.clone(), key.clone(), page.clone(), session).await?;
    }
    Ok(())
}
