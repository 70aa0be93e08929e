//! A copy of the store as of one moment, for a backup.

use axum::routing::get;
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use tabherd_providers::store::{Store, StoreError};

use super::{Answer, Routes, State};
use crate::daemon::Admitted;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub key: String,
    pub base64: String,
}

pub fn routes() -> Routes {
    Routes::new().route("/state", get(state))
}

pub async fn export(store: &dyn Store) -> Result<Vec<Entry>, StoreError> {
    Ok(store
        .list("")
        .await?
        .into_iter()
        .map(|(key, value)| Entry { key, base64: STANDARD.encode(value) })
        .collect())
}

async fn state(daemon: State, Extension(by): Extension<Admitted>) -> Answer<Vec<Entry>> {
    by.need_key()?;
    let entries = export(&**daemon.services.records.store()).await?;
    super::audit_deed(&daemon, "backup", "");
    Ok(Json(entries))
}
