//! A thread's or a run's steps as a test.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, ThreadId};

/// A thread whose steps can be exported.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Exportable {
    pub id: ThreadId,
    pub agent: AgentName,
    pub steps: usize,
    /// The page that its last step ended on, without the query.
    pub page: String,
    /// When it took its first step, in milliseconds since 1970.
    pub started: u64,
    pub has_ended: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewExport {
    /// The test's name. By default a run's goal, or the thread's agent.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Export {
    /// A scenario file for `tabherd farm`.
    pub farm: String,
    /// A file for Playwright Test.
    pub playwright: String,
    /// The environment variables from which both take the secrets that were typed.
    pub variables: Vec<String>,
    /// What the test does not repeat. Each is a comment in it.
    pub left_out: Vec<String>,
}
