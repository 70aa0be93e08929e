//! The interface through which a page's owner allows, blocks or holds its requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use tabherd_config::Scrubber;
use url::Url;

use super::StorageKey;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RequestKind {
    /// The tab's document, at an address that was typed or that one redirected to.
    TypedNavigation,
    /// The tab's document, by a link, a form, a script or their redirects.
    PageNavigation,
    Frame,
    /// Anything else, by the protocol's name for it: `Fetch`, `XHR`, `Ping`, `Script`, `Image`.
    Resource(String),
    /// A message on a WebSocket or a data channel. Its address is the socket's, with http for ws.
    Message {
        binary: bool,
    },
}

/// A request that has not left the browser yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub url: Url,
    pub method: String,
    pub kind: RequestKind,
    /// `None` if it has one that cannot be seen: a file, a stream, or a huge one.
    pub body: Option<Arc<str>>,
    /// Which of the tab's documents was showing, as [`Location`](super::Location) counts them.
    pub document: u64,
    /// Their names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// The address of the frame that it comes from.
    pub source: String,
    pub redirected: bool,
    /// It is for a document that is being reloaded, or returned to through the history.
    pub revisit: bool,
    /// The storage that its document will have, if it is for one.
    pub storage_key: Option<StorageKey>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InterceptDecision {
    Allow,
    /// It is never sent, and the page stays as it is.
    Block,
    /// It waits for [`Page::release`](super::Page::release) or [`Page::drop_held`](super::Page::drop_held).
    Hold,
    /// As `Allow`, and a socket message does not wait behind one that is held.
    Overtake,
    /// As `Block`, but it is listed among the held requests, so that a person can be asked about it.
    BlockAndList,
}

/// Which requests are paused. Each costs about a millisecond.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interception {
    #[default]
    Documents,
    /// Also socket messages, and each request that can change something: not styles, fonts and plain pictures.
    Writes,
    All,
}

/// Decides what a page may load and download. The default methods refuse.
pub trait RequestInterceptor: Send + Sync {
    fn decide(&self, request: &Request) -> BoxFuture<'static, InterceptDecision>;

    /// Which requests of a document at that address it must see.
    fn interception(&self, _url: &Url) -> Interception {
        Interception::All
    }

    /// Style rules that hide advertisements and cookie banners on a page. `None` if none are hidden there.
    fn hiding_style(&self, _url: &str) -> Option<String> {
        None
    }

    /// Further rules, for the class names and ids that the page turns out to use.
    fn hiding_style_for(&self, _url: &str, _classes: &[String], _ids: &[String]) -> String {
        String::new()
    }

    /// Whether mocks may answer the requests of a frame or a worker at that address.
    fn takes_mocks(&self, _source: &str) -> bool {
        false
    }

    fn accepts_certificate(&self, _url: &Url) -> bool {
        false
    }

    /// The most bytes that a download may have. `None` refuses it.
    fn download_limit(&self) -> Option<u64> {
        None
    }

    /// Whether the agent has the page. What a person does in it, such as their requests and copies, is not the
    /// agent's to see.
    fn is_with_agent(&self) -> bool {
        false
    }

    /// Whether the agent has had the page all through the last `span`.
    fn has_been_with_agent(&self, _span: std::time::Duration) -> bool {
        false
    }

    /// Whether a call or a person is at work in the page.
    fn is_in_use(&self) -> bool {
        true
    }

    /// Wakes the owner, even if no call is running, for a popup, a download, a navigation, a write to storage, or
    /// the loss of the page.
    fn notify_changed(&self) {}

    fn scrubber(&self) -> &Scrubber;
}

impl RequestKind {
    pub fn is_document(&self) -> bool {
        self.is_main_document() || *self == Self::Frame
    }

    pub fn is_main_document(&self) -> bool {
        matches!(self, Self::TypedNavigation | Self::PageNavigation)
    }
}
