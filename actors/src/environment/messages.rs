//! What the Environment takes.

use std::sync::Arc;

use tabherd_providers::browser::{BrowserContext, PageError};
use tokio::sync::oneshot;

use super::{LiveSlot, LiveTab, Start};
use crate::framework::messages;

/// Asks for an empty context, on a browser that has room for one.
pub struct PlaceAgent(pub Start);

/// Asks for a [`LiveSlot`], which comes once there is room.
pub struct Admit {
    pub tab: Arc<dyn LiveTab>,
    /// A popup is live already, so it is only counted.
    pub is_open: bool,
    pub admitted: oneshot::Sender<LiveSlot>,
}

/// Gives a [`LiveSlot`] back.
pub(super) struct Vacate(pub u64);

/// An empty context, which counts against its browser's limit for as long as this is kept.
pub struct PlacedContext {
    pub context: Arc<BrowserContext>,
    #[expect(dead_code, reason = "it is only counted")]
    pub seat: Arc<()>,
}

messages! {
    PlaceAgent => Result<PlacedContext, PageError>,
    Admit => (),
    Vacate => (),
}
