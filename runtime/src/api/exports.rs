//! A thread's or a run's steps as a test.

use axum::Json;
use axum::extract::Path;
use tabherd_actors::run::{self, Requester};
use tabherd_config::{RunId, ThreadId};
use tabherd_protocol::api::exports::{Export, Exportable, NewExport};

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::State;
use crate::error::ApiError;

pub fn routes(api: &mut Api) {
    api.get("/exports", list, "List the threads whose steps can be exported, oldest first");
    api.post(
        "/exports/{id}",
        export,
        "Get a thread's or a run's steps as a farm scenario and a Playwright test",
    );
}

async fn list(daemon: State) -> Json<Vec<Exportable>> {
    Json(daemon.services.activity.history.list())
}

async fn export(
    daemon: State,
    Path(id): Path<String>,
    Body(NewExport { name }): Body<NewExport>,
) -> ApiResult<Export> {
    let services = &daemon.services;
    let no_steps = || {
        let kept = "Steps are kept until the daemon stops";
        ApiError::not_found(format!("no steps of {id} in a page are known. {kept}"))
            .hint("; `tabherd export` lists the threads that have some")
    };
    let (usual_name, (steps, is_cut)) = match (id.parse::<ThreadId>(), id.parse::<RunId>()) {
        (Ok(thread), _) => {
            let kept = services.activity.history.since(thread, 0).ok_or_else(no_steps)?;
            (format!("Steps of {}", kept.agent), (kept.steps, kept.is_cut))
        }
        (_, Ok(id)) => {
            let run = run::find(&services.runs, id, Requester::Operator);
            let progress = run.map_err(|_| ApiError::not_found(format!("there is no run {id}")))?.progress(0);
            (progress.run.goal.clone(), run::steps_of(services, progress).await?)
        }
        _ => return Err(ApiError::invalid("give the id of a thread, such as th3, or of a run, such as r3")),
    };
    let name = name.filter(|name| !name.trim().is_empty()).unwrap_or(usual_name);
    let exported =
        tabherd_providers::blocking(move || tabherd_flow::export::export(&name, &steps, is_cut)).await;
    exported.map(Json).ok_or_else(no_steps)
}
