//! Queries on a board: the state of each task, and which comes next.

use std::collections::HashSet;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, ToolError};

use super::document::{Board, Consent, Status, Task, TaskId};

/// In the order in which tasks are listed. Being archived is apart from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TaskState")]
#[display(rename_all = "snake_case")]
pub enum State {
    Claimed,
    Ready,
    NeedsApproval,
    Blocked,
    Denied,
    Done,
}

pub(super) fn no_such_task(id: &TaskId) -> ToolError {
    ErrorCode::NotFound.because(format!("This project's board has no task {id}."))
}

impl Board {
    fn find(&self, id: &TaskId) -> Option<&Task> {
        self.place_of(id).map(|at| &*self.tasks[at])
    }

    pub fn task(&self, id: &TaskId) -> Result<&Task, ToolError> {
        self.find(id).ok_or_else(|| no_such_task(id))
    }

    /// Oldest first.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().map(|task| &**task)
    }

    pub fn state(&self, task: &Task) -> State {
        match (task.status, task.consent()) {
            (Status::Done, _) => State::Done,
            (_, Some(Consent::Pending)) => State::NeedsApproval,
            (_, Some(Consent::Denied)) => State::Denied,
            _ if task.claimed_by.is_some() => State::Claimed,
            _ if self.waits_for(task).next().is_some() => State::Blocked,
            _ => State::Ready,
        }
    }

    /// Its dependencies that are not done. One that is archived, or not on the board at all, counts.
    pub fn waits_for<'t>(&'t self, task: &'t Task) -> impl Iterator<Item = &'t TaskId> {
        task.depends_on.iter().filter(|id| self.find(id).is_none_or(|other| other.status != Status::Done))
    }

    pub fn dependants(&self, of: &TaskId) -> Vec<&Task> {
        self.tasks().filter(|task| task.depends_on.contains(of)).collect()
    }

    /// The oldest of the ready tasks with the highest priority.
    pub fn next(&self) -> Option<&Task> {
        self.tasks().fold(None, |best: Option<&Task>, task| {
            let goes_before = best.is_none_or(|best| task.priority < best.priority);
            if goes_before && !task.archived && self.state(task) == State::Ready { Some(task) } else { best }
        })
    }

    /// Those that `is_wanted`, by state and then in the order of their turn. Done ones are newest first.
    pub fn listed(&self, is_wanted: impl Fn(State, &Task) -> bool) -> Vec<(State, &Task)> {
        let mut tasks: Vec<_> = self.tasks().map(|task| (self.state(task), task)).collect();
        tasks.retain(|(state, task)| is_wanted(*state, task));
        tasks.sort_by_key(|(state, task)| (*state, (*state != State::Done).then_some(task.priority)));
        let done = tasks.partition_point(|(state, _)| *state != State::Done);
        tasks[done..].reverse();
        tasks
    }

    /// Every task that `from` leads to, itself included, going only through those that `goes_on`.
    pub(super) fn reach(&self, from: &[TaskId], goes_on: impl Fn(&Task) -> bool) -> Vec<&Task> {
        let (mut reached, mut seen) = (Vec::new(), HashSet::new());
        let mut next: Vec<&TaskId> = from.iter().collect();
        while let Some(id) = next.pop() {
            if let Some(task) = self.find(id).filter(|task| goes_on(task) && seen.insert(id)) {
                reached.push(task);
                next.extend(&task.depends_on);
            }
        }
        reached
    }
}

impl Task {
    /// Whether its id is `text`, or its title or description holds it. `text` is in lower case.
    pub fn mentions(&self, text: &str) -> bool {
        text.is_empty()
            || self.id.to_string().eq_ignore_ascii_case(text)
            || [&self.title, &self.description].iter().any(|own| own.to_lowercase().contains(text))
    }
}
