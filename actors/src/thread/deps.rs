//! What a Thread depends on.

use std::sync::Arc;

use async_trait::async_trait;
use tabherd_providers::store::{Records, Sequence};

use super::ThreadActors;
use crate::activity::Activity;
use crate::allowance::Allowances;
use crate::caller::{Caller, ThreadTable};
use crate::framework::Recipient;
use crate::gate::Gates;
use crate::profile::FindProfile;
use crate::recording::Recordings;
use crate::run::{ChildThreads, Runs};
use crate::settings::LiveSettings;
use crate::tab;
use crate::trust::TrustTable;

/// Clears away what an ended thread has left outside the actors, such as its claims on the board.
#[async_trait]
pub(crate) trait ThreadCleanup: Send + Sync {
    async fn thread_ended(&self, thread: &Caller);
}

/// Shared by all Threads.
pub(crate) struct Deps {
    pub settings: Arc<LiveSettings>,
    pub records: Records,
    pub trust: Arc<TrustTable>,
    pub allowances: Arc<Allowances>,
    pub activity: Arc<Activity>,
    pub recordings: Arc<Recordings>,
    pub threads: Arc<ThreadTable>,
    pub thread_actors: Arc<ThreadActors>,
    pub gates: Arc<Gates>,
    pub runs: Arc<Runs>,
    pub tab_ids: Arc<Sequence>,
    pub tab: Arc<tab::Deps>,
    pub cleanup: Arc<dyn ThreadCleanup>,
}

/// The Supervisor, as a Thread knows it.
#[derive(Clone)]
pub(crate) struct Parent {
    pub find_profile: Recipient<FindProfile>,
    pub children: ChildThreads,
}
