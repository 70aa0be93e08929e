//! Saved logins. A secret goes in and never comes out.

use axum::Json;
use axum::routing::{get, post};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};
use tabherd_config::Origin;
use tabherd_providers::vault::LoginInfo;

use super::{Answer, Routes, State};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewLogin {
    pub info: LoginInfo,
    pub password: Sent,
    pub totp_seed: Option<Sent>,
}

/// A secret on its one way to the daemon.
#[derive(Deserialize)]
pub struct Sent(pub SecretString);

impl Serialize for Sent {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.0.expose_secret())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WhichLogin {
    pub site: Origin,
    pub username: Option<String>,
}

pub fn routes() -> Routes {
    Routes::new().route("/logins", get(list).post(add)).route("/logins/remove", post(remove))
}

async fn list(daemon: State) -> Answer<Vec<LoginInfo>> {
    Ok(Json(daemon.services.vault.list().await?))
}

async fn add(daemon: State, Json(NewLogin { info, password, totp_seed }): Json<NewLogin>) -> Answer<()> {
    Ok(Json(daemon.services.vault.add(info, password.0, totp_seed.map(|seed| seed.0)).await?))
}

async fn remove(daemon: State, Json(which): Json<WhichLogin>) -> Answer<LoginInfo> {
    Ok(Json(daemon.services.vault.remove(&which.site, which.username.as_deref()).await?))
}
