//! Many machines on NATS JetStream, which does all the agreeing.
//!
//! [`Nats`] is the connection. Joining makes a [`Member`], which holds a lease and has the cluster's
//! [`NatsStore`], a [`Mirror`] of the records that every node follows, and [`Links`] to the other
//! members. Whatever reaches NATS is sealed with the cluster's key, and names are hashed with it.

mod audit;
mod bucket;
mod connect;
mod key;
mod links;
mod member;
mod mirror;
mod orphans;
mod outputs;
mod project_files;
mod queue;
mod store;
#[cfg(test)]
pub(crate) mod tests;

use std::time::Duration;

use async_nats::jetstream::context::CreateStreamErrorKind;
use async_nats::jetstream::object_store::ObjectStore;
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use async_nats::jetstream::{self, ErrorCode, kv};
use tokio::time::{Instant, sleep, timeout};

pub use self::audit::AuditStream;
use self::key::ClusterKey;
pub use self::links::{Link, Links};
pub use self::member::{Member, NODES, NodeId};
pub use self::mirror::Mirror;
pub use self::orphans::Orphans;
pub use self::outputs::SharedOutputs;
pub use self::queue::{Queue, QueueConsumer};
pub use self::store::NatsStore;
use crate::store::StoreError;

/// For one exchange with JetStream. A write that takes longer is looked for, and sent again.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than replicas take to elect a leader. It is for a refusal that never changes.
const RETRY_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Nats {
    client: async_nats::Client,
    jetstream: jetstream::Context,
    key: ClusterKey,
    replicas: Option<usize>,
}

fn failed(reason: impl ToString) -> StoreError {
    StoreError::Cluster(reason.to_string())
}

/// Retries until it works, giving each attempt `attempt_timeout`.
async fn retry<T, E: ToString, F: Future<Output = Result<T, E>>>(
    attempt_timeout: Duration,
    mut attempt: impl FnMut() -> F,
) -> Result<T, StoreError> {
    let give_up = Instant::now() + RETRY_TIMEOUT;
    loop {
        let reason = match timeout(attempt_timeout, attempt()).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        if Instant::now() > give_up {
            return Err(failed(format!("NATS fails: {reason}")));
        }
        sleep(RETRY_DELAY).await;
    }
}

fn is_transient(error: CreateStreamErrorKind) -> bool {
    match error {
        // A stream that another node is making at this moment overlaps with itself.
        CreateStreamErrorKind::JetStream(error) => {
            [ErrorCode::CLUSTER_NOT_AVAILABLE, ErrorCode::STREAM_SUBJECT_OVERLAP]
                .contains(&error.error_code())
        }
        other => other == CreateStreamErrorKind::TimedOut,
    }
}

impl Nats {
    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }

    /// Makes the stream unless it is there. None allows direct reads, which a replica may answer from the past.
    async fn stream(&self, config: Config) -> Result<Stream, StoreError> {
        /// Replicas may be electing a leader, and do not answer until they have.
        const ATTEMPTS: usize = 6;
        let (jetstream, name) = (&self.jetstream, config.name.clone());
        let refused = |error: &dyn std::fmt::Display| {
            let advice =
                "JetStream must be on (nats-server --jetstream), with as many servers as cluster.replicas";
            failed(format!("NATS does not give the stream {name} ({error}); {advice}"))
        };
        let config = Config { num_replicas: self.replicas.unwrap_or(1), ..config };
        let mut attempts = 1..ATTEMPTS;
        let stream = loop {
            match jetstream.get_or_create_stream(config.clone()).await {
                Err(error) if is_transient(error.kind()) && attempts.next().is_some() => {
                    sleep(REQUEST_TIMEOUT / 4).await
                }
                made => break made.map_err(|error| refused(&error))?,
            }
        };
        let found = &stream.cached_info().config;
        if let Some(num_replicas) = self.replicas.filter(|&wanted| wanted != found.num_replicas) {
            let changed = Config { num_replicas, ..found.clone() };
            jetstream.update_stream(changed).await.map_err(|error| refused(&error))?;
        }
        Ok(stream)
    }

    async fn key_values(&self, bucket: &str) -> Result<kv::Store, StoreError> {
        let config = Config {
            name: format!("KV_{bucket}"),
            subjects: vec![format!("$KV.{bucket}.>")],
            max_messages_per_subject: 1,
            discard: DiscardPolicy::New,
            allow_rollup: true,
            ..Config::default()
        };
        self.stream(config).await?;
        self.jetstream.get_key_value(bucket).await.map_err(failed)
    }

    async fn objects(&self, bucket: &str, limits: Config) -> Result<(ObjectStore, Stream), StoreError> {
        let subjects = vec![format!("$O.{bucket}.C.>"), format!("$O.{bucket}.M.>")];
        let config = Config { name: format!("OBJ_{bucket}"), subjects, allow_rollup: true, ..limits };
        let stream = self.stream(config).await?;
        Ok((self.jetstream.get_object_store(bucket).await.map_err(failed)?, stream))
    }
}
