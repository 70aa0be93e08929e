//! Keeps a page's latest requests as their events gave them. Nothing is parsed or redacted until they are read.

use std::collections::{HashMap, VecDeque};

use secrecy::{ExposeSecret, SecretString};
use serde_json::value::RawValue;
use tabherd_config::text::cut;
use tokio::time::Instant;

use super::requests::{NetworkEvent, Received};
use crate::browser::cdp::{Event, Session};
use crate::browser::page::bindings::payload;
use crate::browser::page::storage::access::SEED_PATH;
use crate::browser::{Page, Shared};
use crate::keep_latest;

/// The binding that the isolated script calls with the value of a secret field that is typed into.
pub(in crate::browser) const SECRET_BINDING: &str = "tabherdSecretTyped";
const MAX_REQUESTS: usize = 200;
const MAX_TYPED_SECRETS: usize = 200;
/// The limit on an address, and on a request's or a response's headers. Servers refuse less.
const MAX_PART_BYTES: usize = 32 << 10;
const MAX_EARLY_COOKIES: usize = 16;

#[derive(Default)]
pub struct RequestLog {
    pub requests: VecDeque<LoggedRequest>,
    /// How many there have been.
    pub count: u64,
    /// The highest number of one that has made room, and the same for those that are no `GET`.
    pub last_dropped: u64,
    pub last_dropped_write: u64,
    /// What was typed into secret fields, each with the count at that time.
    pub typed: VecDeque<(SecretString, u64)>,
    /// `Set-Cookie` lines that have overtaken their request's own event, with its id.
    early_cookies: VecDeque<(String, String)>,
}

/// One hop of a request.
#[derive(Clone)]
pub struct LoggedRequest {
    pub number: u64,
    pub sent_at: Instant,
    /// The id and the session under which the browser has its bodies. A redirect passes the id on.
    pub id: Option<String>,
    pub session: Session,
    pub kind: String,
    pub method: String,
    pub url: String,
    pub headers: HashMap<String, String>,
    /// `None` if it has one that was too large to come with the event.
    pub body: Option<String>,
    pub status: Option<u16>,
    pub response_headers: Option<Box<RawValue>>,
    pub set_cookies: String,
    /// `None` while it is under way, and empty if it ended well.
    pub error: Option<String>,
}

impl LoggedRequest {
    /// A script, a style, a picture or the like that has loaded, or that a filter list blocked.
    pub fn is_routine(&self) -> bool {
        matches!(&*self.kind, "Script" | "Stylesheet" | "Image" | "Font" | "Media" | "Manifest" | "Other")
            && self.status.is_none_or(|status| status < 400)
            && self.error.as_ref().is_none_or(|error| error.is_empty() || error.contains("BLOCKED_BY_CLIENT"))
    }
}

impl RequestLog {
    fn find(&mut self, id: &str) -> Option<&mut LoggedRequest> {
        self.requests.iter_mut().rfind(|request| request.id.as_deref() == Some(id))
    }

    /// Takes the headers and the body out of `about`.
    pub(super) fn sent(&mut self, session: &Session, about: &mut NetworkEvent) {
        let sent = &mut about.request;
        if !sent.url.starts_with("http") || sent.url.ends_with(SEED_PATH) {
            return;
        }
        if self.requests.len() == MAX_REQUESTS {
            let ended = || self.requests.iter().position(|request| request.error.is_some());
            let at =
                self.requests.iter().position(LoggedRequest::is_routine).or_else(ended).unwrap_or_default();
            if let Some(dropped) = self.requests.remove(at) {
                self.last_dropped = self.last_dropped.max(dropped.number);
                if dropped.method != "GET" {
                    self.last_dropped_write = self.last_dropped_write.max(dropped.number);
                }
            }
        }
        let (mut headers, mut bytes) = (std::mem::take(&mut sent.headers), 0);
        headers.retain(|name, value| {
            bytes += name.len() + value.len();
            bytes <= MAX_PART_BYTES
        });
        let early = self.early_cookies.iter().position(|(id, _)| *id == about.request_id);
        let early = early.and_then(|at| self.early_cookies.remove(at));
        self.count += 1;
        self.requests.push_back(LoggedRequest {
            number: self.count,
            sent_at: Instant::now(),
            id: Some(about.request_id.clone()),
            session: session.clone(),
            kind: about.kind.clone(),
            method: cut(&sent.method, 20).to_owned(),
            url: cut(&sent.url, MAX_PART_BYTES).to_owned(),
            headers,
            body: sent.post_data.take().or_else(|| (!sent.has_post_data).then(String::new)),
            status: None,
            response_headers: None,
            set_cookies: early.map(|(_, lines)| lines).unwrap_or_default(),
            error: None,
        });
    }

    /// A cross-site frame's document is answered in another `session` than it was requested in.
    pub(super) fn answered(&mut self, id: &str, session: Option<&Session>, response: Received) {
        let Some(request) = self.find(id) else { return };
        request.status = Some(response.status);
        request.response_headers = response.headers.filter(|headers| headers.get().len() <= MAX_PART_BYTES);
        session.into_iter().for_each(|session| request.session = session.clone());
    }

    pub(super) fn redirected(&mut self, id: &str, response: Received) {
        self.answered(id, None, response);
        self.find(id)
            .into_iter()
            .for_each(|request| (request.id, request.error) = (None, Some(String::new())));
    }

    pub(crate) fn set_cookies(&mut self, id: &str, lines: &str) {
        let lines = cut(lines, MAX_PART_BYTES).to_owned();
        if let Some(request) = self.find(id) {
            request.set_cookies = lines;
            return;
        }
        keep_latest(&mut self.early_cookies, (id.to_owned(), lines), MAX_EARLY_COOKIES);
    }

    pub(super) fn ended(&mut self, id: &str, error: &str) {
        self.find(id).into_iter().for_each(|request| request.error = Some(error.to_owned()));
    }
}

impl Shared {
    pub(crate) fn on_secret_typed(&self, event: Event<'_>) -> Option<()> {
        let (secret, log) = (payload::<SecretString>(event)?, &mut self.state().request_log);
        // The start of a password is an ordinary word too often, and no request can have carried it.
        log.typed.pop_back_if(|(last, count)| {
            *count == log.count && secret.expose_secret().starts_with(last.expose_secret())
        });
        keep_latest(&mut log.typed, (secret, log.count), MAX_TYPED_SECRETS);
        Some(())
    }
}

impl Page {
    /// For a page that goes to another owner.
    pub fn forget_logs(&self) {
        let mut state = self.0.state();
        state.request_log.requests.clear();
        state.logs.forget();
    }
}
