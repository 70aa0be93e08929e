//! Which files may be databases: none in the state folder, by whatever name it is reached.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, ToolError};

use super::invalid;
use crate::uploads::would_be;

/// A path with its links resolved.
pub(super) struct Found {
    pub path: PathBuf,
    pub exists: bool,
}

/// The file need not exist, but its folder must.
pub(super) fn find(path: &Path, home: &Path) -> Result<Found, ToolError> {
    let shown = excerpt(&path.to_string_lossy(), 300);
    let unusable = |error: io::Error| invalid(format!("{shown} cannot be used: {error}."));
    let real = would_be(path).ok_or_else(|| invalid(format!("{shown} is a link that leads nowhere.")))?;
    // Joining nothing leaves a closing slash.
    let real: PathBuf = real.components().collect();
    // By identity, since mounts and file systems that ignore case give a folder several paths.
    let state = fs::metadata(home).map_err(unusable)?;
    let is_inside = real.ancestors().flat_map(fs::metadata).any(|folder| is_same(&folder, &state));
    let file = fs::metadata(&real);
    if is_inside || file.as_ref().is_ok_and(|file| file.is_file() && file.nlink() > 1 && holds(home, file)) {
        return Err(ErrorCode::NotAllowed
            .because(format!("{shown} is in Tabherd's state folder, which is never a database.")));
    }
    match file {
        Ok(file) if file.is_file() => Ok(Found { path: real, exists: true }),
        Ok(_) => Err(invalid(format!("{shown} is not a regular file."))),
        Err(error) if error.kind() == io::ErrorKind::NotFound && real.parent().is_some_and(Path::is_dir) => {
            Ok(Found { path: real, exists: false })
        }
        Err(error) => Err(unusable(error)),
    }
}

fn is_same(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Whether `file` has a hard link somewhere under `folder`.
fn holds(folder: &Path, file: &Metadata) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        entry.metadata().is_ok_and(|it| is_same(&it, file) || it.is_dir() && holds(&entry.path(), file))
    })
}
