//! The events that webhooks have yet to take, sealed in the store under `webhook/NAME/ID`.
//!
//! An event stays until its receiver has answered, so a crash may send it again, under the same id. In a
//! cluster any node may send it, once it has claimed it with a compare-and-swap.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabherd_config::{SavedName, ToolError};
use tabherd_providers::webhook::{REQUEST_TIMEOUT, Webhook};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::sealed::{self, Sealed};

const PREFIX: &str = "webhook/";
/// Holds each event that is owed and not yet queued, under its subject.
const OWED_PREFIX: &str = "webhook-owed/";
/// For each webhook. Past it the oldest are dropped.
const MAX_BYTES: usize = 256 << 20;
/// An event counts as at least this, which bounds their number too.
const MIN_EVENT_BYTES: usize = 2 << 10;
/// Long enough for a receiver that is down over a weekend.
const MAX_AGE: Duration = Duration::from_hours(72);
const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_hours(1);
/// The pause after a failure, so that a long queue does not flood a receiver that is down.
const FAILURE_PAUSE: Duration = Duration::from_millis(100);
/// How often the store is searched for the events of a node that has died.
const SCAN_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Event {
    pub id: String,
    pub body: Value,
    pub webhooks: Vec<SavedName>,
}

/// An event as it waits for one webhook.
#[derive(Serialize, Deserialize)]
struct Delivery {
    body: String,
    /// The node that is sending it, and until when the others leave it alone.
    claim: Option<(u64, SystemTime)>,
}

/// One webhook's events, as far as this node knows them.
#[derive(Default)]
struct Backlog {
    /// Oldest first.
    events: BTreeMap<String, Waiting>,
    /// The same, by when they are due.
    turns: BTreeSet<(Instant, String)>,
    bytes: usize,
    /// Why the last attempt failed, if it did.
    failure: Option<String>,
}

struct Waiting {
    /// When it is to be tried next.
    due: Instant,
    bytes: usize,
}

impl Backlog {
    /// Adds an event, unless it is known.
    fn insert(&mut self, id: String, due: Instant, bytes: usize) {
        self.events.entry(id).or_insert_with_key(|id| {
            let bytes = bytes.max(MIN_EVENT_BYTES);
            self.bytes += bytes;
            self.turns.insert((due, id.clone()));
            Waiting { due, bytes }
        });
    }

    fn remove(&mut self, id: &str) -> Option<Waiting> {
        let (id, event) = self.events.remove_entry(id)?;
        self.bytes -= event.bytes;
        self.turns.remove(&(event.due, id));
        Some(event)
    }

    fn postpone(&mut self, id: String, wait: Duration) {
        if let Some(event) = self.remove(&id) {
            self.insert(id, Instant::now() + wait, event.bytes);
        }
    }

    /// Takes out the oldest, if there are too many.
    fn pop_surplus(&mut self) -> Option<String> {
        let id = self.events.keys().next().filter(|_| self.bytes > MAX_BYTES)?.clone();
        self.remove(&id);
        Some(id)
    }
}

pub(super) struct Queue {
    sealed: Sealed,
    /// What this node signs its claims with. `None` for a machine on its own, which needs none.
    claimant: Option<u64>,
    backlogs: Mutex<HashMap<SavedName, Backlog>>,
    added: watch::Sender<()>,
}

/// An event's id, which starts with its time, so that ids sort by age.
pub(super) fn new_id() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("msg_{}_{:08x}", now.as_micros(), rand::random::<u32>())
}

fn age(id: &str) -> Duration {
    let micros = id.split('_').nth(1).and_then(|digits| digits.parse().ok()).unwrap_or_default();
    (UNIX_EPOCH + Duration::from_micros(micros)).elapsed().unwrap_or_default()
}

fn key(name: &SavedName, id: &str) -> String {
    format!("{PREFIX}{name}/{id}")
}

impl Queue {
    pub fn new(sealed: Sealed, is_shared: bool) -> Self {
        let claimant = is_shared.then(rand::random);
        Self { sealed, claimant, backlogs: Mutex::default(), added: watch::Sender::default() }
    }

    fn backlog<T>(&self, name: &SavedName, change: impl FnOnce(&mut Backlog) -> T) -> T {
        change(self.backlogs.lock().entry(name.clone()).or_default())
    }

    /// How many events wait, and why the last attempt failed if any do.
    pub fn status(&self, name: &SavedName) -> (usize, Option<String>) {
        self.backlog(name, |it| (it.events.len(), it.failure.clone().filter(|_| !it.events.is_empty())))
    }

    async fn add(&self, name: SavedName, id: String, body: String) {
        let bytes = body.len();
        if let Err(error) = self.sealed.put(&key(&name, &id), &Delivery { body, claim: None }).await {
            return tracing::error!(webhook = %name, reason = error.message, "an event is lost");
        }
        self.backlog(&name, |it| it.insert(id, Instant::now(), bytes));
        self.added.send_replace(());
        while let Some(id) = self.backlog(&name, Backlog::pop_surplus) {
            self.give_up(&key(&name, &id), "its queue is full").await;
        }
    }

    pub async fn owe(&self, subject: &str, event: Event) -> Result<(), ToolError> {
        self.sealed.put(&format!("{OWED_PREFIX}{subject}"), &event).await
    }

    pub async fn owed(&self, prefix: &str) -> Result<Vec<String>, ToolError> {
        self.sealed.names(&format!("{OWED_PREFIX}{prefix}")).await
    }

    async fn owed_as(&self, subject: &str) -> Option<Event> {
        self.sealed.get(&format!("{OWED_PREFIX}{subject}")).await.ok().flatten()
    }

    pub async fn forget_owed(&self, subject: &str) {
        // At worst the next start sends it.
        drop(self.sealed.store.delete(&format!("{OWED_PREFIX}{subject}")).await);
    }

    /// Adds an event for each of its webhooks, in place of the one that is owed as `subject`. If that says the same,
    /// its id is kept, so that a receiver can tell a repeat after a crash.
    pub async fn add_all(self: Arc<Self>, event: Event, subject: Option<String>) {
        let owed = if let Some(subject) = &subject { self.owed_as(subject).await } else { None };
        let id = &owed.as_ref().filter(|owed| owed.body["data"] == event.body["data"]).unwrap_or(&event).id;
        for name in &event.webhooks {
            self.add(name.clone(), id.clone(), event.body.to_string()).await;
        }
        if let Some(subject) = subject.filter(|_| owed.is_some()) {
            self.forget_owed(&subject).await;
        }
    }

    pub async fn add_owed(self: Arc<Self>, subjects: Vec<String>) {
        for subject in subjects {
            if let Some(event) = self.owed_as(&subject).await {
                self.clone().add_all(event, Some(subject)).await;
            }
        }
    }

    /// Drops the events that are too old, those of webhooks that the settings no longer have included.
    pub async fn drop_expired(&self) {
        for key in self.sealed.store.keys(PREFIX).await.unwrap_or_default() {
            if key.rsplit('/').next().is_some_and(|id| age(id) > MAX_AGE) {
                self.give_up(&key, "it is too old").await;
            }
        }
    }

    async fn give_up(&self, key: &str, why: &str) {
        tracing::warn!(event = key, why, "a webhook's event is dropped");
        drop(self.sealed.store.delete(key).await);
    }

    /// Delivers one webhook's events, one at a time as they fall due, for as long as it is polled.
    pub async fn deliver(&self, name: &SavedName, webhook: Webhook) {
        let (mut added, mut next_scan) = (self.added.subscribe(), Instant::now());
        // Its settings may just have been mended.
        self.backlog(name, |it| *it = Backlog::default());
        loop {
            if Instant::now() >= next_scan {
                for id in self.sealed.names(&key(name, "")).await.unwrap_or_default() {
                    self.backlog(name, |it| it.insert(id, Instant::now(), 0));
                }
                next_scan = Instant::now() + SCAN_INTERVAL;
            }
            match self.backlog(name, |it| it.turns.first().cloned()) {
                Some((due, id)) if due <= Instant::now() => self.attempt(name, &webhook, id).await,
                next => {
                    let wake = next.map_or(next_scan, |(due, _)| due.min(next_scan));
                    drop(tokio::time::timeout_at(wake, added.changed()).await);
                }
            }
        }
    }

    /// Tries one event, and plans its next attempt. The wait is the event's age, so it doubles each time.
    async fn attempt(&self, name: &SavedName, webhook: &Webhook, id: String) {
        let (key, age) = (key(name, &id), age(&id));
        let backoff = age.clamp(MIN_BACKOFF, MAX_BACKOFF).mul_f64(rand::random_range(1.0..1.25));
        let sending = async {
            let Some(body) = self.claim(&key, backoff).await.map_err(|error| error.message)? else {
                return Ok(());
            };
            webhook.post(&id, body).await?;
            self.backlog(name, |it| it.failure = None);
            self.sealed.store.delete(&key).await.map_err(|error| error.to_string())
        };
        match sending.await {
            Err(failure) if age <= MAX_AGE => {
                tracing::warn!(webhook = %name, event = id, failure, ?backoff, "an event will be sent again");
                self.backlog(name, |it| {
                    it.postpone(id, backoff);
                    it.failure = Some(failure);
                });
                return tokio::time::sleep(FAILURE_PAUSE).await;
            }
            Err(failure) => self.give_up(&key, &failure).await,
            Ok(()) => {}
        }
        self.backlog(name, |it| it.remove(&id));
    }

    /// Gives an event's body, unless it is gone or another node's. The claim lasts past this node's next attempt.
    async fn claim(&self, key: &str, backoff: Duration) -> Result<Option<String>, ToolError> {
        let Some(stored) = self.sealed.store.get(key).await? else { return Ok(None) };
        let seal = self.sealed.seal.key().await?;
        let mut event: Delivery = sealed::open(&seal, key, &stored)?;
        let Some(me) = self.claimant else { return Ok(Some(event.body)) };
        if event.claim.is_some_and(|(node, until)| node != me && SystemTime::now() < until) {
            return Ok(None);
        }
        event.claim = Some((me, SystemTime::now() + REQUEST_TIMEOUT + backoff + SCAN_INTERVAL));
        let claimed = sealed::seal(&seal, key, &event)?;
        let won = self.sealed.store.compare_and_swap(key, Some(stored), Some(claimed)).await?;
        Ok(won.then_some(event.body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_holds_a_large_batch_and_drops_its_oldest_only_past_its_bytes() {
        let mut backlog = Backlog::default();
        (0..100_000).for_each(|row| backlog.insert(format!("{row:06}"), Instant::now(), 1500));
        assert_eq!(backlog.pop_surplus(), None);
        backlog.insert("large".to_owned(), Instant::now(), MAX_BYTES - backlog.bytes + 1);
        assert_eq!([backlog.pop_surplus(), backlog.pop_surplus()], [Some("000000".to_owned()), None]);
    }
}
