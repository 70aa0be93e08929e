//! The part of a tab that is reached without its queue, and outlives its actor's restarts. Listing,
//! closing and taking over go through here, so they never wait for a page.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, ErrorCode, Origin, Scrubber, TabId, ThreadId, ToolError};
use tabherd_providers::browser::Screen;
use tokio::sync::{SetOnce, oneshot};
use tokio::time::Instant;

use super::person::Offer;
use super::{
    BrowserKind, Checkpoint, Controller, Evict, Execute, Park, Stirred, Tab, TabRequest, TabResponse,
};
use crate::framework::{Handle, Managed, Undelivered};
use crate::metrics::Counted;
use crate::profile::{ProfileRef, TrustScope};
use crate::thread::Caller;
use crate::{Services, sealed};

/// What a page does by itself is gathered for this long, so that a busy page causes few checkpoints.
const GATHERING: Duration = Duration::from_millis(250);
const MOST_NOTES: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TabStatus {
    Live,
    Parked,
    Human,
    Stopped,
}

impl TabStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Parked => "parked",
            Self::Human => "human",
            Self::Stopped => "stopped",
        }
    }
}

/// The address and the title are scrubbed and on one line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TabInfo {
    pub id: TabId,
    pub agent: AgentName,
    pub thread: ThreadId,
    pub url: String,
    pub title: String,
    pub state: TabStatus,
    pub current: bool,
}

pub struct Shared {
    pub id: TabId,
    pub(crate) browser_kind: BrowserKind,
    pub(super) caller: Caller,
    pub(super) services: Arc<Services>,
    pub(super) profile: Arc<ProfileRef>,
    /// Its scope is every site that the tab has shown.
    scrubber: Scrubber,
    status: Mutex<Status>,
    /// What the store has. The lock keeps writes in order.
    stored: tokio::sync::Mutex<Option<Checkpoint>>,
}

pub(super) struct Status {
    pub checkpoint: Checkpoint,
    pub notes: Vec<String>,
    pub live: bool,
    /// A gate is open, so the page must stay as it is.
    pub asking: bool,
    /// The tab is with a person until the hand-off's gate closes. Unlike a take-over it ends with the gate.
    pub handed_off: bool,
    /// A person has given input since the agent last had the tab.
    pub touched: bool,
    pub offer: Option<Offer>,
    pub screen: Option<Screen>,
    pub parking: bool,
    pub stirred: bool,
    pub closed: bool,
    /// Its own agent closed it, and not a revocation or a disconnection.
    pub dismissed: bool,
    /// Its page is in a thread's tab.
    pub lent: bool,
    /// Those of its frames, as of the last checkpoint.
    pub origins: Vec<Origin>,
    /// Its page has a half-filled form, as of the last checkpoint.
    pub unsent_input: bool,
    calls: usize,
    last_used: Instant,
    /// Is set to the error for the calls that are running or queued, and then replaced.
    interruption: Arc<SetOnce<ToolError>>,
    counted: (TabStatus, Counted),
}

impl Status {
    /// Who has the tab whenever its thread is not stopped.
    fn controller(&self) -> Controller {
        if self.handed_off && self.checkpoint.holder == Controller::Agent {
            Controller::Person
        } else {
            self.checkpoint.holder
        }
    }

    fn state(&self, thread: &Caller) -> TabStatus {
        match self.controller() {
            _ if thread.is_stopped() => TabStatus::Stopped,
            Controller::Stopped => TabStatus::Stopped,
            Controller::Person => TabStatus::Human,
            Controller::Agent if self.live => TabStatus::Live,
            Controller::Agent => TabStatus::Parked,
        }
    }
}

impl Shared {
    pub(crate) fn new(
        id: TabId,
        checkpoint: Checkpoint,
        browser_kind: BrowserKind,
        caller: Caller,
        services: Arc<Services>,
        profile: Arc<ProfileRef>,
    ) -> Self {
        let scrubber = services.scrubber.scoped(Origin::of_address(&checkpoint.url));
        let status = Status {
            checkpoint,
            notes: Vec::new(),
            live: false,
            asking: false,
            handed_off: false,
            touched: false,
            offer: None,
            screen: None,
            parking: false,
            stirred: false,
            closed: false,
            dismissed: false,
            lent: false,
            origins: Vec::new(),
            unsent_input: false,
            calls: 0,
            last_used: Instant::now(),
            interruption: Arc::default(),
            counted: (TabStatus::Parked, services.metrics.count_tab(TabStatus::Parked.name())),
        };
        Self {
            id,
            browser_kind,
            caller,
            services,
            profile,
            scrubber,
            status: Mutex::new(status),
            stored: Default::default(),
        }
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock()
    }

    /// For a change that may alter the tab's state, which the metrics follow.
    pub(super) fn change(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status();
        change(&mut status);
        let state = status.state(&self.caller);
        if status.counted.0 != state {
            status.counted = (state, self.services.metrics.count_tab(state.name()));
        }
    }

    /// For the tab's text, which may come from a site that it has shown or that its profile signed in to.
    pub fn scrubber(&self) -> &Scrubber {
        self.include_sign_ins(&self.scrubber);
        &self.scrubber
    }

    /// For a file from `sources`. The other sites that the tab has shown do not count.
    pub(super) fn scrubber_for_file(&self, sources: Vec<Origin>) -> Scrubber {
        let scrubber = self.services.scrubber.scoped(sources);
        self.include_sign_ins(&scrubber);
        scrubber
    }

    fn include_sign_ins(&self, scrubber: &Scrubber) {
        let project = matches!(self.browser_kind, BrowserKind::Project { .. })
            .then(|| AgentName::of_project(&self.caller.grants.project));
        for profile in project.iter().chain([&self.caller.agent]) {
            let trust = self.services.trust.get(&TrustScope::agent(profile));
            trust.signed_in.iter().for_each(|site| scrubber.include(site));
        }
    }

    pub fn info(&self) -> TabInfo {
        let status = self.status();
        let clean = |text: &str, limit| self.scrubber().excerpt(text, limit);
        TabInfo {
            id: self.id,
            agent: self.caller.agent.clone(),
            thread: self.caller.id,
            url: clean(&status.checkpoint.url, 2000),
            title: clean(&status.checkpoint.title, 300),
            state: status.state(&self.caller),
            current: false,
        }
    }

    pub(crate) fn url(&self) -> String {
        self.status().checkpoint.url.clone()
    }

    /// The sites that it shows, or would when reopened.
    pub(crate) fn origins(&self) -> Vec<Origin> {
        let status = self.status();
        status.origins.iter().cloned().chain(Origin::of_address(&status.checkpoint.url)).collect()
    }

    pub fn controller(&self) -> Controller {
        if self.caller.is_stopped() { Controller::Stopped } else { self.status().controller() }
    }

    pub fn is_pictured(&self) -> bool {
        self.status().checkpoint.pictured
    }

    pub fn is_busy(&self) -> bool {
        self.status().calls > 0
    }

    pub(super) fn calls(&self) -> usize {
        self.status().calls
    }

    pub(crate) fn selected(&self) -> u64 {
        self.status().checkpoint.selected
    }

    pub(crate) fn select(&self, selection: u64) {
        self.status().checkpoint.selected = selection;
    }

    /// Adds a line to the next reply about this tab.
    pub(crate) fn note(&self, note: String) {
        let notes = &mut self.status().notes;
        if notes.len() < MOST_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Since when it could have been parked.
    pub(crate) fn idle_since(&self) -> Option<Instant> {
        let status = self.status();
        let held =
            status.calls > 0 || status.asking || status.parking || status.controller() == Controller::Person;
        (!held && !self.browser_kind.is_remote()).then_some(status.last_used)
    }

    pub(crate) fn has_unsent_input(&self) -> bool {
        self.status().unsent_input
    }

    pub(crate) fn is_parking(&self) -> bool {
        self.status().parking
    }

    pub(super) fn count_as_busy(self: &Arc<Self>) -> Busy {
        self.status().calls += 1;
        Busy(self.clone())
    }

    pub(super) fn interruption(&self) -> Arc<SetOnce<ToolError>> {
        self.status().interruption.clone()
    }

    /// Drops the running order and all that are queued.
    pub(super) fn interrupt(&self, reason: ToolError) {
        drop(std::mem::take(&mut self.status().interruption).set(reason));
    }

    /// Returns once the checkpoint is in the store. Costs nothing if it has not changed.
    pub async fn store(&self) -> Result<(), ToolError> {
        let mut stored = self.stored.lock().await;
        let checkpoint = {
            let status = self.status();
            let blank = status.checkpoint.url.is_empty()
                && status.checkpoint.holder == Controller::Agent
                && stored.is_none();
            if status.closed
                || blank
                || self.browser_kind.is_remote()
                || stored.as_ref() == Some(&status.checkpoint)
            {
                return Ok(());
            }
            status.checkpoint.clone()
        };
        let key = Checkpoint::key(self.caller.id, self.id);
        match checkpoint.session.is_empty() {
            true => sealed::put(&self.services, &key, &checkpoint).await?,
            false => sealed::put_large(&self.services, &key, checkpoint.clone()).await?,
        }
        *stored = Some(checkpoint);
        Ok(())
    }
}

pub(super) struct Busy(Arc<Shared>);

impl Drop for Busy {
    fn drop(&mut self) {
        let mut status = self.0.status();
        status.calls -= 1;
        status.last_used = Instant::now();
    }
}

/// The way to a tab.
#[derive(Clone)]
pub struct TabRef {
    pub(super) shared: Arc<Shared>,
    pub(super) actor: Handle<Tab>,
}

impl Deref for TabRef {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl TabRef {
    /// Dropping the future drops the order, wherever it has got to.
    pub async fn execute(&self, order: TabRequest) -> Result<TabResponse, ToolError> {
        let (done, outcome) = oneshot::channel();
        let span = tracing::Span::current();
        span.record("tab", tracing::field::display(self.id));
        let side_effects = order.side_effects.clone();
        self.actor.tell(Execute { order, done, span });
        outcome.await.map_err(|_| match self.status().closed && side_effects.inputs.get() == 0 {
            true => Undelivered::Ended(Tab::KIND).into(),
            false => Undelivered::Interrupted(Tab::KIND).into(),
        })
    }

    /// Closes it for the agent, which a person's hold forbids.
    pub async fn close(&self) -> Result<(), ToolError> {
        match self.controller() {
            Controller::Agent => {
                self.status().dismissed = true;
                self.discard().await
            }
            holder => Err(holder.refusal()),
        }
    }

    /// The tab is closed from now on; the future removes its checkpoint.
    pub(crate) fn discard(&self) -> impl Future<Output = Result<(), ToolError>> + use<> {
        self.status().closed = true;
        self.actor.stop();
        let tab = self.shared.clone();
        let forgotten = tokio::spawn(async move {
            let _in_order = tab.stored.lock().await;
            tab.services.records.store().delete(&Checkpoint::key(tab.caller.id, tab.id)).await
        });
        async move { Ok(forgotten.await.map_err(|_| Undelivered::Interrupted(Tab::KIND))??) }
    }

    /// As `discard`, from inside the tab's own job, which still has a reply to give.
    pub(super) fn forget(&self) {
        self.status().closed = true;
        let tab = self.clone();
        tokio::spawn(async move { tab.discard().await });
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.status().closed || self.actor.has_ended()
    }

    pub(crate) fn park(&self) {
        self.status().parking = true;
        self.actor.tell(Park);
    }

    /// Closes its page for the memory that it takes. Unless it is `urgent`, a running call ends first.
    pub(crate) fn evict(&self, mib: u64, urgent: bool) {
        if urgent {
            let fact =
                format!("The page took {mib} MiB, which is over browser.max_memory_mib, and was closed");
            self.interrupt(ErrorCode::Unresponsive.because(format!("{fact}. The next call reopens it.")));
        }
        if !std::mem::replace(&mut self.status().parking, true) {
            tracing::warn!(tab = %self.id, mib, "a page takes too much memory, and is closed");
            self.actor.tell(Evict);
        }
    }

    pub(super) fn stir(&self) {
        if !std::mem::replace(&mut self.status().stirred, true) {
            self.actor.tell(Stirred { after: GATHERING });
        }
    }

    pub(super) fn stir_now(&self) {
        self.actor.tell(Stirred { after: Duration::ZERO });
    }

    /// In force at once; the future stores it.
    pub(crate) fn hand_to(&self, holder: Controller) -> impl Future<Output = Result<(), ToolError>> + use<> {
        let before = self.status().controller();
        self.change(|status| (status.checkpoint.holder, status.handed_off) = (holder, false));
        if holder != Controller::Agent {
            self.interrupt(holder.refusal());
        } else if before == Controller::Person {
            self.note("a person had this tab and gave it back; the page may have changed".to_owned());
        }
        self.stir_now();
        let tab = self.shared.clone();
        async move { tab.store().await }
    }

    /// Its thread has been stopped or resumed.
    pub(crate) fn follow_stop(&self) {
        self.change(|_| {});
        if self.caller.is_stopped() {
            self.interrupt(Caller::stop_refusal());
        }
        self.stir_now();
    }

    pub(crate) fn sign_out(&self) -> impl Future<Output = Result<(), ToolError>> + use<> {
        self.status().checkpoint.session.clear();
        self.status().checkpoint.drafts = Default::default();
        self.interrupt(
            ErrorCode::OutcomeUnknown.because("The operator signed this agent out during the call."),
        );
        self.stir_now();
        let tab = self.shared.clone();
        async move { tab.store().await }
    }
}
