//! Builds a [`Daemon`] from the parts that last as long as the process. A machine on its own
//! builds one. A node builds another for each lease, so that nothing it knew under the last is acted on.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use secrecy::{ExposeSecret, SecretString};
use tabherd_actors::Services;
use tabherd_actors::caller::{TokenHash, new_secret};
use tabherd_actors::services::cluster::{Cluster, describe_node};
use tabherd_actors::system::ActorSystem;
use tabherd_client::home::{Home, OPERATOR_KEY};
use tabherd_config::{Scrubber, Settings};
use tabherd_providers::nats::Nats;
use tabherd_providers::store::Store;
use tabherd_tools::Dispatcher;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::node_api;
use crate::auth::ConsoleTokens;
use crate::daemon::Daemon;

const REJOIN_INTERVAL: Duration = Duration::from_millis(250);

/// Where the state is kept.
pub(super) enum Backend {
    Local(Arc<dyn Store>),
    Cluster(Box<(Nats, Settings)>),
}

pub(super) struct DaemonFactory {
    pub home: Home,
    pub listen: SocketAddr,
    pub scrubber: Scrubber,
    pub allowed_hosts: Vec<String>,
    pub backend: Backend,
    pub started: SystemTime,
    pub exit: CancellationToken,
    pub console_tokens: Arc<ConsoleTokens>,
}

impl DaemonFactory {
    /// Starts the actors and the node API. `former` is a node's membership under its last lease.
    pub async fn build(&self, former: Option<&Cluster>) -> Result<Arc<Daemon>> {
        let (home, scrubber) = (self.home.path().to_owned(), self.scrubber.clone());
        let operator_key = TokenHash::of(ensure_operator_key(&self.home)?.expose_secret());
        let services = match &self.backend {
            Backend::Local(store) => Services::new(home, self.listen, store.clone(), scrubber),
            Backend::Cluster(cluster) => {
                let (nats, settings) = &**cluster;
                let about =
                    former.map_or_else(|| describe_node(&home, self.listen, settings), Cluster::about);
                let joined = Cluster::join(nats, settings.cluster.clone(), about).await?;
                if let Some(former) = former {
                    // Its browsers are gone, so no one need wait for that lease to be given up.
                    drop(joined.member.store.delete(&former.id().key()).await);
                }
                tracing::info!(node = %joined.id(), "this node has joined its cluster");
                Services::in_cluster(home, self.listen, joined, scrubber)
            }
        };
        let dispatcher = Dispatcher::new(services.clone(), tabherd_tools::registry());
        let actors = ActorSystem::start(services.clone()).await;
        let daemon = Arc::new(Daemon {
            actors: actors
                .inspect_err(|_| services.cluster.iter().for_each(|cluster| cluster.lease().end()))?,
            services,
            dispatcher,
            started: self.started,
            exit: self.exit.clone(),
            stopping: self.exit.child_token(),
            pipes: TaskTracker::new(),
            console_tokens: self.console_tokens.clone(),
            operator_key,
            allowed_hosts: self.allowed_hosts.clone(),
        });
        node_api::serve(&daemon);
        Ok(daemon)
    }

    /// Stops all that ran under a lost lease, and waits for as long as it takes to get another.
    pub async fn rejoin(&self, lost: &Daemon) -> Arc<Daemon> {
        tracing::warn!("this node has lost its lease: it closes its browsers, and joins again when it can");
        lost.shut_down(Duration::ZERO, async {}).await;
        let mut last_told = String::new();
        loop {
            if matches!(&self.backend, Backend::Cluster(cluster) if cluster.0.is_connected()) {
                match self.build(lost.services.cluster.as_deref()).await {
                    Ok(daemon) => return daemon,
                    Err(error) if error.to_string() == last_told => {}
                    Err(error) => {
                        last_told = error.to_string();
                        tracing::warn!(%error, "this node cannot join yet");
                    }
                }
            }
            tokio::time::sleep(REJOIN_INTERVAL).await;
        }
    }
}

fn ensure_operator_key(home: &Home) -> Result<SecretString> {
    match home.operator_key() {
        Ok(key) if !key.expose_secret().is_empty() => Ok(key),
        _ => {
            let key = new_secret("tabherd_operator");
            home.write(OPERATOR_KEY, key.expose_secret().as_bytes()).map(|()| key)
        }
    }
}
