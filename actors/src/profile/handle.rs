//! How tabs and the operator reach an agent's profile.

use std::sync::Arc;

use tabherd_config::ToolError;
use tabherd_providers::browser::state::Entry;
use tabherd_providers::browser::{Page, PageError, StorageKey};
use tokio::sync::oneshot;

use super::checkpoint::Urgency;
use super::messages::{Done, ProfileMessage};
use super::{ContextLease, Profile, StorageState};
use crate::environment::{Environment, Start};
use crate::framework::{Handle, Managed, Undelivered};

/// The way to an agent's profile. The actor stops when the last one is dropped.
pub struct ProfileRef {
    pub(crate) actor: Handle<Profile>,
    pub(crate) environment: Handle<Environment>,
}

impl Drop for ProfileRef {
    fn drop(&mut self) {
        self.actor.stop();
    }
}

impl ProfileRef {
    pub(super) async fn ask<T, E: From<ToolError>>(
        &self,
        message: impl FnOnce(Done<T, E>) -> ProfileMessage,
    ) -> Result<T, E> {
        let (done, result) = oneshot::channel();
        self.actor.tell(message(done));
        result.await.map_err(|_| ToolError::from(Undelivered::Interrupted(Profile::KIND)))?
    }

    /// The agent's context, with its cookies in place.
    pub(crate) async fn lease(self: &Arc<Self>, start: Start) -> Result<Arc<ContextLease>, PageError> {
        self.ask(|done| ProfileMessage::Lease { profile: self.clone(), start, done }).await
    }

    /// Puts back what `key` had stored, before a document of it is shown.
    pub(crate) async fn restore(&self, lease: Arc<ContextLease>, key: StorageKey) -> Result<(), PageError> {
        self.ask(|done| ProfileMessage::Restore { lease, key, through: None, session: Arc::default(), done })
            .await
    }

    /// As `restore`, through a tab's own blank page, which is quicker and can take its session storage.
    pub(crate) async fn restore_through(
        &self,
        lease: Arc<ContextLease>,
        key: StorageKey,
        page: Arc<Page>,
        session: Arc<Vec<Entry>>,
    ) -> Result<(), PageError> {
        self.ask(|done| ProfileMessage::Restore { lease, key, through: Some(page), session, done }).await
    }

    /// Has the page's next document bring the origin's storage, which saves a navigation. Says
    /// whether it can. `ended` is called when that document has come, from wherever.
    pub(crate) async fn seed_next_document(
        &self,
        lease: Arc<ContextLease>,
        key: StorageKey,
        page: Arc<Page>,
        ended: impl FnOnce() + Send + 'static,
    ) -> Result<bool, PageError> {
        self.ask(|done| ProfileMessage::SeedNextDocument { lease, key, page, ended: Box::new(ended), done })
            .await
    }

    /// Returns once all that the context has changed is stored. Costs nothing if nothing can have.
    pub(crate) async fn save(&self, lease: &ContextLease) -> Result<(), ToolError> {
        if !lease.has_changes() && !lease.changes().must_poll_cookies() {
            return Ok(());
        }
        self.ask(|done| ProfileMessage::Save(lease.0.clone(), Urgency::Now, done)).await
    }

    /// Forgets every cookie and all storage, and ends the context that held them.
    pub(crate) async fn clear(&self) -> Result<(), ToolError> {
        self.ask(ProfileMessage::Clear).await
    }

    pub async fn export(&self) -> Result<StorageState, ToolError> {
        self.ask(ProfileMessage::Export).await
    }

    /// Adds to what the profile has; the same cookie or item is replaced.
    pub async fn import(&self, state: StorageState) -> Result<(), ToolError> {
        self.ask(|done| ProfileMessage::Import(state, done)).await
    }
}
