//! What a page did that it does not go on showing: alerts, toasts, downloads and requests.

use tabherd_protocol::Note;

use super::text_search::{TextMatch, find};

const MAX_ALERTS: usize = 100;

struct Alert {
    words: String,
    /// It came after the last action began.
    is_recent: bool,
    /// A check has asked for it.
    was_expected: bool,
}

#[derive(Default)]
pub struct Events {
    /// One that no check has expected is kept, so that a later action cannot hide it.
    alerts: Vec<Alert>,
    /// Messages that came and went since the last action began.
    toasts: Vec<String>,
    /// The paths of the files since the last action began.
    pub downloads: Vec<String>,
    /// The number of the tab's last request before the last action, if a check was going to need it.
    pub request_before_action: u64,
    /// The number of the last request that a check has seen, and that number when the last action began.
    pub request_seen: u64,
    pub request_seen_before_action: u64,
}

impl Events {
    pub fn hear(&mut self, note: &Note) {
        match note {
            Note::Alert(words) if self.alerts.len() < MAX_ALERTS => {
                self.alerts.push(Alert { words: words.clone(), is_recent: true, was_expected: false });
            }
            Note::MissedToast(words) => self.toasts.push(words.clone()),
            Note::Downloaded(path) => self.downloads.push(path.clone()),
            _ => {}
        }
    }

    pub fn begin_action(&mut self) {
        self.alerts.retain(|alert| !alert.was_expected);
        self.alerts.iter_mut().for_each(|alert| alert.is_recent = false);
        self.toasts.clear();
        self.downloads.clear();
        self.request_seen_before_action = self.request_seen;
    }

    /// Whether the last action brought an alert that says `text`. That alert then counts as expected.
    pub fn expect_alert(&mut self, text: &str) -> bool {
        let says = |alert: &&mut Alert| alert.is_recent && find(text, &alert.words) == TextMatch::Plain;
        self.alerts.iter_mut().filter(says).map(|alert| alert.was_expected = true).count() > 0
    }

    pub fn had_toast(&self, text: &str) -> bool {
        self.toasts.iter().any(|toast| find(text, toast) == TextMatch::Plain)
    }

    /// The last action's alerts, and the earlier ones that no check has expected.
    pub fn alerts(&self) -> impl Iterator<Item = &str> {
        self.alerts.iter().map(|alert| &*alert.words)
    }
}
