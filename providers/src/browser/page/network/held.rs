//! The requests and socket messages that wait for a person.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::StopLoadingParams;
use tokio::time::Instant;

use super::sockets::PausedMessage;
use crate::browser::browser_interceptor::PausedRequest;
use crate::browser::cdp::Session;
use crate::browser::{Page, Request, RequestKind};

/// Past either of these a page's requests are refused.
const MAX_HELD_REQUESTS: usize = 256;
const MAX_HELD_BYTES: usize = 8 << 20;
/// A request that has not been paused this long after the page made it never will be, as when a service worker has it.
pub const PAUSE_TIMEOUT: Duration = Duration::from_secs(1);
/// A decision may wait for a look-up or for the store.
pub const DECISION_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping it refuses the request.
pub struct Paused {
    pub request: Request,
    pub lifetime: Lifetime,
    /// What the browser's network events call it.
    pub network_id: Option<String>,
    /// It comes before `pause`, so that it is dropped first.
    pub worker_navigation: StopLoading,
    pub pause: Pause,
}

/// Whether the browser would still send a request once its document is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    EndsWithDocument,
    /// It was made as the document was leaving, and the browser does not say whether with `keepalive`.
    Unknown,
    OutlivesDocument,
}

pub enum Pause {
    Http(PausedRequest),
    Message(PausedMessage),
    /// It has been refused, and is only listed.
    Over,
}

/// Stops the navigation of this session when it is dropped. A service worker whose request is refused
/// would show an error page instead.
pub struct StopLoading(pub Option<Session>);

impl Drop for StopLoading {
    fn drop(&mut self) {
        self.0.iter().for_each(|session| session.post(StopLoadingParams {}));
    }
}

#[derive(Default)]
pub struct HeldRequests {
    requests: Vec<Paused>,
    /// The page's own way to its next document. It is allowed, but leaving would drop what is held.
    navigation: Option<Paused>,
    /// How far each recent request has come, and until when that counts. A navigation can be paused before a request that
    /// was made ahead of it.
    recent: HashMap<String, (Progress, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Made,
    Paused,
    Decided,
}

impl HeldRequests {
    pub fn push(&mut self, paused: Paused) {
        let bytes: usize =
            self.requests.iter().filter_map(|held| held.request.body.as_deref()).map(str::len).sum();
        if self.requests.len() < MAX_HELD_REQUESTS && bytes < MAX_HELD_BYTES {
            self.requests.push(paused);
        }
    }

    pub fn note(&mut self, id: &str, progress: Progress) {
        // The news that it was made can come last.
        if progress == Progress::Made && self.recent.contains_key(id) {
            return;
        }
        let now = Instant::now();
        if self.recent.len() == self.recent.capacity() {
            self.recent.retain(|_, (_, until)| now < *until);
        }
        let lasts = if progress == Progress::Paused { DECISION_TIMEOUT } else { PAUSE_TIMEOUT };
        self.recent.insert(id.to_owned(), (progress, now + lasts));
    }

    /// Whether a request that the page has made may yet be added.
    pub fn may_grow(&self) -> bool {
        self.recent
            .values()
            .any(|(progress, until)| *progress != Progress::Decided && Instant::now() < *until)
    }

    /// Gives an allowed request back, unless it is a navigation that must wait behind the held ones.
    pub fn queue_navigation(&mut self, paused: Paused) -> Option<Paused> {
        let would_be_lost =
            |held: &Paused| held.lifetime != Lifetime::OutlivesDocument && !matches!(held.pause, Pause::Over);
        if paused.request.kind != RequestKind::PageNavigation
            || self.requests.iter().any(|held| held.request.kind.is_main_document())
            || !self.requests.iter().any(would_be_lost)
        {
            return Some(paused);
        }
        self.navigation = Some(paused);
        None
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.iter().map(|held| held.request.clone()).collect()
    }

    pub fn any(&self) -> bool {
        !self.requests.is_empty()
    }

    /// The browser holds back all messages to a page while its next document is being fetched.
    pub fn blocks_the_page(&self) -> bool {
        let is_fetching =
            |held: &Paused| held.request.kind.is_main_document() && !matches!(held.pause, Pause::Over);
        self.requests.iter().chain(&self.navigation).any(is_fetching)
    }

    pub fn leave_document(&mut self) {
        self.requests.retain(|held| held.lifetime != Lifetime::EndsWithDocument);
        self.recent.clear();
        self.navigation = None;
    }
}

impl Page {
    pub fn holds_requests(&self) -> bool {
        self.0.state().network.held.any()
    }

    /// Sends the held requests that `allowed` picks, by their place and themselves. Settling then waits
    /// for their answers.
    pub async fn release(&self, mut allowed: impl FnMut(usize, &Request) -> bool) {
        if !self.0.state().settle.is_active() {
            let _blocked_by_its_own_request = self.begin().await;
        }
        let held = self.0.update(|state| {
            state.settle.begin();
            state.input.sent.add();
            std::mem::take(&mut state.network.held.requests)
        });
        let mut kept = Vec::new();
        for (place, paused) in held.into_iter().enumerate() {
            match allowed(place, &paused.request) {
                true => self.0.continue_request(paused, false),
                false => kept.push(paused),
            }
        }
        self.0.update(|state| drop(state.network.held.requests.splice(..0, kept)));
        self.continue_navigation();
    }

    pub fn drop_held(&self) {
        self.0.update(|state| state.network.held.requests.clear());
        self.continue_navigation();
    }

    fn continue_navigation(&self) {
        let navigation = self.0.update(|state| state.network.held.navigation.take());
        navigation.into_iter().for_each(|paused| self.0.continue_in_turn(paused, false));
    }
}
