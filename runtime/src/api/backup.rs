//! A copy of the store as of one moment, for a backup.

use axum::routing::get;
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::auth::Admitted;
use crate::daemon::{Routes, State};

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub key: String,
    pub base64: String,
}

impl From<(String, Vec<u8>)> for Entry {
    fn from((key, value): (String, Vec<u8>)) -> Self {
        Self { key, base64: STANDARD.encode(value) }
    }
}

pub fn routes() -> Routes {
    Routes::new().route("/state", get(state))
}

async fn state(daemon: State, Extension(by): Extension<Admitted>) -> Answer<Vec<Entry>> {
    by.need_key()?;
    let entries = daemon.services.records.store().list("").await?;
    super::audit_deed(&daemon, "backup", "");
    Ok(Json(tabherd_providers::blocking(|| entries.into_iter().map(Entry::from).collect()).await))
}
