//! Stopping and resuming threads.

use axum::Json;
use axum::extract::Path;
use tabherd_actors::caller::ThreadError;
use tabherd_actors::system::ActorSystem;
use tabherd_config::ThreadId;
use tabherd_providers::audit::Entry;

use super::inject::{Inject, OperatorAudit};
use super::{Answer, Api};

pub fn routes(api: &mut Api) {
    api.post("/threads/{id}/stop", stop, "Hold all calls of a thread and its children");
    api.post("/threads/{id}/resume", resume, "Resume a stopped thread and its children");
}

async fn stop(actors: Inject<ActorSystem>, audit: OperatorAudit, Path(id): Path<ThreadId>) -> Answer<()> {
    set_stopped(&actors, &audit, id, true).await
}

async fn resume(actors: Inject<ActorSystem>, audit: OperatorAudit, Path(id): Path<ThreadId>) -> Answer<()> {
    set_stopped(&actors, &audit, id, false).await
}

async fn set_stopped(actors: &ActorSystem, audit: &OperatorAudit, id: ThreadId, stopped: bool) -> Answer<()> {
    let thread = actors.services.threads.get(id).ok_or(ThreadError::Unknown(id))?;
    actors.set_stopped(id, stopped).await?;
    let who = Entry { agent: Some(thread.agent.clone()), thread: Some(id), ..Entry::default() };
    audit.record(if stopped { "stop" } else { "resume" }, who);
    Ok(Json(()))
}
