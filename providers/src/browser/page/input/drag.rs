//! Drags with real moves. Where the page starts a native drag, the browser hands it to us to finish.

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchMouseEventType as Mouse, SetInterceptDragsParams,
};
use futures::future::try_join_all;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::mouse::mouse;
use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::{Aim, Button, Page, PageError, PageResult, Point, Purpose, Target};

/// The first moves, in pixels. Pages take a shorter one for a click.
const LIFTING_MOVES: [f64; 3] = [3.0, 8.0, 12.0];
/// The moves after those, as shares of the way.
const CARRYING_MOVES: [f64; 5] = [0.25, 0.5, 0.75, 0.95, 1.0];

/// What a drag has left behind, in order of how surely something took it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DragOutcome {
    Nothing,
    /// Nothing that can be read, but it was on a canvas.
    Canvas,
    /// Only a request.
    Request,
    Change,
}

fn between(start: Point, end: Point, share: f64) -> Point {
    Point { x: start.x + (end.x - start.x) * share, y: start.y + (end.y - start.y) * share }
}

/// A drag that is under way.
struct Drag<'a> {
    page: &'a Page,
    /// Those that may show its effect.
    documents: Vec<DocumentId>,
}

impl Page {
    /// Drags `held` to `to`, where `onto` was found, and waits for the page to settle.
    pub async fn drag(&self, held: &Target, onto: &Target, to: Aim) -> PageResult<DragOutcome> {
        let mut documents = vec![held.document, onto.document, self.0.document(MAIN).await?];
        documents.sort_by_key(|document| document.frame);
        documents.dedup();
        let drag = Drag { page: self, documents };
        self.reach_frame(held).await?;
        // Where the drop goes is found first: once it is lifted, the dragged thing covers it.
        let end = self.point_in_view(to).await?;
        self.move_to(held.point, None).await?;
        drag.tell("beforePress").await?;

        self.0.state().input.dragged = None;
        self.0.session.post(SetInterceptDragsParams::new(true));
        let carried = drag.carry(held.point, end, to).await;
        let (at, native) = self.0.update(|state| (state.input.pointer, state.input.dragged.take()));
        self.0.session.post(SetInterceptDragsParams::new(false));
        if let Some(data) = native {
            self.drag_event(if carried.is_ok() { "drop" } else { "dragCancel" }, at, &data).await?;
        }
        self.send_mouse(vec![mouse(Mouse::MouseReleased, at, Some(Button::Left), 1)]).await.and(carried)?;
        self.settle().await?;
        // What shows only while the pointer is on the drop's place, such as a row's buttons, is no effect of it.
        if self.0.call(held.document, "beforeReturn", json!({})).await == Ok(true) {
            self.begin_around(Some(held.document));
            self.move_to(held.point, None).await?;
            self.settle().await?;
        }
        drag.outcome().await
    }

    /// One event of the browser's own kind of drag.
    pub(super) async fn drag_event(&self, kind: &str, at: Point, data: &Value) -> PageResult<()> {
        let modifiers = self.0.state().input.modifiers.0;
        let event = json!({ "type": kind, "x": at.x, "y": at.y, "data": data, "modifiers": modifiers });
        self.0
            .answer(self.0.session.send_named::<IgnoredAny>("Input.dispatchDragEvent", &event))
            .await
            .map(drop)
    }
}

impl Drag<'_> {
    /// Calls one of the stages in `actions/drag.js`.
    async fn tell(&self, stage: &str) -> PageResult<()> {
        let calls = self.documents.iter().map(|&document| self.page.0.run(document, stage, json!({})));
        try_join_all(calls).await.map(drop)
    }

    /// Presses and moves. `end` is `None` if the way there has to be scrolled.
    async fn carry(&self, start: Point, end: Option<Point>, to: Aim) -> PageResult<()> {
        let page = self.page;
        page.send_mouse(vec![mouse(Mouse::MousePressed, start, Some(Button::Left), 1)]).await?;
        self.tell("holdPress").await?;
        let towards = end.filter(|&end| end != start).unwrap_or(Point { y: start.y + 1.0, ..start });
        let distance = (towards.x - start.x).hypot(towards.y - start.y);
        for pixels in LIFTING_MOVES {
            self.move_to(between(start, towards, pixels / distance)).await?;
        }
        let end = match end {
            Some(end) => end,
            None => {
                let onto = page.resolve(to, Purpose::Drop).await?;
                // What a list draws as it is scrolled is no effect of the drop.
                self.tell("holdPress").await?;
                onto.point
            }
        };
        let lifted = page.0.state().input.pointer;
        for share in CARRYING_MOVES {
            self.move_to(between(lifted, end, share)).await?;
        }
        self.tell("beforeDrop").await?;
        self.move_to(end).await
    }

    async fn move_to(&self, to: Point) -> PageResult<()> {
        let page = self.page;
        let native = page.0.state().input.dragged.clone();
        match native {
            Some(data) => {
                page.0.state().input.pointer = to;
                page.drag_event("dragEnter", to, &data).await?;
                page.drag_event("dragOver", to, &data).await?;
            }
            None => page.move_to(to, Some(Button::Left)).await?,
        }
        // Libraries follow a drag from timers and animation frames.
        page.draw_frames(2).await
    }

    async fn outcome(&self) -> PageResult<DragOutcome> {
        let mut best = DragOutcome::Nothing;
        for &document in &self.documents {
            best = best.max(match self.page.0.call(document, "dragOutcome", json!({})).await {
                Err(PageError::DocumentGone) => DragOutcome::Change,
                outcome => outcome?,
            });
        }
        Ok(best)
    }
}
