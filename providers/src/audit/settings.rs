//! Turns changes of the settings into records. It compares with what it last saw, so an edit of the
//! file counts as a command does, also one that was made while no daemon ran.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tabherd_config::private_files::create_folder;
use tabherd_config::{Settings, parse_duration};

use super::Entry;

/// Starts the digest that stands for a value which is not shown.
const HIDDEN: char = '#';

/// Each key's value, as text.
type Values = BTreeMap<String, String>;

pub(super) struct SettingsLog {
    folder: PathBuf,
    last: Option<Values>,
}

impl SettingsLog {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), last: None }
    }

    /// The first settings that a log sees are no change.
    pub fn changes(&mut self, settings: &Settings) -> Vec<Entry> {
        let (mut now, file) = (Values::new(), self.folder.join(".settings.json"));
        flatten("", &serde_json::to_value(settings).unwrap_or_default(), &mut now);
        let before =
            self.last.replace(now.clone()).or_else(|| serde_json::from_slice(&fs::read(&file).ok()?).ok());
        if before.as_ref() != Some(&now)
            && let Err(error) =
                create_folder(&self.folder).and_then(|()| fs::write(file, serde_json::to_vec(&now)?))
        {
            tracing::warn!(%error, "the audit log cannot note the settings");
        }
        let Some(before) = before else { return Vec::new() };
        let keys = now.keys().chain(before.keys().filter(|key| !now.contains_key(*key)));
        let changes = keys.filter(|key| before.get(*key) != now.get(*key)).map(|key| {
            let [old, new] = [&before, &now].map(|values| values.get(key).map_or("unset", String::as_str));
            let note = match (old.starts_with(HIDDEN), new.starts_with(HIDDEN)) {
                (_, true) => "changed".to_owned(),
                (true, false) => format!("to {new}"),
                (false, false) => format!("from {old} to {new}"),
            };
            Entry::by_operator(
                "set-setting",
                Entry { subject: Some(key.clone()), note: Some(note), ..Entry::default() },
            )
        });
        changes.collect()
    }
}

/// Flattens settings to dotted keys. Only switches, numbers and durations are shown: the rest may hold a password.
fn flatten(key: &str, value: &Value, values: &mut Values) {
    let text = match value {
        Value::Object(table) => {
            return table
                .iter()
                .for_each(|(name, it)| flatten(format!("{key}.{name}").trim_start_matches('.'), it, values));
        }
        Value::Null => return,
        Value::Array(items) if items.is_empty() => return,
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) if parse_duration(text).is_ok() => text.clone(),
        _ => {
            let digest = ring::digest::digest(&ring::digest::SHA256, value.to_string().as_bytes());
            format!("{HIDDEN}{}", data_encoding::HEXLOWER.encode(&digest.as_ref()[..4]))
        }
    };
    values.insert(key.to_owned(), text);
}
