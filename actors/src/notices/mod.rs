//! Tells the operator of approvals and runs: in words on the desktop and through their command, and as
//! JSON through webhooks. `queue` keeps each webhook's events until `actor` has delivered them.
//!
//! An event that tells of a stored change is *owed* before that change, under a subject, and published after it.
//! What a crash leaves owed is [resent](Notices::resend) by whoever owns the subject.

mod actor;
mod queue;

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};
pub(crate) use tabherd_config::settings::EventType;
use tabherd_config::{SavedName, Scrubber, ToolError};
pub(crate) use tabherd_providers::notify::Notice;
use tabherd_providers::{notify, webhook};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

pub(crate) use self::actor::Webhooks;
use self::queue::{Event, Queue};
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

/// An event on its way into the queue. It gets there also if this is dropped.
#[derive(Default)]
pub(crate) struct Storing(Option<JoinHandle<()>>);

impl Storing {
    pub async fn stored(self) {
        if let Some(task) = self.0 {
            drop(task.await);
        }
    }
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

    /// Tells the operator in words, without waiting.
    pub(crate) fn notify(&self, words: Notice) {
        let settings = self.settings.values();
        tokio::spawn(async move { notify::send(&settings.approvals, &words).await });
    }

    /// Queues an event for the webhooks that want it, in place of any that is owed as `subject`. `data` is called
    /// only if there are webhooks.
    pub(crate) fn publish(
        &self,
        kind: EventType,
        subject: Option<String>,
        data: impl FnOnce() -> Value,
    ) -> Storing {
        if self.settings.values().webhooks.is_empty() {
            return Storing::default();
        }
        let adding = self.queue.clone().add_all(self.event(kind, data()), subject);
        Storing(Some(self.storing.spawn(adding)))
    }

    /// Stores the event that is to be sent if the daemon crashes before one is published for `subject`.
    pub(crate) async fn owe(&self, kind: EventType, subject: &str, data: impl FnOnce() -> Value) {
        if !self.wanting(kind).is_empty()
            && let Err(error) = self.queue.owe(subject, self.event(kind, data())).await
        {
            tracing::warn!(subject, reason = error.message, "a crash now would lose an event");
        }
    }

    /// What follows `prefix` in each subject that starts with it and is owed.
    pub(crate) async fn owed(&self, prefix: &str) -> Result<Vec<String>, ToolError> {
        self.queue.owed(prefix).await
    }

    /// Queues the events that are owed as these subjects, without waiting.
    pub(crate) fn resend(&self, subjects: Vec<String>) {
        self.storing.spawn(self.queue.clone().add_owed(subjects));
    }

    /// Drops an owed event, since its change was not made.
    pub(crate) async fn cancel(&self, subject: &str) {
        if !self.settings.values().webhooks.is_empty() {
            self.queue.forget_owed(subject).await;
        }
    }

    fn wanting(&self, event: EventType) -> Vec<SavedName> {
        let settings = self.settings.values();
        settings.webhooks.iter().filter(|(_, it)| it.wants(event)).map(|(name, _)| name.clone()).collect()
    }

    fn event(&self, kind: EventType, mut data: Value) -> Event {
        let size = |value: &Value| value.to_string().len();
        for field in BULKY_FIELDS {
            if size(&data) > MAX_BODY_BYTES && data.get(field).is_some() {
                (data[field], data["truncated"]) = (Value::Null, true.into());
            }
        }
        let timestamp = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let body = json!({"type": kind, "timestamp": timestamp, "data": self.scrubber.scrub_json(data)});
        Event { id: queue::new_id(), body, webhooks: self.wanting(kind) }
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
