//! Changing a setting, and knowing when the change is in force.

use axum::Json;
use axum::routing::post;
use serde::{Deserialize, Serialize};
use tabherd_actors::settings::SetSetting;

use super::{Answer, ApiError, Routes, State};

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub key: String,
    /// TOML, or a string without its quotes.
    pub value: String,
}

pub fn routes() -> Routes {
    Routes::new().route("/settings", post(set))
}

async fn set(daemon: State, Json(Change { key, value }): Json<Change>) -> Answer<()> {
    daemon.herd.set_setting(SetSetting { key, value }).await?.map(Json).map_err(ApiError::invalid)
}
