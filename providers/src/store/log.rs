//! An append-only file of checksummed writes, with an index of its keys in memory.
//!
//! The file's header says how much of it has been synced, and is written only after that sync. So a
//! bad frame below that length is damage, and one above it is a write that a crash cut short. The
//! databases that could stand here (sled, SQLite's WAL) take both for the latter, and roll back.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Seek, SeekFrom};
use std::ops::Bound;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tabherd_config::private_files::sync_folder;

use super::frame::{self, FIRST_FRAME, Frame};
use super::{StoreError, free_bytes, io_error};

/// A log is compacted when its outdated frames exceed both this and its current ones.
const MIN_GARBAGE_BYTES: u64 = 1 << 20;

pub(super) struct Log {
    folder: PathBuf,
    name: &'static str,
    contents: Mutex<Contents>,
    /// Held through a sync or a compaction, neither of which holds up writes.
    synced: Mutex<Synced>,
    writes: AtomicU64,
}

struct Contents {
    file: Arc<File>,
    index: BTreeMap<String, Frame>,
    /// The size of the frames in the index.
    live_bytes: u64,
    end: u64,
}

struct Synced {
    length: u64,
    /// The copy of the header that is written next.
    older_copy: usize,
    /// After a failed fsync the kernel may drop the data and let the next one succeed, so the
    /// next sync writes a new file.
    failed: bool,
}

/// Some of a log's entries as of one moment.
pub(super) struct Snapshot<'a> {
    log: &'a Log,
    file: Arc<File>,
    frames: Vec<(String, Frame)>,
}

impl Contents {
    fn empty(file: File) -> Self {
        Self { file: Arc::new(file), index: BTreeMap::new(), live_bytes: 0, end: FIRST_FRAME }
    }

    /// Takes in a frame that is at the end of the file.
    fn apply(&mut self, key: String, frame: Frame) {
        let outdated = if frame.is_deletion() {
            self.index.remove(&key)
        } else {
            self.live_bytes += frame.size();
            self.index.insert(key, frame)
        };
        self.live_bytes -= outdated.map_or(0, Frame::size);
        self.end = frame.end();
    }

    fn append_copy(&mut self, from: &File, key: String, frame: Frame) -> io::Result<()> {
        frame.copy(from, &self.file, self.end).map(|copy| self.apply(key, copy))
    }
}

impl Log {
    /// Replaces any file of that name. The caller syncs the folder.
    pub fn create(folder: &Path, name: &'static str) -> Result<Self, StoreError> {
        let created = create_file(&folder.join(name)).and_then(|file| seal(&file, name, FIRST_FRAME));
        created.map_err(|error| io_error(folder, &error))?;
        Self::open(folder, name)
    }

    /// Checks every current value, and writes nothing.
    pub fn open(folder: &Path, name: &'static str) -> Result<Self, StoreError> {
        let path = folder.join(name);
        let (contents, synced) = load(&path, name).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => damaged(&path, "it is missing"),
            io::ErrorKind::UnexpectedEof => damaged(&path, "it has been cut short"),
            io::ErrorKind::InvalidData => damaged(&path, error),
            _ => io_error(folder, &error),
        })?;
        let (contents, synced) = (Mutex::new(contents), Mutex::new(synced));
        Ok(Self { folder: folder.to_owned(), name, contents, synced, writes: AtomicU64::new(0) })
    }

    /// Clears away what a crash left. It comes before the first write.
    pub fn recover(&self) -> Result<(), StoreError> {
        let (file, end) = self.file_and_end();
        // It is only in the way: the next compaction overwrites it.
        let _ = fs::remove_file(self.draft());
        if file.metadata().map_err(|error| self.error(&error))?.len() > end {
            tracing::warn!(file = self.name, "dropping the store's last writes, which a crash cut short");
            file.set_len(end).and_then(|()| file.sync_all()).map_err(|error| self.error(&error))?;
        }
        self.sync()
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let contents = self.contents.lock();
        contents.index.get(key).map(|&frame| self.value(&contents.file, key, frame)).transpose()
    }

    /// A `value` of `None` deletes.
    pub fn write(&self, key: String, value: Option<&[u8]>) -> Result<(), StoreError> {
        self.writes.fetch_add(1, Ordering::Relaxed);
        let mut contents = self.contents.lock();
        if value.is_none() && !contents.index.contains_key(&key) {
            return Ok(());
        }
        let frame = Frame::write(&contents.file, contents.end, &key, value).map_err(|error| {
            // Half a frame that stays is overwritten by the next, or dropped at the next start.
            let _ = contents.file.set_len(contents.end);
            self.error(&error)
        })?;
        contents.apply(key, frame);
        Ok(())
    }

    /// How many writes have been asked for.
    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::Relaxed)
    }

    pub fn snapshot(&self, prefix: &str) -> Snapshot<'_> {
        let contents = self.contents.lock();
        let from = contents.index.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let frames = from.take_while(|(key, _)| key.starts_with(prefix));
        let frames = frames.map(|(key, frame)| (key.clone(), *frame)).collect();
        Snapshot { log: self, file: contents.file.clone(), frames }
    }

    /// Makes every write so far survive a power cut.
    pub fn sync(&self) -> Result<(), StoreError> {
        let mut synced = self.synced.lock();
        if synced.failed {
            self.rewrite(&mut synced).map_err(|error| self.error(&error))?;
        }
        let (file, end) = self.file_and_end();
        if end == synced.length {
            return Ok(());
        }
        file.sync_data().inspect_err(|_| synced.failed = true).map_err(|error| self.error(&error))?;
        synced.length = end;
        // The header needs no sync of its own, and may even fail: intact frames above it count too.
        if frame::write_header(&file, self.name, synced.older_copy, end).is_ok() {
            synced.older_copy ^= 1;
        }
        Ok(())
    }

    pub fn compact_if_due(&self) {
        let contents = self.contents.lock();
        let (live, garbage) = (contents.live_bytes, contents.end - FIRST_FRAME - contents.live_bytes);
        drop(contents);
        if garbage > live.max(MIN_GARBAGE_BYTES)
            && free_bytes(&self.folder) > live + MIN_GARBAGE_BYTES
            && let Err(error) = self.rewrite(&mut self.synced.lock())
        {
            tracing::warn!(file = self.name, %error, "the store cannot be compacted");
        }
    }

    /// Replaces the file with one that has only the current frames.
    fn rewrite(&self, synced: &mut Synced) -> io::Result<()> {
        let draft = tempfile::TempPath::try_from_path(self.draft())?;
        let mut fresh = Contents::empty(create_file(&draft)?);
        let (_, copied_to) = self.file_and_end();
        let Snapshot { file: old, frames, .. } = self.snapshot("");
        for (key, frame) in frames {
            fresh.append_copy(&old, key, frame)?;
        }
        let length = fresh.end;
        seal(&fresh.file, self.name, length)?;

        // What was written meanwhile is as unsynced in the new file as it was in the old.
        let mut contents = self.contents.lock();
        let mut frames = Frames::new(&old, copied_to, contents.end)?;
        while frames.at < contents.end {
            let (key, frame) = frames.read()?.ok_or_else(|| bad_frame(frames.at))?;
            fresh.append_copy(&old, key, frame)?;
        }
        draft.persist(self.folder.join(self.name))?;
        *contents = fresh;
        drop(contents);
        let renamed = sync_folder(&self.folder);
        *synced = Synced { length, older_copy: 0, failed: renamed.is_err() };
        renamed
    }

    fn file_and_end(&self) -> (Arc<File>, u64) {
        let contents = self.contents.lock();
        (contents.file.clone(), contents.end)
    }

    fn value(&self, file: &File, key: &str, frame: Frame) -> Result<Vec<u8>, StoreError> {
        let value = frame.value(file).map_err(|error| self.error(&error))?;
        value.ok_or_else(|| super::records::damaged(key, "it does not match its checksum"))
    }

    fn draft(&self) -> PathBuf {
        self.folder.join(self.name).with_extension("new")
    }

    fn error(&self, error: &io::Error) -> StoreError {
        io_error(&self.folder, error)
    }
}

impl Snapshot<'_> {
    pub fn keys(self) -> impl Iterator<Item = String> {
        self.frames.into_iter().map(|(key, _)| key)
    }

    pub fn entries(self) -> impl Iterator<Item = Result<(String, Vec<u8>), StoreError>> {
        let Self { log, file, frames } = self;
        frames.into_iter().map(move |(key, frame)| log.value(&file, &key, frame).map(|value| (key, value)))
    }
}

/// Reads one frame after another, and skips their values.
struct Frames<'a> {
    reader: BufReader<&'a File>,
    at: u64,
    end: u64,
}

impl<'a> Frames<'a> {
    fn new(mut file: &'a File, at: u64, end: u64) -> io::Result<Self> {
        file.seek(SeekFrom::Start(at))?;
        Ok(Self { reader: BufReader::new(file), at, end })
    }

    /// `None` where no whole frame follows.
    fn read(&mut self) -> io::Result<Option<(String, Frame)>> {
        let found = Frame::read(&mut self.reader, self.at)?.filter(|(_, frame)| frame.end() <= self.end);
        if let Some((_, frame)) = &found {
            self.reader.seek_relative(frame.value_bytes().into())?;
            self.at = frame.end();
        }
        Ok(found)
    }
}

fn load(path: &Path, name: &str) -> io::Result<(Contents, Synced)> {
    let mut contents = Contents::empty(File::options().read(true).write(true).open(path)?);
    let file = contents.file.clone();
    let [first, second] = frame::read_headers(&file, name)?;
    let (synced, length) = (first.max(second).ok_or_else(|| bad_frame(0))?, file.metadata()?.len());
    if length < synced {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut frames = Frames::new(&file, FIRST_FRAME, length)?;
    while let Some((key, frame)) = frames.read()? {
        if frame.start >= synced && !frame.is_intact(&file)? {
            break;
        }
        contents.apply(key, frame);
    }
    if contents.end < synced {
        return Err(bad_frame(contents.end));
    }
    // A wrong byte in an outdated value harms nothing.
    for frame in contents.index.values().filter(|frame| frame.start < synced) {
        if !frame.is_intact(&file)? {
            return Err(bad_frame(frame.start));
        }
    }
    Ok((contents, Synced { length: synced, older_copy: usize::from(second < first), failed: false }))
}

fn create_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Syncs a new file whose frames end at `length`, with both copies of its header.
fn seal(file: &File, name: &str, length: u64) -> io::Result<()> {
    file.set_len(length)?;
    (0..2).try_for_each(|copy| frame::write_header(file, name, copy, length))?;
    file.sync_all()
}

fn bad_frame(at: u64) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("what starts at byte {at} does not match its checksum"),
    )
}

pub(super) fn damaged(path: &Path, reason: impl ToString) -> StoreError {
    StoreError::Damaged { what: path.display().to_string(), reason: reason.to_string() }
}
