//! Writes to local or session storage, as the browser reports them. Values stay unparsed until they
//! are applied, so taking in an event costs little more than a copy.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::state::{Entry, OriginStorage};

/// The last write to each item.
#[derive(Default)]
pub struct StorageUpdate {
    cleared: bool,
    items: BTreeMap<String, Item>,
}

enum Item {
    /// With the event that has the value.
    Set(Box<str>),
    Removed,
    /// It was set, and its value was not kept.
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Area {
    pub storage_key: String,
    pub is_local_storage: bool,
}

/// One `DOMStorage` event.
pub(crate) struct Write<'a> {
    pub area: Area,
    /// `None` if the area was cleared.
    key: Option<String>,
    is_removal: bool,
    json: &'a str,
}

/// Reads the value after `prefix`, and gives the text that follows it.
fn field<'a, T: DeserializeOwned>(json: &'a str, prefix: &str) -> Option<(T, &'a str)> {
    let json = json.strip_prefix(prefix)?;
    let mut values = serde_json::Deserializer::from_str(json).into_iter();
    Some((values.next()?.ok()?, &json[values.byte_offset()..]))
}

impl<'a> Write<'a> {
    /// Stops before the values, which the browser writes last.
    pub fn read(method: &str, json: &'a str) -> Option<Self> {
        let (area, rest) = field(json, r#"{"storageId":"#)?;
        let key = if method.ends_with("Cleared") { None } else { Some(field(rest, r#","key":"#)?.0) };
        Some(Self { area, key, is_removal: method.ends_with("Removed"), json })
    }
}

impl StorageUpdate {
    pub(crate) fn clear(&mut self) {
        *self = Self { cleared: true, items: BTreeMap::new() };
    }

    pub(crate) fn push(&mut self, write: Write<'_>, keep_value: bool) {
        let Some(key) = write.key else { return self.clear() };
        let item = match keep_value {
            _ if write.is_removal => Item::Removed,
            true => Item::Set(write.json.into()),
            false => Item::Unknown,
        };
        self.items.insert(key, item);
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.cleared && self.items.is_empty()
    }

    /// Blocks.
    pub(crate) fn apply_to(self, storage: &mut OriginStorage) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Set {
            new_value: String,
        }
        let OriginStorage { local: entries, missing, .. } = storage;
        if self.cleared {
            entries.clear();
            missing.items.clear();
        }
        entries.retain(|entry| !self.items.contains_key(&entry.name));
        for (name, item) in self.items {
            missing.items.remove(&name);
            let set = match item {
                Item::Removed => continue,
                Item::Set(event) => serde_json::from_str::<Set>(&event).ok(),
                Item::Unknown => None,
            };
            match set {
                Some(Set { new_value: value }) => entries.push(Entry { name, value }),
                None => drop(missing.items.insert(name)),
            }
        }
        entries.sort();
    }
}
