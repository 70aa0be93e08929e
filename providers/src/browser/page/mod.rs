//! One page: what is known about it, kept up to date from its events, and the waiting that every
//! operation on it shares. Each kind of operation has a folder of its own.

mod bindings;
mod browser_ui;
mod emulation;
mod frames;
mod input;
mod lifecycle;
mod network;
mod pdfs;
mod read;
mod script_calls;
mod storage;
mod turn;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::emulation::SetScriptExecutionDisabledParams;
use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::{CloseTargetParams, DetachFromTargetParams};
use chromiumoxide_cdp::cdp::js_protocol::runtime::TerminateExecutionParams;
use parking_lot::{Mutex, MutexGuard};
use tabherd_config::{Origin, Viewport};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use self::emulation::Overrides;
pub use self::emulation::{ColorScheme, Device, Emulation};
use self::frames::Frames;
pub use self::input::aim::Aim;
pub use self::input::clipboard::{Clipboard, Pasted};
pub use self::input::count::InputCount;
pub use self::input::drafts::Drafts;
pub use self::input::drag::DragOutcome;
pub use self::input::fill::SignInFields;
pub use self::input::modifiers::HeldKeys;
pub use self::input::mouse::{Button, Scrolled};
pub use self::input::select::Choice;
pub use self::input::takeover::{Credentials, FocusedField, Input, Motion};
pub use self::input::target::{ChangedField, FieldKind, Point, Purpose, Ref, Target};
pub use self::input::upload::Delivery;
pub use self::lifecycle::navigation::Direction;
pub use self::lifecycle::settle::{InputDelivery, Settled};
pub(super) use self::lifecycle::setup::{Attached, FirstDocument, TargetInfo, auto_attach};
pub use self::network::downloads::DownloadFailure;
pub(super) use self::network::requests::{NetworkEvent, Sent};
pub(super) use self::network::sockets::intercept_worker_messages;
use self::network::sockets::{WorkerListener, stop_intercepting_messages};
pub use self::pdfs::ShownPdf;
pub use self::read::lines::Line;
pub use self::read::print::{PrintRequest, Printed, Printout};
pub use self::read::screencast::{BrowserPrompt, FrameSize, Screen, Screencast};
pub use self::read::screenshot::{Format, Picture, ScreenshotArea};
pub use self::read::snapshot::{Coverage, Cursor, Excerpt, Reading};
pub use self::read::typed_secrets::TypedSecrets;
pub use self::storage::events::SessionChange;
use super::cdp::Session;
use super::{BrowserContext, PageError, PageLoss, PageResult, Request, RequestInterceptor};

/// A page that answers nothing for this long has hung. It leaves time to replace it within 10 s.
const HANG_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_PAGE_EVENTS: usize = 20;
/// Downloads have more room, since a page may start one for each file that is ticked.
const MAX_DOWNLOAD_EVENTS: usize = 200;

/// Dropping it closes the page, or in a person's browser lets go of it.
pub struct Page(Arc<Shared>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// In a browser of our own.
    Own,
    /// Opened for an agent in a person's browser.
    Guest,
    /// One of the person's own tabs.
    Borrowed,
}

/// The state of a page, shared between its [`Page`] and its event listener.
pub struct Shared {
    pub(super) context: Arc<BrowserContext>,
    target: String,
    ownership: Ownership,
    session: Session,
    state: Mutex<State>,
    changed: Notify,
    worker_listener: Arc<WorkerListener>,
}

pub(crate) struct State {
    interceptor: Arc<dyn RequestInterceptor>,
    overrides: Overrides,
    lost: Option<PageLoss>,
    opener: Weak<Shared>,
    frames: Frames,
    location: Location,
    dialog: Option<Dialog>,
    page_events: Vec<PageEvent>,
    network: network::requests::NetworkState,
    settle: lifecycle::settle::SettleState,
    throttle: lifecycle::throttle::Throttle,
    logs: read::console::Logs,
    scanned_sheets: read::stylesheets::ScannedSheets,
    request_log: network::log::RequestLog,
    downloads: network::downloads::Downloads,
    uploads: input::upload::UploadState,
    pdfs: pdfs::Pdfs,
    input: input::mouse::InputState,
    storage: storage::events::StorageWatch,
    screencast: read::screencast::ScreencastState,
    turn: turn::TurnState,
    missed_toasts: Vec<String>,
    /// What the page last copied, until its tab takes that.
    copied: Option<bindings::UnparsedPayload>,
    /// The document whose last picture was still moving when time ran out.
    restless_document: Option<u64>,
}

/// Where the page is.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Location {
    pub url: String,
    pub title: String,
    pub status: Option<u16>,
    /// The document is the answer to a POST, which must never be sent again.
    pub posted: bool,
    pub scroll: Point,
    /// Goes up with every navigation, also one within the document, unless only the fragment changed.
    pub navigations: u64,
    /// Goes up with every new document.
    pub document: u64,
}

/// A `confirm`, `prompt` or `beforeunload` that is waiting for its answer.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Dialog {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    #[serde(default, rename = "defaultPrompt")]
    pub default_text: String,
    /// The address of the frame that opened it.
    pub url: String,
}

/// Something that the page did besides changing what it shows.
pub enum PageEvent {
    Alert {
        message: String,
        /// The agent did not have the page, so it is not for the agent.
        for_person: bool,
    },
    Popup(Page),
    /// In a person's browser there are none.
    PopupRefused,
    Downloaded {
        name: String,
        file: PathBuf,
        /// The origins of the file's address and of the frame that asked for it.
        sources: Vec<Origin>,
        /// The one that the server named.
        charset: Option<crate::charset::Charset>,
        /// A person has asked for it.
        for_person: bool,
    },
    DownloadFailed {
        name: String,
        failure: DownloadFailure,
        for_person: bool,
    },
    /// The page called `print()`.
    Print(PrintRequest),
    PasskeyRefused,
    /// The page asked the person to pick a file.
    FileChooser,
    /// The server asked for HTTP authentication.
    AuthRequired,
    /// A link to something that is not a web page, such as `mailto:`.
    ExternalProtocol {
        url: String,
        for_person: bool,
    },
}

impl PageEvent {
    fn is_download(&self) -> bool {
        matches!(self, Self::Downloaded { .. } | Self::DownloadFailed { .. })
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes the state and wakes whoever waits on it.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_waiters();
        result
    }

    fn interceptor(&self) -> Arc<dyn RequestInterceptor> {
        self.state().interceptor.clone()
    }

    fn report(&self, page_event: PageEvent) {
        // One that does not fit is dropped outside the lock, since a popup closes itself then.
        let room = if page_event.is_download() { MAX_DOWNLOAD_EVENTS } else { MAX_PAGE_EVENTS };
        let _surplus = self.update(|state| {
            let fits = state.page_events.len() < room;
            state.page_events.push(page_event);
            state.page_events.pop_if(|_| !fits)
        });
        self.interceptor().notify_changed();
    }

    /// The page that opened this one, if it is still there and the agent has them both.
    fn opener(&self) -> Option<Arc<Self>> {
        let opener = self.state().opener.upgrade()?;
        (opener.loss().is_none() && self.interceptor().is_with_agent()).then_some(opener)
    }

    /// The page whose tab is told of this one's files. A popup that the agent has not worked in is often only there
    /// to download or print, and closes itself.
    fn file_recipient(self: &Arc<Self>) -> Arc<Self> {
        let is_worked_in = {
            let state = self.state();
            state.network.last_input.is_some() || state.settle.is_active()
        };
        self.opener().filter(|_| !is_worked_in).map_or_else(|| self.clone(), |opener| opener.file_recipient())
    }

    pub(super) fn lose(&self, loss: PageLoss) {
        self.update(|state| state.lost = state.lost.or(Some(loss)));
        self.mark_documents_changed();
        self.interceptor().notify_changed();
    }

    pub(super) fn loss(&self) -> Option<PageLoss> {
        let gone = self.context.browser.has_exited().then_some(PageLoss::BrowserGone);
        gone.or(self.state().lost)
    }

    /// Fails if the page cannot answer now.
    fn check(&self) -> PageResult<()> {
        if let Some(loss) = self.loss() {
            return Err(PageError::Lost(loss));
        }
        let state = self.state();
        // The browser holds back all messages to a page while its next document is being fetched.
        if state.dialog.is_some() || state.network.held.blocks_the_page() {
            Err(PageError::Waiting)
        } else {
            Ok(())
        }
    }

    /// Waits until `ready` gives something, or the deadline passes.
    async fn until<T>(
        &self,
        deadline: Instant,
        ready: impl Fn(&State) -> Option<T>,
    ) -> PageResult<Option<T>> {
        loop {
            let changed = self.changed.notified();
            self.check()?;
            if let Some(value) = ready(&self.state()) {
                return Ok(Some(value));
            }
            tokio::select! {
                () = changed => {}
                () = self.context.browser.exited() => {}
                () = sleep_until(deadline) => return Ok(None),
            }
        }
    }

    /// Awaits an answer from the page, unless the page dies, hangs or starts waiting for someone.
    async fn answer<T>(&self, answer: impl Future<Output = PageResult<T>>) -> PageResult<T> {
        self.answer_within(HANG_TIMEOUT, answer).await
    }

    /// As `answer`, for work that may take up to `timeout` in a page that has not hung.
    async fn answer_within<T>(
        &self,
        timeout: Duration,
        answer: impl Future<Output = PageResult<T>>,
    ) -> PageResult<T> {
        let (mut answer, mut sparing) = (pin!(answer), pin!(self.spare_after(lifecycle::throttle::PATIENCE)));
        let mut deadline = Instant::now() + timeout;
        loop {
            let changed = self.changed.notified();
            let blocked = self.check();
            let fetching = self.state().frames.main().is_some_and(|main| main.is_fetching());
            tokio::select! {
                biased;
                result = &mut answer => return result.map_err(|error| self.loss().map_or(error, PageError::Lost)),
                () = async {}, if blocked.is_err() => blocked?,
                () = changed => {}
                never = &mut sparing => match never {},
                () = sleep_until(deadline), if !fetching => {
                    self.context.browser.check_liveness().await;
                    self.lose(PageLoss::Hung);
                    self.check()?;
                }
                () = sleep_until(deadline + lifecycle::navigation::NAVIGATION_TIMEOUT) => return Err(self.abort_loading()),
            }
            if fetching && !self.state().frames.main().is_some_and(|main| main.is_fetching()) {
                deadline = Instant::now() + timeout;
            }
        }
    }
}

impl Page {
    pub fn location(&self) -> Location {
        self.0.state().location.clone()
    }

    pub fn origin(&self) -> Option<Origin> {
        Origin::of_address(&self.0.state().frames.main()?.origin)
    }

    pub fn frame_origins(&self) -> Vec<Origin> {
        self.0.state().frames.iter().filter_map(|frame| Origin::of_address(&frame.origin)).collect()
    }

    /// It has shown nothing yet, or only the empty page through which storage is restored.
    pub fn is_blank(&self) -> bool {
        let location = &self.0.state().location;
        location.document == 0 || location.url.ends_with(storage::access::SEED_PATH)
    }

    /// Whether the address holds `pattern`, in which `*` stands for anything. Secrets in it match nothing.
    pub fn is_at(&self, pattern: &str) -> bool {
        let (url, interceptor) = (self.location().url, self.0.interceptor());
        let url = interceptor.scrubber().scrub(&url);
        pattern.split('*').try_fold(&*url, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    }

    pub fn viewport(&self) -> Viewport {
        self.0.state().overrides.viewport
    }

    pub fn loss(&self) -> Option<PageLoss> {
        self.0.loss()
    }

    /// Closes a tab that was opened for the agent in a person's browser, once the agent is done with it.
    pub fn dismiss(&self) {
        if self.0.ownership == Ownership::Guest {
            self.0.context.browser.session.post(CloseTargetParams::new(self.0.target.clone()));
        }
    }

    /// Hands a popup to its own owner.
    pub fn set_interceptor(&self, interceptor: Arc<dyn RequestInterceptor>) {
        interceptor.scrubber().include_scope_of(self.0.interceptor().scrubber());
        self.0.state().interceptor = interceptor;
    }

    pub fn take_events(&self) -> Vec<PageEvent> {
        std::mem::take(&mut self.0.state().page_events)
    }

    /// Whether one of the events that have not been taken is a popup with a held request.
    pub fn has_popup_that_waits(&self) -> bool {
        let waits = |event: &PageEvent| matches!(event, PageEvent::Popup(popup) if !popup.held().is_empty());
        self.0.state().page_events.iter().any(waits)
    }

    pub fn dialog(&self) -> Option<Dialog> {
        self.0.state().dialog.clone()
    }

    /// The requests that are waiting for a decision.
    pub fn held(&self) -> Vec<Request> {
        self.0.state().network.held.requests()
    }

    pub async fn answer_dialog(&self, accept: bool, text: Option<String>) -> PageResult<()> {
        let dialog = self.0.update(|state| {
            state.settle.begin();
            state.input.sent.add();
            state.dialog.take()
        });
        let Some(dialog) = dialog else { return Ok(()) };
        if dialog.kind == "beforeunload" && !accept {
            self.0.update(|state| {
                state.frames.forget_navigations();
                state.network.typed_navigation = false;
            });
        }
        let prompt_text = text.or(Some(dialog.default_text));
        match self.0.answer(self.0.session.send(HandleJavaScriptDialogParams { accept, prompt_text })).await {
            Ok(_) | Err(PageError::Waiting) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if !self.is_blank() {
            self.0.mark_documents_changed();
        }
        self.0.abandon_downloads();
        let browser = &self.0.context.browser;
        let (lost, sessions) =
            self.0.update(|state| (*state.lost.get_or_insert(PageLoss::Closed), state.frames.sessions()));
        let intercepted_writes = self.0.state().network.intercepts_writes();
        for session in sessions.iter().chain([&self.0.session]) {
            // The agent's other tabs on that site share the renderer, and are stuck until this ends.
            if lost == PageLoss::Hung && self.0.ownership == Ownership::Own {
                session.post(TerminateExecutionParams {});
            }
            match self.0.ownership {
                // What it sent as it unloaded would leave with nobody left to ask.
                Ownership::Own if intercepted_writes => {
                    session.post(SetScriptExecutionDisabledParams::new(true))
                }
                Ownership::Own => {}
                _ => stop_intercepting_messages(session),
            }
            session.forget(&session.id);
        }
        browser.targets.lock().pages.remove(&self.0.target);
        match self.0.ownership {
            Ownership::Own => browser.session.post(CloseTargetParams::new(self.0.target.clone())),
            _ => browser
                .session
                .post(DetachFromTargetParams::builder().session_id(self.0.session.id.to_string()).build()),
        }
    }
}
