//! An origin's storage on its way out of a document or into one. Both are JSON text, which is
//! parsed and written off the daemon's main thread.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::state::{Database, Entry, OriginStorage};
use crate::browser::cdp::replace_lone_surrogates;

/// A database is saved up to this much JSON, since it is read whole after each write.
pub const MAX_DATABASE_BYTES: usize = 4 << 20;
/// The same for all of an origin's databases together.
pub(crate) const MAX_ORIGIN_DATABASE_BYTES: usize = 16 << 20;
/// Local storage up to this size goes back inside a script, which saves a navigation.
const MAX_INLINE_BYTES: usize = 256 << 10;

/// How much of an origin's storage is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Small items, and only the names of large ones and of databases.
    Brief,
    Whole,
}

/// What a document has read of its origin's storage: a JSON string that holds [`Read`] as JSON.
pub struct StorageSnapshot(pub(crate) Box<RawValue>);

/// What was not asked for is `None`, and so is each value that was left out.
#[derive(Deserialize)]
struct Read {
    items: Option<BTreeMap<String, Option<String>>>,
    databases: Option<BTreeMap<String, Option<Database>>>,
    files: Option<usize>,
}

impl StorageSnapshot {
    pub fn bytes(&self) -> usize {
        self.0.get().len()
    }

    /// Replaces the parts of a stored copy that were read. Blocks.
    pub fn apply_to(self, storage: &mut OriginStorage) {
        let mut json = serde_json::from_str::<String>(self.0.get()).unwrap_or_default().into_bytes();
        replace_lone_surrogates(&mut json);
        let Ok(Read { items, databases, files }) = serde_json::from_slice(&json) else {
            return tracing::warn!("what a page read of its storage has an unknown shape");
        };
        storage.missing.files = files.unwrap_or(storage.missing.files);
        if let Some(items) = items {
            (storage.local, storage.missing.items) = Default::default();
            for (name, value) in items {
                match value {
                    Some(value) => storage.local.push(Entry { name, value }),
                    None => drop(storage.missing.items.insert(name)),
                }
            }
        }
        if let Some(databases) = databases {
            // A database that has been written to has left the copy already, so the rest are current.
            let mut current: BTreeMap<_, _> =
                storage.databases.drain(..).map(|database| (database.name.clone(), database)).collect();
            storage.missing.databases = BTreeSet::new();
            for (name, database) in databases {
                match database.or_else(|| current.remove(&name)) {
                    Some(database) => storage.databases.push(database),
                    None => drop(storage.missing.databases.insert(name)),
                }
            }
        }
    }
}

/// What a document is to write into its origin's storage.
pub struct Seed {
    /// The script that writes it, as a JSON string.
    pub(crate) script: Box<RawValue>,
    /// The local storage as JSON, if it is small and there is nothing else.
    pub(crate) inline: Option<String>,
}

impl Seed {
    /// `None` if there is nothing to write. Blocks.
    pub fn new(storage: &OriginStorage, session: &[Entry]) -> Option<Self> {
        #[derive(Serialize)]
        struct Request<'a> {
            local: &'a [Entry],
            session: &'a [Entry],
            databases: &'a [Database],
        }
        let OriginStorage { local, databases, .. } = storage;
        let only_local = session.is_empty() && databases.is_empty();
        if only_local && local.is_empty() {
            return None;
        }
        let request = serde_json::to_string(&Request { local, session, databases }).ok()?;
        let script = format!("tabherd.restoreStorage(JSON.parse({}))", serde_json::to_string(&request).ok()?);
        Some(Self {
            script: serde_json::value::to_raw_value(&script).ok()?,
            inline: Some(request).filter(|request| only_local && request.len() <= MAX_INLINE_BYTES),
        })
    }

    /// Whether [`Page::seed_next_document`](crate::browser::Page::seed_next_document) takes it.
    pub fn is_small(&self) -> bool {
        self.inline.is_some()
    }
}

/// How many items and databases did not come back.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub struct Unrestored {
    pub local: usize,
    pub session: usize,
    pub databases: usize,
    /// Values in a database that have no JSON, such as a `CryptoKey`.
    pub values: usize,
    /// Entries of the origin private file system.
    #[serde(default)]
    pub files: usize,
}
