//! The table from tokens to threads. Only hashes of tokens are kept, here and in the store.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use dashmap::DashMap;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tabherd_config::ThreadId;

use super::Caller;
use crate::metrics::{Counted, Metrics};

/// A new secret of 256 random bits. The prefix lets people and secret scanners tell what it is.
pub fn new_secret(prefix: &str) -> SecretString {
    format!("{prefix}_{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())).into()
}

/// A token's SHA-256. A plain hash is enough for a secret that cannot be guessed, and comparing hashes
/// leaks nothing through timing.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
pub struct TokenHash(String);

impl TokenHash {
    pub fn of(token: &str) -> Self {
        Self(URL_SAFE_NO_PAD.encode(Sha256::digest(token)))
    }
}

#[derive(Default)]
pub struct ThreadTable {
    by_token: DashMap<TokenHash, (Caller, Option<Counted>)>,
    /// Includes the threads that are revoked and still being cleaned up.
    by_id: DashMap<ThreadId, Caller>,
}

impl ThreadTable {
    pub fn authenticate(&self, token: &str) -> Option<Caller> {
        self.by_token.get(&TokenHash::of(token)).map(|entry| entry.0.clone()).filter(Caller::is_valid)
    }

    pub fn get(&self, id: ThreadId) -> Option<Caller> {
        self.find(id).filter(Caller::is_valid)
    }

    /// The valid threads, oldest first.
    pub fn list(&self) -> Vec<Caller> {
        self.all().into_iter().filter(Caller::is_valid).collect()
    }

    /// A thread's children, including those that are still being cleaned up.
    pub(crate) fn children(&self, parent: ThreadId) -> Vec<Caller> {
        self.matching(|caller| caller.parent == Some(parent))
    }

    /// The valid threads that descend from `id`, and itself.
    pub(crate) fn family(&self, id: ThreadId) -> Vec<Caller> {
        let descendants = self.children(id).into_iter().flat_map(|child| self.family(child.id));
        self.get(id).into_iter().chain(descendants).collect()
    }

    /// The threads that are `wanted`, valid or not, in no order.
    pub(crate) fn matching(&self, wanted: impl Fn(&Caller) -> bool) -> Vec<Caller> {
        self.by_id.iter().filter(|caller| wanted(caller)).map(|caller| caller.clone()).collect()
    }

    /// The thread with that id, valid or not.
    pub(crate) fn find(&self, id: ThreadId) -> Option<Caller> {
        self.by_id.get(&id).map(|caller| caller.clone())
    }

    pub(crate) fn all(&self) -> Vec<Caller> {
        let mut callers = self.matching(|_| true);
        callers.sort_by_key(|caller| caller.id);
        callers
    }

    /// `metrics` is `None` for a thread that may be on another node, which counts it.
    pub(crate) fn insert(&self, caller: &Caller, metrics: Option<&Metrics>) {
        if let Some(token) = caller.token() {
            self.by_token.insert(token.clone(), (caller.clone(), metrics.map(Metrics::count_thread)));
        }
        self.by_id.insert(caller.id, caller.clone());
    }

    pub(crate) fn remove(&self, caller: &Caller) {
        self.forget_token(caller);
        self.forget(caller.id);
    }

    pub(crate) fn forget_token(&self, caller: &Caller) {
        if let Some(token) = caller.token() {
            self.by_token.remove(token);
        }
    }

    pub(crate) fn forget(&self, id: ThreadId) {
        self.by_id.remove(&id);
    }
}
