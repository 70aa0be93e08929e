//! The request that makes a thread, and the token that it gives.

use std::time::Duration;

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};
use tabherd_config::{AgentName, Grants, ProcessLock, SitePattern, ThreadId};

use super::schedules::ScheduleRef;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewThread {
    /// Without one, the thread gets a profile that is thrown away with it.
    pub agent: Option<AgentName>,
    pub grants: Grants,
    pub expires_in: Option<Duration>,
    /// Without one, the token is for an outside client.
    pub holder: Option<ProcessLock>,
    /// In a cluster, it waits its turn for a node with room. For work that no one is watching start.
    pub queued: bool,
    /// It uses the saved logins of `grants.profile_from`. Only for a thread with a `holder`, as the farm's are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub borrows_logins: bool,
    /// Its token may also make tokens and logins for its project, within its own grants.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub project_key: bool,
    /// The project key that asked for it, which it is revoked with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<ThreadId>,
    /// The thread whose count of `allow_times` it spends from, in place of a count of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spends_from: Option<ThreadId>,
    /// Its granted and trusted sites count only inside these patterns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fence: Option<Vec<SitePattern>>,
    /// Only the daemon sets this, for the thread that keeps a schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub schedule: Option<ScheduleRef>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Credential {
    pub id: ThreadId,
    #[serde(serialize_with = "shown_once")]
    #[schemars(with = "String")]
    pub token: SecretString,
    /// The MCP address.
    pub url: String,
}

fn shown_once<S: Serializer>(token: &SecretString, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(token.expose_secret())
}
