//! Each project's browser, and what of it is shared with that project's agents.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::Path;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_actors::trust::Sharing;
use tabherd_config::{AgentName, Origin, ProjectName};
use tabherd_providers::audit::Entry;

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::{Daemon, State};

#[derive(Serialize, JsonSchema)]
pub struct Project {
    pub name: ProjectName,
    /// The person's tabs in the project browser are this agent's.
    pub agent: AgentName,
    pub sharing: Sharing,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SharingChange {
    /// Left out: every site on this machine.
    origin: Option<Origin>,
    shared: bool,
}

pub fn routes(api: &mut Api) {
    api.get("/projects", list, "List the projects, and what their browsers share");
    api.post(
        "/projects/{name}/sharing",
        share,
        "Set what a project's browser shares; tabs on other sites close",
    );
    api.patch("/projects/{name}/sharing", change_sharing, "Share one site, or stop sharing it");
    api.post(
        "/projects/{name}/reset",
        reset,
        "Clear a project browser's profile and close the agents' tabs in it",
    );
}

async fn list(daemon: State) -> Json<Vec<Project>> {
    let services = &daemon.services;
    let mut names = BTreeSet::from([ProjectName::default()]);
    names.extend(services.settings.values().projects.keys().cloned());
    names.extend(services.project_files.backend.names().await.into_iter().flatten().map(|file| file.project));
    for thread in services.all_threads().list() {
        names.extend([Some(thread.grants.project.clone()), thread.agent.project()].into_iter().flatten());
    }
    names.extend(
        services.trust.scopes().iter().filter_map(|scope| scope.name().parse::<AgentName>().ok()?.project()),
    );
    let project =
        |name| Project { agent: AgentName::of_project(&name), sharing: services.trust.sharing(&name), name };
    Json(names.into_iter().map(project).collect())
}

fn record(daemon: &Daemon, what: &str, project: &ProjectName, subject: Option<String>) {
    let about = Entry { agent: Some(AgentName::of_project(project)), subject, ..Entry::default() };
    daemon.record(what, about);
}

async fn share(
    daemon: State,
    Path(project): Path<ProjectName>,
    Body(sharing): Body<Sharing>,
) -> ApiResult<()> {
    let sites =
        sharing.origins.iter().map(ToString::to_string).chain(sharing.local.then(|| "local".to_owned()));
    let sites = sites.reduce(|all, site| format!("{all}, {site}")).unwrap_or_else(|| "nothing".to_owned());
    daemon.actors.share(&project, |old| *old = sharing).await?;
    record(&daemon, "share", &project, Some(sites));
    Ok(Json(()))
}

async fn change_sharing(
    daemon: State,
    Path(project): Path<ProjectName>,
    Body(SharingChange { origin, shared }): Body<SharingChange>,
) -> ApiResult<()> {
    let site = origin.as_ref().map_or("local".to_owned(), Origin::to_string);
    let change = |sharing: &mut Sharing| match origin {
        Some(origin) if shared => _ = sharing.origins.insert(origin),
        Some(origin) => _ = sharing.origins.remove(&origin),
        None => sharing.local = shared,
    };
    daemon.actors.share(&project, change).await?;
    record(&daemon, if shared { "share" } else { "stop-sharing" }, &project, Some(site));
    Ok(Json(()))
}

async fn reset(daemon: State, Path(project): Path<ProjectName>) -> ApiResult<()> {
    daemon.actors.reset_project(&project).await?;
    record(&daemon, "reset", &project, None);
    Ok(Json(()))
}
