//! What a browser remembers for an agent, in the shape of Playwright's storage-state files.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tabherd_config::Origin;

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
    pub partition_key: Option<PartitionKey>,
    /// Goes with a partition key in Playwright's form.
    #[serde(rename = "_crHasCrossSiteAncestor", default, skip_serializing_if = "Option::is_none")]
    has_cross_site_ancestor: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a partitionKey is the address of a site, such as https://example.com")]
pub enum PartitionKey {
    /// As Playwright has it.
    Site(String),
    /// As the browser and the store have it.
    Partition(Partition),
}

/// Where a partitioned cookie (CHIPS) is sent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Partition {
    pub top_level_site: String,
    pub has_cross_site_ancestor: bool,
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

/// What an origin can store besides items. Each is kept under a name, and is saved whole or not at all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StorageKind {
    Database,
    /// A file or a folder at the top of the origin private file system (OPFS).
    File,
    Cache,
    /// A named storage bucket, with its databases, files and caches.
    Bucket,
    ServiceWorker,
}

impl StorageKind {
    pub const ALL: [Self; 5] = [Self::Database, Self::File, Self::Cache, Self::Bucket, Self::ServiceWorker];
    pub(crate) const WITH_FILES: [Self; 2] = [Self::File, Self::Bucket];
    /// The most JSON that is saved of one kind for an origin.
    pub const MAX_ORIGIN_BYTES: usize = 16 << 20;

    /// The most JSON that is saved under one name, which is read whole after each write.
    pub fn max_bytes(self) -> usize {
        if Self::WITH_FILES.contains(&self) { Self::MAX_ORIGIN_BYTES } else { 4 << 20 }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Database => "IndexedDB database",
            Self::File => "OPFS item",
            Self::Cache => "cache",
            Self::Bucket => "storage bucket",
            Self::ServiceWorker => "service worker",
        }
    }
}

/// What one origin has stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OriginStorage {
    #[serde(rename = "localStorage")]
    pub local: Vec<Entry>,
    #[serde(rename = "indexedDB", skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<Resource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opfs: Vec<Resource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caches: Vec<Resource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<Resource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub service_workers: Vec<Resource>,
    #[serde(skip_serializing_if = "Missing::is_empty")]
    pub missing: Missing,
}

/// A database, a file, a folder, a cache, a bucket or a service worker. All that is in a folder has the folder's name.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "StoredResource")]
pub struct Resource {
    #[serde(default)]
    pub name: String,
    /// Only the page script looks inside these.
    #[serde(flatten)]
    pub contents: Map<String, Value>,
}

/// The names of what the browser has and a copy lacks: it changed and has not been read, or is too large.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Missing {
    pub items: BTreeSet<String>,
    pub databases: BTreeSet<String>,
    pub opfs: BTreeSet<String>,
    pub caches: BTreeSet<String>,
    pub named_buckets: BTreeSet<String>,
    pub service_workers: BTreeSet<String>,
    /// How many files an earlier release has counted, which saved none.
    pub files: usize,
}

impl Missing {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl OriginStorage {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What it has of that kind, and the names of what it lacks.
    pub fn of_kind(&mut self, kind: StorageKind) -> (&mut Vec<Resource>, &mut BTreeSet<String>) {
        match kind {
            StorageKind::Database => (&mut self.databases, &mut self.missing.databases),
            StorageKind::File => (&mut self.opfs, &mut self.missing.opfs),
            StorageKind::Cache => (&mut self.caches, &mut self.missing.caches),
            StorageKind::Bucket => (&mut self.buckets, &mut self.missing.named_buckets),
            StorageKind::ServiceWorker => (&mut self.service_workers, &mut self.missing.service_workers),
        }
    }

    /// How much of [`MAX_LOCAL_STORAGE_UNITS`] it takes.
    pub fn local_units(&self) -> usize {
        self.local
            .iter()
            .map(|entry| entry.name.encode_utf16().count() + entry.value.encode_utf16().count())
            .sum()
    }

    /// Adds `other`, whose items and resources replace those of the same name.
    pub fn merge(&mut self, mut other: Self) {
        for kind in StorageKind::ALL {
            let ((ours, missing), (theirs, lacked)) = (self.of_kind(kind), other.of_kind(kind));
            let replaced: BTreeSet<_> = theirs.iter().map(|resource| resource.name.clone()).collect();
            ours.retain(|resource| !replaced.contains(&resource.name));
            ours.append(theirs);
            missing.append(lacked);
            for resource in ours {
                missing.remove(&resource.name);
            }
        }
        let items: BTreeMap<_, _> =
            self.local.drain(..).chain(other.local).map(|item| (item.name.clone(), item)).collect();
        self.missing.items.extend(other.missing.items);
        self.missing.items.retain(|name| !items.contains_key(name));
        self.local.extend(items.into_values());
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
            && match &self.partition_key {
                Some(PartitionKey::Partition(it)) => Origin::of_address(&it.top_level_site).is_some(),
                other => other.is_none(),
            }
    }

    /// Rewrites a cookie of the browser's as Playwright takes it.
    pub fn export(&mut self) {
        // Playwright requires it, and this is what a cookie without one gets.
        self.same_site.get_or_insert_with(|| "Lax".to_owned());
        if let Some(PartitionKey::Partition(partition)) = self.partition_key.clone() {
            self.has_cross_site_ancestor = Some(partition.has_cross_site_ancestor);
            self.partition_key = Some(PartitionKey::Site(partition.top_level_site));
        }
    }

    /// The reverse of [`Self::export`].
    pub fn import(&mut self) {
        let has_cross_site_ancestor = self.has_cross_site_ancestor.take().unwrap_or(true);
        if let Some(PartitionKey::Site(site)) = self.partition_key.clone() {
            let partition = Partition { top_level_site: site.clone(), has_cross_site_ancestor };
            self.partition_key = (!site.is_empty()).then_some(PartitionKey::Partition(partition));
        }
    }

    pub fn replaces(&self, other: &Self) -> bool {
        (&self.name, &self.domain, &self.path, &self.partition_key)
            == (&other.name, &other.domain, &other.path, &other.partition_key)
    }
}
