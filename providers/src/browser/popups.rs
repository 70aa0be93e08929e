//! Keeps an agent's pages from opening popups in a person's browser.
//!
//! Pausing a new tab there would mean attaching to all of theirs. Instead, for as long as an agent's
//! input lets its page open one, every tab's document requests pass by here, and only a popup's are failed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    self, ContinueRequestParams, FailRequestParams, RequestPattern,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::{ErrorReason, ResourceType};
use chromiumoxide_cdp::cdp::browser_protocol::target::CloseTargetParams;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until};

use super::Chromium;
use super::cdp::Event;
use super::page::TargetInfo;

/// How long the guard lasts. The browser's popup blocker takes over 5 s after the last input.
const GUARD_DURATION: Duration = Duration::from_secs(7);
const MAX_REFUSED: usize = 64;

#[derive(Default)]
pub(super) struct PopupGuard {
    until: Option<Instant>,
    refused: VecDeque<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UserTabEvent {
    target_info: Option<TargetInfo>,
    request_id: String,
    frame_id: String,
}

impl Chromium {
    /// Starts or extends the guard. Call it before each input.
    pub(super) fn guard_against_popups(self: &Arc<Self>) {
        if self.targets.lock().popups.until.replace(Instant::now() + GUARD_DURATION).is_some() {
            return;
        }
        let documents =
            RequestPattern { resource_type: Some(ResourceType::Document), ..RequestPattern::default() };
        self.session
            .post(fetch::EnableParams { patterns: Some(vec![documents]), handle_auth_requests: None });
        let weak = Arc::downgrade(self);
        tokio::spawn(async move {
            let extended = || {
                let browser = weak.upgrade()?;
                let until = &mut browser.targets.lock().popups.until;
                if until.take_if(|until| *until <= Instant::now()).is_some() {
                    browser.session.post(fetch::DisableParams {});
                }
                *until
            };
            while let Some(until) = extended() {
                sleep_until(until).await;
            }
        });
    }

    pub(super) fn on_user_tab_event(&self, event: Event<'_>) -> Option<()> {
        let UserTabEvent { target_info, request_id, frame_id } = event.read()?;
        let Some(popup) = target_info else {
            // A tab's main frame has the tab's id.
            match self.targets.lock().popups.refused.contains(&frame_id) {
                true => self.session.post(FailRequestParams::new(request_id, ErrorReason::Aborted)),
                false => self.session.post(ContinueRequestParams::new(request_id)),
            }
            return Some(());
        };
        if self.page(popup.opener_id.as_deref()?)?.disowns_popups() {
            self.session.post(CloseTargetParams::new(popup.target_id.clone()));
            let refused = &mut self.targets.lock().popups.refused;
            refused.push_front(popup.target_id);
            refused.truncate(MAX_REFUSED);
        }
        Some(())
    }
}
