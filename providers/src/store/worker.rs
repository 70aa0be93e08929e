//! The thread that reads and writes one log, in the order of the requests.
//!
//! It takes whatever has queued up as one batch, so writers that arrive together share a sync.
//! Nothing wakes while there is no work.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::StoreError;
use super::log::Log;

const QUEUE_CAPACITY: usize = 256;
/// How long writes gather for one sync under [`Durability::Batched`].
const SYNC_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    /// A request is answered after the sync, so no reader sees what a power cut could undo.
    Synced,
    /// A request is answered at once, and a second thread syncs.
    Batched,
}

/// Is told how the sync went.
type Answer = Box<dyn FnOnce(Result<(), StoreError>)>;
type Job = Box<dyn FnOnce(&Log) -> Answer + Send>;

pub(super) struct Worker {
    pub log: Arc<Log>,
    running: Option<(mpsc::Sender<Job>, Vec<JoinHandle<()>>)>,
}

impl Worker {
    pub fn start(log: Log, durability: Durability) -> io::Result<Self> {
        let (log, (jobs, queue), mut threads) = (Arc::new(log), mpsc::channel(QUEUE_CAPACITY), Vec::new());
        let mut syncer = None;
        if durability == Durability::Batched {
            let (log, (wake, woken)) = (log.clone(), sync_channel(1));
            threads.push(thread::Builder::new().name("store-sync".into()).spawn(move || sync(&log, &woken))?);
            syncer = Some(wake);
        }
        let shared = log.clone();
        threads
            .push(thread::Builder::new().name("store".into()).spawn(move || work(&shared, queue, syncer))?);
        Ok(Self { log, running: Some((jobs, threads)) })
    }

    /// `None` if the thread has died.
    pub async fn run<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Log) -> Result<T, StoreError> + Send + 'static,
    ) -> Option<Result<T, StoreError>> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |log| {
            let result = operation(log);
            Box::new(move |synced| drop(reply.send(synced.and(result))))
        });
        self.running.as_ref()?.0.send(job).await.ok()?;
        answer.await.ok()
    }
}

impl Drop for Worker {
    /// Lets the queued writes finish.
    fn drop(&mut self) {
        if let Some((jobs, threads)) = self.running.take() {
            drop(jobs);
            threads.into_iter().for_each(|thread| drop(thread.join()));
        }
    }
}

fn work(log: &Log, mut queue: mpsc::Receiver<Job>, syncer: Option<SyncSender<()>>) {
    let mut jobs = Vec::new();
    while queue.blocking_recv_many(&mut jobs, QUEUE_CAPACITY) > 0 {
        let before = log.writes();
        if let Some(syncer) = &syncer {
            jobs.drain(..).for_each(|job| job(log)(Ok(())));
            if log.writes() > before {
                // A full channel means that it has been woken already.
                let _ = syncer.try_send(());
            }
            continue;
        }
        let answers: Vec<Answer> = jobs.drain(..).map(|job| job(log)).collect();
        if log.writes() == before {
            answers.into_iter().for_each(|answer| answer(Ok(())));
            continue;
        }
        let synced = log.sync();
        answers.into_iter().for_each(|answer| answer(synced.clone()));
        log.compact_if_due();
    }
}

fn sync(log: &Log, woken: &Receiver<()>) {
    while woken.recv().is_ok() {
        let due = Instant::now() + SYNC_DELAY;
        while Instant::now() < due
            && woken.recv_timeout(due.saturating_duration_since(Instant::now())).is_ok()
        {}
        // First, since outdated frames that are dropped need never reach the disk.
        log.compact_if_due();
        if let Err(error) = log.sync() {
            tracing::error!(%error, "page checkpoints cannot be synced");
        }
    }
}
