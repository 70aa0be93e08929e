//! State that outlives the daemon.
//!
//! [`Store`] holds bytes under text keys, [`LocalStore`] keeps them on this machine's disk,
//! [`NatsStore`](crate::nats::NatsStore) in a cluster, and
//! [`Records`] reads and writes typed, versioned values on top of any store.

mod folder;
mod format1;
mod frame;
mod local;
mod log;
mod records;
mod sequence;
mod worker;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use tabherd_config::ToolError;

pub use self::folder::StoreFolder;
pub use self::local::LocalStore;
pub use self::records::{Record, Records};
pub use self::sequence::Sequence;

pub type Entries = BTreeMap<String, Vec<u8>>;

/// A write that has returned `Ok` survives the death of this process. It also survives a power cut,
/// except that page checkpoints (`tab/…` and `profile/…`) are synced a moment later.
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

    /// Syncs the page checkpoints now.
    async fn sync(&self) -> Result<(), StoreError> {
        Ok(())
    }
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
        ToolError::for_the_operator(format!("Tabherd cannot keep its state: {error}."))
    }
}

fn unavailable(folder: &Path, reason: impl ToString) -> StoreError {
    StoreError::Unavailable { path: folder.to_owned(), reason: reason.to_string() }
}

fn io_error(folder: &Path, error: &io::Error) -> StoreError {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => StoreError::DiskFull(folder.to_owned()),
        _ => unavailable(folder, error),
    }
}

/// A disk that does not say counts as having room.
fn free_bytes(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(test)]
mod damage_tests;
#[cfg(test)]
mod tests;
