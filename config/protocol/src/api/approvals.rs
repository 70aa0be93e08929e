//! Open gates, which the operator knows as approvals.

use std::path::PathBuf;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, Effect, GateId, Grants, Origin, RunId, SavedName, TabId, ThreadId};

/// What a person is asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum GateKind {
    /// Opening or using a site that was not granted.
    Site,
    /// Typing or choosing under `--ask-always`.
    Input,
    /// A consequential action.
    Action,
    /// A write that a page is waiting to send.
    Request,
    Login,
    Upload,
    /// Keeping a download from a site that was not granted.
    Download,
    Handoff,
    /// Connecting to a person's browser, or borrowing one of their tabs.
    Connect,
    /// Adding a database connection, or writing on one.
    Database,
    /// A request that an agent sends itself.
    Http,
    /// Keeping a value that an agent gave as a secret variable.
    Secret,
    /// Using an app on the desktop, or a consequential control in one.
    Computer,
    /// Starting a task on the board.
    Task,
    /// A run's question. The note of a yes is the answer.
    Question,
}

impl GateKind {
    /// Whether a yes also trusts the origin for that agent.
    pub fn trusts_site(self) -> bool {
        self == Self::Site
    }
}

/// An open gate, as the operator sees it. Its text is scrubbed and safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GateView {
    pub id: GateId,
    pub kind: GateKind,
    /// The kind of change. It is `other` for a gate that is about none.
    #[serde(default)]
    pub effect: Effect,
    /// Whether a yes may have `for`, and so allow more of the same.
    #[serde(default)]
    pub repeatable: bool,
    pub agent: AgentName,
    pub thread: ThreadId,
    pub tab: Option<TabId>,
    /// The delegated task that asks.
    pub task: Option<GateTask>,
    /// Why the agent says that it asks. Nothing checks these words.
    pub reason: Option<String>,
    pub url: String,
    /// What it asks about, without anything that was typed.
    #[serde(default)]
    pub subject: String,
    pub summary: String,
    /// The summary without its `form`, and without the `values` if it has them all.
    #[serde(default)]
    pub headline: String,
    /// What the summary says of how and where a form is sent.
    pub form: Option<String>,
    /// Whether the summary ends with all the `values`.
    #[serde(default)]
    pub summary_has_values: bool,
    /// The names and values of all that would be sent, each up to 32 KiB.
    #[serde(default)]
    pub values: Vec<[String; 2]>,
    /// The fields that the agent changed.
    #[serde(default)]
    pub changes: Vec<FieldChange>,
    /// A JPEG file that is there while the gate is open.
    pub picture: Option<PathBuf>,
    /// The request's shape, which `--reads-only` would vouch for, where it applies.
    pub reads_only: Option<String>,
    /// When silence becomes a no, in RFC 3339. For a task it never does.
    #[schemars(extend("format" = "date-time"))]
    pub expires: Option<String>,
}

/// A field that an agent changed. A secret's values are masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FieldChange {
    pub name: String,
    /// What it held before the agent's first input. Empty also if that is not known.
    pub old: String,
    pub new: String,
}

/// The delegated run that a gate belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GateTask {
    pub id: RunId,
    pub goal: String,
    /// The schedule that started it.
    #[serde(default)]
    pub schedule: Option<SavedName>,
}

/// A yes with `for`, which allows the same control and requests for one thread and site.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AllowanceView {
    /// That of the gate which made it.
    pub id: GateId,
    pub agent: AgentName,
    pub thread: ThreadId,
    /// A stricter one asks again.
    pub effect: Effect,
    pub site: String,
    /// What the gate asked about.
    pub subject: String,
    /// The shapes of the requests that it allows.
    pub shapes: Vec<String>,
    /// How many more times it allows that, if it has a count.
    pub left: Option<u32>,
    #[schemars(extend("format" = "date-time"))]
    pub expires: String,
}

impl GateView {
    /// Why work ends at this gate when no one attends it, and the grant that would avoid it.
    pub fn unattended(&self, grants: &Grants) -> String {
        let site = Origin::of_address(&self.url).map_or("SITE".to_owned(), |origin| origin.to_string());
        let remedy = match self.kind {
            GateKind::Site | GateKind::Download => {
                format!("--site {site} would allow it, or --test-site for a system under test")
            }
            GateKind::Input if grants.ask_always => "It would not ask without --ask-always".to_owned(),
            GateKind::Login => "A login that is saved with --no-ask would not ask".to_owned(),
            GateKind::Question => "--wait-for-approvals would wait for an answer".to_owned(),
            GateKind::Handoff => "No grant avoids that; a saved login may".to_owned(),
            GateKind::Database | GateKind::Secret | GateKind::Computer => "No grant avoids that".to_owned(),
            _ if self.effect.can_be_granted() && !grants.allow.contains(&self.effect) => format!(
                "With --site {site}, --allow {} would allow it; so would --test-site {site}, for a system under test",
                self.effect
            ),
            _ => format!("If that is a system under test, --test-site {site} would allow it"),
        };
        let summary = self.summary.trim_end_matches('.');
        format!("It needs a person's approval, and no one is there to ask: {summary}. {remedy}.")
    }
}
