//! How much one thread may ask for. These bounds are what keeps every mailbox behind them short.

use std::num::NonZeroU32;
use std::sync::Arc;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use smart_default::SmartDefault;
use tabherd_config::{ErrorCode, ToolError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Far above what a model can ask for; it stops a script in a loop from starving other agents.
const MAX_CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(100).unwrap();
const MAX_BURST: NonZeroU32 = NonZeroU32::new(400).unwrap();
const MAX_CALLS_IN_FLIGHT: usize = 256;
/// Connections that stay open: stdio bridges and streams of notifications.
const MAX_LISTENERS: usize = 64;

#[derive(SmartDefault)]
pub(super) struct Limits {
    #[default(RateLimiter::direct(Quota::per_second(MAX_CALLS_PER_SECOND).allow_burst(MAX_BURST)))]
    rate: DefaultDirectRateLimiter,
    #[default(Arc::new(Semaphore::new(MAX_CALLS_IN_FLIGHT)))]
    in_flight: Arc<Semaphore>,
    #[default(Arc::new(Semaphore::new(MAX_LISTENERS)))]
    listeners: Arc<Semaphore>,
}

impl Limits {
    pub fn admit_call(&self) -> Result<OwnedSemaphorePermit, ToolError> {
        let permit = self.in_flight.clone().try_acquire_owned().map_err(|_| {
            let fact = format!("This thread has {MAX_CALLS_IN_FLIGHT} calls in flight, which is the limit");
            ErrorCode::Busy.because(format!("{fact}. Nothing was done. Retry when one has returned."))
        })?;
        self.rate.check().map_err(|until| {
            let wait = until.wait_time_from(self.rate.clock().now()).as_millis() + 1;
            let fact = format!("This thread is over its limit of {MAX_CALLS_PER_SECOND} calls a second");
            ErrorCode::Busy.because(format!("{fact}. Nothing was done. Retry in {wait} ms."))
        })?;
        Ok(permit)
    }

    pub fn admit_listener(&self) -> Result<OwnedSemaphorePermit, ToolError> {
        self.listeners.clone().try_acquire_owned().map_err(|_| {
            let fact = format!("This thread has {MAX_LISTENERS} streams open, which is the limit");
            ErrorCode::Busy.because(format!("{fact}. Retry after closing one."))
        })
    }
}
