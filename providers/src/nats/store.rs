//! The store of a cluster: one bucket that every node follows, and one that is read when needed.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::kv::{self, UpdateErrorKind};
use async_trait::async_trait;
use data_encoding::HEXLOWER;
use secrecy::{ExposeSecret, SecretString};

use super::bucket::{self, Bucket, Slot};
use super::{Mirror, Nats, Orphans, failed};
use crate::lease::Lease;
use crate::seal::SealKey;
use crate::store::{Store, StoreError};

/// The kinds of record that every node keeps a copy of. They are small, and seldom written.
const FOLLOWED: [&str; 8] =
    ["thread", "trust", "allowance", "login", "secret", "node", "placement", "switch"];
const STATE: &str = "tabherd_state";
const MAX_INLINE_BYTES: usize = 64 << 10;
/// Raised when older versions could no longer be members safely.
const FORMAT: u8 = 1;
/// The one name that does not depend on the key.
const PROOF: &str = "proof";
const INNER_KEY: &str = "seal/key";
/// How long a lease lasts: longer than a restart of NATS.
const LEASE: Duration = Duration::from_secs(6);
/// Replicas that lose their leader take 4 to 9 s to elect another.
const REPLICATED_LEASE: Duration = Duration::from_secs(11);
const CLEANUP_INTERVAL: Duration = Duration::from_secs(10);

pub struct NatsStore {
    pub(super) followed: Arc<Bucket>,
    pub(super) rest: Arc<Bucket>,
    pub mirror: Arc<Mirror>,
    pub lease: Lease,
}

impl NatsStore {
    pub(super) async fn open(nats: &Nats) -> Result<Self, StoreError> {
        let rest = nats.key_values(STATE).await?;
        prove_key(nats, &rest).await?;
        let (followed, objects) =
            tokio::try_join!(nats.key_values("tabherd_followed"), bucket::large_values(nats))?;
        let lease = Lease::start(if followed.stream.cached_info().config.num_replicas > 1 {
            REPLICATED_LEASE
        } else {
            LEASE
        });
        let followed = Arc::new(Bucket::new(nats, followed, objects.clone(), lease.clone(), usize::MAX));
        let rest = Arc::new(Bucket::new(nats, rest, objects, lease.clone(), MAX_INLINE_BYTES));
        let buckets = [followed.clone(), rest.clone()];
        lease.spawn(async move {
            for bucket in buckets.iter().cycle() {
                tokio::time::sleep(CLEANUP_INTERVAL).await;
                bucket.remove_old_tombstones().await;
            }
        });
        Ok(Self { mirror: Mirror::start(followed.clone(), lease.clone()), followed, rest, lease })
    }

    fn is_followed(key: &str) -> bool {
        key.split_once('/').is_some_and(|(kind, _)| FOLLOWED.contains(&kind))
    }

    fn bucket(&self, key: &str) -> &Bucket {
        if Self::is_followed(key) { &self.followed } else { &self.rest }
    }

    /// A node's own write is in force there by the time it returns.
    async fn written(&self, key: &str, revision: u64) -> Result<(), StoreError> {
        if Self::is_followed(key) { self.mirror.reach(revision).await } else { Ok(()) }
    }

    async fn slots(&self, prefix: &str) -> Result<Vec<(String, Slot)>, StoreError> {
        let mut slots = self.bucket(prefix).slots(prefix).await?;
        if !prefix.contains('/') {
            slots.extend(self.followed.slots(prefix).await?);
        }
        slots.retain(|(key, _)| key != INNER_KEY);
        slots.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(slots)
    }

    pub async fn sweep(&self, earlier: Orphans) -> Result<Orphans, StoreError> {
        self.rest.sweep(earlier).await
    }

    /// Of the records that every node follows.
    pub async fn last_revision(&self) -> Result<u64, StoreError> {
        let info =
            self.followed.retry(super::REQUEST_TIMEOUT, || self.followed.values.stream.get_info()).await?;
        Ok(info.state.last_sequence)
    }

    /// The key that profiles and logins are sealed with, before the cluster's own key seals them again.
    /// Being apart from that one, it can be the key that a single machine brought with it.
    pub async fn inner_key(&self) -> Result<SealKey, StoreError> {
        loop {
            if let Some(hex) = self.get(INNER_KEY).await? {
                return SealKey::from_hex(&String::from_utf8_lossy(&hex)).map_err(failed);
            }
            let hex = HEXLOWER.encode(&rand::random::<[u8; 32]>());
            self.compare_and_swap(INNER_KEY, None, Some(hex.into_bytes())).await?;
        }
    }

    /// Whatever was sealed with the earlier one no longer opens.
    pub async fn replace_inner_key(&self, hex: &SecretString) -> Result<(), StoreError> {
        self.put(INNER_KEY, hex.expose_secret().into()).await
    }
}

/// Checks the cluster key: the first node stores a sealed value, which each later one must be able to open.
async fn prove_key(nats: &Nats, bucket: &kv::Store) -> Result<(), StoreError> {
    match bucket.update(PROOF, nats.key.sealing.seal(PROOF, &[FORMAT]).into(), 0).await {
        Err(error) if error.kind() != UpdateErrorKind::WrongLastRevision => return Err(failed(error)),
        _ => {}
    }
    check_proof(nats, bucket).await
}

impl Nats {
    /// Whether a node could join. It changes nothing.
    pub async fn check(&self) -> Result<(), StoreError> {
        match self.jetstream.get_stream(format!("KV_{STATE}")).await {
            Ok(_) => check_proof(self, &self.jetstream.get_key_value(STATE).await.map_err(failed)?).await,
            // The first node makes it.
            Err(error) if matches!(error.kind(), GetStreamErrorKind::JetStream(it) if it.code() == 404) => {
                Ok(())
            }
            Err(error) => {
                Err(failed(format!("JetStream does not answer ({error}); nats-server needs --jetstream")))
            }
        }
    }
}

async fn check_proof(nats: &Nats, bucket: &kv::Store) -> Result<(), StoreError> {
    let proof = bucket.get(PROOF).await.map_err(failed)?.unwrap_or_default();
    match nats.key.sealing.open(PROOF, &proof).as_deref() {
        Ok([format]) if *format <= FORMAT => Ok(()),
        Ok(_) => Err(StoreError::Newer("the cluster's state".to_owned())),
        Err(_) => Err(failed(
            "cluster.key_file is not the key of the cluster on this NATS server; copy that file from another node",
        )),
    }
}

#[async_trait]
impl Store for NatsStore {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let bucket = self.bucket(key);
        Ok(bucket.value(key, bucket.slot(key).await?).await?.1)
    }

    async fn put(&self, key: &str, value: Vec<u8>) -> Result<(), StoreError> {
        self.written(key, self.bucket(key).set(key, Some(value)).await?).await
    }

    async fn delete(&self, key: &str) -> Result<(), StoreError> {
        self.written(key, self.bucket(key).set(key, None).await?).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let mut entries = Vec::new();
        for (key, slot) in self.slots(prefix).await? {
            let (_, value) = self.bucket(&key).value(&key, slot).await?;
            entries.extend(value.map(|value| (key, value)));
        }
        Ok(entries)
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        Ok(self.slots(prefix).await?.into_iter().map(|(key, _)| key).collect())
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<bool, StoreError> {
        let bucket = self.bucket(key);
        loop {
            let (slot, value) = bucket.value(key, bucket.slot(key).await?).await?;
            if value != expected {
                return self.written(key, slot.revision).await.map(|()| false);
            }
            if let Some(revision) = bucket.replace(key, &slot, new.clone()).await? {
                return self.written(key, revision).await.map(|()| true);
            }
        }
    }
}
