//! Stopping and resuming threads.

use axum::Json;
use axum::extract::Path;
use tabherd_actors::caller::ThreadError;
use tabherd_config::ThreadId;
use tabherd_providers::audit::Entry;

use super::{Answer, Api};
use crate::daemon::State;

pub fn routes(api: &mut Api) {
    let stop = |daemon, id| set_stopped(daemon, id, true);
    let resume = |daemon, id| set_stopped(daemon, id, false);
    api.post("/threads/{id}/stop", stop, "Hold all calls of a thread and its children");
    api.post("/threads/{id}/resume", resume, "Resume a stopped thread and its children");
}

async fn set_stopped(daemon: State, Path(id): Path<ThreadId>, stopped: bool) -> Answer<()> {
    let thread = daemon.services.threads.get(id).ok_or(ThreadError::Unknown(id))?;
    daemon.actors.set_stopped(id, stopped).await?;
    daemon.record(if stopped { "stop" } else { "resume" }, Entry::about(&thread.agent, id));
    Ok(Json(()))
}
