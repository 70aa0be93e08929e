//! One node's membership: a record that it writes every second, each time over its own last revision.
//!
//! The lease is renewed only when that write has come back through the mirror, so a node that acts
//! has also heard every revocation up to a few seconds ago. Another node removes a record that it has
//! seen unchanged for longer than a lease lasts, again naming the revision. Each goes by its own
//! clock, and no two clocks are ever compared.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use derive_more::Display;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::bucket::Slot;
use super::{Links, Nats, NatsStore, REQUEST_TIMEOUT, failed};
use crate::lease::{Lease, Moment};
use crate::store::{Store, StoreError};

/// What the keys of the members' records start with.
pub const NODES: &str = "node/";
const RENEW_INTERVAL: Duration = Duration::from_secs(1);
/// How long after its lease a node is given up. It is for clocks that run at different rates, and for input that is on its way to a page.
const MARGIN: Duration = Duration::from_millis(1500);
const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// One node for the length of one lease. A node that joins again has another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(try_from = "String", into = "String")]
#[display("{_0:012x}")]
pub struct NodeId(u64);

impl NodeId {
    pub fn key(self) -> String {
        format!("{NODES}{self}")
    }
}

impl std::str::FromStr for NodeId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

tabherd_config::as_text!(NodeId);

/// The revisions of the last few renewals, newest first, each with the time of its sending.
#[derive(Default)]
pub(super) struct Renewals(Mutex<VecDeque<(u64, Moment)>>);

impl Renewals {
    /// Whether someone who knew this node's record at `revision` can have done so within `time`.
    pub fn is_recent(&self, revision: u64, time: Duration) -> bool {
        self.0.lock().iter().any(|&(renewal, sent)| renewal <= revision && sent.elapsed() < time)
    }
}

pub struct Member {
    pub id: NodeId,
    pub nats: Nats,
    pub lease: Lease,
    pub store: Arc<NatsStore>,
    pub links: Arc<Links>,
    /// What the others are told of this node. The lock keeps renewals in order.
    about: tokio::sync::Mutex<Vec<u8>>,
    renewals: Arc<Renewals>,
}

impl Member {
    /// Returns once the mirror has caught up.
    pub async fn join(nats: &Nats, about: Vec<u8>) -> Result<Arc<Self>, StoreError> {
        let (id, renewals) = (NodeId(rand::random::<u64>() >> 16), Arc::new(Renewals::default()));
        let store = Arc::new(NatsStore::open(nats).await?);
        let links = Links::open(nats, id, store.clone(), renewals.clone()).await?;
        let (nats, lease) = (nats.clone(), store.lease.clone());
        let member = Arc::new(Self { id, nats, lease, store, links, about: about.into(), renewals });
        member.renew().await?;
        let kept = member.clone();
        member.lease.spawn(async move {
            let renewing = async {
                while kept.renew().await.inspect_err(|error| tracing::warn!(%error, "no renewal")).is_ok() {
                    sleep(RENEW_INTERVAL).await;
                }
            };
            tokio::select! { () = renewing => {}, () = kept.remove_expired() => {} }
            kept.lease.end();
        });
        Ok(member)
    }

    /// What a node says of itself in its record, which starts with the seconds that its lease lasts.
    pub fn about(record: &[u8]) -> &[u8] {
        record.get(1..).unwrap_or_default()
    }

    async fn renew(&self) -> Result<(), StoreError> {
        let about = self.about.lock().await;
        let revision = self.renewals.0.lock().front().map_or(0, |&(revision, _)| revision);
        let (sent, last) = (Moment::now(), Slot { revision, ..Slot::default() });
        let record = [&[self.lease.lasts.as_secs() as u8], &about[..]].concat();
        let written = self.store.followed.replace(&self.id.key(), &last, Some(record)).await?;
        let revision = written.ok_or_else(|| failed("the other nodes have given this one up"))?;
        self.renewals.0.lock().push_front((revision, sent));
        self.renewals.0.lock().truncate(16);
        self.store.mirror.reach(revision).await?;
        self.lease.renew(sent);
        Ok(())
    }

    async fn remove_expired(&self) {
        loop {
            sleep(EXPIRY_CHECK_INTERVAL).await;
            let lasts =
                |record: &[u8]| Duration::from_secs(record.first().copied().unwrap_or(u8::MAX).into());
            for (key, slot) in self.store.mirror.unchanged(NODES, |record| lasts(record) + MARGIN) {
                if let Ok(Some(_)) = self.store.followed.replace(&key, &slot, None).await {
                    tracing::warn!(node = &key[NODES.len()..], "a node has fallen silent and is given up");
                }
            }
        }
    }

    /// Waits as long as it takes to give up a member that has died.
    pub async fn is_alone(&self) -> Result<bool, StoreError> {
        let give_up = Instant::now() + self.lease.lasts + MARGIN + REQUEST_TIMEOUT;
        while self.store.keys(NODES).await? != [self.id.key()] {
            if Instant::now() > give_up {
                return Ok(false);
            }
            sleep(EXPIRY_CHECK_INTERVAL).await;
        }
        Ok(true)
    }

    /// Publishes what this node says of itself, and returns once the others can read it.
    pub async fn describe(self: &Arc<Self>, about: Vec<u8>) -> Result<(), StoreError> {
        let member = self.clone();
        // A renewal that was dropped halfway would leave its revision unknown.
        let described = tokio::spawn(async move {
            let changed = std::mem::replace(&mut *member.about.lock().await, about.clone()) != about;
            if changed { member.renew().await } else { Ok(()) }
        });
        described.await.map_err(failed)?
    }

    /// Lets the others take over at once. Nothing may be running under the lease any more.
    pub async fn leave(&self) {
        let leaving = async {
            let _no_renewal = self.about.lock().await;
            let left = self.store.delete(&self.id.key()).await;
            self.lease.end();
            left
        };
        drop(timeout(REQUEST_TIMEOUT, leaving).await);
        self.lease.end();
    }
}
