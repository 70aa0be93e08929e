//! A thread's identity: its token, grants and limits. A call is admitted from these, with no message sent.

mod limits;
mod sent_forms;
mod table;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tabherd_config::{
    AgentName, Capability, ErrorCode, Grants, ProcessLock, RunId, Scrubber, SitePattern, ThreadId, ToolError,
};
use tabherd_protocol::api::schedules::ScheduleRef;
use tabherd_providers::browser::Clipboard;
use tabherd_providers::store::{Record, Records, StoreError};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_util::sync::CancellationToken;

use self::limits::Limits;
use self::sent_forms::SentForms;
pub use self::table::{ThreadTable, TokenHash, new_secret};
use crate::framework::{Undelivered, messages};
use crate::settings::InForce;

/// What is fixed when a thread is made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ThreadInfo {
    pub id: ThreadId,
    pub agent: AgentName,
    /// The agent's name was made up, and its profile goes when the thread ends.
    pub throwaway: bool,
    pub grants: Grants,
    pub created: SystemTime,
    pub expires: Option<SystemTime>,
    /// The process that the thread ends with.
    pub holder: Option<ProcessLock>,
    /// In a cluster, the node's state folder that the holder's file is in. That node watches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_at: Option<String>,
    /// The thread that it is a child of. It uses that one's profile, and ends with it.
    #[serde(default)]
    pub parent: Option<ThreadId>,
    /// The run that it is the child for.
    #[serde(default)]
    pub run: Option<RunId>,
    /// Its sites and its agent's trusted sites count only where a pattern of each list matches.
    #[serde(default)]
    pub fences: Vec<Vec<SitePattern>>,
    /// The agent whose saved logins it uses in place of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logins_of: Option<AgentName>,
    /// Its token may make tokens and logins for its project.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub project_key: bool,
    /// The project key that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer: Option<ThreadId>,
    /// The thread whose count of `--allow-times` it spends from, as the rows of a batch do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spends_from: Option<ThreadId>,
    /// The schedule that it keeps, which ends with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<ScheduleRef>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ThreadRecord {
    pub info: ThreadInfo,
    /// `None` once revoked. The record then stays until what the thread left is cleared away, so
    /// that a crash in between leaves no tab or profile without an owner.
    pub token: Option<TokenHash>,
    /// The operator holds all its calls.
    #[serde(default)]
    pub stopped: bool,
}

impl Record for ThreadRecord {
    const KIND: &'static str = "thread";
}

struct Shared {
    info: ThreadInfo,
    token: Option<TokenHash>,
    limits: Limits,
    clipboard: Mutex<Clipboard>,
    has_connected: AtomicBool,
    sent_forms: SentForms,
    secrets: Arc<Scrubber>,
    stopped: watch::Sender<bool>,
    revoked: CancellationToken,
    /// Follows `revoked`, once the store knows.
    retired: CancellationToken,
    runs_loaded: CancellationToken,
}

/// Cheap to clone, and reads as its [`ThreadInfo`].
#[derive(Clone)]
pub struct Caller(Arc<Shared>);

impl Deref for Caller {
    type Target = ThreadInfo;

    fn deref(&self) -> &ThreadInfo {
        &self.0.info
    }
}

impl Caller {
    pub(crate) fn new(ThreadRecord { info, token, stopped }: ThreadRecord) -> Self {
        let retired = CancellationToken::new();
        if token.is_none() {
            retired.cancel();
        }
        let revoked = retired.child_token();
        Self(Arc::new(Shared {
            info,
            token,
            limits: Limits::default(),
            clipboard: Mutex::default(),
            has_connected: AtomicBool::new(false),
            sent_forms: SentForms::default(),
            secrets: Arc::default(),
            stopped: watch::Sender::new(stopped),
            revoked,
            retired,
            runs_loaded: CancellationToken::new(),
        }))
    }

    /// Whether its profile is thrown away when it ends.
    pub(crate) fn owns_profile(&self) -> bool {
        self.throwaway && self.parent.is_none()
    }

    /// Whether its token still counts. Expiry goes by the wall clock here, since timers stand still
    /// while the machine sleeps.
    pub fn is_valid(&self) -> bool {
        !self.is_revoked() && self.expires.is_none_or(|expires| SystemTime::now() < expires)
    }

    /// Resolves when its token is revoked or expires, or its holder goes.
    pub async fn revoked(&self) {
        self.0.revoked.cancelled().await;
    }

    /// The refusal for a thread that is no longer valid.
    pub fn revocation() -> ToolError {
        ErrorCode::NotAllowed
            .because("This thread's token was revoked or has expired. Only the operator can give another.")
    }

    /// Notes that an MCP client has come with its token.
    pub fn set_connected(&self) {
        self.0.has_connected.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_connected(&self) -> bool {
        self.0.has_connected.load(Ordering::Relaxed)
    }

    /// What the operator has named as secret, such as a farm's variables. The thread's own replies show them, but
    /// its records and the models of its runs do not.
    pub fn secrets(&self) -> &Arc<Scrubber> {
        &self.0.secrets
    }

    pub fn is_stopped(&self) -> bool {
        *self.0.stopped.borrow()
    }

    /// Resolves once the operator has stopped it.
    pub async fn stopped(&self) {
        // The sender is `self`'s own, so this cannot fail.
        drop(self.0.stopped.subscribe().wait_for(|&stopped| stopped).await);
    }

    pub fn stop_refusal() -> ToolError {
        ErrorCode::HumanControl.because(
            "The operator has stopped this thread. Only they can resume it; retrying does not. Tell your user.",
        )
    }

    pub(crate) fn set_stopped(&self, stopped: bool) {
        self.0.stopped.send_replace(stopped);
    }

    /// A stop is in force at once, even if it cannot be stored; its end only once that is stored.
    pub(crate) async fn store_stopped(&self, records: &Records, stopped: bool) -> Result<(), StoreError> {
        self.set_stopped(stopped || self.is_stopped());
        // Not `put`, which could undo a revocation.
        let change = |record: Option<ThreadRecord>| record.map(|record| ThreadRecord { stopped, ..record });
        records.update(self.id, change).await?;
        self.set_stopped(stopped);
        Ok(())
    }

    /// Token, then grant, then switch.
    pub fn may(&self, capability: Capability, settings: &InForce) -> Result<(), ToolError> {
        if !self.is_valid() {
            return Err(Self::revocation());
        }
        if !self.grants.can.contains(&capability) {
            let fact = format!("This thread was not granted `{capability}`");
            return Err(ErrorCode::NotAllowed.because(format!("{fact}. The operator grants it with --can.")));
        }
        settings.allows(capability, &self.grants.project)
    }

    /// Counts one call against the thread's limits, for as long as the result is kept.
    pub fn admit_call(&self) -> Result<OwnedSemaphorePermit, ToolError> {
        self.0.limits.admit_call()
    }

    /// Counts one connection that stays open, for as long as the result is kept.
    pub fn admit_listener(&self) -> Result<OwnedSemaphorePermit, ToolError> {
        self.0.limits.admit_listener()
    }

    /// What was last copied in any of its tabs, redacted. It is never stored.
    pub(crate) fn clipboard(&self) -> MutexGuard<'_, Clipboard> {
        self.0.clipboard.lock()
    }

    pub(crate) fn sent_forms(&self) -> &SentForms {
        &self.0.sent_forms
    }

    pub(crate) fn token(&self) -> Option<&TokenHash> {
        self.0.token.as_ref()
    }

    pub(crate) fn revoke(&self) {
        self.0.revoked.cancel();
    }

    pub(crate) fn is_revoked(&self) -> bool {
        self.0.revoked.is_cancelled()
    }

    /// Fires once this machine knows every run of the thread's that is in the store.
    pub(crate) fn runs_loaded(&self) -> &CancellationToken {
        &self.0.runs_loaded
    }

    pub(crate) fn retirement(&self) -> &CancellationToken {
        &self.0.retired
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ThreadError {
    #[error("{0}")]
    Refused(String),
    #[error("there is no token {0}")]
    Unknown(ThreadId),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Undelivered(#[from] Undelivered),
}

/// Answered once the token is refused, its calls are cut, and no restart can bring it back.
pub(crate) struct Revoke(pub ThreadId);

messages! { Revoke => Result<(), ThreadError> }
