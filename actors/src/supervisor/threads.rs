//! How threads begin and end. Each is stored before it is acknowledged.

use std::time::{Duration, SystemTime};

use actix::prelude::*;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, Capability, ThreadId, ToolError};
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::store::{Sequence, StoreError};

use super::Supervisor;
use crate::caller::{Caller, Revoke, ThreadError, ThreadInfo, ThreadRecord, TokenHash, new_secret};
use crate::infra::Infra;
use crate::run::{ChildThreads, NewChild};
use crate::settings::LiveSettings;
use crate::thread::{Parent, SetStopped, Thread};

/// How soon a dead holder or an expired token is noticed. An expired token is refused at once
/// regardless; this ends its calls and closes its tabs.
const SWEEP_EVERY: Duration = Duration::from_secs(1);
const PARENT_ENDED: &str = "its parent ended";

pub(crate) struct CreateThread {
    pub new: NewThread,
    /// In a cluster, from the node that was asked and has checked the request.
    pub placed: Option<Placed>,
}

/// What the node that was asked for a thread tells the one that is to host it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Placed {
    /// Made up, if none was named.
    pub agent: AgentName,
    /// The `NodeInfo::home` of the node that was asked, where a holder's file is.
    pub asked_at: String,
}

impl Message for CreateThread {
    type Result = Result<(Caller, SecretString), ThreadError>;
}

pub(crate) fn check_new_thread(new: &NewThread, settings: &LiveSettings) -> Result<(), String> {
    let grants = &new.grants;
    grants
        .test_sites
        .iter()
        .try_for_each(|site| site.check_test_site())
        .map_err(|error| error.to_string())?;
    if let Some(folder) = grants.folders.iter().find(|folder| !folder.is_absolute()) {
        return Err(format!("the folder {folder:?} is not an absolute path"));
    }
    if new.agent.is_some() && new.agent == grants.profile_from {
        return Err("--profile-from names the agent itself; leave it out to use that profile".to_owned());
    }
    let workspace = grants.can.iter().copied().find(|&capability| Capability::is_workspace(capability));
    let (Some(capability), None) = (workspace, new.holder) else { return Ok(()) };
    let settings = settings.in_force();
    match settings.broken {
        Some(cause) => {
            Err(format!("`{capability}` cannot be granted while the settings are broken ({cause})"))
        }
        None if settings.values.tokens.allow_workspace => Ok(()),
        None => Err(format!(
            "a token gets `{capability}` only after `tabherd settings set tokens.allow_workspace true`"
        )),
    }
}

impl CreateThread {
    async fn store(
        self,
        infra: &Infra,
        ids: &Sequence,
        token: TokenHash,
    ) -> Result<ThreadRecord, ThreadError> {
        let Self { new, placed } = self;
        let (placed_as, asked_at) = match placed {
            Some(Placed { agent, asked_at }) => (Some(agent), Some(asked_at)),
            None => check_new_thread(&new, &infra.settings)
                .map(|()| (None, None))
                .map_err(ThreadError::Refused)?,
        };
        let created = SystemTime::now();
        let too_far = || ThreadError::Refused("the expiry is too far away".to_owned());
        let info = ThreadInfo {
            expires: new
                .expires_in
                .map(|lasts| created.checked_add(lasts).ok_or_else(too_far))
                .transpose()?,
            id: ThreadId(ids.next().await?),
            throwaway: new.agent.is_none(),
            agent: new.agent.or(placed_as).unwrap_or_else(|| AgentName::generated(rand::random())),
            grants: new.grants,
            created,
            holder: new.holder,
            held_at: new.holder.and(asked_at),
            parent: None,
            run: None,
            fences: Vec::new(),
        };
        let record = ThreadRecord { info, token: Some(token), stopped: false };
        infra.records.put(record.info.id, &record).await?;
        Ok(record)
    }
}

impl Handler<CreateThread> for Supervisor {
    type Result = ResponseActFuture<Self, Result<(Caller, SecretString), ThreadError>>;

    fn handle(&mut self, new: CreateThread, _: &mut Context<Self>) -> Self::Result {
        let (infra, ids, token) = (self.infra.clone(), self.thread_ids.clone(), new_secret("tabherd"));
        let hash = TokenHash::of(token.expose_secret());
        let stored = async move { new.store(&infra, &ids, hash).await };
        Box::pin(
            stored
                .into_actor(self)
                .map(|record, supervisor, ctx| Ok((supervisor.admit(record?, ctx), token))),
        )
    }
}

impl Handler<NewChild> for Supervisor {
    type Result = ResponseActFuture<Self, Result<(Caller, SecretString), ToolError>>;

    fn handle(
        &mut self,
        NewChild { parent, run, grants, fences }: NewChild,
        _: &mut Context<Self>,
    ) -> Self::Result {
        let (infra, ids, token) = (self.infra.clone(), self.thread_ids.clone(), new_secret("tabherd"));
        let (inherited, hash) = (ThreadInfo::clone(&parent), TokenHash::of(token.expose_secret()));
        let stored = async move {
            let info = ThreadInfo {
                id: ThreadId(ids.next().await?),
                created: SystemTime::now(),
                holder: None,
                held_at: None,
                parent: Some(inherited.id),
                run: Some(run),
                grants,
                fences,
                ..inherited
            };
            let record = ThreadRecord { info, token: Some(hash), stopped: false };
            infra.records.put(record.info.id, &record).await.map(|()| record)
        };
        Box::pin(stored.into_actor(self).map(move |record: Result<_, StoreError>, supervisor, ctx| {
            let child = supervisor.admit(record?, ctx);
            if !parent.is_valid() {
                supervisor.end_unasked(child, PARENT_ENDED);
                return Err(Caller::revocation());
            }
            if parent.is_stopped() {
                child.set_stopped(true);
                supervisor.thread_deps.thread_actors.get(child.id).tell(SetStopped(true));
            }
            Ok((child, token))
        }))
    }
}

impl Handler<Revoke> for Supervisor {
    type Result = ResponseFuture<Result<(), ThreadError>>;

    fn handle(&mut self, Revoke(id): Revoke, _: &mut Context<Self>) -> Self::Result {
        let ended = self.thread_deps.threads.get(id).map(|caller| self.end_thread(caller, "revoked"));
        Box::pin(async move { Ok(ended.ok_or(ThreadError::Unknown(id))?.await?) })
    }
}

/// The thread is refused already. This clears it away.
pub(crate) struct RevokedElsewhere(pub Caller);

impl Message for RevokedElsewhere {
    type Result = ();
}

impl Handler<RevokedElsewhere> for Supervisor {
    type Result = ();

    fn handle(&mut self, RevokedElsewhere(caller): RevokedElsewhere, _: &mut Context<Self>) {
        self.end_unasked(caller, "revoked");
    }
}

/// Starts those of some threads that are not here yet. They are picked in the handler, so
/// that no revocation can come between.
pub(crate) struct Adopt(pub Box<dyn FnOnce() -> Vec<Caller> + Send>);

impl Message for Adopt {
    type Result = ();
}

impl Handler<Adopt> for Supervisor {
    type Result = ();

    fn handle(&mut self, Adopt(pick): Adopt, ctx: &mut Context<Self>) {
        for thread in pick() {
            if self.thread_deps.threads.find(thread.id).is_none() {
                self.admit(
                    ThreadRecord {
                        info: ThreadInfo::clone(&thread),
                        token: thread.token().cloned(),
                        stopped: thread.is_stopped(),
                    },
                    ctx,
                );
            }
        }
        self.end_lapsed(ctx);
    }
}

impl Supervisor {
    fn admit(&mut self, record: ThreadRecord, ctx: &mut Context<Self>) -> Caller {
        let caller = Caller::new(record);
        tracing::info!(thread = %caller.id, agent = %caller.agent, "thread started");
        self.start_thread(&caller);
        self.thread_deps.threads.insert(&caller, &self.infra.metrics);
        self.plan_sweep(&caller, ctx);
        caller
    }

    pub(super) fn start_thread(&self, caller: &Caller) {
        let children = ChildThreads { start: self.me.recipient(), revoke: self.me.recipient() };
        let parent = Parent { find_profile: self.me.recipient(), children };
        let (owned, deps) = (caller.clone(), self.thread_deps.clone());
        let name = format!("{} {}", caller.id, caller.agent);
        let actor =
            self.me.spawn(name, move |me| Thread::new(me, parent.clone(), owned.clone(), deps.clone()));
        self.thread_deps.thread_actors.insert(caller.id, actor);
    }

    fn end_thread(
        &self,
        caller: Caller,
        why: &'static str,
    ) -> impl Future<Output = Result<(), StoreError>> + use<> {
        tracing::info!(thread = %caller.id, why, "thread ended");
        caller.revoke();
        let (infra, threads) = (self.infra.clone(), &self.thread_deps.threads);
        threads.forget_token(&caller);
        for child in threads.children(caller.id).into_iter().filter(|child| !child.is_revoked()) {
            self.end_unasked(child, PARENT_ENDED);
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

    fn end_unasked(&self, caller: Caller, why: &'static str) {
        let ended = self.end_thread(caller, why);
        actix::spawn(async { ended.await.inspect_err(|error| tracing::warn!(%error, "ending a thread")) });
    }

    /// There is a timer only while some thread can end by itself.
    fn plan_sweep(&mut self, caller: &Caller, ctx: &mut Context<Self>) {
        if !self.sweep_planned && (caller.holder.is_some() || caller.expires.is_some()) {
            self.sweep_planned = true;
            ctx.run_later(SWEEP_EVERY, Self::sweep);
        }
    }

    pub(super) fn sweep(&mut self, ctx: &mut Context<Self>) {
        self.sweep_planned = false;
        self.end_lapsed(ctx);
    }

    fn end_lapsed(&mut self, ctx: &mut Context<Self>) {
        for caller in self.thread_deps.threads.all().into_iter().filter(|caller| !caller.is_revoked()) {
            let why = if !caller.is_valid() {
                "expired"
            } else if caller.held_at.is_none()
                && caller.holder.is_some_and(|holder| holder.is_gone(&self.infra.home))
            {
                "its process is gone"
            } else if caller.parent.is_some_and(|parent| self.thread_deps.threads.get(parent).is_none()) {
                PARENT_ENDED
            } else {
                self.plan_sweep(&caller, ctx);
                continue;
            };
            self.end_unasked(caller, why);
        }
    }
}
