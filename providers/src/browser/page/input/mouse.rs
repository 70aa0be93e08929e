//! The mouse: clicks, hovering and scrolling.

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as Mouse, MouseButton,
};
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_config::{ErrorCode, Modifiers};
use tokio::time::Instant;

use super::count::InputCounter;
use super::target::unless_gone;
use crate::browser::cdp::Event;
use crate::browser::page::frames::MAIN;
use crate::browser::{Page, PageResult, Point, Purpose, Ref, Shared, Target};

#[derive(Default)]
pub struct InputState {
    pub(crate) sent: InputCounter,
    pub(super) pointer: Point,
    pub(super) modifiers: Modifiers,
    /// What the browser's own drag carries, once the page has started one.
    pub(super) dragged: Option<Value>,
    pub(super) last_tap: Option<Instant>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Button {
    #[default]
    Left,
    Right,
    Middle,
}

/// How far a scroll got, in pixels.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Scrolled {
    pub moved: f64,
    pub position: f64,
    pub end: f64,
}

pub(super) fn mouse(kind: Mouse, at: Point, button: Option<Button>, clicks: u8) -> DispatchMouseEventParams {
    let (name, bit) = match button {
        Some(Button::Left) => (MouseButton::Left, 1),
        Some(Button::Right) => (MouseButton::Right, 2),
        Some(Button::Middle) => (MouseButton::Middle, 4),
        None => (MouseButton::None, 0),
    };
    let held = if kind == Mouse::MouseReleased { 0 } else { bit };
    DispatchMouseEventParams {
        button: Some(name),
        buttons: Some(held),
        click_count: Some(clicks.into()),
        force: Some(if held == 0 { 0.0 } else { 0.5 }),
        ..DispatchMouseEventParams::new(kind, at.x, at.y)
    }
}

impl Shared {
    pub(crate) fn on_drag_intercepted(&self, event: Event<'_>) -> Option<()> {
        let data = event.read::<Value>()?.get_mut("data")?.take();
        self.update(|state| state.input.dragged = Some(data));
        Some(())
    }
}

impl Page {
    /// Sends all the events at once: awaiting each in turn would cost a frame for each.
    pub(super) async fn send_mouse(&self, mut events: Vec<DispatchMouseEventParams>) -> PageResult<()> {
        self.0.check()?;
        self.0.before_input();
        if let Some(last) = events.last() {
            let input = &mut self.0.state().input;
            input.pointer = Point { x: last.x, y: last.y };
            if events.iter().any(|event| event.r#type == Mouse::MousePressed) {
                input.sent.add();
            }
            for event in &mut events {
                event.modifiers.get_or_insert(input.modifiers.0);
            }
        }
        let sent =
            try_join_all(events.into_iter().map(|event| self.0.session.send(event)).collect::<Vec<_>>());
        self.0.until_input_taken(sent).await
    }

    pub(super) async fn move_to(&self, point: Point, held: Option<Button>) -> PageResult<()> {
        self.send_mouse(vec![mouse(Mouse::MouseMoved, point, held, 0)]).await
    }

    /// Moves the pointer until the target's frame gets the event. The browser routes input by what it last drew,
    /// which can lag behind a scroll.
    pub(super) async fn reach_frame(&self, target: &Target) -> PageResult<()> {
        if target.document.frame == MAIN {
            return Ok(());
        }
        let moves = || self.0.call::<Option<u64>>(target.document, "pointerMoves", json!({}));
        let Some(before) = moves().await? else { return Ok(()) };
        for attempt in 0..20 {
            self.move_to(Point { x: target.point.x + f64::from(attempt % 2) * 0.5, ..target.point }, None)
                .await?;
            if moves().await? != Some(before) {
                return Ok(());
            }
            self.draw_frames(1).await?;
        }
        let name = &target.description;
        Err(ErrorCode::Obscured
            .because(format!("The pointer does not reach the frame that holds {name}."))
            .into())
    }

    pub async fn click(&self, target: &Target, button: Button, count: u8) -> PageResult<()> {
        let has_modifiers = !self.0.state().input.modifiers.is_empty();
        if button == Button::Middle || has_modifiers {
            self.0.refuse_new_tab(target)?;
        }
        self.reach_frame(target).await?;
        if (button, count) == (Button::Left, 1) && !has_modifiers && self.takes_taps() {
            return self.tap(target.point).await;
        }
        let mut events = vec![mouse(Mouse::MouseMoved, target.point, None, 0)];
        for click in 1..=count {
            events.push(mouse(Mouse::MousePressed, target.point, Some(button), click));
            events.push(mouse(Mouse::MouseReleased, target.point, Some(button), click));
        }
        self.send_mouse(events).await
    }

    /// The keys are only said to be down: letting them go would undo what the hover is for.
    pub async fn hover(&self, target: &Target, modifiers: Modifiers) -> PageResult<()> {
        let move_to = |point| {
            let event = mouse(Mouse::MouseMoved, point, None, 0);
            self.send_mouse(vec![DispatchMouseEventParams { modifiers: Some(modifiers.0), ..event }])
        };
        self.reach_frame(target).await?;
        // Some menus open only once the pointer has moved within them.
        move_to(Point { x: target.point.x + 0.5, ..target.point }).await?;
        move_to(target.point).await?;
        // Leaving an open menu closes it, which can move the target from under the pointer.
        let follow = async {
            match self.0.call(target.document, "slippedTo", json!({})).await? {
                Some(point) => move_to(self.through_frames(target.document, point).await?).await,
                None => Ok(()),
            }
        };
        unless_gone(follow.await)
    }

    /// Scrolls by `amount` or one screen along `axis`, which is (0, 1) for down. `None` says that
    /// nothing there has a scroll bar, so the wheel was turned instead, as over a map.
    pub async fn scroll(
        &self,
        within: Option<Ref>,
        axis: (i8, i8),
        amount: Option<u32>,
    ) -> PageResult<Option<Scrolled>> {
        let (across, down) = axis;
        let mut request = json!({ "ref": within, "axis": if down == 0 { "x" } else { "y" }, "sign": across + down, "amount": amount });
        let mut document = self.document_around(within).await?;
        self.begin_around(Some(document));
        let mut scrolled = self.0.call::<Option<Scrolled>>(document, "scroll", request.clone()).await?;
        let (viewport, zoom) = (self.viewport(), self.zoom_out().await?);
        let centre =
            Point { x: f64::from(viewport.width / 2) / zoom, y: f64::from(viewport.height / 2) / zoom };
        if scrolled.is_none() {
            // The page around a frame may be what scrolls, or the frame that fills a page.
            let other = if within.is_some() {
                self.0.document(MAIN).await?
            } else {
                self.resolve_point(centre, Purpose::Point).await?.document
            };
            if std::mem::replace(&mut document, other) != other {
                request["ref"] = Value::Null;
                scrolled = self.0.call(document, "scroll", request).await?;
            }
        }
        if scrolled.is_none() {
            let at = match within {
                Some(reference) => self.resolve_ref(reference, Purpose::Point).await?.point,
                None => centre,
            };
            let distance = f64::from(amount.unwrap_or(viewport.height));
            let (delta_x, delta_y) = (Some(f64::from(across) * distance), Some(f64::from(down) * distance));
            let wheel =
                DispatchMouseEventParams { delta_x, delta_y, ..mouse(Mouse::MouseWheel, at, None, 0) };
            self.send_mouse(vec![mouse(Mouse::MouseMoved, at, None, 0), wheel]).await?;
            self.draw_frames(2).await?;
        }
        Ok(scrolled)
    }
}
