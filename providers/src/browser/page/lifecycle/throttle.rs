//! Slows a page that floods its storage, between its agent's calls.
//!
//! A headless shell serves storage on the thread that carries every page's input, so such a page delays other
//! agents' clicks. The protocol's own throttle spins a core, and pausing in the debugger drops input. So the
//! page's renderers are stopped for most of each period, by signals.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, kill_process};
use tokio::time::{Instant, sleep};

use crate::browser::page::Shared;

const RUN: Duration = Duration::from_millis(20);
/// Also the longest that a call waits for a throttled page.
const PAUSE: Duration = Duration::from_millis(80);
/// A page that owes an answer for this long runs freely, so that it is not taken for hung.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Throttle {
    is_running: bool,
    /// Each clone spares the page.
    spared: Arc<()>,
    /// It is about to close, and its last reading has little time.
    pub spared_until: Option<Instant>,
}

/// Processes that go on when this is dropped.
struct Stopped(Vec<Pid>);

impl Stopped {
    /// Leaves out any that is not in the browser's `group`, since a number may be out of date.
    fn new(processes: impl IntoIterator<Item = u32>, group: u32) -> Self {
        let pid = |id: u32| Pid::from_raw(id.try_into().ok()?);
        let renderers = processes.into_iter().filter(|id| *id != group).filter_map(pid);
        let own = renderers.filter(|it| getpgid(Some(*it)).ok() == pid(group));
        Self(own.filter(|it| kill_process(*it, Signal::STOP).is_ok()).collect())
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        self.0.iter().for_each(|process| _ = kill_process(*process, Signal::CONT));
    }
}

impl Shared {
    /// Throttles the page for as long as its storage is muted.
    pub(crate) fn throttle(self: &Arc<Self>) {
        if !std::mem::replace(&mut self.state().throttle.is_running, true) {
            tokio::spawn(run(Arc::downgrade(self)));
        }
    }

    /// From `delay` on, lets the page run freely for as long as this is awaited.
    pub(crate) async fn spare_after(&self, delay: Duration) -> Infallible {
        sleep(delay).await;
        let _spared = self.state().throttle.spared.clone();
        std::future::pending().await
    }

    fn is_in_use(&self) -> bool {
        let is_spared = {
            let Throttle { spared, spared_until, .. } = &self.state().throttle;
            Arc::strong_count(spared) > 1 || spared_until.is_some_and(|until| Instant::now() < until)
        };
        is_spared || self.interceptor().is_in_use()
    }

    /// Whether another context would gain. The pages of its own may share its renderers.
    fn may_pause(&self) -> bool {
        let pages = self.context.browser.pages();
        let (own, others): (Vec<_>, Vec<_>) =
            pages.iter().partition(|page| page.context.id == self.context.id);
        !others.is_empty() && !own.iter().any(|page| page.is_in_use())
    }
}

async fn run(page: Weak<Shared>) {
    loop {
        sleep(RUN).await;
        let Some(page) = page.upgrade().filter(|page| page.loss().is_none()) else { return };
        {
            let mut state = page.state();
            state.throttle.is_running = state.storage.is_muted();
            if !state.throttle.is_running {
                return;
            }
        }
        let processes = if page.may_pause() { page.processes().await } else { Default::default() };
        let _stopped = page.context.browser.process_group().map(|group| Stopped::new(processes, group));
        drop(page);
        sleep(PAUSE).await;
    }
}
