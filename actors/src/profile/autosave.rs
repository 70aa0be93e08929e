//! Saves a live context between calls, once more after its last tab, and again for as long as that fails.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::ProfileRef;
use super::checkpoint::Urgency;
use super::lease::LiveContext;
use super::messages::ProfileMessage;

/// Changes are gathered for this long. A call that made them has mostly saved them by then.
const SAVE_DELAY: Duration = Duration::from_millis(50);
/// How often cookies are read while they can change with no event.
const COOKIE_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a save that the store refused is tried again.
pub(crate) const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The pause after background work that began at `start`, so that a busy page gets a tenth of a core.
pub(crate) fn pause_after(start: Instant) -> Duration {
    (start.elapsed() * 10).clamp(Duration::from_millis(200), Duration::from_secs(2))
}

pub(super) async fn autosave(profile: Arc<ProfileRef>, live: Arc<LiveContext>) {
    tokio::select! {
        () = live.released.cancelled() => {}
        () = live.context().browser().exited() => {}
        () = save_changes(&profile, &live) => {}
    }
    let mut stored = profile.ask(|done| ProfileMessage::Retire(live, done)).await;
    while stored.is_err() && !profile.actor.has_ended() {
        sleep(RETRY_INTERVAL).await;
        stored = profile.ask(ProfileMessage::Flush).await;
    }
}

async fn save_changes(profile: &ProfileRef, live: &Arc<LiveContext>) {
    let mut is_failing = false;
    while !profile.actor.has_ended() && !live.is_void() {
        until_due(live).await;
        let start = Instant::now();
        let saved = profile.ask(|done| ProfileMessage::Save(live.clone(), Urgency::Background, done)).await;
        if let (Err(error), false) = (&saved, is_failing) {
            tracing::warn!(reason = error.message, "a profile could not be stored, and is tried again");
        }
        is_failing = saved.is_err();
        sleep(if is_failing { RETRY_INTERVAL } else { pause_after(start) }).await;
    }
}

async fn until_due(live: &LiveContext) {
    let poll_at = Instant::now() + COOKIE_POLL_INTERVAL;
    loop {
        if live.has_changes() {
            sleep(SAVE_DELAY).await;
            if live.has_changes() {
                return;
            }
        }
        tokio::select! {
            biased;
            () = sleep_until(poll_at), if live.changes().must_poll_cookies() => return,
            () = live.changes().changed() => {}
        }
    }
}
