//! A task as its board holds it. Each change copies, compares and writes the whole board, so a task
//! that stays the same is shared between the versions, together with its text in the file.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::document::Task;

#[derive(Debug, Clone)]
pub struct SharedTask(Arc<(Task, OnceLock<Box<RawValue>>)>);

impl SharedTask {
    pub(super) fn edit(&mut self) -> &mut Task {
        let (task, text) = Arc::make_mut(&mut self.0);
        text.take();
        task
    }
}

impl From<Task> for SharedTask {
    fn from(task: Task) -> Self {
        Self(Arc::new((task, OnceLock::new())))
    }
}

impl Deref for SharedTask {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.0.0
    }
}

impl PartialEq for SharedTask {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Serialize for SharedTask {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Indented for its place in the list. No string in JSON holds a line break.
        let text = || RawValue::from_string(serde_json::to_string_pretty(&**self)?.replace('\n', "\n    "));
        self.0.1.get_or_init(|| text().expect("a task's keys are text")).serialize(serializer)
    }
}
