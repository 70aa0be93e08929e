//! What a page did that it does not go on showing: alerts, toasts, downloads and requests.

use itertools::Itertools;
use tabherd_protocol::snapshot::descendants;
use tabherd_protocol::{Note, SnapshotNode};

use super::failure::Failure;
use super::text_search::{TextMatch, find};

const MAX_ALERTS: usize = 100;

struct Alert {
    words: String,
    /// It came after the last action began.
    is_recent: bool,
    /// A check has asked for it.
    was_expected: bool,
}

/// What a page announced after the last action, and may take away by itself.
struct Toast {
    /// `alert` or `status`. It is empty if the toast had gone before any reply.
    role: String,
    words: String,
    was_expected: bool,
}

#[derive(Default)]
pub struct Events {
    /// One that no check has expected is kept, so that a later action cannot hide it.
    alerts: Vec<Alert>,
    toasts: Vec<Toast>,
    /// The paths of the files since the last action began.
    pub downloads: Vec<String>,
    /// The number of the tab's last request before the last action, if a check was going to need it.
    pub request_before_action: u64,
    /// The number of the last request that a check has seen, and that number when the last action began.
    pub request_seen: u64,
    pub request_seen_before_action: u64,
}

/// Whether a message only tells of work in progress, as "Saving…" does.
pub fn is_progress(words: &str) -> bool {
    words.is_empty()
        || words.ends_with('…')
        || words.ends_with("...")
        || words.ends_with("ing") && !words.contains(' ')
}

impl Events {
    pub fn hear(&mut self, note: &Note) {
        match note {
            Note::Alert(words) if self.alerts.len() < MAX_ALERTS => {
                self.alerts.push(Alert { words: words.clone(), is_recent: true, was_expected: false });
            }
            Note::MissedToast(words) => {
                self.toasts.push(Toast { role: String::new(), words: words.clone(), was_expected: false })
            }
            Note::Downloaded(path) => self.downloads.push(path.clone()),
            _ => {}
        }
    }

    /// Keeps the alerts and status messages that an action's reply showed.
    pub fn hear_announcements(&mut self, nodes: &[SnapshotNode]) {
        for (at, region) in
            nodes.iter().enumerate().filter(|(_, node)| matches!(&*node.role, "alert" | "status"))
        {
            let texts =
                std::iter::once(region).chain(descendants(nodes, at)).filter(|node| node.reference.is_none());
            let words =
                texts.map(|node| if node.role == "heading" { &node.name } else { &node.value }).join(" ");
            self.toasts.push(Toast {
                role: region.role.clone(),
                words: words.trim().to_owned(),
                was_expected: false,
            });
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

    /// As [`Self::expect_alert`], for the toasts of which `is_meant` holds, given their role and their words.
    pub fn expect_toast(&mut self, is_meant: impl Fn(&str, &str) -> bool) -> bool {
        let meant = self.toasts.iter_mut().filter(|toast| is_meant(&toast.role, &toast.words));
        meant.map(|toast| toast.was_expected = true).count() > 0
    }

    /// Fails if such a toast has come and no check has expected it: waiting until "Payment failed" has faded proves
    /// nothing. One that tells of work in progress is there to go away.
    pub fn check_no_toast(&self, is_meant: impl Fn(&str, &str) -> bool) -> Result<(), Failure> {
        match self
            .toasts
            .iter()
            .find(|it| !it.was_expected && !is_progress(&it.words) && is_meant(&it.role, &it.words))
        {
            Some(toast) => Err(Failure::new(format!(
                "The page announced \"{}\". To wait for a message to go away, expect it first.",
                toast.words
            ))),
            None => Ok(()),
        }
    }

    /// The last action's alerts, and the earlier ones that no check has expected.
    pub fn alerts(&self) -> impl Iterator<Item = &str> {
        self.alerts.iter().map(|alert| &*alert.words)
    }
}
