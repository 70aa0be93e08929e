//! Agents: their profiles, and the sites that are trusted for them.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::Path;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_actors::profile::{StorageState, stored_agents};
use tabherd_actors::trust::TrustScope;
use tabherd_config::{AgentName, Origin, Resolved, SitePattern};
use tabherd_providers::audit::Entry;

use super::{Api, ApiResult};
use crate::auth::OperatorKey;
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

pub const MAX_PROFILE_BYTES: usize = 64 << 20;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    /// `project:NAME` stands for that project's threads that have no agent of their own.
    pub name: String,
    pub threads: usize,
    pub has_profile: bool,
    pub trusted_sites: BTreeSet<Origin>,
    pub reads_only: BTreeSet<String>,
}

pub fn routes(api: &mut Api) {
    api.post("/agents/{name}/profile", import, "Add sign-ins from a Playwright storage state");
    api.body_limit(MAX_PROFILE_BYTES);
    api.get("/agents", list, "List agents and their trusted sites");
    api.delete("/agents/{name}", delete, "Delete an agent: its threads, sign-ins, trusted sites and logins");
    api.post("/agents/{name}/sign-out", sign_out, "Erase an agent's cookies and storage");
    api.post(
        "/agents/{name}/forget",
        forget,
        "Stop trusting the sites that match a pattern, or with null all",
    );
    api.post("/agents/{name}/forget-read", forget_read, "Stop taking one of `reads_only` for a read");
    api.get("/agents/{name}/profile", export, "Export an agent's sign-ins as a Playwright storage state");
}

async fn list(daemon: State) -> ApiResult<Vec<Agent>> {
    let services = &daemon.services;
    let mut agents = BTreeMap::<String, Agent>::new();
    for name in stored_agents(&services.sealed).await? {
        agents.entry(name.to_string()).or_default().has_profile = true;
    }
    for thread in services.all_threads().list() {
        agents.entry(thread.agent.to_string()).or_default().threads += 1;
    }
    for scope in services.trust.scopes() {
        let (trust, agent) = (services.trust.get(&scope), agents.entry(scope.name().to_owned()).or_default());
        (agent.trusted_sites, agent.reads_only) = (trust.sites.clone(), trust.reads_only.clone());
    }
    Ok(Json(agents.into_iter().map(|(name, agent)| Agent { name, ..agent }).collect()))
}

fn record(daemon: &Daemon, what: &str, agent: Option<AgentName>) {
    daemon.record(what, Entry { agent, ..Entry::default() });
}

async fn delete(daemon: State, Path(agent): Path<AgentName>) -> ApiResult<()> {
    daemon.actors.delete_agent(&agent).await?;
    record(&daemon, "delete-agent", Some(agent));
    Ok(Json(()))
}

async fn sign_out(daemon: State, Path(agent): Path<AgentName>) -> ApiResult<()> {
    daemon.actors.sign_out(&agent).await?;
    record(&daemon, "sign-out", Some(agent));
    Ok(Json(()))
}

async fn forget(
    daemon: State,
    Path(name): Path<String>,
    Body(site): Body<Option<SitePattern>>,
) -> ApiResult<()> {
    let scope: TrustScope = name.parse().map_err(ApiError::invalid)?;
    let named = |origin: &Origin| {
        site.as_ref().is_none_or(|site| {
            [Resolved::Public, Resolved::Private].into_iter().any(|resolved| site.matches(origin, resolved))
        })
    };
    let forgetting = daemon.services.trust.change(&scope, |trust| {
        trust.sites.retain(|origin| !named(origin));
        trust.reads_only.retain(|shape| {
            !shape.split(' ').nth(1).and_then(Origin::of_address).is_some_and(|origin| named(&origin))
        });
    });
    if !forgetting.await? {
        let what = site.map_or("no site".to_owned(), |site| format!("nothing that matches {site}"));
        let unknown = ApiError::not_found(format!("{name} trusts {what}"));
        return Err(unknown.hint("; `tabherd agents list` shows what is trusted"));
    }
    let sites = site.map_or("every site".to_owned(), |site| site.to_string());
    record_forgetting(&daemon, &sites, &name);
    Ok(Json(()))
}

async fn forget_read(daemon: State, Path(name): Path<String>, Body(shape): Body<String>) -> ApiResult<()> {
    let scope: TrustScope = name.parse().map_err(ApiError::invalid)?;
    if !daemon.services.trust.change(&scope, |trust| _ = trust.reads_only.remove(&shape)).await? {
        return Err(ApiError::not_found("that request is not taken for a read"));
    }
    record_forgetting(&daemon, &shape, &name);
    Ok(Json(()))
}

fn record_forgetting(daemon: &Daemon, what: &str, name: &str) {
    let subject = Some(format!("{what} for {name}"));
    daemon.record("forget", Entry { agent: name.parse().ok(), subject, ..Entry::default() });
}

async fn export(daemon: State, Path(agent): Path<AgentName>, _: OperatorKey) -> ApiResult<StorageState> {
    let state = daemon.actors.export_profile(&agent).await?;
    record(&daemon, "export", Some(agent));
    Ok(Json(state))
}

async fn import(
    daemon: State,
    Path(agent): Path<AgentName>,
    Body(state): Body<StorageState>,
) -> ApiResult<()> {
    daemon.actors.import_profile(&agent, state).await?;
    record(&daemon, "import", Some(agent));
    Ok(Json(()))
}
