//! Screenshots, with secret fields blacked out.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams, Viewport as Clip,
};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tabherd_config::ErrorCode;
use tokio::time::Instant;

use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::{FrameSize, Ownership, Page, PageResult, Point, Ref, Target};

/// Model providers refuse images of 2,000 pixels a side once a conversation has several.
const MAX_SIDE_PIXELS: f64 = 1990.0;
/// More of a page than this would be scaled down past reading.
const MAX_PAGE_HEIGHT: f64 = 5000.0;
/// How long a picture waits for the page to stop moving. Charts grow for a second or two.
const MOTION_TIMEOUT: Duration = Duration::from_millis(2500);
/// Long enough for the slow end of an animation to move a pixel.
const MOTION_INTERVAL: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScreenshotArea {
    Viewport,
    Element(Ref),
    /// The viewport, scrolled to an element and with a ring around it.
    Around(Ref),
    FullPage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Jpeg,
    Webp,
    /// For a file, so it is not scaled down for a model.
    Png,
}

#[derive(Debug, Clone)]
pub struct Picture {
    pub base64: String,
    pub mime: &'static str,
    /// It shows only a part of a very long page: from and to which height, of how many pixels.
    pub part: Option<[u32; 3]>,
    /// The same for a large frame that scrolls, and could not be stretched.
    pub frame_part: Option<[u32; 3]>,
    /// The page was still moving when the time to wait for it ran out.
    pub moving: bool,
}

#[derive(Deserialize)]
struct Region {
    #[serde(flatten)]
    corner: Point,
    width: f64,
    height: f64,
}

impl Page {
    /// A picture of the page once it has stopped moving. A full page takes in the pane that scrolls in its place.
    pub async fn screenshot(&self, shot: ScreenshotArea, format: Format, quality: u8) -> PageResult<Picture> {
        if let ScreenshotArea::Around(reference) = shot {
            let document = self.document_of(reference)?;
            let centre: Point = self.0.call(document, "outlineRef", json!({ "ref": reference })).await?;
            self.through_frames(document, centre).await?;
            let picture = self.screenshot_now(ScreenshotArea::Viewport, format, quality).await;
            self.0.notify(document, "uncover", json!({}));
            return picture;
        }
        if shot != ScreenshotArea::FullPage {
            return self.screenshot_when_still(shot, format, quality).await;
        }
        let main = self.0.document(MAIN).await?;
        let pane_part: Option<[u32; 3]> =
            self.0.call(main, "expandPage", json!({ "maxHeight": MAX_PAGE_HEIGHT })).await?;
        let picture = self.screenshot_when_still(shot, format, quality).await;
        let frame_part = if pane_part.is_none() { self.scrolled_frame_part().await } else { None };
        self.0.notify(main, "restorePage", json!({}));
        picture.map(|picture| Picture { part: pane_part.or(picture.part), frame_part, ..picture })
    }

    async fn scrolled_frame_part(&self) -> Option<[u32; 3]> {
        let viewport = self.viewport();
        let screen = json!({ "width": viewport.width, "height": viewport.height });
        let frames = self.answering_documents().into_iter().filter(|document| document.frame != MAIN);
        let parts = frames.map(|it| self.0.call::<Option<[u32; 3]>>(it, "scrolledPart", screen.clone()));
        join_all(parts).await.into_iter().find_map(|part| part.ok().flatten())
    }

    /// Takes pictures until two are the same, if any frame may be animating.
    async fn screenshot_when_still(
        &self,
        shot: ScreenshotArea,
        format: Format,
        quality: u8,
    ) -> PageResult<Picture> {
        let asked =
            self.answering_documents().into_iter().map(|it| self.0.call(it, "mayBeMoving", json!({})));
        let may_be_moving = join_all(asked).await.contains(&Ok(true));
        // A page that never rests, such as a game, is waited for only once.
        let document = Some(self.location().document);
        let is_restless = self.0.state().restless_document == document;
        let deadline = Instant::now() + if is_restless { Duration::ZERO } else { MOTION_TIMEOUT };
        let mut taken_at = Instant::now();
        let mut picture = self.screenshot_now(shot, format, quality).await?;
        picture.moving = may_be_moving;
        while picture.moving {
            // Only what still moves after the deadline is said to, however long a picture takes.
            let is_last = taken_at >= deadline;
            self.pause(MOTION_INTERVAL).await?;
            taken_at = Instant::now();
            let next = self.screenshot_now(shot, format, quality).await?;
            picture = Picture { moving: next.base64 != picture.base64, ..next };
            if is_last {
                break;
            }
        }
        self.0.state().restless_document = document.filter(|_| picture.moving);
        Ok(picture)
    }

    pub(crate) fn answering_documents(&self) -> Vec<DocumentId> {
        let state = self.0.state();
        state.frames.iter().filter(|frame| !frame.silent).filter_map(|frame| frame.document()).collect()
    }

    /// A picture of the page as it is at this moment.
    pub async fn screenshot_now(
        &self,
        shot: ScreenshotArea,
        format: Format,
        quality: u8,
    ) -> PageResult<Picture> {
        self.apply_cosmetic_filters(self.0.document(MAIN).await?).await?;
        self.zoom_out().await?;
        let (mut clip, part) = self.clip_for(shot).await?;
        clip.iter_mut().filter(|_| format == Format::Png).for_each(|clip| clip.scale = 1.0);
        let documents = self.answering_documents();
        let covers =
            documents.iter().map(|&document| self.0.call::<u32>(document, "coverSecrets", json!({})));
        let covered = join_all(covers).await;
        let (format, mime) = match format {
            Format::Jpeg => (CaptureScreenshotFormat::Jpeg, "image/jpeg"),
            Format::Webp => (CaptureScreenshotFormat::Webp, "image/webp"),
            Format::Png => (CaptureScreenshotFormat::Png, "image/png"),
        };
        let capture = async {
            self.0.check()?;
            // A frame in another process draws in its own time.
            for (&document, count) in documents.iter().zip(&covered) {
                if document.frame != MAIN && count.as_ref().is_ok_and(|&count| count > 0) {
                    self.0.run(document, "frames", json!({ "count": 3 })).await?;
                }
            }
            let capture = CaptureScreenshotParams {
                format: Some(format),
                quality: Some(quality.into()),
                capture_beyond_viewport: Some(
                    clip.as_ref().is_some_and(|clip| clip.height > f64::from(self.viewport().height)),
                ),
                clip,
                optimize_for_speed: Some(true),
                from_surface: Some(true),
            };
            // A tab behind another draws only while it is being watched, and a person's must stay behind.
            let _drawn =
                (self.0.ownership != Ownership::Own).then(|| self.screen().watch(FrameSize::Thumbnail));
            self.0.answer(self.0.session.send(capture)).await
        };
        let captured = capture.await;
        self.0.restore_touch();
        for (&document, _) in documents.iter().zip(&covered).filter(|(_, count)| **count != Ok(0)) {
            self.0.notify(document, "uncover", json!({}));
        }
        Ok(Picture { base64: captured?.data.into(), mime, part, frame_part: None, moving: false })
    }

    /// A screenshot for the person who is asked about `target`, with a ring around it.
    pub async fn screenshot_marking(&self, target: Option<&Target>, quality: u8) -> PageResult<Picture> {
        if let Some(target) = target {
            self.0.run(target.document, "outlineTarget", json!({})).await?;
        }
        let picture = self.screenshot_now(ScreenshotArea::Viewport, Format::Jpeg, quality).await;
        target.iter().for_each(|target| self.0.notify(target.document, "uncover", json!({})));
        picture
    }

    async fn clip_for(&self, shot: ScreenshotArea) -> PageResult<(Option<Clip>, Option<[u32; 3]>)> {
        let viewport = self.viewport();
        let (width, height) = (f64::from(viewport.width), f64::from(viewport.height));
        if shot == ScreenshotArea::Viewport && width.max(height) <= MAX_SIDE_PIXELS {
            return Ok((None, None));
        }
        let mut element = None;
        if let ScreenshotArea::Element(reference) = shot {
            let document = self.document_of(reference)?;
            let mut region: Region = self.0.call(document, "region", json!({ "ref": reference })).await?;
            let (half_width, half_height) = (region.width / 2.0, region.height / 2.0);
            let centre = Point { x: region.corner.x + half_width, y: region.corner.y + half_height };
            let centre = self.through_frames(document, centre).await?;
            region.corner = Point { x: centre.x - half_width, y: centre.y - half_height };
            if region.width < 1.0 || region.height < 1.0 {
                return Err(ErrorCode::StaleRef
                    .because(format!("{reference} is not drawn, so it has no picture."))
                    .into());
            }
            element = Some(region);
        }
        // Its corner is where the page is scrolled to.
        let page: Region = self.0.call(self.0.document(MAIN).await?, "region", json!({})).await?;
        let (x, y, width, height) = match (element, shot) {
            (Some(Region { corner, width, height }), _) => {
                (page.corner.x + corner.x, page.corner.y + corner.y, width, height)
            }
            (None, ScreenshotArea::FullPage) => {
                (0.0, page.corner.y.min(page.height - MAX_PAGE_HEIGHT).max(0.0), page.width, page.height)
            }
            (None, _) => (page.corner.x, page.corner.y, width, height),
        };
        let part = (height > MAX_PAGE_HEIGHT)
            .then_some([y, y + MAX_PAGE_HEIGHT, page.height].map(|pixels| pixels as u32));
        let (width, height) = (width.min(MAX_PAGE_HEIGHT), height.min(MAX_PAGE_HEIGHT));
        Ok((Some(Clip { x, y, width, height, scale: (MAX_SIDE_PIXELS / width.max(height)).min(1.0) }), part))
    }
}
