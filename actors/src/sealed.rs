//! Sealed records in the store: a version byte, then JSON that is sealed for its own key.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_config::ToolError;
use tabherd_providers::blocking;
use tabherd_providers::seal::{Seal, SealKey};
use tabherd_providers::store::{Store, StoreError};

const VERSION: u8 = 1;

fn damaged(key: &str, reason: impl ToString) -> StoreError {
    StoreError::Damaged { what: format!("the sealed record {key}"), reason: reason.to_string() }
}

/// The bytes to store under `key`. A large value takes a while, so give that to a blocking thread.
pub fn seal(seal: &SealKey, key: &str, value: &impl Serialize) -> Result<Vec<u8>, ToolError> {
    let plain = serde_json::to_vec(value).map_err(|error| damaged(key, error))?;
    let mut bytes = seal.seal(key, &plain);
    bytes.insert(0, VERSION);
    Ok(bytes)
}

pub fn open<T: DeserializeOwned>(seal: &SealKey, key: &str, bytes: &[u8]) -> Result<T, ToolError> {
    match bytes.split_first() {
        Some((&VERSION, sealed)) => {
            let plain = seal.open(key, sealed)?;
            // The parser's own message could quote a cookie.
            Ok(serde_json::from_slice(&plain).map_err(|_| damaged(key, "it has an unknown shape"))?)
        }
        Some(_) => Err(StoreError::Newer(format!("the sealed record {key}")).into()),
        None => Err(damaged(key, "it is empty").into()),
    }
}

/// Whether a later Tabherd wrote it, so that it must be left as it is.
pub fn is_newer(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(|&version| version > VERSION)
}

/// The store, for records that are sealed.
#[derive(Clone)]
pub struct Sealed {
    pub store: Arc<dyn Store>,
    pub seal: Seal,
}

impl Sealed {
    pub async fn put(&self, key: &str, value: &impl Serialize) -> Result<(), ToolError> {
        let bytes = seal(&self.seal.key().await?, key, value)?;
        Ok(self.store.put(key, bytes).await?)
    }

    /// As `put`, off the main thread.
    pub async fn put_large(
        &self,
        key: &str,
        value: impl Serialize + Send + 'static,
    ) -> Result<(), ToolError> {
        let (sealing, name) = (self.seal.key().await?, key.to_owned());
        let bytes = blocking(move || seal(&sealing, &name, &value)).await?;
        Ok(self.store.put(key, bytes).await?)
    }

    pub async fn get<T: DeserializeOwned + Send + 'static>(&self, key: &str) -> Result<Option<T>, ToolError> {
        let Some(bytes) = self.store.get(key).await? else { return Ok(None) };
        let (seal, key) = (self.seal.key().await?, key.to_owned());
        blocking(move || open(&seal, &key, &bytes)).await.map(Some)
    }

    /// What follows `prefix` in each key that starts with it.
    pub async fn names(&self, prefix: &str) -> Result<Vec<String>, ToolError> {
        Ok(self.store.keys(prefix).await?.iter().map(|key| key[prefix.len()..].to_owned()).collect())
    }

    pub async fn delete_all(&self, prefix: &str) -> Result<(), ToolError> {
        let keys = self.store.keys(prefix).await?;
        futures::future::try_join_all(keys.iter().map(|key| self.store.delete(key))).await?;
        Ok(())
    }
}
