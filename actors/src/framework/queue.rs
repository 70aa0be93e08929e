//! A queue of async jobs that each need `&mut` access to an actor's state.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::maybe_done;
use tokio::sync::Mutex;
use tokio::task::unconstrained;
use tokio::time::timeout;

/// Runs jobs on `S` one at a time, in the order in which they were queued. Unlike `ctx.wait`, it
/// leaves the actor's mailbox open meanwhile. Clones share the queue.
pub struct SerialQueue<S> {
    state: Arc<Mutex<S>>,
    stuck_after: Duration,
    on_stuck: Rc<dyn Fn(String)>,
}

impl<S> Clone for SerialQueue<S> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), stuck_after: self.stuck_after, on_stuck: self.on_stuck.clone() }
    }
}

impl<S> SerialQueue<S> {
    /// `on_stuck` is called once for each job that runs for longer than `stuck_after`; time spent
    /// waiting does not count. The job goes on, unless `on_stuck` calls [`Handle::fail`](super::Handle::fail).
    pub fn new(state: S, stuck_after: Duration, on_stuck: impl Fn(String) + 'static) -> Self {
        Self { state: Arc::new(Mutex::new(state)), stuck_after, on_stuck: Rc::new(on_stuck) }
    }

    /// Queues `job` now. It runs inside the returned future, so poll that or drop it: dropping cancels
    /// the job, whether it is waiting or running.
    pub fn run<T, F>(&self, name: &'static str, job: F) -> impl Future<Output = T> + use<S, T, F>
    where
        F: AsyncFnOnce(&mut S) -> T,
    {
        let Self { state, stuck_after, on_stuck } = self.clone();
        // The lock is fair from its first poll on, and actix polls an actor's futures in no fixed order.
        let mut turn = Box::pin(maybe_done(state.lock_owned()));
        unconstrained(turn.as_mut()).now_or_never();
        async move {
            turn.as_mut().await;
            let mut state = turn.as_mut().take_output().expect("the lock has just been awaited");
            let mut job = pin!(job(&mut state));
            if let Ok(output) = timeout(stuck_after, &mut job).await {
                return output;
            }
            on_stuck(format!("its job `{name}` has been running for {stuck_after:?}"));
            job.await
        }
    }
}
