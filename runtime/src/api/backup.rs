//! A copy of the store as of one moment, for a backup.

use axum::Json;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, ApiResult};
use crate::auth::OperatorKey;
use crate::daemon::State;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StoreEntry {
    pub key: String,
    pub base64: String,
}

impl From<(String, Vec<u8>)> for StoreEntry {
    fn from((key, value): (String, Vec<u8>)) -> Self {
        Self { key, base64: STANDARD.encode(value) }
    }
}

pub fn routes(api: &mut Api) {
    api.get("/state", state, "Copy the store, for a backup");
}

async fn state(daemon: State, _: OperatorKey) -> ApiResult<Vec<StoreEntry>> {
    let entries = daemon.services.records.store().list("").await?;
    daemon.record_subject("backup", "");
    Ok(Json(tabherd_providers::blocking(|| entries.into_iter().map(StoreEntry::from).collect()).await))
}
