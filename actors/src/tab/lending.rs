//! A person's tab in the project browser is lent by moving its page, as it is, into a tab of the
//! borrowing thread. So the page is under that thread's grants, and no id of the person's is of use.

use actix::prelude::*;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_providers::browser::PageError;
use tokio::sync::oneshot;

use super::driver::Driver;
use super::{BrowserKind, Controller, Popup, Tab, TabRef};

/// While this is kept, the lender has no page and opens none.
pub struct Loan(TabRef);

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.status().lent = false;
    }
}

impl TabRef {
    /// `None` if another thread has it, or it has no page to give.
    pub(crate) async fn lend(&self) -> Option<(Popup, Loan)> {
        let (given, page) = oneshot::channel();
        self.actor.tell(Lend(given));
        page.await.ok()
    }
}

impl Driver {
    pub fn refuse_if_lent(&self) -> Result<(), PageError> {
        if !self.tab.status().lent {
            return Ok(());
        }
        let error: ToolError =
            ErrorCode::Busy.because("An agent has this shared tab. Watch it there, or stop sharing.");
        Err(error.into())
    }

    fn give_page(&mut self) -> Option<Popup> {
        let live = self.live.as_ref().filter(|live| live.loss().is_none())?;
        let popup = Popup {
            cause: None,
            page: live.page.clone(),
            lease: live.lease.clone(),
            family: self.family.clone(),
            approved_gets: self.tab.status().checkpoint.approved_gets.clone(),
            pictured: false,
            holder: Controller::Agent,
        };
        self.drop_page("an agent had it");
        Some(popup)
    }

    /// A borrowed page goes back to the person instead of closing.
    pub fn return_page(&mut self) {
        let BrowserKind::Project { loan, .. } = &self.tab.browser_kind else { return };
        let Some(loan) = loan.lock().take() else { return };
        self.withdraw("its tab went back to the person");
        if let Some(page) = self.give_page() {
            loan.0.actor.clone().tell(TakeBack(page, loan));
        }
    }
}

struct Lend(oneshot::Sender<(Popup, Loan)>);

impl Message for Lend {
    type Result = ();
}

impl Handler<Lend> for Tab {
    type Result = ();

    fn handle(&mut self, Lend(given): Lend, ctx: &mut Context<Self>) {
        self.enqueue(ctx, async |driver| {
            if driver.wake(None).await.is_ok()
                && let Some(page) = driver.give_page()
            {
                driver.tab.status().lent = true;
                drop(given.send((page, Loan(driver.tab.clone()))));
            }
        });
    }
}

struct TakeBack(Popup, Loan);

impl Message for TakeBack {
    type Result = ();
}

impl Handler<TakeBack> for Tab {
    type Result = ();

    fn handle(&mut self, TakeBack(page, loan): TakeBack, ctx: &mut Context<Self>) {
        self.enqueue(ctx, async move |driver| {
            driver.take_popup(page);
            drop(loan);
        });
    }
}
