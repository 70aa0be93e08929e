//! A tab's page comes and goes: it is opened when needed, parked when idle, and lost in crashes.
//! What lasts is the checkpoint.

mod drafts;
mod live_page;
mod opener_group;
mod recovery;
mod restore;
mod saver;
mod transfer;

use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Duration;

use tabherd_config::{ErrorCode, Origin, ToolError};
use tabherd_providers::browser::{Drafts, PageError, PageLoss, Point};
use tokio::time::timeout;
use url::Url;

use self::drafts::{keep_drafts, restore_drafts};
pub(super) use self::live_page::LivePage;
pub(super) use self::opener_group::{Given, OpenerGroup};
use self::recovery::{CloseReason, RecoveryState};
use self::restore::restore_storage;
use self::saver::Saver;
pub use self::transfer::Loan;
pub(crate) use self::transfer::PageTransfer;
use super::state::{Event, Lifecycle};
use super::{BrowserKind, TabRef};
use crate::environment::{LiveTab, Start, StartupPermit};
use crate::tab::TellAgent;

/// Closing a page never waits long for it.
const FINAL_SAVE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct PageLifecycle {
    tab: TabRef,
    page: Option<Rc<LivePage>>,
    /// The first ref of the next page.
    next_ref: u64,
    recovery: RecoveryState,
    saver: Saver,
}

impl PageLifecycle {
    pub fn new(tab: TabRef) -> Self {
        let next_ref = tab.checkpoint.read(|checkpoint| checkpoint.ref_ceiling);
        Self { saver: Saver::new(tab.clone()), tab, page: None, next_ref, recovery: RecoveryState::default() }
    }

    pub fn page(&self) -> Option<Rc<LivePage>> {
        self.page.clone()
    }

    fn set_page(&mut self, page: LivePage) -> Rc<LivePage> {
        page.number_refs_from(self.next_ref);
        self.saver.publish(&page);
        self.tab.apply(Event::PageOpened);
        self.page.insert(Rc::new(page)).clone()
    }

    fn close_page(&mut self, reason: CloseReason) {
        if let Some(page) = self.page.take() {
            page.refuse_held();
            self.next_ref = page.next_ref();
        }
        (self.recovery.reason, self.recovery.reopening) = (reason, false);
        self.tab.apply(Event::PageClosed);
    }

    /// Makes sure that there is a page, back where it was unless it is about to go `elsewhere`.
    pub async fn wake(&mut self, elsewhere: Option<&Url>) -> Result<Rc<LivePage>, PageError> {
        // Going to the very address that it was at is how many agents come back to a page.
        if elsewhere.is_some_and(|url| url.as_str() != self.tab.url()) {
            self.tab.checkpoint.update(|checkpoint| checkpoint.drafts = Drafts::default());
        }
        self.drop_page_if_lost().await;
        self.check_may_open(elsewhere)?;
        let (page, permit) = match self.page() {
            Some(page) => (page, StartupPermit::default()),
            None => self.open_page().await?,
        };
        if self.recovery.reopening {
            self.reopen(&page, permit, elsewhere).await?;
        }
        self.restore_emulation(&page, true).await?;
        if elsewhere.is_none() {
            restore_drafts(&self.tab, &page).await?;
        }
        Ok(page)
    }

    fn check_may_open(&self, elsewhere: Option<&Url>) -> Result<(), PageError> {
        let refusal = match self.tab.state().lifecycle() {
            _ if self.tab.has_ended() => return Err(PageError::Lost(PageLoss::Closed)),
            Lifecycle::Lent => {
                ErrorCode::Busy.because("An agent has this shared tab. Watch it there, or stop sharing.")
            }
            _ if self.recovery.is_given_up() && elsewhere.is_none() => {
                let fact = format!(
                    "{} crashes or hangs the browser each time, and is not opened again",
                    self.tab.url()
                );
                ErrorCode::NavigationFailed.because(format!("{fact}. Navigate elsewhere, or close this tab."))
            }
            _ => return Ok(()),
        };
        Err(refusal.into())
    }

    async fn open_page(&mut self) -> Result<(Rc<LivePage>, StartupPermit), PageError> {
        let was_planned = matches!(self.recovery.reason, CloseReason::Parked | CloseReason::Evicted);
        let start =
            if was_planned || self.tab.url().is_empty() { Start::Ordinary } else { Start::AfterCrash };
        let (page, permit) = LivePage::open(&self.tab, start).await?;
        self.recovery.reopening = true;
        Ok((self.set_page(page), permit))
    }

    /// Offline a page could not be reopened at all, so it goes offline only once it `is_back`.
    async fn restore_emulation(&self, page: &LivePage, is_back: bool) -> Result<(), PageError> {
        let mut emulation = self.tab.checkpoint.read(|checkpoint| checkpoint.emulation.clone());
        emulation.offline &= is_back;
        if emulation == page.emulation() {
            return Ok(());
        }
        if emulation.offline && !page.is_blank() {
            page.until_workers_loaded().await?;
            self.tab.note("it was online while it loaded, and is offline again");
        }
        page.emulate(page.viewport(), emulation).await
    }

    /// Gives a blank page its storage, and takes it back to the checkpoint's address.
    async fn reopen(
        &mut self,
        page: &LivePage,
        mut permit: StartupPermit,
        elsewhere: Option<&Url>,
    ) -> Result<(), PageError> {
        let checkpoint = self.tab.checkpoint.read(Clone::clone);
        let safe_address = checkpoint.approved_gets.safe_address(&checkpoint.url);
        let stepped_back = safe_address != checkpoint.url;
        let back_to = Url::parse(safe_address)
            .ok()
            .filter(|url| elsewhere.is_none() && url.scheme().starts_with("http"));
        let wanted = elsewhere.or(back_to.as_ref()).and_then(Origin::of).map(Into::into);
        self.restore_emulation(page, false).await?;
        restore_storage(&self.tab, page, &mut self.saver, wanted, back_to.is_some()).await?;
        permit.release_cores();
        if !checkpoint.url.is_empty() {
            let how = match &back_to {
                Some(_) if stepped_back => " at the page before, without sending its approved request again",
                Some(_) if checkpoint.posted => " by GET, without sending its form again",
                _ => "",
            };
            let input = if checkpoint.drafts.count() == 0 { ", unsaved input" } else { "" };
            let (why, lost) =
                (self.recovery.reason.clause(), format!("older refs{input} and the way back are gone"));
            self.tab.note(format!("this tab was reopened{how}, since {why}; {lost}"));
        }
        page.interceptor.navigation().reopening = back_to.is_some();
        let Some(url) = back_to else {
            self.recovery.note_gone_elsewhere();
            return Ok(());
        };
        let arrived = async {
            page.navigate(&url).await?;
            page.settle().await
        }
        .await;
        page.cancel_seed();
        page.interceptor.navigation().reopening = false;
        page.interceptor.check_navigation()?;
        self.recovery.reopening = matches!(arrived, Err(PageError::Lost(_)));
        arrived?;
        page.reset_history(if stepped_back { Point::default() } else { checkpoint.scroll }).await?;
        self.recovery.note_reopened();
        Ok(())
    }

    /// A tab whose page is up lets those that come back from a crash have the machine first. An agent
    /// whose refs went stale in the crash is not back until it has seen its page.
    pub async fn yield_to_recovering_tabs(&self) {
        if self.page.as_ref().is_some_and(|page| page.loss().is_none()) && !self.recovery.is_unseen() {
            self.tab.services.startup_limiter.yield_to_recovery().await;
        }
    }

    /// A call has worked on the page.
    pub fn note_success(&mut self) {
        self.recovery.note_success();
    }

    /// Deals with a loss in the middle of a call, which goes on only if the loss cost it nothing.
    pub async fn recover(
        &mut self,
        loss: PageLoss,
        acted: bool,
        loading: bool,
    ) -> Result<ControlFlow<()>, ToolError> {
        let loading = loading && self.page.as_ref().is_some_and(|page| page.has_requested_document());
        let error = self.recovery.explain(loss, acted, loading);
        self.drop_lost_page(loss).await;
        if self.tab.has_ended() && loss == PageLoss::Closed {
            self.tab.note("this tab has closed");
            return Ok(ControlFlow::Break(()));
        }
        if self.tab.browser_kind.is_remote() {
            let code = if acted { ErrorCode::OutcomeUnknown } else { ErrorCode::Unresponsive };
            let fact = "That browser, or its page, stopped answering, and this tab is no longer yours";
            return Err(code.because(format!("{fact}. Open another.")));
        }
        error.map_or(Ok(ControlFlow::Continue(())), Err)
    }

    pub async fn drop_page_if_lost(&mut self) {
        if let Some(loss) = self.page.as_ref().and_then(|page| page.loss()) {
            self.drop_lost_page(loss).await;
        }
    }

    async fn drop_lost_page(&mut self, loss: PageLoss) {
        let Some(page) = self.page() else { return };
        let signed_out = page.lease.is_void();
        drop(self.save().await);
        if self.tab.browser_kind.is_remote()
            || loss == PageLoss::Closed && !signed_out && !page.is_browser_exiting().await
        {
            self.tab.discard_after_reply();
            if self.tab.calls() == 0 {
                self.tab.parent.tell_agent.tell(TellAgent(format!("tab {} has closed", self.tab.id)));
            }
        } else if !signed_out {
            tracing::warn!(tab = %self.tab.id, ?loss, "a page was lost");
            self.recovery.note_loss(loss);
        }
        self.close_page(if signed_out { CloseReason::SignedOut } else { CloseReason::Lost(loss) });
    }

    /// Puts where the page is into the checkpoint. A page that is lost may be the very one that
    /// crashed the browser as it arrived.
    pub fn record_location(&self) {
        if let Some(page) = self.page.as_ref().filter(|page| page.loss().is_none()) {
            self.saver.record_location(page, self.recovery.reopening);
        }
    }

    /// Stores what has changed in the page and its profile. Costs nothing if nothing has.
    pub async fn save(&mut self) -> Result<(), ToolError> {
        self.record_location();
        self.saver.save(self.page.as_deref()).await
    }

    /// Stores the checkpoint between calls. The profile sees to its own.
    pub async fn save_in_background(&mut self) {
        self.record_location();
        self.saver.save_in_background(self.page.as_deref()).await;
    }

    /// As `save`, but reads the browser's real state, whatever it has reported.
    async fn save_before_closing(&mut self) -> Result<(), ToolError> {
        self.page.iter().filter(|page| !page.is_blank()).for_each(|page| page.mark_all_storage());
        self.save().await
    }

    /// For a page that closes whether or not it can be saved.
    async fn save_what_there_is_time_for(&mut self) {
        if let Some(page) = self.page.as_ref().filter(|_| !self.tab.has_ended()) {
            drop(timeout(FINAL_SAVE_TIMEOUT, keep_drafts(&self.tab, page)).await);
        }
        drop(timeout(FINAL_SAVE_TIMEOUT, self.save_before_closing()).await);
    }

    /// Whether the tab's thread has ended for good, and takes its profile with it.
    fn profile_is_discarded(&self) -> bool {
        let caller = &self.tab.caller;
        matches!(self.tab.browser_kind, BrowserKind::Own)
            && caller.owns_profile()
            && caller.retirement().is_cancelled()
    }

    pub async fn park(&mut self) {
        let tab = self.tab.clone();
        let is_idle = || tab.is_parking() && tab.state().may_park() && tab.calls() == 0;
        if let Some(page) = self.page().filter(|page| is_idle() && !page.is_downloading()) {
            let kept_drafts = keep_drafts(&tab, &page).await;
            // What could not be stored would be lost with the page.
            if self.save_before_closing().await.is_ok() && is_idle() {
                return self.close_page(CloseReason::Parked);
            }
            if kept_drafts {
                tab.checkpoint.update(|checkpoint| checkpoint.drafts = Drafts::default());
            }
        }
        tab.apply(Event::ParkAbandoned);
    }

    /// Closes a page that takes too much memory, whether or not its tab is idle.
    pub async fn evict(&mut self) {
        if self.tab.is_parking() {
            self.save_what_there_is_time_for().await;
            self.close_page(CloseReason::Evicted);
        }
    }

    /// Takes in a popup's page, or one that was lent.
    pub fn adopt(&mut self, page: PageTransfer) {
        self.set_page(LivePage::adopt(&self.tab, page));
        self.tab.notify_changed();
    }

    pub async fn lend(&mut self) -> Option<(PageTransfer, Loan)> {
        let page = self.wake(None).await.ok().filter(|page| page.loss().is_none())?.transfer();
        page.page.forget_logs();
        page.page.note_person_acted();
        self.close_page(CloseReason::Lent);
        Some((page, Loan::from(&self.tab)))
    }

    /// The tab is closing, or the daemon is stopping. A borrowed page goes back to the person.
    pub async fn shut_down(&mut self) {
        if !self.profile_is_discarded() {
            self.save_what_there_is_time_for().await;
        }
        let loan = if let BrowserKind::Project { loan } = &self.tab.browser_kind {
            loan.lock().take()
        } else {
            None
        };
        match (self.page(), loan) {
            (Some(page), Some(loan)) if page.loss().is_none() => loan.repay(page.transfer()),
            (Some(page), _) if self.tab.state().lifecycle() == (Lifecycle::Closed { by_agent: true }) => {
                page.dismiss()
            }
            _ => {}
        }
        self.close_page(CloseReason::Restarted);
    }
}
