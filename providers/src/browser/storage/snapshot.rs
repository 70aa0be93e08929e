//! An origin's storage on its way out of a document or into one. Both are JSON text, which is
//! parsed and written off the daemon's main thread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::state::{Entry, OriginStorage, Resource, StorageKind};
use crate::browser::cdp::replace_lone_surrogates;
use crate::browser::script::storage_call;

/// Local storage up to this size goes back inside a script, which saves a navigation.
const MAX_INLINE_BYTES: usize = 256 << 10;

/// How much of an origin's storage is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Small items, and only the names of large ones and of resources.
    Brief,
    Whole,
}

/// What a document has read of its origin's storage: a JSON string that holds [`Read`] as JSON.
pub struct StorageSnapshot(pub(crate) Box<RawValue>);

/// What was not asked for is absent, and each value that was left out is `None`.
#[derive(Deserialize)]
struct Read {
    items: Option<BTreeMap<String, Option<String>>>,
    /// Each is a list of [`Resource`], or a [`LeftOut`].
    resources: BTreeMap<StorageKind, BTreeMap<String, Box<RawValue>>>,
}

/// Why a resource was not read.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LeftOut {
    TooLarge,
    /// Others of its kind have taken the origin's share.
    NoRoom,
    #[default]
    Unreadable,
}

impl LeftOut {
    pub fn describe(self, kind: StorageKind) -> String {
        match self {
            Self::TooLarge => format!("is over {} MiB", kind.max_bytes() >> 20),
            Self::NoRoom => {
                format!("does not fit in {} MiB with the others", StorageKind::MAX_ORIGIN_BYTES >> 20)
            }
            Self::Unreadable => "could not be read".to_owned(),
        }
    }
}

impl StorageSnapshot {
    pub fn bytes(&self) -> usize {
        self.0.get().len()
    }

    /// Replaces the parts of a stored copy that were read, and says why one of a kind is missing. Blocks.
    pub fn apply_to(self, storage: &mut OriginStorage) -> BTreeMap<StorageKind, LeftOut> {
        let mut reasons = BTreeMap::new();
        let mut json = serde_json::from_str::<String>(self.0.get()).unwrap_or_default().into_bytes();
        replace_lone_surrogates(&mut json);
        let Ok(Read { items, resources }) = serde_json::from_slice(&json) else {
            tracing::warn!("what a page read of its storage has an unknown shape");
            return reasons;
        };
        if let Some(items) = items {
            (storage.local, storage.missing.items) = Default::default();
            for (name, value) in items {
                match value {
                    Some(value) => storage.local.push(Entry { name, value }),
                    None => drop(storage.missing.items.insert(name)),
                }
            }
        }
        for (kind, read) in resources {
            if kind == StorageKind::File {
                storage.missing.files = 0;
            }
            // What has been written to has left the copy already, so the rest is current.
            let (stored, missing) = storage.of_kind(kind);
            let mut current = BTreeMap::<_, Vec<_>>::new();
            stored.drain(..).for_each(|it| current.entry(it.name.clone()).or_default().push(it));
            missing.clear();
            for (name, found) in read {
                match serde_json::from_str(found.get()).ok().or_else(|| current.remove(&name)) {
                    Some(found) => stored.extend(found),
                    None => {
                        missing.insert(name);
                        reasons.insert(kind, serde_json::from_str(found.get()).unwrap_or_default());
                    }
                }
            }
        }
        reasons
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
            resources: BTreeMap<StorageKind, &'a Vec<Resource>>,
        }
        let OriginStorage { local, databases, opfs, caches, buckets, service_workers, missing: _ } = storage;
        let all = StorageKind::ALL.into_iter().zip([databases, opfs, caches, buckets, service_workers]);
        let resources: BTreeMap<_, _> = all.filter(|(_, stored)| !stored.is_empty()).collect();
        let only_local = session.is_empty() && resources.is_empty();
        if only_local && local.is_empty() {
            return None;
        }
        let request = serde_json::to_string(&Request { local, session, resources }).ok()?;
        let script =
            storage_call(&format!("restoreStorage(JSON.parse({}))", serde_json::to_string(&request).ok()?));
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

/// How many items and resources did not come back.
#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Unrestored {
    pub local: usize,
    pub session: usize,
    pub resources: BTreeMap<StorageKind, usize>,
    /// Values in a database that have no JSON, such as a key that cannot be exported.
    pub values: usize,
}

impl Unrestored {
    pub fn of_kind(kind: StorageKind, count: usize) -> Self {
        Self { resources: [(kind, count)].into(), ..Self::default() }
    }

    /// What a stored copy lacks.
    pub fn missing_from(storage: &mut OriginStorage) -> Self {
        let resources = BTreeMap::from(StorageKind::ALL.map(|kind| (kind, storage.of_kind(kind).1.len())));
        Self { local: storage.missing.items.len(), resources, ..Self::default() }
    }
}
