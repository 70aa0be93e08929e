//! What the operator gives to a project's agents without their seeing it: database connections with
//! their passwords, and secret variables for HTTP requests.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{Origin, ProjectName, SavedName};
use tabherd_providers::audit::Entry;
use tabherd_providers::database::ConnectionInfo;

use super::logins::WireSecret;
use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewConnection {
    pub name: SavedName,
    pub url: WireSecret,
    #[serde(default)]
    pub writable: bool,
    pub password: Option<WireSecret>,
    /// Whether it may take the place of a different connection of that name.
    #[serde(default)]
    pub replace: bool,
}

/// All of a secret variable but its value.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretInfo {
    pub environment: SavedName,
    pub name: SavedName,
    pub origin: Origin,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    pub info: SecretInfo,
    pub value: WireSecret,
}

pub fn routes(api: &mut Api) {
    api.get("/projects/{name}/connections", connections, "List a project's database connections");
    api.post(
        "/projects/{name}/connections",
        add_connection,
        "Save a connection, if the database answers on it",
    );
    api.delete("/projects/{name}/connections/{connection}", remove_connection, "Remove a connection");
    api.get("/projects/{name}/secrets", secrets, "List a project's secret variables, without their values");
    api.post("/projects/{name}/secrets", set_secret, "Save a secret variable");
    api.delete("/projects/{name}/secrets/{environment}/{secret}", remove_secret, "Remove a secret variable");
}

async fn connections(daemon: State, Path(project): Path<ProjectName>) -> ApiResult<Vec<ConnectionInfo>> {
    Ok(Json(daemon.services.connections(&project).list().await?))
}

async fn add_connection(
    daemon: State,
    Path(project): Path<ProjectName>,
    Body(NewConnection { name, url, writable, password, replace }): Body<NewConnection>,
) -> ApiResult<ConnectionInfo> {
    let connections = daemon.services.connections(&project);
    let url = secrecy::ExposeSecret::expose_secret(&url.0);
    let plan = connections.plan(name, url, writable, password.map(|sent| sent.0)).await?;
    if plan.replaces && !replace && !connections.list().await?.contains(&plan.connection) {
        let fact = format!("A different connection is saved as {}, and stays as it is", plan.connection.name);
        return Err(ApiError::new(StatusCode::CONFLICT, fact).hint(". Add --replace to change it."));
    }
    connections.add(&plan).await?;
    let what = if plan.replaces { "replace-connection" } else { "add-connection" };
    record(&daemon, what, format!("{project}/{}", plan.connection.name));
    Ok(Json(plan.connection))
}

async fn remove_connection(
    daemon: State,
    Path((project, name)): Path<(ProjectName, SavedName)>,
) -> ApiResult<()> {
    daemon.services.connections(&project).remove(name.as_str()).await?;
    record(&daemon, "remove-connection", format!("{project}/{name}"));
    Ok(Json(()))
}

async fn secrets(daemon: State, Path(project): Path<ProjectName>) -> ApiResult<Vec<SecretInfo>> {
    let saved = daemon.services.requests(&project).read().await?;
    let all = saved.environments.iter().flat_map(|(environment, it)| {
        it.secrets.iter().map(|(name, origin)| SecretInfo {
            environment: environment.clone(),
            name: name.clone(),
            origin: origin.clone(),
        })
    });
    Ok(Json(all.collect()))
}

async fn set_secret(
    daemon: State,
    Path(project): Path<ProjectName>,
    Body(NewSecret { info: SecretInfo { environment, name, origin }, value }): Body<NewSecret>,
) -> ApiResult<()> {
    let requests = daemon.services.requests(&project);
    let replaces = requests.secrets(&environment).await?.contains_key(&name);
    requests.set_secret(&environment, &name, &origin, &value.0).await?;
    let change = if replaces { ", replacing the saved one" } else { "" };
    record(&daemon, "set-secret", format!("{project}/{environment}/{name} for {origin}{change}"));
    Ok(Json(()))
}

async fn remove_secret(
    daemon: State,
    Path((project, environment, name)): Path<(ProjectName, SavedName, SavedName)>,
) -> ApiResult<()> {
    daemon.services.requests(&project).remove_variable(&environment, &name).await?;
    record(&daemon, "remove-secret", format!("{project}/{environment}/{name}"));
    Ok(Json(()))
}

fn record(daemon: &Daemon, what: &str, which: String) {
    daemon.record(what, Entry { note: Some(which), ..Entry::default() });
}
