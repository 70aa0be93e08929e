//! The store of one machine: two logs, each with its worker.
//!
//! Page checkpoints are large and come with nearly every call, so they have a log of their own that
//! is synced in batches. A revocation then never waits behind them, nor they for an fsync.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

use super::folder::Logs;
use super::log::{Log, Snapshot};
use super::worker::{Durability, Worker};
use super::{Store, StoreError, StoreFolder, free_bytes, io_error, unavailable};

const PAGE_PREFIXES: [&str; 2] = ["tab/", "profile/"];
/// Puts stop this far short of a full disk, which leaves room for deletions: revoking a token
/// must work then too.
const RESERVE_BYTES: u64 = 8 << 20;
/// Longer than a busy disk takes, and shorter than a tool call may.
const DISK_TIMEOUT: Duration = Duration::from_secs(30);
const SILENT_DISK: &str = "the disk does not answer";

pub struct LocalStore {
    folder: PathBuf,
    records: Worker,
    pages: Worker,
}

pub(super) fn is_page(key: &str) -> bool {
    PAGE_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

impl LocalStore {
    /// Opens the state in `folder`, or starts one. Blocks.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        StoreFolder::inspect(folder)?.open()
    }

    pub(super) fn start(folder: &Path, logs: Logs) -> Result<Self, StoreError> {
        let start =
            |log, durability| Worker::start(log, durability).map_err(|error| io_error(folder, &error));
        Ok(Self {
            folder: folder.to_owned(),
            records: start(logs.records, Durability::Synced)?,
            pages: start(logs.pages, Durability::Batched)?,
        })
    }

    fn worker(&self, key: &str) -> &Worker {
        if is_page(key) { &self.pages } else { &self.records }
    }

    async fn run<T: Send + 'static>(
        &self,
        worker: &Worker,
        operation: impl FnOnce(&Log) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        match tokio::time::timeout(DISK_TIMEOUT, worker.run(operation)).await {
            Ok(Some(result)) => result,
            Ok(None) => Err(unavailable(&self.folder, "its worker has stopped")),
            Err(_) => Err(unavailable(&self.folder, SILENT_DISK)),
        }
    }

    /// Reads what starts with `prefix` as of one moment, from each log that can hold any of it.
    async fn scan<T: Ord + Send + 'static>(
        &self,
        prefix: &str,
        read: fn(Snapshot<'_>) -> Result<Vec<T>, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let spans_both = !is_page(prefix) && PAGE_PREFIXES.iter().any(|pages| pages.starts_with(prefix));
        let worker = if spans_both { &self.pages } else { self.worker(prefix) };
        let (prefix, records) = (prefix.to_owned(), spans_both.then(|| self.records.log.clone()));
        self.run(worker, move |log| {
            let mut found = records.map_or(Ok(Vec::new()), |records| read(records.snapshot(&prefix)))?;
            found.extend(read(log.snapshot(&prefix))?);
            found.sort();
            Ok(found)
        })
        .await
    }

    fn check_room(&self, value: &[u8]) -> Result<(), StoreError> {
        match free_bytes(&self.folder) < RESERVE_BYTES + value.len() as u64 {
            true => Err(StoreError::DiskFull(self.folder.clone())),
            false => Ok(()),
        }
    }
}

#[async_trait]
impl Store for LocalStore {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (worker, key) = (self.worker(key), key.to_owned());
        self.run(worker, move |log| log.get(&key)).await
    }

    async fn put(&self, key: &str, value: Vec<u8>) -> Result<(), StoreError> {
        self.check_room(&value)?;
        let (worker, key) = (self.worker(key), key.to_owned());
        self.run(worker, move |log| log.write(key, Some(&value))).await
    }

    async fn delete(&self, key: &str) -> Result<(), StoreError> {
        let (worker, key) = (self.worker(key), key.to_owned());
        self.run(worker, move |log| log.write(key, None)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        self.scan(prefix, |snapshot| snapshot.entries().collect()).await
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        self.scan(prefix, |snapshot| Ok(snapshot.keys().collect())).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<bool, StoreError> {
        if let Some(value) = &new {
            self.check_room(value)?;
        }
        let (worker, key) = (self.worker(key), key.to_owned());
        self.run(worker, move |log| match log.get(&key)? == expected {
            true => log.write(key, new.as_deref()).map(|()| true),
            false => Ok(false),
        })
        .await
    }

    async fn sync(&self) -> Result<(), StoreError> {
        let pages = self.pages.log.clone();
        let synced = tokio::time::timeout(DISK_TIMEOUT, crate::blocking(move || pages.sync())).await;
        synced.map_err(|_| unavailable(&self.folder, SILENT_DISK))?
    }
}
