//! The record of which rows have begun and ended, by which the same command goes on after an interruption.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tabherd_client::home::Home;
use tabherd_config::{RunId, private_files};

use super::Template;

const FOLDER: &str = "batches";
/// What a row has only read is read anew after this, so that a nightly job gets no old values.
const MAX_READING_AGE: Duration = Duration::from_secs(12 * 60 * 60);

pub type Key = u64;

pub fn key_of(value: &impl Serialize) -> Key {
    let digest = Sha256::digest(serde_json::json!(value).to_string());
    digest.iter().take(size_of::<Key>()).fold(0, |key, &byte| key << 8 | Key::from(byte))
}

/// One line of the file. A row's last one counts.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// An attempt begins, with this key of its schema, its flow and its input files.
    Attempt(Key),
    /// Its run is about to be asked for, or has been given this id.
    Began {
        row: Key,
        run: Option<RunId>,
        looks_up: bool,
    },
    /// The daemon started no run.
    Refused {
        row: Key,
    },
    Ended {
        row: Key,
        acted: bool,
        is_done: bool,
        at: SystemTime,
        report: Value,
    },
    /// All rows have had their turn.
    Finished,
}

pub struct Ledger {
    path: PathBuf,
    file: File,
    /// Where the entries are that earlier attempts left, and whether each row's reading may be repeated.
    earlier: HashMap<Key, (u64, usize, bool)>,
    has_acted: Cell<bool>,
}

impl Ledger {
    pub fn open(
        home: &Home,
        rows: &Path,
        Template { order, thread, files }: &Template,
        restart: bool,
    ) -> Result<Self> {
        let rows = rows.canonicalize().unwrap_or_else(|_| rows.to_owned());
        // Not its grants or its limits, which are what people change after a failure.
        let task = (&order.goal, &order.url, &order.vars, &thread.agent, &thread.grants.project);
        let path = home.join(FOLDER).join(format!("{:016x}.jsonl", key_of(&(rows.to_string_lossy(), task))));
        // These do not name the record, or a row that has acted would run again once one is changed.
        let version = |file: &PathBuf| {
            fs::metadata(file).ok().map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()))
        };
        let terms = key_of(&(&order.schema, &order.flow, files.iter().map(version).collect::<Vec<_>>()));
        let opened = private_files::create_folder(&home.join(FOLDER))
            .and_then(|()| File::options().read(true).append(true).create(true).mode(0o600).open(&path));
        let file = opened.with_context(|| format!("cannot write {}", path.display()))?;
        file.try_lock()
            .map_err(|_| anyhow!("the same command is running already; wait for it, or stop it"))?;
        let (mut earlier, mut end, mut line) = (HashMap::new(), 0, Vec::new());
        let (mut reader, mut has_same_terms) = (BufReader::new(&file), false);
        // A line that a crash cut short is dropped.
        while !restart && reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let damaged = || {
                format!(
                    "{} is damaged, so it is unknown which rows have acted; --restart runs all",
                    path.display()
                )
            };
            match serde_json::from_slice(&line).with_context(damaged)? {
                Entry::Attempt(key) => has_same_terms = key == terms,
                Entry::Ended { row, acted: false, is_done, at, .. } => {
                    let is_fresh = has_same_terms && at.elapsed().is_ok_and(|age| age < MAX_READING_AGE);
                    earlier.remove(&row);
                    earlier.extend((is_done && is_fresh).then_some((row, (end, line.len(), true))));
                }
                Entry::Began { row, .. } | Entry::Ended { row, .. } => {
                    earlier.insert(row, (end, line.len(), false));
                }
                Entry::Refused { row } => _ = earlier.remove(&row),
                Entry::Finished => earlier.retain(|_, (.., has_only_read)| !*has_only_read),
            }
            end += line.len() as u64;
            line.clear();
        }
        file.set_len(end)?;
        let ledger = Self { path, file, earlier, has_acted: Cell::new(false) };
        ledger.add(&Entry::Attempt(terms))?;
        Ok(ledger)
    }

    /// What an earlier attempt left of a row, unless it is to run again.
    pub fn earlier(&self, row: Key) -> Result<Option<Entry>> {
        let Some(&(offset, length, _)) = self.earlier.get(&row) else { return Ok(None) };
        let mut line = vec![0; length];
        self.file.read_exact_at(&mut line, offset)?;
        let entry = serde_json::from_slice(&line)?;
        self.count(&entry);
        Ok(Some(entry))
    }

    fn count(&self, entry: &Entry) {
        self.has_acted.set(self.has_acted.get() || matches!(entry, Entry::Ended { acted: true, .. }));
    }

    /// Adds an entry. That a row which may act has begun is on the disk before it does.
    pub fn add(&self, entry: &Entry) -> Result<()> {
        self.count(entry);
        let mut written = (&self.file).write_all(format!("{}\n", serde_json::to_string(entry)?).as_bytes());
        if let Entry::Began { run: None, looks_up: false, .. } = entry {
            written = written.and_then(|()| self.file.sync_data());
        }
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Ends a batch in which every row has had its turn. Says whether the record stays, for the rows that acted.
    pub fn close(&self, has_failures: bool) -> Result<bool> {
        let stays = has_failures && self.has_acted.get();
        if stays {
            self.add(&Entry::Finished)?
        } else {
            fs::remove_file(&self.path)?
        }
        Ok(stays)
    }
}
