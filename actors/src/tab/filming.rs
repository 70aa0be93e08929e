//! Frames for a thread's recording. They are screenshots, since only those cover secret fields.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tabherd_providers::browser::{Format, ScreenshotArea};

use super::call_state::CallState;
use super::driver::Driver;
use super::{Controller, Show, TabRequest};

/// Below this, the GIF's few colours turn the fringes of text into specks.
const QUALITY: u8 = 85;

impl Driver {
    /// A frame that cannot be had, as behind a dialog, is left out.
    pub async fn film(&self, order: &TabRequest, state: &CallState) {
        let (recordings, thread) = (&self.tab.services.recordings, self.tab.caller.id);
        let is_a_scene = state.done > 0 || order.show == Show::Screenshot(ScreenshotArea::Viewport);
        if is_a_scene
            && recordings.is_on(thread)
            && self.tab.controller() == Controller::Agent
            && let Ok(page) = self.page()
            && page.dialog().is_none()
            && page.held().is_empty()
            && let Ok(picture) = page.screenshot(ScreenshotArea::Viewport, Format::Jpeg, QUALITY).await
            && let Ok(jpeg) = BASE64_STANDARD.decode(picture.base64)
        {
            recordings.add(thread, jpeg);
        }
    }
}
