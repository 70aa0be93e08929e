//! The log's files: numbered, appended to one at a time, and dropped whole from the old end.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tabherd_config::private_files::{create_folder, sync_folder};
use tabherd_config::settings::AuditSettings;

use super::retention::Retention;

/// A file holds at most this share of either limit, which is how much goes at a time.
const SHARES: u32 = 16;

pub(super) struct Segments {
    folder: PathBuf,
    /// `None` until the limits are known. Nothing is removed meanwhile.
    retention: Option<Retention>,
    current: Option<Segment>,
}

struct Segment {
    file: BufWriter<File>,
    size: u64,
    started: SystemTime,
}

impl Segment {
    fn flush(&mut self, sync: bool) -> io::Result<()> {
        self.file.flush()?;
        if sync { self.file.get_ref().sync_data() } else { Ok(()) }
    }
}

impl Segments {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, retention: None, current: None }
    }

    /// A lower limit counts only for the records that follow.
    pub fn set_limits(&mut self, limits: AuditSettings) -> io::Result<()> {
        let newest = numbered(&self.folder).pop().map(|(number, _)| number);
        self.change_retention(|retention| retention.change(limits, newest))
    }

    pub fn apply_limits_to_all(&mut self) -> io::Result<()> {
        self.change_retention(|retention| retention.former.clear())
    }

    fn change_retention(&mut self, change: impl FnOnce(&mut Retention)) -> io::Result<()> {
        let before = self.retention.clone().unwrap_or_else(|| Retention::load(&self.folder));
        let mut after = before.clone();
        change(&mut after);
        if after != before {
            after.store(&self.folder)?;
            self.flush(false)?;
            self.current = None;
        }
        self.retention = Some(after);
        self.prune();
        Ok(())
    }

    fn limits(&self) -> AuditSettings {
        self.retention.as_ref().map(|retention| retention.current).unwrap_or_default()
    }

    pub fn append(&mut self, line: &[u8]) -> io::Result<()> {
        let mut segment = match self.current.take() {
            Some(segment) if self.has_room(&segment) => segment,
            full => {
                full.map(|mut segment| segment.flush(true)).transpose()?;
                self.open()?
            }
        };
        segment.file.write_all(line)?;
        segment.size += line.len() as u64;
        self.current = Some(segment);
        Ok(())
    }

    /// With `sync`, as far as the disk.
    pub fn flush(&mut self, sync: bool) -> io::Result<()> {
        let flushed = self.current.as_mut().map_or(Ok(()), |segment| segment.flush(sync));
        // Opening it again mends a line that was half written.
        flushed.inspect_err(|_| self.current = None)
    }

    fn prune(&mut self) {
        let Some(retention) = &self.retention else { return };
        let mut total = self.share();
        for (at, (number, path)) in numbered(&self.folder).into_iter().rev().enumerate() {
            let Ok(facts) = path.metadata() else { continue };
            let limits = retention.of(number);
            total += facts.len();
            let expired = facts.modified().is_ok_and(|modified| age(modified) > limits.keep_for);
            if expired || total > limits.max_mib << 20 {
                self.current.take_if(|_| at == 0);
                if let Err(error) = fs::remove_file(&path) {
                    tracing::warn!(?path, %error, "an old audit file cannot be removed");
                }
            }
        }
    }

    fn share(&self) -> u64 {
        (self.limits().max_mib << 20) / u64::from(SHARES)
    }

    fn has_room(&self, segment: &Segment) -> bool {
        segment.size < self.share() && age(segment.started) < self.limits().keep_for / SHARES
    }

    /// Goes on with the newest file if it has room, so that restarts do not litter.
    fn open(&mut self) -> io::Result<Segment> {
        create_folder(&self.folder)?;
        self.prune();
        let first = self.retention.as_ref().map_or(1, Retention::first_current);
        let newest = numbered(&self.folder).pop().map_or(first, |(number, _)| number.max(first));
        let segment = self.open_number(newest)?;
        if segment.size == 0 || self.has_room(&segment) { Ok(segment) } else { self.open_number(newest + 1) }
    }

    fn open_number(&self, number: u64) -> io::Result<Segment> {
        let path = self.folder.join(format!("{number:08}.jsonl"));
        let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        sync_folder(&self.folder)?;
        let facts = file.metadata()?;
        let mut last = [b'\n'];
        file.read_at(&mut last, facts.len().saturating_sub(1))?;
        if last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        let started = facts.created().or_else(|_| facts.modified())?;
        Ok(Segment { file: BufWriter::new(file), size: facts.len(), started })
    }
}

/// Oldest first.
pub(super) fn numbered(folder: &Path) -> Vec<(u64, PathBuf)> {
    let number = |path: &Path| path.file_name()?.to_str()?.strip_suffix(".jsonl")?.parse().ok();
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths.filter_map(|path| Some((number(&path)?, path))).collect();
    files.sort();
    files
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}
