//! A store that also writes each revocation and each reserved id to the ledger.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use tabherd_providers::blocking;
use tabherd_providers::store::{Entries, LocalStore, Sequence, Store, StoreError};

use super::{
    FILE, Ledger, Line, append, reservation_in, reservations, spoil, thread_in, thread_keys, tokens,
};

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

    /// Appends `line` and then makes the store's `write`. The two are synced side by side. A failure
    /// of the ledger does not hold up the store: revoking must work on a full disk too.
    async fn record<T>(&self, line: Option<Line>, write: impl Future<Output = T>) -> T {
        let Some(line) = line else { return write.await };
        let (path, spoiled) = (self.path.clone(), self.path.clone());
        let appended = blocking(move || append(&path, &line)).await;
        let synced = blocking(move || {
            if let Err(error) = appended.and_then(|file| file.sync_data()) {
                tracing::error!(%error, is_marked = spoil(&spoiled).is_ok(), "{FILE} cannot be written");
            }
        });
        tokio::join!(write, synced).0
    }

    /// The line for setting `key` to `new`, if that takes a thread's token away. A held thread needs
    /// none, since its holder's file goes with it and is in no backup.
    async fn revocation(&self, key: &str, new: Option<&[u8]>) -> Option<Line> {
        let keeps_token = || new.and_then(|new| thread_in(key, new)?.token).is_some();
        if !key.starts_with(&thread_keys()) || keeps_token() {
            return None;
        }
        let stored = thread_in(key, &self.store.get(key).await.ok()??)?;
        stored.token.filter(|_| stored.info.holder.is_none()).map(Line::Revoked)
    }
}

#[async_trait]
impl Store for LedgeredStore {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.store.get(key).await
    }

    async fn put(&self, key: &str, value: Vec<u8>) -> Result<(), StoreError> {
        self.record(self.revocation(key, Some(&value)).await, self.store.put(key, value)).await
    }

    async fn delete(&self, key: &str) -> Result<(), StoreError> {
        self.record(self.revocation(key, None).await, self.store.delete(key)).await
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
        let reservation = new.as_deref().and_then(|new| reservation_in(key, new));
        let line = self.revocation(key, new.as_deref()).await.or(reservation);
        self.record(line, self.store.compare_and_swap(key, expected, new)).await
    }

    async fn sync(&self) -> Result<(), StoreError> {
        self.store.sync().await
    }
}
