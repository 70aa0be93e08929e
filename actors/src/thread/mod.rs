//! The Thread actor, one for each token.
//!
//! Owns the thread's tabs, gates and runs, and clears them away when a switch goes off or the thread
//! ends. Supervised by the Supervisor, which does not restart with it: one thread's trouble stays
//! its own. A restart stops its children, withdraws their gates, and loses the connection to a
//! person's browser with its tabs; the token, grants and limits are in [`Caller`] and last.

mod caller;
mod connection;
mod limits;
mod sharing;
mod tabs;

use std::sync::Arc;

use actix::prelude::*;
use tabherd_config::Capability;
use tokio::sync::watch;

pub(crate) use self::caller::ThreadRecord;
pub use self::caller::{Caller, ThreadInfo};
use self::connection::Connection;
pub use self::connection::{AskToConnect, BorrowTab, FindRemote, OfferedTab, UseRemote};
pub(crate) use self::sharing::EndSharing;
pub use self::sharing::{SharedTab, open_shared};
use self::tabs::Tabs;
pub(crate) use self::tabs::{AdoptPopup, SetStopped, SignedOut, TellAgent};
pub use self::tabs::{FindTab, HandTab, ListTabs, ReachTab, Which};
use crate::Services;
use crate::framework::{Handle, Managed, Restarts};
use crate::profile::{Trust, TrustScope};
use crate::settings::InForce;
use crate::supervisor::{FindProfile, Supervisor};

pub struct Thread {
    pub(crate) me: Handle<Self>,
    pub(crate) caller: Caller,
    pub(crate) services: Arc<Services>,
    pub(crate) supervisor: Handle<Supervisor>,
    tabs: Tabs,
    connection: Connection,
}

impl Thread {
    pub(crate) fn new(
        me: Handle<Self>,
        supervisor: Handle<Supervisor>,
        caller: Caller,
        services: Arc<Services>,
    ) -> Self {
        Self { me, caller, services, supervisor, tabs: Tabs::default(), connection: Connection::default() }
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
        let (services, id) = (self.services.clone(), self.caller.id);
        let fenced = (!self.caller.fences.is_empty()).then(|| TrustScope::of(&self.caller));
        let owns_profile = self.caller.throwaway && self.caller.parent.is_none();
        let throwaway = owns_profile.then(|| self.supervisor.send(FindProfile(self.caller.agent.clone())));
        let caller = self.caller.clone();
        let cleared = async move {
            crate::services::board::forget(&services, &caller).await;
            closed.await;
            crate::run::closed(&services, id).await;
            // Their tabs would write to the profile again.
            for child in services.threads.children(id) {
                child.actor().ended().await;
            }
            if let Some(truster) = fenced {
                drop(services.trust.change(&truster, |trust| *trust = Trust::default()).await);
            }
            if let Some(profile) = throwaway
                && let Err(error) = async { profile.await?.clear().await }.await
            {
                return tracing::warn!(thread = %id, reason = error.message, "a profile stays on record until the next start");
            }
            crate::gate::forget(&services, id).await;
            if let Err(error) = services.records.delete::<ThreadRecord>(id).await {
                tracing::warn!(thread = %id, %error, "an ended thread stays on record until the next start");
            }
            services.activity.forget(id);
            services.threads.forget(id);
        };
        ctx.spawn(cleared.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Actor for Thread {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.follow_settings(self.services.settings.subscribe(), ctx);
        crate::run::resume(self);
        let retired = self.caller.retirement().clone().cancelled_owned();
        ctx.spawn(retired.into_actor(self).map(|(), thread, ctx| thread.clear_away(ctx)));
    }
}

impl Managed for Thread {
    const KIND: &'static str = "thread";
    const RESTARTS: Restarts = Restarts::CONTAINED;
}
