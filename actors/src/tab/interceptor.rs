//! Rules on a tab's requests before they leave: the site policy on every hop, frame and popup, the
//! second net for writes, and the filter lists.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tabherd_config::{Origin, Scrubber};
use tabherd_providers::browser::{InterceptDecision, Request, RequestInterceptor, RequestKind};
use url::Url;

use super::vigil::{Catch, Vigil};
use super::{Checkpoint, Controller, TabRef, drafts};
use crate::policy::{self, Action, Verdict};
use crate::profile::ContextLease;

const FILTER_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct TabInterceptor {
    tab: TabRef,
    lease: Weak<ContextLease>,
    pub state: Arc<Mutex<Vigil>>,
}

pub(super) fn for_policy(request: &Request) -> policy::Request<'_> {
    let resource_type = match &request.kind {
        RequestKind::Resource(kind) => kind,
        _ => "Document",
    };
    policy::Request {
        method: &request.method,
        url: &request.url,
        body: request.body.as_deref(),
        resource_type,
    }
}

impl TabInterceptor {
    pub fn new(tab: TabRef, lease: &Arc<ContextLease>) -> Self {
        Self { tab, lease: Arc::downgrade(lease), state: Arc::default() }
    }

    async fn rule_on_document(&self, request: &Request) -> InterceptDecision {
        let (tab, origin) = (&self.tab, Origin::of(&request.url));
        // A site can pass on what it knows in a redirect, without ever being shown.
        origin.iter().for_each(|origin| tab.scrubber().include(origin));
        let typed = request.kind == RequestKind::TypedNavigation;
        let action = match origin {
            // A person goes where they like, except where no grant would open.
            Some(_) if tab.is_in_hand() => Action::Read,
            _ if typed && !self.state.lock().reopening => Action::Navigate,
            _ => Action::Arrive,
        };
        match tab.verdict(origin.as_ref(), action).await {
            Verdict::Allow => {}
            Verdict::Ask(_) => return InterceptDecision::Hold,
            Verdict::Refuse(refusal) if typed => {
                self.state.lock().refusal = Some(refusal);
                return InterceptDecision::Block;
            }
            Verdict::Refuse(refusal) => {
                let what = if request.kind == RequestKind::Frame { "a frame from" } else { "the way to" };
                tab.note(format!("blocked {what} {} ({})", request.url, refusal.message));
                return InterceptDecision::Block;
            }
        }
        if tab.filters_apply(request.url.as_str()) {
            tab.services.filters.wake(&tab.services.settings.values());
            // Lists that are on disk load within this; a download goes on behind the page.
            drop(tokio::time::timeout(FILTER_PATIENCE, tab.services.filters.settled()).await);
        }
        InterceptDecision::Allow
    }

    /// A document must find its origin's storage as the agent left it.
    async fn restore_storage(&self, url: &Url) {
        let awaited =
            Origin::of(url).zip(self.lease.upgrade()).filter(|(origin, lease)| lease.awaits(origin));
        let Some((origin, lease)) = awaited else { return };
        let carried = self.state.lock().carried.clone();
        match carried {
            Some(carried) if carried == origin => return,
            Some(_) => {}
            None => lease.until_carried().await,
        }
        // It fails only with the browser, and has a note for what did not come back.
        drop(self.tab.profile.restore(lease, origin).await);
    }

    /// Records the GET that an approved input sends, and says whether `request` repeats an earlier one.
    fn repeats_approved_get(&self, request: &Request) -> bool {
        let mut vigil = self.state.lock();
        let is_deed = vigil.approved_input.as_mut().is_some_and(|input| input.is_done_by(request));
        let Checkpoint { url: here, approved_gets, .. } = &mut self.tab.status().checkpoint;
        if is_deed {
            // A popup has no page before it, so its opener's stands in.
            let source = if request.source.starts_with("http") { &request.source } else { &*here };
            approved_gets.add(request.url.as_str(), source);
        }
        !is_deed && !vigil.is_covered() && approved_gets.is_repeated_by(request)
    }

    async fn rule_on(self, request: Request, caught: Option<Catch>, repeated: bool) -> InterceptDecision {
        let tab = &self.tab;
        let is_document = !matches!(request.kind, RequestKind::Resource(_));
        let is_own_page = is_document && request.kind != RequestKind::Frame;
        let filtered = || {
            tab.services.filters.blocks(
                request.url.as_str(),
                &request.source,
                for_policy(&request).resource_type,
            )
        };
        if !is_own_page
            && tab.filters_apply(&request.source)
            && !tab.is_test_site(request.url.as_str())
            && filtered()
        {
            return InterceptDecision::Block;
        }
        let mut decision =
            if is_document { self.rule_on_document(&request).await } else { InterceptDecision::Allow };
        if repeated && decision == InterceptDecision::Allow {
            decision = InterceptDecision::Hold;
        } else if caught.is_some() && decision == InterceptDecision::Allow {
            decision = match tab
                .verdict(Origin::of_address(&request.source).as_ref(), Action::Send(for_policy(&request)))
                .await
            {
                Verdict::Allow => InterceptDecision::Allow,
                Verdict::Ask(_) if caught == Some(Catch::Retry) => {
                    let what = format!("{} to {}", request.method, &request.url[..url::Position::AfterPath]);
                    tab.note(format!("blocked another {what}, since the last was not allowed"));
                    InterceptDecision::Block
                }
                Verdict::Ask(_) => InterceptDecision::Hold,
                Verdict::Refuse(_) => InterceptDecision::Block,
            };
        }
        if is_document && decision != InterceptDecision::Block {
            self.restore_storage(&request.url).await;
        }
        decision
    }
}

impl RequestInterceptor for TabInterceptor {
    fn decide(&self, request: &Request) -> BoxFuture<'static, InterceptDecision> {
        if self.state.lock().mutes(request) {
            self.tab.note(drafts::BLOCKED.to_owned());
            return std::future::ready(InterceptDecision::Block).boxed();
        }
        let supervised = !self.tab.is_in_hand();
        let caught = supervised.then(|| self.state.lock().catches(request)).flatten();
        let repeated = supervised && self.repeats_approved_get(request);
        self.clone().rule_on(request.clone(), caught, repeated).boxed()
    }

    fn intercepts_all(&self, url: &Url) -> bool {
        !self.tab.is_test_site(url.as_str())
    }

    fn hiding_style(&self, url: &str) -> Option<String> {
        let filters = &self.tab.services.filters;
        (filters.is_active() && self.tab.filters_apply(url)).then(|| filters.hiding_css(url))
    }

    fn hiding_style_for(&self, url: &str, classes: &[String], ids: &[String]) -> String {
        self.tab.services.filters.hiding_css_for_names(url, classes, ids)
    }

    fn accepts_certificate(&self, url: &Url) -> bool {
        Origin::of(url).is_some_and(|origin| {
            self.tab.services.settings.values().browser.insecure_origins.contains(&origin)
        })
    }

    fn download_limit(&self, source: &str) -> Option<u64> {
        let allowed = self.tab.is_test_site(source) || self.tab.controller() == Controller::Person;
        allowed.then(|| self.tab.services.outputs.limits().file_bytes)
    }

    fn notify_changed(&self) {
        self.tab.stir();
    }

    fn scrubber(&self) -> &Scrubber {
        self.tab.scrubber()
    }
}
