//! What a browser remembers for an agent, in the shape of Playwright's storage-state files.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The browser's quota for an origin's local storage, in UTF-16 units of names and values.
pub const MAX_LOCAL_STORAGE_UNITS: usize = 5 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "StorageItem")]
pub struct Entry {
    pub name: String,
    pub value: String,
}

/// What one origin has stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OriginStorage {
    #[serde(rename = "localStorage")]
    pub local: Vec<Entry>,
    #[serde(rename = "indexedDB", skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<Database>,
    #[serde(skip_serializing_if = "Missing::is_empty")]
    pub missing: Missing,
}

/// One IndexedDB database.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Database {
    #[serde(default)]
    pub name: String,
    /// Only the page script looks inside these.
    #[serde(flatten)]
    pub contents: Map<String, Value>,
}

/// The names of what the browser has and a copy lacks: it changed and has not been read, or is too large.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Missing {
    pub items: BTreeSet<String>,
    pub databases: BTreeSet<String>,
    /// How many entries its origin private file system has, none of which is saved.
    pub files: usize,
}

impl Missing {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.databases.is_empty() && self.files == 0
    }
}

impl OriginStorage {
    pub fn is_empty(&self) -> bool {
        self.local.is_empty() && self.databases.is_empty() && self.missing.is_empty()
    }

    /// How much of [`MAX_LOCAL_STORAGE_UNITS`] it takes.
    pub fn local_units(&self) -> usize {
        self.local
            .iter()
            .map(|entry| entry.name.encode_utf16().count() + entry.value.encode_utf16().count())
            .sum()
    }

    /// Adds `other`, whose items and databases replace those of the same name.
    pub fn merge(&mut self, other: Self) {
        fn merge<T>(
            ours: &mut Vec<T>,
            theirs: Vec<T>,
            missing: &mut BTreeSet<String>,
            name: fn(&T) -> &String,
        ) {
            let all: BTreeMap<_, _> =
                ours.drain(..).chain(theirs).map(|it| (name(&it).clone(), it)).collect();
            missing.retain(|name| !all.contains_key(name));
            ours.extend(all.into_values());
        }
        self.missing.items.extend(other.missing.items);
        self.missing.databases.extend(other.missing.databases);
        merge(&mut self.local, other.local, &mut self.missing.items, |entry| &entry.name);
        merge(&mut self.databases, other.databases, &mut self.missing.databases, |database| &database.name);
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
