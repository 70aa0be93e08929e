//! Tells the operator of approvals and runs: in words on the desktop and through their command, and as
//! JSON through webhooks. `queue` keeps each webhook's events until `actor` has delivered them.

mod actor;
mod queue;

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};
pub(crate) use tabherd_config::settings::EventType;
use tabherd_config::{SavedName, Scrubber, ToolError};
pub(crate) use tabherd_providers::notify::Notice;
use tabherd_providers::{notify, webhook};
use tokio_util::task::TaskTracker;

pub(crate) use self::actor::Webhooks;
use self::queue::Queue;
use crate::sealed::Sealed;
use crate::settings::LiveSettings;

/// Bounds the queue's size, and is within what receivers commonly take.
const MAX_BODY_BYTES: usize = 256 << 10;
/// The parts of an event that have no small bound. The operator's API has them whole.
const BULKY_FIELDS: [&str; 5] = ["result", "summary", "values", "changes", "vars"];

pub struct Notices {
    settings: Arc<LiveSettings>,
    scrubber: Scrubber,
    queue: Arc<Queue>,
    storing: TaskTracker,
}

impl Notices {
    /// `is_shared` says that other nodes use the same store.
    pub(crate) fn new(
        settings: Arc<LiveSettings>,
        sealed: Sealed,
        scrubber: Scrubber,
        is_shared: bool,
    ) -> Self {
        Self {
            settings,
            scrubber,
            queue: Arc::new(Queue::new(sealed, is_shared)),
            storing: TaskTracker::new(),
        }
    }

    /// Sends an event each way that the settings name, without waiting. One that has no `words` is only for
    /// webhooks, and `data` is called only if one wants it.
    pub(crate) fn publish(&self, event: EventType, words: Option<Notice>, data: impl FnOnce() -> Value) {
        let id = queue::new_id();
        for (name, body) in self.events(event, data) {
            self.storing.spawn(self.queue.clone().add(name, id.clone(), body));
        }
        if let Some(words) = words {
            let settings = self.settings.values();
            tokio::spawn(async move { notify::send(&settings.approvals, &words).await });
        }
    }

    /// Records that an event is due, before the change that it tells of is stored. A crash between that change and
    /// [`Self::settle`] then leaves `subject` among those that are [`Self::owed`].
    pub(crate) async fn owe(&self, event: EventType, subject: &str) {
        if !self.wanting(event).is_empty()
            && let Err(error) = self.queue.owe(subject).await
        {
            tracing::warn!(subject, reason = error.message, "a crash now would lose an event");
        }
    }

    pub(crate) async fn owed(&self) -> Result<Vec<String>, ToolError> {
        self.queue.owed().await
    }

    /// As [`Self::publish`], for an event that may be owed.
    pub(crate) fn settle(&self, event: EventType, subject: String, data: impl FnOnce() -> Value) {
        self.storing.spawn(self.queue.clone().settle(subject, self.events(event, data)));
    }

    fn wanting(&self, event: EventType) -> Vec<SavedName> {
        let settings = self.settings.values();
        settings.webhooks.iter().filter(|(_, it)| it.wants(event)).map(|(name, _)| name.clone()).collect()
    }

    /// Each webhook that wants the event, with its body.
    fn events(&self, event: EventType, data: impl FnOnce() -> Value) -> Vec<(SavedName, String)> {
        let names = self.wanting(event);
        if names.is_empty() {
            return Vec::new();
        }
        let body = self.body(event, data());
        names.into_iter().map(|name| (name, body.clone())).collect()
    }

    fn body(&self, event: EventType, mut data: Value) -> String {
        let size = |value: &Value| value.to_string().len();
        for field in BULKY_FIELDS {
            if size(&data) > MAX_BODY_BYTES && data.get(field).is_some() {
                (data[field], data["truncated"]) = (Value::Null, true.into());
            }
        }
        let timestamp = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        json!({"type": event, "timestamp": timestamp, "data": self.scrubber.scrub_json(data)}).to_string()
    }

    /// Why webhooks are not being delivered, each in one line.
    pub fn problems(&self) -> Vec<String> {
        let settings = self.settings.values();
        let problems =
            settings.webhooks.iter().filter(|(_, it)| it.url.is_some()).filter_map(|(name, settings)| {
                let (waiting, failure) = self.queue.status(name);
                let cause = webhook::check(settings).err().or(failure)?;
                Some(format!("webhooks.{name} is not delivered (events waiting: {waiting}): {cause}"))
            });
        problems.collect()
    }

    /// For a daemon that is stopping: returns once every event is in the queue.
    pub async fn flush(&self) {
        self.storing.close();
        self.storing.wait().await;
    }
}
