//! One agent's part of a browser: its cookies, storage and cache, held in memory and shared with nobody.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use chromiumoxide_cdp::cdp::browser_protocol::browser::{
    BrowserContextId, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::storage::GetCookiesParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    CreateBrowserContextParams, CreateTargetParams, DisposeBrowserContextParams,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;
use tabherd_config::{ErrorCode, Viewport};

use super::chromium::BLANK;
use super::page::{FirstDocument, Ownership, Shared};
use super::state::Cookie;
use super::{ChangeLog, Chromium, Page, PageError, PageLoss, PageResult, RequestInterceptor};

/// The browser keeps a picture of each window, and draws it anew for every frame: 4 MiB at the usual viewport's size.
/// The viewport is emulated, and screenshots are taken of the page, so a window that nobody sees can be tiny.
const UNSEEN_WINDOW_SIZE: (u32, u32) = (200, 200);

/// Dropping it closes its pages and forgets everything in it.
pub struct BrowserContext {
    pub(super) browser: Arc<Chromium>,
    /// `None` for the default context of a person's browser.
    pub(super) id: Option<BrowserContextId>,
    pub changes: ChangeLog,
    /// Its pages may ask where they are, since one of them emulates a place.
    pub(super) allows_geolocation: AtomicBool,
}

impl BrowserContext {
    pub async fn new(browser: Arc<Chromium>) -> PageResult<Arc<Self>> {
        let created =
            browser.or_kill_if_frozen(browser.session.send(CreateBrowserContextParams::default())).await?;
        let id = Some(created.browser_context_id);
        browser.session.post(SetDownloadBehaviorParams {
            browser_context_id: id.clone(),
            download_path: browser.downloads_folder().map(|folder| folder.to_string_lossy().into_owned()),
            events_enabled: Some(true),
            behavior: SetDownloadBehaviorBehavior::AllowAndName,
        });
        // Some pages ask for this before they copy. Their hook then sends the text to the agent's own clipboard.
        let write = json!({ "permission": { "name": "clipboard-write" }, "setting": "granted", "browserContextId": id });
        browser.session.post_named("Browser.setPermission", &write);
        Ok(Arc::new(Self { browser, id, changes: ChangeLog::default(), allows_geolocation: false.into() }))
    }

    /// The context that a person's own tabs are in. It is never ours to change or to end.
    pub fn user_default(browser: Arc<Chromium>) -> Arc<Self> {
        Arc::new(Self { browser, id: None, changes: ChangeLog::default(), allows_geolocation: false.into() })
    }

    pub fn browser(&self) -> &Arc<Chromium> {
        &self.browser
    }

    pub(super) fn pages(&self) -> Vec<Arc<Shared>> {
        let mut pages = self.browser.pages();
        pages.retain(|page| page.context.id == self.id);
        pages
    }

    /// Opens a blank page.
    pub async fn open(
        self: &Arc<Self>,
        interceptor: Arc<dyn RequestInterceptor>,
        viewport: Viewport,
    ) -> PageResult<Page> {
        if self.id.is_none() {
            return self.visit(interceptor, viewport).await;
        }
        let context = self.clone();
        // On its own task, so that a caller who gives up leaves no page behind.
        let opening = tokio::spawn(async move {
            let browser = &context.browser;
            let (width, height) =
                if browser.has_windows() { (viewport.width, viewport.height) } else { UNSEEN_WINDOW_SIZE };
            let create = CreateTargetParams {
                browser_context_id: context.id.clone(),
                // A tab behind another is not drawn: clicks take seconds and screenshots never come.
                new_window: Some(true),
                width: Some(width.into()),
                height: Some(height.into()),
                ..CreateTargetParams::new(BLANK)
            };
            let id = context.id.clone().map(String::from).unwrap_or_default();
            browser.targets.lock().creating.push(id.clone());
            let created = browser.or_kill_if_frozen(browser.session.send(create)).await;
            {
                let creating = &mut browser.targets.lock().creating;
                creating.iter().position(|other| *other == id).map(|at| creating.swap_remove(at));
            }
            let target = String::from(created?.target_id);
            let session =
                browser.targets.lock().unclaimed.remove(&target).ok_or(PageError::Lost(PageLoss::Crashed))?;
            Ok(Page::attach(
                context.clone(),
                target,
                &session,
                interceptor,
                viewport.into(),
                Ownership::Own,
                FirstDocument::PassedThrough,
            ))
        });
        let page = opening.await.unwrap_or(Err(PageError::Lost(PageLoss::BrowserGone)))?;
        page.until_prepared().await?;
        Ok(page)
    }

    pub async fn cookies(&self) -> PageResult<Vec<Cookie>> {
        #[derive(Deserialize)]
        struct Cookies {
            cookies: Vec<Cookie>,
        }
        let get = GetCookiesParams { browser_context_id: self.id.clone() };
        let json: Box<RawValue> = self.browser.or_kill_if_frozen(self.browser.session.send_for(get)).await?;
        crate::blocking(move || {
            let Cookies { mut cookies } = serde_json::from_str(json.get()).map_err(|_| {
                ErrorCode::Unsupported.because("The browser's cookies have an unknown shape.")
            })?;
            cookies.sort_by(|a, b| (&a.domain, &a.path, &a.name).cmp(&(&b.domain, &b.path, &b.name)));
            Ok(cookies)
        })
        .await
    }

    pub async fn set_cookies(&self, cookies: &[Cookie]) -> PageResult<()> {
        let set = |cookies: &[Cookie]| {
            let params = json!({ "cookies": cookies, "browserContextId": self.id });
            self.browser.or_kill_if_frozen(
                self.browser.session.send_named::<IgnoredAny>("Storage.setCookies", &params),
            )
        };
        if cookies.is_empty() || !matches!(set(cookies).await, Err(PageError::Refused(_))) {
            return if self.browser.has_exited() {
                Err(PageError::Lost(PageLoss::BrowserGone))
            } else {
                Ok(())
            };
        }
        // One cookie that this browser does not take must not cost the others.
        futures::future::join_all(cookies.chunks(1).map(set)).await;
        Ok(())
    }
}

impl Drop for BrowserContext {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            self.browser.session.post(DisposeBrowserContextParams::new(id));
        }
    }
}
