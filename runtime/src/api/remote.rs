//! Trying a remote browser's address before it goes into the settings.

use axum::Json;
use axum::routing::post;
use serde::{Deserialize, Serialize};
use tabherd_config::DebugAddress;
use tabherd_providers::browser::Chromium;

use super::Answer;
use crate::daemon::Routes;
use crate::error::ApiError;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteToTest {
    pub address: String,
}

#[derive(Serialize)]
pub struct RemoteFound {
    /// Such as `Chrome/156.0.8078.73`.
    pub browser: String,
}

pub fn routes() -> Routes {
    Routes::new().route("/remote/test", post(test))
}

async fn test(Json(RemoteToTest { address }): Json<RemoteToTest>) -> Answer<RemoteFound> {
    let address: DebugAddress = address.parse().map_err(ApiError::invalid)?;
    let version = Chromium::connect(&address).await?.version().await;
    let browser =
        version.map_err(|_| ApiError::invalid(format!("what answers at {address} is not a browser")))?;
    Ok(Json(RemoteFound { browser }))
}
