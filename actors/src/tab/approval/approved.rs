//! A yes, which lets one step go ahead if that is still what the person saw.

use tabherd_config::{ErrorCode, GateId};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::PageError;

use super::{Question, Subject};
use crate::tab::TabRef;
use crate::tab::intercept::{AllowedBy, Permit};
use crate::tab::lifecycle::LivePage;

pub struct ApprovedStep {
    pub(super) gate: GateId,
    pub(super) question: Question,
    /// The sums of money on the page as the person was asked about a consequential action.
    pub(super) prices: Option<Vec<String>>,
}

impl ApprovedStep {
    /// What the step may then send. `None` if the gate was not about a change, such as one about a site.
    pub fn permit(&self, tab: &TabRef) -> Option<Permit> {
        let change = self.question.change.as_ref()?;
        Some(Permit::new(tab, AllowedBy::Gate(self.gate), change.effect))
    }

    /// Fails unless `now` is what the person saw.
    pub(super) async fn check(&self, page: Option<&LivePage>, now: &Question) -> Result<(), PageError> {
        let Self { gate, question: shown, prices } = self;
        let stale = |fact: String, advice| Err(ErrorCode::StaleRef.because(fact).advise(advice).into());
        if let (Some(page), Subject::Element(target), Some(prices)) = (page, &now.subject, prices)
            && page.prices_near_target(target).await? != *prices
        {
            let fact = format!("A price has changed since the person saw {gate}, so nothing was done.");
            return stale(fact, "Take a snapshot, and check it.");
        }
        let is_unchanged = match (&shown.subject, &shown.cause, &now.subject) {
            // The input is sent again, since its request could not be held.
            (Subject::Requests(_), Some(cause), Subject::Element(target)) => target.is_unchanged_from(cause),
            (Subject::Requests(_), ..) => true,
            // A folder may have gained files.
            _ if shown.kind == GateKind::Upload && shown.verb != now.verb => false,
            (subject, ..) => shown.origin == now.origin && now.subject.is_unchanged_from(subject),
        };
        if !is_unchanged {
            let fact =
                format!("What {gate} allowed has changed since the person saw it, so nothing was done.");
            return stale(fact, "Take a snapshot and try again.");
        }
        Ok(())
    }
}
