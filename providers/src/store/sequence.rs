//! Numbers for ids that are never given out twice, whatever restarts come between.

use std::ops::Range;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::records::damaged;
use super::{Store, StoreError};

/// Numbers are reserved this many at a time, so that few of them cost a write. A restart skips
/// what was left of its block.
const BLOCK: u64 = 50;

pub struct Sequence {
    store: Arc<dyn Store>,
    key: String,
    reserved: Mutex<Range<u64>>,
}

impl Sequence {
    /// Each key holds the first number that has not been reserved, as eight big-endian bytes.
    pub const KEYS: &str = "sequence/";

    pub fn new(store: Arc<dyn Store>, name: &str) -> Self {
        Self { store, key: format!("{}{name}", Self::KEYS), reserved: Mutex::new(0..0) }
    }

    /// The next number is above all that any node has given out.
    pub async fn skip_reserved(&self) {
        *self.reserved.lock().await = 0..0;
    }

    /// Starts at 1.
    pub async fn next(&self) -> Result<u64, StoreError> {
        let mut reserved = self.reserved.lock().await;
        loop {
            if let Some(number) = reserved.next() {
                return Ok(number);
            }
            let stored = self.store.get(&self.key).await?;
            let start = match stored.as_deref() {
                Some(bytes) => {
                    u64::from_be_bytes(bytes.try_into().map_err(|error| damaged(&self.key, error))?)
                }
                None => 1,
            };
            let end = start + BLOCK;
            if self.store.compare_and_swap(&self.key, stored, Some(end.to_be_bytes().to_vec())).await? {
                *reserved = start..end;
            }
        }
    }
}
