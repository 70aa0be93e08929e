//! The Profile actor, one for each agent that is in use.
//!
//! Owns the agent's browser context while any of its tabs is live, and the checkpoints of its
//! cookies and storage. Its jobs run one at a time, and to their end even if the caller has gone.
//! Supervised by the Supervisor. A restart fails the jobs under way; the store and the context last.

mod autosave;
mod exchange;
mod lease;
mod saving;
mod state;
mod store;

use std::rc::Rc;
use std::sync::{Arc, Weak};

use actix::prelude::*;
use futures::future::LocalBoxFuture;
use tabherd_config::{AgentName, Origin, ToolError};
use tabherd_providers::browser::state::Entry;
use tabherd_providers::browser::{Page, PageError};
use tokio::sync::{Mutex, oneshot};

pub(crate) use self::autosave::{RETRY_INTERVAL, pause_after};
pub use self::exchange::{StorageState, stored_agents};
pub use self::lease::ContextLease;
use self::saving::{Urgency, save};
use self::state::ProfileState;
pub(crate) use self::state::{OUTDATED, describe_loss};
use crate::environment::{Environment, Start};
use crate::framework::{Handle, Managed, Restarts, Undelivered};
use crate::infra::Infra;

pub struct Profile {
    profile: Rc<Mutex<ProfileState>>,
}

impl Profile {
    pub(crate) fn new(agent: AgentName, infra: &Infra, lease: LeaseCell) -> Self {
        Self { profile: Rc::new(Mutex::new(ProfileState::new(agent, infra, lease))) }
    }
}

impl Actor for Profile {
    type Context = Context<Self>;
}

impl Managed for Profile {
    const KIND: &'static str = "profile";
    const RESTARTS: Restarts = Restarts::CONTAINED;
    /// Tabs save through it as they stop.
    const STOP_ORDER: u8 = 1;

    fn shut_down(&mut self, ctx: &mut Context<Self>) {
        let profile = self.profile.clone();
        ctx.spawn(
            async move { drop(profile.lock().await.catch_up().await) }
                .into_actor(self)
                .map(|(), _, ctx| ctx.stop()),
        );
    }
}

type Work = dyn for<'a> FnOnce(&'a mut ProfileState) -> LocalBoxFuture<'a, ()> + Send;

struct Job(Box<Work>);

impl Message for Job {
    type Result = ();
}

impl Handler<Job> for Profile {
    type Result = ();

    fn handle(&mut self, Job(work): Job, ctx: &mut Context<Self>) {
        let profile = self.profile.clone();
        ctx.spawn(async move { work(&mut *profile.lock().await).await }.into_actor(self));
    }
}

/// The context in use. It is kept outside the actor, so that a restart does not give the agent two.
pub(crate) type LeaseCell = Arc<parking_lot::Mutex<Weak<ContextLease>>>;

/// Asks the Supervisor for an agent's profile, which it starts if need be.
pub(crate) struct FindProfile(pub AgentName);

impl Message for FindProfile {
    type Result = Arc<ProfileRef>;
}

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
    async fn run<T: Send + 'static, E: From<ToolError> + Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut ProfileState) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (done, result) = oneshot::channel();
        self.actor.tell(Job(Box::new(move |profile| {
            Box::pin(async move { drop(done.send(work(profile).await)) })
        })));
        result.await.map_err(|_| ToolError::from(Undelivered::Interrupted(Profile::KIND)))?
    }

    /// The agent's context, with its cookies in place.
    pub(crate) async fn lease(self: &Arc<Self>, start: Start) -> Result<Arc<ContextLease>, PageError> {
        let profile = self.clone();
        self.run(async move |state| state.lease(profile, start).await).await
    }

    /// Puts back what `origin` had stored, before a document of it is shown.
    pub(crate) async fn restore(&self, lease: Arc<ContextLease>, origin: Origin) -> Result<(), PageError> {
        self.run(async move |profile| profile.restore(&lease, &origin, None, Arc::default()).await).await
    }

    /// As `restore`, through a tab's own blank page, which is quicker and can take its session storage.
    pub(crate) async fn restore_through(
        &self,
        lease: Arc<ContextLease>,
        origin: Origin,
        page: Arc<Page>,
        session: Arc<Vec<Entry>>,
    ) -> Result<(), PageError> {
        self.run(async move |profile| profile.restore(&lease, &origin, Some(&page), session).await).await
    }

    /// Has the page's next document bring the origin's storage, which saves a navigation. Says
    /// whether it can. `ended` is called when that document has come, from wherever.
    pub(crate) async fn carry(
        &self,
        lease: Arc<ContextLease>,
        origin: Origin,
        page: Arc<Page>,
        ended: impl FnOnce() + Send + 'static,
    ) -> Result<bool, PageError> {
        self.run(async move |profile| profile.carry(&lease, origin, &page, ended).await).await
    }

    /// Returns once all that the context has changed is stored. Costs nothing if nothing can have.
    pub(crate) async fn save(&self, lease: &ContextLease) -> Result<(), ToolError> {
        if !lease.has_changes() && !lease.changes().must_poll_cookies() {
            return Ok(());
        }
        let live = lease.0.clone();
        self.run(async move |profile| save(&mut profile.store, &live, Urgency::Now).await).await
    }

    /// Forgets every cookie and all storage, and ends the context that held them.
    pub(crate) async fn clear(&self) -> Result<(), ToolError> {
        self.run(async |profile| profile.clear().await).await
    }

    pub async fn export(&self) -> Result<StorageState, ToolError> {
        self.run(async |profile| profile.export().await).await
    }

    /// Adds to what the profile has; the same cookie or item is replaced.
    pub async fn import(&self, state: StorageState) -> Result<(), ToolError> {
        self.run(async move |profile| profile.import(state).await).await
    }
}
