//! The task board of each project.
//!
//! It has no actor, since it has no state of its own: each operation is one change of `tasks.json`,
//! made against the version that was read. So a claim is one thread's alone, whoever else writes.

mod document;
mod entry;
mod gates;
mod rules;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use tabherd_config::{Capability, ProjectName, ToolError};
use tabherd_providers::project_files::Growth;

pub use self::document::{Board, Comment, Consent, Priority, Status, Task, TaskGate, TaskId, Worker};
pub(crate) use self::gates::resend_owed;
pub use self::gates::{POLL_INTERVAL, wait};
pub(super) use self::gates::{decide, open_on_all_boards};
pub use self::rules::{Author, Edit};
pub use self::survey::State;
use crate::Services;
use crate::caller::{Caller, ThreadRecord};

impl From<&Caller> for Worker {
    fn from(caller: &Caller) -> Self {
        Self { agent: caller.agent.clone(), thread: caller.id }
    }
}

/// One project's `tasks.json`.
#[derive(Clone, Copy)]
pub struct BoardFile<'a> {
    pub(super) services: &'a Services,
    pub(super) project: &'a ProjectName,
}

impl BoardFile<'_> {
    /// The board as it is now, with no claim of an ended thread, and an id for each gate.
    pub async fn read(self) -> Result<Arc<Board>, ToolError> {
        self.reconcile().await?;
        Ok(self.services.project_files.read(self.project).await?)
    }

    pub async fn create(self, by: &Author, mut edit: Edit) -> Result<(Arc<Board>, TaskId), ToolError> {
        edit.scrub(&self.services.scrubber);
        self.change(Growth::Adds, |board| board.create(by, &edit)).await
    }

    pub async fn update(self, by: &Author, id: &TaskId, mut edit: Edit) -> Result<Arc<Board>, ToolError> {
        edit.scrub(&self.services.scrubber);
        let growth = if edit.adds_text() { Growth::Adds } else { Growth::Slight };
        Ok(self.change(growth, |board| board.update(by, id, &edit)).await?.0)
    }

    /// Claims the next ready task, if there is one.
    pub async fn claim(self, worker: &Worker) -> Result<(Arc<Board>, Option<TaskId>), ToolError> {
        self.change(Growth::Slight, |board| board.claim(worker)).await
    }

    /// For the operator alone.
    pub async fn delete(self, id: &TaskId) -> Result<(), ToolError> {
        self.change(Growth::Slight, |board| board.delete(id)).await.map(drop)
    }

    /// Gives the board as `edit` left it. A later failure, or a later change by someone else, must not
    /// make the reply deny what was stored.
    async fn change<T>(
        self,
        growth: Growth,
        edit: impl Fn(&mut Board) -> Result<T, ToolError> + Send + Sync,
    ) -> Result<(Arc<Board>, T), ToolError> {
        let before = self.read().await?;
        let (board, result) = self.services.project_files.revise(self.project, growth, edit).await?;
        gates::report_withdrawn(self, &before, &board);
        if board.tasks.iter().any(|task| task.is_asking() && task.gate_id().is_none())
            && let Ok(with_gate) = self.read().await
        {
            return Ok((with_gate, result));
        }
        Ok((board, result))
    }

    /// Releases the claims of ended threads, and opens the gates that have no id yet.
    async fn reconcile(self) -> Result<(), ToolError> {
        let files = &self.services.project_files;
        let board = files.read::<Board>(self.project).await?;
        let mut ended = HashSet::new();
        for worker in board.tasks.iter().filter_map(|task| task.claimed_by.as_ref()).collect::<HashSet<_>>() {
            if has_ended(self.services, worker).await? {
                ended.insert(worker.clone());
            }
        }
        if !ended.is_empty() {
            let release = |board: &mut Board| {
                board.release(&ended);
                Ok(())
            };
            files.change(self.project, release).await?;
        }
        gates::open(self, &board).await
    }
}

/// Whether a claim's thread has ended. The store is asked too, since it knows other nodes' threads.
async fn has_ended(services: &Services, worker: &Worker) -> Result<bool, ToolError> {
    if let Some(caller) = services.threads.get(worker.thread) {
        return Ok(caller.agent != worker.agent);
    }
    let Some(ThreadRecord { info, token, .. }) = services.records.get(worker.thread).await? else {
        return Ok(true);
    };
    Ok(token.is_none()
        || info.agent != worker.agent
        || info.expires.is_some_and(|end| end <= SystemTime::now()))
}

/// Writes down that an ended thread's claims are released. If that fails, the board's next use does it.
pub(crate) async fn forget(services: &Services, caller: &Caller) {
    if caller.grants.can.contains(&Capability::Tasks)
        && let Err(error) = services.board(&caller.grants.project).reconcile().await
    {
        tracing::debug!(thread = %caller.id, reason = error.message, "claims stay on the board for now");
    }
}
