//! The bytes of a log file: two copies of a header, and then one frame for each write.
//!
//! ```text
//! header   synced length (8)  CRC of the file's name and that length (4)  zeros to 512
//! frame    CRC of all up to the value (4)  key length (4)  value length (4)  CRC of the value (4)  key  value
//! ```
//!
//! Numbers are little-endian. A deletion has [`DELETED`] for its value length.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

/// Each copy of the header has a disk sector to itself, so a power cut can tear only one.
const HEADER_BYTES: u64 = 512;
pub(super) const FIRST_FRAME: u64 = 2 * HEADER_BYTES;
const PREFIX_BYTES: usize = 16;
const DELETED: u32 = u32::MAX;
/// Bounds what a wrong length can make a reader allocate.
const MAX_KEY_BYTES: u32 = 16 << 20;
const CHUNK_BYTES: u64 = 64 << 10;

fn header(name: &str, synced: u64) -> Vec<u8> {
    let length = synced.to_le_bytes();
    [&length[..], &crc32fast::hash(&[name.as_bytes(), &length].concat()).to_le_bytes()].concat()
}

pub(super) fn write_header(file: &File, name: &str, copy: usize, synced: u64) -> io::Result<()> {
    file.write_all_at(&header(name, synced), copy as u64 * HEADER_BYTES)
}

/// The synced length in each copy that is intact.
pub(super) fn read_headers(file: &File, name: &str) -> io::Result<[Option<u64>; 2]> {
    let mut bytes = [0; FIRST_FRAME as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok([0, HEADER_BYTES as usize].map(|at| {
        let synced = u64::from_le_bytes(*bytes[at..].first_chunk()?);
        bytes[at..].starts_with(&header(name, synced)).then_some(synced)
    }))
}

/// Where a frame is in its file.
#[derive(Debug, Clone, Copy)]
pub(super) struct Frame {
    pub start: u64,
    key_bytes: u32,
    value_bytes: u32,
    value_crc: u32,
}

impl Frame {
    /// A `value` of `None` is a deletion.
    pub fn write(file: &File, start: u64, key: &str, value: Option<&[u8]>) -> io::Result<Self> {
        let length = |bytes: &[u8], max: u32| {
            let length = u32::try_from(bytes.len()).ok().filter(|&length| length < max);
            length.ok_or_else(|| io::Error::other("a record is too large"))
        };
        let frame = Self {
            start,
            key_bytes: length(key.as_bytes(), MAX_KEY_BYTES)?,
            value_bytes: value.map_or(Ok(DELETED), |value| length(value, DELETED))?,
            value_crc: crc32fast::hash(value.unwrap_or_default()),
        };
        file.write_all_at(&frame.prefix_and_key(key.as_bytes()), start)?;
        file.write_all_at(value.unwrap_or_default(), frame.value_start())?;
        Ok(frame)
    }

    /// Reads up to the value. `None` if what is there is no frame.
    pub fn read(reader: &mut impl Read, start: u64) -> io::Result<Option<(String, Self)>> {
        let mut prefix = [0; PREFIX_BYTES];
        match reader.read_exact(&mut prefix) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let field = |index: usize| u32::from_le_bytes(prefix.as_chunks().0[index]);
        let frame = Self { start, key_bytes: field(1), value_bytes: field(2), value_crc: field(3) };
        let mut key = Vec::new();
        reader.take(frame.key_bytes.min(MAX_KEY_BYTES).into()).read_to_end(&mut key)?;
        let is_intact = frame.prefix_and_key(&key).starts_with(&prefix);
        Ok(String::from_utf8(key).ok().filter(|_| is_intact).map(|key| (key, frame)))
    }

    fn prefix_and_key(self, key: &[u8]) -> Vec<u8> {
        let fields = [self.key_bytes, self.value_bytes, self.value_crc].map(u32::to_le_bytes);
        let covered = [fields.as_flattened(), key].concat();
        [&crc32fast::hash(&covered).to_le_bytes()[..], &covered].concat()
    }

    pub fn is_deletion(self) -> bool {
        self.value_bytes == DELETED
    }

    fn value_start(self) -> u64 {
        self.start + PREFIX_BYTES as u64 + u64::from(self.key_bytes)
    }

    pub fn value_bytes(self) -> u32 {
        if self.is_deletion() { 0 } else { self.value_bytes }
    }

    pub fn end(self) -> u64 {
        self.value_start() + u64::from(self.value_bytes())
    }

    pub fn size(self) -> u64 {
        self.end() - self.start
    }

    /// `None` if the value does not match its checksum.
    pub fn value(self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let mut value = vec![0; self.value_bytes() as usize];
        file.read_exact_at(&mut value, self.value_start())?;
        Ok((crc32fast::hash(&value) == self.value_crc).then_some(value))
    }

    /// Checks the value without holding it in memory.
    pub fn is_intact(self, file: &File) -> io::Result<bool> {
        let mut crc = crc32fast::Hasher::new();
        read_chunks(file, self.value_start(), self.end(), |_, chunk| {
            crc.update(chunk);
            Ok(())
        })?;
        Ok(crc.finalize() == self.value_crc)
    }

    /// Copies it with its checksums, so that damage stays detectable.
    pub fn copy(self, from: &File, to: &File, start: u64) -> io::Result<Self> {
        read_chunks(from, self.start, self.end(), |at, chunk| {
            to.write_all_at(chunk, start + at - self.start)
        })?;
        Ok(Self { start, ..self })
    }
}

fn read_chunks(
    file: &File,
    start: u64,
    end: u64,
    mut take: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; (end - start).min(CHUNK_BYTES) as usize];
    for at in (start..end).step_by(CHUNK_BYTES as usize) {
        let chunk = &mut buffer[..(end - at).min(CHUNK_BYTES) as usize];
        file.read_exact_at(chunk, at)?;
        take(at, chunk)?;
    }
    Ok(())
}
