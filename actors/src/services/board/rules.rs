//! What may be done to a board, as pure functions. After an error the board is thrown away.

use std::collections::HashSet;
use std::fmt;
use std::time::SystemTime;

use derive_more::Display;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_config::{ErrorCode, Scrubber, ToolError, invalid};

use super::document::{Board, Comment, Consent, Priority, Status, Task, TaskGate, TaskId, Worker};
use super::entry::SharedTask;
use super::survey::no_such_task;

const MAX_TITLE_BYTES: usize = 500;
const MAX_TEXT_BYTES: usize = 10_000;
const MAX_DEPENDENCIES: usize = 200;
const MAX_COMMENTS: usize = 1000;
/// History lines kept besides the first. Claiming and letting go in a loop must not fill the file.
const MAX_HISTORY: usize = 200;
/// Open gates on one board. The console is sent all of them again and again.
const MAX_OPEN_GATES: usize = 500;

/// Who changes a board.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
pub enum Author {
    Thread(Worker),
    #[display("operator")]
    Operator,
}

impl Author {
    fn worker(&self) -> Option<&Worker> {
        match self {
            Self::Thread(worker) => Some(worker),
            Self::Operator => None,
        }
    }
}

/// What is left out stays as it is.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Edit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub priority: Option<Priority>,
    pub depends_on: Option<Vec<TaskId>>,
    pub needs_approval: Option<bool>,
    pub status: Option<Status>,
    pub archived: Option<bool>,
    pub comment: Option<String>,
}

impl Edit {
    pub(super) fn scrub(&mut self, scrubber: &Scrubber) {
        for text in [&mut self.title, &mut self.description, &mut self.comment].into_iter().flatten() {
            scrubber.scrub_in_place(text);
        }
    }

    pub(super) fn adds_text(&self) -> bool {
        self.title.is_some() || self.description.is_some() || self.comment.is_some()
    }
}

fn bounded(name: &str, text: &str, limit: usize) -> Result<String, ToolError> {
    match text.trim() {
        "" if name != "description" => Err(invalid(format!("The {name} is empty."))),
        text if text.len() > limit => Err(invalid(format!("A {name} has at most {limit} bytes."))),
        text => Ok(text.to_owned()),
    }
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

impl Task {
    pub(super) fn record(&mut self, by: impl fmt::Display, what: impl fmt::Display) {
        if self.history.len() > MAX_HISTORY {
            self.history.remove(1);
        }
        self.history.push(format!("{} {by} {what}", now()));
    }

    /// What a yes is given to.
    pub(super) fn terms(&self) -> (&str, &str, &[TaskId]) {
        (&self.title, &self.description, &self.depends_on)
    }

    fn write(&mut self, edit: &Edit) -> Result<(), ToolError> {
        if let Some(title) = &edit.title {
            self.title = bounded("title", title, MAX_TITLE_BYTES)?;
        }
        if let Some(description) = &edit.description {
            self.description = bounded("description", description, MAX_TEXT_BYTES)?;
        }
        if let Some(ids) = &edit.depends_on {
            let ids: Vec<_> = ids.iter().unique().cloned().collect();
            // The same ids in other letter case leave a gate's question as it is.
            if ids != self.depends_on {
                self.depends_on = ids;
            }
            if self.depends_on.len() > MAX_DEPENDENCIES {
                return Err(invalid(format!("A task has at most {MAX_DEPENDENCIES} dependencies.")));
            }
        }
        self.priority = edit.priority.unwrap_or(self.priority);
        self.status = edit.status.unwrap_or(self.status);
        self.archived = edit.archived.unwrap_or(self.archived);
        self.needs_approval = edit.needs_approval.unwrap_or(self.needs_approval);
        Ok(())
    }

    fn record_changes(&mut self, old: &Self, by: &Author) {
        let fields = [
            ("title", self.title != old.title),
            ("description", self.description != old.description),
            ("priority", self.priority != old.priority),
            ("dependencies", self.depends_on != old.depends_on),
        ];
        let fields = fields.into_iter().filter_map(|(name, changed)| changed.then_some(name)).join(", ");
        let is_done = self.status == Status::Done;
        for (happened, what) in [
            (!fields.is_empty(), &*format!("changed its {fields}")),
            (self.status != old.status, if is_done { "finished it" } else { "opened it again" }),
            (old.claimed_by.is_some() && self.claimed_by.is_none() && !is_done, "released it"),
            (self.archived != old.archived, if self.archived { "archived it" } else { "restored it" }),
            (old.needs_approval && !self.needs_approval, "removed its gate"),
        ] {
            if happened {
                self.record(by, what);
            }
        }
    }
}

impl Board {
    pub(super) fn task_mut(&mut self, id: &TaskId) -> Result<&mut Task, ToolError> {
        let at = self.place_of(id).ok_or_else(|| no_such_task(id))?;
        Ok(self.tasks[at].edit())
    }

    pub(super) fn create(&mut self, by: &Author, edit: &Edit) -> Result<TaskId, ToolError> {
        let mut task = Task { id: self.new_id(), ..Task::default() };
        task.write(&Edit { title: Some(edit.title.clone().unwrap_or_default()), ..edit.clone() })?;
        task.record(by, "created it");
        // What is checked and asked is then the same as for a task that gains these.
        let (depends_on, needs_approval) = (std::mem::take(&mut task.depends_on), task.needs_approval);
        let old = Task { needs_approval: false, ..task.clone() };
        let new = self.validated(by, &old, Task { depends_on, needs_approval, ..task }, edit)?;
        let id = new.id.clone();
        self.add(new);
        Ok(id)
    }

    pub(super) fn update(&mut self, by: &Author, id: &TaskId, edit: &Edit) -> Result<(), ToolError> {
        let old = self.task_mut(id)?.clone();
        let mut new = old.clone();
        new.write(edit)?;
        if edit.status.is_some() || new.archived {
            let is_let_go = new.status == Status::Open && !new.archived;
            let holder = new.claimed_by.take().filter(|holder| by.worker().is_some_and(|me| me != holder));
            if let Some(holder) = holder.filter(|_| is_let_go) {
                let fact = format!("{id} is claimed by {holder}, and only that thread can release it");
                return Err(ErrorCode::NotAllowed.because(format!("{fact}. Nothing was changed.")));
            }
        }
        new.record_changes(&old, by);
        *self.task_mut(id)? = self.validated(by, &old, new, edit)?;
        Ok(())
    }

    /// `new` with its comment and its gate, if it may follow `old`.
    fn validated(&self, by: &Author, old: &Task, mut new: Task, edit: &Edit) -> Result<Task, ToolError> {
        if let Some(text) = &edit.comment {
            if new.comments.len() >= MAX_COMMENTS {
                return Err(invalid(format!("A task has at most {MAX_COMMENTS} comments.")));
            }
            let text = bounded("comment", text, MAX_TEXT_BYTES)?;
            new.comments.push(Comment { at: now(), by: by.to_string(), text });
        }
        let is_new_question = !old.needs_approval
            || old.status == Status::Done
            || old.terms() != new.terms()
            || (edit.needs_approval == Some(true) && old.consent() == Some(Consent::Denied));
        if !new.needs_approval {
            new.approval = None;
        } else if is_new_question && (new.status == Status::Open || old.status == Status::Open) {
            if !old.is_asking() && self.tasks.iter().filter(|task| task.is_asking()).count() >= MAX_OPEN_GATES
            {
                let fact = format!("{MAX_OPEN_GATES} tasks of this board already wait for a person");
                return Err(ErrorCode::Busy.because(format!("{fact}. Retry when one is answered.")));
            }
            new.approval = Some(Box::new(TaskGate { asked_by: by.worker().cloned(), ..TaskGate::default() }));
            new.record(by, "asked for approval");
        } else if !old.needs_approval {
            return Err(invalid(format!("{} is done, so there is nothing left to approve.", new.id)));
        }
        check_dependencies(self, old, &new)?;
        if *by != Author::Operator {
            check_gates(self, old, &new)?;
        }
        Ok(new)
    }

    pub(super) fn claim(&mut self, worker: &Worker) -> Result<Option<TaskId>, ToolError> {
        let Some(id) = self.next().map(|task| task.id.clone()) else { return Ok(None) };
        let task = self.task_mut(&id)?;
        task.claimed_by = Some(worker.clone());
        task.record(worker, "claimed it");
        Ok(Some(id))
    }

    pub(super) fn release(&mut self, ended: &HashSet<Worker>) {
        for task in &mut self.tasks {
            if let Some(worker) = task.claimed_by.as_ref().filter(|worker| ended.contains(worker)).cloned() {
                let task = task.edit();
                task.claimed_by = None;
                task.record(worker, "ended, which released it");
            }
        }
    }

    /// What depended on it no longer does.
    pub(super) fn delete(&mut self, id: &TaskId) -> Result<(), ToolError> {
        if !self.task_mut(id)?.archived {
            return Err(invalid(format!("Only an archived task can be deleted, and {id} is not archived.")));
        }
        self.remove(id);
        for task in self.tasks.iter_mut().filter(|task| task.depends_on.contains(id)).map(SharedTask::edit) {
            task.depends_on.retain(|other| other != id);
            task.record(Author::Operator, format_args!("deleted {id}, on which it depended"));
        }
        Ok(())
    }
}

fn check_dependencies(board: &Board, old: &Task, new: &Task) -> Result<(), ToolError> {
    let id = &new.id;
    let added: Vec<_> =
        new.depends_on.iter().filter(|other| !old.depends_on.contains(other)).cloned().collect();
    for other in &added {
        if other == id {
            return Err(invalid(format!("{id} cannot depend on itself.")));
        }
        board.task(other).map_err(|error| error.code.because(format!("`depends_on`: {}", error.message)))?;
    }
    match board.reach(&added, |task| task.id != *id).into_iter().find(|task| task.depends_on.contains(id)) {
        Some(back) => Err(invalid(format!(
            "That would make a cycle: {id} would wait for {0}, and {0} depends on {id}. Nothing was changed.",
            back.id
        ))),
        None => Ok(()),
    }
}

/// No tool removes a gate, finishes a task past one, or takes a task out from behind one.
fn check_gates(board: &Board, old: &Task, new: &Task) -> Result<(), ToolError> {
    let refuse = |fact: String| Err(ErrorCode::NotAllowed.because(format!("{fact}. Nothing was changed.")));
    let id = &new.id;
    if old.needs_approval && !new.needs_approval {
        return refuse(format!("Only a person can remove the gate of {id}"));
    }
    let finishes = old.status == Status::Open && new.status == Status::Done;
    if finishes && new.consent().is_some_and(|consent| consent != Consent::Allowed) {
        return refuse(format!("{id} cannot be done before a person has allowed it as it now reads"));
    }
    let left: Vec<_> = match finishes {
        true => old.depends_on.iter().chain(&new.depends_on).cloned().collect(),
        false => old.depends_on.iter().filter(|other| !new.depends_on.contains(other)).cloned().collect(),
    };
    match board.reach(&left, |task| task.status == Status::Open).into_iter().find(|task| task.is_held()) {
        Some(held) => refuse(format!("{id} waits behind {}, which a person has not allowed", held.id)),
        None => Ok(()),
    }
}
