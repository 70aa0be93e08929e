//! When to try again, and when to stop trying.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub struct Restarts {
    /// How many restarts there may be within `window`.
    pub budget: usize,
    pub window: Duration,
    /// Doubles with each further restart in the window.
    pub first_backoff: Duration,
    pub max_backoff: Duration,
    pub when_spent: WhenSpent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenSpent {
    /// The parent fails in turn, and so starts afresh with all its children.
    Escalate,
    /// The actor ends. For where one agent's trouble must not reach its siblings.
    GiveUp,
}

impl Restarts {
    pub const DEFAULT: Self = Self {
        budget: 5,
        window: Duration::from_secs(60),
        first_backoff: Duration::from_millis(10),
        max_backoff: Duration::from_secs(2),
        when_spent: WhenSpent::Escalate,
    };

    pub const CONTAINED: Self = Self { when_spent: WhenSpent::GiveUp, ..Self::DEFAULT };
}

/// One actor's recent failures.
#[derive(Default)]
pub(super) struct Failures(VecDeque<Instant>);

impl Failures {
    /// Counts one more. Returns the wait before the restart, or `None` once the budget is spent.
    pub(super) fn record(&mut self, now: Instant, restarts: &Restarts) -> Option<Duration> {
        self.0.retain(|&failed| now.duration_since(failed) < restarts.window);
        let earlier = self.0.len();
        self.0.push_back(now);
        let backoff = restarts.first_backoff.saturating_mul(1 << earlier.min(20));
        (earlier < restarts.budget).then(|| backoff.min(restarts.max_backoff))
    }
}
