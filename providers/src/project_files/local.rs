//! Project files on this machine's disk, which people's editors also write, without taking a lock.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use tabherd_config::ProjectName;
use tabherd_config::private_files::{create_folder, if_there, sync_folder};
use tempfile::{NamedTempFile, TempPath};

use super::{FOLDER, FileBackend, FileError, FileName, Revision};
use crate::blocking;

/// Two writes this close can leave a file with the same time and size.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The same, on a file system that keeps only whole seconds.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

pub struct LocalBackend {
    folder: PathBuf,
    /// A write goes on after its call is cancelled, so writes take turns here too.
    swapping: Arc<Mutex<()>>,
}

impl LocalBackend {
    pub fn new(home: &Path) -> Self {
        Self { folder: home.join(FOLDER), swapping: Arc::default() }
    }

    async fn at<T: Send + 'static>(
        &self,
        name: &FileName,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, FileError> {
        let path = self.folder.join(name.project.as_str()).join(&*name.file);
        blocking(move || work(&path)).await.map_err(|error| unavailable(name, &error))
    }
}

fn unavailable(what: impl ToString, error: &io::Error) -> FileError {
    FileError::Unavailable { what: what.to_string(), reason: error.to_string() }
}

#[async_trait]
impl FileBackend for LocalBackend {
    async fn revision(&self, name: &FileName) -> Result<Option<Revision>, FileError> {
        self.at(name, |path| Ok(settled(path)?.as_ref().map(revision))).await
    }

    async fn load(
        &self,
        name: &FileName,
        max_bytes: usize,
    ) -> Result<Option<(Revision, Vec<u8>)>, FileError> {
        let loaded = self.at(name, move |path| {
            // Taken first: if the file changes while it is read, the next use reads it again.
            let Some(metadata) = settled(path)? else { return Ok(None) };
            let mut bytes = Vec::new();
            if metadata.len() <= max_bytes as u64 {
                let Some(file) = if_there(File::open(path))? else { return Ok(None) };
                file.take(max_bytes as u64).read_to_end(&mut bytes)?;
            }
            Ok(Some((metadata, bytes)))
        });
        match loaded.await? {
            Some((metadata, _)) if metadata.len() > max_bytes as u64 => {
                Err(FileError::TooLarge { name: name.clone(), max_bytes })
            }
            loaded => Ok(loaded.map(|(metadata, bytes)| (revision(&metadata), bytes))),
        }
    }

    async fn replace(
        &self,
        name: &FileName,
        expected: Option<Revision>,
        bytes: Vec<u8>,
    ) -> Result<Option<Revision>, FileError> {
        let swapping = self.swapping.clone();
        self.at(name, move |path| {
            // A link to a file that is kept elsewhere stays a link.
            let path = if_there(fs::canonicalize(path))?.unwrap_or_else(|| path.to_owned());
            let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
            create_folder(folder)?;
            let (file, draft) = draft(folder, &path, &bytes)?.into_parts();
            let written = revision(&file.metadata()?);
            let turn = swapping.lock();
            let (is_done, left_over) = match expected {
                Some(expected) => (swap(&draft, &path, expected)?, Some(draft)),
                None => (create(draft, &path)?, None),
            };
            drop(turn);
            sync_folder(folder)?;
            // Freeing a large file takes as long as writing it, and the sync would wait for that.
            tokio::task::spawn_blocking(move || drop(left_over));
            Ok(is_done.then_some(written))
        })
        .await
    }

    async fn remove(&self, name: &FileName) -> Result<(), FileError> {
        self.at(name, |path| {
            let removed = if_there(fs::remove_file(path))?;
            removed.and(path.parent()).map_or(Ok(()), sync_folder)
        })
        .await
    }

    async fn names(&self) -> Result<Vec<FileName>, FileError> {
        let folder = self.folder.clone();
        let paths =
            blocking(move || super::list(&folder)).await.map_err(|error| unavailable(FOLDER, &error))?;
        Ok(paths.iter().filter_map(|path| FileName::at(path)).collect())
    }

    async fn projects(&self, file: &'static str) -> Result<Vec<ProjectName>, FileError> {
        let folder = self.folder.clone();
        let found = blocking(move || {
            let mut projects: Vec<ProjectName> = Vec::new();
            for entry in if_there(fs::read_dir(folder))?.into_iter().flatten() {
                let entry = entry?;
                if entry.path().join(file).exists() {
                    projects.extend(entry.file_name().to_str().and_then(|name| name.parse().ok()));
                }
            }
            projects.sort();
            Ok(projects)
        });
        found.await.map_err(|error| unavailable(FOLDER, &error))
    }
}

fn revision(metadata: &Metadata) -> Revision {
    let mut hasher = DefaultHasher::new();
    (metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec()).hash(&mut hasher);
    Revision(hasher.finish())
}

/// Waits until the clock has moved on from the file's time, so that any later write changes that.
fn settled(path: &Path) -> io::Result<Option<Metadata>> {
    let Some(metadata) = if_there(fs::metadata(path))? else { return Ok(None) };
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if let Ok(age) = metadata.modified()?.elapsed() {
        std::thread::sleep(tick(&metadata).saturating_sub(age));
    }
    Ok(Some(metadata))
}

fn tick(metadata: &Metadata) -> Duration {
    if metadata.ctime_nsec() == 0 { COARSE_CLOCK_TICK } else { CLOCK_TICK }
}

fn draft(folder: &Path, replaces: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    let file = draft.as_file();
    if let Some(old) = if_there(fs::metadata(replaces))? {
        file.set_permissions(old.permissions())?;
    }
    // Dated one tick back, it is settled at once.
    file.set_modified(SystemTime::now() - tick(&file.metadata()?))?;
    file.sync_all()?;
    Ok(draft)
}

/// Moves a draft into place, where there is no file yet.
fn create(draft: TempPath, path: &Path) -> io::Result<bool> {
    match draft.persist_noclobber(path).map_err(|refused| refused.error) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        Err(_) if path.is_symlink() && !path.exists() => Err(io::Error::other("it is a link to nothing")),
        placed => Ok(placed.is_ok()),
    }
}

/// The two files change places, and change back if an edit came between the look and the move.
fn swap(draft: &Path, path: &Path, expected: Revision) -> io::Result<bool> {
    let is_expected = |path: &Path| {
        if_there(fs::metadata(path)).map(|found| found.as_ref().map(revision) == Some(expected))
    };
    if !is_expected(path)? {
        return Ok(false);
    }
    match exchange(draft, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        // Not every file system can.
        Err(_) => fs::rename(draft, path).map(|()| true),
        Ok(()) if is_expected(draft)? => Ok(true),
        Ok(()) => fs::rename(draft, path).map(|()| false),
    }
}

fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}
