//! Intercepts writes at the browser's level, so that a held one is not sent when its page closes.
//!
//! The browser lets a session's paused requests go as soon as that session ends, which it does when
//! a cross-site frame is removed or a popup closes. So writes also pass by the browser's own session,
//! where one that has not been sent on waits for the same decision. One that comes only after its
//! frame has ended can be judged by nobody, and is refused.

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
use super::page::NetworkEvent;

/// How long a refused write may still take to arrive here, if its page let go of it just before.
const ESCAPE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct BrowserInterceptor {
    session: Session,
    /// The writes that a page has paused, by the network id that both sessions know.
    writes: Mutex<HashMap<String, WriteState>>,
    /// The supervised frames whose session has just ended.
    ended_frames: Mutex<HashMap<String, Instant>>,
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
        Arc::new(Self { session, writes: Mutex::default(), ended_frames: Mutex::default() })
    }

    pub fn on_paused(&self, NetworkEvent { request_id, network_id, frame_id, request, .. }: NetworkEvent) {
        let is_orphan = || request.method != "GET" && self.ended_frames.lock().contains_key(&frame_id);
        let mut writes = self.writes.lock();
        match network_id.and_then(|write| writes.get_mut(&write)) {
            Some(WriteState::Undecided(waiting)) => *waiting = Some(request_id),
            Some(WriteState::Refused(_)) => self.fail(request_id),
            None if is_orphan() => self.fail(request_id),
            Some(WriteState::Passed(_)) | None => self.session.post(ContinueRequestParams::new(request_id)),
        }
    }

    pub fn on_frames_ended(&self, frames: impl IntoIterator<Item = String>) {
        let mut ended = self.ended_frames.lock();
        ended.retain(|_, at| at.elapsed() < ESCAPE_TIMEOUT);
        ended.extend(frames.into_iter().map(|frame| (frame, Instant::now())));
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
