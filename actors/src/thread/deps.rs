//! What a Thread depends on.

use std::sync::Arc;

use async_trait::async_trait;
use derive_more::Deref;
use tabherd_providers::store::Sequence;

use super::ThreadActors;
use crate::caller::{Caller, ThreadTable};
use crate::framework::Recipient;
use crate::gate::Gates;
use crate::infra::Infra;
use crate::profile::FindProfile;
use crate::run::{ChildThreads, Runs};
use crate::tab;

/// Clears away what an ended thread has left outside the actors, such as its claims on the board.
#[async_trait]
pub(crate) trait ThreadCleanup: Send + Sync {
    async fn thread_ended(&self, thread: &Caller);
}

/// Shared by the Supervisor and all Threads. Reads as its [`Infra`].
#[derive(Deref)]
pub(crate) struct Deps {
    #[deref(forward)]
    pub infra: Arc<Infra>,
    pub threads: Arc<ThreadTable>,
    pub thread_actors: Arc<ThreadActors>,
    pub gates: Arc<Gates>,
    pub runs: Arc<Runs>,
    pub thread_ids: Sequence,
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
