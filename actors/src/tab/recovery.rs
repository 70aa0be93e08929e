//! A tab's page comes and goes: it is opened when needed, parked when idle, and lost in crashes.
//! What lasts is the checkpoint.

use std::sync::Arc;
use std::time::Duration;

use tabherd_config::{ErrorCode, Origin, ToolError, Viewport};
use tabherd_providers::browser::{Drafts, Page, PageError, PageLoss, Point};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use url::Url;

use super::call_state::CallState;
use super::driver::Driver;
use super::interceptor::TabInterceptor;
use super::restoring::Way;
use super::{BrowserKind, Popup, TabRef};
use crate::environment::{Admit, LiveSlot, Start, StartupPermit};
use crate::profile::ContextLease;
use crate::thread::TellAgent;

/// How long a call queues for room before it is told to come back.
const LONGEST_QUEUE: Duration = Duration::from_secs(20);
/// A page is given up on at this many. Failing while it reopens counts most.
const MOST_STRIKES: u32 = 9;
/// A page that has lasted this long was not the cause of its loss.
const PROBATION: Duration = Duration::from_secs(10);
/// Closing a tab never waits long for its page.
const LAST_CHECKPOINT: Duration = Duration::from_secs(1);

const PARKED: &str = "it had been parked while idle";
const EVICTED: &str = "its page took too much memory (browser.max_memory_mib)";

pub(super) struct Live {
    pub page: Arc<Page>,
    pub interceptor: Arc<TabInterceptor>,
    pub lease: Arc<ContextLease>,
    /// The tab counts as live for as long as this is kept.
    _slot: Option<oneshot::Receiver<LiveSlot>>,
}

impl Live {
    pub fn loss(&self) -> Option<PageLoss> {
        self.page.loss().or(self.lease.is_void().then_some(PageLoss::Closed))
    }
}

pub(super) struct Absence {
    /// Completes "this tab was reopened, since …".
    reason: &'static str,
    next_ref: u64,
    strikes: u32,
    /// The page is there, and has not got back to the checkpoint's address yet.
    pub reopening: bool,
    /// When it was reopened, until a later call has worked too.
    on_probation: Option<(Instant, bool)>,
}

impl Absence {
    pub fn at_start(tab: &TabRef) -> Self {
        let next_ref = tab.status().checkpoint.ref_ceiling;
        Self { reason: "Tabherd restarted", next_ref, strikes: 0, reopening: false, on_probation: None }
    }

    /// The page is back, and no call has worked on it yet.
    pub fn is_unseen(&self) -> bool {
        matches!(self.on_probation, Some((_, false)))
    }

    pub fn note_success(&mut self) {
        match &mut self.on_probation {
            Some((_, shown @ false)) => *shown = true,
            _ => (self.on_probation, self.strikes) = (None, 0),
        }
    }

    fn strike(&mut self, loss: PageLoss) {
        self.strikes = match self.on_probation.take() {
            _ if self.reopening && loss == PageLoss::Hung => MOST_STRIKES,
            _ if self.reopening => self.strikes + 3,
            Some((since, _)) if since.elapsed() < PROBATION => self.strikes + 1,
            _ => 0,
        };
    }
}

impl Driver {
    fn admission(&self, is_open: bool) -> oneshot::Receiver<LiveSlot> {
        let (admitted, slot) = oneshot::channel();
        self.tab.profile.environment.tell(Admit { tab: self.tab.clone(), is_open, admitted });
        slot
    }

    pub fn take_popup(&mut self, Popup { page, lease, family, approved_gets, .. }: Popup) {
        self.family = family;
        self.tab.status().checkpoint.approved_gets = approved_gets;
        let interceptor = Arc::new(TabInterceptor::new(self.tab.clone(), &lease));
        page.set_interceptor(interceptor.clone());
        page.number_refs_from(self.absence.next_ref);
        self.viewed.start_over();
        self.tab.change(|status| (status.live, status.checkpoint.url) = (true, page.destination()));
        self.tab.status().checkpoint.title = page.location().title;
        self.tab.status().screen = Some(page.screen());
        self.live = Some(Live { page, interceptor, lease, _slot: Some(self.admission(true)) });
        self.tab.stir();
    }

    /// Makes sure that there is a page, back where it was unless it is about to go `elsewhere`.
    pub async fn wake(&mut self, elsewhere: Option<&Url>) -> Result<(), PageError> {
        // Going to the very address that it was at is how many agents come back to a page.
        if elsewhere.is_some_and(|url| url.as_str() != self.tab.url()) {
            self.tab.status().checkpoint.drafts = Drafts::default();
        }
        self.reopen(elsewhere).await?;
        match &self.live {
            Some(live) if elsewhere.is_none() => live.restore_drafts(&self.tab).await,
            _ => Ok(()),
        }
    }

    async fn reopen(&mut self, elsewhere: Option<&Url>) -> Result<(), PageError> {
        if let Some(loss) = self.live.as_ref().and_then(Live::loss) {
            self.lose_page(loss).await;
        }
        if self.tab.has_ended() {
            return Err(PageError::Lost(PageLoss::Closed));
        }
        self.refuse_if_lent()?;
        let checkpoint = self.tab.status().checkpoint.clone();
        let given_up = self.absence.strikes >= MOST_STRIKES;
        if given_up && elsewhere.is_none() {
            let fact =
                format!("{} crashes or hangs the browser each time, and is not opened again", checkpoint.url);
            return Err(ErrorCode::NavigationFailed
                .because(format!("{fact}. Navigate elsewhere, or close this tab."))
                .into());
        }
        let mut turn = StartupPermit::default();
        if self.live.is_none() {
            turn = self.open_page(checkpoint.viewport).await?;
            self.absence.reopening = true;
        }
        let (Some(live), true) = (&self.live, self.absence.reopening) else { return Ok(()) };
        let (page, interceptor) = (live.page.clone(), live.interceptor.clone());
        let safe_address = checkpoint.approved_gets.safe_address(&checkpoint.url);
        let stepped_back = safe_address != checkpoint.url;
        let back_to = Url::parse(safe_address)
            .ok()
            .filter(|url| elsewhere.is_none() && url.scheme().starts_with("http"));
        let wanted = elsewhere.or(back_to.as_ref()).and_then(Origin::of);
        let way = if back_to.is_some() { Way::Back } else { Way::Elsewhere };
        live.restore_storage(&self.tab, &mut self.saving, wanted, way).await?;
        turn.pass_on();
        if !checkpoint.url.is_empty() {
            let how = match &back_to {
                Some(_) if stepped_back => " at the page before, without sending its approved request again",
                Some(_) if checkpoint.posted => " by GET, without sending its form again",
                _ => "",
            };
            let input = if checkpoint.drafts.count() == 0 { ", unsaved input" } else { "" };
            let lost = format!("older refs{input} and the way back are gone");
            self.tab.note(format!("this tab was reopened{how}, since {}; {lost}", self.absence.reason));
        }
        if let Some(url) = back_to {
            interceptor.state.lock().reopening = true;
            let arrived = async {
                page.navigate(&url).await?;
                self.settle(&page).await
            }
            .await;
            page.cancel_seed();
            let refusal = std::mem::take(&mut *interceptor.state.lock()).refusal;
            if let Some(refusal) = refusal {
                return Err(refusal.into());
            }
            self.absence.reopening = matches!(arrived, Err(PageError::Lost(_)));
            arrived?;
            page.reset_history(if stepped_back { Point::default() } else { checkpoint.scroll }).await?;
            self.absence.on_probation = Some((Instant::now(), false));
        } else {
            // A call that was cancelled may have left it set.
            interceptor.state.lock().reopening = false;
            (self.absence.reopening, self.absence.strikes) = (false, 0);
        }
        Ok(())
    }

    async fn queue_for_room(&self) -> Result<oneshot::Receiver<LiveSlot>, ToolError> {
        let crowded = || {
            let fact = "Every tab that this machine has room for is in use, and nothing was done";
            ErrorCode::Busy.because(format!("{fact}. Retry in a few seconds."))
        };
        let slot = timeout(LONGEST_QUEUE, self.admission(false))
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or_else(crowded)?;
        let (kept, held) = oneshot::channel();
        drop(kept.send(slot));
        Ok(held)
    }

    async fn open_page(&mut self, viewport: Viewport) -> Result<StartupPermit, PageError> {
        let is_new = self.tab.status().checkpoint.url.is_empty();
        let start = if is_new || [PARKED, EVICTED].contains(&self.absence.reason) {
            Start::Ordinary
        } else {
            Start::AfterCrash
        };
        let (held, turn, lease) = match &self.tab.browser_kind {
            BrowserKind::Remote { remote, .. } => (None, StartupPermit::default(), remote.lease().await?),
            _ => (
                Some(self.queue_for_room().await?),
                self.tab.services.startup_limiter.take(start).await,
                self.tab.profile.lease(start).await?,
            ),
        };
        let interceptor = Arc::new(TabInterceptor::new(self.tab.clone(), &lease));
        let page = Arc::new(match &self.tab.browser_kind {
            BrowserKind::Remote { borrowed: Some(tab), .. } => {
                lease.context().borrow(tab, interceptor.clone()).await?
            }
            _ => lease.context().open(interceptor.clone(), viewport).await?,
        });
        page.number_refs_from(self.absence.next_ref);
        self.viewed.start_over();
        self.family = Arc::default();
        self.tab.status().screen = Some(page.screen());
        self.live = Some(Live { page, interceptor, lease, _slot: held });
        self.tab.change(|status| status.live = true);
        Ok(turn)
    }

    /// Deals with a loss in the middle of an order. `Ok(true)` ends the order; `Ok(false)` tries on.
    pub async fn recover_from(&mut self, loss: PageLoss, state: &mut CallState) -> Result<bool, ToolError> {
        let loading =
            std::mem::take(&mut state.loading) && self.page().is_ok_and(|page| page.has_requested_document());
        let reopening = self.absence.reopening;
        self.lose_page(loss).await;
        if self.tab.has_ended() && loss == PageLoss::Closed {
            self.tab.note("this tab has closed".to_owned());
            return Ok(true);
        }
        if self.tab.browser_kind.is_remote() {
            let code = if state.acted() { ErrorCode::OutcomeUnknown } else { ErrorCode::Unresponsive };
            return Err(code.because("That browser, or its page, stopped answering, and this tab is no longer yours. Open another."));
        }
        let error = match loss {
            PageLoss::Hung => {
                let sent = if state.acted() { " after the input was sent" } else { "" };
                let next = if reopening { "Navigate elsewhere, or close this tab" } else { "The next call reopens it" };
                ErrorCode::Unresponsive.because(format!("The page stopped answering{sent}, and was closed. {next}."))
            }
            _ if state.acted() => ErrorCode::OutcomeUnknown.because(
                "The browser crashed after the input was sent. It is not sent again: take a snapshot, and check whether it took effect.",
            ),
            _ if loading => ErrorCode::NavigationFailed.because("The browser crashed while loading that page. Try once more, or go elsewhere."),
            _ => return Ok(false),
        };
        Err(error)
    }

    pub async fn lose_page(&mut self, loss: PageLoss) {
        let Some(live) = &self.live else { return };
        let signed_out = live.lease.is_void();
        drop(self.save().await);
        if self.tab.browser_kind.is_remote()
            || loss == PageLoss::Closed && !signed_out && !self.browser_died().await
        {
            self.tab.forget();
            if !self.tab.is_busy() {
                self.tab.caller.actor().tell(TellAgent(format!("tab {} has closed", self.tab.id)));
            }
        } else if !signed_out {
            tracing::warn!(tab = %self.tab.id, ?loss, "a page was lost");
            self.absence.strike(loss);
        }
        self.drop_page(match loss {
            _ if signed_out => "the operator signed this agent out",
            PageLoss::Crashed => "its page crashed",
            PageLoss::Hung => "its page hung",
            PageLoss::BrowserGone | PageLoss::Closed => "the browser crashed",
        });
    }

    /// A browser that is told to end closes its pages first, which must not pass for the page's own wish.
    async fn browser_died(&self) -> bool {
        let Some(live) = &self.live else { return false };
        timeout(Duration::from_millis(300), live.lease.context().browser().exited()).await.is_ok()
    }

    pub fn drop_page(&mut self, reason: &'static str) {
        self.withdraw("its page was lost");
        if let Some(live) = self.live.take() {
            self.absence.next_ref = live.page.next_ref();
        }
        (self.absence.reason, self.absence.reopening) = (reason, false);
        self.tab.change(|status| status.live = false);
    }

    pub async fn park(&mut self) {
        self.tab.status().parking = false;
        let Some(live) = self.live.as_ref().filter(|_| self.tab.idle_since().is_some()) else { return };
        self.tab.status().parking = true;
        let kept_drafts = live.keep_drafts(&self.tab).await;
        // What could not be stored would be lost with the page.
        if self.save_before_closing().await.is_ok() && !self.tab.is_busy() {
            self.drop_page(PARKED);
        } else if kept_drafts {
            self.tab.status().checkpoint.drafts = Drafts::default();
        }
        self.tab.status().parking = false;
    }

    /// Closes a page that takes too much memory, whether or not its tab is idle.
    pub async fn evict(&mut self) {
        if let Some(live) = &self.live {
            drop(timeout(LAST_CHECKPOINT, live.keep_drafts(&self.tab)).await);
            drop(timeout(LAST_CHECKPOINT, self.save_before_closing()).await);
            self.drop_page(EVICTED);
        }
        self.tab.status().parking = false;
    }

    /// The tab is closing, or the daemon is stopping.
    pub async fn leave(&mut self) {
        if let Some(live) = self.live.as_ref().filter(|_| !self.tab.has_ended()) {
            drop(timeout(LAST_CHECKPOINT, live.keep_drafts(&self.tab)).await);
        }
        drop(timeout(LAST_CHECKPOINT, self.save_before_closing()).await);
        self.return_page();
        if self.tab.status().dismissed {
            self.live.iter().for_each(|live| live.page.dismiss());
        }
        self.drop_page("Tabherd restarted");
    }
}
