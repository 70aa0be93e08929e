//! Intercepts writes at the browser's level, so that a held one is not sent when its page closes.
//!
//! The browser lets a session's paused requests go as soon as that session ends, which it does when
//! a cross-site frame is removed or a popup closes. So writes also pass by the browser's own session,
//! where one that has not been sent on waits for the same decision. One that its own session
//! never paused goes to the page that had the frame, or is refused if that is gone too.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    self, ContinueRequestParams, FailRequestParams, RequestPattern,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::{ErrorReason, ResourceType};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::cdp::Session;
use super::page::{NetworkEvent, Shared};

/// How long a write may still take to arrive here, after its frame or its page has let go of it.
pub const ESCAPE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct BrowserInterceptor {
    session: Session,
    /// The writes that a page has paused, by the network id that both sessions know.
    writes: Mutex<HashMap<String, WriteState>>,
    /// The frames of the supervised pages that have just closed.
    closed_frames: Mutex<HashMap<String, Instant>>,
}

enum WriteState {
    /// Holds its request id in this session, once its page has let go of it.
    Undecided(Option<String>),
    Passed(Instant),
    Refused(Instant),
}

impl BrowserInterceptor {
    /// Starts intercepting, for the documents that load from now on.
    pub fn start(session: Session) -> Arc<Self> {
        let pattern = |kind| RequestPattern { resource_type: Some(kind), ..RequestPattern::default() };
        let patterns =
            [ResourceType::Document, ResourceType::Xhr, ResourceType::Fetch, ResourceType::Ping].map(pattern);
        session.post(fetch::EnableParams { patterns: Some(patterns.to_vec()), handle_auth_requests: None });
        Arc::new(Self { session, writes: Mutex::default(), closed_frames: Mutex::default() })
    }

    pub fn on_paused(&self, about: NetworkEvent, pages: impl FnOnce() -> Vec<Arc<Shared>>) {
        let mut writes = self.writes.lock();
        match about.network_id.as_ref().and_then(|write| writes.get_mut(write)) {
            Some(WriteState::Undecided(waiting)) => return *waiting = Some(about.request_id),
            Some(WriteState::Refused(_)) => return self.fail(about.request_id),
            Some(WriteState::Passed(_)) => {
                return self.session.post(ContinueRequestParams::new(about.request_id));
            }
            None => drop(writes),
        }
        // Fetching a document ends with its frame.
        if !about.request.may_write() || about.request.method == "GET" && about.kind == "Document" {
            return self.session.post(ContinueRequestParams::new(about.request_id));
        }
        if self.closed_frames.lock().contains_key(&about.frame_id) {
            return self.fail(about.request_id);
        }
        match pages().into_iter().find(|page| page.has_missed(&about)) {
            Some(page) if page.loss().is_some() => self.fail(about.request_id),
            Some(page) => page.on_paused(&self.session, about, None),
            None => self.session.post(ContinueRequestParams::new(about.request_id)),
        }
    }

    pub fn on_page_closed(&self, frames: Vec<String>) {
        let mut closed = self.closed_frames.lock();
        closed.retain(|_, at| at.elapsed() < ESCAPE_TIMEOUT);
        closed.extend(frames.into_iter().map(|frame| (frame, Instant::now())));
    }

    fn fail(&self, id: String) {
        self.session.post(FailRequestParams::new(id, ErrorReason::Aborted));
    }

    /// Gives the write's id in this session, if it waits here.
    fn decide(&self, write: String, decided: WriteState) -> Option<String> {
        let mut writes = self.writes.lock();
        writes.retain(|_, state| match state {
            WriteState::Undecided(_) => true,
            WriteState::Passed(at) | WriteState::Refused(at) => at.elapsed() < ESCAPE_TIMEOUT,
        });
        match writes.insert(write, decided)? {
            WriteState::Undecided(waiting) => waiting,
            _ => None,
        }
    }

    fn pass(&self, write: String) {
        if let Some(waiting) = self.decide(write, WriteState::Passed(Instant::now())) {
            self.session.post(ContinueRequestParams::new(waiting));
        }
    }

    fn refuse(&self, write: String) {
        if let Some(waiting) = self.decide(write, WriteState::Refused(Instant::now())) {
            self.fail(waiting);
        }
    }
}

/// A request that a page's session has paused. Dropping it refuses the request.
pub struct PausedRequest {
    session: Session,
    /// `None` once the request has been continued.
    id: Option<String>,
    refusal: ErrorReason,
    write: Option<(Arc<BrowserInterceptor>, String)>,
}

impl PausedRequest {
    pub fn new(
        session: &Session,
        id: String,
        refusal: ErrorReason,
        write: Option<(&Arc<BrowserInterceptor>, String)>,
    ) -> Self {
        let write = write.map(|(interceptor, write)| {
            interceptor.writes.lock().insert(write.clone(), WriteState::Undecided(None));
            (interceptor.clone(), write)
        });
        Self { session: session.clone(), id: Some(id), refusal, write }
    }

    pub fn continue_request(mut self, intercept_response: Option<bool>) {
        if let Some((interceptor, write)) = self.write.take() {
            interceptor.pass(write);
        }
        if let Some(id) = self.id.take() {
            self.session.post(ContinueRequestParams { intercept_response, ..ContinueRequestParams::new(id) });
        }
    }
}

impl Drop for PausedRequest {
    fn drop(&mut self) {
        if let Some((interceptor, write)) = self.write.take() {
            interceptor.refuse(write);
        }
        if let Some(id) = self.id.take() {
            self.session.post(FailRequestParams::new(id, self.refusal.clone()));
        }
    }
}
