//! What a page did besides changing what it shows: popups, downloads and alerts become tabs, files and notes.

use std::collections::VecDeque;
use std::sync::Arc;

use tabherd_protocol::Note;
use tabherd_providers::browser::{DownloadFailure, Page, PageError, PageEvent};
use tempfile::TempPath;

use super::Download;
use super::save::receive_printout;
use crate::Call;
use crate::tab::clipboard::receive_copy;
use crate::tab::lifecycle::LivePage;
use crate::tab::{AdoptPopup, Controller, PageTransfer, TabRef};

const MAX_TOAST_BYTES: usize = 300;
const MAX_ALERT_BYTES: usize = 580;

/// `cause` is the last call that acted.
pub async fn report_page_events(tab: &TabRef, opener: &LivePage, cause: Option<&Call>) {
    receive_copy(tab, opener).await;
    let mut events = VecDeque::from(opener.take_events());
    while let Some(event) = events.pop_front() {
        let is_for_person = matches!(
            event,
            PageEvent::DownloadFailed { for_person: true, .. }
                | PageEvent::ExternalProtocol { for_person: true, .. }
        ) || (matches!(event, PageEvent::PasskeyRefused | PageEvent::PopupRefused)
            && tab.state().is_operated_by_person());
        let note = match event {
            PageEvent::Popup(page) => match page.first_document().await {
                Ok(true) | Err(PageError::Waiting) => adopt_popup(tab, opener, page, cause).await,
                // It was blocked, which has its own note, or was only there for a download or a cookie.
                unfit => {
                    let is_download = page.has_begun_download().await;
                    let note = (unfit.is_err() && !is_download)
                        .then(|| format!("a popup opened {} and closed again", page.destination()));
                    events.extend(page.take_events());
                    drop(page);
                    opener.finish_downloads().await;
                    events.extend(opener.take_events());
                    note.into_iter().for_each(|note| tab.note_for_controller(note));
                    continue;
                }
            },
            PageEvent::PopupRefused => {
                "a popup was closed, as they are in a person's browser; open its address instead".to_owned()
            }
            PageEvent::Alert { message, for_person } => {
                let alert = Note::Alert(tab.scrubber().excerpt(&message, MAX_ALERT_BYTES));
                if for_person {
                    tab.note_for_person(alert.to_string())
                } else {
                    tab.note(alert)
                }
                continue;
            }
            PageEvent::Downloaded { name, file, sources, charset, for_person } => {
                let Ok(file) = TempPath::try_from_path(file) else { continue };
                let download = Download { name, file, sources, charset };
                match for_person {
                    true => download.receive_for_person(tab, opener).await,
                    false => download.receive(tab, opener).await,
                }
                continue;
            }
            PageEvent::DownloadFailed { name, failure, .. } => match failure {
                DownloadFailure::TooLarge { limit } => {
                    format!("the download \"{name}\" was stopped: it is over {} MiB", limit >> 20)
                }
                DownloadFailure::TooMany => {
                    format!("the download \"{name}\" was refused: too many are under way")
                }
                DownloadFailure::BrokenOff => {
                    format!("the download \"{name}\" failed: the server refused it or broke off")
                }
            },
            PageEvent::Print(request) => {
                receive_printout(tab, opener, request).await;
                continue;
            }
            PageEvent::PasskeyRefused => {
                "the page asked for a passkey, which was refused; choose another way to sign in".to_owned()
            }
            PageEvent::FileChooser => {
                "the page asked for a file; give one with browser_upload on that ref".to_owned()
            }
            PageEvent::AuthRequired => {
                "the site asks for an HTTP sign-in; browser_login gives it a saved login".to_owned()
            }
            PageEvent::ExternalProtocol { url, .. } => {
                format!("the page led to {url}, which is not a web page and was not opened")
            }
        };
        if is_for_person { tab.note_for_person(note) } else { tab.note(note) }
    }
}

/// Comes last in a call, since only reading the page tells which toasts the reply lacks.
pub fn report_missed_toasts(tab: &TabRef, page: &Page) {
    for toast in page.take_missed_toasts() {
        tab.note(Note::MissedToast(tab.scrubber().excerpt(&toast, MAX_TOAST_BYTES)));
    }
}

async fn adopt_popup(tab: &TabRef, opener: &LivePage, page: Page, cause: Option<&Call>) -> String {
    opener.openers.add_popup();
    page.refresh_title().await;
    let url = page.destination();
    let held =
        if page.held().is_empty() { "" } else { ", whose form is held; a snapshot of it gives the approval" };
    let popup = PageTransfer {
        page: Arc::new(page),
        // One that a person opens, often to sign in, is theirs too.
        controller: if tab.state().is_operated_by_person() { Controller::Person } else { Controller::Agent },
        pictured: tab.checkpoint.read(|checkpoint| checkpoint.pictured),
        opened_by: cause.cloned(),
        ..opener.transfer()
    };
    // The write that waits is the popup's from here on, and was not given up.
    if !held.is_empty() && !opener.holds_requests() {
        opener.interceptor.attribution().forget_waiting();
    }
    match tab.parent.adopt_popup.send(AdoptPopup(popup, tab.browser_kind.for_popup())).await {
        Ok(Ok(Some(tab))) => format!("opened tab {tab} {url}{held}"),
        _ => format!("a popup for {url} was closed, since this thread has no room for another tab"),
    }
}
