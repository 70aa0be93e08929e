//! Saved keys, which stand in for variables of the daemon's environment. None ever comes out.

use axum::Json;
use axum::extract::Path;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::logins::WireSecret;
use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::State;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// That of the variable which the settings name, such as `OPENAI_API_KEY`.
    pub name: String,
    pub value: WireSecret,
}

pub fn routes(api: &mut Api) {
    api.get("/keys", list, "List the names of the saved model keys and webhook secrets");
    api.post("/keys", save, "Save a model's key or a webhook's secret");
    api.delete("/keys/{name}", remove, "Remove a saved key");
}

async fn list(daemon: State) -> ApiResult<Vec<String>> {
    daemon.services.vault.load_scrubber().await?;
    Ok(Json(tabherd_providers::keys::names()))
}

async fn save(daemon: State, Body(NewKey { name, value }): Body<NewKey>) -> ApiResult<()> {
    daemon.services.vault.save_key(&name, &value.0).await?;
    daemon.record_subject("set-key", name);
    Ok(Json(()))
}

async fn remove(daemon: State, Path(name): Path<String>) -> ApiResult<()> {
    daemon.services.vault.remove_key(&name).await?;
    daemon.record_subject("remove-key", name);
    Ok(Json(()))
}
