//! Work that any node may do: a JetStream work queue, from which nodes pull when they have room.

use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{Config, RetentionPolicy, Stream};
use futures::StreamExt;

use super::{Nats, REQUEST_TIMEOUT, failed};
use crate::store::StoreError;

const SUBJECTS: &str = "tabherd.work";
/// A node that has stopped taking work has asked for the last time this long after.
const PULL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Queue {
    nats: Nats,
    stream: Stream,
}

/// The part of the queue for the nodes that go by one name.
pub struct QueueConsumer {
    nats: Nats,
    consumer: PullConsumer,
}

impl Queue {
    /// Work that no node has taken in this time is dropped.
    pub const MAX_WAIT: Duration = Duration::from_secs(20);

    pub async fn open(nats: &Nats) -> Result<Self, StoreError> {
        let config = Config {
            name: "tabherd_work".to_owned(),
            subjects: vec![format!("{SUBJECTS}.*")],
            retention: RetentionPolicy::WorkQueue,
            max_age: Self::MAX_WAIT,
            ..Config::default()
        };
        Ok(Self { nats: nats.clone(), stream: nats.stream(config).await? })
    }

    fn subject(&self, lane: &str) -> String {
        format!("{SUBJECTS}.{}", self.nats.key.token(lane))
    }

    pub async fn add(&self, lane: &str, work: &str) -> Result<(), StoreError> {
        let sealed = self.nats.key.sealing.seal(SUBJECTS, work.as_bytes());
        let sent = self.nats.jetstream.publish(self.subject(lane), sealed.into()).await.map_err(failed)?;
        sent.await.map(drop).map_err(failed)
    }

    pub async fn lane(&self, lane: &str) -> Result<QueueConsumer, StoreError> {
        let name = self.nats.key.token(lane);
        let config = pull::Config {
            durable_name: Some(name.clone()),
            filter_subject: self.subject(lane),
            ack_wait: REQUEST_TIMEOUT,
            // The lane of a machine that has left for good goes by itself.
            inactive_threshold: Duration::from_hours(1),
            ..pull::Config::default()
        };
        let consumer = self.stream.get_or_create_consumer(&name, config).await.map_err(failed)?;
        Ok(QueueConsumer { nats: self.nats.clone(), consumer })
    }
}

impl QueueConsumer {
    /// Waits a moment for one piece of work. Unless `take` says yes, another node is given it later.
    pub async fn pull<F: Future<Output = bool>>(
        &self,
        take: impl FnOnce(String) -> F,
    ) -> Result<(), StoreError> {
        let pulling = async {
            let batch = self.consumer.batch().max_messages(1).expires(PULL_TIMEOUT).messages().await;
            batch.map_err(failed)?.next().await.transpose().map_err(failed)
        };
        let pulled = tokio::time::timeout(PULL_TIMEOUT + REQUEST_TIMEOUT, pulling).await.map_err(failed)?;
        let Some(message) = pulled? else { return Ok(()) };
        let work = self.nats.key.sealing.open(SUBJECTS, &message.payload).map_err(failed)?;
        if take(String::from_utf8_lossy(&work).into_owned()).await {
            message.ack().await.map_err(failed)?;
        }
        Ok(())
    }
}
