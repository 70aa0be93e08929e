//! The activity feed: what each thread has done lately, in plain words, for the people who watch it.
//!
//! It is kept in memory and ends with the thread; the audit log is the record that lasts.

mod description;
mod history;

use std::collections::{HashMap, VecDeque};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde::Serialize;
use tabherd_config::{ErrorCode, Origin, Scrubber, TabId, ThreadId};
use tabherd_protocol::Reply;
use tabherd_providers::keep_latest;
use tokio::sync::watch;

use self::description::Description;
pub use self::history::{Excerpt, History};
use crate::Call;
use crate::caller::Caller;

/// How long after its last call an agent counts as working, since a model thinks between calls.
const IDLE_AFTER_MILLIS: u64 = 15_000;
const MAX_ENTRIES: usize = 30;
const MAX_SITES: usize = 12;
const MAX_DESCRIPTION_BYTES: usize = 200;

/// One call that has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ActivityEntry {
    /// Such as `Click button "Pay"`: one scrubbed line, which never holds what was typed.
    pub words: String,
    pub error: Option<ErrorCode>,
    /// Milliseconds since 1970.
    pub at: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Feed {
    /// The latest, oldest first.
    #[serde(rename = "deeds")]
    pub entries: VecDeque<ActivityEntry>,
    /// How many calls have ended in all.
    pub count: u64,
    /// The latest, oldest first.
    pub sites: VecDeque<Origin>,
    /// Calls in flight.
    pub running: usize,
    /// The element of the current action, as the tab describes it. Only the tab knows what a ref or a point
    /// stands for.
    #[serde(skip)]
    target: Option<(TabId, String)>,
}

impl Feed {
    pub fn is_active(&self) -> bool {
        self.running > 0 || self.entries.back().is_some_and(|last| now_millis() < last.at + IDLE_AFTER_MILLIS)
    }
}

#[derive(Default)]
pub struct Activity {
    pub history: History,
    feeds: Mutex<HashMap<ThreadId, Feed>>,
    changed: watch::Sender<()>,
}

impl Activity {
    pub fn of(&self, thread: ThreadId) -> Feed {
        self.feeds.lock().get(&thread).cloned().unwrap_or_default()
    }

    /// What the thread's last call did.
    pub fn latest(&self, thread: ThreadId) -> Option<ActivityEntry> {
        self.feeds.lock().get(&thread)?.entries.back().cloned()
    }

    pub(crate) fn count(&self, thread: ThreadId) -> u64 {
        self.feeds.lock().get(&thread).map_or(0, |feed| feed.count)
    }

    /// A receiver that is notified whenever a call starts or ends.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(crate) fn aim(&self, thread: ThreadId, tab: TabId, description: &str) {
        if let Some(feed) = self.feeds.lock().get_mut(&thread) {
            feed.target = Some((tab, description.to_owned()));
        }
    }

    pub(crate) fn forget(&self, thread: ThreadId) {
        self.feeds.lock().remove(&thread);
        self.history.end(thread);
        self.changed.send_replace(());
    }
}

/// A call in flight. One that is dropped before its end was cancelled, and leaves no entry.
pub struct CallInFlight<'a> {
    activity: &'a Activity,
    caller: &'a Caller,
    description: Description,
}

impl<'a> CallInFlight<'a> {
    /// Counts a call as running. `None` for one that only waits, which would clutter the feed.
    pub fn start(activity: &'a Activity, caller: &'a Caller, tool: &str, call: &Call) -> Option<Self> {
        if call.only_waits() || !caller.is_valid() {
            return None;
        }
        let description = Description::of(tool, &call.arguments);
        activity.feeds.lock().entry(caller.id).or_default().running += 1;
        activity.changed.send_replace(());
        Some(Self { activity, caller, description })
    }

    /// Gives the step in words, if the audit log may keep those.
    pub fn end(self, reply: &Reply, scrubber: &Scrubber) -> Option<String> {
        self.activity.history.note_reply(self.caller, reply);
        let mut feeds = self.activity.feeds.lock();
        let feed = feeds.get_mut(&self.caller.id)?;
        let tab = reply.tab();
        let target = feed.target.take_if(|(target_tab, _)| tab == Some(*target_tab));
        let words = self.description.about(target.as_ref().map(|(_, target)| target.as_str()));
        let at = now_millis();
        let words = scrubber.excerpt(&words, MAX_DESCRIPTION_BYTES);
        let audited = (!self.description.quotes_text).then(|| words.clone());
        keep_latest(&mut feed.entries, ActivityEntry { words, error: reply.code(), at }, MAX_ENTRIES);
        feed.count += 1;
        let site = reply.url().and_then(Origin::of_address);
        if let Some(site) = site.filter(|site| !feed.sites.contains(site)) {
            keep_latest(&mut feed.sites, site, MAX_SITES);
        }
        audited
    }
}

impl Drop for CallInFlight<'_> {
    fn drop(&mut self) {
        let activity = self.activity;
        if let Some(feed) = activity.feeds.lock().get_mut(&self.caller.id) {
            feed.running = feed.running.saturating_sub(1);
        }
        activity.changed.send_replace(());
    }
}

/// Milliseconds since 1970.
pub(crate) fn now_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
