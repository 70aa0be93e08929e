//! Stands in for the parts of a browser that a page calls on and an agent cannot work: the clipboard, the print
//! dialog and the passkey prompt. `script/isolated/actions/browser_ui.js` passes the page's requests on.

use std::sync::Arc;

use chromiumoxide_cdp::cdp::js_protocol::runtime::{EvaluateParams, ExecutionContextId};
use serde_json::json;
use tabherd_config::Origin;

use super::bindings::{UnparsedPayload, add_binding, payload};
use super::{Clipboard, Ownership, Page, PageEvent, PrintRequest, Shared};
use crate::browser::cdp::{Event, Session};

pub(super) const COPY_BINDING: &str = "tabherdCopy";
pub(super) const PRINT_BINDING: &str = "tabherdPrint";
/// The bindings for the passkey prompt. Which of them the isolated script finds tells it whose browser it is in.
pub(super) const OWN_UI_BINDING: &str = "tabherdOwnUi";
pub(super) const GUEST_UI_BINDING: &str = "tabherdGuestUi";

impl Shared {
    pub(super) fn stand_in_for_browser_ui(&self, session: &Session) {
        let passkey = if self.ownership == Ownership::Own { OWN_UI_BINDING } else { GUEST_UI_BINDING };
        for name in [COPY_BINDING, PRINT_BINDING, passkey] {
            add_binding(session, name);
        }
    }

    /// What a person copies, such as their recovery codes, is not for the agent.
    pub(super) fn on_copy(self: &Arc<Self>, event: Event<'_>) {
        if !self.acts_for_person() {
            let recipient = self.file_recipient();
            recipient.state().copied = Some(UnparsedPayload::of(event));
            recipient.interceptor().notify_changed();
        }
    }

    pub(super) fn on_print(self: &Arc<Self>, session: &Session, context: i64, event: Event<'_>) {
        let (recipient, for_person) = (self.file_recipient(), self.acts_for_person());
        for waiting in &mut recipient.state().page_events {
            if let PageEvent::Print(request) = waiting
                && request.for_person == for_person
            {
                request.dropped += 1;
                return;
            }
        }
        let source =
            self.state().frames.iter().find(|it| it.has_world(session, context)).map(|it| it.origin.clone());
        let origin = source.as_deref().and_then(Origin::of_address);
        let printout = UnparsedPayload::of(event);
        recipient.report(PageEvent::Print(PrintRequest { printout, origin, dropped: 0, for_person }));
    }

    pub(super) fn on_passkey(&self, session: &Session, context: i64, event: Event<'_>) -> Option<()> {
        let number: u64 = payload(event)?;
        let is_refused = !self.has_person_at_hand();
        let answer =
            format!("tabherd.notices.answerPasskey({})", json!({ "number": number, "refused": is_refused }));
        let context_id = Some(ExecutionContextId::new(context));
        session.post(EvaluateParams { context_id, ..EvaluateParams::new(answer) });
        if is_refused && self.interceptor().is_with_agent() {
            self.report(PageEvent::PasskeyRefused);
        }
        Some(())
    }

    /// Whether a person is working this page in a window, where they can answer the browser's own prompts.
    fn has_person_at_hand(&self) -> bool {
        let is_theirs = self.ownership == Ownership::Borrowed && !self.state().settle.is_active();
        is_theirs || !self.interceptor().is_with_agent() && self.context.browser.has_windows()
    }
}

impl Page {
    /// What the page last copied, once, and not yet redacted.
    pub async fn take_copied(&self) -> Option<Clipboard> {
        let copied = self.0.state().copied.take()?;
        copied.parse().await
    }
}
