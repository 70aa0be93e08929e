//! A key-value bucket whose values are sealed and whose writes are fenced.
//!
//! Every write names the revision that it replaces, as read while the lease held. So a write that
//! was held up, in a paused process or a broken connection, is refused by NATS once the node that
//! took over has written that key. A deletion is a write too, and its tombstone is removed later.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use async_nats::jetstream::kv::{self, UpdateErrorKind};
use async_nats::jetstream::object_store::{ObjectMetadata, ObjectStore};
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use data_encoding::BASE64URL;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep};

use super::{ClusterKey, Nats, REQUEST_TIMEOUT, RETRY_DELAY, failed};
use crate::lease::Lease;
use crate::store::StoreError;

pub(super) const LARGE_VALUES: &str = "tabherd_large";
/// An object may be tens of megabytes.
const OBJECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a tombstone is kept. By then every member has seen it, or has lost its lease.
const TOMBSTONE_TTL: Duration = Duration::from_secs(60);
const MAX_CACHED_SLOTS: usize = 50_000;
const MAX_CONCURRENT_READS: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum ValueLocation {
    #[default]
    Nowhere,
    Inline,
    Object(String),
}

/// What a key holds at one revision, which is 0 if it was never written.
#[derive(Debug, Clone, Default)]
pub(super) struct Slot {
    pub revision: u64,
    pub location: ValueLocation,
    pub inline: Vec<u8>,
}

impl Slot {
    pub fn is_empty(&self) -> bool {
        self.location == ValueLocation::Nowhere
    }
}

pub(super) struct Bucket {
    pub values: kv::Store,
    pub objects: (ObjectStore, Stream),
    key: ClusterKey,
    lease: Lease,
    /// Larger values go to the object store.
    max_inline_bytes: usize,
    /// Saves a read before most writes. It may be out of date: NATS then refuses the write.
    cache: Mutex<HashMap<String, Slot>>,
    tombstones: Mutex<VecDeque<(Instant, u64)>>,
}

pub(super) async fn large_values(nats: &Nats) -> Result<(ObjectStore, Stream), StoreError> {
    nats.objects(LARGE_VALUES, Config { discard: DiscardPolicy::New, ..Config::default() }).await
}

impl Bucket {
    pub fn new(
        nats: &Nats,
        values: kv::Store,
        objects: (ObjectStore, Stream),
        lease: Lease,
        max_inline_bytes: usize,
    ) -> Self {
        let (key, cache, tombstones) = (nats.key.clone(), Mutex::default(), Mutex::default());
        Self { values, objects, key, lease, max_inline_bytes, cache, tombstones }
    }

    /// A token for each of the key's first two parts, by which it is listed, and one for all of it.
    fn subject(&self, key: &str) -> String {
        let mut parts = key.split('/');
        let tokens = [parts.next().unwrap_or_default(), parts.next().unwrap_or_default(), key];
        tokens.map(|part| self.key.token(part)).join(".")
    }

    fn seal(&self, key: &str, location: &ValueLocation, inline: &[u8]) -> Vec<u8> {
        let head = serde_json::json!([key, location]).to_string();
        self.key.sealing.seal(&self.subject(key), &[head.as_bytes(), b"\n", inline].concat())
    }

    pub fn open(&self, entry: &kv::Entry) -> Result<(String, Slot), StoreError> {
        let damaged = || StoreError::Damaged {
            what: format!("revision {} of {}", entry.revision, self.values.name),
            reason: "it was not sealed with the cluster's key".to_owned(),
        };
        let plain = self.key.sealing.open(&entry.key, &entry.value).map_err(|_| damaged())?;
        let end = memchr::memchr(b'\n', &plain).ok_or_else(damaged)?;
        let (key, location) = serde_json::from_slice(&plain[..end]).map_err(|_| damaged())?;
        Ok((key, Slot { revision: entry.revision, location, inline: plain[end + 1..].to_vec() }))
    }

    /// Tries until it works. Nothing is tried once the lease is lost.
    pub async fn retry<T, E: ToString, F: Future<Output = Result<T, E>>>(
        &self,
        attempt_timeout: Duration,
        attempt: impl FnMut() -> F,
    ) -> Result<T, StoreError> {
        let trying = super::retry(attempt_timeout, attempt);
        self.lease.bound(trying).await.unwrap_or_else(|| Err(failed("this node has lost its lease")))
    }

    pub async fn entry(&self, subject: &str) -> Result<Option<kv::Entry>, StoreError> {
        self.retry(REQUEST_TIMEOUT, || self.values.entry(subject)).await
    }

    pub async fn slot(&self, key: &str) -> Result<Slot, StoreError> {
        let Some(entry) = self.entry(&self.subject(key)).await? else { return Ok(Slot::default()) };
        let (_, slot) = self.open(&entry)?;
        self.remember(key, slot.revision, &slot.location);
        Ok(slot)
    }

    fn remember(&self, key: &str, revision: u64, location: &ValueLocation) {
        let mut cache = self.cache.lock();
        if cache.len() >= MAX_CACHED_SLOTS {
            cache.clear();
        }
        match location {
            ValueLocation::Nowhere => cache.remove(key),
            _ => cache
                .insert(key.to_owned(), Slot { revision, location: location.clone(), inline: Vec::new() }),
        };
    }

    /// The value in `slot`, or in the later one that has replaced it meanwhile.
    pub async fn value(&self, key: &str, mut slot: Slot) -> Result<(Slot, Option<Vec<u8>>), StoreError> {
        loop {
            let name = match &slot.location {
                ValueLocation::Nowhere => return Ok((slot, None)),
                ValueLocation::Inline => return Ok((Slot { inline: Vec::new(), ..slot }, Some(slot.inline))),
                ValueLocation::Object(name) => name,
            };
            let fetch = || async {
                let reading = async {
                    let mut sealed = Vec::new();
                    let mut object = self.objects.0.get(name).await.map_err(failed)?;
                    object.read_to_end(&mut sealed).await.map(|_| sealed).map_err(failed)
                };
                // An object that is removed while it is read just stops coming.
                let replaced = async {
                    loop {
                        sleep(RETRY_DELAY).await;
                        match self.slot(key).await {
                            Ok(later) if later.revision == slot.revision => {}
                            later => return later,
                        }
                    }
                };
                tokio::select! {
                    sealed = reading => match sealed {
                        Ok(sealed) => Ok(Ok(sealed)),
                        Err(error) => match self.slot(key).await? {
                            later if later.revision == slot.revision => Err(error),
                            later => Ok(Err(later)),
                        },
                    },
                    later = replaced => later.map(Err),
                }
            };
            let fetched = self.retry(OBJECT_TIMEOUT, fetch).await?;
            match fetched {
                Ok(sealed) => {
                    let value = self.key.open_large(name, sealed).await?;
                    return Ok((slot, Some(value)));
                }
                Err(later) => slot = later,
            }
        }
    }

    /// The slots that hold something, in no order.
    pub async fn slots(&self, prefix: &str) -> Result<Vec<(String, Slot)>, StoreError> {
        let whole = prefix.rsplit_once('/').into_iter().flat_map(|(whole, _)| whole.split('/'));
        let tokens: Vec<String> = whole.take(2).map(|part| format!("{}.", self.key.token(part))).collect();
        let filter = format!("{}{}>", self.values.prefix, tokens.concat());
        let listing = || async {
            let subjects = self.values.stream.info_with_subjects(&filter).await?;
            subjects.map_ok(|(subject, _)| subject).try_collect::<Vec<String>>().await
        };
        let subjects = self.retry(OBJECT_TIMEOUT, listing).await?;
        let reads = futures::stream::iter(subjects)
            .map(|subject| async move { self.entry(&subject[self.values.prefix.len()..]).await });
        let entries: Vec<_> = reads.buffer_unordered(MAX_CONCURRENT_READS).try_collect().await?;
        let opened = entries.iter().flatten().filter_map(|entry| {
            self.open(entry).inspect_err(|error| tracing::error!(%error, "skipping a record")).ok()
        });
        Ok(opened.filter(|(key, slot)| key.starts_with(prefix) && !slot.is_empty()).collect())
    }

    /// Puts a large value into the object store, where nothing refers to it yet.
    pub async fn stage(
        &self,
        key: &str,
        value: Option<Vec<u8>>,
    ) -> Result<(ValueLocation, Vec<u8>), StoreError> {
        match value {
            None => Ok((ValueLocation::Nowhere, Vec::new())),
            Some(value) if value.len() <= self.max_inline_bytes => Ok((ValueLocation::Inline, value)),
            Some(value) => {
                let name = format!("{:032x}", rand::random::<u128>());
                let sealed = self.key.seal_large(&name, value).await;
                let about = ObjectMetadata {
                    name: name.clone(),
                    description: Some(self.subject(key)),
                    ..Default::default()
                };
                let put = || async { self.objects.0.put(about.clone(), &mut &sealed[..]).await };
                self.retry(OBJECT_TIMEOUT, put).await?;
                Ok((ValueLocation::Object(name), Vec::new()))
            }
        }
    }

    /// Deletes a large value in the background. One that stays behind is swept up later.
    fn discard(&self, location: &ValueLocation) {
        let (ValueLocation::Object(name), (objects, stream)) = (location.clone(), self.objects.clone())
        else {
            return;
        };
        tokio::spawn(async move {
            drop(objects.delete(&name).await);
            let mark = format!("$O.{LARGE_VALUES}.M.{}", BASE64URL.encode(name.as_bytes()));
            if let Ok(mark) = stream.get_last_raw_message_by_subject(&mark).await {
                drop(stream.delete_message(mark.sequence).await);
            }
        });
    }

    /// The new revision, unless the key has moved on from `old`.
    async fn commit(
        &self,
        key: &str,
        old: &Slot,
        location: &ValueLocation,
        inline: &[u8],
    ) -> Result<Outcome, StoreError> {
        let (subject, sealed, mut attempts) = (self.subject(key), self.seal(key, location, inline), 0);
        let (subject, sealed) = (&subject, &sealed);
        let send = || {
            attempts += 1;
            async move {
                match self.values.update(subject, sealed.clone().into(), old.revision).await {
                    Err(error) if is_outdated(&error) => Ok(None),
                    sent => sent.map(Some),
                }
            }
        };
        let revision = match self.retry(REQUEST_TIMEOUT, send).await? {
            Some(revision) => revision,
            None if attempts == 1 => return Ok(Outcome::Refused),
            // An earlier attempt may have arrived. Its nonce tells it from any other write.
            None => match self.entry(subject).await?.filter(|entry| entry.value == sealed[..]) {
                Some(entry) => entry.revision,
                None => return Ok(Outcome::Unknown),
            },
        };
        self.remember(key, revision, location);
        self.discard(&old.location);
        if *location == ValueLocation::Nowhere {
            self.tombstones.lock().push_back((Instant::now(), revision));
        }
        Ok(Outcome::Written(revision))
    }

    /// Writes only if the key is still as in `old`, and gives the new revision.
    pub async fn replace(
        &self,
        key: &str,
        old: &Slot,
        new: Option<Vec<u8>>,
    ) -> Result<Option<u64>, StoreError> {
        let (location, inline) = self.stage(key, new).await?;
        let outcome = self.commit(key, old, &location, &inline).await?;
        if !matches!(outcome, Outcome::Written(_)) {
            self.discard(&location);
        }
        match outcome {
            Outcome::Written(revision) => Ok(Some(revision)),
            Outcome::Refused => Ok(None),
            Outcome::Unknown => {
                Err(failed("NATS went away during a write, which may or may not have counted"))
            }
        }
    }

    /// Writes over whatever is there, and gives the revision at which that holds.
    pub async fn set(&self, key: &str, new: Option<Vec<u8>>) -> Result<u64, StoreError> {
        let (mut location, mut inline) = self.stage(key, new.clone()).await?;
        let cache = self.cache.lock().get(key).cloned();
        let mut guess = cache.or_else(|| new.is_some().then(Slot::default));
        loop {
            let old = match guess.take() {
                Some(guess) => guess,
                None => self.slot(key).await?,
            };
            if old.is_empty() && new.is_none() {
                return Ok(old.revision);
            }
            match self.commit(key, &old, &location, &inline).await? {
                Outcome::Written(revision) => return Ok(revision),
                Outcome::Refused => {}
                // Whoever replaced it has removed its object too.
                Outcome::Unknown => (location, inline) = self.stage(key, new.clone()).await?,
            }
        }
    }

    pub async fn remove_old_tombstones(&self) {
        let oldest = || self.tombstones.lock().pop_front_if(|(made, _)| made.elapsed() > TOMBSTONE_TTL);
        while let Some((_, revision)) = oldest() {
            // It fails if the key has been written again.
            drop(self.values.stream.delete_message(revision).await);
        }
    }
}

/// Whether a write was refused for its revision. Newer servers have a second code, for concurrent writes.
fn is_outdated(error: &kv::UpdateError) -> bool {
    error.kind() == UpdateErrorKind::WrongLastRevision || error.to_string().contains("wrong last sequence")
}

enum Outcome {
    Written(u64),
    Refused,
    /// It was refused, or it counted and has been replaced since.
    Unknown,
}
