//! Waiting until what an action started is over: its navigations, the code that it loads, its
//! popups and downloads, and, by the page's hook, its timers, requests and animations.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::navigation::NAVIGATION_TIMEOUT;
use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::{Page, PageError, PageResult, State};

/// How long a reply waits for what the action started.
const ACTION_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a reply waits after a load. A new document may start a long poll, which looks like any slow request.
const LOAD_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a reply waits for a document's markup and code, without which it has nothing to show.
const PARSE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a reply waits for frames other than the one acted in, which are mostly advertisements and widgets.
const OTHER_FRAME_TIMEOUT: Duration = Duration::from_secs(2);
const WORKER_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OTHER_FRAMES: usize = 8;
/// The page waits in slices, so that one that hangs is noticed.
const SLICE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct SettleState {
    active: bool,
    /// When the last action began.
    pub began: Option<Instant>,
    /// The frames whose work counts.
    frames: BTreeSet<u32>,
    pub acted_in: Option<DocumentId>,
    code: HashSet<String>,
    /// A page that loads scripts to poll would never be done.
    code_requests: usize,
    /// Goes up whenever something new is set going.
    activity: u64,
    pub popup_expected: Option<Instant>,
    /// The last popup that the page asked for is to load a web page.
    pub popup_has_address: bool,
}

impl SettleState {
    pub fn begin(&mut self) {
        (self.active, self.code_requests, self.began) = (true, 0, Some(Instant::now()));
        self.frames.insert(MAIN);
    }

    pub fn is_active(&self) -> bool {
        self.active
    }

    pub fn add_frame(&mut self, frame: u32) {
        self.frames.insert(frame);
    }

    pub fn new_document(&mut self, frame: u32) {
        if self.active && self.frames.len() <= MAX_OTHER_FRAMES {
            self.frames.insert(frame);
            self.activity += 1;
        }
    }

    pub fn code_requested(&mut self, id: &str) {
        self.code_requests += 1;
        if self.active && self.code_requests < 1000 {
            self.code.insert(id.to_owned());
            self.activity += 1;
        }
    }

    pub fn code_arrived(&mut self, id: &str) {
        self.activity += u64::from(self.code.remove(id));
    }

    pub fn expect_popup(&mut self, url: &str) {
        self.popup_has_address = url.starts_with("http");
        self.popup_expected = Some(Instant::now() + Duration::from_millis(700));
    }

    pub fn expects_popup(&self) -> bool {
        self.popup_expected.is_some_and(|by| Instant::now() < by)
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Settled {
    /// Time ran out with work still open.
    pub busy: bool,
    pub input: Option<InputDelivery>,
}

/// What became of the input, as the guard in the page saw it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InputDelivery {
    /// It never reached the document.
    Waiting,
    Passed,
    /// It was about to land on something else, and the page never saw it.
    Swallowed,
}

#[derive(Deserialize)]
struct Slice {
    quiet: bool,
    stage: Stage,
    input: Option<InputDelivery>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    Acting,
    Parsing,
    Loading,
}

/// The deadlines of a settle: one for each stage that the main document reaches, within the call's own.
struct Deadlines {
    called: Instant,
    since: Instant,
    stage: Stage,
}

impl Deadlines {
    fn new(called: Instant) -> Self {
        Self { called, since: called, stage: Stage::Acting }
    }

    fn follow(&mut self, stage: Stage) {
        if stage != self.stage && stage != Stage::Acting {
            (self.stage, self.since) = (stage, Instant::now());
        }
    }

    fn deadline(&self) -> Instant {
        let allowed = match self.stage {
            Stage::Acting => ACTION_TIMEOUT,
            Stage::Parsing => PARSE_TIMEOUT,
            Stage::Loading => LOAD_TIMEOUT,
        };
        (self.since + allowed).min(self.called + NAVIGATION_TIMEOUT + LOAD_TIMEOUT)
    }

    fn waits_for_other_frames(&self) -> bool {
        Instant::now() < self.since + OTHER_FRAME_TIMEOUT
    }
}

impl Page {
    /// Marks the start of an action that has no target, in every frame that the agent has seen.
    pub async fn begin(&self) -> PageResult<()> {
        self.begin_around(None);
        let main = self.0.document(MAIN).await?;
        self.0.run(main, "begin", json!({})).await
    }

    /// As `begin`, where the target's own document has been told already.
    pub(crate) fn begin_around(&self, target: Option<DocumentId>) {
        let others: Vec<DocumentId> = self.0.update(|state| {
            state.settle.begin();
            state.settle.acted_in = target;
            state.network.last_input = Some(Instant::now());
            let shown =
                state.frames.iter().filter(|frame| (frame.shown || frame.number == MAIN) && !frame.silent);
            let documents: Vec<_> =
                shown.filter_map(|frame| frame.document()).take(MAX_OTHER_FRAMES).collect();
            documents.iter().chain(&target).for_each(|document| state.settle.add_frame(document.frame));
            documents
        });
        for document in others.into_iter().filter(|&document| Some(document) != target) {
            self.0.notify(document, "begin", json!({}));
        }
    }

    /// Ends the watch without waiting, as when an action is not carried out after all.
    pub fn cancel_settle(&self) {
        if !self.0.state().settle.active {
            return;
        }
        let documents: Vec<DocumentId> = self.0.update(|state| {
            let frames = std::mem::take(&mut state.settle.frames);
            (state.settle.active, state.settle.acted_in) = (false, None);
            state.settle.code.clear();
            frames.into_iter().filter_map(|frame| state.frames.numbered(frame)?.document()).collect()
        });
        documents.into_iter().for_each(|document| self.0.notify(document, "end", json!({})));
    }

    pub(crate) async fn draw_frames(&self, count: u32) -> PageResult<()> {
        let main = self.0.document(MAIN).await?;
        self.0.run(main, "frames", json!({ "count": count })).await
    }

    /// Waits for the page to settle. Fails with [`PageError::Waiting`] as soon as a dialog opens or a request is
    /// held. The watch then stays on, and settling goes on once that is answered.
    pub async fn settle(&self) -> PageResult<Settled> {
        let mut settled = Settled::default();
        let called = Instant::now();
        let mut deadlines = Deadlines::new(called);
        let mut document = self.0.state().location.document;
        loop {
            self.until_fetched(called + NAVIGATION_TIMEOUT).await?;
            let activity = self.0.state().settle.activity;
            let other_frames = deadlines.waits_for_other_frames();
            let slices = self.wait_in_frames(deadlines.deadline(), other_frames).await?;
            settled.input = settled.input.or(slices.iter().find_map(|slice| slice.input));
            // A slow server may have used up the action's time before its page has begun to arrive.
            let arrived = self.0.state().location.document;
            if std::mem::replace(&mut document, arrived) != arrived && deadlines.stage == Stage::Acting {
                deadlines.follow(Stage::Parsing);
            }
            deadlines.follow(slices.first().map_or(Stage::Acting, |main| main.stage));
            let quiet = slices.iter().all(|slice| slice.quiet);
            if quiet
                && self.0.update(|state| !is_busy(state, other_frames) && state.settle.activity == activity)
            {
                break;
            }
            if Instant::now() >= deadlines.deadline() {
                settled.busy = true;
                break;
            }
            if quiet {
                let moved =
                    |state: &State| (!is_busy(state, other_frames) || state.network.held.any()).then_some(());
                self.0.until(Instant::now() + SLICE / 5, moved).await?;
            }
        }
        self.cancel_settle();
        Ok(settled)
    }

    /// Waits a while for the code of the page's workers, which settling does not.
    pub async fn until_workers_loaded(&self) -> PageResult<()> {
        let loaded = |state: &State| (!state.network.is_loading_workers()).then_some(());
        self.0.until(Instant::now() + WORKER_TIMEOUT, loaded).await.map(drop)
    }

    async fn until_fetched(&self, deadline: Instant) -> PageResult<()> {
        let arrived = |state: &State| (!state.frames.main()?.is_fetching()).then_some(());
        self.0.until(deadline, arrived).await?.ok_or_else(|| self.0.abort_loading())
    }

    /// One slice of waiting in each frame that counts. The main frame's comes first.
    async fn wait_in_frames(&self, deadline: Instant, other_frames: bool) -> PageResult<Vec<Slice>> {
        let frames: Vec<u32> = self.0.update(|state| {
            state.settle.active = true;
            state.settle.add_frame(MAIN);
            let counted = state.frames.iter().filter(|frame| counts(state, frame.number, other_frames));
            counted
                .filter(|frame| frame.number == MAIN || frame.world.is_some() && !frame.silent)
                .map(|frame| frame.number)
                .collect()
        });
        let ms = deadline.saturating_duration_since(Instant::now()).clamp(SLICE / 10, SLICE).as_millis();
        let waits = join_all(frames.into_iter().map(|frame| async move {
            let slice =
                async { self.0.call(self.0.document(frame).await?, "settle", json!({ "ms": ms })).await };
            match slice.await {
                Err(PageError::DocumentGone) => {
                    Ok(Slice { quiet: frame != MAIN, stage: Stage::Acting, input: None })
                }
                Err(PageError::Refused(_)) if frame != MAIN => {
                    Ok(Slice { quiet: true, stage: Stage::Acting, input: None })
                }
                slice => slice,
            }
        }));
        let held = self
            .0
            .until(Instant::now() + NAVIGATION_TIMEOUT * 2, |state| state.network.held.any().then_some(()));
        tokio::select! {
            biased;
            held = held => held.and(Err(PageError::Waiting)),
            slices = waits => slices.into_iter().collect(),
        }
    }
}

fn counts(state: &State, frame: u32, other_frames: bool) -> bool {
    let acted_in = state.settle.acted_in.is_some_and(|document| document.frame == frame);
    frame == MAIN || acted_in || other_frames && state.settle.frames.contains(&frame)
}

/// Whether the browser is still at work on something that the page's own script cannot see.
fn is_busy(state: &State, other_frames: bool) -> bool {
    state.frames.iter().any(|frame| frame.is_navigating() && counts(state, frame.number, other_frames))
        || (other_frames || state.settle.acted_in.is_some()) && !state.settle.code.is_empty()
        || state.settle.expects_popup()
        || state.downloads.in_progress()
        || state.network.held.any()
}
