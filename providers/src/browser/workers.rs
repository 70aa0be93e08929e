//! Shared and service workers. They belong to no page, so what they send is put to the page that they
//! most likely serve.

use std::collections::HashMap;
use std::sync::Arc;

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{ContinueRequestParams, FailRequestParams};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use tabherd_config::Origin;

use super::cdp::{Event, Session};
use super::page::{NetworkEvent, Sent};
use super::{Shared, TargetInfo};

#[derive(Default)]
pub(super) struct Workers {
    by_target: HashMap<String, Arc<Worker>>,
    by_session: HashMap<String, Arc<Worker>>,
}

pub(super) struct Worker {
    url: String,
    context: String,
}

impl Workers {
    pub fn add(&mut self, target: &TargetInfo) {
        let worker = Worker { url: target.url.clone(), context: target.browser_context_id.clone() };
        self.by_target.insert(target.target_id.clone(), Arc::new(worker));
    }

    pub fn attach(&mut self, target: &str, session: &str) {
        self.by_session.extend(self.by_target.get(target).map(|worker| (session.to_owned(), worker.clone())));
    }

    pub fn remove(&mut self, target: &str) {
        if let Some(gone) = self.by_target.remove(target) {
            self.by_session.retain(|_, worker| !Arc::ptr_eq(worker, &gone));
        }
    }

    /// A worker's requests give its target as their frame.
    pub fn of_request(&self, request: &NetworkEvent) -> Option<Arc<Worker>> {
        self.by_target.get(&request.frame_id).cloned()
    }

    pub fn of_session(&self, session: &Session) -> Option<Arc<Worker>> {
        self.by_session.get(&*session.id).cloned()
    }
}

impl Worker {
    fn page(&self, pages: Vec<Arc<Shared>>, sent: Option<&Sent>) -> Option<Arc<Shared>> {
        let origin = Origin::of_address(&self.url);
        let claims = pages
            .into_iter()
            .filter_map(|page| Some((page.claim(&self.context, origin.as_ref(), sent)?, page)));
        claims.max_by_key(|(claim, _)| *claim).map(|(_, page)| page)
    }

    /// With no page left there is nobody to ask, so it may only read.
    pub fn on_paused(&self, pages: Vec<Arc<Shared>>, session: &Session, about: NetworkEvent) {
        match self.page(pages, Some(&about.request)) {
            Some(page) => page.on_paused(session, about, Some(&self.url)),
            None if about.request.method == "GET" => {
                session.post(ContinueRequestParams::new(about.request_id))
            }
            None => session.post(FailRequestParams::new(about.request_id, ErrorReason::Aborted)),
        }
    }

    pub fn on_socket_message(&self, pages: Vec<Arc<Shared>>, session: &Session, event: Event<'_>) {
        self.page(pages, None).and_then(|page| page.on_socket_message(session, event));
    }
}
