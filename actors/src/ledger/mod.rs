//! The ledger: what no restore may undo, which is revocations and the ids that have been given out.
//!
//! People restore when the store is damaged or gone, so the ledger is a file outside it. The daemon
//! only appends to it. Each line is a checksum and a [`Line`] as JSON.

mod restore;
mod store;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tabherd_config::private_files;
use tabherd_config::private_files::if_there;
use tabherd_providers::store::{Entries, Record, Records, Sequence};

pub use self::restore::{Present, Reconciled, reconcile};
pub use self::store::LedgeredStore;
use crate::caller::{ThreadRecord, TokenHash};

pub const FILE: &str = "ledger.log";

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// A random number for this ledger. A backup that has it was made since, so every revocation
    /// after that backup is here.
    Began(u64),
    /// A token that was valid when the ledger began, for backups from before.
    Valid(TokenHash),
    Revoked(TokenHash),
    /// A sequence's key, and the first number that it has not reserved.
    Reserved(String, u64),
}

impl Line {
    fn encode(&self) -> String {
        let json = serde_json::json!(self);
        let checksum =
            Sha256::digest(json.to_string()).iter().take(4).fold(0, |sum, &byte| sum << 8 | u32::from(byte));
        format!("{checksum:08x} {json}\n")
    }

    fn decode(text: &str) -> Option<Self> {
        serde_json::from_str(text.split_once(' ')?.1).ok().filter(|line: &Self| line.encode() == text)
    }
}

#[derive(Default)]
struct Ledger {
    lines: Vec<Line>,
}

impl Ledger {
    /// Reads the ledger. One with a bad line may lack a revocation, so it vouches for no token.
    fn read(home: &Path) -> io::Result<Self> {
        let Some(bytes) = if_there(fs::read(home.join(FILE)))? else { return Ok(Self::default()) };
        let lines: Vec<_> = String::from_utf8_lossy(&bytes).split_inclusive('\n').map(Line::decode).collect();
        let is_intact = lines.iter().all(Option::is_some);
        let counts = |line: &Line| is_intact || matches!(line, Line::Revoked(_) | Line::Reserved(..));
        Ok(Self { lines: lines.into_iter().flatten().filter(counts).collect() })
    }

    fn begin(&mut self, valid: impl Iterator<Item = TokenHash>) {
        self.lines.push(Line::Began(rand::random()));
        self.lines.extend(valid.map(Line::Valid));
    }

    fn has_begun(&self) -> bool {
        self.lines.iter().any(|line| matches!(line, Line::Began(_)))
    }

    /// The highest for each sequence.
    fn reserved(&self) -> HashMap<String, u64> {
        let reservations = self.lines.iter().filter_map(|line| match line {
            Line::Reserved(key, end) => Some((key.clone(), *end)),
            _ => None,
        });
        reservations.into_grouping_map().max()
    }

    fn write(&self, home: &Path) -> io::Result<()> {
        let text: String = self.lines.iter().unique().map(Line::encode).collect();
        private_files::write(&home.join(FILE), text.as_bytes())
    }
}

/// Gives the file, which is yet to be synced.
fn append(path: &Path, line: &Line) -> io::Result<File> {
    let mut file = File::options().append(true).open(path)?;
    file.write_all(line.encode().as_bytes()).map(|()| file)
}

/// Marks a ledger as lacking a line, in a way that takes no room on the disk.
fn spoil(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.write_all_at(b"!", 0)
}

/// The threads' prefix in the store.
fn thread_keys() -> String {
    format!("{}/", ThreadRecord::KIND)
}

fn thread_in(key: &str, value: &[u8]) -> Option<ThreadRecord> {
    key.starts_with(&thread_keys()).then(|| Records::decode(key, value).ok())?
}

fn reservation_in(key: &str, value: &[u8]) -> Option<Line> {
    let end = u64::from_be_bytes(value.try_into().ok().filter(|_| key.starts_with(Sequence::KEYS))?);
    Some(Line::Reserved(key.to_owned(), end))
}

fn tokens(entries: &Entries) -> impl Iterator<Item = TokenHash> {
    entries.iter().filter_map(|(key, value)| thread_in(key, value)?.token)
}

fn reservations(entries: &Entries) -> impl Iterator<Item = Line> {
    entries.iter().filter_map(|(key, value)| reservation_in(key, value))
}
