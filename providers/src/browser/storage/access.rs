//! Reads and writes an origin's storage, whether or not a page shows that origin.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tabherd_config::{Scrubber, Viewport};
use url::Url;

use super::state::StorageKind;
use crate::browser::{
    BrowserContext, Extent, InterceptDecision, Interception, Page, PageError, PageResult, Request,
    RequestInterceptor, Seed, StorageKey, StorageSnapshot, Unread, Unrestored,
};

/// Opens a page of its own when it needs one, which closes with it.
pub struct StorageAccess {
    context: Arc<BrowserContext>,
    helper: Option<Page>,
}

impl BrowserContext {
    pub fn storage_access(self: &Arc<Self>) -> StorageAccess {
        StorageAccess { context: self.clone(), helper: None }
    }

    /// Gives `key` a storage bucket, whose deletion tells of `Clear-Site-Data`. No event has the headers that a
    /// shared worker gets, and local storage is in no bucket.
    pub(in crate::browser) async fn watch_for_clearing(self: &Arc<Self>, key: StorageKey) {
        let make_bucket = async || {
            self.pages().iter().for_each(|page| page.track_resources(Some(key.clone())));
            let files = Unread { local: false, kinds: [StorageKind::File].into() };
            drop(self.storage_access().read(&key, &files, Extent::Brief, true).await);
        };
        self.changes.bucket_made(&key).get_or_init(make_bucket).await;
    }
}

impl StorageAccess {
    async fn helper(&mut self) -> PageResult<&Page> {
        let helper = match self.helper.take().filter(|helper| helper.loss().is_none()) {
            Some(helper) => helper,
            None => self.context.open(Arc::new(ReadOnly::default()), Viewport::SMALL).await?,
        };
        Ok(self.helper.insert(helper))
    }

    /// Fails with [`PageError::Waiting`] while a dialog is open, and unless it is `urgent` also while a
    /// page of that origin is on its way to the next document.
    pub async fn read(
        &mut self,
        key: &StorageKey,
        unread: &Unread,
        extent: Extent,
        urgent: bool,
    ) -> PageResult<StorageSnapshot> {
        let area = unread.local.then_some("localStorage");
        let pages = self.context.pages();
        for page in &pages {
            match page.read_storage(key, area, &unread.kinds, extent).await {
                Err(PageError::Waiting) if !urgent => return Err(PageError::Waiting),
                Err(PageError::Waiting | PageError::DocumentGone | PageError::Lost(_)) => {}
                read => return read,
            }
        }
        // A dialog stops its whole renderer, which the helper may be put in.
        if pages.iter().any(|page| page.has_dialog_on_site_of(key)) {
            return Err(PageError::Waiting);
        }
        self.helper().await?.read_storage_of(key, area, &unread.kinds, extent).await
    }

    pub async fn write(&mut self, key: &StorageKey, seed: &Seed) -> PageResult<Unrestored> {
        let helper = self.helper().await?;
        let unrestored = helper.seed(key, seed).await?;
        helper.flush_storage().await?;
        Ok(unrestored)
    }
}

/// The interceptor of a page that exists only to read or write storage. It goes nowhere, and the service
/// workers that it installs may only read.
#[derive(Default)]
struct ReadOnly(Scrubber);

impl RequestInterceptor for ReadOnly {
    fn decide(&self, request: &Request) -> BoxFuture<'static, InterceptDecision> {
        let reads = request.method == "GET" && !request.kind.is_document();
        std::future::ready(if reads { InterceptDecision::Allow } else { InterceptDecision::Block }).boxed()
    }

    fn interception(&self, _: &Url) -> Interception {
        Interception::Documents
    }

    fn scrubber(&self) -> &Scrubber {
        &self.0
    }
}
