//! The addresses that are told of approvals and runs.

use derive_more::Display;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
pub enum EventType {
    #[serde(rename = "approval.opened")]
    #[display("approval.opened")]
    ApprovalOpened,
    #[serde(rename = "approval.closed")]
    #[display("approval.closed")]
    ApprovalClosed,
    #[serde(rename = "run.finished")]
    #[display("run.finished")]
    RunFinished,
    #[serde(rename = "run.message")]
    #[display("run.message")]
    RunMessage,
}

/// Every key has a default, so that `settings set` can fill the table one key at a time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct WebhookSettings {
    #[serde(deserialize_with = "super::delegation::base_url")]
    pub url: Option<Url>,
    /// The name of the saved key, or of the variable, that holds the signing secret.
    #[serde(deserialize_with = "super::delegation::variable")]
    pub secret_env: Option<String>,
    /// Left out, all.
    pub types: Option<Vec<EventType>>,
}

impl WebhookSettings {
    pub fn wants(&self, event: EventType) -> bool {
        self.url.is_some() && self.types.as_ref().is_none_or(|types| types.contains(&event))
    }
}
