//! Starts the tree of actors, and takes the operator's commands to it.

mod profiles;
mod projects;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use secrecy::SecretString;
use tabherd_config::{ThreadId, ToolError};
use tabherd_protocol::api::runs::RunView;
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::store::Sequence;

use crate::caller::{Caller, Revoke, ThreadError, ThreadRecord};
use crate::framework::{Handle, Root, Undelivered};
use crate::settings::SetSetting;
use crate::settings::file::FileError;
use crate::supervisor::{CreateThread, FindSettings, Placed, Supervisor};
use crate::thread::SetStopped;
use crate::{Services, run, tab, thread};

/// Reads sealed state at the start, and goes on in the background if that takes long. Saved passwords
/// must be masked, and runs known, from the first reply on. But a locked key store
/// waits for its owner, and that must not keep the daemon from starting.
async fn unseal(what: &'static str, reading: impl Future<Output = Result<(), ToolError>> + Send + 'static) {
    const UNSEAL_TIMEOUT: Duration = Duration::from_secs(5);
    let read = tokio::spawn(async move {
        if let Err(error) = reading.await {
            tracing::error!(reason = error.message, "{what} cannot be used yet");
        }
    });
    drop(tokio::time::timeout(UNSEAL_TIMEOUT, read).await);
}

/// The first failure among revocations. A thread that had just ended by itself is none.
fn unless_ended(revoked: Vec<Result<(), ThreadError>>) -> Result<(), ThreadError> {
    revoked.into_iter().filter(|it| !matches!(it, Err(ThreadError::Unknown(_)))).collect()
}

fn thread_deps(services: &Arc<Services>) -> thread::Deps {
    thread::Deps {
        infra: services.infra.clone(),
        thread_ids: Sequence::new(services.records.store().clone(), "thread"),
        threads: services.threads.clone(),
        thread_actors: services.thread_actors.clone(),
        gates: services.gates.clone(),
        runs: services.runs.clone(),
        tab_ids: services.tab_ids.clone(),
        tab: Arc::new(tab::Deps::new(services.infra.clone(), services.gates.clone())),
        cleanup: services.clone(),
    }
}

/// The running actors, as the operator commands them.
#[derive(Clone)]
pub struct ActorSystem {
    pub services: Arc<Services>,
    pub supervisor: Handle<Supervisor>,
    /// Stopping it stops every actor. Threads and tabs stay on record.
    pub root: Root,
}

impl ActorSystem {
    /// Returns once the stored threads can take calls again. Run it on an actix `System`.
    pub async fn start(services: Arc<Services>) -> Result<Self, ThreadError> {
        crate::gate::clear_pictures(&services.home);
        let vault = services.vault.clone();
        unseal("saved logins", async move { vault.load_scrubber().await }).await;
        if services.cluster.is_none() {
            services.trust.load().await?;
            services.allowances.load().await?;
            for (_, record) in services.records.list::<ThreadRecord>("").await? {
                services.threads.insert(&Caller::new(record), Some(&services.metrics));
            }
            crate::gate::close_interrupted(&services.gates, &services.threads.all()).await;
        }
        let metrics = services.metrics.clone();
        let root = Root::new(move |kind| metrics.count_restart(kind));
        let deps = Arc::new(thread_deps(&services));
        let supervisor = root.spawn("", move |me| Supervisor::new(me, deps.clone()));
        // Any answer means that it has started its children.
        supervisor.send(FindSettings).await?;
        let system = Self { services, supervisor, root };
        if let Some(cluster) = system.services.cluster.clone() {
            crate::services::cluster::start(cluster, system.services.clone(), system.supervisor.clone());
        }
        let (services, revoke) = (system.services.clone(), system.supervisor.recipient());
        let loading = async move {
            crate::services::board::resend_owed(&services).await;
            let Some(cluster) = &services.cluster else {
                return run::load(&services.runs, &revoke, services.threads.list(), |_| true).await;
            };
            // Any other run comes with its owner's agent.
            let is_left = |run: &RunView| run.is_closed() && cluster.threads.find(run.owner).is_none();
            run::load(&services.runs, &revoke, Vec::new(), is_left).await
        };
        unseal("stored runs", loading).await;
        Ok(system)
    }

    /// Gives the new thread and its token, which is not kept and cannot be had again.
    pub async fn create_thread(
        &self,
        new: NewThread,
        placed: Option<Placed>,
    ) -> Result<(Caller, SecretString), ThreadError> {
        if new.grants.environment.is_some() && self.services.cluster.is_none() {
            let reason = "--environment names nodes of a cluster, and this daemon is on its own";
            return Err(ThreadError::Refused(reason.to_owned()));
        }
        let source = new.grants.profile_from.clone();
        let (caller, token) = self.supervisor.send(CreateThread { new, placed }).await??;
        if let Some(source) = source
            && let Err(error) = self.copy_profile(&source, &caller.agent).await
        {
            self.revoke(caller.id).await?;
            return Err(ThreadError::Refused(format!("--profile-from: {}", error.message)));
        }
        Ok((caller, token))
    }

    /// Ends a thread, and those that it made as a project key.
    pub async fn revoke(&self, id: ThreadId) -> Result<(), ThreadError> {
        let threads = self.services.all_threads();
        let is_key = threads.get(id).is_some_and(|thread| thread.project_key);
        self.revoke_one(id).await?;
        if is_key {
            let issued = threads.list().into_iter().filter(|thread| thread.issuer == Some(id));
            unless_ended(join_all(issued.map(|thread| self.revoke_one(thread.id))).await)?;
        }
        Ok(())
    }

    async fn revoke_one(&self, id: ThreadId) -> Result<(), ThreadError> {
        match &self.services.cluster {
            Some(cluster) if self.services.threads.get(id).is_none() => cluster.revoke(id).await,
            _ => self.supervisor.send(Revoke(id)).await?,
        }
    }

    /// Holds or frees a thread, with the children of its runs. Returns once that is stored.
    pub async fn set_stopped(&self, id: ThreadId, stopped: bool) -> Result<(), ToolError> {
        let family = self.services.threads.family(id);
        // A thread's actor may be busy, and a stop does not wait for it.
        family.iter().filter(|_| stopped).for_each(|thread| thread.set_stopped(true));
        let ask = |thread: &Caller| self.services.thread_actors.get(thread.id).send(SetStopped(stopped));
        let stored = join_all(family.iter().map(ask)).await;
        // A thread that has just ended has no answer, and needs none.
        stored.into_iter().flatten().collect()
    }

    pub async fn set_setting(&self, change: SetSetting) -> Result<Result<(), FileError>, Undelivered> {
        self.supervisor.send(FindSettings).await?.send(change).await
    }
}
