//! The log of calls and decisions, as JSON lines.
//!
//! A call only queues its record; one worker thread scrubs, formats and writes. What an agent typed
//! is never here, since it may be a password that the scrubber does not know: there are no
//! arguments, no form values, and no query in an address.

mod retention;
mod search;
mod segments;
mod settings;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, Effect, GateId, Origin, Scrubber, Settings, TabId, ThreadId};
use tokio::sync::{mpsc, oneshot};

pub use self::search::Query;
use self::segments::Segments;
use self::settings::SettingsLog;
use crate::blocking;
use crate::nats::AuditStream;

/// Room for seconds of the busiest daemon's calls. Past that the disk is stuck, and records are dropped so that
/// calls are not.
const QUEUE_CAPACITY: usize = 8192;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FIELD_BYTES: usize = 500;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AuditEvent")]
pub enum Event {
    /// A tool call ended.
    #[default]
    Call,
    /// A gate opened or closed.
    Gate,
    /// A page sent a request that may have changed something. `by` names what allowed it.
    Write,
    /// An allowance was made, spent out or revoked.
    Allowance,
    /// The operator did something, which `what` names.
    Operator,
    /// A run ended.
    Run,
    /// Records were lost.
    Gap,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "AuditEntry", !default)]
pub struct Entry {
    /// RFC 3339 in UTC. The log fills it in.
    #[schemars(extend("format" = "date-time"))]
    pub time: String,
    pub event: Event,
    pub agent: Option<AgentName>,
    pub thread: Option<ThreadId>,
    /// The tool, or the kind of gate.
    pub what: String,
    /// What a call did, what a gate asked about, or what the operator acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tab: Option<TabId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The kind of change that a gate or an allowance is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// `ok` or an error's code for a call; `opened` or how it closed for a gate.
    pub verdict: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<GateId>,
    /// Who decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub millis: Option<u64>,
}

impl Entry {
    /// An entry that names only a thread.
    pub fn about(agent: &AgentName, thread: ThreadId) -> Self {
        Self { agent: Some(agent.clone()), thread: Some(thread), ..Self::default() }
    }

    pub fn new(event: Event, agent: &AgentName, thread: ThreadId, what: &str, verdict: &str) -> Self {
        Self { event, what: what.to_owned(), verdict: verdict.to_owned(), ..Self::about(agent, thread) }
    }

    /// The operator has done `what` to whatever `about` names.
    pub fn by_operator(what: &str, about: Self) -> Self {
        let by = about.by.or_else(|| Some("operator".to_owned()));
        Self { event: Event::Operator, what: what.to_owned(), verdict: "ok".to_owned(), by, ..about }
    }
}

enum Job {
    Write(SystemTime, Box<Entry>),
    Configure(Box<Settings>),
    Prune,
    Flush(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Audit {
    folder: PathBuf,
    jobs: mpsc::Sender<Job>,
    lost: Arc<AtomicU64>,
    shared: Option<AuditStream>,
    thread_secrets: Arc<Mutex<Vec<ThreadSecrets>>>,
}

type ThreadSecrets = (ThreadId, Weak<Scrubber>);

impl Audit {
    /// The most entries that a search gives. More would take the daemon past its memory.
    pub const MAX_RESULTS: usize = 100_000;

    /// Until [`Audit::configure`] gives the limits, nothing is removed.
    pub fn start(folder: PathBuf, scrubber: Scrubber) -> Self {
        Self::sharing(folder, scrubber, None)
    }

    /// In a cluster each line also goes to the `shared` log, which is the one that is searched.
    pub fn sharing(folder: PathBuf, scrubber: Scrubber, shared: Option<AuditStream>) -> Self {
        let (jobs, queue) = mpsc::channel(QUEUE_CAPACITY);
        let lost = Arc::new(AtomicU64::new(0));
        let segments = Segments::new(folder.clone());
        let worker = Worker {
            segments,
            settings: SettingsLog::new(&folder),
            scrubber,
            lost: lost.clone(),
            shared: shared.clone(),
        };
        if let Err(error) =
            std::thread::Builder::new().name("audit".to_owned()).spawn(move || worker.run(queue))
        {
            tracing::error!(%error, "the audit log cannot be written");
        }
        Self { folder, jobs, lost, shared, thread_secrets: Arc::default() }
    }

    /// Also masks `secrets` in one thread's records, for as long as the caller keeps them.
    pub fn redact_with(&self, thread: ThreadId, secrets: &Arc<Scrubber>) {
        let mut all = self.thread_secrets.lock();
        all.retain(|(_, secrets)| secrets.strong_count() > 0);
        all.push((thread, Arc::downgrade(secrets)));
    }

    pub fn record(&self, mut entry: Entry) {
        let is_own = |(thread, _): &&ThreadSecrets| Some(*thread) == entry.thread;
        let own: Vec<_> =
            self.thread_secrets.lock().iter().filter(is_own).flat_map(|it| it.1.upgrade()).collect();
        for text in [&mut entry.url, &mut entry.subject, &mut entry.note].into_iter().flatten() {
            own.iter().for_each(|secrets| secrets.scrub_in_place(text));
        }
        if self.jobs.try_send(Job::Write(SystemTime::now(), Box::new(entry))).is_err() {
            self.lost.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Takes the log's limits from `settings`, and records each setting that has changed since it was
    /// last given, also across a restart. A lower limit spares the records that are there.
    pub fn configure(&self, settings: &Settings) {
        self.shared.iter().for_each(|shared| shared.retain(settings.audit));
        if self.jobs.try_send(Job::Configure(Box::new(settings.clone()))).is_err() {
            tracing::warn!("the audit log is too far behind to take the new settings");
        }
    }

    /// Erases what the present limits would not keep, also of the records from before they were lowered.
    pub async fn prune(&self) {
        self.shared.iter().for_each(AuditStream::prune);
        drop(tokio::time::timeout(FLUSH_TIMEOUT, self.jobs.send(Job::Prune)).await);
        self.flush().await;
    }

    /// Returns once all that was recorded would survive a power cut.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let exchange = async { self.jobs.send(Job::Flush(done)).await.is_ok() && flushed.await.is_ok() };
        if tokio::time::timeout(FLUSH_TIMEOUT, exchange).await != Ok(true) {
            tracing::error!("the audit log is not being written");
        }
        if let Some(shared) = &self.shared {
            shared.flush().await;
        }
    }

    /// Oldest first.
    pub async fn find(&self, query: Query) -> io::Result<Vec<Entry>> {
        self.flush().await;
        if let Some(shared) = &self.shared {
            return search::find_shared(shared, &query).await;
        }
        let folder = self.folder.clone();
        blocking(move || search::find(&folder, &query)).await
    }
}

struct Worker {
    segments: Segments,
    settings: SettingsLog,
    scrubber: Scrubber,
    lost: Arc<AtomicU64>,
    shared: Option<AuditStream>,
}

impl Worker {
    fn run(mut self, mut queue: mpsc::Receiver<Job>) {
        while let Some(job) = queue.blocking_recv() {
            let mut waiting = None;
            match job {
                Job::Write(time, entry) => self.write(time, *entry),
                Job::Configure(settings) => {
                    // First, so that the record of a lower limit is kept as long as those before it.
                    for change in self.settings.changes(&settings) {
                        self.write(SystemTime::now(), change);
                    }
                    if let Err(error) = self.segments.set_limits(settings.audit) {
                        tracing::warn!(%error, "the audit log keeps its earlier limits");
                    }
                }
                Job::Prune => {
                    if let Err(error) = self.segments.apply_limits_to_all() {
                        tracing::warn!(%error, "the audit log keeps its earlier records");
                    }
                }
                Job::Flush(done) => waiting = Some(done),
            }
            if (waiting.is_some() || queue.is_empty())
                && let Err(error) = self.segments.flush(waiting.is_some())
            {
                self.lose(1, &error);
            }
            waiting.map(|done| done.send(()));
        }
    }

    fn write(&mut self, time: SystemTime, entry: Entry) {
        let lost = self.lost.swap(0, Ordering::Relaxed);
        let gap = (lost > 0).then(|| Entry {
            event: Event::Gap,
            verdict: "lost".to_owned(),
            note: Some(format!("{lost} or more records could not be written")),
            ..Entry::default()
        });
        let written = gap.into_iter().chain([entry]).try_for_each(|entry| {
            let mut line = serde_json::to_vec(&self.cleaned(time, entry))?;
            line.push(b'\n');
            let appended = self.segments.append(&line);
            match self.shared.as_ref().is_none_or(|shared| shared.append(line)) {
                true => appended,
                false => Err(io::Error::other("NATS has been away for too long")),
            }
        });
        if let Err(error) = written {
            self.lose(lost + 1, &error);
        }
    }

    fn lose(&self, count: u64, error: &io::Error) {
        if (self.lost.fetch_add(count, Ordering::Relaxed) + count).is_power_of_two() {
            tracing::error!(%error, "the audit log cannot be written");
        }
    }

    fn cleaned(&self, time: SystemTime, entry: Entry) -> Entry {
        let scrubber = self.scrubber.scoped(entry.url.as_deref().and_then(Origin::of_address));
        let clean = |text: &str| scrubber.excerpt(text, MAX_FIELD_BYTES);
        let without_queries = |text: &str| {
            let shorten = |word: &str| {
                if word.contains("://") { word.split(['?', '#']).next().unwrap_or(word) } else { word }
                    .to_owned()
            };
            clean(&scrubber.scrub(text).split(' ').map(shorten).collect::<Vec<_>>().join(" "))
        };
        Entry {
            time: timestamp(time),
            what: clean(&entry.what),
            url: entry.url.as_deref().map(|address| clean(&without_query(&scrubber.scrub(address)))),
            subject: entry.subject.as_deref().map(without_queries),
            note: entry.note.as_deref().map(clean),
            ..entry
        }
    }
}

/// An address without the parts that carry what was typed.
fn without_query(address: &str) -> String {
    match url::Url::parse(address) {
        Ok(url) if url.origin().is_tuple() => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Ok(url) => format!("{}:", url.scheme()),
        Err(_) => "(not an address)".to_owned(),
    }
}

/// A timestamp that sorts as text in the order of time.
fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)).to_string()
}
