//! Files that a thread makes or downloads: a folder for each thread, and one bound for all of them.

mod disk;
mod name;
mod retention;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use schemars::JsonSchema;
use tabherd_config::private_files::create_folder;
use tabherd_config::{AgentName, ErrorCode, Scrubber, ThreadId, ToolError};
use tabherd_protocol::api::runs::RunFile;

use self::disk::{agent_file, files_in, files_under, listed_name, thread_of};
use self::name::{Name, safe_name};
use self::retention::Usage;
pub use self::text::Passage;
use self::text::TextCache;
use crate::blocking;
use crate::charset::Charset;
use crate::nats::SharedOutputs;

/// Stands for the operator, whose files no thread can read: threads are numbered from 1.
pub const OPERATOR: ThreadId = ThreadId(0);

/// How many of its files a thread is told of when it names one that is not there.
const MAX_LISTED_FILES: usize = 40;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    pub total_bytes: u64,
    /// Also bounds the scan for what is to make room.
    pub files: usize,
}

impl Limits {
    pub const DEFAULT: Self = Self { file_bytes: RunFile::MAX_BYTES, total_bytes: 1 << 30, files: 10_000 };

    /// What one thread's client may have sent, so that it cannot push everyone else's files out.
    fn of_uploads(self) -> Self {
        Self { total_bytes: self.total_bytes / 4, files: self.files / 4, ..self }
    }
}

#[derive(Debug, serde::Serialize, serde::Deserialize, JsonSchema)]
pub struct Output {
    pub thread: ThreadId,
    /// The thread's, also once that has ended.
    #[serde(default)]
    pub agent: Option<AgentName>,
    pub name: String,
    pub bytes: u64,
    /// In RFC 3339.
    #[schemars(extend("format" = "date-time"))]
    pub made: String,
}

/// A file that has been kept.
#[derive(Debug)]
pub struct SavedOutput {
    pub path: PathBuf,
    /// Secrets were masked in it, so it is not what its source sent.
    pub is_redacted: bool,
}

impl SavedOutput {
    /// The note that tells its reader that it was changed, if it was.
    pub fn redaction_note(&self) -> Option<String> {
        let name = self.path.file_name().unwrap_or_default().display();
        self.is_redacted
            .then(|| format!("the file {name} was changed: a secret in it was redacted as [secret]"))
    }
}

/// What is known of where a file came from.
#[derive(Clone)]
struct Source {
    /// Its scope names the sites.
    scrubber: Scrubber,
    /// The one that the server named.
    charset: Option<Charset>,
}

type AgentLookup = dyn Fn(ThreadId) -> Option<AgentName> + Send + Sync;

#[derive(Clone)]
pub struct Outputs {
    root: PathBuf,
    limits: Limits,
    scrubber: Scrubber,
    /// At least what is on disk, once that has been counted. It is locked while a file is written, so that no folder is
    /// removed that the file is about to enter.
    usage: Arc<Mutex<Option<Usage>>>,
    shared: Option<SharedOutputs>,
    sources: Arc<Mutex<HashMap<PathBuf, Source>>>,
    agent_of: Arc<AgentLookup>,
    is_lasting: Arc<dyn Fn(ThreadId) -> bool + Send + Sync>,
    texts: Arc<TextCache>,
}

impl Outputs {
    pub fn new(root: PathBuf, limits: Limits, scrubber: Scrubber) -> Self {
        Self {
            root,
            limits,
            scrubber,
            usage: Arc::default(),
            shared: None,
            agent_of: Arc::new(|_| None),
            is_lasting: Arc::new(|_| false),
            sources: Arc::default(),
            texts: Arc::default(),
        }
    }

    /// In a cluster each file is also copied to where every node finds it.
    pub fn sharing(self, shared: Option<SharedOutputs>) -> Self {
        Self { shared, ..self }
    }

    /// Files outlast their thread, so its agent's name is kept with them.
    pub fn naming_agents(
        self,
        agent_of: impl Fn(ThreadId) -> Option<AgentName> + Send + Sync + 'static,
    ) -> Self {
        Self { agent_of: Arc::new(agent_of), ..self }
    }

    /// The files of these threads are the last to make room for new ones.
    pub fn sparing(self, is_lasting: impl Fn(ThreadId) -> bool + Send + Sync + 'static) -> Self {
        Self { is_lasting: Arc::new(is_lasting), ..self }
    }

    /// The same files, with new ones masked by `scrubber`, whose scope says where they come from.
    pub fn scrubbed_by(&self, scrubber: Scrubber) -> Self {
        Self { scrubber, ..self.clone() }
    }

    /// Notes whose a new file is, and copies it to the cluster. Without either it is still of use to its thread.
    async fn publish(&self, thread: ThreadId, kept: SavedOutput) -> SavedOutput {
        let agent = (self.agent_of)(thread);
        if let Some(agent) = &agent
            && let Err(error) = tokio::fs::write(agent_file(&self.folder(thread)), agent.as_str()).await
        {
            tracing::warn!(%thread, %error, "a file is kept without its agent's name");
        }
        let (Some(shared), path) = (&self.shared, &kept.path) else { return kept };
        let copying = async {
            let bytes = tokio::fs::read(path).await.map_err(failed)?;
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let made = tokio::fs::metadata(path).await.and_then(|facts| facts.modified()).map_err(failed)?;
            let made = humantime::format_rfc3339_seconds(made).to_string();
            let output = Output { thread, agent, name, bytes: bytes.len() as u64, made };
            Ok::<(), ToolError>(
                shared.put(thread, &output.name, &output, bytes, (self.is_lasting)(thread)).await?,
            )
        };
        if let Err(error) = copying.await {
            tracing::warn!(?path, reason = error.message, "a file stays on this node only");
        }
        kept
    }

    /// The thread may have made files on another node, which this one's folder does not show.
    async fn unshared(&self, thread: ThreadId, name: &str) -> Name {
        let mut name = Name { safe: safe_name(&self.scrubber.scrub(name)), copy: 1 };
        while let Some(shared) = &self.shared
            && matches!(shared.about::<Output>(thread, &name.to_string()).await, Ok(Some(_)))
        {
            name.copy += 1;
        }
        name
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// It exists only while it holds a file.
    pub fn folder(&self, thread: ThreadId) -> PathBuf {
        self.root.join(thread.to_string())
    }

    /// Newest first.
    pub async fn list(&self) -> Vec<Output> {
        let root = self.root.clone();
        let listing = tokio::task::spawn_blocking(move || {
            let mut agents = HashMap::new();
            let listed = files_under(&root).into_iter().rev().filter_map(|(made, path, bytes)| {
                let name = listed_name(&path)?;
                let folder = path.parent()?;
                let thread = thread_of(&path)?;
                let read_agent = || fs::read_to_string(agent_file(folder)).ok()?.parse::<AgentName>().ok();
                Some(Output {
                    thread,
                    agent: agents.entry(thread).or_insert_with(read_agent).clone(),
                    name,
                    bytes,
                    made: humantime::format_rfc3339_seconds(made).to_string(),
                })
            });
            listed.collect()
        });
        listing.await.unwrap_or_default()
    }

    /// Keeps `bytes` under a safe form of `name` that no other file has.
    pub async fn save(&self, thread: ThreadId, name: &str, bytes: Vec<u8>) -> Result<SavedOutput, ToolError> {
        let (outputs, name) = (self.clone(), self.unshared(thread, name).await);
        let kept =
            blocking(move || outputs.keep(thread, name, bytes.len() as u64, Cursor::new(bytes))).await?;
        Ok(self.publish(thread, kept).await)
    }

    /// As [`Outputs::save`] for a finished download, which is removed whether or not it is kept.
    pub async fn adopt(
        &self,
        thread: ThreadId,
        name: &str,
        download: PathBuf,
        charset: Option<Charset>,
    ) -> Result<SavedOutput, ToolError> {
        let (outputs, name) = (self.clone(), self.unshared(thread, name).await);
        let kept = blocking(move || {
            let file = File::open(&download).map_err(failed)?;
            fs::remove_file(&download).map_err(failed)?;
            outputs.keep(thread, name, file.metadata().map_err(failed)?.len(), file)
        });
        let kept = kept.await?;
        self.sources.lock().entry(kept.path.clone()).and_modify(|source| source.charset = charset);
        Ok(self.publish(thread, kept).await)
    }

    /// Deletes a kept file, from this machine and from the cluster.
    pub async fn remove(&self, file: &Path) {
        if file.starts_with(&self.root) && tokio::fs::remove_file(file).await.is_ok() {
            self.sources.lock().remove(file);
        }
        if let (Some(shared), Some(thread), Some(name)) = (&self.shared, thread_of(file), listed_name(file))
            && let Err(error) = shared.remove(thread, &name).await
        {
            tracing::warn!(?file, %error, "a deleted file stays in the cluster");
        }
    }

    /// Reads one of the thread's own files as text: from its start, or from where an earlier passage ended.
    /// `file` is its name or its path.
    pub async fn read(&self, thread: ThreadId, file: &str, from: Option<u64>) -> Result<Passage, ToolError> {
        let path = self.find(thread, file).await?;
        // A file from before a restart, or from another node, may be from any site.
        let unknown = || Source { scrubber: self.scrubber.unscoped(), charset: None };
        let source = self.sources.lock().get(&path).cloned().unwrap_or_else(unknown);
        self.texts.read(path, source, from).await
    }

    /// Keeps a file that the thread's own client sent, unchanged, in place of any of that name.
    pub async fn put(
        &self,
        thread: ThreadId,
        name: &str,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<PathBuf, ToolError> {
        let (outputs, path) = (self.clone(), self.folder(thread).join(safe_name(name)));
        let path = blocking(move || {
            let mut usage = outputs.usage.lock();
            let (folder, size) = (outputs.folder(thread), bytes.as_ref().len() as u64);
            let Limits { total_bytes, files, .. } = outputs.limits.of_uploads();
            let others = disk::upload_sizes(&folder, &path);
            if others.len() >= files || others.iter().sum::<u64>() + size > total_bytes {
                return Err(ErrorCode::NotAllowed.because(format!(
                    "A thread may keep {files} uploaded files, of {} MiB in all, so this one was not kept. Remove \
                     one with DELETE /v1/files/NAME.",
                    total_bytes >> 20
                )));
            }
            outputs.make_room(&mut usage, thread, size)?;
            disk::write_upload(&folder, &path, bytes.as_ref()).map_err(failed)?;
            let source = Source { scrubber: outputs.scrubber.scoped([]), charset: None };
            outputs.sources.lock().insert(path.clone(), source);
            Ok(path)
        });
        let kept = SavedOutput { path: path.await?, is_redacted: false };
        Ok(self.publish(thread, kept).await.path)
    }

    /// Gives `to` a copy of a file that [`Self::find`] gave, under a name that none of its files has.
    pub async fn copy(&self, file: PathBuf, to: ThreadId) -> Result<PathBuf, ToolError> {
        let name = self.unshared(to, &file.file_name().unwrap_or_default().to_string_lossy()).await;
        let outputs = self.clone();
        let path = blocking(move || {
            let (source, scrubber) =
                (File::open(&file).map_err(failed)?, outputs.sources.lock().get(&file).cloned());
            let mut usage = outputs.usage.lock();
            outputs.make_room(&mut usage, to, source.metadata().map_err(failed)?.len())?;
            let path = disk::write(&outputs.folder(to), name, source).map_err(failed)?;
            outputs.sources.lock().extend(scrubber.map(|scrubber| (path.clone(), scrubber)));
            Ok::<_, ToolError>(path)
        });
        let kept = SavedOutput { path: path.await?, is_redacted: false };
        Ok(self.publish(to, kept).await.path)
    }

    /// The names of the files that the thread has made on this node since then, oldest first.
    pub async fn made_since(&self, thread: ThreadId, since: SystemTime) -> Vec<String> {
        let folder = self.folder(thread);
        let mut files: Vec<_> = blocking(move || files_in(&folder).collect()).await;
        files.sort();
        let new = files.iter().filter(|(made, ..)| *made >= since);
        new.filter_map(|(_, path, _)| listed_name(path)).collect()
    }

    /// As [`Self::made_since`] for all nodes, to the second. It reads the whole cluster's list.
    pub async fn shared_since(&self, thread: ThreadId, since: SystemTime) -> Result<Vec<String>, ToolError> {
        let Some(shared) = &self.shared else { return Ok(Vec::new()) };
        let since = humantime::format_rfc3339_seconds(since).to_string();
        let all = shared.list::<Output>(self.limits.files).await?.into_iter().rev();
        Ok(all.filter(|it| it.thread == thread && it.made >= since).map(|it| it.name).collect())
    }

    /// Where one of the thread's own files is, by its name or path. One from another node is fetched.
    pub async fn find(&self, thread: ThreadId, file: &str) -> Result<PathBuf, ToolError> {
        let (folder, name) = (self.folder(thread), safe_name(file));
        let parent = Path::new(file).parent().filter(|parent| !parent.as_os_str().is_empty());
        // In a cluster the path may be in another node's state folder.
        if parent.is_some_and(|parent| parent.file_name() != folder.file_name()) {
            let why =
                "That is not one of this thread's own files. Give a name or path that a reply gave you.";
            return Err(ErrorCode::NotAllowed.because(why));
        }
        let path = folder.join(&name);
        if let Some(facts) = tokio::fs::symlink_metadata(&path).await.ok().filter(|facts| facts.is_file()) {
            if !self.was_replaced(thread, &name, facts.modified().map_err(failed)?).await {
                return Ok(path);
            }
            tokio::fs::remove_file(&path).await.map_err(failed)?;
        }
        if let Some(shared) = &self.shared
            && let Some(bytes) = shared.get(thread, &name).await?
        {
            // It was redacted when it was first kept.
            let (outputs, name) = (self.scrubbed_by(Scrubber::default()), Name { safe: name, copy: 1 });
            let kept =
                blocking(move || outputs.keep(thread, name, bytes.len() as u64, Cursor::new(bytes))).await?;
            self.sources.lock().remove(&kept.path);
            return Ok(kept.path);
        }
        let own = self.list().await.into_iter().filter(|output| output.thread == thread);
        let others = match own.take(MAX_LISTED_FILES).map(|output| output.name).collect::<Vec<_>>().join(", ")
        {
            names if names.is_empty() => "It has downloaded and saved none".to_owned(),
            names => format!("Its newest are {names}"),
        };
        Err(ErrorCode::NotFound.because(format!("This thread has no file {name}. {others}.")))
    }

    /// Whether [`Self::put`] has given the thread a newer file of that name on another node.
    async fn was_replaced(&self, thread: ThreadId, name: &str, made: SystemTime) -> bool {
        let Some(shared) = &self.shared else { return false };
        let made = humantime::format_rfc3339_seconds(made).to_string();
        matches!(shared.about::<Output>(thread, name).await, Ok(Some(shared)) if shared.made > made)
    }

    fn keep(
        &self,
        thread: ThreadId,
        name: Name,
        size: u64,
        mut source: impl Read + Seek,
    ) -> Result<SavedOutput, ToolError> {
        let limit = self.limits.file_bytes;
        if size > limit {
            let message = format!("The file has {size} bytes and the limit is {limit}, so it was not kept.");
            return Err(ErrorCode::Unsupported.because(message));
        }
        // Before the lock is taken, since a large file takes a while.
        let redacted = self.redact(source.by_ref().take(size)).map_err(failed)?;
        let (mut usage, folder, is_redacted) = (self.usage.lock(), self.folder(thread), redacted.is_some());
        self.make_room(&mut usage, thread, size)?;
        let written = match redacted {
            Some(copy) => disk::write(&folder, name, copy),
            None => source.rewind().and_then(|()| disk::write(&folder, name, source.take(size))),
        };
        let path = written.map_err(failed)?;
        self.sources.lock().insert(path.clone(), Source { scrubber: self.scrubber.clone(), charset: None });
        Ok(SavedOutput { path, is_redacted })
    }

    /// A copy without its secrets, if it is text and has any. Masks would spoil any other file.
    fn redact(&self, source: impl Read) -> io::Result<Option<File>> {
        if self.scrubber.is_empty() {
            return Ok(None);
        }
        create_folder(&self.root)?;
        let mut copy = tempfile::tempfile_in(&self.root)?;
        match self.scrubber.copy(source, &mut copy) {
            Ok(true) => copy.rewind().map(|()| Some(copy)),
            Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(error),
            _ => Ok(None),
        }
    }

    /// Deletes files until one more of `size` fits, or else refuses that and deletes none.
    fn make_room(&self, usage: &mut Option<Usage>, writer: ThreadId, size: u64) -> Result<(), ToolError> {
        *usage = usage.map(|used| used.with(size)).filter(|used| used.fits(self.limits));
        if usage.is_some() {
            return Ok(());
        }
        let found = retention::surplus(&self.root, self.limits, writer, size, &*self.is_lasting);
        let (surplus, used) = found.ok_or_else(|| {
            ToolError::for_the_operator(format!(
                "The file was not kept: the outputs are full of files from the last day ({} files or {} MiB). Move \
                 or delete some from {}.",
                self.limits.files,
                self.limits.total_bytes >> 20,
                self.root.display()
            ))
        })?;
        *usage = Some(used);
        for path in &surplus {
            tracing::info!(?path, "an output is deleted to make room");
            self.sources.lock().remove(path);
            if let Err(error) = fs::remove_file(path) {
                tracing::warn!(?path, %error, "an old output cannot be removed");
            }
            // Fails, as it should, while the folder holds more.
            if let Some(folder) = path.parent().filter(|folder| fs::remove_dir(folder).is_ok()) {
                drop(fs::remove_file(agent_file(folder)));
            }
        }
        Ok(())
    }
}

fn failed(error: io::Error) -> ToolError {
    ToolError::for_the_operator(format!("The file could not be kept: {error}."))
}
