//! Where the policy meets a step: asking a person, holding the call meanwhile, and making sure that
//! what then runs is what they were shown.

mod question;
mod summary;

use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tabherd_config::{Capability, ErrorCode, GateId, Origin, ToolError};
use tabherd_policy::{Action, Verdict};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::{PageError, RequestKind};

pub(super) use self::question::{Halt, Question, Subject};
use super::execute::CallState;
use super::human::record_sign_in;
use super::intercept::{ApprovedInput, Cause, for_policy};
use super::lifecycle::LivePage;
use super::state::Event;
use super::{Controller, Step, TabRef};
use crate::gate::{self, GateHandle, NewGate};
use crate::trust::TrustScope;
use crate::{Approval, Call};

pub(super) struct Approvals {
    tab: TabRef,
    pending: Option<Pending>,
    /// The last call that acted, for a gate about a request that came after its reply.
    last_call: Option<Call>,
    /// In words, the input without a gate that the page's writes are put down to.
    last_input: Option<String>,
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
}

/// A yes, which lets one step go ahead if that is still what the person saw.
pub struct Approved {
    gate: GateId,
    question: Question,
    prices: Option<Vec<String>>,
}

impl Approvals {
    pub fn new(tab: TabRef, last_call: Option<Call>) -> Self {
        Self { tab, pending: None, last_call, last_input: None }
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    pub fn last_call(&self) -> Option<&Call> {
        self.last_call.as_ref()
    }

    /// A call is about to act. Unless it brings a yes, it takes the place of the one that waits.
    pub fn begin_action(&mut self, page: Option<Rc<LivePage>>, call: &Call) {
        if call.approval.is_none() {
            self.withdraw(page, "the agent did something else in that tab");
        }
        self.last_call = Some(Call { approval: None, ..call.clone() });
    }

    /// Returns only if the action may go ahead. `question` is what is asked otherwise.
    pub async fn authorize(
        &mut self,
        page: Option<&LivePage>,
        call: &CallState,
        action: Action<'_>,
        question: Question,
    ) -> Result<(), Halt> {
        match (self.tab.policy().verdict(question.origin.as_ref(), action).await, &call.approved) {
            (Verdict::Refuse(refusal), _) => return Err(refusal.into()),
            (Verdict::Ask(kind), None) => return Err(question.of_kind(kind).into()),
            (_, Some(yes)) => {
                yes.apply(page, &question).await?;
                self.last_input = None;
            }
            (Verdict::Allow, None) => {
                // Typing saves drafts and fetches suggestions, and asking about those would be endless.
                let typing = matches!(action, Action::Type(_) | Action::UseLogin { .. });
                if let Some(page) = page {
                    let input = Cause::Input { document: page.location().document, until: None };
                    page.interceptor.attribution().set_cause(if typing { Cause::Page } else { input });
                }
                self.last_input = match question.subject {
                    Subject::Element(target) if !typing => {
                        Some(format!("{} {}", question.verb, target.description))
                    }
                    _ => None,
                };
            }
        }
        Ok(())
    }

    /// `None` if the page has no held request, or a gate is open already.
    pub fn question_about_requests(&self, page: Option<Rc<LivePage>>) -> Option<Question> {
        let mut requests = page.filter(|_| self.pending.is_none())?.held();
        let first = requests.first()?;
        let repeated = first.method == "GET"
            && self.tab.checkpoint.read(|checkpoint| checkpoint.approved_gets.contains(first.url.as_str()));
        let (origin, redirected) = (Origin::of(&first.url), first.kind == RequestKind::TypedNavigation);
        if redirected || repeated {
            requests.truncate(1);
        }
        let (kind, verb) = match &self.last_input {
            _ if repeated => (GateKind::Request, "send again what was allowed once already:".to_owned()),
            _ if redirected => (GateKind::Site, "follow a redirect to".to_owned()),
            Some(input) => (GateKind::Request, format!("after {input}, which was done, let the page send")),
            None => (GateKind::Request, "let the page send".to_owned()),
        };
        Some(Question { kind, origin, subject: Subject::Requests(requests), verb })
    }

    /// Opens a gate that makes `call` again on a yes, and gives the error that says so.
    pub async fn ask(
        &mut self,
        page: Option<Rc<LivePage>>,
        question: Question,
        call: &Call,
        state: &mut CallState,
    ) -> ToolError {
        let prices = match (&page, &question.subject) {
            (Some(page), Subject::Element(target)) if question.kind == GateKind::Action => {
                Some(page.prices_near_target(target).await.unwrap_or_default())
            }
            _ => None,
        };
        let (tab, new) = (self.tab.clone(), self.describe(page.as_deref(), &question, call).await);
        let gate = match gate::open(&tab.services.gates, &tab.caller, new).await {
            Ok(gate) => gate,
            Err(error) => {
                page.inspect(|page| page.refuse_held());
                return error;
            }
        };
        let (closed, pending) = (gate.closed(), gate.pending());
        tab.apply(Event::GateOpened { hand_off: question.kind == GateKind::Handoff });
        let (page, steps) = (page.as_ref().map(Rc::downgrade), std::mem::take(&mut state.steps));
        self.pending = Some(Pending { gate, page, question, steps, prices });
        tokio::spawn(async move {
            closed.await;
            tab.process_page_events_after(std::time::Duration::ZERO);
        });
        pending
    }

    async fn describe(&self, page: Option<&LivePage>, question: &Question, call: &Call) -> NewGate {
        let here = page.map(|page| page.location().url).unwrap_or_default();
        let (url, reads_only) = match &question.subject {
            Subject::Element(target) if target.url.starts_with("http") => (target.url.clone(), None),
            Subject::Address(url) => (url.to_string(), None),
            Subject::Requests(requests) if question.kind == GateKind::Site => {
                (requests[0].url.to_string(), None)
            }
            Subject::Requests(requests) => (here, for_policy(&requests[0]).reads_only_address()),
            _ => (here, None),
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
        NewGate {
            capability: Capability::Browser,
            kind: question.kind,
            url,
            tab: Some(self.tab.id),
            subject: summary::subject(question, scrubber),
            summary: summary::of(question, scrubber),
            values: summary::values(question, scrubber),
            changes: Vec::new(),
            picture: picture.and_then(|picture| BASE64_STANDARD.decode(picture.base64).ok()),
            reads_only,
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
        match self.question_about_requests(page.clone()).zip(self.last_call.clone()) {
            Some((question, call)) => self.ask(page, question, &call, state).await,
            None => ErrorCode::Busy.because("The page was waiting for a request. Try again."),
        }
    }

    /// Asks about a write that a click caused after its reply had left.
    pub async fn ask_about_late_requests(&mut self, page: &Rc<LivePage>) {
        let Some(question) = self.question_about_requests(Some(page.clone())) else { return };
        let Some(call) = self.last_call.clone().filter(|_| self.tab.controller() == Controller::Agent) else {
            return page.refuse_held();
        };
        let error = self.ask(Some(page.clone()), question, &call, &mut CallState::default()).await;
        if let Some(pending) = &self.pending {
            let fact = &error.message;
            self.tab.note(format!("approval {}, after the last action: {fact}", pending.gate.id()));
        }
    }

    /// Gives `call` the steps that waited for `approval`, and the yes.
    pub async fn resume(
        &mut self,
        page: Option<Rc<LivePage>>,
        approval: &Approval,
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
                let address = for_policy(&requests[0]).reads_only_address().filter(|_| approval.reads_only);
                trust.change(&scope, |trust| trust.reads_only.extend(address)).await?;
                let Some(page) = page.filter(|page| page.held().starts_with(requests)) else {
                    return Err(ErrorCode::StaleRef
                        .because("The page has given up that request, so it was not sent.")
                        .advise("Take a snapshot."));
                };
                page.interceptor.attribution().allow(requests);
                steps.push_front(Step::Release(requests.len()));
            }
            Subject::HandOff => {
                steps.pop_front();
                record_sign_in(&self.tab, page.and_then(|page| Origin::of_address(&page.location().url)))
                    .await?;
                record_sign_in(&self.tab, question.origin).await?;
            }
            _ => call.approved = Some(Approved { gate: approval.gate, question, prices }),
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
            _ if !asked_on.as_ref().is_none_or(is_current) => "its page was lost",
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
        self.withdraw(page, reason);
    }

    /// Whatever the page has held is never sent.
    pub fn withdraw(&mut self, page: Option<Rc<LivePage>>, reason: &'static str) {
        if let Some(pending) = self.pending.take() {
            pending.gate.withdraw(reason);
            self.tab.apply(Event::GateClosed);
        }
        page.inspect(|page| page.refuse_held());
    }
}

impl Approved {
    /// Fails unless `now` is what the person saw. What the page sends next is then covered by the yes.
    async fn apply(&self, page: Option<&LivePage>, now: &Question) -> Result<(), PageError> {
        let Self { gate, question: shown, prices } = self;
        let target = if let Subject::Element(target) = &now.subject { Some(&**target) } else { None };
        if let (Some(page), Some(target), Some(prices)) = (page, target, prices)
            && page.prices_near_target(target).await? != *prices
        {
            let fact = format!("A price has changed since the person saw {gate}, so nothing was done");
            return Err(ErrorCode::StaleRef
                .because(format!("{fact}."))
                .advise("Take a snapshot, and check it.")
                .into());
        }
        if shown.origin != now.origin || !now.subject.is_unchanged_from(&shown.subject) {
            let fact =
                format!("What {gate} allowed has changed since the person saw it, so nothing was done");
            return Err(ErrorCode::StaleRef
                .because(format!("{fact}."))
                .advise("Take a snapshot and try again.")
                .into());
        }
        if let Some(page) = page {
            let input = || ApprovedInput::new(page.location().document, target.map(|target| &target.control));
            let input = matches!(shown.kind, GateKind::Action | GateKind::Input).then(input);
            page.interceptor.attribution().approve(input);
        }
        Ok(())
    }
}
