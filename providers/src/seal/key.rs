//! Where the sealing key is kept. The first start chooses, and `key.json` holds it to that choice.

use std::path::Path;
use std::{env, fs};

use data_encoding::HEXLOWER;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tabherd_config::private_files;

use super::{SealError, SealKey};
use crate::platform::key_store;

pub const RECORD: &str = "key.json";
pub const KEY_FILE: &str = "seal.key";

/// A place outside the state folder that keeps secrets by name. Its calls may block on a prompt.
pub trait KeyStore: Send + Sync {
    fn get(&self, entry: &str) -> Result<SecretString, String>;
    fn set(&self, entry: &str, secret: &SecretString) -> Result<(), String>;
}

/// The macOS keychain, or the desktop's Secret Service.
pub struct SystemKeyStore;

impl KeyStore for SystemKeyStore {
    fn get(&self, entry: &str) -> Result<SecretString, String> {
        key_store::get(entry).map_err(|error| error.to_string())
    }

    fn set(&self, entry: &str, secret: &SecretString) -> Result<(), String> {
        if env::var_os("TABHERD_KEY_STORE").is_some_and(|choice| choice == "file") {
            return Err("TABHERD_KEY_STORE is `file`".to_owned());
        }
        key_store::set(entry, secret).map_err(|error| error.to_string())
    }
}

#[derive(Serialize, Deserialize)]
struct KeyRecord {
    kept_in: KeyLocation,
    /// Tells the right key from another, and names its entry in the system's key store.
    fingerprint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum KeyLocation {
    SystemKeyStore,
    KeyFile,
}

/// The key as hex, which every key store can hold.
pub(super) fn load_or_create(home: &Path, store: &dyn KeyStore) -> Result<SecretString, SealError> {
    match read_record(home)? {
        Some(choice) => load(home, store, &choice),
        None => create(home, store),
    }
}

/// Checks the key files, and asks no key store. Gives the key if it is in a file.
pub fn check_files(home: &Path, has_sealed_data: bool) -> Result<Option<SealKey>, SealError> {
    let hex = match read_record(home)? {
        Some(KeyRecord { kept_in: KeyLocation::SystemKeyStore, .. }) => return Ok(None),
        Some(choice) => load(home, &SystemKeyStore, &choice)?,
        None if home.join(KEY_FILE).exists() => read_key_file(home)?,
        None if has_sealed_data => {
            return Err(failed(&home.join(RECORD), format!("it is missing, and so is {KEY_FILE}")));
        }
        None => return Ok(None),
    };
    SealKey::from_hex(hex.expose_secret()).map(Some)
}

/// Tells state folders apart, since each makes its own key.
pub fn recorded_fingerprint(home: &Path) -> Option<String> {
    Some(read_record(home).ok()??.fingerprint)
}

fn read_record(home: &Path) -> Result<Option<KeyRecord>, SealError> {
    let record = home.join(RECORD);
    let bytes = private_files::if_there(fs::read(&record)).map_err(|error| failed(&record, error))?;
    bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(|error| failed(&record, error))).transpose()
}

fn load(home: &Path, store: &dyn KeyStore, choice: &KeyRecord) -> Result<SecretString, SealError> {
    let key = match choice.kept_in {
        KeyLocation::KeyFile => read_key_file(home)?,
        KeyLocation::SystemKeyStore => store.get(&choice.fingerprint).map_err(|reason| {
            SealError::NoKey(format!("it is in the system's key store, which did not give it: {reason}"))
        })?,
    };
    if fingerprint(&key) != choice.fingerprint {
        return Err(failed(&home.join(RECORD), "the key found is not the one recorded here"));
    }
    Ok(key)
}

fn create(home: &Path, store: &dyn KeyStore) -> Result<SecretString, SealError> {
    let key_file = home.join(KEY_FILE);
    // A key file without its record may already have sealed something.
    let (key, kept_in) = if key_file.exists() {
        (read_key_file(home)?, KeyLocation::KeyFile)
    } else {
        let key = SecretString::from(HEXLOWER.encode(&rand::random::<[u8; 32]>()));
        match store.set(&fingerprint(&key), &key) {
            Ok(()) => (key, KeyLocation::SystemKeyStore),
            Err(reason) => {
                tracing::info!(reason, "keeping the sealing key in a file, not in the system's key store");
                private_files::write(&key_file, key.expose_secret().as_bytes())
                    .map_err(|error| failed(&key_file, error))?;
                (key, KeyLocation::KeyFile)
            }
        }
    };
    let record = home.join(RECORD);
    let choice = serde_json::json!(KeyRecord { kept_in, fingerprint: fingerprint(&key) });
    private_files::write(&record, choice.to_string().as_bytes()).map_err(|error| failed(&record, error))?;
    Ok(key)
}

fn read_key_file(home: &Path) -> Result<SecretString, SealError> {
    let path = home.join(KEY_FILE);
    fs::read_to_string(&path).map(SecretString::from).map_err(|error| failed(&path, error))
}

fn fingerprint(key: &SecretString) -> String {
    HEXLOWER.encode(&Sha256::digest(key.expose_secret().trim())[..12])
}

fn failed(path: &Path, reason: impl std::fmt::Display) -> SealError {
    SealError::NoKey(format!("{}: {reason}", path.display()))
}
