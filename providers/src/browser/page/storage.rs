//! What a page has stored since it was last asked, and putting stored things back.

use std::collections::{BTreeMap, BTreeSet};

use chromiumoxide_cdp::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, RemoveScriptToEvaluateOnNewDocumentParams,
    ResetNavigationHistoryParams, ScriptIdentifier,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_config::Origin;
use url::Url;

use super::frames::MAIN;
use super::{Page, Point, Shared};
use crate::browser::Fault;
use crate::browser::cdp::Event;
use crate::browser::script::WORLD;
use crate::browser::state::{Entry, OriginStorage};

/// An origin's IndexedDB is saved up to this much JSON, since it is read whole after each write.
pub const LARGEST_DATABASES: usize = 4 << 20;

pub(super) const SEED_PATH: &str = "/.tabherd-restore";

#[derive(Default)]
pub struct Unsaved {
    pub cookies: bool,
    pub databases: BTreeSet<String>,
    /// Gathered from events, so a write counts even if its document has gone by the time we look.
    changes: StorageChanges,
}

/// Local storage that the tab's next document is to write, if it is of `origin`.
pub struct Passenger {
    origin: Origin,
    script: ScriptIdentifier,
    alighted: Box<dyn FnOnce(bool) + Send>,
}

/// Writes to local or session storage, in effect.
#[derive(Clone, Default)]
pub struct StorageUpdate {
    cleared: bool,
    /// `None` removes the item.
    items: BTreeMap<String, Option<String>>,
}

impl StorageUpdate {
    /// Says whether that changed anything.
    pub fn apply_to(self, entries: &mut Vec<Entry>) -> bool {
        let mut changed = self.cleared && !std::mem::take(entries).is_empty();
        for (name, value) in self.items {
            match (entries.iter().position(|entry| entry.name == name), value) {
                (Some(at), Some(value)) if entries[at].value == value => continue,
                (Some(at), Some(value)) => entries[at].value = value,
                (Some(at), None) => drop(entries.remove(at)),
                (None, Some(value)) => entries.push(Entry { name, value }),
                (None, None) => continue,
            }
            changed = true;
        }
        changed
    }
}

#[derive(Clone, Default)]
pub struct StorageChanges {
    pub cookies: bool,
    pub local: BTreeMap<Origin, StorageUpdate>,
    pub session: BTreeMap<Origin, StorageUpdate>,
    /// `None` where they are too large to save.
    pub databases: BTreeMap<Origin, Option<Vec<Value>>>,
}

impl StorageChanges {
    pub fn is_empty(&self) -> bool {
        !self.cookies && self.local.is_empty() && self.session.is_empty() && self.databases.is_empty()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    storage_id: Area,
    key: Option<String>,
    new_value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Area {
    storage_key: String,
    is_local_storage: bool,
}

impl Shared {
    pub(super) fn mark_cookies_unsaved(&self) {
        self.state().unsaved.cookies = true;
        self.warden().stirred();
    }

    /// `origin` is that of the document that has arrived, if one has.
    pub(super) fn set_down_passenger(&self, origin: Option<&str>) {
        let Some(passenger) = self.state().traffic.passenger.take() else { return };
        self.session.post(RemoveScriptToEvaluateOnNewDocumentParams::new(passenger.script));
        (passenger.alighted)(origin == Some(&passenger.origin.to_string()));
    }

    pub(super) fn on_storage(&self, event: Event<'_>) -> Option<()> {
        let Written { storage_id: area, key, new_value } = event.read()?;
        // A frame of another site has storage of its own for each site around it, which is not saved.
        let origin = Origin::of_address(&area.storage_key).filter(|_| !area.storage_key.contains('^'))?;
        let mut state = self.state();
        let changes = &mut state.unsaved.changes;
        let update = if area.is_local_storage { &mut changes.local } else { &mut changes.session }
            .entry(origin)
            .or_default();
        match key {
            Some(key) => drop(update.items.insert(key, new_value)),
            None => *update = StorageUpdate { cleared: true, ..StorageUpdate::default() },
        }
        drop(state);
        self.warden().stirred();
        Some(())
    }
}

impl Page {
    /// Costs nothing when nothing was written.
    pub async fn take_storage_changes(&self) -> StorageChanges {
        let Unsaved { cookies, databases, mut changes } = std::mem::take(&mut self.0.state().unsaved);
        changes.cookies = cookies;
        for origin in databases {
            let document = {
                let state = self.0.state();
                let mut frames = state
                    .frames
                    .iter()
                    .filter(|frame| frame.origin == origin && frame.session.id == self.0.session.id);
                frames.find_map(|frame| frame.document())
            };
            let dump = match document {
                Some(document) => {
                    self.0.call(document, "dumpDatabases", json!({ "limit": LARGEST_DATABASES })).await
                }
                None => Err(Fault::DocumentGone),
            };
            match (dump, Origin::of_address(&origin)) {
                (Ok(dump), Some(origin)) => drop(changes.databases.insert(origin, dump)),
                // It is tried again when a document of that origin next answers.
                _ => drop(self.0.state().unsaved.databases.insert(origin)),
            }
        }
        changes
    }

    pub fn forget_storage_changes(&self) {
        self.0.state().unsaved = Unsaved::default();
    }

    /// Takes back changes that could not be stored, for the next try.
    pub fn keep_unsaved(&self, changes: StorageChanges) {
        let unsaved = &mut self.0.state().unsaved;
        unsaved.cookies |= changes.cookies;
        unsaved.databases.extend(changes.databases.keys().map(ToString::to_string));
        for (origin, mut older) in changes.local {
            let newer = unsaved.changes.local.entry(origin).or_default();
            if !newer.cleared {
                older.items.append(&mut newer.items);
                *newer = older;
            }
        }
    }

    /// A renderer hands its writes to the browser in the background, and closing it can cut that short.
    pub async fn flush_storage(&self) -> Result<(), Fault> {
        self.draw_frames(1).await
    }

    /// Writes an origin's storage from an empty page there, which no request is made for.
    pub async fn seed(
        &self,
        origin: &Origin,
        storage: &OriginStorage,
        session: &[Entry],
    ) -> Result<(), Fault> {
        let Ok(url) = Url::parse(&format!("{origin}{SEED_PATH}")) else { return Ok(()) };
        self.0.state().traffic.blank_next = true;
        self.navigate(&url).await?;
        self.settle().await?;
        let request = json!({ "local": storage.local, "databases": storage.databases, "session": session });
        self.0.run(self.0.document(MAIN).await?, "restoreStorage", request).await?;
        self.forget_storage_changes();
        Ok(())
    }

    /// As `seed`, for local storage alone and without the empty page: the next document writes it
    /// before its own scripts run. `alighted` is told whether that document was of `origin`.
    pub async fn carry_storage(
        &self,
        origin: Origin,
        local: &[Entry],
        alighted: impl FnOnce(bool) + Send + 'static,
    ) -> Result<(), Fault> {
        // A page that moves on at once is ahead of the script's removal, so the script looks back.
        let source = format!(
            "if(self===top&&origin==={}&&!navigation.activation?.from)for(const{{name,value}}of {})localStorage.setItem(name,value)",
            json!(origin),
            json!(local)
        );
        let add = AddScriptToEvaluateOnNewDocumentParams {
            world_name: Some(WORLD.to_owned()),
            ..AddScriptToEvaluateOnNewDocumentParams::new(source)
        };
        let script = self.0.answer(self.0.session.send(add)).await?.identifier;
        self.0.state().traffic.passenger = Some(Passenger { origin, script, alighted: Box::new(alighted) });
        Ok(())
    }

    /// Ends a `carry_storage` that no document has come for.
    pub fn stop_carrying(&self) {
        self.0.set_down_passenger(None);
    }

    /// Leaves the current page as the only one in the tab's history, scrolled to `scroll`.
    pub async fn resume_at(&self, scroll: Point) -> Result<(), Fault> {
        self.0.session.post(ResetNavigationHistoryParams {});
        if scroll == Point::default() {
            return Ok(());
        }
        self.0.run(self.0.document(MAIN).await?, "scrollTo", json!(scroll)).await
    }
}
