//! Streams a page's frames to the console. The browser draws frames only while someone holds a [`Screencast`].

use std::sync::{Arc, Weak};

use chromiumoxide_cdp::cdp::browser_protocol::page::{ScreencastFrameAckParams, StopScreencastParams};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tabherd_config::Origin;
use tokio::sync::watch;

use crate::browser::cdp::Event;
use crate::browser::page::{Dialog, Location, Page, Shared};

/// A JPEG in base64.
pub type Frame = Arc<str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameSize {
    Thumbnail,
    Full,
}

#[derive(Default)]
pub struct ScreencastState {
    /// How many watch in each [`FrameSize`].
    watchers: [usize; 2],
    latest: watch::Sender<Option<Frame>>,
}

impl ScreencastState {
    fn wanted(&self) -> Option<FrameSize> {
        [FrameSize::Full, FrameSize::Thumbnail].into_iter().find(|&detail| self.watchers[detail as usize] > 0)
    }
}

/// What a browser with a window would show in the page's place or over it, and no frame does.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum BrowserPrompt {
    Failure { reason: String },
    SignIn { site: Origin },
    Files { several: bool },
}

/// A weak handle for watching a page, which does not keep it open.
#[derive(Clone)]
pub struct Screen(pub(crate) Weak<Shared>);

impl PartialEq for Screen {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Screen {
    /// `None` once the page is gone.
    pub fn watch(&self, detail: FrameSize) -> Option<Screencast> {
        let page = self.0.upgrade()?;
        page.update_screencast(|watchers| watchers[detail as usize] += 1);
        let mut frames = page.state().screencast.latest.subscribe();
        // A page that stands still draws no second frame for a second watcher.
        frames.mark_changed();
        Some(Screencast { screen: self.clone(), detail, frames })
    }

    /// Where the page is, and the dialog that it waits on.
    pub fn location_and_dialog(&self) -> Option<(Location, Option<Dialog>)> {
        let page = self.0.upgrade()?;
        let state = page.state();
        Some((state.location.clone(), state.dialog.clone()))
    }

    pub fn prompt(&self) -> Option<BrowserPrompt> {
        let page = self.0.upgrade()?;
        let state = page.state();
        let sign_in = state.auth_origin().map(|site| BrowserPrompt::SignIn { site });
        let files = state
            .uploads
            .asks_person(state.location.document)
            .map(|several| BrowserPrompt::Files { several });
        sign_in.or(files).or_else(|| Some(BrowserPrompt::Failure { reason: state.load_failure()? }))
    }
}

pub struct Screencast {
    screen: Screen,
    detail: FrameSize,
    frames: watch::Receiver<Option<Frame>>,
}

impl Screencast {
    /// The latest frame that has not been given yet, so a slow watcher skips frames and queues none.
    /// `None` once the page is gone.
    pub async fn next(&mut self) -> Option<Frame> {
        loop {
            self.frames.changed().await.ok()?;
            if let Some(frame) = self.frames.borrow_and_update().clone() {
                return Some(frame);
            }
        }
    }
}

impl Drop for Screencast {
    fn drop(&mut self) {
        if let Some(page) = self.screen.0.upgrade() {
            page.update_screencast(|watchers| watchers[self.detail as usize] -= 1);
        }
    }
}

impl Shared {
    fn update_screencast(&self, change: impl FnOnce(&mut [usize; 2])) {
        let screencast = &mut self.state().screencast;
        let before = screencast.wanted();
        change(&mut screencast.watchers);
        if screencast.wanted() == before {
            return;
        }
        if before.is_some() {
            self.session.post(StopScreencastParams {});
        }
        screencast.latest.send_replace(None);
        let (quality, side) = match screencast.wanted() {
            Some(FrameSize::Full) => (80, 1920),
            Some(FrameSize::Thumbnail) => (70, 640),
            None => return,
        };
        // A busy browser drops frames. Those that know `sendLastFrame` spare the last, which stays on show.
        let start = json!({
            "format": "jpeg", "quality": quality, "maxWidth": side, "maxHeight": side, "sendLastFrame": true,
        });
        self.session.post_named("Page.startScreencast", &start);
    }

    pub(crate) fn on_screencast(&self, event: Event<'_>) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct ScreencastFrame {
            data: Frame,
            session_id: i64,
        }
        let ScreencastFrame { data, session_id } = event.read()?;
        self.session.post(ScreencastFrameAckParams::new(session_id));
        let screencast = &self.state().screencast;
        screencast.latest.send_replace(screencast.wanted().map(|_| data));
        Some(())
    }
}

impl Page {
    pub fn screen(&self) -> Screen {
        Screen(Arc::downgrade(&self.0))
    }
}
