//! Each project's task board, as the operator sees and works it.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, Query};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use tabherd_actors::services::board::{self, Author, Board, Comment, Edit, Priority, Task, TaskId, Worker};
use tabherd_config::{AgentName, GateId, ProjectName, Scrubber};
use tabherd_providers::audit::Entry;

use super::{Api, ApiResult};
use crate::body::Body;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

const MAX_TITLE_CHARS: usize = 1000;
const MAX_DEPENDANTS: usize = 200;

#[derive(Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
struct Filter {
    archived: bool,
    text: String,
    /// The most tasks to list in each state.
    #[default(100)]
    limit: usize,
}

#[derive(Serialize, JsonSchema)]
struct TaskList {
    tasks: Vec<TaskCard>,
    /// How many tasks in each state fit the filter, listed or not.
    counts: BTreeMap<board::State, usize>,
    archived: usize,
}

#[derive(Serialize, JsonSchema)]
struct TaskCard {
    id: TaskId,
    title: String,
    state: board::State,
    priority: Priority,
    archived: bool,
    claimed_by: Option<Worker>,
    waits_for: Vec<TaskId>,
    /// Its gate, while that is open.
    approval: Option<GateId>,
    comment_count: usize,
}

#[derive(Serialize, JsonSchema)]
struct TaskDetail {
    #[serde(flatten)]
    card: TaskCard,
    description: String,
    needs_approval: bool,
    depends_on: Vec<TaskId>,
    /// Those of `depends_on` that are on the board.
    dependencies: Vec<TaskCard>,
    needed_by: Vec<TaskCard>,
    comments: Vec<Comment>,
    history: Vec<String>,
}

pub fn routes(api: &mut Api) {
    api.get("/projects/{name}/tasks", list, "List a board's tasks, by state and then by turn");
    api.post("/projects/{name}/tasks", create, "Add a task");
    api.get("/projects/{name}/tasks/{id}", show, "Read a task");
    api.patch(
        "/projects/{name}/tasks/{id}",
        update,
        "Edit, finish, release, comment on, archive or restore a task",
    );
    api.delete(
        "/projects/{name}/tasks/{id}",
        remove,
        "Delete an archived task for good; what depended on it no longer does",
    );
}

fn card(scrubber: &Scrubber, board: &Board, task: &Task) -> TaskCard {
    TaskCard {
        id: task.id.clone(),
        title: scrubber.excerpt(&task.title, MAX_TITLE_CHARS),
        state: board.state(task),
        priority: task.priority,
        archived: task.archived,
        claimed_by: task.claimed_by.clone(),
        waits_for: board.waits_for(task).cloned().collect(),
        approval: task.gate_id().filter(|_| task.is_asking()),
        comment_count: task.comments.len(),
    }
}

fn detail(scrubber: &Scrubber, board: &Board, id: &TaskId) -> ApiResult<TaskDetail> {
    let task = board.task(id)?;
    let clean = |text: &String| scrubber.scrub(text).into_owned();
    let card_of = |task| card(scrubber, board, task);
    Ok(Json(TaskDetail {
        card: card_of(task),
        description: clean(&task.description),
        needs_approval: task.needs_approval,
        depends_on: task.depends_on.clone(),
        dependencies: task.depends_on.iter().filter_map(|id| board.task(id).ok()).map(card_of).collect(),
        needed_by: board.dependants(id).into_iter().take(MAX_DEPENDANTS).map(card_of).collect(),
        comments: task.comments.iter().map(|it| Comment { text: clean(&it.text), ..it.clone() }).collect(),
        history: task.history.iter().map(clean).collect(),
    }))
}

fn record(daemon: &Daemon, what: &str, project: &ProjectName, id: &TaskId) {
    let (agent, note) = (Some(AgentName::of_project(project)), Some(id.to_string()));
    daemon.record(what, Entry { agent, note, ..Entry::default() });
}

async fn list(
    daemon: State,
    Path(project): Path<ProjectName>,
    Query(filter): Query<Filter>,
) -> ApiResult<TaskList> {
    let board = daemon.services.board(&project).read().await?;
    let text = filter.text.trim().to_lowercase();
    let archived = board.tasks().filter(|task| task.archived).count();
    let mut listing = TaskList { tasks: Vec::new(), counts: BTreeMap::new(), archived };
    for (state, task) in board.listed(|_, task| task.archived == filter.archived && task.mentions(&text)) {
        let count = listing.counts.entry(state).or_default();
        *count += 1;
        if *count <= filter.limit {
            listing.tasks.push(card(&daemon.services.scrubber, &board, task));
        }
    }
    Ok(Json(listing))
}

async fn show(daemon: State, Path((project, id)): Path<(ProjectName, String)>) -> ApiResult<TaskDetail> {
    let board = daemon.services.board(&project).read().await?;
    detail(&daemon.services.scrubber, &board, &task_id(&id)?)
}

async fn create(
    daemon: State,
    Path(project): Path<ProjectName>,
    Body(edit): Body<Edit>,
) -> ApiResult<TaskDetail> {
    let (board, id) = daemon.services.board(&project).create(&Author::Operator, edit).await?;
    record(&daemon, "create_task", &project, &id);
    detail(&daemon.services.scrubber, &board, &id)
}

async fn update(
    daemon: State,
    Path((project, id)): Path<(ProjectName, String)>,
    Body(edit): Body<Edit>,
) -> ApiResult<TaskDetail> {
    let id = task_id(&id)?;
    let board = daemon.services.board(&project).update(&Author::Operator, &id, edit).await?;
    record(&daemon, "update_task", &project, &id);
    detail(&daemon.services.scrubber, &board, &id)
}

async fn remove(daemon: State, Path((project, id)): Path<(ProjectName, String)>) -> ApiResult<()> {
    let id = task_id(&id)?;
    daemon.services.board(&project).delete(&id).await?;
    record(&daemon, "delete_task", &project, &id);
    Ok(Json(()))
}

fn task_id(text: &str) -> Result<TaskId, ApiError> {
    text.parse().map_err(ApiError::invalid)
}
