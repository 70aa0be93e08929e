//! Frames for a thread's recording. They are screenshots, since only those cover secret fields.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tabherd_providers::browser::{Format, Page, ScreenshotArea};

use super::CallState;
use crate::tab::{Controller, Show, TabRef, TabRequest};

/// Below this, the GIF's few colours turn the fringes of text into specks.
const QUALITY: u8 = 85;

/// A frame that cannot be had, as behind a dialog, is left out.
pub async fn record_frame(tab: &TabRef, page: &Page, request: &TabRequest, call: &CallState) {
    let (recordings, thread) = (&tab.services.recordings, tab.caller.id);
    let is_worth_a_frame = call.done > 0 || request.show == Show::Screenshot(ScreenshotArea::Viewport);
    if is_worth_a_frame
        && recordings.is_on(thread)
        && tab.controller() == Controller::Agent
        && page.dialog().is_none()
        && page.held().is_empty()
        && let Ok(picture) = page.screenshot_now(ScreenshotArea::Viewport, Format::Jpeg, QUALITY).await
        && let Ok(jpeg) = BASE64_STANDARD.decode(picture.base64)
    {
        recordings.add(thread, jpeg);
    }
}
