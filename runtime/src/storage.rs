//! Checks that the state folder's store and key are whole, before anything serves from them.

use std::path::Path;

use anyhow::{Result, anyhow};
use tabherd_actors::settings::file;
use tabherd_client::home::{self, Home};
use tabherd_providers::seal::{self, KEY_FILE, KEY_RECORD};
use tabherd_providers::store::{StoreError, StoreFolder};

/// The kinds of record that only the sealing key opens.
const SEALED_KEYS: [&str; 10] = [
    "login/",
    "secret/",
    "profile/",
    "tab/",
    "run/",
    "journal/",
    "schedule/",
    "webhook/",
    "webhook-owed/",
    "parked/",
];

pub fn is_sealed(key: &str) -> bool {
    SEALED_KEYS.iter().any(|kind| key.starts_with(kind))
}

/// Whether the settings make this a cluster node, which keeps its state in NATS.
pub fn is_node(home: &Home) -> bool {
    file::read(&home.settings_file()).is_ok_and(|settings| settings.cluster.is_configured())
}

/// Checks the store and the key without changing them. An error says how to recover.
pub fn inspect(home: &Home) -> Result<StoreFolder> {
    let store = inspect_store(home.path()).map_err(|error| match error {
        StoreError::Damaged { .. } => anyhow!("{error}. Nothing was changed. Run {}", recovery_advice(home)),
        other => other.into(),
    })?;
    seal::check_files(home.path(), SEALED_KEYS.iter().any(|kind| store.has_any(kind))).map_err(|error| {
        anyhow!(
            "{error}. Nothing was changed. Put {KEY_RECORD} and {KEY_FILE} back, or run {}",
            recovery_advice(home)
        )
    })?;
    Ok(store)
}

/// Checks the store, and that it has not vanished: the key's record is written after a store is made.
pub fn inspect_store(home: &Path) -> Result<StoreFolder, StoreError> {
    let path = home.join(home::STATE);
    let store = StoreFolder::inspect(&path)?;
    if !store.has_store() && home.join(KEY_RECORD).exists() {
        let what = format!("the state in {}", path.display());
        return Err(StoreError::Damaged { what, reason: "it has been emptied or removed".to_owned() });
    }
    Ok(store)
}

fn recovery_advice(home: &Home) -> String {
    format!(
        "`tabherd restore --force BACKUP`. To start afresh instead, without tokens, logins or profiles, \
         move {}/, {KEY_RECORD} and {KEY_FILE} out of {}",
        home::STATE,
        home.path().display()
    )
}
