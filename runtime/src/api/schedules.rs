//! Schedules, for `tabherd schedules` and the console.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use tabherd_actors::caller::Caller;
use tabherd_actors::schedule::{self, Command};
use tabherd_config::{ErrorCode, SavedName};
use tabherd_protocol::api::schedules::{NewSchedule, ScheduleView};
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::audit::Entry;

use super::{Api, ApiResult, approvals, tokens};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

/// Each has a thread, and may hold a tab for as long as it waits for a person.
const MAX_SCHEDULES: usize = 1000;

pub fn routes(api: &mut Api) {
    api.get("/schedules", list, "List the schedules, oldest first");
    api.post("/schedules", add, "Add a schedule");
    api.get("/schedules/{name}", show, "Get a schedule");
    api.delete("/schedules/{name}", remove, "Remove a schedule, and cancel its run");
    let run = |daemon, name| command(daemon, name, Command::Run, "run-schedule");
    let pause = |daemon, name| command(daemon, name, Command::Pause, "pause-schedule");
    let resume = |daemon, name| command(daemon, name, Command::Resume, "resume-schedule");
    api.post("/schedules/{name}/run", run, "Start a schedule's run now");
    api.post("/schedules/{name}/pause", pause, "Pause a schedule");
    api.post("/schedules/{name}/resume", resume, "Resume a schedule, from its next time");
}

async fn list(daemon: State) -> ApiResult<Vec<ScheduleView>> {
    let services = &daemon.services;
    let (gates, mut views) = (approvals::waiting(services).await.gates, Vec::new());
    for thread in schedule::threads(services.all_threads()) {
        match schedule::view(services, &thread, &gates).await {
            // It has just been removed.
            Err(error) if error.code == ErrorCode::NotFound => {}
            view => views.push(view?),
        }
    }
    Ok(Json(views))
}

async fn show(daemon: State, Path(name): Path<SavedName>) -> ApiResult<ScheduleView> {
    let services = &daemon.services;
    let thread = schedule::find(services.all_threads(), &name)?;
    Ok(Json(schedule::view(services, &thread, &approvals::waiting(services).await.gates).await?))
}

async fn add(daemon: State, Body(new): Body<NewSchedule>) -> ApiResult<ScheduleView> {
    let (services, name) = (&daemon.services, new.name.clone());
    let conflict = |fact: String| Err(ApiError::new(StatusCode::CONFLICT, fact));
    let taken =
        format!("a schedule is called {name} already, and stays as it is; remove it, or choose another name");
    let namesakes = || schedule::named(services.all_threads(), &name).len();
    if namesakes() > 0 {
        return conflict(taken);
    }
    if schedule::threads(services.all_threads()).len() >= MAX_SCHEDULES {
        return conflict(format!("there are {MAX_SCHEDULES} schedules, which is the most; remove one first"));
    }
    if let Some(url) = new.order.url.as_ref().filter(|url| !url.contains("${")) {
        tabherd_tools::address(url)?;
    }
    let prepared = schedule::prepare(services, &new).await?;
    let (agent, grants, schedule) = (new.agent, new.grants, Some(prepared.clone()));
    // No one is given its token.
    let created =
        tokens::create_thread(&daemon, NewThread { agent, grants, schedule, ..NewThread::default() });
    let id = match created.await {
        Ok(credential) => credential.id,
        Err(refusal) => {
            schedule::forget(services, &prepared).await;
            return Err(refusal);
        }
    };
    if namesakes() > 1 {
        daemon.actors.revoke(id).await?;
        return conflict(taken);
    }
    record(&daemon, "add-schedule", &schedule::find(services.all_threads(), &name)?);
    show(daemon.clone(), Path(name)).await
}

async fn remove(daemon: State, Path(name): Path<SavedName>) -> ApiResult<()> {
    let thread = schedule::find(daemon.services.all_threads(), &name)?;
    daemon.actors.revoke(thread.id).await?;
    record(&daemon, "remove-schedule", &thread);
    Ok(Json(()))
}

async fn command(
    daemon: State,
    Path(name): Path<SavedName>,
    command: Command,
    what: &'static str,
) -> ApiResult<ScheduleView> {
    let thread = schedule::find(&daemon.services.threads, &name)?;
    daemon.services.thread_actors.get(thread.id).send(command).await??;
    record(&daemon, what, &thread);
    show(daemon, Path(name)).await
}

fn record(daemon: &Daemon, what: &str, thread: &Caller) {
    let subject = thread.schedule.as_ref().map(|schedule| schedule.name.to_string());
    daemon.record(what, Entry { subject, ..Entry::about(&thread.agent, thread.id) });
}
