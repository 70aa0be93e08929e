//! Intercepts writes at the browser's level, so that a held one is not sent when its page closes.
//!
//! The browser lets a session's paused requests go as soon as that session ends, which it does when
//! a cross-site frame is removed or a popup closes. So writes also pass by the browser's own session,
//! where one that has not been sent on waits for the same decision.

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
}

enum WriteState {
    /// Holds its request id in this session, once its page has let go of it.
    Undecided(Option<String>),
    Refused(Instant),
}

impl BrowserInterceptor {
    /// Starts intercepting, for the documents that load from now on.
    pub fn start(session: Session) -> Arc<Self> {
        let pattern = |kind| RequestPattern { resource_type: Some(kind), ..RequestPattern::default() };
        let patterns =
            [ResourceType::Document, ResourceType::Xhr, ResourceType::Fetch, ResourceType::Ping].map(pattern);
        session.post(fetch::EnableParams { patterns: Some(patterns.to_vec()), handle_auth_requests: None });
        Arc::new(Self { session, writes: Mutex::default() })
    }

    pub fn on_paused(&self, NetworkEvent { request_id, network_id, .. }: NetworkEvent) {
        let mut writes = self.writes.lock();
        match network_id.and_then(|write| writes.get_mut(&write)) {
            Some(WriteState::Undecided(waiting)) => *waiting = Some(request_id),
            Some(WriteState::Refused(_)) => self.fail(request_id),
            None => self.session.post(ContinueRequestParams::new(request_id)),
        }
    }

    fn fail(&self, id: String) {
        self.session.post(FailRequestParams::new(id, ErrorReason::Aborted));
    }

    fn pass(&self, write: &str) {
        if let Some(WriteState::Undecided(Some(waiting))) = self.writes.lock().remove(write) {
            self.session.post(ContinueRequestParams::new(waiting));
        }
    }

    fn refuse(&self, write: String) {
        let mut writes = self.writes.lock();
        writes.retain(|_, fate| !matches!(fate, WriteState::Refused(at) if at.elapsed() > ESCAPE_TIMEOUT));
        if let Some(WriteState::Undecided(Some(waiting))) =
            writes.insert(write, WriteState::Refused(Instant::now()))
        {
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
            interceptor.pass(&write);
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
