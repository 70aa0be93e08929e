//! What a browser remembers for an agent, in the shape of Playwright's storage-state files.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cookie {
    pub name: String,
    pub value: String,
    pub domain: String,
    #[serde(default = "root_path")]
    pub path: String,
    /// Seconds since 1970, or -1 for a session cookie.
    #[serde(default = "session")]
    pub expires: f64,
    #[serde(default)]
    pub http_only: bool,
    #[serde(default)]
    pub secure: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_site: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition_key: Option<Value>,
}

fn root_path() -> String {
    "/".to_owned()
}

fn session() -> f64 {
    -1.0
}

/// One item of local or session storage.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub value: String,
}

/// What one origin has stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OriginStorage {
    #[serde(rename = "localStorage")]
    pub local: Vec<Entry>,
    /// Only the page script looks inside these.
    #[serde(rename = "indexedDB", skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<Value>,
}

impl OriginStorage {
    pub fn is_empty(&self) -> bool {
        self.local.is_empty() && self.databases.is_empty()
    }
}

impl Cookie {
    pub fn is_well_formed(&self) -> bool {
        url::Host::parse(self.domain.trim_start_matches('.')).is_ok()
            && !self.name.contains('=')
            && ![&self.name, &self.value]
                .iter()
                .any(|text| text.contains(|c: char| c.is_control() || c == ';'))
            && self.path.starts_with('/')
            && matches!(self.same_site.as_deref(), None | Some("Strict" | "Lax" | "None"))
    }

    pub fn replaces(&self, other: &Self) -> bool {
        (&self.name, &self.domain, &self.path, &self.partition_key)
            == (&other.name, &other.domain, &other.path, &other.partition_key)
    }
}
