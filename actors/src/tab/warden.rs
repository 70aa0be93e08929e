//! Rules on a tab's requests before they leave: the site policy on every hop, frame and popup, the
//! second net for writes, and the filter lists.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tabherd_config::{ErrorCode, Origin, Resolved, Scrubber, ToolError};
use tabherd_providers::browser::{Request, RequestKind, Ruling, Warden};
use tokio::time::Instant;
use url::Url;

use super::{Holder, TabRef, Venue};
use crate::policy::{self, Action, Policy, Standing, Verdict};
use crate::profile::Lease;

/// A page may answer a click with a write after a timer too long to settle on.
const NET_LINGERS: Duration = Duration::from_secs(5);
const FILTER_PATIENCE: Duration = Duration::from_millis(500);
const MOST_ROUTINES: usize = 500;

impl TabRef {
    fn with_policy<T>(&self, judge: impl FnOnce(Policy<'_>) -> T) -> T {
        self.services.with_policy(&self.caller, |policy| {
            // A person's browser is signed in to sites that we know nothing of.
            judge(Policy { follow_links: policy.follow_links && !self.venue.is_remote(), ..policy })
        })
    }

    pub(super) async fn verdict(&self, origin: Option<&Origin>, action: Action<'_>) -> Verdict {
        let name =
            origin.and_then(|origin| self.with_policy(|policy| policy.name_to_resolve(origin, action)));
        let resolved = match name.filter(|name| !self.services.settings.values().browser.maps_host(name)) {
            Some(name) => self.services.dns.resolve(name).await,
            None => Resolved::Public,
        };
        let opens = matches!(action, Action::Navigate | Action::Arrive);
        let blocked = |fact: String| Verdict::Refuse(ErrorCode::SiteBlocked.because(fact));
        match (&self.venue, origin) {
            (Venue::Project { .. }, Some(origin)) if self.caller.shares(origin, &self.services.trust) => {
                // To share a site is to grant it.
                let shared = BTreeSet::from([origin.clone()]);
                self.with_policy(|policy| {
                    Policy { trusted: &shared, ..policy }.decide(Some(origin), resolved, action)
                })
            }
            (Venue::Project { .. }, Some(origin)) if opens => blocked(format!(
                "The project's browser does not share {origin}. Open it without shared_project."
            )),
            (Venue::Remote { remote, .. }, Some(origin)) if remote.address.is_at(origin) => {
                blocked(format!("{origin} is that browser's debugging address, which no grant opens."))
            }
            _ => self.with_policy(|policy| policy.decide(origin, resolved, action)),
        }
    }

    /// By its name alone. This settles nothing that asks: those verdicts look the name up.
    fn is_test_site(&self, address: &str) -> bool {
        let tested = |origin: Origin| {
            let standings = [Resolved::Public, Resolved::Private];
            self.with_policy(|policy| {
                standings.iter().any(|&resolved| policy.standing(&origin, resolved) == Standing::Test)
            })
        };
        Origin::of_address(address).is_some_and(tested)
    }

    /// Filter lists are for the public web, and would falsify a test.
    fn filters_apply(&self, page: &str) -> bool {
        Origin::of_address(page).is_some_and(|origin| !origin.is_private()) && !self.is_test_site(page)
    }
}

#[derive(Clone)]
pub(super) struct TabWarden {
    tab: TabRef,
    lease: Weak<Lease>,
    pub state: Arc<Mutex<Vigil>>,
}

#[derive(Default)]
pub(super) struct Vigil {
    net: Net,
    /// Writes that the page has made by itself. The very same again is not the action's doing.
    routines: HashSet<u64>,
    /// Where the writes went that were held and not allowed, each with the count of actions by then.
    refused: HashMap<u64, u64>,
    actions: u64,
    /// The tab is going back to where it was, which is an arrival and never asks.
    pub reopening: bool,
    /// The origin whose storage the next document brings with it.
    pub carried: Option<Origin>,
    /// Why the address that was typed, or one that it redirected to, was not opened.
    pub refusal: Option<ToolError>,
}

/// What a write by the page is put down to.
#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Net {
    /// The page itself, or typing.
    #[default]
    Off,
    /// An action that a person allowed.
    Covered,
    /// An action in that document that did not ask.
    Up { document: u64, until: Option<Instant> },
}

impl Vigil {
    pub fn set_net(&mut self, net: Net) {
        self.actions += u64::from(net != Net::Off);
        self.net = net;
    }

    /// The action is over.
    pub fn slacken(&mut self) {
        self.net = match self.net {
            Net::Up { document, until: None } => {
                Net::Up { document, until: Some(Instant::now() + NET_LINGERS) }
            }
            Net::Covered => Net::Off,
            net => net,
        };
    }

    /// Many pages send a write again when it fails, for longer than any action is watched.
    pub fn refuse(&mut self, requests: &[Request]) {
        self.refused.retain(|_, at| self.actions - *at < MOST_ROUTINES as u64);
        self.refused.extend(requests.iter().map(|request| (destination(request), self.actions)));
        self.slacken();
    }

    pub fn allow(&mut self, requests: &[Request]) {
        for request in requests {
            self.refused.remove(&destination(request));
        }
    }

    fn catches(&mut self, request: &Request) -> Option<Catch> {
        if request.method == "GET" {
            return None;
        }
        let very_same = hash((request.document, &request.method, &request.url, &request.body));
        if self.routines.contains(&very_same) {
            return None;
        }
        // A request from no document at all is the first of a popup.
        let is_up = matches!(self.net, Net::Up { document, until }
            if [document, 0].contains(&request.document) && until.is_none_or(|until| Instant::now() < until));
        match self.refused.get(&destination(request)) {
            Some(&at) if at < self.actions && (is_up || self.net == Net::Covered) => Some(Catch::New),
            Some(_) => Some(Catch::Retry),
            None if is_up => Some(Catch::New),
            None => {
                if self.routines.len() >= MOST_ROUTINES {
                    self.routines.clear();
                }
                // Only what a page does before any input is surely its own idea.
                let is_routine = !request.after_input && self.net != Net::Covered && request.body.is_some();
                self.routines.extend(is_routine.then_some(very_same));
                None
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Catch {
    New,
    /// It has been refused, and no action since can have caused it anew.
    Retry,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A retry may differ from the first try in its query and its body.
fn destination(request: &Request) -> u64 {
    hash((request.document, &request.method, &request.url[..url::Position::AfterPath]))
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

impl TabWarden {
    pub fn new(tab: TabRef, lease: &Arc<Lease>) -> Self {
        Self { tab, lease: Arc::downgrade(lease), state: Arc::default() }
    }

    async fn rule_on_document(&self, request: &Request) -> Ruling {
        let (tab, origin) = (&self.tab, Origin::of(&request.url));
        let typed = request.kind == RequestKind::Addressed;
        let action = match origin {
            // A person goes where they like, except where no grant would open.
            Some(_) if tab.is_in_hand() => Action::Read,
            _ if typed && !self.state.lock().reopening => Action::Navigate,
            _ => Action::Arrive,
        };
        match tab.verdict(origin.as_ref(), action).await {
            Verdict::Allow => {}
            Verdict::Ask(_) => return Ruling::Hold,
            Verdict::Refuse(refusal) if typed => {
                self.state.lock().refusal = Some(refusal);
                return Ruling::Block;
            }
            Verdict::Refuse(refusal) => {
                let what = if request.kind == RequestKind::Frame { "a frame from" } else { "the way to" };
                tab.note(format!("blocked {what} {} ({})", request.url, refusal.message));
                return Ruling::Block;
            }
        }
        if tab.filters_apply(request.url.as_str()) {
            tab.services.filters.wake(&tab.services.settings.values());
            // Lists that are on disk load within this; a download goes on behind the page.
            drop(tokio::time::timeout(FILTER_PATIENCE, tab.services.filters.settled()).await);
        }
        Ruling::Allow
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
        if let Err(fault) = self.tab.profile.restore(lease, origin.clone()).await {
            tracing::warn!(%origin, ?fault, "stored data could not be restored");
            self.tab.note(format!("what {origin} had stored in this browser could not be put back"));
        }
    }

    async fn rule_on(self, request: Request, caught: Option<Catch>) -> Ruling {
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
            return Ruling::Block;
        }
        let mut ruling = if is_document { self.rule_on_document(&request).await } else { Ruling::Allow };
        if caught.is_some() && ruling == Ruling::Allow {
            ruling = match tab
                .verdict(Origin::of_address(&request.source).as_ref(), Action::Send(for_policy(&request)))
                .await
            {
                Verdict::Allow => Ruling::Allow,
                Verdict::Ask(_) if caught == Some(Catch::Retry) => {
                    let what = format!("{} to {}", request.method, &request.url[..url::Position::AfterPath]);
                    tab.note(format!("blocked another {what}, since the last was not allowed"));
                    Ruling::Block
                }
                Verdict::Ask(_) => Ruling::Hold,
                Verdict::Refuse(_) => Ruling::Block,
            };
        }
        if is_document && ruling != Ruling::Block {
            self.restore_storage(&request.url).await;
        }
        ruling
    }
}

impl Warden for TabWarden {
    fn rule(&self, request: &Request) -> BoxFuture<'static, Ruling> {
        let caught = if self.tab.is_in_hand() { None } else { self.state.lock().catches(request) };
        self.clone().rule_on(request.clone(), caught).boxed()
    }

    fn watches(&self, url: &Url) -> bool {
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
        let allowed = self.tab.is_test_site(source) || self.tab.holder() == Holder::Person;
        allowed.then(|| self.tab.services.outputs.limits().file_bytes)
    }

    fn stirred(&self) {
        self.tab.stir();
    }

    fn scrubber(&self) -> &Scrubber {
        &self.tab.services.scrubber
    }
}
