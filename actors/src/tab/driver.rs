//! Sequences a tab's jobs over its four owners. A call wakes the page, takes its steps, reads the
//! result and stores it.

use std::rc::Rc;

use tabherd_config::{ErrorCode, Origin, ToolError};
use tabherd_policy::{Action, Verdict};
use tabherd_protocol::Note;
use tabherd_providers::browser::{PageError, PageLoss};
use url::Url;

use super::approval::{Authorizer, Halt, Question, Subject};
use super::execute::{
    CallState, Observer, StepRunner, navigate, record_frame, record_step, report_missed_toasts,
    report_page_events,
};
use super::human::{Credentials, perform};
use super::lifecycle::{LivePage, PageLifecycle};
use super::state::Event;
use super::{Controller, ManualInput, ManualResult, PageTransfer, Step, TabRef, TabRequest, TabResponse};

/// How often a call is tried if its page is lost before any input: once to meet the loss, three times
/// to fail to reopen the page, and once to report that it is given up on.
const MAX_ATTEMPTS: usize = 5;

pub(super) struct Driver {
    tab: TabRef,
    lifecycle: PageLifecycle,
    authorizer: Authorizer,
    observer: Observer,
    credentials: Credentials,
}

impl Driver {
    pub fn new(tab: TabRef, page: Option<PageTransfer>) -> Self {
        // After a restart, the page and the gate that the state tells of are gone.
        tab.apply(Event::PageClosed);
        tab.apply(Event::GateClosed);
        tab.acknowledge_changes();
        let mut driver = Self {
            lifecycle: PageLifecycle::new(tab.clone()),
            authorizer: Authorizer::new(tab.clone(), page.as_ref().and_then(|page| page.opened_by.clone())),
            observer: Observer::new(tab.clone()),
            credentials: Credentials::new(tab.clone()),
            tab,
        };
        if let Some(page) = page {
            page.openers.add_popup();
            driver.tab.apply(Event::PersonActed);
            driver.lifecycle.adopt(page);
        }
        driver
    }

    pub fn lifecycle(&mut self) -> &mut PageLifecycle {
        &mut self.lifecycle
    }

    fn page(&self) -> Option<Rc<LivePage>> {
        self.lifecycle.page()
    }

    /// As [`PageLifecycle::wake`]. A gate about a page that was lost meanwhile is withdrawn.
    async fn wake(&mut self, elsewhere: Option<&Url>) -> Result<Rc<LivePage>, PageError> {
        let page = self.lifecycle.wake(elsewhere).await;
        self.authorizer.review(self.page());
        page
    }

    pub async fn execute(&mut self, request: &TabRequest, call: &mut CallState) -> TabResponse {
        self.lifecycle.yield_to_recovering_tabs().await;
        let admitted = self.admit(request, call).await;
        self.authorizer.mark_gate_reported();
        if let Err(refusal) = admitted {
            return TabResponse::of(self.tab.id, Some(refusal));
        }
        let mut response = TabResponse::of(self.tab.id, None);
        response.error = self.execute_with_recovery(request, call, &mut response).await.err();
        if let Some(page) = self.page() {
            page.end_action();
            report_missed_toasts(&self.tab, &page);
            record_frame(&self.tab, &page, request, call).await;
        }
        // What the reply shows must be in the store before the reply leaves.
        if let Err(error) = self.lifecycle.save().await {
            let done = if call.acted() { "The action was carried out, but " } else { "" };
            response.error = Some(error.code.because(format!("{done}{}", error.message)));
            response.view = None;
        }
        if let Some(error) = &response.error {
            call.batch.note(error.code).into_iter().for_each(|note| self.tab.note(note));
            self.close_if_unused();
        }
        if let Some(page) = self.page().filter(|_| !self.tab.has_ended()) {
            response.location = Some(page.location()).filter(|location| location.document > 0);
            response.dialog = page.dialog();
        }
        for name in self.page().iter().flat_map(|page| page.running_downloads()) {
            self.tab.note(Note::Downloading(name));
        }
        self.authorizer.mark_gate_reported();
        response.notes = self.tab.take_notes();
        response
    }

    /// Lets the call in if the agent is in control. With a yes, it takes up the steps that were held.
    async fn admit(&mut self, request: &TabRequest, call: &mut CallState) -> Result<(), ToolError> {
        self.authorizer.review(self.page());
        if let Some(approval) = &request.call.approval {
            self.authorizer.resume(self.page(), approval, call).await?;
        }
        self.tab.check_control()?;
        self.credentials.mask_typed().await?;
        if !call.steps.iter().all(Step::only_looks) {
            self.authorizer.begin_action(self.page(), &request.call).await?;
        }
        Ok(())
    }

    async fn execute_with_recovery(
        &mut self,
        request: &TabRequest,
        call: &mut CallState,
        response: &mut TabResponse,
    ) -> Result<(), ToolError> {
        for _ in 0..MAX_ATTEMPTS {
            let error = match self.attempt(request, call, response).await {
                Ok(()) => return Ok(()),
                Err(Halt::Ask(question)) => {
                    return Err(self.authorizer.ask(self.page(), *question, &request.call, call).await);
                }
                Err(Halt::Error(error)) => error,
            };
            match error {
                PageError::Refused(error) => return Err(error),
                PageError::Waiting => return Err(self.authorizer.explain_waiting(self.page(), call).await),
                PageError::DocumentGone if call.acted() && !call.steps.is_empty() => {
                    return Err(ErrorCode::OutcomeUnknown
                        .because("The page went away in the middle of the action.")
                        .advise("Take a snapshot."));
                }
                PageError::DocumentGone => {
                    if let Some(page) = self.page() {
                        drop(page.settle().await);
                    }
                }
                PageError::Lost(loss) => {
                    if self
                        .lifecycle
                        .recover(loss, call.acted(), std::mem::take(&mut call.loading))
                        .await?
                        .is_break()
                    {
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
        request: &TabRequest,
        call: &mut CallState,
        response: &mut TabResponse,
    ) -> Result<(), Halt> {
        let stepped = self.take_steps(call).await;
        self.report_page_events().await;
        match stepped {
            // Earlier steps of a batch have had their effect, and the agent needs to see it.
            Err(Halt::Error(PageError::Refused(error))) if call.done > 0 => {
                drop(self.observe(request, call, response).await);
                Err(error.into())
            }
            Err(halt) => Err(halt),
            Ok(()) => {
                if let Some(question) = self.authorizer.question_about_page(self.page()) {
                    return Err(question.into());
                }
                let page = self.wake(None).await?;
                match self.observe(request, call, response).await {
                    // The action has been done, and the dialog is its result.
                    Err(PageError::Waiting) if call.done > 0 && page.dialog().is_some() => Ok(()),
                    observed => Ok(observed?),
                }
            }
        }
    }

    async fn take_steps(&mut self, call: &mut CallState) -> Result<(), Halt> {
        while let Some(step) = call.next_step() {
            let prompt = self.page().and_then(|page| page.dialog()).map(|dialog| dialog.message);
            let (had_dialog, inputs) = (prompt.is_some(), call.inputs.get());
            let before = self.page().map(|page| page.location());
            call.targets.clear();
            let taken = self.take_step(&step, call).await;
            let follow_up = match taken {
                // The step itself has opened a dialog, or caused a request that is held.
                Err(Halt::Error(PageError::Waiting))
                    if call.inputs.get() > inputs || step.sets_page_going() && !had_dialog =>
                {
                    Vec::new()
                }
                taken => taken?,
            };
            if let Some(page) = self.page() {
                record_step(
                    &self.tab,
                    &page,
                    &step,
                    &call.targets,
                    before.as_ref(),
                    &follow_up,
                    prompt.as_deref(),
                );
            }
            call.finish_step(follow_up);
            if let Some(question) = self.authorizer.question_about_page(self.page()) {
                return Err(question.into());
            }
        }
        Ok(())
    }

    /// Takes one step, and returns any steps to put next in line.
    async fn take_step(&mut self, step: &Step, call: &mut CallState) -> Result<Vec<Step>, Halt> {
        // The policy judges an address before a page is opened for it.
        if let Step::Navigate(url) = step {
            let question = Question::new(origin_to_open(url), Subject::Address(url.clone()), "open");
            self.authorizer.authorize(self.page().as_deref(), call, Action::Navigate, question).await?;
            let page = self.wake(Some(url)).await?;
            return Ok(navigate(&self.tab, &page, call, url).await.map(|()| Vec::new())?);
        }
        let page = &*self.wake(None).await?;
        page.count_inputs_in(&call.inputs);
        StepRunner { tab: &self.tab, page, authorizer: &mut self.authorizer, call }.run(step).await
    }

    async fn observe(
        &mut self,
        request: &TabRequest,
        call: &mut CallState,
        response: &mut TabResponse,
    ) -> Result<(), PageError> {
        let page = self.page().ok_or(PageError::Lost(PageLoss::Closed))?;
        self.observer.until_readable(&page, &request.show).await?;
        // The address is known by now, so it is written while the page is being read. A failure to
        // store it is reported by the checkpoint that ends every call.
        self.lifecycle.record_location();
        tokio::join!(self.tab.store(), self.observer.observe(&page, request, call, response)).1?;
        self.lifecycle.note_success();
        Ok(())
    }

    async fn report_page_events(&self) {
        if let Some(page) = self.page() {
            report_page_events(&self.tab, &page, self.authorizer.last_call()).await;
        }
    }

    /// Sees to whatever has happened while no call was running.
    pub async fn process_page_events(&mut self) {
        self.tab.acknowledge_changes();
        self.page().inspect(|page| page.end_action());
        self.authorizer.review(self.page());
        self.report_page_events().await;
        if let Some(page) = self.page() {
            self.credentials.follow_page(&page).await;
            self.authorizer.ask_about_late_requests(&page).await;
            if page.location().title.is_empty() || self.tab.state().is_operated_by_person() {
                page.refresh_title().await;
            }
        }
        self.lifecycle.save_in_background().await;
        self.lifecycle.drop_page_if_lost().await;
        if self.tab.calls() == 0 && self.authorizer.last_call().is_some() {
            self.close_if_unused();
        }
    }

    /// A tab that never got to a page would only use up the thread's limit.
    fn close_if_unused(&self) {
        let is_the_agent_s = self.tab.controller() == Controller::Agent && !self.authorizer.is_pending();
        let is_unused =
            self.tab.checkpoint.read(|checkpoint| checkpoint.url.is_empty() && !checkpoint.emulates());
        if is_unused && is_the_agent_s && self.tab.calls() <= 1 {
            self.tab.discard_after_reply();
        }
    }

    pub async fn operate(&mut self, input: ManualInput) -> Result<ManualResult, ToolError> {
        // The tab was given back while this waited.
        if !self.tab.admits(&input) {
            return Ok(ManualResult::default());
        }
        if self.tab.controller() == Controller::Agent {
            if let Some((page, ManualInput::Input(wheel))) = self.page().zip(Some(&input)) {
                let _waits_or_is_gone = page.dispatch_input(wheel).await;
            }
            return Ok(ManualResult::default());
        }
        self.tab.apply(Event::PersonActed);
        self.authorizer.review(self.page());
        let elsewhere = if let ManualInput::Open(url) = &input { Some(url) } else { None };
        if let Some(url) = elsewhere
            && let Verdict::Refuse(refusal) =
                self.tab.policy().verdict(origin_to_open(url).as_ref(), Action::Navigate).await
        {
            return Err(refusal);
        }
        let result = match self.wake(elsewhere).await {
            Ok(page) => perform(&self.tab, &page, &mut self.credentials, input).await,
            Err(error) => Err(error),
        };
        result.or_else(|error| match error {
            PageError::Refused(error) => Err(error),
            PageError::Waiting | PageError::DocumentGone => Ok(ManualResult::default()),
            PageError::Lost(_) => Err(ErrorCode::Unresponsive.because("The page has closed or crashed.")),
        })
    }

    /// The tab is closing, or the daemon is stopping.
    pub async fn shut_down(&mut self) {
        let reason = if self.tab.browser_kind.has_loan() {
            "its tab went back to the person"
        } else {
            "its page was lost"
        };
        self.authorizer.lose_page(self.page().as_deref(), reason);
        // A sign-in's popup may close at the last key.
        self.credentials.finish().await;
        self.lifecycle.shut_down().await;
    }
}

fn origin_to_open(url: &Url) -> Option<Origin> {
    Origin::of(url).filter(|_| url.scheme() != "blob")
}
