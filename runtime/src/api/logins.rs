//! Saved logins. A password comes out only for a code that the operator has just made.

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};
use tabherd_actors::caller::TokenHash;
use tabherd_config::Origin;
use tabherd_providers::audit::Entry;
use tabherd_providers::vault::{LoginInfo, Saved, Seed};

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLogin {
    pub info: LoginInfo,
    pub password: WireSecret,
    pub totp_seed: Option<WireSecret>,
    /// Whether it may change a login that is saved already.
    #[serde(default)]
    pub replace: bool,
}

#[derive(Serialize, JsonSchema)]
struct LoginView {
    #[serde(flatten)]
    info: LoginInfo,
    /// Whether it gives one-time codes. Null while it cannot be decrypted.
    has_seed: Option<bool>,
}

/// A change to a saved login. Its site stays, so that no password can be led to another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LoginEdit {
    /// The one that it has now.
    username: String,
    info: LoginInfo,
    /// Left out: it stays, and likewise the seed.
    password: Option<WireSecret>,
    totp_seed: Option<WireSecret>,
    #[serde(default)]
    remove_seed: bool,
}

/// A secret that is sent to or from the daemon as plain text.
#[derive(Deserialize, JsonSchema)]
pub struct WireSecret(#[schemars(with = "String")] pub SecretString);

impl Serialize for WireSecret {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.0.expose_secret())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichLogin {
    pub site: Origin,
    pub username: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Reveal {
    site: Origin,
    username: String,
    code: String,
}

pub fn routes(api: &mut Api) {
    api.get("/logins", list, "List saved logins");
    api.post("/logins", add, "Save a login");
    api.patch("/logins", edit, "Change a login");
    api.post("/logins/remove", remove, "Remove a login");
    api.post("/logins/reveal", reveal, "Give a saved password for a code");
}

async fn list(daemon: State) -> ApiResult<Vec<LoginView>> {
    let logins = daemon.services.vault.list_with_seeds().await?;
    Ok(Json(logins.into_iter().map(|(info, has_seed)| LoginView { info, has_seed }).collect()))
}

async fn add(
    daemon: State,
    Body(NewLogin { info, password, totp_seed, replace }): Body<NewLogin>,
) -> ApiResult<()> {
    let seed = totp_seed.map(|seed| seed.0);
    let saved = daemon.services.vault.add(info.clone(), password.0, seed, replace).await?;
    record_saving(&daemon, &info, saved);
    Ok(Json(()))
}

async fn edit(daemon: State, Body(edit): Body<LoginEdit>) -> ApiResult<()> {
    let LoginEdit { username, info, password, totp_seed, remove_seed } = edit;
    let seed = match (totp_seed, remove_seed) {
        (Some(_), true) => {
            return Err(ApiError::invalid("give a new seed or remove the old one, but not both"));
        }
        (Some(seed), false) => Seed::Set(seed.0),
        (None, true) => Seed::Remove,
        (None, false) => Seed::Keep,
    };
    let saved = daemon.services.vault.edit(&username, info.clone(), password.map(|it| it.0), seed).await?;
    record_saving(&daemon, &info, saved);
    Ok(Json(()))
}

async fn remove(daemon: State, Body(which): Body<WhichLogin>) -> ApiResult<LoginInfo> {
    let info = daemon.services.vault.remove(&which.site, which.username.as_deref()).await?;
    record(&daemon, "remove-login", &info);
    Ok(Json(info))
}

pub(super) fn record_saving(daemon: &Daemon, info: &LoginInfo, saved: Saved) {
    match saved {
        Saved::Added => record(daemon, "add-login", info),
        Saved::Replaced => record(daemon, "replace-login", info),
        Saved::Unchanged => {}
    }
}

fn record(daemon: &Daemon, what: &str, info: &LoginInfo) {
    daemon.record(what, about(info));
}

/// What the audit log says of a login.
pub fn about(LoginInfo { site, username, agents, asks }: &LoginInfo) -> Entry {
    let agents: Vec<_> = agents.iter().map(|agent| agent.as_str()).collect();
    let note = format!("for {}{}", agents.join(", "), if *asks { "" } else { ", without asking" });
    let (url, subject) = (Some(site.to_string()), Some(username.clone()));
    Entry { url, subject, note: Some(note), ..Entry::default() }
}

async fn reveal(daemon: State, Body(Reveal { site, username, code }): Body<Reveal>) -> ApiResult<WireSecret> {
    if !daemon.console_tokens.codes.consume(&TokenHash::of(code.trim())) {
        let fact = "that code is wrong, used or over two minutes old; `tabherd console --code` makes another";
        return Err(ApiError::new(StatusCode::FORBIDDEN, fact));
    }
    let password = daemon.services.vault.reveal(&site, &username).await?;
    let which = Entry { url: Some(site.to_string()), note: Some(username), ..Entry::default() };
    daemon.record("show-password", which);
    Ok(Json(WireSecret(password)))
}
