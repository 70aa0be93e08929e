//! The Thread's life: loading and opening tabs, following the settings, and clearing away at its end.

use std::sync::Arc;

use actix::prelude::*;
use futures::future::join_all;
use tabherd_config::{AgentName, Capability, ErrorCode, TabId, ThreadId, ToolError};
use tokio::sync::watch;

use super::connection::Connection;
use super::tabs::{Profiles, Tabs};
use super::{Deps, Parent};
use crate::caller::{Caller, ThreadRecord};
use crate::framework::{Handle, Managed, Registry, Restarts};
use crate::profile::FindProfile;
use crate::schedule::{self, Schedule};
use crate::settings::InForce;
use crate::tab::{self, BrowserKind, Checkpoint, PageTransfer, Remote, TabRef};
use crate::trust::{Trust, TrustScope};
use crate::{gate, run};

/// The Thread actor of each thread on this machine.
pub type ThreadActors = Registry<ThreadId, Thread>;

pub(super) type AtomicResult<T> = AtomicResponse<Thread, Result<T, ToolError>>;

pub struct Thread {
    pub(super) me: Handle<Self>,
    pub(super) parent: Parent,
    pub(super) caller: Caller,
    pub(super) deps: Arc<Deps>,
    pub(super) tabs: Tabs,
    pub(super) connection: Connection,
    pub(super) schedule: Option<Handle<Schedule>>,
    login_offer: Arc<tab::LoginOffer>,
}

impl Thread {
    pub(crate) fn new(me: Handle<Self>, parent: Parent, caller: Caller, deps: Arc<Deps>) -> Self {
        let schedule = Schedule::start(&me, &caller, &deps.infra, &deps.runs, &parent.children.revoke);
        Self {
            me,
            parent,
            caller,
            deps,
            tabs: Tabs::default(),
            connection: Connection::default(),
            schedule,
            login_offer: Arc::default(),
        }
    }

    pub(super) fn resume_runs(&self) {
        run::resume(&self.deps.runs, &self.me, &self.caller, &self.parent.children);
    }

    fn follow_settings(&mut self, mut settings: watch::Receiver<InForce>, ctx: &mut Context<Self>) {
        if settings.borrow_and_update().is_switched_off(Capability::Browser, &self.caller.grants.project) {
            let (deps, id, closed) = (self.deps.clone(), self.caller.id, self.close_browsing());
            let ended = async move {
                tokio::join!(closed, deps.allowances.browser_switched_off(id));
            };
            ctx.wait(ended.into_actor(self));
        } else if self.connection.is_withdrawn(&self.tabs.open, &self.deps.settings.values().browser) {
            ctx.wait(self.disconnect().into_actor(self));
        }
        let changed = async move { settings.changed().await.map(|()| settings) };
        ctx.spawn(changed.into_actor(self).map(|settings, thread, ctx| {
            if let Ok(settings) = settings {
                thread.follow_settings(settings, ctx);
            }
        }));
    }

    /// Removes all that an ended thread has left. Its record goes last: while that is there, the next start
    /// finishes what a crash cut short.
    fn clean_up(&mut self, ctx: &mut Context<Self>) {
        let closed = self.close_browsing();
        let (deps, id) = (self.deps.clone(), self.caller.id);
        let fenced = (!self.caller.fences.is_empty()).then(|| TrustScope::of(&self.caller));
        let throwaway = self
            .caller
            .owns_profile()
            .then(|| self.parent.find_profile.send(FindProfile(self.caller.agent.clone())));
        let (caller, schedule) = (self.caller.clone(), self.schedule.take());
        let cleared = async move {
            if let Some((actor, record)) = schedule.zip(caller.schedule.as_ref()) {
                actor.stop().await;
                schedule::forget(&deps.infra, record).await;
            }
            deps.cleanup.thread_ended(&caller).await;
            closed.await;
            run::closed(&deps.runs, id).await;
            // Their tabs would write to the profile again.
            for child in deps.threads.children(id) {
                deps.thread_actors.get(child.id).ended().await;
            }
            if let Some(scope) = fenced {
                drop(deps.trust.change(&scope, |trust| *trust = Trust::default()).await);
            }
            if let Some(profile) = throwaway
                && let Err(error) = async { profile.await?.clear().await }.await
            {
                return tracing::warn!(thread = %id, reason = error.message, "a profile stays on record until the next start");
            }
            gate::forget(&deps.gates, &caller).await;
            deps.allowances.forget(&caller).await;
            if let Err(error) = deps.records.delete::<ThreadRecord>(id).await {
                tracing::warn!(thread = %id, %error, "an ended thread stays on record until the next start");
            }
            deps.activity.forget(id);
            deps.threads.forget(id);
            deps.thread_actors.remove(id);
        };
        ctx.spawn(cleared.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }

    /// Runs `then` once the stored tabs are there. No other message is handled meanwhile, so the
    /// limit on tabs holds in a race.
    pub(super) fn with_tabs<T: 'static, F>(
        &self,
        then: impl FnOnce(&mut Self) -> F + 'static,
    ) -> AtomicResult<T>
    where
        F: ActorFuture<Self, Output = Result<T, ToolError>> + 'static,
    {
        let loading = self
            .tabs
            .profiles
            .is_none()
            .then(|| (self.deps.clone(), self.caller.clone(), self.parent.find_profile.clone()));
        let loaded = async move {
            let Some((deps, caller, find_profile)) = loading else { return Ok(None) };
            let stored = Checkpoint::all_of(&deps.tab, &caller).await?;
            let own = find_profile.send(FindProfile(caller.agent.clone())).await?;
            let project =
                find_profile.send(FindProfile(AgentName::of_project(&caller.grants.project))).await?;
            Ok::<_, ToolError>(Some((Profiles { own, project }, stored)))
        };
        AtomicResponse::new(Box::pin(loaded.into_actor(self).and_then(|loaded, thread, _| {
            if let Some((profiles, stored)) = loaded {
                let tabs = stored.into_iter().map(|(id, checkpoint)| {
                    let browser_kind = if checkpoint.in_project {
                        BrowserKind::Project { loan: Arc::default() }
                    } else {
                        BrowserKind::Own
                    };
                    thread.start_tab(id, checkpoint, browser_kind, &profiles, None)
                });
                thread.tabs = Tabs { open: tabs.collect(), profiles: Some(profiles) };
            }
            thread.tabs.open.retain(|tab| !tab.has_ended());
            then(thread)
        })))
    }

    fn start_tab(
        &self,
        id: TabId,
        checkpoint: Checkpoint,
        browser_kind: BrowserKind,
        profiles: &Profiles,
        popup: Option<PageTransfer>,
    ) -> TabRef {
        let in_project = matches!(browser_kind, BrowserKind::Project { .. });
        let profile = if in_project { &profiles.project } else { &profiles.own }.clone();
        let checkpoint = Checkpoint { in_project, ..checkpoint };
        let parent = tab::Parent {
            adopt_popup: self.me.recipient(),
            tell_agent: self.me.recipient(),
            login_offer: self.login_offer.clone(),
        };
        let (caller, deps) = (self.caller.clone(), self.deps.tab.clone());
        let shared = tab::Shared::new(id, checkpoint, browser_kind, caller, deps, parent, profile);
        tab::start(&self.me, shared, popup)
    }

    pub(super) fn open_tab(
        &self,
        checkpoint: Checkpoint,
        browser_kind: BrowserKind,
        popup: Option<PageTransfer>,
    ) -> ResponseActFuture<Self, Result<TabRef, ToolError>> {
        let deps = self.deps.clone();
        let numbered = async move { deps.tab_ids.next().await };
        Box::pin(numbered.into_actor(self).map(move |id, thread, _| {
            // A switch or a revocation may have closed the others meanwhile.
            let settings = thread.deps.settings.in_force();
            if !thread.caller.is_valid()
                || settings.is_switched_off(Capability::Browser, &thread.caller.grants.project)
            {
                return Err(ErrorCode::NotAllowed.because("This thread may no longer browse."));
            }
            let profiles = thread.tabs.profiles.clone().ok_or_else(Caller::revocation)?;
            let tab = thread.start_tab(TabId(id?), checkpoint, browser_kind, &profiles, popup);
            thread.tabs.open.push(tab.clone());
            Ok(tab)
        }))
    }

    pub(super) fn open_if_room(
        &self,
        kind: BrowserKind,
        page: Option<PageTransfer>,
        include_image: Option<bool>,
    ) -> AtomicResult<TabRef> {
        self.with_tabs(move |thread| match thread.room_for_a_tab() {
            Ok(checkpoint) => thread.open_tab(Checkpoint { include_image, ..checkpoint }, kind, page),
            Err(error) => Box::pin(fut::err(error)),
        })
    }

    /// False until the stored tabs have been read.
    pub(super) fn has_tabs(&self) -> bool {
        self.tabs.open.iter().any(|tab| !tab.has_ended())
    }

    /// Ends the thread's browsing for good: its tabs, their gates and what is stored of them.
    pub(super) fn close_browsing(&mut self) -> impl Future<Output = ()> + use<> {
        self.deps.recordings.stop(self.caller.id);
        self.connection = Default::default();
        let closing = join_all(self.tabs.open.drain(..).map(|tab| tab.discard()));
        let (deps, thread) = (self.deps.clone(), self.caller.id);
        async move {
            closing.await;
            if let Err(error) = Checkpoint::forget_all(&deps.tab, thread).await {
                tracing::warn!(%thread, reason = error.message, "closed tabs stay on record");
            }
        }
    }

    /// Leaves the person's browser, and every tab in it, open.
    pub(super) fn disconnect(&mut self) -> impl Future<Output = ()> + use<> {
        self.connection = Connection::default();
        let remote = self.tabs.open.iter().filter(|tab| tab.browser_kind.is_remote());
        let leaving = join_all(remote.map(TabRef::discard));
        async move { drop(leaving.await) }
    }

    pub(super) fn remote(&mut self) -> Option<Arc<Remote>> {
        self.connection.remote(&self.caller, &self.deps.settings.values().browser)
    }

    pub(super) fn room_for_a_tab(&self) -> Result<Checkpoint, ToolError> {
        self.tabs.room_for_a_tab(&self.caller, &self.deps.settings.values().browser)
    }
}

impl Actor for Thread {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.follow_settings(self.deps.settings.subscribe(), ctx);
        self.resume_runs();
        let retired = self.caller.retirement().clone().cancelled_owned();
        ctx.spawn(retired.into_actor(self).map(|(), thread, ctx| thread.clean_up(ctx)));
    }
}

impl Managed for Thread {
    const KIND: &'static str = "thread";
    const RESTARTS: Restarts = Restarts::CONTAINED;
}
