//! What someone who watches a tab is told of it. None of this waits in the tab's queue.

use serde::Serialize;
use tabherd_config::{Origin, Viewport};
use tabherd_providers::browser::BrowserPrompt;

use crate::tab::state::Lifecycle;
use crate::tab::{TabInfo, TabRef};

/// Its text is scrubbed and on one line.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Scene {
    #[serde(flatten)]
    pub tab: TabInfo,
    pub viewport: Viewport,
    /// There is a page, so there are frames.
    pub awake: bool,
    /// Its page is in an agent's tab for now.
    pub lent: bool,
    pub dialog: Option<DialogView>,
    pub prompt: Option<BrowserPrompt>,
    /// The latest thing that a picture does not show, such as an alert or a download.
    pub note: Option<String>,
    /// A sign-in made by hand that can be saved.
    pub offer: Option<OfferView>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DialogView {
    pub kind: String,
    pub message: String,
    pub default_text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OfferView {
    pub site: Origin,
    pub username: String,
}

impl Scene {
    /// `None` once the tab has closed.
    pub fn of(tab: &TabRef) -> Option<Self> {
        if tab.has_ended() {
            return None;
        }
        let clean = |text: &str, limit| tab.scrubber().excerpt(text, limit);
        let (mut info, state, shown) =
            (tab.info(), tab.state(), tab.screen().and_then(|screen| screen.location_and_dialog()));
        let awake = shown.is_some();
        let (here, dialog) = shown.unwrap_or_default();
        // The checkpoint follows the page only now and then.
        if here.url.starts_with("http") {
            info.url = clean(&here.url, 2000);
        }
        Some(Self {
            tab: info,
            viewport: tab.checkpoint.read(|checkpoint| checkpoint.viewport),
            awake,
            lent: state.lifecycle() == Lifecycle::Lent,
            dialog: dialog.map(|dialog| DialogView {
                kind: dialog.kind,
                message: clean(&dialog.message, 2000),
                default_text: clean(&dialog.default_text, 2000),
            }),
            prompt: tab.screen().and_then(|screen| screen.prompt()).map(|prompt| match prompt {
                BrowserPrompt::Failure { reason } => BrowserPrompt::Failure { reason: clean(&reason, 600) },
                prompt => prompt,
            }),
            note: tab.person_note().filter(|_| state.is_operated_by_person()).map(|note| clean(&note, 600)),
            offer: tab
                .login_offer()
                .get()
                .map(|(site, username)| OfferView { site, username: clean(&username, 1024) }),
        })
    }
}
