//! Follows downloads, and cancels those that the interceptor refuses or that outgrow its limit.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::browser::CancelDownloadParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::CloseTargetParams;
use serde::Deserialize;
use tabherd_config::Origin;
use tokio::time::Instant;

use crate::browser::cdp::Event;
use crate::browser::chromium::BLANK;
use crate::browser::page::{Page, PageEvent, Shared, State};
use crate::charset::Charset;

const MAX_CONCURRENT: usize = 32;
/// A download is announced within this time of the end of its request.
const ANNOUNCEMENT_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a reply waits for a popup's download.
const POPUP_DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Downloads {
    open: HashMap<String, Download>,
    /// One has begun in this page, whichever page follows it.
    pub has_begun: bool,
    /// The address and charset of the last response that may become one.
    pub(super) last_charset: Option<(String, Charset)>,
}

#[derive(Clone)]
struct Download {
    name: String,
    sources: Vec<Origin>,
    charset: Option<Charset>,
    /// `None` once it has been refused.
    limit: Option<u64>,
    for_person: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DownloadFailure {
    TooMany,
    TooLarge { limit: u64 },
    BrokenOff,
}

impl Downloads {
    fn running(&self) -> impl Iterator<Item = &Download> {
        self.open.values().filter(|download| download.limit.is_some())
    }

    pub fn in_progress(&self) -> bool {
        self.running().next().is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Progress {
    guid: String,
    url: String,
    frame_id: Option<String>,
    suggested_filename: String,
    total_bytes: f64,
    received_bytes: f64,
    state: String,
}

impl Shared {
    /// Handles a download event. Every page of the browser gets it, and ignores the others' downloads.
    pub(in crate::browser) fn on_download(self: &Arc<Self>, event: Event<'_>) -> Option<()> {
        let Progress { guid, url, frame_id, suggested_filename, total_bytes, received_bytes, state } =
            event.read()?;
        if let Some(frame) = frame_id {
            let page = self.page_behind(&frame)?;
            let for_person = self.is_person_s_download(&url);
            let named = self.state().downloads.last_charset.take_if(|(of, _)| *of == url);
            let charset = named.map(|(_, charset)| charset);
            let sources = [url, page].iter().filter_map(|it| Origin::of_address(it)).collect();
            let download = Download { name: suggested_filename, sources, charset, limit: None, for_person };
            let recipient = self.file_recipient();
            recipient.begin_download(guid, download);
            let is_empty = self.update(|state| {
                state.downloads.has_begun = true;
                state.location.url == BLANK
            });
            // The full browser closes a popup that has brought only a download, but the headless shell does not.
            if is_empty && frame == self.target && !Arc::ptr_eq(&recipient, self) {
                self.context.browser.session.post(CloseTargetParams::new(frame));
            }
            return Some(());
        }
        let Download { name, sources, charset, mut limit, for_person } =
            self.state().downloads.open.get(&guid)?.clone();
        if let Some(limit) = limit.take_if(|limit| total_bytes.max(received_bytes) > *limit as f64) {
            self.update(|state| state.downloads.open.get_mut(&guid).map(|download| download.limit = None));
            self.refuse_download(guid.clone(), name.clone(), DownloadFailure::TooLarge { limit }, for_person);
        }
        if state != "inProgress" {
            let file = self.context.browser.downloads_folder()?.join(&guid);
            match limit {
                Some(_) if state == "completed" => {
                    self.report(PageEvent::Downloaded { name, file, sources, charset, for_person })
                }
                Some(_) => self.report(PageEvent::DownloadFailed {
                    name,
                    failure: DownloadFailure::BrokenOff,
                    for_person,
                }),
                // A small file is complete before it can be cancelled.
                None => drop(std::fs::remove_file(file)),
            }
            self.update(|state| state.downloads.open.remove(&guid));
        }
        Some(())
    }

    /// The address of the web page that asks for a download in `frame`, if that frame is this page's. A frame or
    /// popup that has shown none acts for the page that made it.
    fn page_behind(&self, frame: &str) -> Option<String> {
        let state = self.state();
        let around =
            std::iter::successors(Some(state.frames.get(frame)?), |frame| state.frames.parent_of(frame));
        let shown = around.map(|frame| &frame.url).find(|url| url.starts_with("http")).cloned();
        let (opener, requested) = (state.opener.upgrade(), state.network.last_document.clone());
        drop(state);
        let of_opener = || opener.and_then(|opener| opener.page_behind(&opener.target));
        Some(shown.or_else(of_opener).or(requested).unwrap_or_default())
    }

    fn begin_download(&self, guid: String, download: Download) {
        let (name, for_person) = (download.name.clone(), download.for_person);
        let limit = self
            .interceptor()
            .download_limit()
            .filter(|_| self.state().downloads.open.len() < MAX_CONCURRENT);
        self.update(|state| state.downloads.open.insert(guid.clone(), Download { limit, ..download }));
        if limit.is_none() {
            self.refuse_download(guid, name, DownloadFailure::TooMany, for_person);
        }
    }

    fn refuse_download(&self, guid: String, name: String, failure: DownloadFailure, for_person: bool) {
        self.cancel_download(guid);
        self.report(PageEvent::DownloadFailed { name, failure, for_person });
    }

    fn cancel_download(&self, guid: String) {
        let browser_context_id = self.context.id.clone();
        self.context.browser.session.post(CancelDownloadParams { guid, browser_context_id });
    }

    /// Leaves the downloads of a page that is closing to its opener, or else cancels them.
    pub(crate) fn abandon_downloads(&self) {
        let (open, finished) = self.update(|state| {
            let finished = state.page_events.extract_if(.., |event| event.is_download());
            (std::mem::take(&mut state.downloads.open), Vec::from_iter(finished))
        });
        if open.is_empty() && finished.is_empty() {
            return;
        }
        let Some(opener) = self.opener() else {
            return open.into_keys().for_each(|guid| self.cancel_download(guid));
        };
        opener.update(|state| state.downloads.open.extend(open));
        finished.into_iter().for_each(|event| opener.report(event));
    }
}

impl Page {
    /// Whether a download is under way, a person's too.
    pub fn is_downloading(&self) -> bool {
        self.0.state().downloads.in_progress()
    }

    /// The names of the agent's downloads that are under way.
    pub fn running_downloads(&self) -> Vec<String> {
        self.0
            .state()
            .downloads
            .running()
            .filter(|download| !download.for_person)
            .map(|download| download.name.clone())
            .collect()
    }

    /// Waits for the download that a popup without a document may have been opened for, and says whether there is one.
    pub async fn has_begun_download(&self) -> bool {
        let begun = |state: &State| state.downloads.has_begun.then_some(());
        let _lost = self.0.until(Instant::now() + ANNOUNCEMENT_TIMEOUT, begun).await;
        self.0.state().downloads.has_begun
    }

    /// Waits a while for the downloads that are under way.
    pub async fn finish_downloads(&self) {
        let done = |state: &State| (!state.downloads.in_progress()).then_some(());
        let _lost = self.0.until(Instant::now() + POPUP_DOWNLOAD_TIMEOUT, done).await;
    }
}
