//! The Thread actor, one for each token.
//!
//! Owns the thread's tabs, gates and runs, and clears them away when a switch goes off or the thread
//! ends. Supervised by the Supervisor, which does not restart with it: one thread's trouble stays
//! its own. A restart stops its children, withdraws their gates, and loses the connection to a
//! person's browser with its tabs; the token, grants and limits are in [`Caller`] and last.

mod connection;
mod sharing;
mod tabs;

use std::sync::Arc;

use actix::prelude::*;
use async_trait::async_trait;
use tabherd_config::{Capability, ThreadId, ToolError};
use tabherd_providers::store::{Records, Sequence};
use tokio::sync::watch;

use self::connection::Connection;
pub use self::connection::{AskToConnect, BorrowTab, FindRemote, OfferedTab, UseRemote};
pub(crate) use self::sharing::EndSharing;
pub use self::sharing::{SharedTab, open_shared};
use self::tabs::Tabs;
pub use self::tabs::{FindTab, HandTab, ReachTab, Which};
pub(crate) use self::tabs::{SetStopped, SignedOut};
use crate::activity::Activity;
use crate::caller::{Caller, ThreadRecord, ThreadTable};
use crate::framework::{Handle, Managed, Recipient, Registry, Restarts};
use crate::gate::{self, Duty, Gates};
use crate::profile::FindProfile;
use crate::recording::Recordings;
use crate::run::{self, ChildThreads, Resume, RunRef, Runs, StartRun};
use crate::settings::{InForce, LiveSettings};
use crate::tab;
use crate::trust::{Trust, TrustScope, TrustTable};

/// The Thread actor of each thread on this machine.
pub type ThreadActors = Registry<ThreadId, Thread>;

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

pub struct Thread {
    me: Handle<Self>,
    parent: Parent,
    caller: Caller,
    deps: Arc<Deps>,
    tabs: Tabs,
    connection: Connection,
}

impl Thread {
    pub(crate) fn new(me: Handle<Self>, parent: Parent, caller: Caller, deps: Arc<Deps>) -> Self {
        Self { me, parent, caller, deps, tabs: Tabs::default(), connection: Connection::default() }
    }

    fn resume_runs(&self) {
        run::resume(&self.deps.runs, &self.me, &self.caller, &self.parent.children);
    }

    fn follow_settings(&mut self, mut settings: watch::Receiver<InForce>, ctx: &mut Context<Self>) {
        if settings.borrow_and_update().is_switched_off(Capability::Browser, &self.caller.grants.project) {
            ctx.wait(self.close_browsing().into_actor(self));
        } else if self.connection_is_withdrawn() {
            ctx.wait(self.disconnect().into_actor(self));
        }
        let changed = async move { settings.changed().await.map(|()| settings) };
        ctx.spawn(changed.into_actor(self).map(|settings, thread, ctx| {
            if let Ok(settings) = settings {
                thread.follow_settings(settings, ctx);
            }
        }));
    }

    /// The record goes last. While it is there, the next start finishes what a crash cut short.
    fn clear_away(&mut self, ctx: &mut Context<Self>) {
        let closed = self.close_browsing();
        let (deps, id) = (self.deps.clone(), self.caller.id);
        let fenced = (!self.caller.fences.is_empty()).then(|| TrustScope::of(&self.caller));
        let owns_profile = self.caller.throwaway && self.caller.parent.is_none();
        let throwaway =
            owns_profile.then(|| self.parent.find_profile.send(FindProfile(self.caller.agent.clone())));
        let caller = self.caller.clone();
        let cleared = async move {
            deps.cleanup.thread_ended(&caller).await;
            closed.await;
            run::closed(&deps.runs, id).await;
            // Their tabs would write to the profile again.
            for child in deps.threads.children(id) {
                deps.thread_actors.get(child.id).ended().await;
            }
            if let Some(truster) = fenced {
                drop(deps.trust.change(&truster, |trust| *trust = Trust::default()).await);
            }
            if let Some(profile) = throwaway
                && let Err(error) = async { profile.await?.clear().await }.await
            {
                return tracing::warn!(thread = %id, reason = error.message, "a profile stays on record until the next start");
            }
            gate::forget(&deps.gates, id).await;
            if let Err(error) = deps.records.delete::<ThreadRecord>(id).await {
                tracing::warn!(thread = %id, %error, "an ended thread stays on record until the next start");
            }
            deps.activity.forget(id);
            deps.threads.forget(id);
            deps.thread_actors.remove(id);
        };
        ctx.spawn(cleared.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Actor for Thread {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.follow_settings(self.deps.settings.subscribe(), ctx);
        self.resume_runs();
        let retired = self.caller.retirement().clone().cancelled_owned();
        ctx.spawn(retired.into_actor(self).map(|(), thread, ctx| thread.clear_away(ctx)));
    }
}

impl Managed for Thread {
    const KIND: &'static str = "thread";
    const RESTARTS: Restarts = Restarts::CONTAINED;
}

impl Handler<Duty> for Thread {
    type Result = ();

    fn handle(&mut self, duty: Duty, _: &mut Context<Self>) {
        duty.start(&self.me);
    }
}

impl Handler<StartRun> for Thread {
    /// Atomic, so that the limits hold in a race.
    type Result = AtomicResponse<Self, Result<RunRef, ToolError>>;

    fn handle(&mut self, StartRun(order): StartRun, _: &mut Context<Self>) -> Self::Result {
        let (runs, owner, children) =
            (self.deps.runs.clone(), self.caller.clone(), self.parent.children.clone());
        let starts_on_a_page = self.has_tabs();
        let enrolled = async move { run::enrol(&runs, &owner, &children, order, starts_on_a_page).await };
        AtomicResponse::new(Box::pin(enrolled.into_actor(self).map_ok(|run, thread, _| {
            thread.resume_runs();
            run
        })))
    }
}

impl Handler<Resume> for Thread {
    type Result = ();

    fn handle(&mut self, _: Resume, _: &mut Context<Self>) {
        self.resume_runs();
    }
}
