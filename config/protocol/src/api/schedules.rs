//! Schedules: goals that the daemon runs again and again.

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, GateId, Grants, RunId, SavedName, ThreadId};

use super::runs::{NewRun, RunFile, Status};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSchedule {
    pub name: SavedName,
    pub when: When,
    pub order: NewRun,
    /// Without one, it gets a profile that is thrown away with it.
    #[serde(default)]
    pub agent: Option<AgentName>,
    #[serde(default)]
    pub grants: Grants,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`when` takes `every`, or `cron` with an optional `timezone`"
)]
#[schemars(rename = "ScheduleTimes")]
#[derive(Display)]
pub enum When {
    /// A duration, such as `6h`.
    #[display("every {every}")]
    Every { every: String },
    /// Without a zone, that of the daemon's machine when the schedule is added.
    #[display("{cron} ({})", timezone.as_deref().unwrap_or("local"))]
    Cron { cron: String, timezone: Option<String> },
}

/// What ties a thread to its schedule's record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScheduleRef {
    pub name: SavedName,
    /// A random number, so that a schedule shares no record with an earlier one of its name.
    pub serial: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum ScheduleState {
    Idle,
    Running,
    /// For a person.
    Waiting,
    /// A switch is off, the settings are broken or its thread is stopped. It goes on once that is over.
    Held,
    /// Until it is resumed.
    Paused,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleView {
    pub name: SavedName,
    pub agent: AgentName,
    /// The thread that its runs work in, which has its grants, allowances and files.
    pub thread: ThreadId,
    /// The start of it, on one line.
    pub goal: String,
    pub when: When,
    pub state: ScheduleState,
    /// Why it is paused or held.
    pub reason: Option<String>,
    /// `None` while it is paused.
    #[schemars(extend("format" = "date-time"))]
    pub next: Option<String>,
    /// The run that is under way.
    pub run: Option<RunId>,
    /// What that run waits at.
    pub approval: Option<GateId>,
    pub last: Option<LastRun>,
    /// How many runs in a row have failed.
    pub failures: u32,
    /// What its model has written down for later runs.
    pub notes: Vec<String>,
}

/// A schedule's latest run that has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastRun {
    /// `None` if it could not start.
    pub id: Option<RunId>,
    pub status: Status,
    #[schemars(extend("format" = "date-time"))]
    pub started: String,
    /// The start of its report.
    pub summary: String,
    pub messages: Vec<String>,
    pub files: Vec<RunFile>,
}
