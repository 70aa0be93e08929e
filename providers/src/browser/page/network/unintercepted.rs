//! Checks documents that load without a request to intercept: prefetched ones, and a service worker's. The
//! interceptor decides once they are there, and nothing reads them until then.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::NavigateParams;
use tabherd_config::Origin;
use tokio::time::Instant;
use url::Url;

use crate::browser::chromium::BLANK;
use crate::browser::page::frames::MAIN;
use crate::browser::{
    InterceptDecision, PageError, PageLoss, PageResult, Request, RequestKind, Shared, State,
};

/// A page that cannot be left in this time is closed.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct DocumentCheck {
    /// Where the last request for the tab's document was let go to.
    pub origin: Option<Origin>,
    /// How many documents are being checked or left.
    pending: u32,
}

impl Shared {
    /// Has the interceptor decide on a loaded document. `before` is the tab's last address, if this is its main
    /// frame.
    pub(crate) fn check_unintercepted(self: &Arc<Self>, address: &str, before: Option<String>) {
        let Some((origin, url)) = Url::parse(address).ok().and_then(|url| Some((Origin::of(&url)?, url)))
        else {
            return;
        };
        self.intercept_at_least(self.interceptor().interception(&url));
        let Some(source) = before.filter(|_| self.state().network.document_check.origin != Some(origin))
        else {
            return;
        };
        let document = self.update(|state| {
            state.network.document_check.pending += 1;
            state.location.document
        });
        let (method, kind, body) = ("GET".to_owned(), RequestKind::PageNavigation, Some(String::new()));
        let request = Request {
            url,
            method,
            kind,
            body: body.map(Into::into),
            document,
            headers: Default::default(),
            source,
            redirected: false,
            revisit: false,
            storage_key: self.storage_key(&self.target, address),
        };
        let (page, decision) = (self.clone(), self.interceptor().decide(&request));
        tokio::spawn(async move {
            if decision.await != InterceptDecision::Allow {
                page.leave_blocked_document(request.source).await;
            }
            page.update(|state| state.network.document_check.pending -= 1);
        });
    }

    /// Goes back from a blocked document by way of a blank page, since the last page's server may be slow.
    async fn leave_blocked_document(&self, to: String) {
        self.session.post(NavigateParams::new(BLANK));
        let left = |state: &State| (state.location.url == BLANK).then_some(());
        if !matches!(self.until(Instant::now() + LEAVE_TIMEOUT, left).await, Ok(Some(()))) {
            return self.lose(PageLoss::Hung);
        }
        if to.starts_with("http") {
            self.update(|state| {
                state.frames.numbered_mut(MAIN).map(|main| main.expect_navigation(Duration::ZERO))
            });
            self.session.post(NavigateParams::new(to));
        }
    }

    pub(crate) async fn until_checked(&self) -> PageResult<()> {
        let vetted = |state: &State| (state.network.document_check.pending == 0).then_some(());
        self.until(Instant::now() + LEAVE_TIMEOUT * 2, vetted).await?.ok_or(PageError::DocumentGone)
    }
}
