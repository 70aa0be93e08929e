use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use secrecy::SecretString;

use super::*;

#[derive(Default)]
pub(crate) struct FakeKeyStore {
    entries: Mutex<HashMap<String, SecretString>>,
    pub locked: AtomicBool,
}

impl FakeKeyStore {
    fn unlocked(&self) -> Result<(), String> {
        if self.locked.load(Ordering::SeqCst) { Err("locked".to_owned()) } else { Ok(()) }
    }
}

impl KeyStore for FakeKeyStore {
    fn get(&self, entry: &str) -> Result<SecretString, String> {
        self.unlocked()?;
        self.entries.lock().get(entry).cloned().ok_or("no such entry".to_owned())
    }

    fn set(&self, entry: &str, secret: &SecretString) -> Result<(), String> {
        self.unlocked()?;
        self.entries.lock().insert(entry.to_owned(), secret.clone());
        Ok(())
    }
}

#[tokio::test]
async fn only_intact_data_opens_and_only_in_its_context() {
    let home = tempfile::tempdir().unwrap();
    let key = Seal::new(home.path(), Arc::new(FakeKeyStore::default())).key().await.unwrap();
    let sealed = key.seal("profile/ada", b"cookies");
    assert_eq!(key.open("profile/ada", &sealed).unwrap(), b"cookies");
    assert_ne!(key.seal("profile/ada", b"cookies"), sealed);
    assert_eq!(key.open("profile/bob", &sealed), Err(SealError::Unreadable));
    for at in 0..sealed.len() {
        let mut changed = sealed.clone();
        changed[at] ^= 1;
        assert_eq!(key.open("profile/ada", &changed), Err(SealError::Unreadable));
        assert_eq!(key.open("profile/ada", &sealed[..at]), Err(SealError::Unreadable));
    }
}

#[tokio::test]
async fn a_locked_key_store_is_waited_out_and_never_replaced() {
    let (home, store) = (tempfile::tempdir().unwrap(), Arc::new(FakeKeyStore::default()));
    let sealed = Seal::new(home.path(), store.clone()).key().await.unwrap().seal("", b"kept");
    store.locked.store(true, Ordering::SeqCst);
    let restarted = Seal::new(home.path(), store.clone());
    assert!(restarted.key().await.err().unwrap().to_string().contains("locked"));
    assert!(!home.path().join("seal.key").exists());
    store.locked.store(false, Ordering::SeqCst);
    assert_eq!(restarted.key().await.unwrap().open("", &sealed).unwrap(), b"kept");
}

#[tokio::test]
async fn a_host_without_a_key_store_keeps_to_its_key_file() {
    let home = tempfile::tempdir().unwrap();
    let absent = Arc::new(FakeKeyStore { locked: true.into(), ..FakeKeyStore::default() });
    let sealed = Seal::new(home.path(), absent).key().await.unwrap().seal("", b"kept");
    let file = home.path().join("seal.key");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let restart = || Seal::new(home.path(), Arc::new(FakeKeyStore::default()));
    assert_eq!(restart().key().await.unwrap().open("", &sealed).unwrap(), b"kept");
    fs::write(&file, "00".repeat(32)).unwrap();
    assert!(restart().key().await.err().unwrap().to_string().contains("not the one recorded"));
    fs::remove_file(&file).unwrap();
    assert!(restart().key().await.err().unwrap().to_string().contains("seal.key"));
}
