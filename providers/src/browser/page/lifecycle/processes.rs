//! Which renderer processes a page is in. The protocol has no command for that, but the id of each
//! request that a renderer makes starts with its process's.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::browser::page::frames::{Frame, Frames};
use crate::browser::page::{Screen, Shared};

const PING_TIMEOUT: Duration = Duration::from_millis(500);

pub(crate) fn note_request(frames: &mut Frames, frame: &str, request: &str) {
    let process = request.split_once('.').and_then(|(process, _)| process.parse().ok());
    if let Some((frame, process)) = frames.get_mut(frame).zip(process) {
        frame.process = Some(process);
    }
}

impl Shared {
    pub(super) async fn processes(&self) -> BTreeSet<u32> {
        // The frames of one session are in one process.
        let unknown: Vec<_> = {
            let frames = &self.state().frames;
            let of = |id| frames.iter().filter(move |frame: &&Frame| frame.session.id == id);
            let sessions = frames.sessions().into_iter().map(|session| session.id);
            let unknown = sessions.filter(|id| of(id.clone()).all(|frame| frame.process.is_none()));
            unknown.filter_map(|id| of(id).find_map(Frame::document)).collect()
        };
        let pings = unknown.into_iter().map(|document| self.call::<IgnoredAny>(document, "ping", json!({})));
        drop(tokio::time::timeout(PING_TIMEOUT, join_all(pings)).await);
        self.state().frames.iter().filter_map(|frame| frame.process).collect()
    }
}

impl Screen {
    /// The ids of the page's renderer processes. Empty if the page is too busy to tell.
    pub async fn processes(&self) -> BTreeSet<u32> {
        match self.0.upgrade() {
            Some(page) => page.processes().await,
            None => BTreeSet::new(),
        }
    }
}
