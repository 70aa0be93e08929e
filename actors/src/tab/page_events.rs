//! What a page did besides changing what it shows: popups, downloads and alerts become tabs, files and notes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tabherd_providers::browser::{Page, PageError, PageEvent};

use super::Controller;
use super::driver::Driver;
use super::replay::ApprovedGets;
use super::signing_in::Family;
use crate::Call;
use crate::profile::ContextLease;
use crate::thread::AdoptPopup;

/// A page on its way to a tab of its own.
pub(crate) struct Popup {
    pub page: Arc<Page>,
    pub pictured: bool,
    /// One that a person opens, often to sign in, is theirs too.
    pub holder: Controller,
    pub(super) lease: Arc<ContextLease>,
    pub(super) family: Arc<Family>,
    pub(super) approved_gets: ApprovedGets,
    /// The call that opened it, for a gate about its first request.
    pub(super) cause: Option<Call>,
}

impl Driver {
    pub async fn absorb_happenings(&mut self) {
        let Some(live) = &self.live else { return };
        let lease = live.lease.clone();
        let mut page_events = std::collections::VecDeque::from(live.page.take_events());
        while let Some(page_event) = page_events.pop_front() {
            let note = match page_event {
                PageEvent::Popup(page) => match page.first_document().await {
                    Ok(true) | Err(PageError::Waiting) => self.adopt(page, lease.clone()).await,
                    // It was blocked, which has its own note, or was only there for a download or a cookie.
                    unfit => {
                        page.finish_downloads().await;
                        page_events.extend(page.take_events());
                        match unfit {
                            Ok(_) => continue,
                            Err(_) => format!("a popup opened {} and closed again", page.destination()),
                        }
                    }
                },
                PageEvent::PopupRefused => {
                    "a popup was closed, as they are in a person's browser; open its address instead"
                        .to_owned()
                }
                PageEvent::Alert(message) => format!("alert \"{message}\""),
                PageEvent::Downloaded { name, file, sources } => {
                    let outputs = self.tab.services.outputs.scrubbed_by(self.tab.scrubber_for_file(sources));
                    match outputs.adopt(self.tab.caller.id, &name, file).await {
                        Ok(kept) => {
                            self.tab.note(format!("downloaded {}", kept.path.display()));
                            let Some(note) = kept.redaction_note() else { continue };
                            note
                        }
                        Err(error) => format!("the download \"{name}\" was not kept: {}", error.message),
                    }
                }
                PageEvent::DownloadRefused { name, limit: Some(limit) } => {
                    format!("the download \"{name}\" was stopped: it is over {} MiB", limit >> 20)
                }
                PageEvent::DownloadRefused { name, limit: None } => {
                    format!("the download \"{name}\" was refused: only test sites and a person may download")
                }
                PageEvent::FileChooser => {
                    "the page asked for a file; give one with browser_upload on that ref".to_owned()
                }
                PageEvent::AuthRequired => {
                    "the site asks for an HTTP sign-in; browser_login gives it a saved login".to_owned()
                }
                PageEvent::ExternalProtocol(url) => {
                    format!("the page led to {url}, which is not a web page and was not opened")
                }
            };
            self.tab.note(note);
        }
    }

    async fn adopt(&self, page: Page, lease: Arc<ContextLease>) -> String {
        self.family.has_popups.store(true, Ordering::Relaxed);
        page.refresh_title().await;
        let url = page.destination();
        let holder = if self.tab.is_in_hand() { Controller::Person } else { Controller::Agent };
        let held = if page.held().is_empty() {
            ""
        } else {
            ", whose form is held; a snapshot of it gives the approval"
        };
        let approved_gets = self.tab.status().checkpoint.approved_gets.clone();
        let popup = Popup {
            approved_gets,
            page: Arc::new(page),
            lease,
            holder,
            cause: self.last_call.clone(),
            family: self.family.clone(),
            pictured: self.tab.is_pictured(),
        };
        match self.tab.caller.actor().send(AdoptPopup(popup, self.tab.browser_kind.for_popup())).await {
            Ok(Ok(Some(tab))) => format!("opened tab {tab} {url}{held}"),
            _ => format!("a popup for {url} was closed, since this thread has no room for another tab"),
        }
    }
}
