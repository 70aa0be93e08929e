//! Which thread holds which app of the desktop, and what it has been shown of it.
//!
//! All of it is in memory. A restart, the switch, or another `computer.helper` ends every session, and
//! the next use of an app asks again.

mod snapshot;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use tabherd_config::settings::ComputerSettings;
use tabherd_config::{ErrorCode, ThreadId, ToolError};
use tabherd_protocol::desktop::App;
use tabherd_providers::desktop::{self, Desktop};
use tokio::time::Instant;

pub use self::snapshot::{AppSnapshot, targets_in};
use crate::Services;
use crate::caller::Caller;

/// A thread that has forgotten an app must not keep it from the others for good.
const IDLE_TIMEOUT: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct DesktopState {
    current: Mutex<Option<Arc<OpenDesktop>>>,
    /// The counter of refs. All sessions share it, so that a ref names its app and is never given twice.
    refs: Arc<AtomicU64>,
}

/// The desktop for as long as it is switched on.
pub struct OpenDesktop {
    pub desktop: Arc<dyn Desktop>,
    settings: ComputerSettings,
    refs: Arc<AtomicU64>,
    /// By the app's id.
    sessions: Mutex<HashMap<String, Arc<Session>>>,
}

/// One thread's hold on one app, to which a person has said yes.
pub struct Session {
    pub app: App,
    holder: Caller,
    used: Mutex<Instant>,
    /// Held for the whole of a call, so that calls on one app run one at a time.
    pub turn: tokio::sync::Mutex<()>,
    pub snapshot: Mutex<AppSnapshot>,
}

pub fn open_desktop(services: &Arc<Services>) -> Result<Arc<OpenDesktop>, ToolError> {
    let mut settings = services.settings.subscribe();
    let wanted = settings.borrow_and_update().values.computer.clone();
    let mut current = services.desktop.current.lock();
    if let Some(open) = current.as_ref().filter(|open| open.settings == wanted) {
        return Ok(open.clone());
    }
    let desktop = desktop::open(&wanted).map_err(|fault| fault.explain(&services.scrubber))?;
    let refs = services.desktop.refs.clone();
    let open = Arc::new(OpenDesktop { desktop, settings: wanted.clone(), refs, sessions: Mutex::default() });
    let (services, opened) = (services.clone(), Arc::downgrade(&open));
    tokio::spawn(async move {
        // A file that is merely broken leaves the values as they were.
        let changed = settings.wait_for(|now| !now.values.computer.enabled || now.values.computer != wanted);
        tokio::select! { _ = changed => {}, () = services.lease_lost() => {} }
        services.desktop.current.lock().take_if(|open| Arc::as_ptr(open) == opened.as_ptr());
    });
    Ok(current.insert(open).clone())
}

impl OpenDesktop {
    fn live(&self) -> parking_lot::MutexGuard<'_, HashMap<String, Arc<Session>>> {
        let mut sessions = self.sessions.lock();
        sessions
            .retain(|_, session| session.holder.is_valid() && session.used.lock().elapsed() < IDLE_TIMEOUT);
        sessions
    }

    pub fn holder(&self, app: &App) -> Option<ThreadId> {
        self.live().get(&app.id).map(|session| session.holder.id)
    }

    /// `None` if the app is free, and `busy` if another thread has it.
    pub fn session(&self, caller: &Caller, app: &App) -> Result<Option<Arc<Session>>, ToolError> {
        self.live().get(&app.id).map(|session| session.use_as(caller)).transpose()
    }

    /// Gives the app to `caller`. Call it only after a person has approved that.
    pub fn hold(&self, caller: &Caller, app: &App) -> Result<Arc<Session>, ToolError> {
        let new = || Session {
            app: app.clone(),
            holder: caller.clone(),
            used: Mutex::new(Instant::now()),
            turn: tokio::sync::Mutex::default(),
            snapshot: Mutex::new(AppSnapshot::new(self.refs.clone())),
        };
        self.live().entry(app.id.clone()).or_insert_with(|| Arc::new(new())).use_as(caller)
    }

    pub fn held_by(&self, caller: &Caller) -> Vec<Arc<Session>> {
        self.live().values().filter(|session| session.holder.id == caller.id).cloned().collect()
    }

    pub fn release(&self, session: &Session) {
        self.live().retain(|_, other| !std::ptr::eq(&**other, session));
    }
}

impl Session {
    fn use_as(self: &Arc<Self>, caller: &Caller) -> Result<Arc<Self>, ToolError> {
        if self.holder.id != caller.id {
            return Err(ErrorCode::Busy.because(
                "Another thread holds that app. Retry when it has released it, ended, or left it alone for 15 \
                 minutes.",
            ));
        }
        *self.used.lock() = Instant::now();
        Ok(self.clone())
    }
}
