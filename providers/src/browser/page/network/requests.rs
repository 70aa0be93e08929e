//! Follows a page's requests until they end, and answers their responses and challenges.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse, ContinueRequestParams, ContinueWithAuthParams,
    FulfillRequestParams, HeaderEntry,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tabherd_config::Origin;
use tokio::time::Instant;
use url::Url;

use super::held::{HeldRequests, Progress};
use super::unintercepted::DocumentCheck;
use crate::browser::cdp::{Event, Session};
use crate::browser::page::frames::Navigation;
use crate::browser::page::lifecycle::processes::note_request;
use crate::browser::page::storage::access::StorageSeed;
use crate::browser::{Interception, Page, PageEvent, Shared, State, StorageKey, Unread, pdf};
use crate::charset;

/// A page that starts more than this without finishing them is not followed in detail.
const MAX_OPEN_REQUESTS: usize = 2000;

#[derive(Default)]
pub struct NetworkState {
    open: HashMap<String, OpenRequest>,
    pub held: HeldRequests,
    pub interception: Interception,
    /// The next request for the tab's document comes from an address that was typed.
    pub typed_navigation: bool,
    /// The last request that descends from such an address.
    pub(super) typed_request: Option<String>,
    /// Those that go offline with the page.
    pub service_workers: Vec<Session>,
    /// The sessions of the dedicated workers that have their script, but may still lack its imports.
    pub starting_workers: HashSet<String>,
    /// The next request for the tab's document gets this markup, and never leaves.
    pub next_document: Option<String>,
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
    /// It is a popup that is known to request a document.
    pub opened_with_address: bool,
    /// The last document that was given the style that hides banners.
    pub last_styled_document: u64,
    /// When the page last had input.
    pub last_input: Option<Instant>,
    /// The address of the document before this one, and when that was left.
    pub left: Option<(String, Instant)>,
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
    /// What its answers have cleared with `Clear-Site-Data`.
    cleared: Vec<StorageKey>,
    /// It was made while the agent did not have the page.
    for_person: bool,
    /// The end of a shared worker's script is never reported, and nothing tells it from a dedicated worker's.
    is_worker_script: bool,
}

impl NetworkState {
    pub fn intercepts_writes(&self) -> bool {
        self.interception >= Interception::Writes
    }

    /// Whether a request is open, and not for a worker's script.
    pub fn is_open(&self, request: &str) -> bool {
        self.open.get(request).is_some_and(|open| !open.is_worker_script)
    }

    pub fn is_loading_workers(&self) -> bool {
        !self.starting_workers.is_empty() || self.open.values().any(|open| open.is_worker_script)
    }

    pub fn is_posting(&self) -> bool {
        self.open.iter().any(|(id, open)| open.posted && open.loader == *id)
    }

    /// Records that an answer to `request` has cleared `key`, unless that request has ended.
    pub(crate) fn note_cleared(&mut self, request: &str, key: StorageKey) {
        if let Some(open) = self.open.get_mut(request) {
            open.cleared.push(key);
        }
    }

    /// A document's request has the id of its loader.
    pub fn take_document(&mut self, loader: &str) -> OpenRequest {
        self.open.remove(loader).unwrap_or_default()
    }

    pub fn forget_others(&mut self, loader: &str) {
        self.open.retain(|id, open| open.loader == loader || open.loader == *id);
        self.held.leave_document();
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NetworkEvent {
    pub request_id: String,
    pub network_id: Option<String>,
    loader_id: String,
    pub frame_id: String,
    #[serde(rename = "type", alias = "resourceType")]
    pub kind: String,
    pub request: Sent,
    response: Received,
    redirect_response: Option<Received>,
    error_text: String,
    canceled: bool,
    pub redirected_request_id: Option<String>,
    response_status_code: Option<i64>,
    response_error_reason: Option<String>,
    response_headers: Vec<Header>,
    auth_challenge: Challenge,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Sent {
    pub url: String,
    pub method: String,
    pub post_data: Option<String>,
    pub has_post_data: bool,
    pub headers: HashMap<String, String>,
}

impl Sent {
    /// A GET can carry a command only in its query.
    pub fn may_write(&self) -> bool {
        self.method != "GET" || self.url.contains('?')
    }

    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| &**value)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Received {
    pub status: u16,
    /// Left unparsed until someone asks.
    pub headers: Option<Box<RawValue>>,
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

impl Shared {
    pub(crate) fn on_network(self: &Arc<Self>, session: &Session, event: Event<'_>) -> Option<()> {
        match event.method {
            "Fetch.requestPaused" => match event.read::<NetworkEvent>() {
                Some(about)
                    if about.response_status_code.is_some() || about.response_error_reason.is_some() =>
                {
                    self.on_response(session, about);
                }
                about => self.on_paused(session, about?, None),
            },
            "Fetch.authRequired" => self.on_challenge(session, event.read()?),
            "Network.requestWillBeSent" => {
                let about: NetworkEvent = event.read()?;
                let (id, origin) = (about.request_id.clone(), Origin::of_address(&about.request.url));
                self.on_sent(session, about);
                self.on_hop(&id, origin?);
            }
            "Network.responseReceived" => {
                let NetworkEvent { request_id, response, .. } = event.read()?;
                self.changes().request_answered(&request_id);
                self.on_last_hop(&request_id);
                let (mut state, status) = (self.state(), response.status);
                state.request_log.answered(&request_id, Some(session), response);
                let open = state.network.open.get_mut(&request_id)?;
                open.status = Some(status);
                if open.for_person {
                    state.turn.note_person_s_effect();
                    return None;
                }
                let failed = (status >= 400).then(|| format!("{status} {}", open.label));
                drop(state);
                self.log_failure(&failed?);
            }
            "Network.responseReceivedExtraInfo" => self.on_headers(event.read()?),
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

    /// Marks cleared origins as unread when the request ends: the browser reports `Clear-Site-Data` before acting
    /// on it.
    pub(crate) fn reread_cleared(&self, ended: &OpenRequest) {
        for key in &ended.cleared {
            self.changes().mark_cookies();
            self.changes().mark_unread(key.clone(), Unread::all());
        }
    }

    fn on_sent(&self, session: &Session, mut about: NetworkEvent) {
        let is_with_agent = self.interceptor().is_with_agent();
        let is_scripted = matches!(&*about.kind, "Fetch" | "XHR") && about.request.url.starts_with("http");
        if matches!(&*about.kind, "Fetch" | "Ping") && about.request.url.starts_with("http") {
            self.changes().request_sent(&about.request_id);
        }
        let mut state = self.state();
        if is_scripted && state.network.intercepts_writes() {
            state.network.held.note(&about.request_id, Progress::Made);
        }
        if let Some(redirect) = about.redirect_response.take() {
            state.request_log.redirected(&about.request_id, redirect);
        }
        let is_person_s_redirect = state.network.open.get(&about.request_id).is_some_and(|it| it.for_person);
        let for_person = !is_with_agent || is_person_s_redirect;
        if !for_person {
            state.request_log.sent(session, &mut about);
        }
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
        let earlier = state.network.open.remove(&about.request_id).unwrap_or_default();
        let open = OpenRequest {
            label: format!("{method} {url}"),
            is_worker_script: about.kind == "Script" && about.loader_id.is_empty(),
            loader: about.loader_id,
            posted: method != "GET",
            status: None,
            error: None,
            for_person,
            ..earlier
        };
        state.network.open.insert(about.request_id, open);
    }

    fn on_ended(&self, NetworkEvent { request_id, error_text, canceled, .. }: NetworkEvent) {
        let failed = self.update(|state| {
            state.settle.code_arrived(&request_id);
            state.network.held.note(&request_id, Progress::Decided);
            state.request_log.ended(&request_id, &error_text);
            let mut open = state.network.open.remove(&request_id)?;
            self.reread_cleared(&open);
            let failed = !error_text.is_empty() && !canceled && open.status.is_none_or(|status| status < 400);
            if open.for_person && error_text.is_empty() {
                state.turn.note_person_s_effect();
            }
            let line = (failed && !open.for_person).then(|| format!("{error_text} {}", open.label));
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

    fn on_response(self: &Arc<Self>, session: &Session, about: NetworkEvent) {
        let header = |name: &str| {
            let found = about.response_headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| header.value.to_lowercase()).unwrap_or_default()
        };
        if let Some(charset) = charset::named(&header("content-type"), "charset=") {
            self.state().downloads.last_charset = Some((about.request.url.clone(), charset));
        }
        let is_pdf =
            about.response_status_code == Some(200) && header("content-type").starts_with("application/pdf");
        if !is_pdf || header("content-disposition").starts_with("attachment") {
            return session.post(ContinueRequestParams::new(about.request_id));
        }
        let too_large =
            header("content-length").parse().is_ok_and(|length: u64| length > pdf::MAX_FILE_BYTES);
        let NetworkEvent { request_id, frame_id, request, .. } = about;
        let (page, session) = (self.clone(), session.clone());
        tokio::spawn(async move {
            page.show_as_text(session, request_id, frame_id, request.url, too_large).await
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

pub(crate) fn page_of(request: String, html: &str) -> FulfillRequestParams {
    let headers = [("Content-Type", "text/html; charset=utf-8"), ("Cache-Control", "no-store")];
    FulfillRequestParams {
        response_headers: Some(headers.map(|(name, value)| HeaderEntry::new(name, value)).to_vec()),
        body: Some(BASE64_STANDARD.encode(html).into()),
        ..FulfillRequestParams::new(request, 200)
    }
}

impl State {
    pub(crate) fn auth_origin(&self) -> Option<Origin> {
        self.network.auth_origin.clone().filter(|_| self.location.status == Some(401))
    }
}

impl Page {
    /// The origin that asked for HTTP authentication instead of giving the document.
    pub fn auth_origin(&self) -> Option<Origin> {
        self.0.state().auth_origin()
    }

    /// Answers the next challenge from `origin`, and from nowhere else.
    pub fn offer_credentials(&self, origin: Origin, username: String, password: SecretString) {
        self.0.state().network.credentials = Some((origin, username, password));
    }
}
