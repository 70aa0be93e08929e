//! Encrypts what is kept on disk: saved logins and browser profiles.

mod key;
#[cfg(test)]
pub(crate) mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use tabherd_config::ToolError;

pub use self::key::{
    KEY_FILE, KeyStore, RECORD as KEY_RECORD, SystemKeyStore, check_files, recorded_fingerprint,
};

const FORMAT: u8 = 1;
/// Long enough to pick at random for ever.
const NONCE_BYTES: usize = 24;
/// A locked key store waits for its owner, who may be away.
const KEY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SealError {
    #[error("the sealing key cannot be had: {0}")]
    NoKey(String),
    #[error("sealed data is damaged, or was sealed with another key")]
    Unreadable,
}

impl From<SealError> for ToolError {
    fn from(error: SealError) -> Self {
        ToolError::for_the_operator(format!("Tabherd cannot use its sealed state: {error}."))
    }
}

type Loading = Shared<BoxFuture<'static, Result<SealKey, SealError>>>;

/// Finds the key when it is first asked for, so that making one costs nothing.
#[derive(Clone)]
pub struct Seal {
    home: PathBuf,
    store: Arc<dyn KeyStore>,
    loading: Arc<Mutex<Option<Loading>>>,
}

impl Seal {
    pub fn new(home: &Path, store: Arc<dyn KeyStore>) -> Self {
        Self { home: home.to_owned(), store, loading: Arc::default() }
    }

    /// With a key that is not this machine's own.
    pub fn with_key(self, key: SealKey) -> Self {
        *self.loading.lock() = Some(std::future::ready(Ok(key)).boxed().shared());
        self
    }

    /// The key, cached after the first success. After a failure the next call tries again.
    pub async fn key(&self) -> Result<SealKey, SealError> {
        let loading = {
            let mut loading = self.loading.lock();
            loading.take_if(|loading| loading.peek().is_some_and(Result::is_err));
            loading.get_or_insert_with(|| self.load()).clone()
        };
        let late = |_| SealError::NoKey("the system's key store does not answer; is it locked?".to_owned());
        tokio::time::timeout(KEY_TIMEOUT, loading).await.map_err(late)?
    }

    fn load(&self) -> Loading {
        let (home, store) = (self.home.clone(), self.store.clone());
        let (reply, answer) = tokio::sync::oneshot::channel();
        // Not one of Tokio's threads: its shutdown would wait for an unanswered prompt.
        let started = std::thread::Builder::new().name("key".to_owned()).spawn(move || {
            let key =
                key::load_or_create(&home, &*store).and_then(|hex| SealKey::from_hex(hex.expose_secret()));
            drop(reply.send(key));
        });
        let loaded = async move {
            started.map_err(|error| SealError::NoKey(error.to_string()))?;
            answer.await.map_err(|_| SealError::NoKey("the system's key store failed".to_owned()))?
        };
        loaded.boxed().shared()
    }
}

/// This machine's own key as hex, for a cluster that is to open what it sealed.
pub async fn machine_key(home: &Path) -> Result<SecretString, SealError> {
    let home = home.to_owned();
    crate::blocking(move || key::load_or_create(&home, &SystemKeyStore)).await
}

/// Seals and opens without waiting, so large values can go to a blocking thread with it.
#[derive(Clone)]
pub struct SealKey(Arc<XChaCha20Poly1305>);

impl SealKey {
    pub(crate) fn from_hex(hex: &str) -> Result<Self, SealError> {
        let bytes = data_encoding::HEXLOWER.decode(hex.trim().as_bytes()).ok().map(Zeroizing::new);
        let cipher = bytes.and_then(|bytes| XChaCha20Poly1305::new_from_slice(&bytes).ok());
        cipher
            .map(|cipher| Self(Arc::new(cipher)))
            .ok_or(SealError::NoKey("it is not 64 hex digits".to_owned()))
    }

    /// `context` says whose data this is. Opening needs the same, so one record cannot pass as another.
    pub fn seal(&self, context: &str, plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: plain, aad: context.as_bytes() };
        let sealed = self.0.encrypt(&XNonce::from(nonce), payload).expect("the cipher's limit is 256 GiB");
        [&[FORMAT][..], &nonce, &sealed].concat()
    }

    pub fn open(&self, context: &str, sealed: &[u8]) -> Result<Vec<u8>, SealError> {
        let parts = sealed.strip_prefix(&[FORMAT]).and_then(<[u8]>::split_first_chunk::<NONCE_BYTES>);
        let (nonce, msg) = parts.ok_or(SealError::Unreadable)?;
        let payload = Payload { msg, aad: context.as_bytes() };
        self.0.decrypt(&XNonce::from(*nonce), payload).map_err(|_| SealError::Unreadable)
    }
}
