//! Reads and writes an origin's storage, whether or not a page shows that origin.

use std::sync::Arc;

use tabherd_config::{Origin, Viewport};

use crate::browser::{
    BrowserContext, Extent, Page, PageError, PageResult, RequestInterceptor, Seed, StorageSnapshot, Unread,
    Unrestored,
};

/// Opens a page of its own when it needs one, which closes with it.
pub struct StorageAccess {
    context: Arc<BrowserContext>,
    interceptor: Arc<dyn RequestInterceptor>,
    helper: Option<Page>,
}

impl StorageAccess {
    pub fn new(context: Arc<BrowserContext>, interceptor: Arc<dyn RequestInterceptor>) -> Self {
        Self { context, interceptor, helper: None }
    }

    async fn helper(&mut self) -> PageResult<&Page> {
        let helper = match self.helper.take().filter(|helper| helper.loss().is_none()) {
            Some(helper) => helper,
            None => self.context.open(self.interceptor.clone(), Viewport::SMALL).await?,
        };
        Ok(self.helper.insert(helper))
    }

    /// Fails with [`PageError::Waiting`] while a dialog is open, and unless it is `urgent` also while a
    /// page of that origin is on its way to the next document.
    pub async fn read(
        &mut self,
        origin: &Origin,
        unread: Unread,
        extent: Extent,
        urgent: bool,
    ) -> PageResult<StorageSnapshot> {
        let area = unread.local.then_some("localStorage");
        let pages = self.context.pages();
        for page in &pages {
            match page.read_storage(origin, area, unread.databases, extent).await {
                Err(PageError::Waiting) if !urgent => return Err(PageError::Waiting),
                Err(PageError::Waiting | PageError::DocumentGone | PageError::Lost(_)) => {}
                read => return read,
            }
        }
        // A dialog stops its whole renderer, which the helper may be put in.
        if pages.iter().any(|page| page.has_dialog_on_site_of(origin)) {
            return Err(PageError::Waiting);
        }
        self.helper().await?.read_storage_of(origin, area, unread.databases, extent).await
    }

    pub async fn write(&mut self, origin: &Origin, seed: &Seed) -> PageResult<Unrestored> {
        let helper = self.helper().await?;
        let unrestored = helper.seed(origin, seed).await?;
        helper.flush_storage().await?;
        Ok(unrestored)
    }
}
