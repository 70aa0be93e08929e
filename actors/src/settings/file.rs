//! The settings file on disk. These block; errors start with the file's path.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use tabherd_config::Settings;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FileError {
    message: String,
    /// Why a new value was refused, in a person's words.
    pub plain: Option<String>,
}

fn about(path: &Path, reason: impl std::fmt::Display) -> FileError {
    FileError { message: format!("{}: {reason}", path.display()), plain: None }
}

/// Writes the commented defaults, unless there is a file or a link by that name.
pub fn create_if_absent(path: &Path) -> Result<(), FileError> {
    match fs::symlink_metadata(path) {
        Ok(_) => Ok(()),
        Err(_) => replace(path, Settings::TEMPLATE).map_err(|error| about(path, error)),
    }
}

pub fn read(path: &Path) -> Result<Settings, FileError> {
    read_text(path)?.parse().map_err(|error| about(path, error))
}

/// Changes one key. Whoever reads the file meanwhile sees all of the old text or all of the new.
pub fn set(path: &Path, key: &str, value: &str) -> Result<(), FileError> {
    let edited = Settings::edit(&read_text(path)?, key, value).map_err(|error| match error.line {
        Some(_) => about(path, error),
        None => FileError { message: error.to_string(), plain: Some(error.plain_reason()) },
    })?;
    // Resolved first, so that a link into a folder of dot files stays a link.
    fs::canonicalize(path).and_then(|real| replace(&real, &edited)).map_err(|error| about(path, error))
}

fn read_text(path: &Path) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(about(path, "the file is gone")),
        Err(error) => Err(about(path, error)),
        Ok(size) if size as u64 > MAX_FILE_BYTES => Err(about(path, "the file is larger than 1 MiB")),
        Ok(_) => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            about(path, format_args!("line {line}: this is not UTF-8; save the file in that encoding"))
        }),
    }
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    tabherd_config::private_files::sync_folder(folder)
}
