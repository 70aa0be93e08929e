//! Every thread's tabs, and who is in control of them.

use axum::Json;
use axum::extract::Path;
use futures::future::join_all;
use tabherd_actors::Services;
use tabherd_actors::caller::Caller;
use tabherd_actors::tab::{Controller, ListTabs, TabInfo, TabRef};
use tabherd_actors::thread::ReachTab;
use tabherd_config::TabId;
use tabherd_providers::audit::Entry;

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.get("/tabs", list, "List every tab");
    api.delete("/tabs/{id}", close, "Close a tab that a person opened; its thread ends with its last");
    api.post("/tabs/{id}/holder", set_controller, "Resume, take over or stop");
}

async fn list(daemon: State) -> ApiResult<Vec<TabInfo>> {
    let services = &daemon.services;
    let ask = |thread: &Caller| services.thread_actors.get(thread.id).send(ListTabs);
    let lists = join_all(services.threads.list().iter().map(ask)).await;
    // A thread that has just ended has no tabs.
    let lists = lists.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
    Ok(Json(lists.concat()))
}

async fn close(daemon: State, Path(id): Path<TabId>) -> ApiResult<()> {
    let services = &daemon.services;
    let tab = reach(services, id).await?;
    let thread = services.threads.get(tab.info().thread).ok_or_else(|| unknown(id))?;
    if !thread.grants.can.is_empty() {
        return Err(ApiError::invalid(format!("{id} is an agent's tab; stop the agent or revoke its token")));
    }
    let tabs = services.thread_actors.get(thread.id).send(ListTabs).await??;
    if tabs.iter().any(|other| other.id != id) {
        tab.discard().await?;
    } else {
        daemon.actors.revoke(thread.id).await?;
    }
    daemon.record("close-tab", Entry { tab: Some(id), ..Entry::about(&thread.agent, thread.id) });
    Ok(Json(()))
}

async fn set_controller(daemon: State, Path(tab): Path<TabId>, Body(to): Body<Controller>) -> ApiResult<()> {
    let reached = reach(&daemon.services, tab).await?;
    let info = reached.info();
    let thread = daemon.services.threads.get(info.thread).ok_or_else(|| unknown(tab))?;
    if to != Controller::Stopped {
        reached.set_taken_over(to == Controller::Person).await?;
    }
    if to == Controller::Stopped || to == Controller::Agent && thread.is_stopped() {
        daemon.actors.set_stopped(thread.id, to == Controller::Stopped).await?;
    }
    record(&daemon, &info, to);
    Ok(Json(()))
}

pub async fn reach(services: &Services, tab: TabId) -> Result<TabRef, ApiError> {
    let ask = |thread: &Caller| services.thread_actors.get(thread.id).send(ReachTab(tab));
    let answers = join_all(services.threads.list().iter().map(ask)).await;
    answers.into_iter().flatten().flatten().next().ok_or_else(|| unknown(tab))
}

pub(super) fn record(daemon: &Daemon, tab: &TabInfo, controller: Controller) {
    let what = match controller {
        Controller::Agent => "resume",
        Controller::Person => "take-over",
        Controller::Stopped => "stop",
    };
    daemon.record(what, Entry { tab: Some(tab.id), ..Entry::about(&tab.agent, tab.thread) });
}

fn unknown(tab: TabId) -> ApiError {
    ApiError::not_found(format!("there is no tab {tab}")).hint("; `tabherd tabs list` shows them")
}
