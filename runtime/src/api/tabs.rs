//! Every thread's tabs, and who is in control of them.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use futures::future::join_all;
use tabherd_actors::Services;
use tabherd_actors::system::ActorSystem;
use tabherd_actors::tab::{Controller, ListTabs, TabInfo, TabRef};
use tabherd_actors::thread::ReachTab;
use tabherd_config::TabId;
use tabherd_providers::audit::Entry;

use super::inject::{Inject, OperatorAudit};
use super::{Answer, Api};
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.get("/tabs", list, "List every tab");
    api.post("/tabs/{id}/holder", set_controller, "Resume, take over or stop");
}

async fn list(services: Inject<Services>) -> Answer<Vec<TabInfo>> {
    let lists = join_all(
        services.threads.list().iter().map(|thread| services.thread_actors.get(thread.id).send(ListTabs)),
    )
    .await;
    // A thread that has just ended has no tabs.
    let lists = lists.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
    Ok(Json(lists.concat()))
}

async fn set_controller(
    actors: Inject<ActorSystem>,
    audit: OperatorAudit,
    Path(tab): Path<TabId>,
    Json(to): Json<Controller>,
) -> Answer<()> {
    let reached = reach(&actors.services, tab).await?;
    let info = reached.info();
    let thread = actors.services.threads.get(info.thread).ok_or_else(|| unknown(tab))?;
    if to != Controller::Stopped {
        reached.set_taken_over(to == Controller::Person).await?;
    }
    if to == Controller::Stopped || to == Controller::Agent && thread.is_stopped() {
        actors.set_stopped(thread.id, to == Controller::Stopped).await?;
    }
    record(&audit, &info, to);
    Ok(Json(()))
}

pub async fn reach(services: &Services, tab: TabId) -> Result<TabRef, ApiError> {
    let threads = services.threads.list();
    let answers =
        join_all(threads.iter().map(|thread| services.thread_actors.get(thread.id).send(ReachTab(tab))))
            .await;
    answers.into_iter().flatten().flatten().next().ok_or_else(|| unknown(tab))
}

pub(super) fn record(audit: &OperatorAudit, tab: &TabInfo, controller: Controller) {
    let what = match controller {
        Controller::Agent => "resume",
        Controller::Person => "take-over",
        Controller::Stopped => "stop",
    };
    let who = Entry {
        agent: Some(tab.agent.clone()),
        thread: Some(tab.thread),
        tab: Some(tab.id),
        ..Entry::default()
    };
    audit.record(what, who);
}

fn unknown(tab: TabId) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, format!("there is no tab {tab}; `tabherd tabs list` shows them"))
}
