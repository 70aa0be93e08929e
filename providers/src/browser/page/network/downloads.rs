//! Follows downloads, and cancels those that the interceptor refuses or that outgrow its limit.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::browser_protocol::browser::CancelDownloadParams;
use serde::Deserialize;
use tabherd_config::Origin;

use crate::browser::cdp::Event;
use crate::browser::page::{Page, PageEvent, Shared, State};

const MAX_CONCURRENT: usize = 8;

#[derive(Default)]
pub struct Downloads(HashMap<String, Download>);

#[derive(Clone)]
struct Download {
    name: String,
    sources: Vec<Origin>,
    /// `None` once it has been refused.
    limit: Option<u64>,
}

impl Downloads {
    pub fn in_progress(&self) -> bool {
        self.0.values().any(|download| download.limit.is_some())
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
    pub(in crate::browser) fn on_download(&self, event: Event<'_>) -> Option<()> {
        let Progress {
            guid,
            url: address,
            frame_id,
            suggested_filename: name,
            total_bytes,
            received_bytes,
            state,
        } = event.read()?;
        if let Some(frame) = frame_id {
            let url = self.state().frames.get(&frame)?.url.clone();
            let source = Some(url).filter(|url| url.starts_with("http"));
            let source = source.or_else(|| self.state().network.last_document.clone()).unwrap_or_default();
            let limit = self
                .interceptor()
                .download_limit()
                .filter(|_| self.state().downloads.0.len() < MAX_CONCURRENT);
            let sources = [address, source].iter().filter_map(|it| Origin::of_address(it)).collect();
            self.update(|state| {
                state.downloads.0.insert(guid.clone(), Download { name: name.clone(), sources, limit })
            });
            if limit.is_none() {
                self.refuse_download(guid, name, None);
            }
            return Some(());
        }
        let Download { name, sources, mut limit } = self.state().downloads.0.get(&guid)?.clone();
        if let Some(exceeded) = limit.take_if(|limit| total_bytes.max(received_bytes) > *limit as f64) {
            self.update(|state| state.downloads.0.get_mut(&guid).map(|download| download.limit = None));
            self.refuse_download(guid.clone(), name.clone(), Some(exceeded));
        }
        if state != "inProgress" {
            let file = self.context.browser.downloads_folder()?.join(&guid);
            match limit {
                Some(_) if state == "completed" => self.report(PageEvent::Downloaded { name, file, sources }),
                // A small file is complete before it can be cancelled.
                _ => drop(std::fs::remove_file(file)),
            }
            self.update(|state| state.downloads.0.remove(&guid));
        }
        Some(())
    }

    fn refuse_download(&self, guid: String, name: String, limit: Option<u64>) {
        let browser_context_id = self.context.id.clone();
        self.context.browser.session.post(CancelDownloadParams { guid, browser_context_id });
        self.report(PageEvent::DownloadRefused { name, limit });
    }
}

impl Page {
    /// Waits for the download that a popup was opened for, if there is one.
    pub async fn finish_downloads(&self) {
        let deadline = tokio::time::Instant::now() + std::time::Duration::from_secs(5);
        let done = |state: &State| (!state.downloads.in_progress()).then_some(());
        // A download is announced a moment after its request has ended.
        let _lost = self.pause(std::time::Duration::from_millis(100)).await;
        let _lost = self.0.until(deadline, done).await;
    }
}
