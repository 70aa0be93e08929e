//! Follows writes to an origin's databases, files, caches and service workers, whichever page or worker makes them.
//!
//! All of these are in the origin's default storage bucket, so files and service workers are followed only once it has one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use tabherd_config::Origin;

use super::access::SEED_PATH;
use crate::browser::cdp::Event;
use crate::browser::page::frames::Frame;
use crate::browser::script::{FILE_WATCH, WORLD};
use crate::browser::state::StorageKind;
use crate::browser::storage::update::first_party;
use crate::browser::{Ownership, Shared};

/// The binding that `watchFiles` calls with an origin and the names that have changed there.
pub(in crate::browser) const FILES_BINDING: &str = "tabherdFilesChanged";

#[derive(Default)]
pub struct ResourceWatch {
    /// The origins whose writes the browser reports to this page.
    tracked: BTreeSet<Origin>,
    /// Their default storage buckets, by id. `Clear-Site-Data` deletes the bucket, whoever was sent it.
    buckets: BTreeMap<String, Origin>,
}

impl Shared {
    /// Subscribes to the events of `origin` and its workers. Call it before a document of it runs.
    pub(crate) fn track_resources(&self, origin: Option<Origin>) {
        let Some(origin) = origin.filter(|_| self.ownership == Ownership::Own) else { return };
        let tracked = &mut self.state().storage.resources.tracked;
        let recent = if tracked.is_empty() { self.changes().recent_origins() } else { Default::default() };
        self.changes().visit(&origin);
        for origin in recent.into_iter().chain([origin]).filter(|origin| tracked.insert(origin.clone())) {
            let key = json!({ "storageKey": format!("{origin}/"), "enable": true });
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
        self.changes().mark_resource(first_party(&storage_key)?, kind, name);
        Some(())
    }

    pub(crate) fn on_bucket_event(self: &Arc<Self>, event: Event<'_>) -> Option<()> {
        let about: Value = event.read()?;
        if let Some(deleted) = about["bucketId"].as_str() {
            let origin = self.state().storage.resources.buckets.remove(deleted)?;
            self.changes().mark_cookies();
            self.on_clear_site_data(origin);
            return Some(());
        }
        let (id, bucket) = (about["bucketInfo"]["id"].as_str()?, &about["bucketInfo"]["bucket"]);
        let origin = first_party(bucket["storageKey"].as_str()?).filter(|_| bucket["name"].is_null())?;
        // It is reported again at each use.
        if self.state().storage.resources.buckets.insert(id.to_owned(), origin.clone()).is_none() {
            self.session.post_named("ServiceWorker.enable", &json!({}));
            self.watch_files(|of, _| *of == origin);
        }
        Some(())
    }

    pub(crate) fn on_registrations(&self, event: Event<'_>) -> Option<()> {
        let (about, shown) = (event.read::<Value>()?, self.shown_origins(&self.state()));
        for registration in about["registrations"].as_array()? {
            let scope = registration["scopeURL"].as_str()?;
            let origin = Origin::of_address(scope)?;
            let deleted = (registration["isDeleted"] == true).then(|| scope.to_owned());
            // Each page is first told of all that its context has.
            if deleted.is_some() || shown.contains(&origin) {
                self.changes().mark_resource(origin, StorageKind::ServiceWorker, deleted);
            }
        }
        Some(())
    }

    /// Has the documents that are `wanted` report changes to their origin's files, for which the protocol has no event.
    pub(crate) fn watch_files(self: &Arc<Self>, wanted: impl Fn(&Origin, &Frame) -> bool) {
        let state = self.state();
        let has_bucket = |origin: &Origin| state.storage.resources.buckets.values().any(|it| it == origin);
        for (origin, frame) in self.first_party_frames(&state) {
            let is_due = wanted(&origin, frame) && has_bucket(&origin) && !frame.url.ends_with(SEED_PATH);
            let Some(document) = frame.document().filter(|_| is_due) else { continue };
            let binding = json!({ "name": FILES_BINDING, "executionContextName": WORLD });
            frame.session.post_named("Runtime.addBinding", &binding);
            let page = self.clone();
            tokio::spawn(async move {
                let script = to_raw_value(&*FILE_WATCH).ok()?;
                let has_files = page.evaluate_raw(document, &script).await;
                // The document may have written before the watch began, and may have gone since.
                if !has_files.is_ok_and(|answer| answer.get() == "false") {
                    page.changes().mark_resource(origin, StorageKind::File, None);
                }
                Some(())
            });
        }
    }

    pub(crate) fn on_files_changed(&self, event: Event<'_>) -> Option<()> {
        let about: Value = event.read()?;
        let (origin, names): (Origin, Vec<String>) = serde_json::from_str(about["payload"].as_str()?).ok()?;
        for name in names {
            self.changes().mark_resource(origin.clone(), StorageKind::File, Some(name));
        }
        Some(())
    }
}
