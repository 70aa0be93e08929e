//! Starts the tree of actors, and takes the operator's commands to it.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use secrecy::SecretString;
use tabherd_config::{ThreadId, ToolError};
use tabherd_protocol::api::runs::RunView;
use tabherd_protocol::api::threads::NewThread;

use super::threads::CreateThread;
use super::{FindSettings, Revoke, Supervisor, ThreadError};
use crate::Services;
use crate::framework::{ActorView, Handle, Root, Undelivered};
use crate::run;
use crate::services::cluster::Placed;
use crate::settings::SetSetting;
use crate::settings::file::FileError;
use crate::thread::{Caller, SetStopped, ThreadRecord};

/// Saved passwords must be masked, and runs known, from the first reply on. But a locked key store
/// waits for its owner, and that must not keep the daemon from starting.
async fn unseal(what: &'static str, reading: impl Future<Output = Result<(), ToolError>> + Send + 'static) {
    const PATIENCE: Duration = Duration::from_secs(5);
    let read = tokio::spawn(async move {
        if let Err(error) = reading.await {
            tracing::error!(reason = error.message, "{what} cannot be used yet");
        }
    });
    drop(tokio::time::timeout(PATIENCE, read).await);
}

/// The running actors, as the operator commands them.
#[derive(Clone)]
pub struct ActorSystem {
    pub services: Arc<Services>,
    pub supervisor: Handle<Supervisor>,
    root: Root,
}

impl ActorSystem {
    /// Returns once the stored threads can take calls again. Run it on an actix `System`.
    pub async fn start(services: Arc<Services>) -> Result<Self, ThreadError> {
        crate::gate::clear_pictures(&services.home);
        let vault = services.vault.clone();
        unseal("saved logins", async move { vault.load_scrubber().await }).await;
        if services.cluster.is_none() {
            services.trust.load().await?;
            for (_, record) in services.records.list::<ThreadRecord>("").await? {
                services.threads.insert(&Caller::new(record), &services.metrics);
            }
            crate::gate::close_interrupted(&services, &services.threads.all()).await;
        }
        // Weakly, since the services hold handles, and a node makes new ones for each lease.
        let (counted, shared) = (Arc::downgrade(&services), services.clone());
        let root =
            Root::new(move |kind| counted.upgrade().iter().for_each(|it| it.metrics.count_restart(kind)));
        let supervisor = root.spawn("", move |me| Supervisor::new(me, shared.clone()));
        // Any answer means that it has started its children.
        supervisor.send(FindSettings).await?;
        let herd = Self { services, supervisor, root };
        if let Some(cluster) = herd.services.cluster.clone() {
            crate::services::cluster::start(&herd, cluster);
        }
        let (services, supervisor) = (herd.services.clone(), herd.supervisor.clone());
        let loading = async move {
            let Some(cluster) = &services.cluster else {
                return run::load(&services, &supervisor, services.threads.list(), |_| true).await;
            };
            // Any other run comes with its owner's agent.
            let is_left = |run: &RunView| run.is_closed() && cluster.threads.find(run.owner).is_none();
            run::load(&services, &supervisor, Vec::new(), is_left).await
        };
        unseal("stored runs", loading).await;
        Ok(herd)
    }

    /// The token is not kept, and cannot be had again.
    pub async fn create_thread(
        &self,
        new: NewThread,
        placed: Option<Placed>,
    ) -> Result<(Caller, SecretString), ThreadError> {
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

    pub async fn revoke(&self, id: ThreadId) -> Result<(), ThreadError> {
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
        let stored = join_all(family.iter().map(|thread| thread.actor().send(SetStopped(stopped)))).await;
        // A thread that has just ended has no answer, and needs none.
        stored.into_iter().flatten().collect()
    }

    pub async fn set_setting(&self, change: SetSetting) -> Result<Result<(), FileError>, Undelivered> {
        self.supervisor.send(FindSettings).await?.send(change).await
    }

    pub fn view(&self) -> Vec<ActorView> {
        self.root.view()
    }

    /// Resolves with the reason if supervision gives up at the very top.
    pub async fn failure(&self) -> String {
        self.root.failure().await
    }

    /// Stops every actor. Threads and tabs stay on record.
    pub async fn stop(&self) {
        self.root.stop().await;
    }
}
