//! The outside world behind narrow interfaces.

pub mod animation;
pub mod audit;
pub mod browser;
pub mod charset;
pub mod child;
pub mod coding_agents;
pub mod database;
pub mod desktop;
pub mod dns;
pub mod filters;
pub mod http;
pub mod keys;
pub mod lease;
pub mod machine;
pub mod models;
pub mod nats;
pub mod notify;
pub mod outputs;
pub mod platform;
pub mod project_files;
pub mod seal;
pub mod store;
pub mod uploads;
pub mod vault;
pub mod webhook;

/// Runs blocking work off the daemon's one thread. A panic in it is the caller's panic.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels it, and that drops this future next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// As [`blocking`], for work that goes through about `bytes` bytes. A little is done at once, since
/// that is over sooner than another thread wakes.
pub async fn blocking_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes < LARGE_BYTES { work() } else { blocking(work).await }
}

const LARGE_BYTES: usize = 64 << 10;

/// Adds to a queue of at most `max` items, dropping the oldest if it is full.
pub fn keep_latest<T>(kept: &mut std::collections::VecDeque<T>, latest: T, max: usize) {
    if kept.len() == max {
        kept.pop_front();
    }
    kept.push_back(latest);
}
