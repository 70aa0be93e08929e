//! Pauses a page's requests, and those of the workers that serve it, until its interceptor has decided.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{self, FailRequestParams, RequestPattern};
use chromiumoxide_cdp::cdp::browser_protocol::network::{
    ErrorReason, ResourceType, SetBypassServiceWorkerParams,
};
use tabherd_config::Origin;
use tokio::time::Instant;
use url::Url;

use super::held::{DECISION_TIMEOUT, Lifetime, PAUSE_TIMEOUT, Pause, Paused, Progress, StopLoading};
use super::requests::{NetworkEvent, Sent, page_of};
use super::sockets::intercept_messages;
use crate::browser::browser_interceptor::PausedRequest;
use crate::browser::cdp::Session;
use crate::browser::page::storage::access::SEED_PATH;
use crate::browser::page::{Ownership, State};
use crate::browser::{InterceptDecision, Interception, Request, RequestKind, Shared};

/// A longer body counts as one that cannot be seen, which bounds the work of judging it.
const MAX_BODY_BYTES: usize = 256 << 10;
/// What a page sends as it unloads is paused within this time of the next page's arrival.
const UNLOAD_WINDOW: Duration = Duration::from_secs(3);

/// How surely a worker's request is made for a page: by its address, its worker's origin, and the page's last input.
pub(crate) type Claim = (bool, bool, Option<Instant>);

impl Shared {
    pub(crate) fn intercept(&self, session: &Session) {
        let interception = self.state().network.interception;
        let patterns = Some(patterns_for(interception));
        session.post(fetch::EnableParams { patterns, handle_auth_requests: Some(true) });
        session.post(SetBypassServiceWorkerParams::new(self.bypasses_service_workers()));
        if interception > Interception::Documents {
            intercept_messages(session, self.ownership != Ownership::Own);
        }
    }

    /// In a person's browser a service worker's requests cannot be told from those for their own tabs.
    pub(crate) fn bypasses_service_workers(&self) -> bool {
        self.ownership != Ownership::Own && self.state().network.intercepts_writes()
    }

    /// Widens what is intercepted. It never narrows, since an earlier document may still be sending.
    pub(crate) fn intercept_at_least(&self, interception: Interception) {
        if interception > self.state().network.interception {
            self.state().network.interception = interception;
            self.context.browser.start_interceptor();
            let sessions = self.state().frames.sessions();
            sessions.iter().for_each(|session| self.intercept(session));
        }
    }

    /// The frames that may still send a write which has to be judged.
    pub(crate) fn supervised_frames(&self) -> Vec<String> {
        let state = self.state();
        let ids = state.frames.iter().map(|frame| &*frame.id).chain(state.frames.just_ended());
        ids.filter(|_| state.network.intercepts_writes()).map(str::to_owned).collect()
    }

    /// Whether a write is this page's to judge, although none of its sessions is known to have paused it.
    pub(crate) fn has_missed(&self, about: &NetworkEvent) -> bool {
        let state = self.state();
        // The write can come before the news that its frame has ended. Without a network id, a live frame's has been judged.
        let is_live = about.network_id.is_some() && state.frames.get(&about.frame_id).is_some();
        state.network.intercepts_writes()
            && (is_live || state.frames.just_ended().any(|id| id == about.frame_id))
    }

    /// `None` if the worker, which runs at `origin`, is in another context.
    pub(crate) fn claim(&self, context: &str, origin: Option<&Origin>, sent: Option<&Sent>) -> Option<Claim> {
        self.context.id.as_ref().filter(|id| id.as_ref() == context)?;
        let state = self.state();
        let is_from_here = |sent: &Sent| {
            is_awaited(&state, sent)
                || state.frames.iter().any(|frame| sent.header("referer") == frame.url.split('#').next())
        };
        let shows_origin =
            state.frames.iter().any(|frame| Origin::of_address(&frame.origin).as_ref() == origin);
        Some((sent.is_some_and(is_from_here), shows_origin, state.network.last_input))
    }

    /// `worker` is the address of the shared or service worker that makes the request, if one does.
    pub(crate) fn on_paused(self: &Arc<Self>, session: &Session, about: NetworkEvent, worker: Option<&str>) {
        if self.answer_from_mock(session, &about, worker) {
            return;
        }
        let NetworkEvent {
            request_id: id,
            network_id,
            frame_id,
            kind,
            request: sent,
            redirected_request_id,
            ..
        } = about;
        let Ok(url) = Url::parse(&sent.url) else {
            return session.post(FailRequestParams::new(id, ErrorReason::Aborted));
        };
        if kind == "Document" {
            self.note_document_request(&id, &sent.url, redirected_request_id.as_deref());
        }
        let mut state = self.state();
        if worker.is_some() && state.overrides.emulation.offline {
            return session.post(FailRequestParams::new(id, ErrorReason::InternetDisconnected));
        }
        let is_by_worker = worker.is_some() && is_awaited(&state, &sent);
        let is_main = is_by_worker || kind == "Document" && frame_id == self.target;
        if !is_main && url.path() == SEED_PATH && state.location.url.ends_with(SEED_PATH) {
            return session.post(page_of(id, ""));
        }
        let network = &mut state.network;
        if let Some(html) = network.next_document.take_if(|_| is_main) {
            network.document_check.origin = Origin::of(&url);
            let session = session.clone();
            tokio::spawn(crate::blocking_if_large(html.len(), move || session.post(page_of(id, &html))));
            return;
        }
        if is_main {
            network.last_document = Some(url.to_string());
            network.documents_requested += 1;
        }
        let redirected = redirected_request_id.is_some();
        let is_typed = is_main
            && (std::mem::take(&mut network.typed_navigation)
                || redirected && network.typed_request == redirected_request_id);
        if is_typed {
            network.typed_request = Some(id.clone());
        }
        let kind = match &*kind {
            _ if is_typed => RequestKind::TypedNavigation,
            _ if is_main => RequestKind::PageNavigation,
            "Document" => RequestKind::Frame,
            _ => RequestKind::Resource(kind),
        };
        let frame = state.frames.get(if is_main { &self.target } else { &frame_id });
        let revisit = frame.is_some_and(|frame| frame.revisiting);
        let in_frame = frame.map(|frame| &*frame.url).filter(|url| url.starts_with("http"));
        let left = page_left(&state, &kind, &sent);
        let source =
            left.or(worker.filter(|_| !is_main)).or(in_frame).unwrap_or(&state.location.url).to_owned();
        let document = state.location.document - u64::from(left.is_some());
        let lifetime = match state.frames.main().is_some_and(|main| main.is_fetching()) {
            _ if kind.is_document() => Lifetime::EndsWithDocument,
            _ if left.is_some() || worker.is_some() || is_beacon(&kind) => Lifetime::OutlivesDocument,
            true => Lifetime::Unknown,
            false => Lifetime::EndsWithDocument,
        };
        drop(state);
        self.changed.notify_waiters();

        // An aborted document leaves the page as it was; any other failure would show an error page.
        let refusal = if kind.is_document() { ErrorReason::Aborted } else { ErrorReason::BlockedByClient };
        let may_write = worker.is_none() && sent.may_write();
        let write = self.context.browser.interceptor.get().zip(network_id.clone()).filter(|_| may_write);
        let pause = Pause::Http(PausedRequest::new(session, id, refusal, write));
        let Sent { method, post_data, has_post_data, headers, .. } = sent;
        let body = post_data
            .or_else(|| (!has_post_data).then(String::new))
            .filter(|body| body.len() <= MAX_BODY_BYTES)
            .map(Arc::from);
        let headers = headers.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
        let frame_id = if is_main { &self.target } else { &frame_id };
        let storage_key = kind.is_document().then(|| self.storage_key(frame_id, url.as_str())).flatten();
        let request =
            Request { url, method, kind, body, document, headers, source, redirected, revisit, storage_key };
        let worker_navigation = StopLoading(is_by_worker.then(|| self.session.clone()));
        self.submit(Paused { request, lifetime, network_id, worker_navigation, pause });
    }

    /// Asks the interceptor now, so that it sees requests in their order, and acts on its answer later.
    pub(super) fn submit(self: &Arc<Self>, paused: Paused) {
        let (page, decision) = (self.clone(), self.interceptor().decide(&paused.request));
        let is_navigation = paused.request.kind == RequestKind::PageNavigation;
        let network_id = paused.network_id.clone().filter(|_| !paused.request.kind.is_document());
        network_id.iter().for_each(|id| self.state().network.held.note(id, Progress::Paused));
        tokio::spawn(async move {
            if is_navigation {
                page.until_earlier_requests_decided().await;
            }
            page.act_on(decision.await, paused);
            network_id.inspect(|id| page.update(|state| state.network.held.note(id, Progress::Decided)));
        });
    }

    async fn until_earlier_requests_decided(&self) {
        let latest = Instant::now() + DECISION_TIMEOUT;
        let is_done = |state: &State| (!state.network.held.may_grow()).then_some(());
        // A request that is never paused wakes no one when its time is up.
        while Instant::now() < latest && self.until(Instant::now() + PAUSE_TIMEOUT, is_done).await == Ok(None)
        {
        }
    }

    fn act_on(&self, decision: InterceptDecision, mut paused: Paused) {
        if let InterceptDecision::Allow | InterceptDecision::Overtake = decision {
            return self.continue_in_turn(paused, decision == InterceptDecision::Overtake);
        }
        match &paused.pause {
            Pause::Message(message) if decision != InterceptDecision::Block => message.hold(),
            _ if decision == InterceptDecision::Hold => {}
            _ => {
                (paused.worker_navigation, paused.pause) = (StopLoading(None), Pause::Over);
                self.update(|state| {
                    state.network.documents_abandoned += u64::from(paused.request.kind.is_main_document())
                });
            }
        }
        if decision != InterceptDecision::Block {
            self.update(|state| state.network.held.push(paused));
            self.interceptor().notify_changed();
        }
    }

    /// Continues an allowed request, once it would not take the page away from under a held one.
    pub(super) fn continue_in_turn(&self, paused: Paused, overtake: bool) {
        let next = self.state().network.held.queue_navigation(paused);
        match next {
            Some(paused) => self.continue_request(paused, overtake),
            None => self.changed.notify_waiters(),
        }
    }

    pub(super) fn continue_request(
        &self,
        Paused { request, mut worker_navigation, pause, .. }: Paused,
        overtake: bool,
    ) {
        let is_by_worker = worker_navigation.0.take().is_some();
        if request.kind.is_document() {
            self.track_resources(request.storage_key.clone());
            self.intercept_at_least(self.interceptor().interception(&request.url));
        }
        if request.kind.is_main_document() {
            self.state().network.document_check.origin = Origin::of(&request.url);
        }
        match pause {
            // A document's headers are looked at too, since it may be a PDF.
            Pause::Http(paused) => {
                paused.continue_request((request.kind.is_document() && !is_by_worker).then_some(true))
            }
            Pause::Message(message) => message.send(overtake),
            Pause::Over => {}
        }
    }
}

fn patterns_for(interception: Interception) -> Vec<RequestPattern> {
    use ResourceType::{Document, EventSource, Fetch, Image, Other, Ping, Script, Xhr};
    let pattern = |(kind, url): (ResourceType, &str)| RequestPattern {
        resource_type: Some(kind),
        url_pattern: Some(url.to_owned()),
        request_stage: None,
    };
    match interception {
        // A shared worker's script is `Other`. Once that has come, it is too late to intercept the worker's requests.
        Interception::Documents => [Document, Other].map(|kind| pattern((kind, "*"))).into(),
        // A picture or a script acts only by its query. That of a script mostly holds a version alone.
        Interception::Writes => [Document, Xhr, Fetch, Ping, EventSource, Other]
            .map(|kind| (kind, "*"))
            .into_iter()
            .chain([(Image, r"*\?*"), (Script, r"*\?*&*")])
            .map(pattern)
            .collect(),
        Interception::All => vec![RequestPattern::default()],
    }
}

fn is_beacon(kind: &RequestKind) -> bool {
    matches!(kind, RequestKind::Resource(kind) if kind == "Ping")
}

/// Whether it is for the document that the tab is going to.
fn is_awaited(state: &State, sent: &Sent) -> bool {
    state
        .frames
        .main()
        .is_some_and(|main| main.is_fetching() && main.destination.split('#').next() == Some(&sent.url))
}

/// The address of the document that has just been left, if that sent this request as it unloaded.
fn page_left<'a>(state: &'a State, kind: &RequestKind, sent: &Sent) -> Option<&'a str> {
    let (left, when) = state.network.left.as_ref().filter(|_| sent.method != "GET" && !kind.is_document())?;
    let is_from = |page: &str| sent.header("referer").is_some_and(|referrer| page.starts_with(referrer));
    let is_from_it = is_from(left) && (is_beacon(kind) || !is_from(&state.location.url));
    (is_from_it && when.elapsed() < UNLOAD_WINDOW).then_some(left)
}
