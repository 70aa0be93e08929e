//! Reads and writes an origin's storage, whether or not a page shows that origin.

use std::sync::Arc;

use tabherd_config::{Origin, Viewport};

use super::{BrowserContext, Extent, Fault, Page, Seed, Snapshot, Unread, Unrestored, Warden};

/// Opens a page of its own when it needs one, which closes with it.
pub struct StorageAccess {
    context: Arc<BrowserContext>,
    warden: Arc<dyn Warden>,
    helper: Option<Page>,
}

impl StorageAccess {
    pub fn new(context: Arc<BrowserContext>, warden: Arc<dyn Warden>) -> Self {
        Self { context, warden, helper: None }
    }

    async fn helper(&mut self) -> Result<&Page, Fault> {
        let helper = match self.helper.take().filter(|helper| helper.loss().is_none()) {
            Some(helper) => helper,
            None => self.context.open(self.warden.clone(), Viewport::SMALL).await?,
        };
        Ok(self.helper.insert(helper))
    }

    /// Fails with [`Fault::Waiting`] while a dialog is open, and unless it is `urgent` also while a
    /// page of that origin is on its way to the next document.
    pub async fn read(
        &mut self,
        origin: &Origin,
        unread: Unread,
        extent: Extent,
        urgent: bool,
    ) -> Result<Snapshot, Fault> {
        let area = unread.local.then_some("localStorage");
        let pages = self.context.pages();
        for page in &pages {
            match page.read_storage(origin, area, unread.databases, extent).await {
                Err(Fault::Waiting) if !urgent => return Err(Fault::Waiting),
                Err(Fault::Waiting | Fault::DocumentGone | Fault::Lost(_)) => {}
                read => return read,
            }
        }
        // A dialog stops its whole renderer, which the helper may be put in.
        if pages.iter().any(|page| page.has_dialog_on_site_of(origin)) {
            return Err(Fault::Waiting);
        }
        self.helper().await?.read_storage_of(origin, area, unread.databases, extent).await
    }

    pub async fn write(&mut self, origin: &Origin, seed: &Seed) -> Result<Unrestored, Fault> {
        let helper = self.helper().await?;
        let unrestored = helper.seed(origin, seed).await?;
        helper.flush_storage().await?;
        Ok(unrestored)
    }
}
