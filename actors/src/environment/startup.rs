//! Limits how many pages start at once.
//!
//! Starting a renderer is all computation. If many start together, each is done only when all are;
//! one for each core at a time brings the first back at once, and the last no later.

use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio::time::timeout;

/// A start that hangs must not hold up the others for long.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(3);
/// How long calls give way to a page once its turn has come. Past that it is waiting for the network.
const RECOVERY_TIMEOUT: Duration = Duration::from_millis(600);

/// A page's permission to start. Keep it until the page has loaded.
#[derive(Default)]
pub struct StartupPermit {
    cores: Option<OwnedSemaphorePermit>,
    _recovered: Option<oneshot::Sender<()>>,
}

impl StartupPermit {
    /// The renderer is up, so the next page may start.
    pub fn release_cores(&mut self) {
        self.cores = None;
    }
}

/// Why a page is started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Ordinary,
    AfterCrash,
}

pub struct StartupLimiter {
    cores: Arc<Semaphore>,
    /// Each page that had to queue after a crash holds a receiver until it is back.
    recovering: watch::Sender<()>,
}

impl Default for StartupLimiter {
    fn default() -> Self {
        Self::of(available_parallelism().map_or(2, usize::from).max(2))
    }
}

impl StartupLimiter {
    fn of(cores: usize) -> Self {
        Self { cores: Semaphore::new(cores).into(), recovering: watch::Sender::default() }
    }

    pub async fn take(&self, start: Start) -> StartupPermit {
        // After a crash the page before this one is loading meanwhile, and is left a core for that.
        let wanted = if start == Start::AfterCrash { 2 } else { 1 };
        if let Ok(cores) = self.cores.clone().try_acquire_many_owned(wanted) {
            return StartupPermit { cores: Some(cores), _recovered: None };
        }
        let queued = (start == Start::AfterCrash).then(|| self.recovering.subscribe());
        let cores = timeout(STARTUP_TIMEOUT, self.cores.clone().acquire_many_owned(wanted)).await;
        let recovered = queued.map(|queued| {
            let (recovered, is_back) = oneshot::channel();
            tokio::spawn(async move {
                drop(timeout(RECOVERY_TIMEOUT, is_back).await);
                drop(queued);
            });
            recovered
        });
        StartupPermit { cores: cores.ok().and_then(Result::ok), _recovered: recovered }
    }

    /// Waits while more pages come back from a crash than there are cores for. The agents
    /// that came back first would otherwise take the machine from those that are still down.
    pub async fn yield_to_recovery(&self) {
        if !self.recovering.is_closed() {
            drop(timeout(STARTUP_TIMEOUT, self.recovering.closed()).await);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn calls_give_way_only_to_crashed_pages_that_had_to_queue() {
        let limiter = StartupLimiter::of(2);
        let mut first = limiter.take(Start::AfterCrash).await;
        let mut ordinary = pin!(limiter.take(Start::Ordinary));
        assert!(poll!(&mut ordinary).is_pending() && poll!(pin!(limiter.yield_to_recovery())).is_ready());

        let (mut crashed, mut call) =
            (pin!(limiter.take(Start::AfterCrash)), pin!(limiter.yield_to_recovery()));
        assert!(poll!(&mut crashed).is_pending() && poll!(&mut call).is_pending());
        first.release_cores();
        drop(ordinary.await);
        let (slow_to_load, since) = (crashed.await, Instant::now());
        assert!(slow_to_load.cores.is_some());
        call.await;
        assert_eq!(since.elapsed(), RECOVERY_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn a_start_that_hangs_holds_up_no_other_for_good() {
        let limiter = StartupLimiter::of(2);
        let _hanging = limiter.take(Start::Ordinary).await;
        assert!(limiter.take(Start::AfterCrash).await.cores.is_none());
    }
}
