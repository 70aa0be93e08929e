//! Where the policy meets a step: asking a person, holding the call meanwhile, and making sure that
//! what then runs is what they were shown.

mod approved;
mod held;
mod input;
mod question;
mod retry;
mod summary;
mod values;

use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tabherd_config::{Capability, ErrorCode, Origin, ToolError};
use tabherd_policy::{Action, Verdict};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::RequestKind;

pub(super) use self::approved::ApprovedStep;
pub(super) use self::held::release;
pub(super) use self::question::{Halt, Question, Subject};
use super::execute::CallState;
use super::human::record_sign_in;
use super::intercept::can_wait;
use super::lifecycle::LivePage;
use super::state::Event;
use super::{Controller, Step, TabRef};
use crate::gate::{self, GateHandle, NewGate};
use crate::trust::TrustScope;
use crate::{Call, GateApproval};

pub(super) struct Authorizer {
    tab: TabRef,
    pending: Option<Pending>,
    /// The last call that acted, for a gate about a request that came after its reply.
    last_call: Option<Call>,
}

/// A call that waits for a person.
struct Pending {
    gate: GateHandle,
    /// `None` for an address that is asked about before the tab has a page.
    page: Option<Weak<LivePage>>,
    question: Question,
    /// The step that asked, and those after it.
    steps: VecDeque<Step>,
    /// The sums of money on the page as the person was asked about a consequential action.
    prices: Option<Vec<String>>,
    /// A reply has told the agent of the gate.
    is_reported: bool,
}

impl Pending {
    /// Whether it is about something that the page waits for, and not about a step.
    fn holds_page(&self) -> bool {
        matches!(self.question.subject, Subject::Requests(_) | Subject::Download(_))
    }
}

impl Authorizer {
    pub fn new(tab: TabRef, last_call: Option<Call>) -> Self {
        Self { tab, pending: None, last_call }
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    pub fn last_call(&self) -> Option<&Call> {
        self.last_call.as_ref()
    }

    /// A call is about to act. It must not drop a write that the agent does not know to be waiting.
    pub async fn begin_action(&mut self, page: Option<Rc<LivePage>>, call: &Call) -> Result<(), ToolError> {
        if let Some(page) = page.filter(|_| call.approval.is_none()) {
            self.ask_about_late_requests(&page).await;
            match self.pending.as_ref().filter(|pending| pending.holds_page()) {
                Some(pending) if !pending.is_reported || !pending.gate.is_open() => {
                    let mut error = pending.gate.pending();
                    error.message.insert_str(0, "This action was not done: an earlier one is waiting. ");
                    return Err(error);
                }
                // Nothing can be aimed at while the next document is held.
                Some(_) if page.held().iter().any(|request| request.kind.is_main_document()) => {
                    self.withdraw_for_new_step(Some(&page))
                }
                _ => {}
            }
        }
        self.last_call = Some(Call { approval: None, ..call.clone() });
        Ok(())
    }

    /// Records that the agent knows of the open gate, since the reply to this call tells of it.
    pub fn mark_gate_reported(&mut self) {
        self.pending.iter_mut().for_each(|pending| pending.is_reported = true);
    }

    /// Withdraws the open gate, since a new step is about to act or ask. A step that fails before it
    /// gets this far leaves the gate open.
    pub fn withdraw_for_new_step(&mut self, page: Option<&LivePage>) {
        self.withdraw(page, "the agent did something else in that tab");
    }

    /// The first check of a deed, before its input. `Ok` lets the action go ahead. If a person must be
    /// asked, it halts with `question`, and the driver opens the gate.
    pub async fn authorize(
        &mut self,
        page: Option<&LivePage>,
        call: &CallState,
        action: Action<'_>,
        question: Question,
    ) -> Result<(), Halt> {
        let mut asks = match self.tab.policy().verdict(question.origin.as_ref(), action).await {
            Verdict::Refuse(refusal) => return Err(refusal.into()),
            Verdict::Ask(kind) => Some(kind),
            Verdict::Allow => None,
        };
        if let Some(yes) = &call.approved {
            yes.check(page, &question).await?;
            asks = None;
        }
        self.withdraw_for_new_step(page);
        let Some(page) = page.filter(|_| !matches!(action, Action::Navigate)) else {
            return asks.map_or(Ok(()), |kind| Err(question.of_kind(kind).into()));
        };
        let input = input::describe(page, call, action, &question);
        let permit = match &call.approved {
            Some(yes) => {
                held::release_autosave(&self.tab, page, yes).await;
                yes.permit(&self.tab)
            }
            None if asks.is_none_or(|kind| kind == GateKind::Action)
                && page.interceptor.attribution().confirm(&input) =>
            {
                return Ok(());
            }
            None => input::permit_or_ask(&self.tab, action, &input, asks, question).await?,
        };
        page.interceptor.attribution().begin(input, permit);
        Ok(())
    }

    /// `None` if the page waits for nothing, or a gate is open already.
    pub fn question_about_page(&self, page: Option<Rc<LivePage>>) -> Option<Question> {
        held::question(&self.tab, &*page.filter(|_| self.pending.is_none())?)
    }

    /// Opens a gate that makes `call` again on a yes, and gives the error that says so.
    pub async fn ask(
        &mut self,
        page: Option<Rc<LivePage>>,
        question: Question,
        call: &Call,
        state: &mut CallState,
    ) -> ToolError {
        if question.kind == GateKind::Handoff {
            self.withdraw_for_new_step(page.as_deref());
        }
        let prices = match (&page, &question.subject) {
            (Some(page), Subject::Element(target)) if question.kind == GateKind::Action => {
                Some(page.prices_near_target(target).await.unwrap_or_default())
            }
            _ => None,
        };
        let (tab, new) =
            (self.tab.clone(), self.describe(page.as_deref(), &question, call, prices.as_deref()).await);
        let gate = match gate::open(&tab.services.gates, &tab.caller, new).await {
            Ok(gate) => gate,
            Err(error) => {
                page.inspect(|page| page.refuse_waiting(&question.subject));
                return error;
            }
        };
        let (released, pending) = (gate.released(), gate.pending());
        tab.apply(Event::GateOpened { hand_off: question.kind == GateKind::Handoff });
        let (page, steps) = (page.as_ref().map(Rc::downgrade), std::mem::take(&mut state.steps));
        self.pending = Some(Pending { gate, page, question, steps, prices, is_reported: false });
        tokio::spawn(async move {
            released.await;
            tab.process_page_events_after(std::time::Duration::ZERO);
        });
        pending
    }

    async fn describe(
        &self,
        page: Option<&LivePage>,
        question: &Question,
        call: &Call,
        prices: Option<&[String]>,
    ) -> NewGate {
        let here = page.map(|page| page.location().url).unwrap_or_default();
        let url = match &question.subject {
            Subject::Element(target) if target.url.starts_with("http") => target.url.clone(),
            Subject::Address(url) => url.to_string(),
            Subject::Requests(requests) if requests[0].kind == RequestKind::TypedNavigation => {
                requests[0].url.to_string()
            }
            _ => here,
        };
        let quality = self.tab.services.settings.values().browser.screenshot_quality;
        let picture = match (page, &question.subject) {
            (None, _) | (_, Subject::Address(_) | Subject::Dialog(_)) => None,
            (Some(page), Subject::Element(target)) => {
                page.screenshot_marking(Some(target), quality).await.ok()
            }
            (Some(page), _) => page.screenshot_marking(None, quality).await.ok(),
        };
        let scrubber = self.tab.scrubber();
        let typed = page.map(|page| page.interceptor.attribution().typed()).unwrap_or_default();
        let changes = values::changes(question, &typed, scrubber);
        let (mut summary, mut values) =
            (summary::of(question, &changes, scrubber), values::of(question, scrubber));
        let retry = retry::of(question, call, (&values, &changes), prices.unwrap_or_default(), scrubber);
        // A request has its fields' values under any name.
        if let (Some(page), Subject::Requests(_)) = (page, &question.subject) {
            let secrets = page.typed_secrets();
            secrets
                .mask_across(&mut Vec::from_iter(summary.values.iter_mut().chain([&mut summary.headline])));
            secrets.mask_across(&mut Vec::from_iter(values.iter_mut().map(|[_, value]| value)));
        }
        NewGate {
            retry,
            capability: Capability::Browser,
            kind: question.kind,
            url,
            tab: Some(self.tab.id),
            subject: summary::subject(question, scrubber),
            summary,
            values,
            changes,
            picture: picture.and_then(|picture| BASE64_STANDARD.decode(picture.base64).ok()),
            change: question.change.clone(),
            reads_only: question.reads_only.clone(),
            call: Call { approval: None, ..call.clone() },
            payload: None,
            detached: false,
        }
    }

    /// The error for a call whose page waits for a dialog or a request. It opens a gate if one is due.
    pub async fn explain_waiting(&mut self, page: Option<Rc<LivePage>>, state: &mut CallState) -> ToolError {
        let Some(dialog) = page.as_ref().map(|page| page.dialog()) else {
            return ErrorCode::NotFound.because("The tab has closed.");
        };
        if dialog.is_some() {
            return ErrorCode::DialogOpen
                .because("A dialog is waiting. Answer it with browser_dialog first.");
        }
        if let Some(pending) = &self.pending {
            return pending.gate.pending();
        }
        match self.question_about_page(page.clone()).zip(self.last_call.clone()) {
            Some((question, call)) => self.ask(page, question, &call, state).await,
            None => ErrorCode::Busy.because("The page was waiting for a request. Try again."),
        }
    }

    /// Asks about a write that a click caused after its reply had left.
    pub async fn ask_about_late_requests(&mut self, page: &Rc<LivePage>) {
        let Some(question) = self.question_about_page(Some(page.clone())) else { return };
        let Some(call) = self.last_call.clone().filter(|_| self.tab.controller() == Controller::Agent) else {
            return page.refuse_waiting(&question.subject);
        };
        let error = self.ask(Some(page.clone()), question, &call, &mut CallState::default()).await;
        let gate = self.pending.as_ref().map(|pending| format!("approval {}, ", pending.gate.id()));
        self.tab.note(format!("{}after the last action: {}", gate.unwrap_or_default(), error.message));
    }

    /// Gives `call` the steps that waited for `approval`, and the yes.
    pub async fn resume(
        &mut self,
        page: Option<Rc<LivePage>>,
        approval: &GateApproval,
        call: &mut CallState,
    ) -> Result<(), ToolError> {
        let Some(Pending { question, mut steps, prices, .. }) =
            self.pending.take_if(|it| it.gate.id() == approval.gate)
        else {
            let fact = "The tab has moved on since the person was asked, so nothing was done";
            return Err(ErrorCode::StaleRef
                .because(format!("{fact}."))
                .advise("Take a snapshot and try again."));
        };
        self.tab.apply(Event::GateClosed);
        let (trust, scope) = (&self.tab.services.trust, TrustScope::of(&self.tab.caller));
        if let Some(origin) = question.origin.clone().filter(|_| question.kind.trusts_site()) {
            trust.change(&scope, |trust| trust.sites.extend([origin])).await?;
        }
        match &question.subject {
            Subject::Requests(requests) => {
                let vouched = question.reads_only.clone().filter(|_| approval.reads_only);
                trust.change(&scope, |trust| trust.reads_only.extend(vouched)).await?;
                let Some(page) = page.filter(|page| page.held().starts_with(requests)) else {
                    return Err(ErrorCode::StaleRef
                        .because("The page has given up that request, so it was not sent.")
                        .advise("Take a snapshot."));
                };
                let was_blocked = question.kind == GateKind::Request && !can_wait(&self.tab, &requests[0]);
                let input = page.interceptor.attribution().waiting_deed().input.repeatable_step();
                if !approval.reads_only {
                    held::permit_deed(&self.tab, &page, approval.gate, &question);
                }
                if !was_blocked {
                    steps.push_front(Step::Release { gate: approval.gate, count: requests.len() });
                } else if let Some(input) = held::forget_blocked(&self.tab, &page, input) {
                    steps.push_front(input);
                    call.approved = Some(ApprovedStep { gate: approval.gate, question, prices });
                }
            }
            Subject::Download(_) => steps.push_front(Step::KeepDownload),
            Subject::HandOff => {
                steps.pop_front();
                record_sign_in(&self.tab, page.and_then(|page| Origin::of_address(&page.location().url)))
                    .await?;
                record_sign_in(&self.tab, question.origin).await?;
            }
            _ => call.approved = Some(ApprovedStep { gate: approval.gate, question, prices }),
        }
        call.steps = steps;
        Ok(())
    }

    /// Lets go of a gate that has closed, or that the operator or the page itself has overtaken.
    pub fn review(&mut self, page: Option<Rc<LivePage>>) {
        let Some(Pending { gate, page: asked_on, question, .. }) = &self.pending else { return };
        let is_current = |asked_on: &Weak<LivePage>| {
            page.as_ref().is_some_and(|page| asked_on.ptr_eq(&Rc::downgrade(page)))
        };
        let reason = match &question.subject {
            _ if gate.is_parked() || !asked_on.as_ref().is_none_or(is_current) => {
                return self.lose_page(page.as_deref(), "its page was lost");
            }
            Subject::Requests(requests)
                if !page.as_ref().is_some_and(|page| page.held().starts_with(requests)) =>
            {
                "the page left before its request was allowed, so that was not sent"
            }
            _ if gate.outcome().is_some()
                || !self.tab.state().awaits_gate(question.kind == GateKind::Handoff) =>
            {
                "the operator took the tab or gave it back"
            }
            _ => return,
        };
        self.withdraw(page.as_deref(), reason);
    }

    /// As [`Self::withdraw`], but the gate of an unattended run is parked, and waits on.
    pub fn lose_page(&mut self, page: Option<&LivePage>, reason: &'static str) {
        self.pending.iter().for_each(|pending| pending.gate.park());
        self.withdraw(page, reason);
    }

    /// Withdraws the open gate, and refuses the requests or the download that it held.
    pub fn withdraw(&mut self, page: Option<&LivePage>, reason: &'static str) {
        if let Some(pending) = self.pending.take() {
            pending.gate.withdraw(reason);
            self.tab.apply(Event::GateClosed);
            page.inspect(|page| page.refuse_waiting(&pending.question.subject));
        }
    }
}
