//! Typed values in a store. Each is kept under `KIND/id` as a version byte followed by JSON.

use std::fmt::Display;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, StoreError};

pub trait Record: Serialize + DeserializeOwned {
    /// The first part of its keys. No two types share one.
    const KIND: &'static str;
    /// Raise it when an older Tabherd would misread the record. Earlier versions are read by the
    /// same `Deserialize`, so new fields need defaults.
    const VERSION: u8 = 1;
}

#[derive(Clone)]
pub struct Records {
    store: Arc<dyn Store>,
}

impl Records {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    /// The bytes underneath, for values that JSON would only inflate.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    pub async fn get<R: Record>(&self, id: impl Display) -> Result<Option<R>, StoreError> {
        let key = key_of::<R>(id);
        self.store.get(&key).await?.map(|bytes| Self::decode(&key, &bytes)).transpose()
    }

    pub async fn put<R: Record>(&self, id: impl Display, record: &R) -> Result<(), StoreError> {
        let key = key_of::<R>(id);
        self.store.put(&key, Self::encode(&key, record)?).await
    }

    /// For a record that several nodes write. `change` is called again if another came between.
    pub async fn update<R: Record>(
        &self,
        id: impl Display,
        change: impl Fn(Option<R>) -> Option<R>,
    ) -> Result<(), StoreError> {
        self.replace(id, change).await.map(drop)
    }

    /// As [`Self::update`], and gives the record that was replaced.
    pub async fn replace<R: Record>(
        &self,
        id: impl Display,
        change: impl Fn(Option<R>) -> Option<R>,
    ) -> Result<Option<R>, StoreError> {
        let key = key_of::<R>(id);
        loop {
            let before = self.store.get(&key).await?;
            let decoded = || before.as_deref().map(|bytes| Self::decode(&key, bytes)).transpose();
            let record = change(decoded()?);
            let after = record.map(|record| Self::encode(&key, &record)).transpose()?;
            if self.store.compare_and_swap(&key, before.clone(), after).await? {
                return decoded();
            }
        }
    }

    pub async fn delete<R: Record>(&self, id: impl Display) -> Result<(), StoreError> {
        self.store.delete(&key_of::<R>(id)).await
    }

    /// The records whose id starts with `prefix`, with their ids. One that is damaged is logged and
    /// left out, so that it costs no other record's owner anything.
    pub async fn list<R: Record>(&self, prefix: impl Display) -> Result<Vec<(String, R)>, StoreError> {
        let mut records = Vec::new();
        for (key, bytes) in self.store.list(&key_of::<R>(prefix)).await? {
            match Self::decode(&key, &bytes) {
                Ok(record) => records.push((key[R::KIND.len() + 1..].to_owned(), record)),
                Err(error @ StoreError::Damaged { .. }) => tracing::error!(%error, "skipping a record"),
                Err(error) => return Err(error),
            }
        }
        Ok(records)
    }

    pub fn encode<R: Record>(key: &str, record: &R) -> Result<Vec<u8>, StoreError> {
        let mut bytes = vec![R::VERSION];
        serde_json::to_writer(&mut bytes, record).map(|()| bytes).map_err(|error| damaged(key, error))
    }

    pub fn decode<R: Record>(key: &str, bytes: &[u8]) -> Result<R, StoreError> {
        match bytes.split_first() {
            Some((&version, _)) if version > R::VERSION => {
                Err(StoreError::Newer(format!("the record {key}")))
            }
            Some((_, json)) => serde_json::from_slice(json).map_err(|error| damaged(key, error)),
            None => Err(damaged(key, "it is empty")),
        }
    }
}

fn key_of<R: Record>(id: impl Display) -> String {
    format!("{}/{id}", R::KIND)
}

pub(super) fn damaged(key: &str, reason: impl ToString) -> StoreError {
    StoreError::Damaged { what: format!("the record {key}"), reason: reason.to_string() }
}
