//! The store of one machine: a sled database that one worker thread owns.
//!
//! The worker takes whatever has queued up, applies it in order, flushes once and then answers.
//! Writers that arrive together so share a flush, no reader sees what is not yet on disk, and
//! nothing wakes while there is no work.

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use sled::Db;
use tokio::sync::{mpsc, oneshot};

use super::{Store, StoreError};

/// Raised when older versions could no longer use the folder safely.
const FORMAT: u32 = 1;
/// sled's default is 1 GiB. What is read often is held by the actors anyway.
const CACHE_BYTES: u64 = 2 << 20;
const QUEUE: usize = 256;
/// Puts stop this far short of a full disk, which leaves room for deletions: revoking a token
/// must work then too.
const RESERVE_BYTES: u64 = 8 << 20;
/// Longer than a busy disk takes, and shorter than a tool call may.
const DEADLINE: Duration = Duration::from_secs(30);

type Answer = Box<dyn FnOnce(Result<(), StoreError>)>;
type Job = Box<dyn FnOnce(Result<&Db, StoreError>) -> Applied + Send>;

struct Applied {
    failed: bool,
    /// Is told how the flush went.
    answer: Answer,
}

pub struct SledStore {
    folder: PathBuf,
    worker: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
}

impl SledStore {
    /// Opens the state in `folder`, or starts one. Blocks.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        check_format(folder)?;
        let db = open_database(folder)?;
        let (jobs, queue) = mpsc::channel(QUEUE);
        let path = folder.to_owned();
        let worker = std::thread::Builder::new()
            .name("store".to_owned())
            .spawn(move || work(&path, db, queue))
            .map_err(|error| io_error(folder, &error))?;
        Ok(Self { folder: folder.to_owned(), worker: Some((jobs, worker)) })
    }

    async fn run<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Db) -> sled::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let folder = self.folder.clone();
        let job: Job = Box::new(move |db| {
            let result = db.and_then(|db| operation(db).map_err(|error| sled_error(&folder, error)));
            Applied {
                failed: result.is_err(),
                answer: Box::new(move |flushed| drop(reply.send(flushed.and(result)))),
            }
        });
        let exchange = async {
            self.worker.as_ref()?.0.send(job).await.ok()?;
            answer.await.ok()
        };
        match tokio::time::timeout(DEADLINE, exchange).await {
            Ok(Some(result)) => result,
            Ok(None) => Err(unavailable(&self.folder, "its worker has stopped")),
            Err(_) => Err(unavailable(&self.folder, "the disk does not answer")),
        }
    }

    fn check_room(&self, value: &[u8]) -> Result<(), StoreError> {
        match rustix::fs::statvfs(&self.folder) {
            Ok(disk) if disk.f_bavail.saturating_mul(disk.f_frsize) < RESERVE_BYTES + value.len() as u64 => {
                Err(StoreError::DiskFull(self.folder.clone()))
            }
            _ => Ok(()),
        }
    }
}

impl Drop for SledStore {
    /// Lets the queued writes finish, and the database's lock go.
    fn drop(&mut self) {
        if let Some((jobs, worker)) = self.worker.take() {
            drop(jobs);
            let _ = worker.join();
        }
    }
}

#[async_trait]
impl Store for SledStore {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let key = key.to_owned();
        self.run(move |db| Ok(db.get(key)?.map(|value| value.to_vec()))).await
    }

    async fn put(&self, key: &str, value: Vec<u8>) -> Result<(), StoreError> {
        self.check_room(&value)?;
        let key = key.to_owned();
        self.run(move |db| db.insert(key, value).map(drop)).await
    }

    async fn delete(&self, key: &str) -> Result<(), StoreError> {
        let key = key.to_owned();
        self.run(move |db| db.remove(key).map(drop)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        let prefix = prefix.to_owned();
        self.run(move |db| {
            db.scan_prefix(prefix)
                .map(|entry| entry.map(|(key, value)| (text(&key), value.to_vec())))
                .collect()
        })
        .await
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        let prefix = prefix.to_owned();
        self.run(move |db| db.scan_prefix(prefix).keys().map(|key| key.map(|key| text(&key))).collect()).await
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
        let key = key.to_owned();
        self.run(move |db| Ok(db.compare_and_swap(key, expected, new)?.is_ok())).await
    }
}

fn work(folder: &Path, db: Db, mut queue: mpsc::Receiver<Job>) {
    let mut open = Some(db);
    let mut jobs = Vec::new();
    while queue.blocking_recv_many(&mut jobs, QUEUE) > 0 {
        let db = open.take().map_or_else(|| open_database(folder), Ok);
        let usable = || db.as_ref().map_err(Clone::clone);
        let applied: Vec<Applied> = jobs.drain(..).map(|job| job(usable())).collect();
        let flushed = usable().and_then(|db| db.flush().map(drop).map_err(|error| sled_error(folder, error)));
        // After one failed write sled fails everything until it is opened again.
        let healthy = flushed.is_ok() && !applied.iter().any(|job| job.failed);
        open = db.ok().filter(|_| healthy);
        for job in applied {
            (job.answer)(flushed.clone());
        }
    }
}

fn open_database(folder: &Path) -> Result<Db, StoreError> {
    let config = sled::Config::new().path(folder.join("db")).cache_capacity(CACHE_BYTES).flush_every_ms(None);
    // The lock of a database that was just closed can linger for a moment: in sled's own threads,
    // and in a child process that has been forked and has not yet become the browser.
    for _ in 0..200 {
        match config.open() {
            Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                std::thread::sleep(Duration::from_millis(5));
            }
            opened => return opened.map_err(|error| sled_error(folder, error)),
        }
    }
    Err(unavailable(folder, "another process has it open"))
}

/// The format is in a file of its own because sled writes to a database as it opens it.
fn check_format(folder: &Path) -> Result<(), StoreError> {
    let file = folder.join("format");
    match fs::read_to_string(&file) {
        Ok(text) => match text.trim().parse::<u32>() {
            Ok(format) if format <= FORMAT => Ok(()),
            Ok(_) => Err(StoreError::Newer(format!("the state in {}", folder.display()))),
            Err(error) => {
                Err(StoreError::Damaged { what: file.display().to_string(), reason: error.to_string() })
            }
        },
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            crate::private_files::write(&file, format!("{FORMAT}\n").as_bytes())
                .map_err(|error| io_error(folder, &error))
        }
        Err(error) => Err(io_error(folder, &error)),
    }
}

fn text(key: &[u8]) -> String {
    String::from_utf8_lossy(key).into_owned()
}

fn unavailable(folder: &Path, reason: impl ToString) -> StoreError {
    StoreError::Unavailable { path: folder.to_owned(), reason: reason.to_string() }
}

fn io_error(folder: &Path, error: &io::Error) -> StoreError {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => StoreError::DiskFull(folder.to_owned()),
        _ => unavailable(folder, error),
    }
}

fn sled_error(folder: &Path, error: sled::Error) -> StoreError {
    match error {
        sled::Error::Io(error) => io_error(folder, &error),
        sled::Error::Corruption { .. } => StoreError::Damaged {
            what: format!("the state in {}", folder.display()),
            reason: error.to_string(),
        },
        other => unavailable(folder, other),
    }
}
