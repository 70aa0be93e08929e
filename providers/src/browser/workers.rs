//! Shared and service workers. They belong to no page, so what they send is put to the page that they
//! most likely serve.

use std::collections::HashMap;
use std::sync::Arc;

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{ContinueRequestParams, FailRequestParams};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use chromiumoxide_cdp::cdp::js_protocol::debugger::SetInstrumentationBreakpointInstrumentation::BeforeScriptExecution;
use chromiumoxide_cdp::cdp::js_protocol::debugger::{self, SetInstrumentationBreakpointParams};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{AddBindingParams, EvaluateParams};
use serde::Deserialize;
use tabherd_config::Origin;

use super::cdp::{Event, Session};
use super::page::{NetworkEvent, Sent};
use super::script::{FILE_WRITE_BINDING, FILE_WRITE_HOOK};
use super::state::StorageKind;
use super::{BrowserContext, Shared, TargetInfo, Unread};

/// Has a worker that is about to start wait before its script, which `Debugger.paused` tells. That is the moment to add
/// hooks: any earlier, its scope lacks most of what they wrap.
pub(super) fn pause_before_script(worker: &Session) {
    worker.post(debugger::EnableParams::default());
    worker.post(SetInstrumentationBreakpointParams::new(BeforeScriptExecution));
}

/// Ends that wait once the scripts that were posted have run, since the command would overtake them.
pub(super) fn resume_after_hooks(worker: &Session) {
    let (hooked, worker) = (worker.send(EvaluateParams::new("0")), worker.clone());
    tokio::spawn(async move {
        drop(hooked.await);
        worker.post(debugger::DisableParams {});
    });
}

/// Has a worker report its writes to files.
pub(super) fn watch_file_writes(worker: &Session) {
    worker.post(AddBindingParams::new(&*FILE_WRITE_BINDING));
    worker.post(EvaluateParams::new(&*FILE_WRITE_HOOK));
}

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
    pub fn add(&mut self, target: &TargetInfo, session: &str) {
        let worker = Arc::new(Worker { url: target.url.clone(), context: target.browser_context_id.clone() });
        self.by_session.insert(session.to_owned(), worker.clone());
        self.by_target.insert(target.target_id.clone(), worker);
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
    fn context(&self, pages: Vec<Arc<Shared>>) -> Option<Arc<BrowserContext>> {
        let mut contexts = pages.into_iter().map(|page| page.context.clone());
        contexts.find(|context| context.id.as_ref().is_some_and(|id| *id.as_ref() == self.context))
    }

    pub fn on_start(&self, pages: Vec<Arc<Shared>>) {
        self.context(pages).inspect(|context| context.changes.worker_started(Origin::of_address(&self.url)));
    }

    /// Sends a request on once a `Clear-Site-Data` in its answer would be noticed. The worker's own origin is followed
    /// already, and another site's header reaches only what is kept apart for this site.
    pub fn on_request(&self, pages: Vec<Arc<Shared>>, session: &Session, about: NetworkEvent) {
        let is_sibling = |origin: &Origin| {
            Origin::of_address(&self.url).is_some_and(|own| own != *origin && own.same_site(origin))
        };
        let sibling = Origin::of_address(&about.request.url).filter(is_sibling);
        let (context, session) = (self.context(pages), session.clone());
        tokio::spawn(async move {
            if let Some((context, sibling)) = context.zip(sibling) {
                context.watch_for_clearing(sibling.into()).await;
            }
            session.post(ContinueRequestParams::new(about.request_id));
        });
    }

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
            None if about.request.may_write() => {
                session.post(FailRequestParams::new(about.request_id, ErrorReason::Aborted))
            }
            None => session.post(ContinueRequestParams::new(about.request_id)),
        }
    }

    /// The worker does not know under which site it runs, nor which file it was. A document that observes the files does.
    fn on_file_write(&self, pages: Vec<Arc<Shared>>) -> Option<()> {
        let (context, origin) = (self.context(pages)?, Origin::of_address(&self.url)?);
        for key in context.changes.visited_keys_of(&origin) {
            if context.pages().iter().any(|page| page.observes_files_of(&key)) {
                // That document may go before it has reported.
                context
                    .changes
                    .mark_unread(key, Unread { local: false, kinds: StorageKind::WITH_FILES.into() });
            } else {
                context.changes.mark_files(key);
            }
        }
        Some(())
    }

    pub fn on_binding(&self, pages: Vec<Arc<Shared>>, session: &Session, event: Event<'_>) {
        #[derive(Deserialize)]
        struct Called {
            name: String,
        }
        if event.read::<Called>().is_some_and(|called| called.name == *FILE_WRITE_BINDING) {
            self.on_file_write(pages);
            return;
        }
        self.page(pages, None).and_then(|page| page.on_socket_message(session, event));
    }
}
