//! A tab's session storage as its checkpoint has it. It may be megabytes, so copies share it, and
//! comparing two is comparing pointers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tabherd_providers::browser::state::{Entry, Missing, OriginStorage};
use tabherd_providers::browser::{SessionChange, StorageKey, Unrestored};

use crate::profile::{OUTDATED, describe_loss};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SessionStorage {
    #[serde(rename = "session")]
    items: BTreeMap<StorageKey, Arc<Vec<Entry>>>,
    /// The names of items whose present value is not known.
    #[serde(rename = "session_missing", default, skip_serializing_if = "BTreeMap::is_empty")]
    missing: BTreeMap<StorageKey, Arc<BTreeSet<String>>>,
}

impl PartialEq for SessionStorage {
    fn eq(&self, other: &Self) -> bool {
        fn same<T>(ours: &BTreeMap<StorageKey, Arc<T>>, theirs: &BTreeMap<StorageKey, Arc<T>>) -> bool {
            let pairs = ours.iter().zip(theirs);
            ours.len() == theirs.len() && pairs.into_iter().all(|(a, b)| a.0 == b.0 && Arc::ptr_eq(a.1, b.1))
        }
        same(&self.items, &other.items) && same(&self.missing, &other.missing)
    }
}

impl SessionStorage {
    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty() && self.missing.is_empty()
    }

    pub(super) fn origins(&self) -> impl Iterator<Item = &StorageKey> {
        self.items.keys()
    }

    pub(super) fn items(&self, key: &StorageKey) -> Arc<Vec<Entry>> {
        self.items.get(key).cloned().unwrap_or_default()
    }

    /// Forgets the missing items, and those of the `dropped` origins. Gives a note for each loss.
    pub(super) fn take_losses(&mut self, dropped: &[StorageKey]) -> Vec<(StorageKey, String)> {
        let missing = std::mem::take(&mut self.missing).into_iter();
        let missing = missing.map(|(key, names)| (key, names.len(), OUTDATED));
        let dropped = dropped.iter().filter_map(|key| self.items.remove_entry(key));
        let dropped = dropped.map(|(key, items)| (key, items.len(), "this tab had that of too many sites"));
        let note = |(key, session, why): (StorageKey, usize, &str)| {
            describe_loss(&key, Unrestored { session, ..Unrestored::default() }, why).map(|note| (key, note))
        };
        missing.chain(dropped).filter_map(note).collect()
    }

    /// Blocks.
    pub(super) fn apply(&mut self, key: &StorageKey, change: SessionChange) {
        fn set<T: PartialEq + Default>(all: &mut BTreeMap<StorageKey, Arc<T>>, key: &StorageKey, new: T) {
            if new == T::default() {
                all.remove(key);
            } else if all.get(key).is_none_or(|old| **old != new) {
                all.insert(key.clone(), Arc::new(new));
            }
        }
        let items = self.missing.get(key).map(|names| BTreeSet::clone(names)).unwrap_or_default();
        let mut storage = OriginStorage {
            local: self.items(key).to_vec(),
            missing: Missing { items, ..Missing::default() },
            ..OriginStorage::default()
        };
        change.apply_to(&mut storage);
        set(&mut self.items, key, storage.local);
        set(&mut self.missing, key, storage.missing.items);
    }
}
