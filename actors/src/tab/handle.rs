//! The way to a tab, and the part of it that is reached without its queue and outlives its actor's restarts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use derive_more::Deref;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, ErrorCode, Origin, Scrubber, TabId, ThreadId, ToolError};
use tabherd_protocol::Note;
use tabherd_providers::browser::Screen;
use tokio::sync::{SetOnce, oneshot};
use tokio::time::Instant;

use super::checkpoint::StoredCheckpoint;
use super::human::LoginOffer;
use super::intercept::TabPolicy;
use super::messages::TabMessage;
use super::state::{Effect, Event, Lifecycle, TabState};
use super::{
    BrowserKind, Checkpoint, Controller, Deps, Loan, ManualInput, ManualResult, PageTransfer, Parent, Tab,
    TabProfile, TabRequest, TabResponse, TabStatus,
};
use crate::caller::Caller;
use crate::environment::LiveTab;
use crate::framework::{Handle, Managed, Undelivered};
use crate::metrics::Counted;
use crate::profile::ProfileRef;
use crate::trust::TrustScope;

/// What a page does by itself is gathered for this long, so that a busy page causes few checkpoints.
const PAGE_EVENT_DELAY: Duration = Duration::from_millis(250);
const MAX_NOTES: usize = 30;

/// The address and the title are scrubbed and on one line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TabInfo {
    pub id: TabId,
    pub agent: AgentName,
    pub thread: ThreadId,
    pub url: String,
    pub title: String,
    pub state: TabStatus,
    pub current: bool,
    #[serde(default)]
    pub profile: TabProfile,
}

pub struct Shared {
    pub id: TabId,
    pub(crate) browser_kind: BrowserKind,
    pub(super) caller: Caller,
    pub(super) services: Arc<Deps>,
    pub(super) parent: Parent,
    pub(super) profile: Arc<ProfileRef>,
    pub(crate) checkpoint: StoredCheckpoint,
    /// Its scope is every site that the tab has shown.
    scrubber: Scrubber,
    /// With the tab's unit in the metric for its status.
    state: Mutex<(TabState, Counted)>,
    calls: Mutex<Calls>,
    page: Mutex<PageFacts>,
    notes: Mutex<Vec<Note>>,
    /// The latest note for the person who has the tab.
    person_note: Mutex<Option<String>>,
    /// When the agent last got the tab back.
    returned_at: Mutex<Option<Instant>>,
    /// The present or the last time that the agent did not have the tab, it was taken over and not handed off.
    was_taken_over: AtomicBool,
    page_events_pending: AtomicBool,
}

/// The calls that are running or queued.
struct Calls {
    count: usize,
    last_ended: Instant,
    /// Is set to the error for all of them, and then replaced.
    interruption: Arc<SetOnce<ToolError>>,
}

/// What others know of the live page, as of its last checkpoint.
#[derive(Default)]
pub(super) struct PageFacts {
    pub screen: Option<Screen>,
    pub frame_origins: Vec<Origin>,
    pub has_unsent_input: bool,
}

impl Shared {
    pub(crate) fn new(
        id: TabId,
        checkpoint: Checkpoint,
        browser_kind: BrowserKind,
        caller: Caller,
        services: Arc<Deps>,
        parent: Parent,
        profile: Arc<ProfileRef>,
    ) -> Self {
        let state = TabState::new(checkpoint.controller == Controller::Person, caller.is_stopped());
        Self {
            scrubber: services.scrubber.scoped(Origin::of_address(&checkpoint.url)),
            state: Mutex::new((state, services.metrics.count_tab(state.status().into()))),
            checkpoint: StoredCheckpoint::new(caller.id, id, checkpoint),
            calls: Mutex::new(Calls { count: 0, last_ended: Instant::now(), interruption: Arc::default() }),
            page: Mutex::default(),
            notes: Mutex::default(),
            person_note: Mutex::default(),
            returned_at: Mutex::default(),
            was_taken_over: AtomicBool::new(state.is_taken_over()),
            page_events_pending: AtomicBool::new(false),
            id,
            browser_kind,
            caller,
            services,
            parent,
            profile,
        }
    }

    pub(super) fn state(&self) -> TabState {
        self.state.lock().0
    }

    pub fn thread(&self) -> ThreadId {
        self.caller.id
    }

    pub fn login_offer(&self) -> &LoginOffer {
        &self.parent.login_offer
    }

    pub fn controller(&self) -> Controller {
        self.state().controller()
    }

    /// The refusal for an agent's call, unless the agent is in control.
    pub(super) fn check_control(&self) -> Result<(), ToolError> {
        match self.controller() {
            Controller::Agent => Ok(()),
            Controller::Stopped => Err(Caller::stop_refusal()),
            Controller::Person => Err(ErrorCode::HumanControl.because(
                "A person has this tab. Only they can give it back; retrying does not. Tell your user.",
            )),
        }
    }

    /// While the agent has the tab, a person can only scroll it, and only when it waits for their answer. At other times
    /// that would move what the agent is aiming at.
    pub(super) fn admits(&self, input: &ManualInput) -> bool {
        self.controller() != Controller::Agent || input.only_scrolls() && self.state().awaits_gate(false)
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
        let (scrubber, state) = (self.scrubber(), self.state().status());
        self.checkpoint.read(|checkpoint| TabInfo {
            id: self.id,
            agent: self.caller.agent.clone(),
            thread: self.caller.id,
            url: scrubber.excerpt(&checkpoint.url, 2000),
            title: scrubber.excerpt(&checkpoint.title, 300),
            state,
            current: false,
            profile: self.browser_kind.profile(),
        })
    }

    /// Empty until the tab has shown a page.
    pub(crate) fn url(&self) -> String {
        self.checkpoint.read(|checkpoint| checkpoint.url.clone())
    }

    /// The sites that it shows, or would when reopened.
    pub(crate) fn origins(&self) -> Vec<Origin> {
        let own = Origin::of_address(&self.url());
        self.page.lock().frame_origins.iter().cloned().chain(own).collect()
    }

    /// `None` while it is parked.
    pub fn screen(&self) -> Option<Screen> {
        self.state().has_page().then(|| self.page.lock().screen.clone())?
    }

    pub(super) fn publish(&self, facts: PageFacts) {
        *self.page.lock() = facts;
    }

    /// Adds a line to the next reply about this tab.
    pub(crate) fn note(&self, note: impl Into<Note>) {
        let (note, mut notes) = (note.into(), self.notes.lock());
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Tells the person who has the tab, and not the agent.
    pub(super) fn note_for_person(&self, note: String) {
        *self.person_note.lock() = Some(note);
    }

    /// Tells whoever has the tab of something that they may have caused.
    pub(super) fn note_for_controller(&self, note: String) {
        if self.controller() == Controller::Person { self.note_for_person(note) } else { self.note(note) }
    }

    pub(super) fn person_note(&self) -> Option<String> {
        self.person_note.lock().clone()
    }

    /// `None` if the agent has never lost the tab and got it back.
    pub(super) fn time_since_return(&self) -> Option<Duration> {
        self.returned_at.lock().map(|at| at.elapsed())
    }

    pub(super) fn was_taken_over(&self) -> bool {
        self.was_taken_over.load(Ordering::Relaxed)
    }

    pub(super) fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock())
    }

    /// How many calls are running or queued.
    pub fn calls(&self) -> usize {
        self.calls.lock().count
    }

    pub(super) fn queue_call(self: &Arc<Self>) -> QueuedCall {
        let mut calls = self.calls.lock();
        calls.count += 1;
        QueuedCall { tab: self.clone(), interruption: calls.interruption.clone() }
    }

    /// It is set when the tab's calls are next cut.
    pub(super) fn next_interruption(&self) -> Arc<SetOnce<ToolError>> {
        self.calls.lock().interruption.clone()
    }

    /// Drops the running call and all that are queued.
    pub(super) fn interrupt(&self, reason: ToolError) {
        drop(std::mem::take(&mut self.calls.lock().interruption).set(reason));
    }

    /// Returns once the checkpoint is in the store. Costs nothing if it has not changed.
    pub async fn store(&self) -> Result<(), ToolError> {
        let is_kept = || !self.state().is_closed() && !self.browser_kind.is_remote();
        self.checkpoint.store(&self.services, is_kept).await
    }
}

/// Counts one call as running or queued, for as long as it is kept.
pub(super) struct QueuedCall {
    tab: Arc<Shared>,
    interruption: Arc<SetOnce<ToolError>>,
}

impl QueuedCall {
    pub async fn interrupted(&self) -> ToolError {
        self.interruption.wait().await.clone()
    }
}

impl Drop for QueuedCall {
    fn drop(&mut self) {
        let mut calls = self.tab.calls.lock();
        (calls.count, calls.last_ended) = (calls.count - 1, Instant::now());
    }
}

#[derive(Clone, Deref)]
pub struct TabRef {
    #[deref(forward)]
    pub(super) shared: Arc<Shared>,
    pub(super) actor: Handle<Tab>,
}

impl TabRef {
    /// The only way to change the tab's state. It takes effect at once, whatever the page is doing.
    pub(super) fn apply(&self, event: Event) {
        let (effects, state) = {
            let (state, counted) = &mut *self.state.lock();
            let was_away = state.controller() != Controller::Agent;
            let effects = state.apply(event);
            if was_away && state.controller() == Controller::Agent {
                (*self.returned_at.lock(), *self.person_note.lock()) = (Some(Instant::now()), None);
            }
            if state.controller() != Controller::Agent {
                self.was_taken_over.store(state.is_taken_over(), Ordering::Relaxed);
            }
            *counted = self.services.metrics.count_tab(state.status().into());
            (effects, *state)
        };
        let controller = if state.is_taken_over() { Controller::Person } else { Controller::Agent };
        self.checkpoint.update(|checkpoint| checkpoint.controller = controller);
        for effect in effects {
            match effect {
                Effect::Interrupt => {
                    self.check_control().err().into_iter().for_each(|reason| self.interrupt(reason))
                }
                Effect::NoteReturn => {
                    self.note("a person had this tab and gave it back; the page may have changed")
                }
                Effect::Review => self.process_page_events_after(Duration::ZERO),
                Effect::QueuePark => self.actor.tell(TabMessage::Park),
                Effect::QueueEviction => self.actor.tell(TabMessage::Evict),
            }
        }
    }

    pub(super) fn policy(&self) -> TabPolicy<'_> {
        TabPolicy(self)
    }

    /// Dropping the future drops the request, wherever it has got to.
    pub async fn execute(&self, request: TabRequest) -> Result<TabResponse, ToolError> {
        let (done, response) = oneshot::channel();
        let (span, inputs) = (tracing::Span::current(), request.side_effects.inputs.clone());
        span.record("tab", tracing::field::display(self.id));
        self.actor.tell(TabMessage::Execute { request: Box::new(request), done, span });
        response.await.map_err(|_| match self.state().is_closed() && inputs.get() == 0 {
            true => Undelivered::Ended(Tab::KIND).into(),
            false => Undelivered::Interrupted(Tab::KIND).into(),
        })
    }

    /// Passes on a person's input. Unless it only looks around, it takes the tab over first.
    pub async fn operate(&self, input: ManualInput) -> Result<ManualResult, ToolError> {
        if self.controller() == Controller::Agent && !input.only_looks() {
            self.set_taken_over(true).await?;
        }
        if !self.admits(&input) {
            return Ok(ManualResult::default());
        }
        let (done, result) = oneshot::channel();
        self.actor.tell(TabMessage::Operate { input, done });
        result.await.map_err(|_| Undelivered::Interrupted(Tab::KIND))?
    }

    /// In force at once; the future stores it.
    pub fn set_taken_over(&self, taken_over: bool) -> impl Future<Output = Result<(), ToolError>> + use<> {
        self.apply(if taken_over { Event::TakeOver } else { Event::GiveBack });
        let tab = self.clone();
        async move { tab.store().await }
    }

    /// Its thread has been stopped or resumed.
    pub(crate) fn follow_stop(&self) {
        self.apply(if self.caller.is_stopped() { Event::Stop } else { Event::Resume });
    }

    pub(crate) fn sign_out(&self) -> impl Future<Output = Result<(), ToolError>> + use<> {
        self.checkpoint.update(|checkpoint| (checkpoint.session, checkpoint.drafts) = Default::default());
        self.interrupt(
            ErrorCode::OutcomeUnknown.because("The operator signed this agent out during the call."),
        );
        self.process_page_events_after(Duration::ZERO);
        let tab = self.clone();
        async move { tab.store().await }
    }

    /// Closes it for the agent, unless a person has it.
    pub async fn close(&self) -> Result<(), ToolError> {
        self.check_control()?;
        self.apply(Event::Close { by_agent: true });
        self.discard().await
    }

    /// The tab is closed from now on; the future removes its checkpoint.
    pub fn discard(&self) -> impl Future<Output = Result<(), ToolError>> + use<> {
        self.apply(Event::Close { by_agent: false });
        self.actor.stop();
        let tab = self.shared.clone();
        let deleted = tokio::spawn(async move { tab.checkpoint.delete(&tab.services).await });
        async move { deleted.await.map_err(|_| Undelivered::Interrupted(Tab::KIND))? }
    }

    /// As `discard`, from inside the tab's own job, which still has a reply to give.
    pub(super) fn discard_after_reply(&self) {
        self.apply(Event::Close { by_agent: false });
        let tab = self.clone();
        tokio::spawn(async move { tab.discard().await });
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state().is_closed() || self.actor.has_ended()
    }

    /// `None` if another thread has it, or it has no page to give.
    pub(crate) async fn lend(&self) -> Option<(PageTransfer, Loan)> {
        let (done, page) = oneshot::channel();
        self.actor.tell(TabMessage::Lend(done));
        page.await.ok()
    }

    /// The page has done something. Several such calls make one job.
    pub(super) fn notify_changed(&self) {
        if !self.page_events_pending.swap(true, Ordering::Relaxed) {
            self.process_page_events_after(PAGE_EVENT_DELAY);
        }
    }

    /// The next [`Self::notify_changed`] makes a new job.
    pub(super) fn acknowledge_changes(&self) {
        self.page_events_pending.store(false, Ordering::Relaxed);
    }

    pub(super) fn process_page_events_after(&self, after: Duration) {
        self.actor.tell(TabMessage::ProcessPageEvents { after });
    }
}

impl LiveTab for TabRef {
    fn screen(&self) -> Option<Screen> {
        Shared::screen(self)
    }

    fn is_with_person(&self) -> bool {
        self.controller() == Controller::Person
    }

    fn has_unsent_input(&self) -> bool {
        self.page.lock().has_unsent_input
    }

    fn idle_since(&self) -> Option<Instant> {
        let may_park = self.state().may_park() && !self.is_parking() && !self.browser_kind.is_remote();
        let calls = self.calls.lock();
        (may_park && calls.count == 0).then_some(calls.last_ended)
    }

    fn is_parking(&self) -> bool {
        self.state().lifecycle() == Lifecycle::Parking
    }

    fn park(&self) {
        self.apply(Event::Park);
    }

    fn evict(&self, mib: u64, urgent: bool) {
        tracing::warn!(tab = %self.id, mib, "a page takes too much memory, and is closed");
        if urgent {
            let fact =
                format!("The page took {mib} MiB, which is over browser.max_memory_mib, and was closed");
            self.interrupt(ErrorCode::Unresponsive.because(format!("{fact}. The next call reopens it.")));
        }
        self.apply(Event::Evict);
    }
}
