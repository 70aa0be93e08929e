//! A cluster node's lease: its permission to act, which expires unless it is renewed.
//!
//! It is asked at the last moment before anything leaves the process, and goes by the clock and not
//! by a timer: a process that was paused wakes with work half done and its timers not yet fired.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

static INSTALLED: Mutex<Option<Lease>> = Mutex::new(None);

/// A time on two clocks, since one stands still while the machine sleeps and the other can be set back.
#[derive(Clone, Copy)]
pub(crate) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// A lease. Once it is lost, it never holds again.
#[derive(Clone)]
pub struct Lease {
    /// From the sending of a renewal.
    pub(crate) lasts: Duration,
    renewed: Arc<Mutex<Moment>>,
    ended: CancellationToken,
}

impl Lease {
    pub(crate) fn start(lasts: Duration) -> Self {
        let lease =
            Self { lasts, renewed: Arc::new(Mutex::new(Moment::now())), ended: CancellationToken::new() };
        let timed = lease.clone();
        tokio::spawn(async move {
            while timed.holds() {
                tokio::time::sleep(timed.remaining()).await;
            }
        });
        lease
    }

    /// The lease that browsers are started under. One machine on its own has none.
    pub(crate) fn installed() -> Option<Self> {
        INSTALLED.lock().clone()
    }

    /// Browsers that this process starts or connects to from now on get commands only while it holds.
    pub fn install(&self) {
        *INSTALLED.lock() = Some(self.clone());
    }

    pub fn remaining(&self) -> Duration {
        self.lasts.saturating_sub(self.renewed.lock().elapsed())
    }

    pub fn holds(&self) -> bool {
        if self.remaining().is_zero() {
            self.end();
        }
        !self.ended.is_cancelled()
    }

    /// Looks at the clock whenever it is polled, so it is ready before anything that it is selected ahead of.
    pub async fn lost(&self) {
        let mut ended = pin!(self.ended.cancelled());
        std::future::poll_fn(|waker| if self.holds() { ended.as_mut().poll(waker) } else { Poll::Ready(()) })
            .await;
    }

    /// Does `work` for no longer than the lease holds.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.lost() => None,
            done = work => Some(done),
        }
    }

    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let lease = self.clone();
        tokio::spawn(async move { lease.bound(work).await });
    }

    pub(crate) fn renew(&self, sent: Moment) {
        if self.holds() {
            *self.renewed.lock() = sent;
        }
    }

    pub fn end(&self) {
        self.ended.cancel();
    }
}

/// For work on a task of its own, which the end of its call would not stop in time.
pub(crate) async fn fenced<T>(work: impl Future<Output = T>) -> Option<T> {
    match Lease::installed() {
        Some(lease) => lease.bound(work).await,
        None => Some(work.await),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_lease_that_ran_out_unnoticed_stops_work_and_cannot_be_renewed() {
        let lease = Lease::start(Duration::from_secs(60));
        assert_eq!(lease.bound(async { 1 }).await, Some(1));
        // As after a machine's sleep, of which only the wall clock knows.
        *lease.renewed.lock() = Moment(Instant::now(), SystemTime::now() - lease.lasts);
        assert_eq!(lease.bound(async { 1 }).await, None);
        lease.renew(Moment::now());
        assert!(!lease.holds());
    }
}
