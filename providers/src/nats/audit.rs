//! The cluster's audit log: a stream of sealed batches of lines, from all nodes.

use std::time::{Duration, SystemTime};

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, RawMessageErrorKind, Stream};
use futures::StreamExt;
use tabherd_config::settings::AuditSettings;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Nats, REQUEST_TIMEOUT, failed, retry};
use crate::store::StoreError;

const SUBJECT: &str = "tabherd.audit";
const QUEUE_CAPACITY: usize = 8192;
/// How long lines gather for one batch. Few and large messages keep a search quick.
const BATCH_DELAY: Duration = Duration::from_millis(100);
const BATCH_BYTES: usize = 128 << 10;
/// Nodes' clocks differ, and a batch may be sent late.
const CLOCK_SKEW: Duration = Duration::from_mins(5);
const MAX_CONCURRENT_READS: usize = 64;

enum Job {
    Line(Vec<u8>),
    Retain(AuditSettings),
    Prune,
    Flush(oneshot::Sender<()>),
}

/// The cluster's audit log. It needs no lease: what a node did just before it was cut off is sent when it is back.
#[derive(Clone)]
pub struct AuditStream {
    nats: Nats,
    stream: Stream,
    jobs: mpsc::Sender<Job>,
}

impl AuditStream {
    pub async fn open(nats: &Nats) -> Result<Self, StoreError> {
        let name = "tabherd_audit".to_owned();
        let stream =
            nats.stream(Config { name, subjects: vec![SUBJECT.to_owned()], ..Config::default() }).await?;
        let (jobs, queue) = mpsc::channel(QUEUE_CAPACITY);
        tokio::spawn(work(nats.clone(), stream.clone(), queue));
        Ok(Self { nats: nats.clone(), stream, jobs })
    }

    /// Says whether there was room for it.
    pub(crate) fn append(&self, line: Vec<u8>) -> bool {
        self.jobs.try_send(Job::Line(line)).is_ok()
    }

    pub(crate) fn retain(&self, retention: AuditSettings) {
        drop(self.jobs.try_send(Job::Retain(retention)));
    }

    /// Lowers the stream's limits to those last given to [`Self::retain`].
    pub(crate) fn prune(&self) {
        drop(self.jobs.try_send(Job::Prune));
    }

    /// Waits a moment for what was appended to be in the stream.
    pub(crate) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.nats.is_connected() && self.jobs.try_send(Job::Flush(done)).is_ok() {
            drop(timeout(REQUEST_TIMEOUT, flushed).await);
        }
    }

    /// Gives `wants_more` each batch back to `since`, newest first, until it says no.
    pub(crate) async fn read_back(
        &self,
        since: Option<SystemTime>,
        mut wants_more: impl FnMut(&[u8]) -> bool,
    ) -> Result<(), StoreError> {
        let state = self.stream.get_info().await.map_err(failed)?.state;
        let numbers = (state.first_sequence.max(1)..=state.last_sequence).rev();
        let reads = futures::stream::iter(numbers).map(|number| self.stream.get_raw_message(number));
        let mut batches = reads.buffered(MAX_CONCURRENT_READS);
        while let Some(batch) = batches.next().await {
            let batch = match batch {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => continue,
                batch => batch.map_err(failed)?,
            };
            let Ok(lines) = self.nats.key.sealing.open(SUBJECT, &batch.payload) else { continue };
            if Some(SystemTime::from(batch.time) + CLOCK_SKEW) < since || !wants_more(&lines) {
                break;
            }
        }
        Ok(())
    }
}

async fn work(nats: Nats, stream: Stream, mut queue: mpsc::Receiver<Job>) {
    let mut retained = None;
    while let Some(first) = queue.recv().await {
        let (mut lines, mut next, due) = (Vec::new(), Some(first), Instant::now() + BATCH_DELAY);
        while let Some(Job::Line(line)) = next.take_if(|job| matches!(job, Job::Line(_))) {
            lines.extend(line);
            if lines.len() < BATCH_BYTES {
                next = timeout_at(due, queue.recv()).await.ok().flatten();
            }
        }
        if !lines.is_empty() {
            publish(&nats, &lines).await;
        }
        match next {
            Some(Job::Flush(done)) => drop(done.send(())),
            Some(Job::Retain(wanted)) if retained != Some(wanted) => {
                match retry(2 * REQUEST_TIMEOUT, || retain(&nats, &stream, wanted, false)).await {
                    Ok(()) => retained = Some(wanted),
                    Err(error) => tracing::warn!(%error, "the cluster's audit log keeps its earlier limits"),
                }
            }
            Some(Job::Prune) => {
                if let Some(wanted) = retained
                    && let Err(error) =
                        retry(2 * REQUEST_TIMEOUT, || retain(&nats, &stream, wanted, true)).await
                {
                    tracing::warn!(%error, "the cluster's audit log keeps its earlier records");
                }
            }
            _ => {}
        }
    }
}

/// Publishes a batch, and retries until it is stored. The id keeps it from being there twice.
async fn publish(nats: &Nats, lines: &[u8]) {
    let (sealed, id) = (nats.key.sealing.seal(SUBJECT, lines), rand::random::<u128>().to_string());
    loop {
        let message = PublishMessage::build().payload(sealed.clone().into()).message_id(&id);
        if nats.is_connected()
            && let Ok(sent) = nats.jetstream.send_publish(SUBJECT, message).await
            && sent.await.is_ok()
        {
            return;
        }
        sleep(2 * BATCH_DELAY).await;
    }
}

/// A stream has one limit for all its records, so a lower one erases history. Only `may_lower` allows that.
async fn retain(
    nats: &Nats,
    stream: &Stream,
    wanted: AuditSettings,
    may_lower: bool,
) -> Result<(), StoreError> {
    /// NATS counts ages in nanoseconds.
    const MAX_AGE: Duration = Duration::from_hours(100 * 365 * 24);
    let mut config = stream.get_info().await.map_err(failed)?.config;
    let (age, bytes) =
        (wanted.keep_for.clamp(config.duplicate_window, MAX_AGE), (wanted.max_mib << 20).cast_signed());
    if age > config.max_age || may_lower {
        config.max_age = age;
    }
    if bytes > config.max_bytes || may_lower {
        config.max_bytes = bytes;
    }
    nats.jetstream.update_stream(config).await.map(drop).map_err(failed)
}
