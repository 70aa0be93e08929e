//! Sealed records in the store: a version byte, then JSON that is sealed for its own key.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_config::ToolError;
use tabherd_providers::store::StoreError;

use crate::Services;

const VERSION: u8 = 1;

fn damaged(key: &str, reason: impl ToString) -> StoreError {
    StoreError::Damaged { what: format!("the sealed record {key}"), reason: reason.to_string() }
}

pub async fn put(services: &Services, key: &str, value: &impl Serialize) -> Result<(), ToolError> {
    let plain = serde_json::to_vec(value).map_err(|error| damaged(key, error))?;
    let mut bytes = services.seal.key().await?.seal(key, &plain);
    bytes.insert(0, VERSION);
    Ok(services.records.store().put(key, bytes).await?)
}

pub async fn get<T: DeserializeOwned>(services: &Services, key: &str) -> Result<Option<T>, ToolError> {
    let Some(bytes) = services.records.store().get(key).await? else { return Ok(None) };
    match bytes.split_first() {
        Some((&VERSION, sealed)) => {
            let plain = services.seal.key().await?.open(key, sealed)?;
            // The parser's own message could quote a cookie.
            Ok(Some(serde_json::from_slice(&plain).map_err(|_| damaged(key, "it has an unknown shape"))?))
        }
        Some(_) => Err(StoreError::Newer(format!("the sealed record {key}")).into()),
        None => Err(damaged(key, "it is empty").into()),
    }
}

/// What follows `prefix` in each key that starts with it.
pub async fn names(services: &Services, prefix: &str) -> Result<Vec<String>, ToolError> {
    let keys = services.records.store().keys(prefix).await?;
    Ok(keys.iter().map(|key| key[prefix.len()..].to_owned()).collect())
}

pub async fn delete_all(services: &Services, prefix: &str) -> Result<(), ToolError> {
    let store = services.records.store();
    let keys = store.keys(prefix).await?;
    futures::future::try_join_all(keys.iter().map(|key| store.delete(key))).await?;
    Ok(())
}
