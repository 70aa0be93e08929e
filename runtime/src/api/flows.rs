//! Each project's saved flows.

use axum::Json;
use axum::extract::Path;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use tabherd_actors::Services;
use tabherd_config::{ProjectName, SavedName, ToolError};
use tabherd_flow::saved_flow::{Flow, Mode, Step};
use tabherd_providers::blocking;
use tabherd_providers::project_files::{FileName, MAX_FLOW_BYTES};

use super::{Api, ApiResult};
use crate::daemon::State;
use crate::error::ApiError;

#[derive(Serialize, JsonSchema)]
struct FlowView {
    name: SavedName,
    goal: Option<String>,
    url: Option<String>,
    reads_only: bool,
    /// Whether each replay needs a model, for a choice or a value.
    needs_model: bool,
    /// What it does and reads, in words.
    steps: Vec<String>,
    /// Why its file cannot be used.
    problem: Option<String>,
    /// Its file. A list leaves that out.
    text: Option<String>,
}

pub fn routes(api: &mut Api) {
    api.get("/projects/{name}/flows", list, "List a project's flows");
    api.get("/projects/{name}/flows/{flow}", show, "Read a flow");
    api.delete("/projects/{name}/flows/{flow}", remove, "Delete a flow");
}

async fn list(daemon: State, Path(project): Path<ProjectName>) -> ApiResult<Vec<FlowView>> {
    let files = daemon.services.project_files.backend.names().await.map_err(ToolError::from)?;
    let mut views = Vec::new();
    for name in files.iter().filter(|file| file.project == project).filter_map(FileName::flow).sorted() {
        views.extend(
            view(&daemon.services, &project, &name).await.map(|view| FlowView { text: None, ..view }),
        );
    }
    Ok(Json(views))
}

async fn show(daemon: State, Path((project, name)): Path<(ProjectName, SavedName)>) -> ApiResult<FlowView> {
    let missing = || ApiError::not_found(format!("the project {project} has no flow {name}"));
    view(&daemon.services, &project, &name).await.map(Json).ok_or_else(missing)
}

async fn remove(daemon: State, Path((project, name)): Path<(ProjectName, SavedName)>) -> ApiResult<()> {
    let file = FileName::of_flow(&project, &name);
    for file in [file.former(), file] {
        daemon.services.project_files.backend.remove(&file).await.map_err(ToolError::from)?;
    }
    daemon.record_subject("delete-flow", format!("{project}/{name}"));
    Ok(Json(()))
}

/// `None` if there is no such flow.
async fn view(services: &Services, project: &ProjectName, name: &SavedName) -> Option<FlowView> {
    let file = FileName::of_flow(project, name);
    let loaded = services.project_files.backend.load(&file, MAX_FLOW_BYTES).await.transpose()?;
    let (name, scrubber) = (name.clone(), services.scrubber.unscoped());
    let describe = move || {
        let text = loaded.map(|(_, bytes)| scrubber.scrub(&String::from_utf8_lossy(&bytes)).into_owned());
        let parsed = text.as_ref().map_err(ToString::to_string).and_then(|text| {
            Flow::parse(text).map_err(|error| format!("Line {}: {}", error.line, error.message))
        });
        let (problem, flow) = (parsed.as_ref().err().cloned(), parsed.unwrap_or_default());
        FlowView {
            name,
            needs_model: !flow.left_to_model().is_empty(),
            steps: flow.steps.iter().flat_map(in_words).collect(),
            goal: flow.goal,
            url: flow.url,
            reads_only: flow.reads_only,
            problem,
            text: text.ok(),
        }
    };
    Some(blocking(describe).await)
}

fn in_words(step: &Step) -> Vec<String> {
    let how = match step.mode {
        Mode::Required => "",
        Mode::Optional => ", if it is there",
        Mode::ByModel => ", or as the model chooses",
    };
    let checks = step.shows.iter().map(|place| format!("check that the page shows {place}"));
    let reads = step.reads.iter().map(|read| format!("read the result{}", read.pointer)).dedup();
    checks.chain(reads).chain(step.command.iter().map(|command| format!("{command}{how}"))).collect()
}
