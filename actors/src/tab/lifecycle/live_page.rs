//! A tab's page while it is open, with all that lasts just as long.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use derive_more::Deref;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_providers::browser::{InputDelivery, Page, PageError, PageLoss};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::{OpenerGroup, PageTransfer};
use crate::environment::{Admit, LiveSlot, Start, StartupPermit};
use crate::profile::ContextLease;
use crate::tab::approval::Subject;
use crate::tab::execute::Download;
use crate::tab::intercept::{TabInterceptor, WriteAttribution};
use crate::tab::{BrowserKind, Controller, TabRef};

/// How long a call queues for room before it is told to come back.
const SLOT_TIMEOUT: Duration = Duration::from_secs(20);
/// A browser that is told to end closes its pages this long before it exits.
const BROWSER_EXIT_TIMEOUT: Duration = Duration::from_millis(300);

/// Reads as its [`Page`].
#[derive(Deref)]
pub struct LivePage {
    tab: TabRef,
    #[deref(forward)]
    pub(super) page: Arc<Page>,
    pub interceptor: Arc<TabInterceptor>,
    pub openers: Arc<OpenerGroup>,
    /// Those from a site that is not granted, oldest first.
    pub unapproved_downloads: RefCell<VecDeque<Download>>,
    pub(super) lease: Arc<ContextLease>,
    settled_document: Cell<u64>,
    /// The tab counts as live for as long as this is kept.
    _slot: Option<oneshot::Receiver<LiveSlot>>,
}

fn request_slot(tab: &TabRef, is_open: bool) -> oneshot::Receiver<LiveSlot> {
    let (admitted, slot) = oneshot::channel();
    tab.profile.environment.tell(Admit { tab: Arc::new(tab.clone()), is_open, admitted });
    slot
}

async fn wait_for_slot(tab: &TabRef) -> Result<oneshot::Receiver<LiveSlot>, ToolError> {
    let Ok(Ok(slot)) = timeout(SLOT_TIMEOUT, request_slot(tab, false)).await else {
        let fact = "Every tab that this machine has room for is in use, and nothing was done";
        return Err(ErrorCode::Busy.because(format!("{fact}. Retry in a few seconds.")));
    };
    let (kept, held) = oneshot::channel();
    drop(kept.send(slot));
    Ok(held)
}

impl LivePage {
    /// Opens a blank page, once the machine has room for it. Keep the permit until its renderer is up.
    pub(super) async fn open(tab: &TabRef, start: Start) -> Result<(Self, StartupPermit), PageError> {
        let (_slot, permit, lease) = match &tab.browser_kind {
            BrowserKind::Remote { remote, .. } => (None, StartupPermit::default(), remote.lease().await?),
            _ => (
                Some(wait_for_slot(tab).await?),
                tab.services.startup_limiter.take(start).await,
                tab.profile.lease(start).await?,
            ),
        };
        let interceptor = Arc::new(TabInterceptor::new(tab.clone(), &lease, WriteAttribution::default()));
        let (context, viewport) = (lease.context(), tab.checkpoint.read(|checkpoint| checkpoint.viewport));
        let page = Arc::new(match &tab.browser_kind {
            BrowserKind::Remote { borrowed: Some(tab), .. } => {
                context.borrow(tab, interceptor.clone()).await?
            }
            _ => context.open(interceptor.clone(), viewport).await?,
        });
        Ok((Self::new(tab, page, interceptor, Arc::default(), lease, _slot), permit))
    }

    pub(super) fn adopt(
        tab: &TabRef,
        PageTransfer { page, lease, openers, approved_gets, attribution, .. }: PageTransfer,
    ) -> Self {
        let interceptor = Arc::new(TabInterceptor::new(tab.clone(), &lease, attribution));
        page.set_interceptor(interceptor.clone());
        let arrived = (page.destination(), page.location().title, approved_gets);
        tab.checkpoint.update(|it| (it.url, it.title, it.approved_gets) = arrived);
        Self::new(tab, page, interceptor, openers, lease, Some(request_slot(tab, true)))
    }

    fn new(
        tab: &TabRef,
        page: Arc<Page>,
        interceptor: Arc<TabInterceptor>,
        openers: Arc<OpenerGroup>,
        lease: Arc<ContextLease>,
        _slot: Option<oneshot::Receiver<LiveSlot>>,
    ) -> Self {
        let (tab, unapproved_downloads, settled_document) = (tab.clone(), RefCell::default(), Cell::new(0));
        Self { tab, page, interceptor, openers, unapproved_downloads, lease, settled_document, _slot }
    }

    /// What another tab needs to take this page over.
    pub fn transfer(&self) -> PageTransfer {
        PageTransfer {
            page: self.page.clone(),
            lease: self.lease.clone(),
            openers: self.openers.clone(),
            approved_gets: self.tab.checkpoint.read(|checkpoint| checkpoint.approved_gets.clone()),
            attribution: self.interceptor.attribution().for_popup(),
            controller: Controller::Agent,
            pictured: false,
            opened_by: None,
        }
    }

    /// A page whose agent has been signed out counts as closed.
    pub fn loss(&self) -> Option<PageLoss> {
        self.page.loss().or(self.lease.is_void().then_some(PageLoss::Closed))
    }

    /// Tells a browser that is ending from a page that has closed itself.
    pub(super) async fn is_browser_exiting(&self) -> bool {
        timeout(BROWSER_EXIT_TIMEOUT, self.lease.context().browser().exited()).await.is_ok()
    }

    /// Waits until what the last action started is over. Says what became of its input.
    pub async fn settle(&self) -> Result<Option<InputDelivery>, PageError> {
        let settled = self.page.settle().await?;
        self.settled_document.set(self.location().document);
        if settled.busy {
            self.tab.note("the page was still busy; browser_wait can wait for what you expect");
        }
        Ok(settled.input)
    }

    pub fn has_settled(&self) -> bool {
        self.settled_document.get() == self.location().document
    }

    /// Settles, and fails if the address that the agent chose was blocked.
    pub async fn until_arrived(&self) -> Result<(), PageError> {
        self.settle().await?;
        Ok(self.interceptor.check_navigation()?)
    }

    /// The action is over, unless it waits for a dialog or a held request.
    pub fn end_action(&self) {
        if self.dialog().is_none() && !self.holds_requests() {
            self.cancel_settle();
        }
    }

    /// What the page waits for never happens, if that is what `subject` is about.
    pub fn refuse_waiting(&self, subject: &Subject) {
        match subject {
            Subject::Requests(_) => self.refuse_held(),
            Subject::Download(_) => self.unapproved_downloads.borrow_mut().clear(),
            _ => {}
        }
    }

    /// The requests that are held are never sent.
    pub fn refuse_held(&self) {
        let held = self.held();
        if held.is_empty() {
            self.interceptor.attribution().forget_waiting();
        } else {
            self.interceptor.attribution().refuse(&held);
            self.drop_held();
            self.cancel_settle();
        }
    }
}
