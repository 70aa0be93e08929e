//! Reading the settings, changing one, and trying a remote browser before it goes into them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tabherd_actors::settings::SetSetting;
use tabherd_config::{DebugAddress, Settings};
use tabherd_providers::browser::Chromium;

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::State;
use crate::error::ApiError;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SettingChange {
    pub key: String,
    /// TOML, or a string without its quotes.
    pub value: String,
}

#[derive(Serialize, JsonSchema)]
struct SettingsView {
    /// The last valid settings.
    #[schemars(with = "Map<String, Value>")]
    values: Arc<Settings>,
    #[schemars(with = "Map<String, Value>")]
    defaults: Settings,
    file: PathBuf,
}

pub fn routes(api: &mut Api) {
    api.get("/settings", read, "Get the settings in force, and their defaults");
    api.post("/settings", set, "Change one key, and answer once it is in force");
    api.post("/remote/test", test_remote, "Try a browser's debugging address");
}

async fn read(daemon: State) -> Json<SettingsView> {
    let settings = &daemon.services.settings;
    let (values, file) = (settings.values(), settings.path().to_owned());
    Json(SettingsView { values, defaults: Settings::default(), file })
}

async fn set(daemon: State, Body(SettingChange { key, value }): Body<SettingChange>) -> ApiResult<()> {
    let is_switch = Settings::default().switch(&key).is_some();
    let shared =
        daemon.services.cluster.as_ref().filter(|_| is_switch).zip(value.trim().parse::<bool>().ok());
    // Off stays out of this node's file, so that any node can turn it on again.
    if shared.is_none_or(|(_, on)| on) {
        daemon
            .actors
            .set_setting(SetSetting { key: key.clone(), value })
            .await?
            .map_err(|error| ApiError::invalid(&error).plainly(error.plain))?;
    }
    if let Some((cluster, on)) = shared {
        cluster.set_switch(&key, on).await?;
        daemon.record_subject(if on { "switch-on" } else { "switch-off" }, &key);
    }
    Ok(Json(()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteToTest {
    pub address: String,
}

#[derive(Serialize, JsonSchema)]
pub struct RemoteFound {
    /// Such as `Chrome/156.0.8078.73`.
    pub browser: String,
}

/// Less than the console waits for an answer.
const TEST_TIMEOUT: Duration = Duration::from_secs(45);

async fn test_remote(Body(RemoteToTest { address }): Body<RemoteToTest>) -> ApiResult<RemoteFound> {
    let address: DebugAddress = address.parse().map_err(ApiError::invalid)?;
    let unanswered =
        |_| ApiError::invalid(format!("{address} gave no answer; if that browser asks, press Allow"));
    let connected =
        tokio::time::timeout(TEST_TIMEOUT, Chromium::connect(&address)).await.map_err(unanswered)?;
    let version = connected?.version().await;
    let browser =
        version.map_err(|_| ApiError::invalid(format!("what answers at {address} is not a browser")))?;
    Ok(Json(RemoteFound { browser }))
}
