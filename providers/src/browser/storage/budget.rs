//! A token bucket of bytes, which bounds the work that a page's writes cause while no call waits for it.

use std::time::Duration;

use tokio::time::Instant;

const BYTES_PER_SECOND: f64 = 512.0 * 1024.0;
/// How long an empty bucket takes to fill. It then holds more than one write of a whole storage quota.
const REFILL_TIME: Duration = Duration::from_secs(16);

pub struct ByteBudget {
    full_at: Instant,
}

impl Default for ByteBudget {
    fn default() -> Self {
        Self { full_at: Instant::now() }
    }
}

impl ByteBudget {
    /// Takes bytes from the bucket, which may go into debt.
    pub fn spend(&mut self, bytes: usize) {
        let cost = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        self.full_at = self.full_at.max(Instant::now()) + cost;
    }

    pub fn is_spent(&self) -> bool {
        self.full_at > Instant::now() + REFILL_TIME
    }

    pub fn is_full(&self) -> bool {
        self.full_at <= Instant::now()
    }

    /// Cancels any debt, and leaves room for small writes.
    pub fn forgive(&mut self) {
        self.full_at = self.full_at.min(Instant::now() + REFILL_TIME - Duration::from_secs(1));
    }
}
