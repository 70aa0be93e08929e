//! This node's part in a cluster, for the length of one lease.
//!
//! A node is an ordinary daemon that hosts some of the agents, with their threads, gates and runs:
//! the actors below the Supervisor do not know of any others. `replication` keeps what all nodes share
//! up to date, `placement` gives an agent its node, `hosting` adopts and releases agents, and
//! `reconcile` runs the loops that drive those.
//! When the lease is lost, all of it is thrown away together with the actors, and made anew.

mod hosting;
mod migration;
mod placement;
mod reconcile;
mod replication;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use itertools::Itertools;
use parking_lot::Mutex;
use tabherd_config::settings::ClusterSettings;
use tabherd_config::{AgentName, Settings, ThreadId};
use tabherd_protocol::api::nodes::NodeInfo;
use tabherd_providers::lease::Lease;
use tabherd_providers::machine;
pub use tabherd_providers::nats::NodeId;
use tabherd_providers::nats::{AuditStream, Member, Nats, Queue, SharedOutputs};
use tabherd_providers::outputs::Limits;
use tabherd_providers::seal::SealKey;
use tabherd_providers::store::{Records, Store, StoreError};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub use self::hosting::HostedAgent;
pub use self::migration::import;
pub(crate) use self::reconcile::start;
use crate::caller::{ThreadError, ThreadRecord, ThreadTable};

/// A file in a node's state folder, for when its settings cannot say that it is one. Its random
/// text tells that folder from one of the same path on a machine of the same name.
pub const MARK: &str = ".cluster";
const SWITCHES: &str = "switch/";

pub fn describe_node(home: &Path, listen: SocketAddr, settings: &Settings) -> NodeInfo {
    let (machine, mark) = (machine::name(), std::fs::read_to_string(home.join(MARK)).unwrap_or_default());
    NodeInfo {
        home: format!("{machine}:{}#{mark}", home.display()),
        machine,
        environment: settings.cluster.environment.clone(),
        listen,
        public_url: settings.server.public_url.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        capacity: capacity(settings),
        draining: false,
    }
}

fn encode_info(info: &NodeInfo) -> Vec<u8> {
    serde_json::to_vec(info).expect("it has only text and numbers")
}

fn capacity(settings: &Settings) -> usize {
    if settings.browser.enabled { crate::environment::tab_limit(&settings.browser) } else { 0 }
}

#[derive(Default)]
struct Membership {
    nodes: BTreeMap<NodeId, NodeInfo>,
    /// Each agent's node, which may have left since.
    placements: BTreeMap<AgentName, NodeId>,
}

impl Membership {
    fn host_of(&self, agent: &AgentName) -> Option<NodeId> {
        self.placements.get(agent).copied().filter(|node| self.nodes.contains_key(node))
    }
}

pub struct Cluster {
    pub member: Arc<Member>,
    /// The cluster's settings as they were at the start.
    pub settings: ClusterSettings,
    /// Every node's threads. These have no actors: [`Services::threads`](crate::Services) has the hosted ones.
    pub threads: Arc<ThreadTable>,
    pub evidence: SharedOutputs,
    pub(crate) audit: AuditStream,
    pub(crate) seal: SealKey,
    records: Records,
    queue: Queue,
    about: Mutex<NodeInfo>,
    membership: watch::Sender<Membership>,
    hosted: watch::Sender<HashMap<AgentName, Arc<HostedAgent>>>,
    /// The agents that were taken from the queue.
    jobs: Mutex<HashSet<AgentName>>,
    /// Held while an agent is placed, so that each choice of a node sees the one before it.
    placing: tokio::sync::Mutex<()>,
    new_secrets: AtomicBool,
    reloading_secrets: tokio::sync::Mutex<()>,
    changed: Notify,
    closed: CancellationToken,
}

impl Cluster {
    /// Returns once the node has a lease, and has caught up.
    pub async fn join(
        nats: &Nats,
        settings: ClusterSettings,
        about: NodeInfo,
    ) -> Result<Arc<Self>, StoreError> {
        let member = Member::join(nats, encode_info(&about)).await?;
        let opening = async {
            migration::refuse_if_unfinished(&*member.store).await?;
            tokio::try_join!(
                member.store.inner_key(),
                AuditStream::open(nats),
                SharedOutputs::open(nats, Limits::DEFAULT.total_bytes),
                Queue::open(nats)
            )
        };
        let (seal, audit, evidence, queue) = match opening.await {
            Ok(opened) => opened,
            Err(error) => {
                member.leave().await;
                return Err(error);
            }
        };
        member.lease.install();
        Ok(Arc::new(Self {
            records: Records::new(member.store.clone()),
            member,
            settings,
            threads: Arc::default(),
            evidence,
            audit,
            seal,
            queue,
            about: Mutex::new(about),
            membership: watch::Sender::default(),
            hosted: watch::Sender::default(),
            jobs: Mutex::default(),
            placing: Default::default(),
            new_secrets: AtomicBool::new(false),
            reloading_secrets: Default::default(),
            changed: Notify::new(),
            closed: CancellationToken::new(),
        }))
    }

    pub fn id(&self) -> NodeId {
        self.member.id
    }

    pub fn lease(&self) -> &Lease {
        &self.member.lease
    }

    pub fn about(&self) -> NodeInfo {
        self.about.lock().clone()
    }

    /// Every node, with the agents that it hosts.
    pub fn nodes(&self) -> Vec<(NodeId, NodeInfo, Vec<AgentName>)> {
        let membership = self.membership.borrow();
        let mut agents =
            membership.placements.iter().map(|(agent, &node)| (node, agent.clone())).into_group_map();
        let nodes = membership.nodes.iter();
        nodes.map(|(id, about)| (*id, about.clone(), agents.remove(id).unwrap_or_default())).collect()
    }

    pub fn others(&self) -> Vec<NodeId> {
        self.membership.borrow().nodes.keys().copied().filter(|&node| node != self.id()).collect()
    }

    /// Resolves once `node` has left or has been given up.
    pub async fn gone(&self, node: NodeId) {
        self.until(|membership| !membership.nodes.contains_key(&node)).await;
    }

    async fn until(&self, holds: impl FnMut(&Membership) -> bool) {
        drop(self.membership.subscribe().wait_for(holds).await);
    }

    async fn describe(&self, change: impl FnOnce(&mut NodeInfo)) -> Result<(), StoreError> {
        change(&mut self.about.lock());
        self.member.describe(encode_info(&self.about())).await
    }

    /// Revokes a thread through the store, which its node follows. So it also works while the thread has no node.
    pub(crate) async fn revoke(&self, id: ThreadId) -> Result<(), ThreadError> {
        self.threads.get(id).ok_or(ThreadError::Unknown(id))?;
        let revoked =
            |record: Option<ThreadRecord>| record.map(|record| ThreadRecord { token: None, ..record });
        Ok(self.records.update(id, revoked).await?)
    }

    /// A switch is on at a node only if both this and the node's own file say so.
    pub async fn set_switch(&self, key: &str, on: bool) -> Result<(), StoreError> {
        let (store, key) = (&self.member.store, format!("{SWITCHES}{key}"));
        if on { store.delete(&key).await } else { store.put(&key, b"off".into()).await }
    }

    /// For a daemon that is stopping: it takes no more agents, and turns away calls for those that it has.
    pub fn close(&self) {
        self.closed.cancel();
    }
}
