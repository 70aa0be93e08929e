//! How the daemon is doing, and asking it to stop.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_actors::Services;
use tabherd_actors::framework::ActorView;
use tabherd_actors::schedule;
use tabherd_actors::services::approvals;
use tabherd_providers::filters::ListStatus;

use super::Api;
use crate::daemon::State;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub url: String,
    pub home: PathBuf,
    pub uptime_seconds: u64,
    pub threads: usize,
    #[serde(default)]
    pub schedules: usize,
    /// What the operator should know of, each in one line.
    pub problems: Vec<String>,
    pub filters: Vec<ListStatus>,
    pub actors: Vec<ActorView>,
}

pub fn routes(api: &mut Api) {
    api.get("/status", status, "Get the daemon's status");
    api.post("/stop", stop, "Stop the daemon");
}

pub(super) fn problems(services: &Arc<Services>) -> Vec<String> {
    let broken_settings =
        services.settings.in_force().broken.map(|cause| format!("every switch is off: {cause}"));
    let sealed_logins = (!services.vault.is_scrubber_loaded())
        .then(|| "saved logins could not be opened at the start; the log says why".to_owned());
    let own = broken_settings.into_iter().chain(sealed_logins).chain(services.notices.problems());
    own.chain(crate::cluster::problems(services)).collect()
}

async fn status(daemon: State) -> Json<Status> {
    let services = &daemon.services;
    Json(Status {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        url: services.address.url(),
        home: services.home.clone(),
        uptime_seconds: daemon.started.elapsed().unwrap_or_default().as_secs(),
        threads: services.all_threads().list().len(),
        schedules: schedule::threads(services.all_threads()).len(),
        problems: [problems(services), approvals::waiting(services).await.problems].concat(),
        filters: services.filters.status(&services.settings.values()),
        actors: daemon.actors.root.view(),
    })
}

async fn stop(daemon: State) -> Json<()> {
    daemon.record_subject("stop-daemon", "");
    daemon.exit.cancel();
    Json(())
}
