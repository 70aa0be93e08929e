//! Decides on a tab's requests before they leave: the site policy on every hop, frame and popup,
//! approval for the writes that input causes, and the filter lists.

mod attribution;
mod deed;
mod replay;
mod site_policy;
mod writes;

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use tabherd_config::{Origin, Scrubber, ToolError};
use tabherd_policy::{self as policy, Action, Verdict};
use tabherd_providers::blocking_if_large;
use tabherd_providers::browser::{
    InterceptDecision, Interception, Request, RequestInterceptor, RequestKind, StorageKey,
};
use url::Url;

pub(crate) use self::attribution::WriteAttribution;
use self::attribution::{Cause, RecentDeeds};
pub(super) use self::deed::{AllowedBy, Input, InputKind, Permit};
pub use self::replay::ApprovedGets;
pub(super) use self::site_policy::TabPolicy;
use self::writes::PendingWrite;
pub(super) use self::writes::can_wait;
use super::{Checkpoint, TabRef};
use crate::profile::ContextLease;

const FILTER_LOAD_TIMEOUT: Duration = Duration::from_millis(500);
const MUTED_NOTE: &str = "what the page tried to send as its fields were put back was blocked; fill a field again if the page should react to it";

#[derive(Clone)]
pub(super) struct TabInterceptor {
    tab: TabRef,
    lease: Weak<ContextLease>,
    attribution: Arc<Mutex<WriteAttribution>>,
    navigation: Arc<Mutex<NavigationState>>,
}

#[derive(Default)]
pub(super) struct NavigationState {
    /// The tab is going back to where it was, which is an arrival and never asks.
    pub reopening: bool,
    /// The storage that the next document brings with it.
    pub carried: Option<StorageKey>,
    /// Why the address that was typed, or one that it redirected to, was not opened.
    refusal: Option<ToolError>,
}

pub(super) fn for_policy(request: &Request) -> policy::Request<'_> {
    let resource_type = match &request.kind {
        RequestKind::Resource(kind) => kind,
        RequestKind::Message { binary: true } => "BinarySocket",
        RequestKind::Message { binary: false } => "Socket",
        _ => "Document",
    };
    policy::Request {
        method: &request.method,
        url: &request.url,
        headers: &request.headers,
        body: request.body.as_deref(),
        resource_type,
    }
}

fn remember_approved_get(tab: &TabRef, request: &Request) {
    tab.checkpoint.update(|Checkpoint { url: here, approved_gets, .. }| {
        // A popup has no page before it, so its opener's stands in.
        let source = if request.source.starts_with("http") { &request.source } else { &*here };
        approved_gets.add(request.url.as_str(), source);
    });
}

impl TabInterceptor {
    pub fn new(tab: TabRef, lease: &Arc<ContextLease>, attribution: WriteAttribution) -> Self {
        let (lease, attribution) = (Arc::downgrade(lease), Arc::new(Mutex::new(attribution)));
        Self { tab, lease, attribution, navigation: Arc::default() }
    }

    pub fn attribution(&self) -> MutexGuard<'_, WriteAttribution> {
        self.attribution.lock()
    }

    /// `None` if the request is known to read.
    pub fn pending_write<'a>(&'a self, request: &'a Request) -> Option<PendingWrite<'a>> {
        let write = self.attribution().write_of(request)?;
        Some(PendingWrite { tab: &self.tab, attribution: &self.attribution, request, write })
    }

    pub fn navigation(&self) -> MutexGuard<'_, NavigationState> {
        self.navigation.lock()
    }

    /// Fails, once, if the last address that was typed has been blocked.
    pub fn check_navigation(&self) -> Result<(), ToolError> {
        self.navigation().refusal.take().map_or(Ok(()), Err)
    }

    async fn decide_on_document(&self, request: &Request) -> InterceptDecision {
        let (tab, origin) = (&self.tab, Origin::of(&request.url));
        // A site can pass on what it knows in a redirect, without ever being shown.
        origin.iter().for_each(|origin| tab.scrubber().include(origin));
        let typed = request.kind == RequestKind::TypedNavigation;
        let action = match origin {
            // A person goes where they like, except where no grant would open.
            Some(_) if tab.state().is_operated_by_person() => Action::Read,
            _ if typed && !self.navigation().reopening => Action::Navigate,
            _ => Action::Arrive,
        };
        match tab.policy().verdict(origin.as_ref(), action).await {
            Verdict::Allow => {}
            Verdict::Ask(_) => return InterceptDecision::Hold,
            Verdict::Refuse(refusal) if typed => {
                self.navigation().refusal = Some(refusal);
                return InterceptDecision::Block;
            }
            Verdict::Refuse(refusal) => {
                let what = if request.kind == RequestKind::Frame { "a frame from" } else { "the way to" };
                tab.note_for_controller(format!("blocked {what} {} ({})", request.url, refusal.message));
                return InterceptDecision::Block;
            }
        }
        if tab.policy().filters_apply(request.url.as_str()) {
            tab.services.filters.wake(&tab.services.settings.values());
            // Lists that are on disk load within this; a download goes on behind the page.
            drop(tokio::time::timeout(FILTER_LOAD_TIMEOUT, tab.services.filters.settled()).await);
        }
        InterceptDecision::Allow
    }

    /// A document must find its origin's storage as the agent left it.
    async fn restore_storage(&self, request: &Request) {
        let awaited =
            request.storage_key.clone().zip(self.lease.upgrade()).filter(|(key, lease)| lease.awaits(key));
        let Some((key, lease)) = awaited else { return };
        let carried = self.navigation().carried.clone();
        match carried {
            Some(carried) if carried == key => return,
            Some(_) => {}
            None => lease.until_seeded().await,
        }
        // It fails only with the browser, and has a note for what did not come back.
        drop(self.tab.profile.restore(lease, key).await);
    }

    /// Records the GET that an approved input sends, and says whether `request` repeats an earlier one.
    fn repeats_approved_get(&self, request: &Request, is_write: bool) -> bool {
        let mut attribution = self.attribution();
        if attribution.is_approved_get(request, is_write) {
            remember_approved_get(&self.tab, request);
            return false;
        }
        request.kind.is_document()
            && !(attribution.has_approved_input() && request.redirected)
            && self.tab.checkpoint.update(|checkpoint| checkpoint.approved_gets.is_repeated_by(request))
    }

    /// `recent` is `None` while a person operates the tab.
    async fn decide_on(self, request: Request, recent: Option<RecentDeeds>) -> InterceptDecision {
        let tab = &self.tab;
        let (typed, bytes) = (self.attribution().typed(), request.body.as_deref().map_or(0, str::len));
        let (write, is_heartbeat, request) = blocking_if_large(bytes, move || {
            let write = for_policy(&request).as_write(&typed);
            let is_heartbeat = write.is_none() && for_policy(&request).is_heartbeat();
            (write, is_heartbeat, request)
        })
        .await;
        if self.attribution().mutes(&request, write.as_ref()) {
            tab.note(MUTED_NOTE);
            return InterceptDecision::Block;
        }
        let is_supervised = recent.is_some();
        let cause = recent
            .zip(write.as_ref())
            .map(|(recent, write)| self.attribution().cause_of(recent, &request, write));
        let is_write = matches!(cause, Some(Cause::Deed(_) | Cause::Doubtful(_)));
        let repeated = is_supervised && self.repeats_approved_get(&request, is_write);
        let is_document = request.kind.is_document();
        let filtered = || {
            tab.services.filters.blocks(
                request.url.as_str(),
                &request.source,
                for_policy(&request).resource_type,
            )
        };
        if !request.kind.is_main_document()
            && tab.policy().filters_apply(&request.source)
            && !tab.policy().is_test_site(request.url.as_str())
            && filtered()
        {
            return InterceptDecision::Block;
        }
        let mut decision =
            if is_document { self.decide_on_document(&request).await } else { InterceptDecision::Allow };
        if repeated && decision == InterceptDecision::Allow {
            decision = InterceptDecision::Hold;
        } else if let Some(write) = write.filter(|_| decision == InterceptDecision::Allow) {
            let write = PendingWrite { tab, attribution: &self.attribution, request: &request, write };
            decision = write.decide(cause).await;
        } else if is_heartbeat {
            decision = InterceptDecision::Overtake;
        }
        if is_document && decision != InterceptDecision::Block {
            self.restore_storage(&request).await;
        }
        decision
    }
}

impl RequestInterceptor for TabInterceptor {
    fn decide(&self, request: &Request) -> BoxFuture<'static, InterceptDecision> {
        // The deeds are taken now, since the next input may come before the decision.
        let recent = (!self.tab.state().is_operated_by_person()).then(|| self.attribution().recent_deeds());
        self.clone().decide_on(request.clone(), recent).boxed()
    }

    fn interception(&self, url: &Url) -> Interception {
        let (policy, url) = (self.tab.policy(), url.as_str());
        match policy.filters_apply(url) && !self.tab.services.settings.values().filters.lists.is_empty() {
            true => Interception::All,
            false if policy.is_test_site(url) => Interception::Documents,
            false => Interception::Writes,
        }
    }

    fn hiding_style(&self, url: &str) -> Option<String> {
        let filters = &self.tab.services.filters;
        (filters.is_active() && self.tab.policy().filters_apply(url)).then(|| filters.hiding_css(url))
    }

    fn hiding_style_for(&self, url: &str, classes: &[String], ids: &[String]) -> String {
        self.tab.services.filters.hiding_css_for_names(url, classes, ids)
    }

    fn takes_mocks(&self, source: &str) -> bool {
        self.tab.policy().is_test_site(source) && self.is_with_agent()
    }

    fn accepts_certificate(&self, url: &Url) -> bool {
        Origin::of(url).is_some_and(|origin| {
            self.tab.services.settings.values().browser.insecure_origins.contains(&origin)
        })
    }

    fn download_limit(&self) -> Option<u64> {
        Some(self.tab.services.outputs.limits().file_bytes)
    }

    fn is_with_agent(&self) -> bool {
        self.tab.controller() == crate::tab::Controller::Agent
    }

    fn has_been_with_agent(&self, span: Duration) -> bool {
        self.is_with_agent() && self.tab.time_since_return().is_none_or(|since| since >= span)
    }

    fn is_in_use(&self) -> bool {
        self.tab.calls() > 0 || self.tab.state().is_operated_by_person()
    }

    fn notify_changed(&self) {
        self.tab.notify_changed();
    }

    fn scrubber(&self) -> &Scrubber {
        self.tab.scrubber()
    }
}
