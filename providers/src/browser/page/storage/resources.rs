//! Follows writes to an origin's databases, files, caches and service workers, whichever page or worker makes them.
//!
//! All of these are in the origin's default storage bucket, so files and service workers are followed only once it has one.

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

/// The binding that `watchFiles` calls with the names that have changed.
pub(in crate::browser) const FILES_BINDING: &str = "tabherdFilesChanged";

#[derive(Default)]
pub struct ResourceWatch {
    /// The keys whose writes the browser reports to this page.
    tracked: BTreeSet<StorageKey>,
    /// Their default storage buckets, by id. `Clear-Site-Data` deletes the bucket, whoever was sent it.
    buckets: BTreeMap<String, StorageKey>,
    /// Their other buckets, by id. These are only counted, which any reading of a resource does.
    named_buckets: BTreeMap<String, StorageKey>,
}

impl Shared {
    /// Subscribes to the events of `key` and its workers. Call it before a document of it runs.
    pub(crate) fn track_resources(&self, key: Option<StorageKey>) {
        let Some(key) = key.filter(|_| self.ownership == Ownership::Own) else { return };
        let tracked = &mut self.state().storage.resources.tracked;
        let recent = if tracked.is_empty() { self.changes().recent_origins() } else { Default::default() };
        self.changes().visit(&key);
        for key in recent.into_iter().chain([key]).filter(|key| tracked.insert(key.clone())) {
            if let Some(nested) = key.nested_frame_name() {
                let nested = json!({ "storageKey": nested, "enable": true });
                self.session.post_named("Storage.setStorageBucketTracking", &nested);
            }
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
            #[serde(alias = "cacheName")]
            database_name: Option<String>,
        }
        let Updated { storage_key, database_name: name } = event.read()?;
        self.changes().mark_resource(StorageKey::parse(&storage_key)?, kind, name);
        Some(())
    }

    pub(crate) fn on_bucket_event(self: &Arc<Self>, event: Event<'_>) -> Option<()> {
        let about: Value = event.read()?;
        if let Some(deleted) = about["bucketId"].as_str() {
            let named = self.state().storage.resources.named_buckets.remove(deleted);
            if let Some(key) = named {
                self.changes().mark_resource(key, StorageKind::ServiceWorker, None);
                return Some(());
            }
            let key = self.state().storage.resources.buckets.remove(deleted)?;
            self.changes().mark_cookies();
            self.on_clear_site_data(key);
            return Some(());
        }
        let (id, bucket) = (about["bucketInfo"]["id"].as_str()?, &about["bucketInfo"]["bucket"]);
        let key = bucket["storageKey"].as_str()?;
        self.changes().mark_nested_frame(key);
        let key = StorageKey::parse(key)?;
        // It is reported again at each use.
        if !bucket["name"].is_null() {
            if self.state().storage.resources.named_buckets.insert(id.to_owned(), key.clone()).is_none() {
                self.changes().mark_resource(key, StorageKind::ServiceWorker, None);
            }
        } else if self.state().storage.resources.buckets.insert(id.to_owned(), key.clone()).is_none() {
            self.session.post_named("ServiceWorker.enable", &json!({}));
            self.watch_files(|frame| Origin::of_address(&frame.origin).as_ref() == Some(&key.origin));
        }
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
            let has_bucket = |key: &StorageKey| state.storage.resources.buckets.values().any(|it| it == key);
            let key = saved_key(&state, frame).filter(has_bucket);
            let Some((key, document)) = key.zip(frame.document()) else { continue };
            add_binding(&frame.session, FILES_BINDING);
            let page = self.clone();
            tokio::spawn(async move {
                let script = to_raw_value(&*FILE_WATCH).ok()?;
                let has_files =
                    tokio::time::timeout(READ_TIMEOUT, page.evaluate_raw(document, &script)).await;
                // The document may have written before the watch began, and may have gone since.
                if !matches!(has_files, Ok(Ok(answer)) if answer.get() == "false") {
                    page.changes().mark_resource(key, StorageKind::File, None);
                }
                Some(())
            });
        }
    }

    pub(crate) fn on_files_changed(&self, session: &Session, context: i64, event: Event<'_>) -> Option<()> {
        let names: Vec<String> = payload(event)?;
        let state = self.state();
        let key = saved_key(&state, state.frames.iter().find(|frame| frame.has_world(session, context))?)?;
        // A change to the root itself, such as its removal, has no name.
        self.changes().mark_resource(key.clone(), StorageKind::File, None);
        for name in names {
            self.changes().mark_resource(key.clone(), StorageKind::File, Some(name));
        }
        Some(())
    }
}
