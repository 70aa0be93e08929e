//! A schedule in the store, sealed, since it holds a goal and what pages showed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tabherd_config::text::cut;
use tabherd_config::{RunId, ToolError};
use tabherd_protocol::api::runs::{NewRun, RunView, Status};
use tabherd_protocol::api::schedules::{LastRun, ScheduleRef, When};

use super::memory::{MAX_REPORT_BYTES, Memory};
use super::timing::Timing;
use crate::sealed::Sealed;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ScheduleRecord {
    pub order: NewRun,
    pub when: When,
    pub added: Timestamp,
    /// It stays in the past until the run that it calls for has ended, so downtime costs one late run.
    pub due: Option<Timestamp>,
    /// Why it is paused, if it is.
    pub paused: Option<String>,
    pub running: Option<RunId>,
    /// The newest run whose end has been counted. A newer one is under way, or ended just before a crash.
    pub counted: Option<RunId>,
    pub last: Option<LastRun>,
    pub failures: u32,
    pub memory: Memory,
}

fn key(ScheduleRef { name, serial }: &ScheduleRef) -> String {
    format!("schedule/{name}/{serial:016x}")
}

fn in_seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}

impl ScheduleRecord {
    pub async fn load(sealed: &Sealed, schedule: &ScheduleRef) -> Result<Option<Self>, ToolError> {
        sealed.get(&key(schedule)).await
    }

    pub async fn store(&self, sealed: &Sealed, schedule: &ScheduleRef) -> Result<(), ToolError> {
        sealed.put(&key(schedule), self).await
    }

    pub async fn delete(sealed: &Sealed, schedule: &ScheduleRef) -> Result<(), ToolError> {
        Ok(sealed.store.delete(&key(schedule)).await?)
    }

    /// Moves on to the first due time from now, and so skips those that have passed.
    pub fn advance(&mut self) {
        let now = Timestamp::now();
        match Timing::parse(&self.when) {
            // A clock that was set back must not bring a time again.
            _ if self.due.is_some_and(|due| due > now) => {}
            Ok(timing) => self.due = timing.next(self.added, now),
            // It has come to a machine that lacks its time zone.
            Err(error) => self.paused = Some(error.message),
        }
    }

    /// When it next starts a run by itself.
    pub fn next(&self) -> Option<Timestamp> {
        self.due.filter(|_| self.paused.is_none())
    }

    pub fn count_run(&mut self, run: &RunView) {
        let last = LastRun {
            id: Some(run.id),
            status: run.status,
            started: in_seconds(Timestamp::from_millisecond(run.started as i64).unwrap_or_default()),
            summary: cut(&run.summary, MAX_REPORT_BYTES).to_owned(),
            messages: run.messages.clone(),
            files: run.files.clone(),
        };
        self.memory.learn(run, &last);
        self.counted = Some(run.id);
        self.count(last);
    }

    pub fn count_refusal(&mut self, summary: String) {
        let (status, started) = (Status::Failed, in_seconds(Timestamp::now()));
        self.count(LastRun { id: None, status, started, summary, messages: Vec::new(), files: Vec::new() });
    }

    fn count(&mut self, last: LastRun) {
        match last.status {
            Status::Done => self.failures = 0,
            // That was the operator's doing.
            Status::Cancelled => {}
            _ => self.failures += 1,
        }
        self.last = Some(last);
    }
}
