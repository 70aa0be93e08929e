//! Stands in for the parts of a browser that a page calls on and an agent cannot work: the clipboard, the print
//! dialog and the passkey prompt. `script/isolated/actions/browser_ui.js` passes the page's requests on.

use std::sync::Arc;

use chromiumoxide_cdp::cdp::js_protocol::runtime::{EvaluateParams, ExecutionContextId};
use serde::Deserialize;
use serde_json::json;
use tabherd_config::Origin;

use super::{Clipboard, Ownership, PageEvent, Printout, Shared};
use crate::browser::cdp::{Event, Session};
use crate::browser::script::WORLD;

/// The bindings that the isolated script calls. Which of them it finds tells it whose browser it is in.
pub(super) const OWN_UI_BINDING: &str = "tabherdOwnUi";
pub(super) const GUEST_UI_BINDING: &str = "tabherdGuestUi";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BindingCalled {
    payload: String,
    execution_context_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum UiRequest {
    Copy(Clipboard),
    Print(Printout),
    /// With the number that its answer must have.
    Passkey(u64),
}

impl Shared {
    pub(super) fn stand_in_for_browser_ui(&self, session: &Session) {
        let name = if self.ownership == Ownership::Own { OWN_UI_BINDING } else { GUEST_UI_BINDING };
        session.post_named("Runtime.addBinding", &json!({ "name": name, "executionContextName": WORLD }));
    }

    pub(super) fn on_browser_ui(self: &Arc<Self>, session: &Session, event: Event<'_>) -> Option<()> {
        let BindingCalled { payload, execution_context_id: context } = event.read()?;
        let is_with_agent = self.interceptor().is_with_agent();
        match serde_json::from_str(&payload).ok()? {
            // What a person copies or prints, such as their recovery codes, is not for the agent.
            UiRequest::Copy(_) | UiRequest::Print(_) if !is_with_agent => {}
            UiRequest::Copy(clipboard) => self.interceptor().copied(clipboard),
            UiRequest::Print(printout) => {
                let origin = self.state().frames.iter().find_map(|frame| {
                    let is_source = frame.session.id == session.id && frame.world.as_ref()?.id == context;
                    is_source.then(|| Origin::of_address(&frame.origin))?
                });
                self.file_recipient().report(PageEvent::Print(printout.of(origin)));
            }
            UiRequest::Passkey(number) => {
                let is_refused = !self.has_person_at_hand();
                let answer = format!(
                    "tabherd.notices.answerPasskey({})",
                    json!({ "number": number, "refused": is_refused })
                );
                let context_id = Some(ExecutionContextId::new(context));
                session.post(EvaluateParams { context_id, ..EvaluateParams::new(answer) });
                if is_refused && is_with_agent {
                    self.report(PageEvent::PasskeyRefused);
                }
            }
        }
        Some(())
    }

    /// Whether a person is working this page in a window, where they can answer the browser's own prompts.
    fn has_person_at_hand(&self) -> bool {
        let is_theirs = self.ownership == Ownership::Borrowed && !self.state().settle.is_active();
        is_theirs || !self.interceptor().is_with_agent() && self.context.browser.has_windows()
    }
}
