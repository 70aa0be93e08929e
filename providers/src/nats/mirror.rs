//! This node's copy of the records that every node follows, in the order in which they were written.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::bucket::{Bucket, Slot};
use super::{REQUEST_TIMEOUT, failed};
use crate::lease::Lease;
use crate::store::StoreError;

/// A watch dies silently with its server. One that owes a revision for this long is made anew.
const STALL_TIMEOUT: Duration = Duration::from_millis(500);

/// Is given a key and its new value, which is `None` for a deletion.
type Follower = Box<dyn Fn(&str, Option<&[u8]>) + Send>;

#[derive(Default)]
struct Records {
    /// Each with the time at which its revision came.
    slots: BTreeMap<String, (Slot, Instant)>,
    follower: Option<Follower>,
}

pub struct Mirror {
    records: Mutex<Records>,
    reached: watch::Sender<u64>,
    awaited: AtomicU64,
    lease: Lease,
}

impl Mirror {
    pub(super) fn start(bucket: Arc<Bucket>, lease: Lease) -> Arc<Self> {
        let (reached, awaited) = (watch::Sender::new(0), AtomicU64::new(0));
        let mirror = Arc::new(Self { records: Mutex::default(), reached, awaited, lease: lease.clone() });
        let kept = mirror.clone();
        lease.spawn(async move {
            // A request to a server that has just died is never answered, but a slow one needs its time.
            for attempt_timeout in [STALL_TIMEOUT, STALL_TIMEOUT, REQUEST_TIMEOUT].into_iter().cycle() {
                if kept.watch(&bucket, attempt_timeout).await.is_none() {
                    sleep(STALL_TIMEOUT / 5).await;
                }
            }
        });
        mirror
    }

    async fn watch(&self, bucket: &Bucket, attempt_timeout: Duration) -> Option<()> {
        let starting = bucket.values.watch_all_from_revision(self.revision() + 1);
        let mut changes = timeout(attempt_timeout, starting).await.ok()?.ok()?;
        loop {
            let owed = self.awaited.load(Ordering::Relaxed) > self.revision();
            let entry = match timeout(STALL_TIMEOUT, changes.next()).await {
                Ok(entry) => entry?.ok()?,
                Err(_) if owed => return Some(()),
                Err(_) => continue,
            };
            if entry.revision <= self.revision() {
                continue;
            }
            match bucket.open(&entry) {
                Ok((key, slot)) => self.apply(key, slot),
                Err(error) => tracing::error!(%error, "skipping a record"),
            }
            self.reached.send_replace(entry.revision);
        }
    }

    fn apply(&self, key: String, slot: Slot) {
        let mut records = self.records.lock();
        let value = (!slot.is_empty()).then_some(&slot.inline[..]);
        if records.slots.get(&key).map(|(before, _)| &before.inline[..]) != value {
            records.follower.iter().for_each(|follower| follower(&key, value));
        }
        match value {
            Some(_) => records.slots.insert(key, (slot, Instant::now())),
            None => records.slots.remove(&key),
        };
    }

    /// Tells `follower` of every record that there is, and then of each change as it comes. It must
    /// not ask the mirror anything.
    pub fn follow(&self, follower: impl Fn(&str, Option<&[u8]>) + Send + 'static) {
        let mut records = self.records.lock();
        records.slots.iter().for_each(|(key, (slot, _))| follower(key, Some(&slot.inline)));
        records.follower = Some(Box::new(follower));
    }

    pub fn revision(&self) -> u64 {
        *self.reached.borrow()
    }

    /// Returns once the follower has been told of everything up to `revision`.
    pub async fn reach(&self, revision: u64) -> Result<(), StoreError> {
        self.awaited.fetch_max(revision, Ordering::Relaxed);
        let mut reached = self.reached.subscribe();
        let waiting = async { drop(reached.wait_for(|&reached| reached >= revision).await) };
        self.lease.bound(waiting).await.ok_or_else(|| failed("this node has lost its lease"))
    }

    pub(super) fn revision_of(&self, key: &str) -> Option<u64> {
        self.records.lock().slots.get(key).map(|(slot, _)| slot.revision)
    }

    /// The records under `prefix` that have not been written for their `time`, by this node's own clock.
    pub(super) fn unchanged(&self, prefix: &str, time: impl Fn(&[u8]) -> Duration) -> Vec<(String, Slot)> {
        let records = self.records.lock();
        let under = records.slots.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        let old = under.filter(|(_, (slot, seen))| seen.elapsed() >= time(&slot.inline));
        old.map(|(key, (slot, _))| (key.clone(), slot.clone())).collect()
    }
}
