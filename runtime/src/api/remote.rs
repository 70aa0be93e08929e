//! Trying a remote browser's address before it goes into the settings.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::DebugAddress;
use tabherd_providers::browser::Chromium;

use super::{Answer, Api};
use crate::error::ApiError;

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

pub fn routes(api: &mut Api) {
    api.post("/remote/test", test, "Try a browser's debugging address");
}

async fn test(Json(RemoteToTest { address }): Json<RemoteToTest>) -> Answer<RemoteFound> {
    let address: DebugAddress = address.parse().map_err(ApiError::invalid)?;
    let version = Chromium::connect(&address).await?.version().await;
    let browser =
        version.map_err(|_| ApiError::invalid(format!("what answers at {address} is not a browser")))?;
    Ok(Json(RemoteFound { browser }))
}
