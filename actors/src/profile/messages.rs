//! What a Profile takes.

use std::sync::Arc;

use tabherd_config::{AgentName, ToolError};
use tabherd_providers::browser::state::Entry;
use tabherd_providers::browser::{Page, PageError, StorageKey};
use tokio::sync::oneshot;

use super::checkpoint::Urgency;
use super::lease::LiveContext;
use super::{ContextLease, ProfileRef, StorageState};
use crate::environment::Start;
use crate::framework::messages;

/// Where a job's result goes.
pub(super) type Done<T = (), E = ToolError> = oneshot::Sender<Result<T, E>>;

pub(super) enum ProfileMessage {
    /// Gives the agent's context, with its cookies in place.
    Lease {
        profile: Arc<ProfileRef>,
        start: Start,
        done: Done<Arc<ContextLease>, PageError>,
    },
    /// Puts back what `key` had stored, before a document of it is shown.
    Restore {
        lease: Arc<ContextLease>,
        key: StorageKey,
        through: Option<Arc<Page>>,
        session: Arc<Vec<Entry>>,
        done: Done<(), PageError>,
    },
    /// Has the page's next document bring the origin's storage, which saves a navigation.
    SeedNextDocument {
        lease: Arc<ContextLease>,
        key: StorageKey,
        page: Arc<Page>,
        ended: Box<dyn FnOnce() + Send>,
        done: Done<bool, PageError>,
    },
    /// Stores what a context has changed.
    Save(Arc<LiveContext>, Urgency, Done),
    /// Saves a context for the last time.
    Retire(Arc<LiveContext>, Done),
    /// Writes again what the store has refused.
    Flush(Done),
    Clear(Done),
    Export(Done<StorageState>),
    Import(StorageState, Done),
}

/// Asks the Supervisor for an agent's profile, which it starts if need be.
pub(crate) struct FindProfile(pub AgentName);

messages! { ProfileMessage => (), FindProfile => Arc<ProfileRef> }
