//! The store's folder: what is in it and whether that is intact, found out before anything is written.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tabherd_config::private_files;

use super::frame::FIRST_FRAME;
use super::local::is_page;
use super::log::{Log, damaged};
use super::{Entries, LocalStore, StoreError, format1, io_error};

/// Raised when older versions could no longer use the folder safely.
const FORMAT: u32 = 2;
/// It is written last, so a first start or a migration that a crash cut short is made again.
const FORMAT_FILE: &str = "format";
const RECORDS: &str = "records";
const PAGES: &str = "pages";

pub(super) struct Logs {
    pub records: Log,
    pub pages: Log,
}

pub struct StoreFolder {
    path: PathBuf,
    format: Option<u32>,
    found: Found,
}

enum Found {
    Nothing,
    Format1(Entries),
    Logs(Box<Logs>),
}

impl StoreFolder {
    /// Checks the store in `path`, if there is one, and changes nothing. Blocks.
    pub fn inspect(path: &Path) -> Result<Self, StoreError> {
        let format = read_format(path)?;
        let has_frames = |name| fs::metadata(path.join(name)).is_ok_and(|file| file.len() > FIRST_FRAME);
        let found = if format != Some(FORMAT) && path.join(format1::FOLDER).exists() {
            Found::Format1(format1::read(path)?)
        } else if format == Some(FORMAT) || has_frames(RECORDS) || has_frames(PAGES) {
            Found::Logs(Box::new(Logs { records: Log::open(path, RECORDS)?, pages: Log::open(path, PAGES)? }))
        } else {
            Found::Nothing
        };
        Ok(Self { path: path.to_owned(), format, found })
    }

    pub fn has_store(&self) -> bool {
        !matches!(self.found, Found::Nothing)
    }

    /// Whether any key starts with `prefix`.
    pub fn has_any(&self, prefix: &str) -> bool {
        match &self.found {
            Found::Nothing => false,
            Found::Format1(entries) => entries.keys().any(|key| key.starts_with(prefix)),
            Found::Logs(logs) => logs.both().iter().any(|log| log.snapshot(prefix).keys().next().is_some()),
        }
    }

    /// Every entry whose key starts with `prefix`.
    pub fn entries(&self, prefix: &str) -> Result<Entries, StoreError> {
        match &self.found {
            Found::Nothing => Ok(Entries::new()),
            Found::Format1(entries) => {
                let wanted = entries.iter().filter(|(key, _)| key.starts_with(prefix));
                Ok(wanted.map(|(key, value)| (key.clone(), value.clone())).collect())
            }
            Found::Logs(logs) => {
                logs.both().into_iter().flat_map(|log| log.snapshot(prefix).entries()).collect()
            }
        }
    }

    /// Starts, migrates or recovers the store, as it needs. The caller keeps other processes away. Blocks.
    pub fn open(self) -> Result<LocalStore, StoreError> {
        let Self { path, format, found } = self;
        let logs = match found {
            Found::Nothing => Logs::create(&path, &Entries::new())?,
            Found::Format1(entries) => Logs::create(&path, &entries)?,
            Found::Logs(logs) => {
                logs.both().into_iter().try_for_each(Log::recover)?;
                if format != Some(FORMAT) {
                    write_format(&path)?;
                }
                *logs
            }
        };
        // A copy that stays is never read, and the next start tries again.
        let _ = fs::remove_dir_all(path.join(format1::FOLDER));
        LocalStore::start(&path, logs)
    }

    /// Writes a new store of `entries` in `path`. Blocks.
    pub fn create(path: &Path, entries: &Entries) -> Result<(), StoreError> {
        Logs::create(path, entries).map(drop)
    }
}

impl Logs {
    fn both(&self) -> [&Log; 2] {
        [&self.records, &self.pages]
    }

    fn create(path: &Path, entries: &Entries) -> Result<Self, StoreError> {
        private_files::create_folder(path).map_err(|error| io_error(path, &error))?;
        let logs = Self { records: Log::create(path, RECORDS)?, pages: Log::create(path, PAGES)? };
        for (key, value) in entries {
            if is_page(key) { &logs.pages } else { &logs.records }.write(key.clone(), Some(value))?;
        }
        logs.both().into_iter().try_for_each(Log::sync)?;
        private_files::sync_folder(path).map_err(|error| io_error(path, &error))?;
        write_format(path).map(|()| logs)
    }
}

fn read_format(folder: &Path) -> Result<Option<u32>, StoreError> {
    let file = folder.join(FORMAT_FILE);
    match fs::read(&file).map(|bytes| String::from_utf8_lossy(&bytes).trim().parse()) {
        Ok(Ok(format @ 1..=FORMAT)) => Ok(Some(format)),
        Ok(Ok(0) | Err(_)) => Err(damaged(&file, "it holds no format's number")),
        Ok(Ok(_)) => Err(StoreError::Newer(format!("the state in {}", folder.display()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io_error(folder, &error)),
    }
}

fn write_format(folder: &Path) -> Result<(), StoreError> {
    private_files::write(&folder.join(FORMAT_FILE), format!("{FORMAT}\n").as_bytes())
        .map_err(|error| io_error(folder, &error))
}
