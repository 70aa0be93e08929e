//! Starts and ends threads and profiles. A thread's start or end is stored before it is acknowledged.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use actix::prelude::*;
use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{AgentName, ToolError};
use tabherd_providers::store::StoreError;

use super::new_thread::child_info;
use super::{Adopt, CreateThread, FindSettings, RevokedElsewhere};
use crate::caller::{Caller, Revoke, ThreadError, ThreadInfo, ThreadRecord, TokenHash, new_secret};
use crate::environment::Environment;
use crate::framework::{Handle, Managed};
use crate::notices::Webhooks;
use crate::profile::{FindProfile, LeaseCell, Profile, ProfileRef};
use crate::run::{ChildThreads, NewChild};
use crate::settings::SettingsActor;
use crate::thread::{self, Parent, SetStopped, Thread};

/// How soon a dead holder or an expired token is noticed. An expired token is refused at once
/// regardless; this ends its calls and closes its tabs.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const PARENT_ENDED: &str = "its parent ended";

pub struct Supervisor {
    me: Handle<Self>,
    deps: Arc<thread::Deps>,
    settings: Handle<SettingsActor>,
    environment: Handle<Environment>,
    /// An agent has a Profile actor only while something refers to it.
    profiles: HashMap<AgentName, Weak<ProfileRef>>,
    sweep_planned: bool,
}

impl Supervisor {
    pub(crate) fn new(me: Handle<Self>, deps: Arc<thread::Deps>) -> Self {
        let (infra, live) = (deps.infra.clone(), deps.settings.clone());
        let settings = me.spawn("", move |_| {
            SettingsActor::new(infra.settings.clone(), infra.scrubber.clone(), infra.audit.clone())
        });
        let environment = me.spawn("", move |me| Environment::new(me, live.clone()));
        let notices = deps.notices.clone();
        me.spawn("", move |_| Webhooks(notices.clone()));
        Self { me, deps, settings, environment, profiles: HashMap::new(), sweep_planned: false }
    }

    fn profile(&mut self, agent: &AgentName) -> Arc<ProfileRef> {
        let known = self.profiles.get(agent).and_then(|profile| profile.upgrade());
        if let Some(profile) = known.filter(|profile| !profile.actor.has_ended()) {
            return profile;
        }
        if self.profiles.len() == self.profiles.capacity() {
            self.profiles.retain(|_, profile| profile.strong_count() > 0);
        }
        let (name, infra) = (agent.clone(), self.deps.infra.clone());
        let lease = LeaseCell::default();
        let actor = self.me.spawn(agent, move |_| Profile::new(name.clone(), infra.clone(), lease.clone()));
        let profile = Arc::new(ProfileRef { actor, environment: self.environment.clone() });
        self.profiles.insert(agent.clone(), Arc::downgrade(&profile));
        profile
    }

    /// Gives a new thread its token, stores it, and starts it.
    fn create<E: From<StoreError> + 'static>(
        &self,
        info: impl Future<Output = Result<ThreadInfo, E>> + 'static,
    ) -> ResponseActFuture<Self, Result<(Caller, SecretString), E>> {
        let (deps, token) = (self.deps.clone(), new_secret("tabherd"));
        let hash = TokenHash::of(token.expose_secret());
        let stored = async move {
            let record = ThreadRecord { info: info.await?, token: Some(hash), stopped: false };
            deps.records.put(record.info.id, &record).await?;
            Ok(record)
        };
        Box::pin(stored.into_actor(self).map_ok(|record, supervisor, ctx| {
            let caller = supervisor.admit(record, ctx);
            // A new thread has no runs in the store.
            caller.runs_loaded().cancel();
            (caller, token)
        }))
    }

    fn admit(&mut self, record: ThreadRecord, ctx: &mut Context<Self>) -> Caller {
        let caller = Caller::new(record);
        tracing::info!(thread = %caller.id, agent = %caller.agent, "thread started");
        self.start_thread(&caller);
        self.deps.threads.insert(&caller, Some(&self.deps.metrics));
        self.plan_sweep(&caller, ctx);
        caller
    }

    fn start_thread(&self, caller: &Caller) {
        let children = ChildThreads { start: self.me.recipient(), revoke: self.me.recipient() };
        let parent = Parent { find_profile: self.me.recipient(), children };
        let (owned, deps) = (caller.clone(), self.deps.clone());
        let name = format!("{} {}", caller.id, caller.agent);
        let actor =
            self.me.spawn(name, move |me| Thread::new(me, parent.clone(), owned.clone(), deps.clone()));
        self.deps.thread_actors.insert(caller.id, actor);
    }

    fn end_thread(
        &self,
        caller: Caller,
        why: &'static str,
    ) -> impl Future<Output = Result<(), StoreError>> + use<> {
        tracing::info!(thread = %caller.id, why, "thread ended");
        caller.revoke();
        let (infra, threads) = (self.deps.infra.clone(), &self.deps.threads);
        threads.forget_token(&caller);
        for child in threads.children(caller.id).into_iter().filter(|child| !child.is_revoked()) {
            self.end_in_background(child, PARENT_ENDED);
        }
        async move {
            let record = ThreadRecord { info: ThreadInfo::clone(&caller), token: None, stopped: false };
            let stored = match infra.records.put(caller.id, &record).await {
                // A full disk still takes a deletion, and the token must not come back.
                Err(_) => infra.records.delete::<ThreadRecord>(caller.id).await,
                stored => stored,
            };
            if let Some(holder) = caller.holder {
                holder.remove(&infra.home);
            }
            caller.retirement().cancel();
            stored
        }
    }

    fn end_in_background(&self, caller: Caller, why: &'static str) {
        let ended = self.end_thread(caller, why);
        actix::spawn(async { ended.await.inspect_err(|error| tracing::warn!(%error, "ending a thread")) });
    }

    /// Schedules a sweep if `caller` can expire or lose its process. Otherwise no timer runs.
    fn plan_sweep(&mut self, caller: &Caller, ctx: &mut Context<Self>) {
        if !self.sweep_planned && (caller.holder.is_some() || caller.expires.is_some()) {
            self.sweep_planned = true;
            ctx.run_later(SWEEP_INTERVAL, Self::sweep);
        }
    }

    fn sweep(&mut self, ctx: &mut Context<Self>) {
        self.sweep_planned = false;
        self.end_expired(ctx);
    }

    fn end_expired(&mut self, ctx: &mut Context<Self>) {
        for caller in self.deps.threads.all().into_iter().filter(|caller| !caller.is_revoked()) {
            let why = if !caller.is_valid() {
                "expired"
            } else if caller.held_at.is_none()
                && caller.holder.is_some_and(|holder| holder.is_gone(&self.deps.home))
            {
                "its process is gone"
            } else if caller.parent.is_some_and(|parent| self.deps.threads.get(parent).is_none()) {
                PARENT_ENDED
            } else {
                self.plan_sweep(&caller, ctx);
                continue;
            };
            self.end_in_background(caller, why);
        }
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        for caller in self.deps.threads.all() {
            self.start_thread(&caller);
        }
        self.sweep(ctx);
    }
}

impl Managed for Supervisor {
    const KIND: &'static str = "supervisor";
}

impl Handler<FindSettings> for Supervisor {
    type Result = MessageResult<FindSettings>;

    fn handle(&mut self, _: FindSettings, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.settings.clone())
    }
}

impl Handler<FindProfile> for Supervisor {
    type Result = MessageResult<FindProfile>;

    fn handle(&mut self, FindProfile(agent): FindProfile, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.profile(&agent))
    }
}

impl Handler<CreateThread> for Supervisor {
    type Result = ResponseActFuture<Self, Result<(Caller, SecretString), ThreadError>>;

    fn handle(&mut self, new: CreateThread, _: &mut Context<Self>) -> Self::Result {
        let deps = self.deps.clone();
        self.create(async move { new.into_info(&deps).await })
    }
}

impl Handler<NewChild> for Supervisor {
    type Result = ResponseActFuture<Self, Result<(Caller, SecretString), ToolError>>;

    fn handle(&mut self, child: NewChild, _: &mut Context<Self>) -> Self::Result {
        let (deps, parent) = (self.deps.clone(), child.parent.clone());
        let created = self.create(async move { child_info(child, &deps).await });
        Box::pin(created.map(move |created: Result<_, ToolError>, supervisor, _| {
            let (child, token) = created?;
            if !parent.is_valid() {
                supervisor.end_in_background(child, PARENT_ENDED);
                return Err(Caller::revocation());
            }
            if parent.is_stopped() {
                child.set_stopped(true);
                supervisor.deps.thread_actors.get(child.id).tell(SetStopped(true));
            }
            Ok((child, token))
        }))
    }
}

impl Handler<Revoke> for Supervisor {
    type Result = ResponseFuture<Result<(), ThreadError>>;

    fn handle(&mut self, Revoke(id): Revoke, _: &mut Context<Self>) -> Self::Result {
        let ended = self.deps.threads.get(id).map(|caller| self.end_thread(caller, "revoked"));
        Box::pin(async move { Ok(ended.ok_or(ThreadError::Unknown(id))?.await?) })
    }
}

impl Handler<RevokedElsewhere> for Supervisor {
    type Result = ();

    fn handle(&mut self, RevokedElsewhere(caller): RevokedElsewhere, _: &mut Context<Self>) {
        self.end_in_background(caller, "revoked");
    }
}

impl Handler<Adopt> for Supervisor {
    type Result = ();

    fn handle(&mut self, Adopt(pick): Adopt, ctx: &mut Context<Self>) {
        for thread in pick() {
            if self.deps.threads.find(thread.id).is_none() {
                let (token, stopped) = (thread.token().cloned(), thread.is_stopped());
                self.admit(ThreadRecord { info: ThreadInfo::clone(&thread), token, stopped }, ctx);
            }
        }
        self.end_expired(ctx);
    }
}
