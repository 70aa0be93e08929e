//! The second check of a deed: lets a write leave, holds it or blocks it, and audits those that leave.

use parking_lot::Mutex;
use tabherd_config::Origin;
use tabherd_policy::{Action, Verdict, Write, reads_after};
use tabherd_providers::audit::{Entry, Event};
use tabherd_providers::browser::{InterceptDecision, Request, RequestKind};
use url::Position;

use super::attribution::{Cause, WriteAttribution};
use super::deed::{AllowedBy, Deed, Permit};
use super::for_policy;
use crate::tab::TabRef;

const MAX_AUDITED_BYTES: usize = 1000;

/// Whether `request` can be held for a yes. A person's browser outlives the daemon, and would then send
/// what it had paused. So there an HTTP request is refused, and a yes makes the input again.
pub fn can_wait(tab: &TabRef, request: &Request) -> bool {
    !tab.browser_kind.is_remote() || matches!(request.kind, RequestKind::Message { .. })
}

/// A request that is not known to read.
pub struct PendingWrite<'a> {
    pub tab: &'a TabRef,
    pub attribution: &'a Mutex<WriteAttribution>,
    pub request: &'a Request,
    pub write: Write,
}

impl PendingWrite<'_> {
    fn is_message(&self) -> bool {
        matches!(self.request.kind, RequestKind::Message { .. })
    }

    /// `cause` is `None` while a person operates the tab.
    pub(super) async fn decide(&self, cause: Option<Cause>) -> InterceptDecision {
        let Self { tab, request, write, .. } = self;
        let Some(to) = Origin::of(&request.url) else { return InterceptDecision::Allow };
        let page =
            Origin::of_address(&request.source).filter(|_| request.kind != RequestKind::TypedNavigation);
        match tab.policy().verdict(page.as_ref().or(Some(&to)), Action::Send { to: &to, write }).await {
            Verdict::Refuse(_) => return InterceptDecision::Block,
            Verdict::Allow if tab.policy().is_test_site(request.url.as_str()) => {
                self.audit(AllowedBy::TestSite);
                return InterceptDecision::Allow;
            }
            Verdict::Allow => return InterceptDecision::Overtake,
            Verdict::Ask(_) => {}
        }
        let what = || format!("{} to {}", request.method, &request.url[..Position::AfterPath]);
        let deed = match cause {
            Some(Cause::Routine) => return InterceptDecision::Overtake,
            Some(Cause::Page) | None => {
                if !self.is_message() {
                    self.audit(if cause.is_some() { AllowedBy::Page } else { AllowedBy::Person });
                }
                return InterceptDecision::Allow;
            }
            Some(Cause::Retry) => {
                tab.note(format!("blocked another {}, since the last was not allowed", what()));
                return InterceptDecision::Block;
            }
            Some(Cause::Deed(deed)) if self.reads_after_input_of(&deed) => return InterceptDecision::Allow,
            Some(Cause::Doubtful(deed)) => deed,
            Some(Cause::Deed(deed)) => match self.allow_without_asking(&deed, page.unwrap_or(to)).await {
                Some(by) => {
                    self.record(&deed, by).await;
                    return InterceptDecision::Allow;
                }
                None => deed,
            },
        };
        let can_wait = can_wait(tab, request);
        if !can_wait && deed.has_written() {
            tab.note(format!(
                "blocked a {}, which the last yes does not cover; a person must do that",
                what()
            ));
            return InterceptDecision::Block;
        }
        self.attribution.lock().hold(deed);
        if can_wait { InterceptDecision::Hold } else { InterceptDecision::BlockAndList }
    }

    fn reads_after_input_of(&self, deed: &Deed) -> bool {
        let (request, Some(target)) = (for_policy(self.request), &deed.input.target) else { return false };
        let has_unsent_input = self.attribution.lock().has_unsent_input(self.request.document);
        reads_after(&target.control, &request, &self.write, has_unsent_input)
    }

    /// What allows it: the deed's permit, or else an allowance, which is spent on the whole deed.
    async fn allow_without_asking(&self, deed: &Deed, origin: Origin) -> Option<AllowedBy> {
        let _one_at_a_time = deed.spending.lock().await;
        if let Some(by) = self.permitted_by(deed) {
            return Some(by);
        }
        let change = deed.input.change(Some(origin), Some(&self.write));
        let by = AllowedBy::Allowance(self.tab.policy().spend_allowance(&change).await?);
        deed.set_permit(Some(Permit::new(self.tab, by, change.effect)));
        Some(by)
    }

    /// What the deed's permit rests on, if that covers this write.
    pub fn permitted_by(&self, deed: &Deed) -> Option<AllowedBy> {
        deed.allowed_by(&self.write, self.is_message()).filter(|by| match by {
            AllowedBy::Allowance(allowance) => {
                self.tab.services.allowances.covers(&self.tab.caller, *allowance, &self.write.shape)
            }
            _ => true,
        })
    }

    /// Notes that it leaves as part of `deed`.
    pub async fn record(&self, deed: &Deed, by: AllowedBy) {
        let Self { tab, request, write, attribution } = self;
        let is_first = deed.note_sent(write, request);
        // A terminal sends a message for each key.
        if is_first || by != AllowedBy::Terminal {
            self.audit(by);
        }
        attribution.lock().note_sent(&write.shape);
        if request.method == "GET" && request.kind.is_document() {
            super::remember_approved_get(tab, request);
        } else if request.document > deed.input.document
            && write.effect.is_none()
            && !request.kind.is_document()
            && !deed.is_confirmed()
        {
            // The page that the deed has led to sends this as it starts, without any input. If nothing came
            // before, it may be the deed itself, which must ask again on the next such page.
            attribution
                .lock()
                .learn_routine(write, (!deed.wrote_from_its_page()).then_some(request.document));
        }
        if let (AllowedBy::Gate(gate), true) = (by, is_first) {
            tab.services.allowances.add_shape(&tab.caller, gate, &write.shape).await;
        }
    }

    fn audit(&self, by: AllowedBy) {
        let Self { tab, request, write, .. } = self;
        // A shape leaves out only what the agent has typed.
        let shape = (!matches!(by, AllowedBy::Person)).then_some(write.shape.as_str());
        let (by, approval) = match by {
            AllowedBy::Gate(gate) => ("approval", Some(gate)),
            AllowedBy::Allowance(allowance) => allowance.source(),
            AllowedBy::Login => ("login", None),
            AllowedBy::Terminal => ("terminal", None),
            AllowedBy::Page => ("page", None),
            AllowedBy::Person => ("person", None),
            AllowedBy::TestSite => ("test_site", None),
        };
        let clean = |text: &str| tab.scrubber().excerpt(text, MAX_AUDITED_BYTES);
        tab.services.audit.record(Entry {
            event: Event::Write,
            agent: Some(tab.caller.agent.clone()),
            thread: Some(tab.caller.id),
            what: clean(&request.method),
            subject: shape.map(clean),
            tab: Some(tab.id),
            url: Some(clean(&request.url[..Position::AfterPath])),
            verdict: "sent".to_owned(),
            approval,
            by: Some(by.to_owned()),
            ..Entry::default()
        });
    }
}
