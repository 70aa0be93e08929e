//! Reads the sled database that Tabherd 0.1.0 kept, for its migration.
//!
//! sled takes a bad checksum for the end of its log, and says nothing. So its file is searched first
//! for a bad message that a good one follows, which a killed process does not leave.

use std::path::Path;
use std::{fs, io};

use super::log::damaged;
use super::{Entries, StoreError, io_error};

pub(super) const FOLDER: &str = "db";
const SEGMENT_BYTES: usize = 512 << 10;
const SEGMENT_HEADER_BYTES: usize = 20;
/// The kind of message that ends a segment.
const CAP: u8 = 2;
/// The kinds of message whose body names a file in `blobs/`.
const BLOBS: [u8; 3] = [7, 9, 11];

pub(super) fn read(folder: &Path) -> Result<Entries, StoreError> {
    let db = folder.join(FOLDER);
    let file = fs::read(db.join("db")).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => damaged(&db, "its data file is missing"),
        _ => io_error(folder, &error),
    })?;
    if file.iter().all(|&byte| byte == 0) {
        return Err(damaged(&db, "its data file is empty"));
    }
    if !file.chunks(SEGMENT_BYTES).all(|segment| is_intact(segment, &db)) {
        return Err(damaged(&db, "a part of it does not match its checksum"));
    }
    drop(file);
    // sled writes to a database as it opens it.
    let copy = tempfile::tempdir().and_then(|copy| copy_folder(&db, copy.path()).map(|()| copy));
    let copy = copy.map_err(|error| io_error(&std::env::temp_dir(), &error))?;
    let config = sled::Config::new().path(copy.path()).cache_capacity(2 << 20).flush_every_ms(None);
    let entry =
        |(key, value): (sled::IVec, sled::IVec)| (String::from_utf8_lossy(&key).into(), value.to_vec());
    let entries = config.open().and_then(|db| db.iter().map(|found| found.map(entry)).collect());
    entries.map_err(|error| match error {
        sled::Error::Io(error) if error.raw_os_error().is_some() => io_error(copy.path(), &error),
        other => damaged(&db, other),
    })
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { fs::copy(from, to).map(drop) }
    })
}

fn is_intact(segment: &[u8], db: &Path) -> bool {
    let Some((header, mut rest)) = segment.split_first_chunk::<SEGMENT_HEADER_BYTES>() else { return true };
    if header[..4] != (!crc32fast::hash(&header[4..])).to_le_bytes() {
        // That of a free segment is zeroed.
        return *header == [0; SEGMENT_HEADER_BYTES];
    }
    let number = (little_endian(&header[4..12]) ^ i64::MAX as u64) / SEGMENT_BYTES as u64;
    while let Some((kind, body, after)) = message(rest, number) {
        if kind == CAP {
            return true;
        }
        // An outdated blob has been removed.
        if BLOBS.contains(&kind)
            && let Ok(blob) = fs::read(db.join(format!("blobs/{}", little_endian(body))))
            && blob.split_first_chunk().is_none_or(|(crc, rest)| *crc != crc32fast::hash(rest).to_le_bytes())
        {
            return false;
        }
        rest = after;
    }
    (1..rest.len()).all(|at| message(&rest[at..], number).is_none())
}

/// The kind and body of the message that `bytes` start with, and what follows it. A reused segment
/// still holds messages with another number.
fn message(bytes: &[u8], segment: u64) -> Option<(u8, &[u8], &[u8])> {
    let (crc, covered) = bytes.split_first_chunk()?;
    let (&kind, mut rest) = covered.split_first().filter(|(kind, _)| (1..=11).contains(*kind))?;
    let (length, number, _page) = (varint(&mut rest)?, varint(&mut rest)?, varint(&mut rest)?);
    let (body, after) = rest.split_at_checked(length.try_into().ok()?).filter(|_| number == segment)?;
    let header = &covered[..covered.len() - rest.len()];
    (*crc == (!crc32fast::hash(&[body, header].concat())).to_le_bytes()).then_some((kind, body, after))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let first = u64::from(*bytes.split_off_first()?);
    let mut next = |count: u64| bytes.split_off(..count as usize).map(little_endian);
    Some(match first {
        0..=240 => first,
        241..=248 => 240 + 256 * (first - 241) + next(1)?,
        249 => 2288 + 256 * next(1)? + next(1)?,
        _ => next(first - 247)?,
    })
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}
