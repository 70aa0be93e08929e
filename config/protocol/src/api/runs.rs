//! What a run is asked to do, and what others see of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Formatter};
use std::ops::AddAssign;
use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tabherd_config::text::{excerpt, percent_encoded};
use tabherd_config::{
    AgentName, Capability, ErrorCode, Origin, RunId, SavedName, Scrubber, SitePattern, ThreadId,
};

pub const DEFAULT_STEPS: u32 = 24;
pub const MAX_STEPS: u32 = 100;

/// A run's request, from a tool, the HTTP APIs or the command line.
// What is not set is not sent, so that a node of an earlier release takes the rest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["goal"]))]
pub struct NewRun {
    pub goal: String,
    /// Opened before the first step.
    pub url: Option<String>,
    /// A name under `[models]`.
    pub model: Option<String>,
    pub max_steps: Option<u32>,
    /// Adds an animated recording to the evidence.
    pub record: bool,
    /// No person is there, so a gate fails the run at once.
    pub unattended: bool,
    /// Without it a model works in the owner's own tabs, and leaves them open. A coding agent needs a
    /// token, and so always gets a child thread.
    pub child: Option<Narrowing>,
    /// A JSON Schema that the result must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// Each fills `${NAME}` in the goal and the start address.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub vars: BTreeMap<String, String>,
    /// The project's saved flow to replay. If there is none, the run is saved under this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<String>,
    /// Fails where the flow would need a model.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_model: bool,
    /// Works the goal out anew, and replaces the flow.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub relearn: bool,
    /// Names of the owner's files, which the run may read and upload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Its gates wait for `approvals.unattended_timeout`, also across a restart.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wait_for_approvals: bool,
    /// What a schedule's earlier runs have left, which the model is told after the goal. Only a schedule sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub memory: Option<String>,
}

/// What a child gets of its parent's grants.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Narrowing {
    /// Left out: all but those that delegate.
    pub can: Option<BTreeSet<Capability>>,
    /// Left out: all, the trusted ones included.
    pub sites: Option<Vec<SitePattern>>,
}

impl Narrowing {
    /// What `browser_use` gives its child.
    pub fn browser() -> Self {
        Self { can: Some([Capability::Browser].into()), sites: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RunStatus")]
#[display(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    /// For a person.
    Waiting,
    Done,
    Failed,
    StepLimit,
    TimedOut,
    Cancelled,
}

impl Status {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }

    pub fn is_at_a_limit(self) -> bool {
        matches!(self, Self::StepLimit | Self::TimedOut)
    }
}

/// Its text is scrubbed, but comes from models and pages.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    pub id: RunId,
    pub agent: AgentName,
    /// The thread that started it.
    pub owner: ThreadId,
    /// The thread whose tabs it works in: a child of the owner, or the owner itself.
    pub thread: ThreadId,
    /// The run that the owner works for.
    pub parent: Option<RunId>,
    /// The schedule that started it.
    #[serde(default)]
    pub schedule: Option<SavedName>,
    /// The start of it, on one line.
    pub goal: String,
    pub model: String,
    pub status: Status,
    /// A model's turns, or a coding agent's tool calls.
    pub steps: u32,
    pub max_steps: u32,
    /// All that the provider counted.
    pub tokens: u64,
    #[serde(default)]
    pub usage: Usage,
    /// The model's report once it is over; until then, what the model last said.
    pub summary: String,
    /// What a run that is `done` found, which fits its schema.
    #[serde(default)]
    pub result: Option<Arc<Value>>,
    #[serde(default)]
    pub vars: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow: Option<FlowReport>,
    /// What it downloaded and saved.
    #[serde(default)]
    pub files: Vec<RunFile>,
    /// What its model has kept with `note`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What it has told the person.
    #[serde(default)]
    pub messages: Vec<String>,
    /// The last address.
    pub url: Option<String>,
    pub sites: Vec<Origin>,
    /// A JPEG of the last page.
    pub screenshot: Option<PathBuf>,
    /// A GIF.
    pub recording: Option<PathBuf>,
    /// It is at a limit and still has its tabs.
    pub can_continue: bool,
    /// It was unattended, and failed because it met a gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended_at_gate: bool,
    /// Milliseconds since 1970.
    pub started: u64,
    /// When it last ended, likewise. A run that is resumed keeps this until it ends again.
    #[serde(default)]
    pub ended: Option<u64>,
}

impl RunView {
    /// Whether it is not over, and `thread` has started it or works in it.
    pub fn is_under_way_for(&self, thread: ThreadId) -> bool {
        !self.status.is_over() && [self.owner, self.thread].contains(&thread)
    }

    pub fn is_closed(&self) -> bool {
        self.status.is_over() && !self.can_continue
    }
}

/// What became of a run's flow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FlowReport {
    pub name: String,
    pub status: FlowStatus,
    /// The run may have changed something, so making it again could do that twice.
    pub acted: bool,
    /// Where the model was needed, what was mended, or why nothing was saved.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum FlowStatus {
    /// The model is working the goal out.
    Learning,
    Saved,
    NotSaved,
    Replayed,
    /// It was replayed, and its file has been changed to suit the site.
    Mended,
}

impl FlowStatus {
    pub fn is_replay(self) -> bool {
        matches!(self, Self::Replayed | Self::Mended)
    }
}

/// A model's tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[display("{input_tokens} input ({cached_tokens} cached), {output_tokens} output")]
pub struct Usage {
    /// With the cached ones.
    pub input_tokens: u64,
    /// With those of its reasoning.
    pub output_tokens: u64,
    /// The input that the provider read from its cache.
    pub cached_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
    }
}

/// One of a thread's files, such as a run has left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunFile {
    pub name: String,
    /// Where the thread's token fetches it, relative to the daemon's address.
    pub url: String,
    /// On the machine that made it.
    pub path: PathBuf,
}

impl RunFile {
    pub const MAX_BYTES: u64 = 100 << 20;

    pub fn at(path: PathBuf) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { url: Self::url_of(&name), name, path }
    }

    pub fn url_of(name: &str) -> String {
        format!("/v1/files/{}", percent_encoded(name))
    }
}

/// One tool call that has ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunAction")]
pub struct Action {
    /// Which step it belongs to. Opening the start address is step 0.
    pub step: u32,
    /// The call in plain words, which never hold what was typed.
    pub words: String,
    /// `None` if it worked.
    pub error: Option<ErrorCode>,
    /// Why a grant, a rule or a person refused it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// This and the rest are empty for a coding agent's calls.
    pub tool: String,
    /// Scrubbed of saved secrets.
    pub arguments: Map<String, Value>,
    /// What each ref among the arguments named, those in a batch's steps included.
    pub elements: Vec<Element>,
}

impl Action {
    pub fn redact(&mut self, secrets: &Scrubber) {
        let elements = self.elements.iter_mut();
        let lines = elements
            .flat_map(|it| it.within.iter_mut().chain(&mut it.among).chain([&mut it.name, &mut it.line]));
        lines.chain(&mut self.refusal).chain([&mut self.words]).for_each(|text| secrets.scrub_in_place(text));
        self.arguments.values_mut().for_each(|value| *value = secrets.scrub_json(value.take()));
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.step, excerpt(&self.words, 120))?;
        self.error.iter().try_for_each(|code| write!(f, " ({code})"))
    }
}

/// An element as the model was last shown it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Element {
    pub r#ref: String,
    pub role: String,
    /// Empty if it has none.
    pub name: String,
    /// Its whole line of the page view, without the indent.
    pub line: String,
    /// The line that it stands under, such as its row's.
    pub within: Option<String>,
    /// The views of its page, if they show others of its role and name that it must be told from.
    #[serde(default)]
    pub among: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunProgress")]
pub struct Progress {
    pub run: RunView,
    pub actions: Vec<Action>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Start {
    pub thread: ThreadId,
    pub order: NewRun,
}

/// What the follower knows.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Follow {
    /// How many actions it has had.
    pub seen: usize,
    /// If given, a change from this is news too.
    pub status: Option<Status>,
}

impl Follow {
    /// Whether the run has done more than this, or is over.
    pub fn is_behind(&self, Progress { run, actions }: &Progress) -> bool {
        actions.len() > self.seen || run.status.is_over() || self.status.is_some_and(|it| it != run.status)
    }
}
