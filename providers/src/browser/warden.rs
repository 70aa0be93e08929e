//! What a page asks of whoever owns it.

use futures::future::BoxFuture;
use tabherd_config::Scrubber;
use url::Url;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RequestKind {
    /// The tab's document, at an address that was typed or that one redirected to.
    Addressed,
    /// The tab's document, by a link, a form, a script or their redirects.
    Followed,
    Frame,
    /// Anything else, by the protocol's name for it: `Fetch`, `XHR`, `Ping`, `Script`, `Image`.
    Resource(String),
}

/// A request that has not left the browser yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub url: Url,
    pub method: String,
    pub kind: RequestKind,
    pub body: Option<String>,
    pub is_redirect: bool,
    /// The address of the frame that it comes from.
    pub source: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    /// It is never sent, and the page stays as it is.
    Block,
    /// It waits for [`Page::release`](super::Page::release) or [`Page::drop_held`](super::Page::drop_held).
    Hold,
}

pub trait Warden: Send + Sync {
    fn rule(&self, request: &Request) -> BoxFuture<'static, Ruling>;

    /// Whether a document from there has all its requests ruled on, and not only its frames and links.
    fn watches(&self, url: &Url) -> bool;

    /// Style rules that hide advertisements and cookie banners there.
    fn hiding_style(&self, url: &Url) -> Option<String>;

    fn accepts_certificate(&self, url: &Url) -> bool;

    /// The most bytes that a download may have, if a frame at that address may make one.
    fn download_limit(&self, source: &str) -> Option<u64>;

    /// Something has happened that the owner should see to even if no call is running: a popup, a
    /// download, a navigation, a write to storage, or the loss of the page.
    fn stirred(&self);

    fn scrubber(&self) -> &Scrubber;
}
