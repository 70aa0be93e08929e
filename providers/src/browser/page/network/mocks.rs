//! Answers a test site's `fetch` and XHR requests from the tab's mocks. Such a request never leaves.

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{FailRequestParams, FulfillRequestParams, HeaderEntry};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use tabherd_config::wildcard::is_at;

use super::requests::NetworkEvent;
use crate::browser::Shared;
use crate::browser::cdp::Session;

impl Shared {
    /// Says whether a mock has answered. `worker` is the address of the worker that makes the request, if one does.
    pub(super) fn answer_from_mock(
        &self,
        session: &Session,
        about: &NetworkEvent,
        worker: Option<&str>,
    ) -> bool {
        let (sent, state) = (&about.request, self.state());

        let mocks = &state.overrides.emulation.mocks;
        if mocks.is_empty() {
            return false;
        }
        let preflight_for = sent.header("access-control-request-method").filter(|_| sent.method == "OPTIONS");
        let method = preflight_for.unwrap_or(&sent.method);
        let mock = mocks
            .iter()
            .rfind(|mock| mock.method.as_ref().is_none_or(|own| own == method) && is_at(&mock.url, &sent.url))
            .filter(|_| preflight_for.is_some() || matches!(&*about.kind, "Fetch" | "XHR"));
        let source = worker.or_else(|| Some(&*state.frames.get(&about.frame_id)?.origin));
        let Some((mock, source)) = mock.cloned().zip(source.map(str::to_owned)) else { return false };
        drop(state);
        if !self.interceptor().takes_mocks(&source) {
            return false;
        }
        let id = about.request_id.clone();
        let Some(status) = preflight_for.map(|_| 200).or(mock.status) else {
            session.post(FailRequestParams::new(id, ErrorReason::ConnectionRefused));
            return true;
        };
        let headers = [
            ("Content-Type", if mock.is_json { "application/json" } else { "text/plain; charset=utf-8" }),
            ("Cache-Control", "no-store"),
            ("Access-Control-Allow-Origin", sent.header("origin").unwrap_or("*")),
            ("Access-Control-Allow-Credentials", "true"),
            ("Access-Control-Allow-Methods", method),
            ("Access-Control-Allow-Headers", sent.header("access-control-request-headers").unwrap_or("*")),
            // A later request that no mock answers must ask the server itself.
            ("Access-Control-Max-Age", "0"),
        ];
        session.post(FulfillRequestParams {
            response_headers: Some(headers.map(|(name, value)| HeaderEntry::new(name, value)).to_vec()),
            body: Some(BASE64_STANDARD.encode(mock.body).into()),
            ..FulfillRequestParams::new(id, status)
        });
        true
    }
}
