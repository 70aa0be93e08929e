//! One browser process, and the routing of its own events to the pages that they concern.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::browser::GetVersionParams;
use chromiumoxide_cdp::cdp::browser_protocol::fetch;
use chromiumoxide_cdp::cdp::browser_protocol::target::{CloseTargetParams, DetachFromTargetParams};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{self, RunIfWaitingForDebuggerParams};
use parking_lot::Mutex;
use serde::Deserialize;
use tabherd_config::{ErrorCode, ToolError};
use tokio::time::timeout;

use super::browser_interceptor::BrowserInterceptor;
use super::cdp::{Connection, Event, Listener, Session};
use super::launch::{Launched, Process, explain, launch};
use super::locate::locate;
use super::page::{Attached, NetworkEvent, Shared, auto_attach, intercept_worker_messages};
use super::popups::PopupGuard;
use super::workers::{Workers, pause_before_script, resume_after_hooks, watch_file_writes};
use super::{LaunchOptions, PageError, PageLoss, PageResult, watchdog};

/// Long enough for a first start from a cold disk on a busy machine.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(30);
/// The browser's own process runs no page's code, so one that is silent for this long has frozen.
const FREEZE_TIMEOUT: Duration = Duration::from_secs(8);

/// How long the browser has to answer a liveness check, after one of its pages has hung.
const LIVENESS_TIMEOUT: Duration = Duration::from_millis(1500);

pub struct Chromium {
    pub(super) session: Session,
    /// `None` for a person's own browser.
    process: Option<Process>,
    pub(super) targets: Mutex<Targets>,
    pub(super) interceptor: OnceLock<Arc<BrowserInterceptor>>,
}

#[derive(Default)]
pub(super) struct Targets {
    pub pages: HashMap<String, Weak<Shared>>,
    /// The context of each page that is being created.
    pub creating: Vec<String>,
    /// The sessions of pages that were just created, until their creator takes them.
    pub unclaimed: HashMap<String, String>,
    pub workers: Workers,
    /// In a person's browser.
    pub popups: PopupGuard,
}

impl Chromium {
    /// Starts the best browser that can start, and returns once it answers.
    pub async fn launch(options: &LaunchOptions) -> Result<Arc<Self>, ToolError> {
        let mut failures = Vec::new();
        for executable in locate(options)? {
            let why = match Self::start(&executable, options).await {
                Ok(browser) => return Ok(browser),
                Err(why) => why,
            };
            tracing::info!(executable = %executable.display(), "this browser did not start");
            failures.push(format!("{} did not start: {}", executable.display(), explain(&why)));
        }
        Err(ErrorCode::Unsupported.because(failures.join(" ")))
    }

    async fn start(executable: &Path, options: &LaunchOptions) -> Result<Arc<Self>, String> {
        let Launched { process, commands, messages, stderr_tail } =
            launch(executable, options).map_err(|error| error.to_string())?;
        let browser = Self::with_session(Connection::over(messages, commands), Some(process));
        watchdog::start(&browser);
        let attach = auto_attach(&["page", "shared_worker", "service_worker"]);
        match timeout(LAUNCH_TIMEOUT, browser.session.send(attach)).await {
            Ok(Ok(_)) => Ok(browser),
            Ok(Err(_)) => {
                browser.kill();
                Err(stderr_tail.await.unwrap_or_default())
            }
            Err(_) => {
                browser.kill();
                Err(format!("it gave no answer in {LAUNCH_TIMEOUT:?}."))
            }
        }
    }

    pub(super) fn with_session(session: Session, process: Option<Process>) -> Arc<Self> {
        let browser =
            Arc::new(Self { session, process, targets: Mutex::default(), interceptor: OnceLock::new() });
        browser.session.attach("", Arc::downgrade(&browser) as Weak<dyn Listener>);
        let (exited, weak) = (browser.exited(), Arc::downgrade(&browser));
        tokio::spawn(async move {
            exited.await;
            weak.upgrade()
                .iter()
                .flat_map(|browser| browser.pages())
                .for_each(|page| page.lose(PageLoss::BrowserGone));
        });
        browser
    }

    pub async fn version(&self) -> PageResult<String> {
        Ok(self.or_kill_if_frozen(self.session.send(GetVersionParams {})).await?.product)
    }

    /// Awaits an answer from the browser's own process, and kills the process if it has frozen.
    pub(super) async fn or_kill_if_frozen<T>(
        &self,
        answer: impl Future<Output = PageResult<T>>,
    ) -> PageResult<T> {
        self.or_kill_after_silence(FREEZE_TIMEOUT, answer).await
    }

    /// Tells a frozen browser from a page that has hung, and kills the former.
    pub(super) async fn check_liveness(&self) {
        drop(self.or_kill_after_silence(LIVENESS_TIMEOUT, self.session.send(GetVersionParams {})).await);
    }

    async fn or_kill_after_silence<T>(
        &self,
        silence: Duration,
        answer: impl Future<Output = PageResult<T>>,
    ) -> PageResult<T> {
        self.session.connection.unless_silent(silence, answer).await.unwrap_or_else(|| {
            tracing::warn!("a browser has frozen and is being replaced");
            self.kill();
            Err(PageError::Lost(PageLoss::BrowserGone))
        })
    }

    /// Starts the [`BrowserInterceptor`] with the first page whose writes can be held, since it slows every page a
    /// little. Never in a person's browser, where it would pause their own tabs' requests.
    pub(super) fn start_interceptor(&self) {
        if self.process.is_some() {
            self.interceptor.get_or_init(|| BrowserInterceptor::start(self.session.clone()));
        }
    }

    /// Kills the browser, or only disconnects if it is a person's own.
    pub fn kill(&self) {
        self.process.iter().for_each(Process::end);
        self.session.connection.closed.cancel();
    }

    pub fn has_exited(&self) -> bool {
        self.session.connection.closed.is_cancelled()
    }

    pub fn exited(&self) -> impl Future<Output = ()> + Send + use<> {
        self.session.connection.closed.clone().cancelled_owned()
    }

    /// The process group that holds the browser and all its helpers.
    pub fn process_group(&self) -> Option<u32> {
        Some(self.process.as_ref()?.group.as_raw_nonzero().get().cast_unsigned())
    }

    /// `None` for a person's own browser.
    pub fn executable(&self) -> Option<&Path> {
        Some(&self.process.as_ref()?.executable)
    }

    pub(super) fn can_read(&self, path: &Path) -> bool {
        self.process.as_ref().is_none_or(|process| !process.is_snap || path.starts_with(&process.folder))
    }

    pub(super) fn downloads_folder(&self) -> Option<PathBuf> {
        Some(self.process.as_ref()?.folder.path().join("downloads"))
    }

    /// Where to put files for the browser to read. That of a browser of our own goes with it, even after a crash.
    pub(super) fn scratch_folder(&self) -> PathBuf {
        self.process.as_ref().map_or_else(std::env::temp_dir, |process| process.folder.path().to_owned())
    }

    pub(super) fn has_windows(&self) -> bool {
        self.process.as_ref().is_none_or(|process| process.headed)
    }

    pub(super) fn pages(&self) -> Vec<Arc<Shared>> {
        self.targets.lock().pages.values().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn page(&self, target: &str) -> Option<Arc<Shared>> {
        self.targets.lock().pages.get(target)?.upgrade()
    }

    fn on_paused(&self, session: &Session, about: NetworkEvent) {
        let sender = self.targets.lock().workers.of_session(session);
        if let Some(worker) = sender {
            return worker.on_request(self.pages(), session, about);
        }
        let worker = self.targets.lock().workers.of_request(&about);
        match (worker, self.interceptor.get()) {
            (Some(worker), _) => worker.on_paused(self.pages(), &self.session, about),
            (None, Some(interceptor)) => interceptor.on_paused(about, || self.pages()),
            (None, None) => {}
        }
    }

    /// Lets a shared or service worker run, which is paused each time that it starts.
    fn start_worker(&self, session: &Session) {
        let Some(worker) = self.targets.lock().workers.of_session(session) else { return };
        worker.on_start(self.pages());
        session.post(fetch::EnableParams::default());
        session.post(runtime::EnableParams {});
        pause_before_script(session);
        session.post(RunIfWaitingForDebuggerParams {});
    }

    fn on_attached(self: &Arc<Self>, Attached { session_id, target_info: target }: Attached) {
        if matches!(&*target.kind, "shared_worker" | "service_worker") {
            self.targets.lock().workers.add(&target, &session_id);
            return self
                .start_worker(&self.session.attach(&session_id, Arc::downgrade(self) as Weak<dyn Listener>));
        }
        if target.kind != "page" {
            self.session.sibling(session_id.as_str()).post(RunIfWaitingForDebuggerParams {});
            let detach = DetachFromTargetParams::builder().session_id(session_id).build();
            return self.session.post(detach);
        }
        match target.opener_id.as_deref().map(|opener| self.page(opener)) {
            Some(Some(opener)) => opener.adopt_popup(target.target_id, &session_id),
            Some(None) => self.session.post(CloseTargetParams::new(target.target_id)),
            None => {
                let context = target.browser_context_id;
                if self.targets.lock().creating.contains(&context) {
                    return drop(self.targets.lock().unclaimed.insert(target.target_id, session_id));
                }
                // A click with the middle button, or with Control held, opens a page without an opener.
                match self.pages().into_iter().find(|page| page.is_acting_in(&context)) {
                    Some(opener) => opener.adopt_popup(target.target_id, &session_id),
                    None => self.session.post(CloseTargetParams::new(target.target_id)),
                }
            }
        }
    }
}

pub(super) const BLANK: &str = "about:blank";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detached {
    session_id: String,
    target_id: String,
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Listener for Chromium {
    fn event(self: Arc<Self>, session: &Session, event: Event<'_>) {
        match event.method {
            "Fetch.requestPaused" if self.process.is_some() => {
                event.read().into_iter().for_each(|it| self.on_paused(session, it))
            }
            "Inspector.targetReloadedAfterCrash" => self.start_worker(session),
            "Debugger.paused" => {
                if self.interceptor.get().is_some() {
                    intercept_worker_messages(session, false);
                }
                watch_file_writes(session);
                resume_after_hooks(session);
            }
            "Runtime.bindingCalled" => {
                let worker = self.targets.lock().workers.of_session(session);
                worker.inspect(|worker| worker.on_binding(self.pages(), session, event));
            }
            "Target.targetCreated" | "Fetch.requestPaused" => drop(self.on_user_tab_event(event)),
            "Target.attachedToTarget" if self.process.is_some() => {
                event.read().into_iter().for_each(|attached| self.on_attached(attached))
            }
            "Target.detachedFromTarget" => {
                let Some(Detached { session_id, target_id }) = event.read() else { return };
                session.forget(&session_id);
                self.targets.lock().workers.remove(&target_id);
                self.targets.lock().unclaimed.remove(&target_id);
                if let Some(page) = self.page(&target_id) {
                    self.interceptor.get().inspect(|it| it.on_page_closed(page.supervised_frames()));
                    page.lose(PageLoss::Closed);
                }
            }
            "Browser.downloadWillBegin" | "Browser.downloadProgress" => {
                for page in self.pages() {
                    page.on_download(event);
                }
            }
            _ => {}
        }
    }
}
