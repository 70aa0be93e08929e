//! Intercepts a page's requests before they are sent, and follows them until they end.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    self, AuthChallengeResponse, AuthChallengeResponseResponse, ContinueRequestParams,
    ContinueWithAuthParams, FailRequestParams, FulfillRequestParams, GetResponseBodyParams, HeaderEntry,
    RequestPattern,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::{
    ErrorReason, ResourceType, SetBypassServiceWorkerParams,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tabherd_config::Origin;
use url::Url;

use super::unintercepted::DocumentCheck;
use crate::browser::browser_interceptor::PausedRequest;
use crate::browser::cdp::{Event, Session};
use crate::browser::page::frames::Navigation;
use crate::browser::page::lifecycle::navigation::NAVIGATION_TIMEOUT;
use crate::browser::page::lifecycle::processes::note_request;
use crate::browser::page::storage::access::StorageSeed;
use crate::browser::{InterceptDecision, Page, PageEvent, Request, RequestKind, Shared, Unread, pdf};

/// A page that starts more than this without finishing them is not followed in detail.
const MAX_OPEN_REQUESTS: usize = 2000;
const MAX_HELD_REQUESTS: usize = 32;

#[derive(Default)]
pub struct NetworkState {
    open: HashMap<String, OpenRequest>,
    held: Vec<HeldRequest>,
    /// Every request is intercepted, not only documents.
    pub intercepts_all: bool,
    /// The next request for the tab's document comes from an address that was typed.
    pub typed_navigation: bool,
    /// The last request that descends from such an address.
    typed_request: Option<String>,
    /// The next request for the tab's document gets an empty page, and never leaves.
    pub blank_next: bool,
    pub seed: Option<StorageSeed>,
    pub document_check: DocumentCheck,
    credentials: Option<(Origin, String, SecretString)>,
    pub auth_origin: Option<Origin>,
    /// The last address whose certificate was refused, which the browser reports only as a cancellation.
    pub certificate_refused: Option<Url>,
    /// The last request for the tab's own document, how many there were, and how many came to nothing.
    pub last_document: Option<String>,
    pub documents_requested: u64,
    pub documents_abandoned: u64,
    /// The last document that was given the style that hides banners.
    pub last_styled_document: u64,
    /// The last document that had input.
    pub last_input_document: u64,
    /// The count of requests when the last navigation by address began.
    pub requested_before: u64,
}

/// A request that has not ended, or a document's that has not been shown yet.
#[derive(Default)]
pub struct OpenRequest {
    label: String,
    loader: String,
    pub status: Option<u16>,
    pub posted: bool,
    pub error: Option<String>,
    /// The origin of each hop, and how many of them have been answered.
    hops: Vec<Option<Origin>>,
    answers: usize,
    /// The origins that have answered with `Clear-Site-Data`.
    cleared: Vec<Origin>,
}

struct HeldRequest {
    paused: PausedRequest,
    request: Request,
}

impl NetworkState {
    pub fn held(&self) -> Vec<Request> {
        self.held.iter().map(|held| held.request.clone()).collect()
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn holds_the_document(&self) -> bool {
        self.held.iter().any(|held| {
            matches!(held.request.kind, RequestKind::TypedNavigation | RequestKind::PageNavigation)
        })
    }

    pub fn is_posting(&self) -> bool {
        self.open.iter().any(|(id, open)| open.posted && open.loader == *id)
    }

    /// A document's request has the id of its loader.
    pub fn take_document(&mut self, loader: &str) -> OpenRequest {
        self.open.remove(loader).unwrap_or_default()
    }

    pub fn forget_others(&mut self, loader: &str) {
        self.open.retain(|id, open| open.loader == loader || open.loader == *id);
        self.held.clear();
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkEvent {
    request_id: String,
    network_id: Option<String>,
    loader_id: String,
    frame_id: String,
    #[serde(rename = "type", alias = "resourceType")]
    kind: String,
    request: Sent,
    response: Received,
    error_text: String,
    canceled: bool,
    redirected_request_id: Option<String>,
    response_status_code: Option<i64>,
    response_error_reason: Option<String>,
    response_headers: Vec<Header>,
    auth_challenge: Challenge,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sent {
    url: String,
    method: String,
    post_data: Option<String>,
    has_post_data: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Received {
    status: u16,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Challenge {
    source: String,
    origin: String,
}

/// A response's headers as they came, which only `responseReceivedExtraInfo` has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawHeaders {
    request_id: String,
    headers: HashMap<String, String>,
    cookie_partition_key: Option<serde_json::Value>,
}

impl Shared {
    pub(crate) fn intercept(&self, session: &Session) {
        let intercepts_all = self.state().network.intercepts_all;
        let only = (!intercepts_all).then_some(ResourceType::Document);
        let patterns = Some(vec![RequestPattern { resource_type: only, ..RequestPattern::default() }]);
        session.post(fetch::EnableParams { patterns, handle_auth_requests: Some(true) });
        // What a service worker fetches for the page would go unseen.
        session.post(SetBypassServiceWorkerParams::new(intercepts_all));
    }

    /// Starts intercepting every request, only once that is needed: each costs about a millisecond.
    pub(crate) fn intercept_all_requests(&self) {
        if !std::mem::replace(&mut self.state().network.intercepts_all, true) {
            self.context.browser.start_interceptor();
            let sessions = self.state().frames.sessions();
            sessions.iter().for_each(|session| self.intercept(session));
        }
    }

    pub(crate) fn on_network(self: &Arc<Self>, session: &Session, event: Event<'_>) -> Option<()> {
        match event.method {
            "Fetch.requestPaused" => match event.read::<NetworkEvent>() {
                Some(about)
                    if about.response_status_code.is_some() || about.response_error_reason.is_some() =>
                {
                    self.on_response(session, about);
                }
                about => self.on_paused(session, about?),
            },
            "Fetch.authRequired" => self.on_challenge(session, event.read()?),
            "Network.requestWillBeSent" => self.on_sent(event.read()?),
            "Network.responseReceived" => {
                let NetworkEvent { request_id, response, .. } = event.read()?;
                self.changes().request_answered(&request_id);
                let mut state = self.state();
                let open = state.network.open.get_mut(&request_id)?;
                open.status = Some(response.status);
                let failed = (response.status >= 400).then(|| format!("{} {}", response.status, open.label));
                drop(state);
                self.log_failure(&failed?);
            }
            "Network.responseReceivedExtraInfo" => self.on_headers(event.read()?)?,
            "Network.webSocketHandshakeResponseReceived" | "Network.webSocketClosed" => {
                self.changes().mark_cookies()
            }
            "Network.loadingFinished" | "Network.loadingFailed" => self.on_ended(event.read()?),
            "Security.certificateError" => {
                #[derive(Deserialize)]
                struct CertificateError {
                    #[serde(rename = "eventId")]
                    id: i64,
                    #[serde(rename = "requestURL")]
                    url: Url,
                }
                let CertificateError { id, url } = event.read()?;
                let action = if self.interceptor().accepts_certificate(&url) { "continue" } else { "cancel" };
                if action == "cancel" {
                    self.log_failure(&format!("its certificate does not verify: {url}"));
                    self.state().network.certificate_refused = Some(url);
                }
                session.post_named(
                    "Security.handleCertificateError",
                    &json!({ "eventId": id, "action": action }),
                );
            }
            _ => {}
        }
        Some(())
    }

    fn on_headers(&self, RawHeaders { request_id, headers, cookie_partition_key }: RawHeaders) -> Option<()> {
        let header = |name: &str| headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
        let clears = header("clear-site-data").map(|(_, types)| types);
        if clears.is_some() || header("set-cookie").is_some() {
            self.changes().mark_cookies();
        }
        let clears_storage =
            clears.is_some_and(|types| types.contains("\"storage\"") || types.contains("\"*\""));
        let mut state = self.state();
        let Some(open) = state.network.open.get_mut(&request_id) else {
            // The headers have overtaken the request's own event, so any origin here may have sent them.
            let shown = self.first_party_frames(&state).filter(|_| clears_storage);
            shown.for_each(|(origin, _)| self.changes().mark_unread(origin, Unread::ALL));
            return None;
        };
        open.answers += 1;
        let origin = open.hops.get(open.answers - 1).or(open.hops.last())?.clone()?;
        // Under another site, a response reaches only what is kept apart for that site.
        let top = cookie_partition_key.and_then(|key| Origin::of_address(key["topLevelSite"].as_str()?));
        if top.is_some_and(|top| !top.same_site(&origin)) {
            return None;
        }
        for line in header("set-cookie").iter().flat_map(|(_, lines)| lines.lines()) {
            self.changes().note_set_cookie(origin.clone(), line.to_owned());
        }
        // The browser heeds only a secure origin.
        if !clears_storage || !(origin.is_https() || origin.is_loopback()) {
            return None;
        }
        open.cleared.push(origin.clone());
        drop(state);
        self.on_clear_site_data(origin);
        Some(())
    }

    /// Marks cleared origins as unread when the request ends: the browser reports `Clear-Site-Data` before acting
    /// on it.
    pub(crate) fn reread_cleared(&self, ended: &OpenRequest) {
        for origin in &ended.cleared {
            self.changes().mark_cookies();
            self.changes().mark_unread(origin.clone(), Unread::ALL);
        }
    }

    fn on_sent(&self, about: NetworkEvent) {
        if matches!(&*about.kind, "Fetch" | "Ping") && about.request.url.starts_with("http") {
            self.changes().request_sent(&about.request_id);
        }
        let mut state = self.state();
        // A worker's script has no loader, and is requested from wherever the worker is.
        if !about.loader_id.is_empty() {
            note_request(&mut state.frames, &about.frame_id, &about.request_id);
        }
        if state.network.open.len() >= MAX_OPEN_REQUESTS || about.request.url.starts_with("data:") {
            return;
        }
        // The page's hook follows `fetch` and XHR, since it knows what caused them.
        // A worker's script has no loader, and its end is not reported here.
        if matches!(&*about.kind, "Script" | "Stylesheet") && !about.loader_id.is_empty() {
            state.settle.code_requested(&about.request_id);
        }
        let Sent { method, url, .. } = about.request;
        // A redirect keeps the id.
        let mut earlier = state.network.open.remove(&about.request_id).unwrap_or_default();
        earlier.hops.push(Origin::of_address(&url));
        let open = OpenRequest {
            label: format!("{method} {url}"),
            loader: about.loader_id,
            posted: method != "GET",
            status: None,
            error: None,
            ..earlier
        };
        state.network.open.insert(about.request_id, open);
    }

    fn on_ended(&self, NetworkEvent { request_id, error_text, canceled, .. }: NetworkEvent) {
        let failed = self.update(|state| {
            state.settle.code_arrived(&request_id);
            let mut open = state.network.open.remove(&request_id)?;
            self.reread_cleared(&open);
            let failed = !error_text.is_empty() && !canceled && open.status.is_none_or(|status| status < 400);
            let line = failed.then(|| format!("{error_text} {}", open.label));
            let is_document = open.loader == request_id;
            let abandoned = is_document && (canceled || error_text == "net::ERR_ABORTED");
            state.network.documents_abandoned += u64::from(abandoned);
            let awaited = |next: &Option<Navigation>| matches!(next, Some(Navigation::Fetching { loader }) if *loader == request_id);
            // Any failure but a cancellation is followed by an error page.
            match state.frames.iter_mut().find(|frame| awaited(&frame.navigation)) {
                Some(frame) if abandoned => frame.navigation = None,
                Some(_) => {
                    open.error = Some(error_text).filter(|error| !error.is_empty());
                    state.network.open.insert(request_id, open);
                }
                None => {}
            }
            line
        });
        failed
            .filter(|line| !line.contains("BLOCKED_BY_CLIENT"))
            .iter()
            .for_each(|line| self.log_failure(line));
    }

    fn on_paused(self: &Arc<Self>, session: &Session, about: NetworkEvent) {
        let id = about.request_id;
        let Ok(url) = Url::parse(&about.request.url) else {
            return session.post(FailRequestParams::new(id, ErrorReason::Aborted));
        };
        let is_main = about.kind == "Document" && about.frame_id == self.target;
        let mut state = self.state();
        let network = &mut state.network;
        if is_main && std::mem::take(&mut network.blank_next) {
            network.document_check.origin = Origin::of(&url);
            return session.post(page_of(id, "<!doctype html><link rel=icon href=data:,>"));
        }
        if is_main {
            network.last_document = Some(url.to_string());
            network.documents_requested += 1;
        }
        let redirected = about.redirected_request_id.is_some();
        let typed_navigation = is_main
            && (std::mem::take(&mut network.typed_navigation)
                || redirected && network.typed_request == about.redirected_request_id);
        if typed_navigation {
            network.typed_request = Some(id.clone());
        }
        let kind = match &*about.kind {
            _ if typed_navigation => RequestKind::TypedNavigation,
            _ if is_main => RequestKind::PageNavigation,
            "Document" => RequestKind::Frame,
            _ => RequestKind::Resource(about.kind),
        };
        let revisit = state.frames.get(&about.frame_id).is_some_and(|frame| frame.revisiting);
        let frame = state.frames.get(&about.frame_id).filter(|frame| frame.url.starts_with("http"));
        let source = frame.map_or(&state.location.url, |frame| &frame.url).clone();
        let (document, after_input) =
            (state.location.document, state.network.last_input_document == state.location.document);
        drop(state);
        self.changed.notify_waiters();
        let Sent { method, post_data, has_post_data, .. } = about.request;
        let body = post_data.or_else(|| (!has_post_data).then(String::new));
        let request = Request { url, method, kind, body, document, after_input, source, redirected, revisit };
        let decision = self.interceptor().decide(&request);
        // An aborted document leaves the page as it was; any other failure would show an error page.
        let refusal = match request.kind {
            RequestKind::Resource(_) => ErrorReason::BlockedByClient,
            _ => ErrorReason::Aborted,
        };
        let write =
            self.context.browser.interceptor.get().zip(about.network_id).filter(|_| request.method != "GET");
        let held = HeldRequest { paused: PausedRequest::new(session, id, refusal, write), request };
        let page = self.clone();
        tokio::spawn(async move {
            match decision.await {
                InterceptDecision::Allow => page.continue_request(held),
                InterceptDecision::Hold if page.state().network.held.len() < MAX_HELD_REQUESTS => {
                    page.update(|state| state.network.held.push(held));
                    page.interceptor().notify_changed();
                }
                InterceptDecision::Hold | InterceptDecision::Block => {
                    page.update(|state| state.network.documents_abandoned += u64::from(is_main));
                    drop(held);
                }
            }
        });
    }

    fn continue_request(&self, HeldRequest { paused, request }: HeldRequest) {
        let is_document = !matches!(request.kind, RequestKind::Resource(_));
        if is_document {
            self.track_databases(Origin::of(&request.url));
        }
        if is_document && self.interceptor().intercepts_all(&request.url) {
            self.intercept_all_requests();
        }
        if matches!(request.kind, RequestKind::TypedNavigation | RequestKind::PageNavigation) {
            self.state().network.document_check.origin = Origin::of(&request.url);
        }
        // A document's headers are looked at too, since it may be a PDF.
        paused.continue_request(is_document.then_some(true));
    }

    fn on_response(self: &Arc<Self>, session: &Session, about: NetworkEvent) {
        let header = |name: &str| {
            let found = about.response_headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| header.value.to_lowercase()).unwrap_or_default()
        };
        let is_pdf =
            about.response_status_code == Some(200) && header("content-type").starts_with("application/pdf");
        if !is_pdf || header("content-disposition").starts_with("attachment") {
            return session.post(ContinueRequestParams::new(about.request_id));
        }
        let too_large =
            header("content-length").parse().is_ok_and(|length: u64| length > pdf::MAX_FILE_BYTES);
        let session = session.clone();
        tokio::spawn(async move {
            let id = about.request_id.clone();
            let fetch = async { session.send(GetResponseBodyParams::new(id)).await.ok() };
            let file = if too_large {
                Err(pdf::FetchError::TooLarge)
            } else {
                let body = tokio::time::timeout(NAVIGATION_TIMEOUT, fetch).await.ok().flatten();
                let decode = || body.and_then(|body| BASE64_STANDARD.decode(body.body).ok());
                crate::blocking(decode).await.ok_or(pdf::FetchError::Failed)
            };
            let name = about.request.url.split('?').next().and_then(|path| path.rsplit('/').next());
            session.post(page_of(about.request_id, &pdf::as_html(name.unwrap_or_default(), file).await));
        });
    }

    fn on_challenge(&self, session: &Session, about: NetworkEvent) {
        let Challenge { source, origin } = about.auth_challenge;
        let origin = Origin::of_address(&origin).filter(|_| source == "Server");
        // Taken, so that a wrong password is tried only once.
        let login = self.state().network.credentials.take_if(|(saved, ..)| Some(&*saved) == origin.as_ref());
        let response = match login {
            Some((_, username, password)) => AuthChallengeResponse {
                response: AuthChallengeResponseResponse::ProvideCredentials,
                username: Some(username),
                password: Some(password.expose_secret().to_owned()),
            },
            None => {
                if about.kind == "Document" && about.frame_id == self.target {
                    self.state().network.auth_origin = origin;
                    self.report(PageEvent::AuthRequired);
                }
                AuthChallengeResponse::new(AuthChallengeResponseResponse::CancelAuth)
            }
        };
        session.post(ContinueWithAuthParams::new(about.request_id, response));
    }
}

fn page_of(request: String, html: &str) -> FulfillRequestParams {
    let headers = [("Content-Type", "text/html; charset=utf-8"), ("Cache-Control", "no-store")];
    FulfillRequestParams {
        response_headers: Some(headers.map(|(name, value)| HeaderEntry::new(name, value)).to_vec()),
        body: Some(BASE64_STANDARD.encode(html).into()),
        ..FulfillRequestParams::new(request, 200)
    }
}

impl Page {
    /// Lets the first `count` held requests go.
    pub fn release(&self, count: usize) {
        let released: Vec<HeldRequest> = self.0.update(|state| {
            state.settle.begin();
            state.input.sent.add();
            state.network.held.drain(..count.min(state.network.held.len())).collect()
        });
        released.into_iter().for_each(|held| self.0.continue_request(held));
    }

    pub fn drop_held(&self) {
        self.0.update(|state| state.network.held.clear());
    }

    /// The origin that asked for HTTP authentication instead of giving the document.
    pub fn auth_origin(&self) -> Option<Origin> {
        let state = self.0.state();
        state.network.auth_origin.clone().filter(|_| state.location.status == Some(401))
    }

    /// Answers the next challenge from `origin`, and from nowhere else.
    pub fn offer_credentials(&self, origin: Origin, username: String, password: SecretString) {
        self.0.state().network.credentials = Some((origin, username, password));
    }
}
