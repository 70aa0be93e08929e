//! Where the policy meets a step: asking a person, holding the order meanwhile, and making sure
//! that what then runs is what they were shown.

use std::collections::VecDeque;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tabherd_config::{ErrorCode, GateId, Origin, ToolError};
use tabherd_providers::browser::{Dialog, Page, Request, RequestKind, Target};
use url::Url;

use super::call_state::CallState;
use super::driver::{Driver, Halt};
use super::interceptor::for_policy;
use super::replay::ApprovedInput;
use super::vigil::Net;
use super::{Controller, Step, summary};
use crate::gate::{self, NewGate, OpenGate};
use crate::policy::{Action, GateKind, Verdict};
use crate::profile::TrustScope;
use crate::{Approval, Call};

/// What a question is about.
#[derive(Clone)]
pub(super) enum Subject {
    Element(Box<Target>),
    Address(Url),
    Dialog(Dialog),
    /// A sign-in, in one document of the tab.
    Login {
        username: String,
        document: u64,
    },
    Requests(Vec<Request>),
    HandOff,
}

impl Subject {
    fn is_unchanged_from(&self, shown: &Self) -> bool {
        match (self, shown) {
            (Self::Element(now), Self::Element(shown)) => now.is_unchanged_from(shown),
            (Self::Address(now), Self::Address(shown)) => now == shown,
            (Self::Dialog(now), Self::Dialog(shown)) => now == shown,
            (Self::Login { username, document }, Self::Login { username: name, document: shown }) => {
                (username, document) == (name, shown)
            }
            _ => false,
        }
    }
}

pub(super) struct Question {
    pub kind: GateKind,
    pub origin: Option<Origin>,
    pub subject: Subject,
    /// The start of the summary, such as `click`.
    pub verb: String,
}

/// An order that waits for a person.
pub(super) struct Held {
    pub gate: OpenGate,
    question: Question,
    steps: VecDeque<Step>,
    /// The sums of money on the page as the person was asked about a consequential action.
    sums: Option<Vec<String>>,
}

pub(super) struct Approved {
    gate: GateId,
    kind: GateKind,
    origin: Option<Origin>,
    subject: Subject,
    sums: Option<Vec<String>>,
}

impl Driver {
    pub fn set_net(&self, net: Net) {
        if let Some(live) = &self.live {
            live.interceptor.state.lock().set_net(net);
        }
    }

    /// Returns only if the action may go ahead.
    pub async fn clear(
        &mut self,
        state: &CallState,
        origin: Option<&Origin>,
        action: Action<'_>,
        subject: Subject,
        verb: &str,
    ) -> Result<(), Halt> {
        match (self.tab.verdict(origin, action).await, &state.approved) {
            (Verdict::Refuse(refusal), _) => Err(refusal.into()),
            (_, Some(yes)) if yes.origin.as_ref() == origin && subject.is_unchanged_from(&yes.subject) => {
                self.set_net(Net::Covered);
                if let Some(live) = &self.live
                    && matches!(yes.kind, GateKind::Action | GateKind::Input)
                {
                    let control =
                        if let Subject::Element(target) = &subject { Some(&target.control) } else { None };
                    let input = ApprovedInput::new(live.page.location().document, control);
                    live.interceptor.state.lock().approved_input = Some(input);
                }
                self.last_input = None;
                Ok(())
            }
            (_, Some(Approved { gate, .. })) => {
                let fact =
                    format!("What {gate} allowed has changed since the person saw it, so nothing was done");
                Err(ErrorCode::StaleRef.because(format!("{fact}. Take a snapshot and try again.")).into())
            }
            (Verdict::Ask(kind), None) => Err(Halt::Ask(Box::new(Question {
                kind,
                origin: origin.cloned(),
                subject,
                verb: verb.to_owned(),
            }))),
            (Verdict::Allow, None) => {
                let document = self.page().map_or(0, |page| page.location().document);
                // Typing saves drafts and fetches suggestions, and asking about those would be endless.
                let typing = matches!(action, Action::Type(_) | Action::UseLogin { .. });
                self.set_net(if typing { Net::Off } else { Net::Up { document, until: None } });
                self.last_input = match subject {
                    Subject::Element(target) if !typing => Some(format!("{verb} {}", target.description)),
                    _ => None,
                };
                Ok(())
            }
        }
    }

    pub async fn clear_input(
        &mut self,
        state: &CallState,
        target: &Target,
        action: Action<'_>,
        verb: &str,
    ) -> Result<(), Halt> {
        self.tab.services.activity.aim(self.tab.caller.id, self.tab.id, &target.description);
        if let Some(Approved { gate, sums: Some(shown), .. }) = &state.approved
            && self.page()?.prices_near_target(target).await? != *shown
        {
            let fact = format!("A price has changed since the person saw {gate}, so nothing was done");
            return Err(ErrorCode::StaleRef
                .because(format!("{fact}. Take a snapshot, and check it."))
                .into());
        }
        self.clear(state, target.origin.as_ref(), action, Subject::Element(Box::new(target.clone())), verb)
            .await
    }

    pub fn question_about_requests(&self, page: &Page) -> Option<Question> {
        let mut requests = page.held();
        let first = requests.first()?;
        let repeated =
            first.method == "GET" && self.tab.status().checkpoint.approved_gets.contains(first.url.as_str());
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

    /// Opens a gate, and gives the reply that says so.
    pub async fn ask(&mut self, question: Question, call: &Call, state: &mut CallState) -> ToolError {
        let (tab, page) = (self.tab.clone(), self.page().ok());
        let here = page.as_ref().map(|page| page.location().url).unwrap_or_default();
        let (url, reads_only) = match &question.subject {
            Subject::Element(target) if target.url.starts_with("http") => (target.url.clone(), None),
            Subject::Address(url) => (url.to_string(), None),
            Subject::Requests(requests) if question.kind == GateKind::Site => {
                (requests[0].url.to_string(), None)
            }
            Subject::Requests(requests) => (here, for_policy(&requests[0]).reads_only_address()),
            _ => (here, None),
        };
        let sums = match (&page, &question.subject) {
            (Some(page), Subject::Element(target)) if question.kind == GateKind::Action => {
                Some(page.prices_near_target(target).await.unwrap_or_default())
            }
            _ => None,
        };
        let quality = tab.services.settings.values().browser.screenshot_quality;
        let picture = match (&page, &question.subject) {
            (Some(page), Subject::Element(target)) => {
                page.screenshot_marking(Some(target), quality).await.ok()
            }
            (Some(page), Subject::Requests(_) | Subject::Login { .. } | Subject::HandOff) => {
                page.screenshot_marking(None, quality).await.ok()
            }
            _ => None,
        };
        let new = NewGate {
            kind: question.kind,
            url,
            tab: Some(tab.id),
            subject: summary::subject(&question, tab.scrubber()),
            summary: summary::of(&question, tab.scrubber()),
            values: summary::values(&question, tab.scrubber()),
            picture: picture.and_then(|picture| BASE64_STANDARD.decode(picture.base64).ok()),
            reads_only,
            call: Call { approval: None, ..call.clone() },
        };
        let gate = match gate::open(&tab.services, &tab.caller, new).await {
            Ok(gate) => gate,
            Err(error) => {
                self.drop_requests();
                return error;
            }
        };
        let (closed, pending) = (gate.closed(), gate.pending());
        tab.change(|status| (status.asking, status.handed_off) = (true, question.kind == GateKind::Handoff));
        self.held = Some(Held { gate, question, steps: std::mem::take(&mut state.steps), sums });
        tokio::spawn(async move {
            closed.await;
            tab.stir_now();
        });
        pending
    }

    /// A write that a click caused after its reply had left.
    pub async fn ask_about_late_requests(&mut self) {
        let question = self
            .page()
            .ok()
            .filter(|_| self.held.is_none())
            .and_then(|page| self.question_about_requests(&page));
        let Some(question) = question else { return };
        let Some(call) = self.last_call.clone().filter(|_| self.tab.controller() == Controller::Agent) else {
            return self.drop_requests();
        };
        let pending = self.ask(question, &call, &mut CallState::default()).await;
        if let Some(held) = &self.held {
            let fact = pending.message.lines().next().unwrap_or_default();
            self.tab.note(format!("approval {}, after the last action: {fact}", held.gate.id()));
        }
    }

    /// Takes up the order that `approval` is for, and remembers what the yes says to.
    pub async fn resume(&mut self, approval: &Approval, state: &mut CallState) -> Result<(), ToolError> {
        let Some(Held { question, mut steps, sums, .. }) =
            self.held.take_if(|held| held.gate.id() == approval.gate)
        else {
            let fact = "The tab has moved on since the person was asked, so nothing was done";
            return Err(ErrorCode::StaleRef.because(format!("{fact}. Take a snapshot and try again.")));
        };
        self.tab.change(|status| (status.asking, status.handed_off) = (false, false));
        let Question { kind, origin, subject, .. } = question;
        let (trust, truster) = (&self.tab.services.trust, TrustScope::of(&self.tab.caller));
        if let Some(origin) = origin.clone().filter(|_| kind.trusts_site()) {
            trust.change(&truster, |trust| trust.sites.extend([origin])).await?;
        }
        match subject {
            Subject::Requests(requests) => {
                let address = for_policy(&requests[0]).reads_only_address().filter(|_| approval.reads_only);
                trust.change(&truster, |trust| trust.reads_only.extend(address)).await?;
                if !self.page().is_ok_and(|page| page.held().starts_with(&requests)) {
                    return Err(ErrorCode::StaleRef.because(
                        "The page has given up that request, so it was not sent. Take a snapshot.",
                    ));
                }
                self.live.iter().for_each(|live| live.interceptor.state.lock().allow(&requests));
                steps.push_front(Step::Release(requests.len()));
            }
            Subject::HandOff => {
                steps.pop_front();
                self.count_as_signed_in(
                    self.page().ok().and_then(|page| Origin::of_address(&page.location().url)),
                )
                .await?;
                self.count_as_signed_in(origin).await?;
            }
            subject => state.approved = Some(Approved { gate: approval.gate, kind, origin, subject, sums }),
        }
        state.steps = steps;
        Ok(())
    }

    /// Lets go of a gate that has closed, or that a take-over or the page itself has overtaken.
    pub fn review_gate(&mut self) {
        let Some(held) = &self.held else { return };
        if let Subject::Requests(requests) = &held.question.subject
            && !self.page().is_ok_and(|page| page.held().starts_with(requests))
        {
            return self.withdraw("the page left before its request was allowed, so that was not sent");
        }
        let overtaken = match held.question.kind {
            GateKind::Handoff => self.tab.controller() == Controller::Agent,
            _ => self.tab.controller() != Controller::Agent,
        };
        if overtaken || held.gate.outcome().is_some() {
            self.withdraw("the operator took the tab or gave it back");
        }
    }

    pub fn withdraw(&mut self, reason: &'static str) {
        if let Some(held) = self.held.take() {
            held.gate.withdraw(reason);
            self.tab.change(|status| (status.asking, status.handed_off) = (false, false));
        }
        self.drop_requests();
    }

    fn drop_requests(&self) {
        let Some(live) = self.live.as_ref().filter(|live| !live.page.held().is_empty()) else { return };
        let held = live.page.held();
        live.interceptor.state.lock().refuse(&held);
        live.page.drop_held();
        live.page.cancel_settle();
    }
}
