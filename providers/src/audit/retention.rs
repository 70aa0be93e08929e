//! The limits that each of the log's files is kept under. A file keeps the highest that have been in
//! force since it was written, so that lowering one, by whatever means, erases no history.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tabherd_config::settings::AuditSettings;

const FILE: &str = ".retention.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Retention {
    pub current: AuditSettings,
    /// Limits that have been lowered, each under the number of the last file that it still counts for.
    pub former: BTreeMap<u64, AuditSettings>,
}

impl Retention {
    /// A log without the file is taken to have had the default limits.
    pub fn load(folder: &Path) -> Self {
        fs::read(folder.join(FILE))
            .ok()
            .and_then(|text| serde_json::from_slice(&text).ok())
            .unwrap_or_default()
    }

    pub fn store(&self, folder: &Path) -> io::Result<()> {
        tabherd_config::private_files::write(&folder.join(FILE), &serde_json::to_vec(self)?)
    }

    /// `newest` is the number of the log's last file.
    pub fn change(&mut self, limits: AuditSettings, newest: Option<u64>) {
        if let Some(newest) = newest.filter(|_| highest(limits, self.current) != limits) {
            self.former.insert(newest, self.of(newest));
        }
        self.current = limits;
    }

    pub fn of(&self, file: u64) -> AuditSettings {
        self.former.range(file..).map(|(_, limits)| *limits).fold(self.current, highest)
    }

    /// The lowest number of a file that is under the current limits alone.
    pub fn first_current(&self) -> u64 {
        self.former.last_key_value().map_or(1, |(number, _)| number + 1)
    }
}

fn highest(a: AuditSettings, b: AuditSettings) -> AuditSettings {
    AuditSettings { keep_for: a.keep_for.max(b.keep_for), max_mib: a.max_mib.max(b.max_mib) }
}
