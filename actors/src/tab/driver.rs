//! Carries out one order: wakes the page, takes the steps, shows the result and stores it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tabherd_config::{ErrorCode, ToolError};
use tabherd_providers::browser::{Page, PageError, PageLoss};

use super::asking::{Held, Question};
use super::call_state::CallState;
use super::page_events::Popup;
use super::person::Typed;
use super::recovery::{Absence, Live};
use super::saving::Saving;
use super::showing::Viewed;
use super::signing_in::Family;
use super::{Controller, Step, TabRef, TabRequest, TabResponse};
use crate::Call;

/// A loss that cost nothing is made good within the call, but not for ever. These are enough to meet
/// a loss, fail to reopen the page three times, and say that it is given up on.
const MOST_ATTEMPTS: usize = 5;

pub(super) struct Driver {
    pub tab: TabRef,
    pub live: Option<Live>,
    /// Why there is no page, and how often reopening it has gone wrong.
    pub absence: Absence,
    pub held: Option<Held>,
    /// The last call that acted, for a gate about a request that came after its reply.
    pub last_call: Option<Call>,
    /// In words, the input without a gate that the page's writes are put down to.
    pub last_input: Option<String>,
    pub viewed: Viewed,
    pub family: Arc<Family>,
    pub typed: Typed,
    pub saving: Saving,
}

/// Why a step did not get to its end.
pub(super) enum Halt {
    PageError(PageError),
    Ask(Box<Question>),
}

impl From<PageError> for Halt {
    fn from(fault: PageError) -> Self {
        Self::PageError(fault)
    }
}

impl From<ToolError> for Halt {
    fn from(error: ToolError) -> Self {
        Self::PageError(error.into())
    }
}

impl Driver {
    pub fn new(tab: TabRef, popup: Option<Popup>) -> Self {
        tab.change(|status| {
            (status.live, status.asking, status.handed_off) = (false, false, false);
            (status.parking, status.stirred) = (false, false);
        });
        let absence = Absence::at_start(&tab);
        let mut driver = Self {
            tab,
            live: None,
            absence,
            held: None,
            last_call: None,
            last_input: None,
            viewed: Viewed::default(),
            family: Arc::default(),
            typed: Typed::default(),
            saving: Saving::default(),
        };
        if let Some(popup) = popup {
            driver.tab.status().touched = popup.holder == Controller::Person;
            driver.last_call = popup.cause.clone();
            popup.family.has_popups.store(true, Ordering::Relaxed);
            driver.take_popup(popup);
        }
        driver
    }

    pub fn page(&self) -> Result<Arc<Page>, PageError> {
        self.live.as_ref().map(|live| live.page.clone()).ok_or(PageError::Lost(PageLoss::Closed))
    }

    pub async fn execute(&mut self, order: &TabRequest, state: &mut CallState) -> TabResponse {
        let mut outcome = TabResponse::of(self.tab.id, None);
        // An agent whose ref went stale in the crash is not back until it has seen its page.
        if self.live.as_ref().is_some_and(|live| live.loss().is_none()) && !self.absence.is_unseen() {
            self.tab.services.startup_limiter.give_way().await;
        }
        if let Err(refusal) = self.admit(order, state).await {
            return TabResponse::of(self.tab.id, Some(refusal));
        }
        outcome.error = self.carry_out(order, state, &mut outcome).await.err();
        self.end_action();
        self.film(order, state).await;
        // What the reply shows must be in the store before the reply leaves.
        if let Err(error) = self.save().await {
            let done = if state.acted() { "The action was carried out, but " } else { "" };
            outcome.error = Some(error.code.because(format!("{done}{}", error.message)));
            outcome.view = None;
        }
        if let Some(error) = &outcome.error {
            state.batch_note(error.code).into_iter().for_each(|note| self.tab.note(note));
            self.close_if_unused();
        }
        if let Some(page) = self.page().ok().filter(|_| !self.tab.has_ended()) {
            outcome.place = Some(page.location()).filter(|place| place.document > 0);
            outcome.dialog = page.dialog();
        }
        outcome.notes = std::mem::take(&mut self.tab.status().notes);
        outcome
    }

    async fn admit(&mut self, order: &TabRequest, state: &mut CallState) -> Result<(), ToolError> {
        self.review_gate();
        if let Some(approval) = &order.call.approval {
            self.resume(approval, state).await?;
        }
        let holder = self.tab.controller();
        if holder != Controller::Agent {
            return Err(holder.refusal());
        }
        self.take_back().await?;
        if !state.steps.iter().all(Step::only_looks) {
            if order.call.approval.is_none() {
                self.withdraw("the agent did something else in that tab");
            }
            self.last_call = Some(Call { approval: None, ..order.call.clone() });
        }
        Ok(())
    }

    async fn carry_out(
        &mut self,
        order: &TabRequest,
        state: &mut CallState,
        outcome: &mut TabResponse,
    ) -> Result<(), ToolError> {
        for _ in 0..MOST_ATTEMPTS {
            let fault = match self.attempt(order, state, outcome).await {
                Ok(()) => return Ok(()),
                Err(Halt::Ask(question)) => return Err(self.ask(*question, &order.call, state).await),
                Err(Halt::PageError(fault)) => fault,
            };
            match fault {
                PageError::Refused(error) => return Err(error),
                PageError::Waiting => return Err(self.why_waiting(state).await),
                PageError::DocumentGone if state.acted() && !state.steps.is_empty() => {
                    return Err(ErrorCode::OutcomeUnknown
                        .because("The page went away in the middle of the action. Take a snapshot."));
                }
                PageError::DocumentGone => self.let_load().await,
                PageError::Lost(loss) => {
                    if self.recover_from(loss, state).await? {
                        return Ok(());
                    }
                }
            }
        }
        Err(ErrorCode::Timeout.because(
            "The page keeps reloading or failing, and cannot be read. Try again, or navigate elsewhere.",
        ))
    }

    async fn attempt(
        &mut self,
        order: &TabRequest,
        state: &mut CallState,
        outcome: &mut TabResponse,
    ) -> Result<(), Halt> {
        let stepped = self.take_steps(state).await;
        self.absorb_happenings().await;
        match stepped {
            // Earlier steps of a batch have had their effect, and the agent needs to see it.
            Err(Halt::PageError(PageError::Refused(error))) if state.done > 0 => {
                drop(self.show(order, state, outcome).await);
                Err(error.into())
            }
            Err(halt) => Err(halt),
            Ok(()) => {
                self.wake(None).await?;
                match self.show(order, state, outcome).await {
                    // The action has been done, and the dialog is its result.
                    Err(PageError::Waiting) if state.done > 0 && self.page()?.dialog().is_some() => Ok(()),
                    shown => Ok(shown?),
                }
            }
        }
    }

    async fn take_steps(&mut self, state: &mut CallState) -> Result<(), Halt> {
        while let Some(step) = state.steps.front().cloned() {
            if let Step::Count { number, of } = step {
                state.batch = Some((number, of));
                state.steps.pop_front();
                continue;
            }
            let was_free = self.page().map_or(true, |page| page.dialog().is_none());
            let inputs_before = state.inputs.get();
            let taken = self.take_step(&step, state).await;
            let page = self.page().ok();
            let sent = state.inputs.get() > inputs_before;
            let set_going = sent
                || matches!(
                    step,
                    Step::Navigate(_) | Step::Go(_) | Step::Reload | Step::Hover(_) | Step::Wait { .. }
                );
            let follow_up = match taken {
                Err(Halt::PageError(PageError::Waiting)) if set_going && (was_free || sent) => Vec::new(),
                taken => taken?,
            };
            state.approved = None;
            state.steps.pop_front();
            state.done += 1;
            state.typed = matches!(step, Step::Fill { .. } | Step::Type(_));
            follow_up.into_iter().rev().for_each(|step| state.steps.push_front(step));
            if let Some(question) =
                page.filter(|_| self.held.is_none()).and_then(|page| self.question_about_requests(&page))
            {
                return Err(Halt::Ask(Box::new(question)));
            }
        }
        Ok(())
    }

    async fn why_waiting(&mut self, state: &mut CallState) -> ToolError {
        let Ok(page) = self.page() else { return ErrorCode::NotFound.because("The tab has closed.") };
        if page.dialog().is_some() {
            return ErrorCode::DialogOpen
                .because("A dialog is waiting. Answer it with browser_dialog first.");
        }
        if let Some(held) = &self.held {
            return held.gate.pending();
        }
        match (self.question_about_requests(&page), self.last_call.clone()) {
            (Some(question), Some(call)) => self.ask(question, &call, state).await,
            _ => ErrorCode::Busy.because("The page was waiting for a request. Try again."),
        }
    }

    /// Sees to whatever has happened while no call was running.
    pub async fn tidy(&mut self) {
        self.tab.status().stirred = false;
        self.end_action();
        self.review_gate();
        self.absorb_happenings().await;
        self.follow_person().await;
        self.ask_about_late_requests().await;
        if let Some(page) =
            self.page().ok().filter(|page| page.location().title.is_empty() || self.tab.is_in_hand())
        {
            page.refresh_title().await;
        }
        self.save_in_background().await;
        if let Some(loss) = self.live.as_ref().and_then(Live::loss) {
            self.lose_page(loss).await;
        }
        if !self.tab.is_busy() && self.last_call.is_some() {
            self.close_if_unused();
        }
    }

    fn end_action(&mut self) {
        if let Some(live) =
            self.live.as_ref().filter(|live| live.page.dialog().is_none() && live.page.held().is_empty())
        {
            live.page.cancel_settle();
            live.interceptor.state.lock().slacken();
        }
    }

    /// A tab that never got to a page would only use up the thread's limit.
    fn close_if_unused(&mut self) {
        let shown = !self.tab.status().checkpoint.url.is_empty();
        if !shown
            && self.held.is_none()
            && self.tab.controller() == Controller::Agent
            && self.tab.calls() <= 1
        {
            self.tab.forget();
        }
    }
}
