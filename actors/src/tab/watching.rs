//! What someone who watches a tab is told of it. None of this waits in the tab's queue.

use serde::Serialize;
use tabherd_config::{Origin, Viewport};
use tabherd_providers::browser::Screen;

use super::{TabInfo, TabRef};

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
    pub dialog: Option<Asked>,
    /// The latest thing that a picture does not show, such as an alert or a download.
    pub note: Option<String>,
    /// A sign-in made by hand that can be saved.
    pub offer: Option<Offered>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Asked {
    pub kind: String,
    pub message: String,
    pub default_text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Offered {
    pub site: Origin,
    pub username: String,
}

impl TabRef {
    /// `None` while it is parked.
    pub fn screen(&self) -> Option<Screen> {
        let status = self.status();
        status.screen.clone().filter(|_| status.live)
    }

    /// `None` once it has closed.
    pub fn scene(&self) -> Option<Scene> {
        if self.has_ended() {
            return None;
        }
        let clean = |text: &str, limit| self.scrubber().excerpt(text, limit);
        let (mut tab, situation) =
            (self.info(), self.screen().and_then(|screen| screen.location_and_dialog()));
        let awake = situation.is_some();
        let (place, dialog) = situation.unwrap_or_default();
        // The checkpoint follows the page only now and then.
        if place.url.starts_with("http") {
            tab.url = clean(&place.url, 2000);
        }
        let status = self.status();
        Some(Scene {
            tab,
            viewport: status.checkpoint.viewport,
            awake,
            lent: status.lent,
            dialog: dialog.map(|dialog| Asked {
                kind: dialog.kind,
                message: clean(&dialog.message, 2000),
                default_text: clean(&dialog.default_text, 2000),
            }),
            note: status.notes.last().filter(|_| status.touched).map(|note| clean(note, 600)),
            offer: (status.offer.as_ref())
                .map(|offer| Offered { site: offer.site.clone(), username: clean(&offer.username, 1024) }),
        })
    }
}
