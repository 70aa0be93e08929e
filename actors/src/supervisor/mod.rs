//! The Supervisor, at the top of the tree.
//!
//! Owns the table from tokens to threads, and starts the Settings actor, the Environment, and every
//! Profile and Thread. Calls read the table and never pass through its mailbox. If it keeps failing, the daemon exits. A
//! restart rebuilds every actor below it; the table is in [`Services`], so no token is lost.

mod holder;
mod profiles;
mod projects;
mod table;
mod threads;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use actix::prelude::*;
use secrecy::SecretString;
use tabherd_config::{AgentName, ThreadId, ToolError};

pub use self::holder::Holder;
pub(crate) use self::profiles::FindProfile;
pub use self::table::{ThreadTable, TokenHash, new_secret};
pub(crate) use self::threads::{Adopt, NewChild, Revoke, RevokedElsewhere};
pub use self::threads::{NewThread, ThreadError};
use crate::Services;
use crate::environment::Environment;
use crate::profile::ProfileRef;
use crate::settings::file::FileError;
use crate::settings::{SetSetting, SettingsActor};
use crate::supervision::{ActorView, Handle, Managed, Root, Undelivered};
use crate::thread::{Caller, ThreadRecord};

pub struct Supervisor {
    me: Handle<Self>,
    services: Arc<Services>,
    settings: Handle<SettingsActor>,
    environment: Handle<Environment>,
    /// An agent has a Profile actor only while something refers to it.
    profiles: HashMap<AgentName, Weak<ProfileRef>>,
    sweep_planned: bool,
}

impl Supervisor {
    fn new(me: Handle<Self>, services: Arc<Services>) -> Self {
        let shared = services.clone();
        let settings = me.spawn("", move |_| SettingsActor::new(shared.clone()));
        let shared = services.clone();
        let environment = me.spawn("", move |me| Environment::new(me, shared.clone()));
        Self { me, services, settings, environment, profiles: HashMap::new(), sweep_planned: false }
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        for caller in self.services.threads.all() {
            self.start_thread(&caller);
        }
        self.sweep(ctx);
    }
}

impl Managed for Supervisor {
    const KIND: &'static str = "supervisor";
}

struct FindSettings;

impl Message for FindSettings {
    type Result = Handle<SettingsActor>;
}

impl Handler<FindSettings> for Supervisor {
    type Result = MessageResult<FindSettings>;

    fn handle(&mut self, _: FindSettings, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.settings.clone())
    }
}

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
pub struct Herd {
    pub services: Arc<Services>,
    pub supervisor: Handle<Supervisor>,
    root: Root,
}

impl Herd {
    /// Returns once the stored threads can take calls again. Run it on an actix `System`.
    pub async fn start(services: Arc<Services>) -> Result<Self, ThreadError> {
        crate::gate::clear_pictures(&services.home);
        let vault = services.vault.clone();
        unseal("saved logins", async move { vault.arm_scrubber().await }).await;
        if services.cluster.is_none() {
            services.trust.load().await?;
            for (_, record) in services.records.list::<ThreadRecord>("").await? {
                services.threads.insert(&Caller::new(record), &services.metrics);
            }
        }
        let (counted, shared) = (services.clone(), services.clone());
        let root = Root::new(move |kind| counted.metrics.count_restart(kind));
        let supervisor = root.spawn("", move |me| Supervisor::new(me, shared.clone()));
        // Any answer means that it has started its children.
        supervisor.send(FindSettings).await?;
        let herd = Self { services, supervisor, root };
        if let Some(cluster) = herd.services.cluster.clone() {
            crate::cluster::start(&herd, cluster);
            return Ok(herd);
        }
        let (services, supervisor) = (herd.services.clone(), herd.supervisor.clone());
        let loading =
            async move { crate::run::load(&services, &supervisor, services.threads.list(), |_| true).await };
        unseal("stored runs", loading).await;
        Ok(herd)
    }

    /// The token is not kept, and cannot be had again.
    pub async fn create_thread(&self, new: NewThread) -> Result<(Caller, SecretString), ThreadError> {
        let source = new.grants.profile_from.clone();
        let (caller, token) = self.supervisor.send(new).await??;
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
