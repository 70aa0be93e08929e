//! One agent's records in the store: its cookies, and one for each origin's storage.
//!
//! A change is staged in memory and then flushed, so one that the store refuses is neither lost nor
//! passed over by a reader. Records are opened, changed and sealed off the main thread.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use tabherd_config::{AgentName, ToolError};
use tabherd_providers::blocking;
use tabherd_providers::browser::StorageKey;
use tabherd_providers::browser::state::{Cookie, OriginStorage};
use tabherd_providers::seal::SealKey;

use crate::sealed::{self, Sealed};

pub(super) const KEYS: &str = "profile/";

pub(super) struct ProfileStore {
    sealed: Sealed,
    prefix: String,
    /// Sealed values by key. `None` is a deletion.
    staged: BTreeMap<String, Option<Vec<u8>>>,
    /// What the record holds, so that a cookie that is set again to the same value costs no write.
    cookies: Option<Arc<Vec<Cookie>>>,
}

/// An origin's record, still sealed.
pub(super) struct OriginRecord {
    key: String,
    seal: SealKey,
    bytes: Option<Vec<u8>>,
}

/// A new value for a record.
pub(super) struct Staged(String, Option<Vec<u8>>);

impl OriginRecord {
    fn open(&self) -> Result<OriginStorage, ToolError> {
        self.bytes.as_ref().map_or(Ok(OriginStorage::default()), |it| sealed::open(&self.seal, &self.key, it))
    }

    pub async fn read<T: Send + 'static>(
        self,
        read: impl FnOnce(OriginStorage) -> T + Send + 'static,
    ) -> Result<T, ToolError> {
        blocking(move || self.open().map(read)).await
    }

    /// Gives the new value, unless `change` changed nothing.
    pub async fn change<T: Send + 'static>(
        self,
        change: impl FnOnce(&mut OriginStorage) -> T + Send + 'static,
    ) -> Result<(Option<Staged>, T), ToolError> {
        blocking(move || {
            let before = match self.open() {
                Err(error) if self.bytes.as_deref().is_some_and(sealed::is_newer) => return Err(error),
                // Its site has opened without it, with a note, and what that writes must still be saved.
                opened => opened.unwrap_or_default(),
            };
            let mut storage = before.clone();
            let result = change(&mut storage);
            if storage == before {
                return Ok((None, result));
            }
            let bytes = (!storage.is_empty()).then(|| sealed::seal(&self.seal, &self.key, &storage));
            Ok((Some(Staged(self.key, bytes.transpose()?)), result))
        })
        .await
    }
}

impl ProfileStore {
    pub fn new(agent: &AgentName, sealed: Sealed) -> Self {
        Self { sealed, prefix: format!("{KEYS}{agent}/"), staged: BTreeMap::new(), cookies: None }
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, ToolError> {
        match self.staged.get(key) {
            Some(bytes) => Ok(bytes.clone()),
            None => Ok(self.sealed.store.get(key).await?),
        }
    }

    /// Those that have not expired.
    pub async fn cookies(&mut self) -> Result<Vec<Cookie>, ToolError> {
        let key = format!("{}cookies", self.prefix);
        let mut cookies: Vec<Cookie> = match self.get(&key).await? {
            Some(bytes) => {
                let seal = self.sealed.seal.key().await?;
                blocking(move || sealed::open(&seal, &key, &bytes)).await?
            }
            None => Vec::new(),
        };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        cookies.retain(|cookie| cookie.expires < 0.0 || cookie.expires > now);
        self.cookies = Some(Arc::new(cookies.clone()));
        Ok(cookies)
    }

    pub async fn stage_cookies(&mut self, cookies: Vec<Cookie>) -> Result<(), ToolError> {
        let cookies = Arc::new(cookies);
        if self.cookies.as_ref() != Some(&cookies) {
            let (seal, key) = (self.sealed.seal.key().await?, format!("{}cookies", self.prefix));
            let (name, value) = (key.clone(), cookies.clone());
            let bytes = blocking(move || sealed::seal(&seal, &name, &value)).await?;
            self.staged.insert(key, Some(bytes));
            self.cookies = Some(cookies);
        }
        Ok(())
    }

    pub async fn origins(&self) -> Result<BTreeSet<StorageKey>, ToolError> {
        let stored = self.sealed.names(&self.prefix).await?;
        let staged = self.staged.keys().map(|key| &key[self.prefix.len()..]);
        Ok(stored.iter().map(String::as_str).chain(staged).filter_map(StorageKey::parse).collect())
    }

    pub async fn record(&self, of: &StorageKey) -> Result<OriginRecord, ToolError> {
        let key = format!("{}{}", self.prefix, of.name());
        Ok(OriginRecord { bytes: self.get(&key).await?, seal: self.sealed.seal.key().await?, key })
    }

    pub fn stage(&mut self, staged: Option<Staged>) {
        self.staged.extend(staged.map(|Staged(key, bytes)| (key, bytes)));
    }

    /// What cannot be written stays staged.
    pub async fn flush(&mut self) -> Result<(), ToolError> {
        let store = &self.sealed.store;
        let writes = self.staged.iter().map(async |(key, bytes)| match bytes {
            Some(bytes) => store.put(key, bytes.clone()).await,
            None => store.delete(key).await,
        });
        let results = futures::future::join_all(writes).await;
        let mut failed = results.iter().map(Result::is_err);
        self.staged.retain(|_, _| failed.next() == Some(true));
        Ok(results.into_iter().collect::<Result<(), _>>()?)
    }

    pub async fn clear(&mut self) -> Result<(), ToolError> {
        self.staged.clear();
        self.cookies = None;
        self.sealed.delete_all(&self.prefix).await
    }
}
