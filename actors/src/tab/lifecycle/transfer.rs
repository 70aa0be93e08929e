//! A page on its way from one tab to another: a popup, or a person's page that is lent to a thread.
//! A lent page moves as it is, so it is under the borrower's grants, and no id of the person's is of use.

use std::sync::Arc;

use tabherd_providers::browser::Page;

use super::OpenerGroup;
use crate::Call;
use crate::profile::ContextLease;
use crate::tab::intercept::{ApprovedGets, WriteAttribution};
use crate::tab::messages::TabMessage;
use crate::tab::state::Event;
use crate::tab::{Controller, TabRef};

pub(crate) struct PageTransfer {
    pub page: Arc<Page>,
    pub pictured: bool,
    pub controller: Controller,
    pub lease: Arc<ContextLease>,
    pub openers: Arc<OpenerGroup>,
    pub approved_gets: ApprovedGets,
    pub attribution: WriteAttribution,
    /// The call that opened it, for a gate about its first request.
    pub opened_by: Option<Call>,
}

/// While this is kept, the lender has no page and opens none.
pub struct Loan(TabRef);

impl Loan {
    pub(super) fn from(lender: &TabRef) -> Self {
        lender.apply(Event::Lend);
        Self(lender.clone())
    }

    pub(super) fn repay(self, page: PageTransfer) {
        self.0.actor.clone().tell(TabMessage::Return(Box::new(page), self));
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.apply(Event::LoanEnded);
    }
}
