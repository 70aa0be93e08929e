//! Taps, which take the place of plain clicks on an emulated touch screen.

use std::time::Duration;

use futures::future::try_join_all;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::target::unless_gone;
use crate::browser::{Ownership, Page, PageResult, Point};

/// A tap that follows another sooner makes a double tap of the two.
const DOUBLE_TAP_INTERVAL: Duration = Duration::from_millis(450);

impl Page {
    /// Not in a person's browser, where the tab is behind theirs.
    pub(super) fn takes_taps(&self) -> bool {
        self.0.ownership == Ownership::Own && self.0.state().overrides.has_touch()
    }

    pub(super) async fn tap(&self, at: Point) -> PageResult<()> {
        let last = self.0.state().input.last_tap;
        if let Some(last) = last {
            sleep_until(last + DOUBLE_TAP_INTERVAL).await;
        }
        self.0.check()?;
        self.0.update(|state| {
            state.input.sent.add();
            state.input.last_tap = Some(Instant::now());
        });
        let events = [("touchStart", json!([at])), ("touchEnd", json!([]))].map(|(kind, points)| {
            self.0.session.send_named::<IgnoredAny>(
                "Input.dispatchTouchEvent",
                &json!({ "type": kind, "touchPoints": points }),
            )
        });
        unless_gone(self.0.answer(try_join_all(events)).await.map(drop))
    }
}
