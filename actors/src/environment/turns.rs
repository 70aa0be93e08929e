//! The order in which pages get the machine's cores when many start at once.
//!
//! Starting a renderer is all computation. If many start together, each is done only when all are;
//! one for each core at a time brings the first back at once, and the last no later.

use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;

/// A start that hangs must not hold up the others for long.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub type Turn = Option<OwnedSemaphorePermit>;

/// Why a page is started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Ordinary,
    AfterCrash,
}

pub struct Turns {
    cores: Arc<Semaphore>,
    /// Each page that queues after a crash holds a receiver.
    recovering: watch::Sender<()>,
}

impl Default for Turns {
    fn default() -> Self {
        Self::of(available_parallelism().map_or(2, usize::from).max(2))
    }
}

impl Turns {
    fn of(cores: usize) -> Self {
        Self { cores: Semaphore::new(cores).into(), recovering: watch::Sender::default() }
    }

    /// The next page waits to start until the result is dropped.
    pub async fn take(&self, start: Start) -> Turn {
        let _queueing = (start == Start::AfterCrash).then(|| self.recovering.subscribe());
        timeout(LONGEST_WAIT, self.cores.clone().acquire_owned()).await.ok()?.ok()
    }

    /// Waits while crashed pages queue for a core. The agents that came back first would
    /// otherwise take the machine from those that are still down.
    pub async fn give_way(&self) {
        if !self.recovering.is_closed() {
            drop(timeout(LONGEST_WAIT, self.recovering.closed()).await);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn calls_give_way_only_while_a_crashed_page_queues() {
        let turns = Turns::of(1);
        let first = turns.take(Start::AfterCrash).await;
        let mut ordinary = pin!(turns.take(Start::Ordinary));
        assert!(poll!(&mut ordinary).is_pending() && poll!(pin!(turns.give_way())).is_ready());

        let (mut crashed, mut call) = (pin!(turns.take(Start::AfterCrash)), pin!(turns.give_way()));
        assert!(poll!(&mut crashed).is_pending() && poll!(&mut call).is_pending());
        drop(first);
        drop(ordinary.await);
        assert!(crashed.await.is_some() && poll!(&mut call).is_ready());
    }

    #[tokio::test(start_paused = true)]
    async fn a_start_that_hangs_holds_up_no_other_for_good() {
        let turns = Turns::of(1);
        let _hanging = turns.take(Start::Ordinary).await;
        assert!(turns.take(Start::AfterCrash).await.is_none());
    }
}
