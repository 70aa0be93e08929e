//! What all attempts share.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_config::Grants;
use tabherd_flow::saved_steps::SavedSteps;
use tabherd_protocol::Image;

use super::options::Options;

/// The limit on a report's images. A browser still opens one of this size.
const MAX_IMAGE_BYTES: usize = 200 << 20;

pub struct Farm {
    pub home: Home,
    pub options: Options,
    pub grants: Grants,
    pub saved: SavedSteps,
    pub image_bytes: AtomicUsize,
}

impl Farm {
    /// Connects to the daemon anew each time, since a restarted daemon may be on another port.
    pub async fn operator(&self) -> Result<Operator> {
        Operator::connect(&self.home).await
    }

    pub fn reserve_image(&self, picture: Image) -> Result<Image, String> {
        let before = self.image_bytes.fetch_add(picture.base64.len(), Ordering::Relaxed);
        if before < MAX_IMAGE_BYTES { Ok(picture) } else { Err("the report is full".to_owned()) }
    }
}
