//! The types of the operator's API that its clients share with the daemon.

pub mod approvals;
pub mod exports;
pub mod nodes;
pub mod runs;
pub mod schedules;
pub mod threads;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The body of every refusal.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub error: String,
    /// The same in a person's words, where `error` names commands, flags or a parser's terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Health {
    pub status: String,
    pub pid: u32,
}
