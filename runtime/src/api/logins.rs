//! Saved logins. A password comes out only for a code that the operator has just made.

use axum::Json;
use axum::http::StatusCode;
use axum::routing::{get, post};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};
use tabherd_actors::supervisor::TokenHash;
use tabherd_config::Origin;
use tabherd_providers::audit::Entry;
use tabherd_providers::vault::LoginInfo;

use super::{Answer, ApiError, Routes, State};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewLogin {
    pub info: LoginInfo,
    pub password: Sent,
    pub totp_seed: Option<Sent>,
}

/// A secret on its way to or from the daemon.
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

#[derive(Deserialize)]
struct Reveal {
    site: Origin,
    username: String,
    code: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .route("/logins", get(list).post(add))
        .route("/logins/remove", post(remove))
        .route("/logins/reveal", post(reveal))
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

async fn reveal(daemon: State, Json(Reveal { site, username, code }): Json<Reveal>) -> Answer<Sent> {
    if !daemon.entrance.codes.spend(&TokenHash::of(code.trim())) {
        let fact = "that code is wrong, used or over two minutes old; `tabherd console --code` makes another";
        return Err(ApiError::new(StatusCode::FORBIDDEN, fact));
    }
    let password = daemon.services.vault.reveal(&site, &username).await?;
    let which = Entry { url: Some(site.to_string()), note: Some(username), ..Entry::default() };
    daemon.services.audit.record(Entry::by_operator("show-password", which));
    Ok(Json(Sent(password)))
}
