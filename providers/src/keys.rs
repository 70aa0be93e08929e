//! The keys that settings name by a variable: a model's, a webhook's, or one in `pass_env`. Each is saved
//! in the vault, or else is in the daemon's environment.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use secrecy::SecretString;

/// The vault's keys by name. They stand in for variables, so like the environment they are the process's.
pub(crate) static SAVED: Mutex<BTreeMap<String, SecretString>> = Mutex::new(BTreeMap::new());

/// A saved key comes first, since a daemon's environment is that of whichever client started it.
pub(crate) fn get(name: &str) -> Option<SecretString> {
    let variable = || Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned());
    saved(name).or_else(|| variable().filter(|value| !value.is_empty()).map(SecretString::from))
}

pub(crate) fn saved(name: &str) -> Option<SecretString> {
    SAVED.lock().get(name).cloned()
}

/// The names of the saved keys.
pub fn names() -> Vec<String> {
    SAVED.lock().keys().cloned().collect()
}

/// What to do about a key that is missing.
pub(crate) fn advice(name: &str) -> String {
    format!("Neither the vault nor the daemon's environment has one: save it with `tabherd keys set {name}`")
}
