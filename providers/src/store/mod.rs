//! State that outlives the daemon.
//!
//! [`Store`] holds bytes under text keys, [`SledStore`] keeps them on this machine's disk,
//! [`NatsStore`](crate::nats::NatsStore) in a cluster, and
//! [`Records`] reads and writes typed, versioned values on top of any store.

mod local;
mod records;
mod sequence;

use std::path::PathBuf;

use async_trait::async_trait;
use tabherd_config::{ErrorCode, ToolError};

pub use self::local::SledStore;
pub use self::records::{Record, Records};
pub use self::sequence::Sequence;

/// A write that has returned `Ok` survives the death of this process.
#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError>;

    async fn put(&self, key: &str, value: Vec<u8>) -> Result<(), StoreError>;

    /// Deleting what is not there succeeds.
    async fn delete(&self, key: &str) -> Result<(), StoreError>;

    /// Every entry whose key starts with `prefix`, in key order.
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError>;

    /// The keys alone, for where the values are large.
    async fn keys(&self, prefix: &str) -> Result<Vec<String>, StoreError>;

    /// Writes `new` only if the key holds `expected`, and says whether it did. `None` is absence.
    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Result<bool, StoreError>;
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("the disk that holds {} is full; free some space there", .0.display())]
    DiskFull(PathBuf),
    #[error("{0} was written by a newer Tabherd and is left as it is; upgrade Tabherd to use it")]
    Newer(String),
    #[error("{what} is damaged: {reason}")]
    Damaged { what: String, reason: String },
    #[error("the state in {} cannot be used: {reason}", path.display())]
    Unavailable { path: PathBuf, reason: String },
    #[error("the cluster cannot be used: {0}")]
    Cluster(String),
}

impl From<StoreError> for ToolError {
    fn from(error: StoreError) -> Self {
        ErrorCode::Unsupported.because(format!("Tabherd cannot keep its state: {error}. Tell the operator."))
    }
}

#[cfg(test)]
mod tests;
