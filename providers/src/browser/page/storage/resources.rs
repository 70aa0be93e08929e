//! Follows writes to an origin's databases, files, caches and service workers, whichever page or worker makes them.
//!
//! All of these are in one of the origin's storage buckets, so files and service workers are followed only once it has one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use tabherd_config::Origin;

use super::access::{READ_TIMEOUT, SEED_PATH};
use super::events::{frames_with_storage, saved_key};
use crate::browser::cdp::{Event, Session};
use crate::browser::page::bindings::{add_binding, payload};
use crate::browser::page::frames::Frame;
use crate::browser::script::FILE_WATCH;
use crate::browser::state::StorageKind;
use crate::browser::{Ownership, Shared, StorageKey};

/// The binding that `watchFiles` calls with a kind and the names that have changed.
pub(in crate::browser) const FILES_BINDING: &str = "tabherdFilesChanged";

#[derive(Default)]
pub struct ResourceWatch {
    /// The keys whose writes the browser reports to this page.
    tracked: BTreeSet<StorageKey>,
    /// Their default storage buckets, by id. `Clear-Site-Data` deletes the bucket, whoever was sent it.
    buckets: BTreeMap<String, StorageKey>,
    /// Their other buckets with their names, by id.
    named_buckets: BTreeMap<String, (StorageKey, String)>,
}

impl ResourceWatch {
    fn has_bucket(&self, key: &StorageKey) -> bool {
        self.buckets.values().chain(self.named_buckets.values().map(|(of, _)| of)).any(|of| of == key)
    }
}

impl Shared {
    /// Subscribes to the events of `key` and its workers. Call it before a document of it runs.
    pub(crate) fn track_resources(&self, key: Option<StorageKey>) {
        let Some(key) = key.filter(|_| self.ownership == Ownership::Own) else { return };
        let tracked = &mut self.state().storage.resources.tracked;
        let recent = if tracked.is_empty() { self.changes().recent_origins() } else { Default::default() };
        self.changes().visit(&key);
        for key in recent.into_iter().chain([key]).filter(|key| tracked.insert(key.clone())) {
            let key = json!({ "storageKey": key.protocol_name(), "enable": true });
            for method in [
                "Storage.trackIndexedDBForStorageKey",
                "Storage.trackCacheStorageForStorageKey",
                "Storage.setStorageBucketTracking",
            ] {
                self.session.post_named(method, &key);
            }
        }
    }

    /// Takes in an event about a database or a cache.
    pub(crate) fn on_resource_event(&self, kind: StorageKind, event: Event<'_>) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Updated {
            storage_key: String,
            #[serde(default)]
            bucket_id: String,
            #[serde(alias = "cacheName")]
            database_name: Option<String>,
        }
        let Updated { storage_key, bucket_id, database_name: name } = event.read()?;
        match self.state().storage.resources.named_buckets.get(&bucket_id).cloned() {
            Some((key, bucket)) => self.changes().mark_resource(key, StorageKind::Bucket, Some(bucket)),
            None => self.changes().mark_resource(StorageKey::parse(&storage_key)?, kind, name),
        }
        Some(())
    }

    pub(crate) fn on_bucket_event(self: &Arc<Self>, event: Event<'_>) -> Option<()> {
        let about: Value = event.read()?;
        if let Some(deleted) = about["bucketId"].as_str() {
            let named = self.state().storage.resources.named_buckets.remove(deleted);
            if let Some((key, name)) = named {
                self.changes().mark_resource(key, StorageKind::Bucket, Some(name));
                return Some(());
            }
            let key = self.state().storage.resources.buckets.remove(deleted)?;
            self.changes().mark_cookies();
            self.on_clear_site_data(key);
            return Some(());
        }
        let (id, bucket) = (about["bucketInfo"]["id"].as_str()?.to_owned(), &about["bucketInfo"]["bucket"]);
        let key = StorageKey::parse(bucket["storageKey"].as_str()?)?;
        let mut state = self.state();
        let ResourceWatch { buckets, named_buckets, .. } = &mut state.storage.resources;
        // It is reported again at each use.
        match bucket["name"].as_str() {
            _ if buckets.contains_key(&id) || named_buckets.contains_key(&id) => return Some(()),
            Some(name) => {
                named_buckets.insert(id, (key.clone(), name.to_owned()));
                self.changes().mark_resource(key.clone(), StorageKind::Bucket, None);
            }
            None => {
                buckets.insert(id, key.clone());
                self.session.post_named("ServiceWorker.enable", &json!({}));
            }
        }
        drop(state);
        self.watch_files(|frame| Origin::of_address(&frame.origin).as_ref() == Some(&key.origin));
        Some(())
    }

    pub(crate) fn on_registrations(&self, event: Event<'_>) -> Option<()> {
        let (about, state) = (event.read::<Value>()?, self.state());
        for registration in about["registrations"].as_array()? {
            let scope = registration["scopeURL"].as_str()?;
            let (origin, deleted) = (Origin::of_address(scope)?, registration["isDeleted"] == true);
            // Each page is first told of all that its context has.
            let is_due =
                |key: &StorageKey| deleted || frames_with_storage(&state).any(|(shown, _)| shown == *key);
            for key in
                state.storage.resources.buckets.values().filter(|key| key.origin == origin && is_due(key))
            {
                self.changes().mark_resource(
                    key.clone(),
                    StorageKind::ServiceWorker,
                    deleted.then(|| scope.to_owned()),
                );
            }
        }
        Some(())
    }

    /// Has the documents that are `wanted` report changes to their origin's files, for which the protocol has no event.
    pub(crate) fn watch_files(self: &Arc<Self>, wanted: impl Fn(&Frame) -> bool) {
        let state = self.state();
        for frame in state.frames.iter().filter(|frame| wanted(frame) && !frame.url.ends_with(SEED_PATH)) {
            let key = saved_key(&state, frame).filter(|key| state.storage.resources.has_bucket(key));
            let Some((key, document)) = key.zip(frame.document()) else { continue };
            add_binding(&frame.session, FILES_BINDING);
            let page = self.clone();
            tokio::spawn(async move {
                let script = to_raw_value(&*FILE_WATCH).ok()?;
                let answer = tokio::time::timeout(READ_TIMEOUT, page.evaluate_raw(document, &script)).await;
                // The document may have written before the watch began, and may have gone since.
                let kinds = answer.ok().and_then(|answer| serde_json::from_str(answer.ok()?.get()).ok());
                for kind in kinds.unwrap_or(StorageKind::WITH_FILES.to_vec()) {
                    page.changes().mark_resource(key.clone(), kind, None);
                }
                Some(())
            });
        }
    }

    pub(crate) fn on_files_changed(&self, session: &Session, context: i64, event: Event<'_>) -> Option<()> {
        let (kind, names): (StorageKind, Vec<String>) = payload(event)?;
        let state = self.state();
        let key = saved_key(&state, state.frames.iter().find(|frame| frame.has_world(session, context))?)?;
        // A change to the root itself, such as its removal, has no name.
        self.changes().mark_resource(key.clone(), kind, None);
        for name in names {
            self.changes().mark_resource(key.clone(), kind, Some(name));
        }
        Some(())
    }
}
