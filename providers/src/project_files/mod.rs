//! The JSON files under `projects/NAME/`, which people may edit while agents use them.
//!
//! The bytes on the [`FileBackend`] are the only truth. [`ProjectFiles`] keeps each file parsed for as long
//! as its revision stays the same, and a change is made again if anyone else wrote in between.

mod json;
mod local;
mod names;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use derive_more::Display;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tabherd_config::{ErrorCode, ProjectName, SavedName, ToolError};
use tokio::sync::watch;

pub use self::local::LocalBackend;
pub(crate) use self::names::{find_named, no_name_twice, remove_named};
use crate::blocking;

/// In the state folder.
pub const FOLDER: &str = "projects";
/// In a project's folder.
pub const FLOWS: &str = "flows";
pub const MAX_FLOW_BYTES: usize = 256 << 10;
/// Editors empty a file, or move it away, before they write it. This is ample for them to finish.
const EDITOR_SAVE_DELAY: Duration = Duration::from_millis(100);
/// How often a change is tried. Each lost attempt means that another writer got through.
const MAX_ATTEMPTS: u32 = 20;

/// The project and the file that a path within [`FOLDER`] names, if it is a JSON file or a flow, and no draft.
pub fn split_path(path: &str) -> Option<(ProjectName, &str)> {
    let (project, file) = path.split_once('/')?;
    let is_kept = match file.split_once('/') {
        Some((folder, flow)) => folder == FLOWS && flow.ends_with(".toml") && !flow.contains('/'),
        None => file.ends_with(".json"),
    };
    project.parse().ok().zip(is_kept.then_some(file))
}

/// The paths of all projects' files within `projects`.
pub fn list(projects: &Path) -> io::Result<Vec<String>> {
    let (mut paths, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop().filter(|_| projects.is_dir()) {
        for entry in std::fs::read_dir(projects.join(&folder))? {
            let entry = entry?;
            let path = format!("{folder}{}", entry.file_name().display());
            if entry.path().is_file() {
                paths.extend(split_path(&path).is_some().then_some(path));
            } else if entry.path().is_dir()
                && (folder.is_empty() || path.split_once('/').is_some_and(|it| it.1 == FLOWS))
            {
                folders.push(path + "/");
            }
        }
    }
    Ok(paths)
}

/// What one kind of file holds. A file that is absent holds the default.
///
/// Check values while deserialising, so that the error has a line. Deny unknown keys or keep them:
/// one that is ignored would be lost at the next write.
pub trait Document:
    Serialize + DeserializeOwned + Default + Clone + PartialEq + Send + Sync + 'static
{
    /// Such as `tasks.json`.
    const FILE: &'static str;
    const MAX_BYTES: usize;
}

/// Which file of which project. It reads as its path within the state folder.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Display)]
#[display("{FOLDER}/{project}/{file}")]
pub struct FileName {
    pub project: ProjectName,
    pub file: Cow<'static, str>,
}

impl FileName {
    pub fn of_flow(project: &ProjectName, flow: &SavedName) -> Self {
        Self { project: project.clone(), file: format!("{FLOWS}/{flow}.toml").into() }
    }

    /// Where the version before this one is kept.
    pub fn former(&self) -> Self {
        Self { project: self.project.clone(), file: format!("{}.old", self.file).into() }
    }

    /// The name of the flow that it holds, if it holds one.
    pub fn flow(&self) -> Option<SavedName> {
        self.file.strip_prefix(FLOWS)?.strip_prefix('/')?.strip_suffix(".toml")?.parse().ok()
    }

    /// As [`split_path`].
    pub(crate) fn at(path: &str) -> Option<Self> {
        split_path(path).map(|(project, file)| Self { project, file: file.to_owned().into() })
    }
}

/// Differs whenever the bytes do. Where one is optional, `None` is a file that is absent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Revision(pub u64);

/// Where the bytes are kept.
#[async_trait]
pub trait FileBackend: Send + Sync {
    /// Is asked before every use, so it must be cheap.
    async fn revision(&self, name: &FileName) -> Result<Option<Revision>, FileError>;

    /// Refuses more than `max_bytes` without reading them.
    async fn load(&self, name: &FileName, max_bytes: usize)
    -> Result<Option<(Revision, Vec<u8>)>, FileError>;

    /// Writes whole and durably, and gives the new revision. If the file is not at `expected`, it
    /// writes nothing and gives `None`.
    async fn replace(
        &self,
        name: &FileName,
        expected: Option<Revision>,
        bytes: Vec<u8>,
    ) -> Result<Option<Revision>, FileError>;

    async fn remove(&self, name: &FileName) -> Result<(), FileError>;

    /// Every project's files.
    async fn names(&self) -> Result<Vec<FileName>, FileError>;

    /// The projects that have such a file.
    async fn projects(&self, file: &'static str) -> Result<Vec<ProjectName>, FileError>;
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    #[error(
        "{name}, line {line}: {reason}. The file is left as it is, and cannot be used until it is mended"
    )]
    Broken { name: FileName, line: usize, reason: String },
    #[error("{name} is over its limit of {} KiB. The file is left as it is", max_bytes >> 10)]
    TooLarge { name: FileName, max_bytes: usize },
    #[error("{name} has no room for this within its limit of {} KiB. Nothing was changed", max_bytes >> 10)]
    Full { name: FileName, max_bytes: usize },
    #[error("{name} keeps being changed by others. Nothing was changed")]
    Contended { name: FileName },
    #[error("{what} cannot be used: {reason}")]
    Unavailable { what: String, reason: String },
}

impl From<FileError> for ToolError {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Contended { .. } => ErrorCode::Busy.because(format!("{error}. Retry in a second.")),
            _ => ToolError::for_the_operator(format!("{error}.")),
        }
    }
}

/// What a change does to a file's size.
#[derive(Clone, Copy)]
pub enum Growth {
    /// It must leave a tenth of the limit free, so that a full file can still be worked off and cleared out.
    Adds,
    Slight,
}

/// A file as it was last seen.
struct Seen<D> {
    revision: Option<Revision>,
    content: Result<Arc<D>, FileError>,
}

/// A file's cached content. Its lock serialises this process's writes to the file.
type Slot<D> = tokio::sync::Mutex<Option<Seen<D>>>;

pub struct ProjectFiles {
    /// For a file that is no [`Document`].
    pub backend: Arc<dyn FileBackend>,
    slots: Mutex<HashMap<FileName, Arc<dyn Any + Send + Sync>>>,
    changed: watch::Sender<()>,
}

impl ProjectFiles {
    pub fn new(backend: Arc<dyn FileBackend>) -> Self {
        Self { backend, slots: Mutex::default(), changed: watch::Sender::default() }
    }

    /// What the file holds now. It is the same `Arc` for as long as the file stays the same.
    pub async fn read<D: Document>(&self, project: &ProjectName) -> Result<Arc<D>, FileError> {
        let (name, slot) = self.slot::<D>(project);
        let mut seen = slot.lock().await;
        Ok(self.refresh(&name, &mut seen).await?.1)
    }

    /// Returns once what `edit` did is stored. If `edit` fails or changes nothing, nothing is written.
    /// It may be called again on newer content, so it must have no other effect.
    pub async fn change<D: Document, T>(
        &self,
        project: &ProjectName,
        edit: impl FnMut(&mut D) -> Result<T, ToolError> + Send,
    ) -> Result<T, ToolError> {
        Ok(self.revise(project, Growth::Slight, edit).await?.1)
    }

    /// [`Self::change`] for what [adds](Growth::Adds) content.
    pub async fn extend<D: Document, T>(
        &self,
        project: &ProjectName,
        edit: impl FnMut(&mut D) -> Result<T, ToolError> + Send,
    ) -> Result<T, ToolError> {
        Ok(self.revise(project, Growth::Adds, edit).await?.1)
    }

    /// The projects that have this file.
    pub async fn projects<D: Document>(&self) -> Result<Vec<ProjectName>, FileError> {
        self.backend.projects(D::FILE).await
    }

    /// Is told when a file is written here, or is found to have changed when it is next used.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// [`Self::change`] that also gives the file as `edit` left it.
    pub async fn revise<D: Document, T>(
        &self,
        project: &ProjectName,
        growth: Growth,
        mut edit: impl FnMut(&mut D) -> Result<T, ToolError> + Send,
    ) -> Result<(Arc<D>, T), ToolError> {
        let room = match growth {
            Growth::Adds => D::MAX_BYTES / 10 * 9,
            Growth::Slight => D::MAX_BYTES,
        };
        let (name, slot) = self.slot::<D>(project);
        let mut seen = slot.lock().await;
        for attempt in 0..MAX_ATTEMPTS {
            let (revision, before) = self.refresh(&name, &mut seen).await?;
            let mut after = D::clone(&before);
            let result = edit(&mut after)?;
            if after == *before {
                return Ok((before, result));
            }
            let (after, bytes) = blocking(move || {
                let bytes = json::write(&after);
                (Arc::new(after), bytes)
            })
            .await;
            if bytes.len() > room {
                return Err(FileError::Full { name, max_bytes: D::MAX_BYTES }.into());
            }
            if let Some(revision) = self.backend.replace(&name, revision, bytes).await? {
                *seen = Some(Seen { revision: Some(revision), content: Ok(after.clone()) });
                self.changed.send_replace(());
                return Ok((after, result));
            }
            // Writers that collided would otherwise collide again.
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..=10) * u64::from(attempt))).await;
        }
        Err(FileError::Contended { name }.into())
    }

    async fn refresh<D: Document>(
        &self,
        name: &FileName,
        seen: &mut Option<Seen<D>>,
    ) -> Result<(Option<Revision>, Arc<D>), FileError> {
        let revision = self.backend.revision(name).await?;
        let known = match seen {
            Some(known) if known.revision == revision => known,
            _ => {
                let mut found = self.load::<D>(name).await?;
                if found.content.is_err() || (found.revision.is_none() && seen.is_some()) {
                    tokio::time::sleep(EDITOR_SAVE_DELAY).await;
                    found = self.load(name).await?;
                }
                self.changed.send_replace(());
                seen.insert(found)
            }
        };
        Ok((known.revision, known.content.clone()?))
    }

    async fn load<D: Document>(&self, name: &FileName) -> Result<Seen<D>, FileError> {
        let Some((revision, bytes)) = self.backend.load(name, D::MAX_BYTES).await? else {
            return Ok(Seen { revision: None, content: Ok(Arc::default()) });
        };
        let name = name.clone();
        let content = blocking(move || json::read(name, &bytes).map(Arc::new)).await;
        Ok(Seen { revision: Some(revision), content })
    }

    fn slot<D: Document>(&self, project: &ProjectName) -> (FileName, Arc<Slot<D>>) {
        let name = FileName { project: project.clone(), file: D::FILE.into() };
        let mut slots = self.slots.lock();
        let slot = slots.entry(name.clone()).or_insert_with(|| Arc::new(Slot::<D>::default())).clone();
        (name, slot.downcast().expect("each kind of document has a file of its own"))
    }
}
