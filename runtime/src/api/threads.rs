//! Stopping and resuming threads.

use axum::Json;
use axum::extract::Path;
use tabherd_actors::caller::ThreadError;
use tabherd_config::ThreadId;
use tabherd_providers::audit::Entry;

use super::{Answer, Api};
use crate::daemon::{Daemon, State};

pub fn routes() -> Api {
    Api::default().post("/threads/{id}/stop", stop, "Hold all calls of a thread and its children").post(
        "/threads/{id}/resume",
        resume,
        "Resume a stopped thread and its children",
    )
}

async fn stop(daemon: State, Path(id): Path<ThreadId>) -> Answer<()> {
    set_stopped(&daemon, id, true).await
}

async fn resume(daemon: State, Path(id): Path<ThreadId>) -> Answer<()> {
    set_stopped(&daemon, id, false).await
}

async fn set_stopped(daemon: &Daemon, id: ThreadId, stopped: bool) -> Answer<()> {
    let thread = daemon.services.threads.get(id).ok_or(ThreadError::Unknown(id))?;
    daemon.actors.set_stopped(id, stopped).await?;
    let who = Entry { agent: Some(thread.agent.clone()), thread: Some(id), ..Entry::default() };
    daemon.services.audit.record(Entry::by_operator(if stopped { "stop" } else { "resume" }, who));
    Ok(Json(()))
}
