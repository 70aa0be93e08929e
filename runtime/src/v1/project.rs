//! What a project key can do: make tokens and save logins for its project's own agents, and delete those.
//!
//! A token gets the key's grants or fewer, and a login always asks, so neither gets round a gate. The agents are
//! those named `PROJECT--NAME`, so no other agent's sign-ins or trusted sites can be reached.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{delete, get, post};
use secrecy::SecretString;
use serde::Deserialize;
use tabherd_actors::caller::Caller;
use tabherd_config::{
    AgentName, Capability, Grants, Origin, Resolved, SitePattern, ThreadId, parse_duration,
};
use tabherd_protocol::api::threads::{Credential, NewThread};
use tabherd_providers::audit::Entry;
use tabherd_providers::vault::LoginInfo;

use super::{Body, Thread, refusal};
use crate::api::tokens::{self, TokenView};
use crate::api::{ApiResult, logins};
use crate::daemon::{Daemon, Routes, State};
use crate::error::ApiError;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/tokens", get(list_tokens).post(create_token))
        .route("/v1/tokens/{id}", delete(revoke_token))
        .route("/v1/logins", get(list_logins).post(save_login))
        .route("/v1/logins/remove", post(remove_login))
        .route("/v1/agents/{name}", delete(delete_agent))
}

fn forbidden(fact: impl ToString) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, fact)
}

struct Key(Caller);

impl FromRequestParts<Arc<Daemon>> for Key {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, ApiError> {
        let caller = Thread::from_request_parts(request, daemon).await?.acting()?.clone();
        let fact =
            "this takes a project key, which the operator makes with `tabherd token create --project-key`";
        if caller.project_key { Ok(Self(caller)) } else { Err(forbidden(fact)) }
    }
}

impl Key {
    fn agent(&self, name: &AgentName) -> Result<AgentName, ApiError> {
        name.within(&self.0.grants.project).map_err(ApiError::invalid)
    }

    fn sites(&self) -> impl Iterator<Item = &SitePattern> {
        self.0.grants.sites.iter().chain(&self.0.grants.test_sites)
    }

    /// Whether the pattern is inside its sites and inside its fences, which a token's own sites replace.
    fn covers(&self, site: &SitePattern) -> bool {
        self.sites().any(|own| own.covers(site))
            && self.0.fences.iter().all(|fence| fence.iter().any(|own| own.covers(site)))
    }

    fn is_inside_fences(&self, site: &Origin) -> bool {
        self.0.fences.iter().all(|fence| fence.iter().any(|own| own.matches(site, Resolved::Public)))
    }

    fn owns(&self, login: &LoginInfo) -> bool {
        self.is_inside_fences(&login.site)
            && login.agents.iter().all(|agent| agent.is_within(&self.0.grants.project))
    }

    fn record(&self, daemon: &Daemon, what: &str, about: Entry) {
        daemon.record(what, Entry { by: Some(self.0.id.to_string()), ..about });
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewToken {
    agent: AgentName,
    can: Option<BTreeSet<Capability>>,
    sites: Option<Vec<SitePattern>>,
    #[serde(default)]
    read_only: bool,
    expires: Option<String>,
}

async fn create_token(daemon: State, key: Key, Body(asked): Body<NewToken>) -> ApiResult<Credential> {
    let own = &key.0.grants;
    let mut grants = Grants { can: asked.can.unwrap_or_else(|| own.can.clone()), ..own.clone() };
    if let Some(more) = grants.can.difference(&own.can).next() {
        return Err(forbidden(format!("this key was not granted `{more}`, so its tokens cannot have it")));
    }
    if let Some(site) = asked.sites.iter().flatten().find(|site| !key.covers(site)) {
        return Err(forbidden(format!("this key was not granted {site}, so its tokens cannot have it")));
    }
    if asked.read_only {
        (grants.read_only, grants.allow) = (true, BTreeSet::new());
    }
    let wanted = asked.expires.as_deref().map(parse_duration).transpose();
    let wanted = wanted.map_err(|error| ApiError::invalid(format!("`expires`: {error}")))?;
    let left = key.0.expires.map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
    let new = NewThread {
        agent: Some(key.agent(&asked.agent)?),
        grants,
        expires_in: wanted.into_iter().chain(left).min(),
        issuer: Some(key.0.id),
        // The key's own patterns stay, so that none that was asked for reaches further, whatever it resolves to.
        fence: asked.sites.or_else(|| key.0.fences.last().cloned()),
        ..NewThread::default()
    };
    let created = tokens::create(daemon.clone(), Body(new)).await?;
    if !key.0.is_valid() {
        daemon.actors.revoke(created.id).await?;
        return Err(refusal(Caller::revocation()));
    }
    Ok(created)
}

async fn list_tokens(daemon: State, key: Key) -> Json<Vec<TokenView>> {
    let threads = daemon.services.all_threads().list().into_iter();
    Json(threads.filter(|thread| thread.issuer == Some(key.0.id)).map(TokenView::from).collect())
}

async fn revoke_token(daemon: State, key: Key, Path(id): Path<ThreadId>) -> ApiResult<()> {
    let thread = daemon.services.all_threads().get(id).filter(|thread| thread.issuer == Some(key.0.id));
    let thread = thread.ok_or_else(|| ApiError::not_found("this key has made no such token"))?;
    daemon.actors.revoke(id).await?;
    key.record(&daemon, "revoke-token", Entry::about(&thread.agent, id));
    Ok(Json(()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewLogin {
    site: Origin,
    username: String,
    agents: Vec<AgentName>,
    password: SecretString,
    totp_seed: Option<SecretString>,
    #[serde(default)]
    replace: bool,
}

async fn list_logins(daemon: State, key: Key) -> ApiResult<Vec<LoginInfo>> {
    Ok(Json(daemon.services.vault.list().await?.into_iter().filter(|login| key.owns(login)).collect()))
}

async fn saved_login(daemon: &Daemon, site: &Origin, username: &str) -> Result<Option<LoginInfo>, ApiError> {
    let logins = daemon.services.vault.list().await?;
    Ok(logins.into_iter().find(|login| login.site == *site && login.username == username))
}

async fn save_login(daemon: State, key: Key, Body(new): Body<NewLogin>) -> ApiResult<LoginInfo> {
    let NewLogin { site, username, agents, password, totp_seed, replace } = new;
    if !key.sites().any(|own| own.matches(&site, Resolved::Public)) || !key.is_inside_fences(&site) {
        return Err(forbidden(format!("this key was not granted {site}, so it cannot save a login for it")));
    }
    let saved = saved_login(&daemon, &site, &username).await?;
    let fact = "a login with that site and user name is saved already";
    match &saved {
        Some(saved) if !key.owns(saved) => {
            return Err(forbidden(format!("{fact}, for another project's agent")));
        }
        Some(_) if !replace => {
            return Err(ApiError::new(StatusCode::CONFLICT, format!("{fact}; `replace` changes it")));
        }
        _ => {}
    }
    let agents = agents.iter().map(|name| key.agent(name)).collect::<Result<_, _>>()?;
    let info = LoginInfo { site, username, agents, asks: true };
    daemon.services.vault.add(info.clone(), password, totp_seed, saved.is_some()).await?;
    key.record(&daemon, if saved.is_some() { "replace-login" } else { "add-login" }, logins::about(&info));
    Ok(Json(info))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WhichLogin {
    site: Origin,
    username: String,
}

async fn remove_login(daemon: State, key: Key, Body(which): Body<WhichLogin>) -> ApiResult<LoginInfo> {
    let saved = saved_login(&daemon, &which.site, &which.username).await?.filter(|saved| key.owns(saved));
    let info = saved.ok_or_else(|| ApiError::not_found("this project has no such login"))?;
    daemon.services.vault.remove(&info.site, Some(&info.username)).await?;
    key.record(&daemon, "remove-login", logins::about(&info));
    Ok(Json(info))
}

async fn delete_agent(daemon: State, key: Key, Path(name): Path<AgentName>) -> ApiResult<()> {
    let agent = key.agent(&name)?;
    daemon.actors.delete_agent(&agent).await?;
    key.record(&daemon, "delete-agent", Entry { agent: Some(agent), ..Entry::default() });
    Ok(Json(()))
}
