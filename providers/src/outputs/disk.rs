//! The threads' folders on disk: writing to them and listing them.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tabherd_config::ThreadId;
use tabherd_config::private_files::create_folder;
use tempfile::NamedTempFile;

use super::name::Name;

/// Writes a file that has no name of its own yet.
fn stage(folder: &Path, mut source: impl Read) -> io::Result<NamedTempFile> {
    create_folder(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    io::copy(&mut source, &mut file).map(|_| file)
}

pub(super) fn write(folder: &Path, mut name: Name, source: impl Read) -> io::Result<PathBuf> {
    let file = stage(folder, source)?;
    while folder.join(name.to_string()).symlink_metadata().is_ok() {
        name.copy += 1;
    }
    let path = folder.join(name.to_string());
    file.persist(&path)?;
    Ok(path)
}

/// Writes a file that a client has sent. It is read-only, which tells it from the thread's other files.
pub(super) fn write_upload(folder: &Path, path: &Path, source: impl Read) -> io::Result<()> {
    let file = stage(folder, source)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(0o400))?;
    file.persist(path)?;
    Ok(())
}

/// The sizes of a folder's uploads, apart from the one that is being `replaced`.
pub(super) fn upload_sizes(folder: &Path, replaced: &Path) -> Vec<u64> {
    let others =
        entries(folder).filter(|file| file.path() != replaced).filter_map(|file| file.metadata().ok());
    others.filter(|facts| facts.permissions().readonly()).map(|facts| facts.len()).collect()
}

/// The file beside a thread's folder that holds its agent's name.
pub(super) fn agent_file(folder: &Path) -> PathBuf {
    folder.with_extension("agent")
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// When each was made, where it is and its size.
pub(super) fn files_in(folder: &Path) -> impl Iterator<Item = (SystemTime, PathBuf, u64)> + use<> {
    entries(folder).filter_map(|file| {
        let facts = file.metadata().ok()?;
        Some((facts.modified().ok()?, file.path(), facts.len()))
    })
}

/// Every thread's files, oldest first.
pub(super) fn files_under(root: &Path) -> Vec<(SystemTime, PathBuf, u64)> {
    let mut files: Vec<_> = entries(root).flat_map(|folder| files_in(&folder.path())).collect();
    files.sort();
    files
}

/// `None` for a file that is still being written.
pub(super) fn listed_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?.to_owned())
}

/// The thread whose folder holds that file.
pub(super) fn thread_of(file: &Path) -> Option<ThreadId> {
    file.parent()?.file_name()?.to_str()?.parse().ok()
}
