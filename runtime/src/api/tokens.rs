//! Making, listing, stopping and revoking threads.

use std::time::SystemTime;

use axum::Json;
use axum::extract::{Path, Query};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_actors::Services;
use tabherd_actors::caller::{Caller, ThreadError};
use tabherd_config::{AgentName, Grants, SavedName, SitePattern, ThreadId, format_duration};
use tabherd_protocol::api::threads::{Credential, NewThread};
use tabherd_providers::audit::Entry;

use super::{Api, ApiResult, runs};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TokenView {
    pub id: ThreadId,
    pub agent: AgentName,
    pub grants: Grants,
    #[schemars(extend("format" = "date-time"))]
    pub created: String,
    #[schemars(extend("format" = "date-time"))]
    pub expires: Option<String>,
    /// Whether it ends with a `tabherd mcp` or `tabherd exec` process.
    pub held: bool,
    /// For a delegated run's child.
    pub parent: Option<ThreadId>,
    /// Whether the operator holds all its calls.
    #[serde(default)]
    pub stopped: bool,
    /// Whether it may make tokens and logins for its project.
    #[serde(default)]
    pub project_key: bool,
    /// The project key that made it.
    pub issuer: Option<ThreadId>,
    /// Its sites count only inside these patterns.
    pub fence: Option<Vec<SitePattern>>,
    /// The schedule that it keeps, which revoking it removes.
    pub schedule: Option<SavedName>,
}

impl From<Caller> for TokenView {
    fn from(caller: Caller) -> Self {
        let time = |time: SystemTime| humantime::format_rfc3339_seconds(time).to_string();
        Self {
            id: caller.id,
            agent: caller.agent.clone(),
            grants: caller.grants.clone(),
            created: time(caller.created),
            expires: caller.expires.map(time),
            held: caller.holder.is_some(),
            parent: caller.parent,
            stopped: caller.is_stopped(),
            project_key: caller.project_key,
            issuer: caller.issuer,
            fence: caller.fences.last().cloned(),
            schedule: caller.schedule.as_ref().map(|schedule| schedule.name.clone()),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct StopOptions {
    /// Also cancel the runs that the thread has started or works in.
    #[serde(default)]
    cancel_runs: bool,
}

pub fn routes(api: &mut Api) {
    api.get("/tokens", list, "List the threads");
    api.post("/tokens", create, "Make a thread, and show its token once");
    api.delete("/tokens/{id}", revoke, "Revoke a token");
    api.post(
        "/threads/{id}/secrets",
        add_secrets,
        "Keep texts out of a thread's records and its runs' prompts",
    );
    api.post("/threads/{id}/stop", stop, "Hold all calls of a thread and its children");
    api.post("/threads/{id}/resume", resume, "Resume a stopped thread and its children");
}

async fn list(daemon: State) -> Json<Vec<TokenView>> {
    Json(daemon.services.all_threads().list().into_iter().map(TokenView::from).collect())
}

pub async fn create(daemon: State, Body(new): Body<NewThread>) -> ApiResult<Credential> {
    Ok(Json(create_thread(&daemon, NewThread { schedule: None, ..new }).await?))
}

pub(super) async fn create_thread(daemon: &Daemon, new: NewThread) -> Result<Credential, ApiError> {
    if let Some(agent) = new.agent.as_ref().filter(|agent| agent.project().is_some()) {
        return Err(ApiError::invalid(format!("{agent} is the name of a project's browser; choose another")));
    }
    // A thread that ends with a process is used on this machine.
    let address = &daemon.services.address;
    let base = if new.holder.is_some() { address.url() } else { address.public_url() };
    let (agent, terms, by) = (new.agent.clone(), terms(&new), new.issuer.map(|key| key.to_string()));
    let (id, token) = match &daemon.services.cluster {
        Some(cluster) => crate::cluster::threads::create(daemon, cluster, new).await?,
        None => daemon.actors.create_thread(new, None).await.map(|(caller, token)| (caller.id, token))?,
    };
    let agent = agent.or_else(|| agent_of(&daemon.services, id));
    let about = Entry { agent, thread: Some(id), note: Some(terms), by, ..Entry::default() };
    daemon.record("create-token", about);
    Ok(Credential { id, token, url: format!("{base}/mcp") })
}

async fn revoke(daemon: State, Path(id): Path<ThreadId>) -> ApiResult<()> {
    let about = Entry { agent: agent_of(&daemon.services, id), thread: Some(id), ..Entry::default() };
    daemon.actors.revoke(id).await?;
    daemon.record("revoke-token", about);
    Ok(Json(()))
}

fn agent_of(services: &Services, id: ThreadId) -> Option<AgentName> {
    Some(services.all_threads().get(id)?.agent.clone())
}

/// What a token may do, and for how long: its capabilities, and each other grant that is not the default.
fn terms(new: &NewThread) -> String {
    let (given, usual) = (serde_json::json!(new.grants), serde_json::json!(Grants::default()));
    let grants = given.as_object().into_iter().flatten();
    let grants = grants.filter(|(name, value)| *name == "can" || usual[name] != **value);
    let grants = grants.map(|(name, value)| {
        format!("{name}: {}", value.to_string().trim_matches(['[', ']']).replace('"', ""))
    });
    let expiry = new.expires_in.map(|lasts| format!("expires in {}", format_duration(lasts)));
    let fence = new.fence.as_ref().map(|fence| format!("only inside: {}", fence.iter().join(",")));
    let logins = new.borrows_logins.then(|| "with that profile's saved logins".to_owned());
    grants
        .chain(logins)
        .chain(fence)
        .chain(expiry)
        .chain(new.project_key.then(|| "project key".to_owned()))
        .join("; ")
}

async fn add_secrets(
    daemon: State,
    Path(id): Path<ThreadId>,
    Body(secrets): Body<Vec<String>>,
) -> ApiResult<()> {
    let thread = daemon.services.threads.get(id).ok_or(ThreadError::Unknown(id))?;
    if thread.secrets().is_empty() {
        daemon.services.audit.redact_with(id, thread.secrets());
    }
    secrets.into_iter().for_each(|secret| thread.secrets().add(&secret.into()));
    Ok(Json(()))
}

async fn stop(daemon: State, Path(id): Path<ThreadId>, Query(options): Query<StopOptions>) -> ApiResult<()> {
    let stopped = set_stopped(&daemon, id, true).await;
    if options.cancel_runs {
        runs::cancel_all_of(&daemon, id).await;
    }
    stopped
}

async fn resume(daemon: State, Path(id): Path<ThreadId>) -> ApiResult<()> {
    set_stopped(&daemon, id, false).await
}

async fn set_stopped(daemon: &Daemon, id: ThreadId, stopped: bool) -> ApiResult<()> {
    let thread = daemon.services.threads.get(id).ok_or(ThreadError::Unknown(id))?;
    daemon.actors.set_stopped(id, stopped).await?;
    daemon.record(if stopped { "stop" } else { "resume" }, Entry::about(&thread.agent, id));
    Ok(Json(()))
}
