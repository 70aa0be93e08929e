//! A store that also writes each revocation and each reserved id to the ledger.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use tabherd_providers::blocking;
use tabherd_providers::store::{Entries, LocalStore, Sequence, Store, StoreError};

use super::{FILE, Ledger, Line, append, reservation_in, reservations, thread_in, thread_keys, tokens};

pub struct LedgeredStore {
    store: LocalStore,
    path: PathBuf,
}

impl LedgeredStore {
    /// Begins a ledger if `home` has none.
    pub async fn open(store: LocalStore, home: &Path) -> Result<Self, StoreError> {
        let path = home.join(FILE);
        let failed =
            |error: std::io::Error| StoreError::Unavailable { path: path.clone(), reason: error.to_string() };
        let mut entries = Entries::from_iter(store.list(Sequence::KEYS).await?);
        if !path.exists() {
            entries.extend(store.list(&thread_keys()).await?);
            let mut ledger = Ledger::default();
            ledger.begin(tokens(&entries));
            ledger.lines.extend(reservations(&entries));
            ledger.write(home).map_err(failed)?;
        } else if entries.is_empty() {
            // A store that starts afresh must not give a new thread the id, and so the files, of an old one.
            for (key, end) in Ledger::read(home).map_err(failed)?.reserved() {
                store.put(&key, end.to_be_bytes().into()).await?;
            }
        }
        Ok(Self { store, path })
    }

    /// A failure does not hold up the store: revoking must work on a full disk too.
    async fn record(&self, line: Option<Line>) {
        let (Some(line), path) = (line, self.path.clone()) else { return };
        if let Err(error) = blocking(move || append(&path, &line)).await {
            tracing::error!(%error, "{FILE} cannot be written");
        }
    }

    /// Comes before a thread's record loses its token. A held thread needs no line, since its
    /// holder's file goes with it and is in no backup.
    async fn record_revocation(&self, key: &str) {
        let stored = self.store.get(key).await.ok().flatten().and_then(|value| thread_in(key, &value));
        let token = stored.filter(|thread| thread.info.holder.is_none()).and_then(|thread| thread.token);
        self.record(token.map(Line::Revoked)).await;
    }
}

#[async_trait]
impl Store for LedgeredStore {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.store.get(key).await
    }

    async fn put(&self, key: &str, value: Vec<u8>) -> Result<(), StoreError> {
        if thread_in(key, &value).is_some_and(|thread| thread.token.is_none()) {
            self.record_revocation(key).await;
        }
        self.store.put(key, value).await
    }

    async fn delete(&self, key: &str) -> Result<(), StoreError> {
        if key.starts_with(&thread_keys()) {
            self.record_revocation(key).await;
        }
        self.store.delete(key).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        self.store.list(prefix).await
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.store.keys(prefix).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<bool, StoreError> {
        let thread = new.as_deref().and_then(|new| thread_in(key, new));
        if key.starts_with(&thread_keys()) && thread.is_none_or(|thread| thread.token.is_none()) {
            self.record_revocation(key).await;
        }
        let reservation = new.as_deref().and_then(|new| reservation_in(key, new));
        tokio::join!(self.store.compare_and_swap(key, expected, new), self.record(reservation)).0
    }

    async fn sync(&self) -> Result<(), StoreError> {
        self.store.sync().await
    }
}
