//! The state that request handlers share, and its shutdown.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tabherd_actors::Services;
use tabherd_actors::caller::TokenHash;
use tabherd_actors::system::ActorSystem;
use tabherd_providers::audit::Entry;
use tabherd_tools::Dispatcher;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::auth::ConsoleTokens;

const CONNECTIONS_GRACE: Duration = Duration::from_secs(1);

pub type Routes = axum::Router<Arc<Daemon>>;
pub type State = axum::extract::State<Arc<Daemon>>;

/// What every request handler can reach.
pub struct Daemon {
    pub actors: ActorSystem,
    pub services: Arc<Services>,
    pub dispatcher: Arc<Dispatcher>,
    pub started: SystemTime,
    /// The token whose cancellation stops the daemon.
    pub exit: CancellationToken,
    /// Cancelled with `exit`, or when a node loses its lease and another `Daemon` replaces this one.
    pub stopping: CancellationToken,
    /// The upgraded MCP connections, which the HTTP server no longer tracks.
    pub pipes: TaskTracker,
    pub console_tokens: Arc<ConsoleTokens>,
    pub operator_key: TokenHash,
    pub allowed_hosts: Vec<String>,
}

impl Daemon {
    /// Audits an action as the operator's.
    pub fn record(&self, what: &str, about: Entry) {
        self.services.audit.record(Entry::by_operator(what, about));
    }

    /// As [`Self::record`], with only what it was done to, which may be empty.
    pub fn record_subject(&self, what: &str, subject: impl ToString) {
        let subject = Some(subject.to_string()).filter(|subject| !subject.is_empty());
        self.record(what, Entry { subject, ..Entry::default() });
    }

    /// Gives calls `grace`, and stops the actors while the last replies leave through `server`.
    pub async fn shut_down(&self, grace: Duration, server: impl Future) {
        self.stopping.cancel();
        self.services.cluster.iter().for_each(|cluster| cluster.close());
        self.services.runs.pause();
        self.dispatcher.drain(grace).await;
        self.pipes.close();
        let connections =
            tokio::time::timeout(CONNECTIONS_GRACE, async { tokio::join!(server, self.pipes.wait()) });
        let _ = tokio::join!(connections, self.actors.root.stop());
        tokio::join!(self.services.audit.flush(), self.services.notices.flush());
        if let Err(error) = self.services.records.store().sync().await {
            tracing::error!(%error, "the last page checkpoints cannot be synced");
        }
        if let Some(cluster) = &self.services.cluster {
            cluster.member.leave().await;
        }
    }
}
