//! Which node an agent lives on. A placement names one lease of one node. Only that node may remove
//! it, or anyone once that lease is over, so no agent is ever in two places.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use tabherd_config::{AgentName, EnvironmentName, ErrorCode, Grants, ToolError, invalid};
use tabherd_protocol::api::nodes::NodeInfo;
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::nats::Queue;
use tabherd_providers::store::{Store, StoreError};
use tokio::time::{sleep, timeout};

use super::{Cluster, NodeId};
use crate::Services;
use crate::caller::Caller;
use crate::supervisor::{Placed, check_new_thread};
use crate::trust::Sharing;

/// The lane of the queue that every node pulls from. No environment can have this name.
pub(super) const ANYWHERE: &str = "*";
/// An agent whose last thread has just ended is let go well within this.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

fn key(agent: &AgentName) -> String {
    format!("placement/{agent}")
}

fn encode(node: NodeId) -> Vec<u8> {
    node.to_string().into_bytes()
}

pub(super) fn decode(value: &[u8]) -> Option<NodeId> {
    String::from_utf8_lossy(value).into_owned().try_into().ok()
}

/// Ties grants to `machine` if they depend on it: a grant of `localhost` or of a folder must not
/// come to mean another machine's.
pub(super) fn pin(grants: &mut Grants, machine: &EnvironmentName) {
    if grants.environment.is_none() && grants.is_machine_specific() {
        grants.environment = Some(machine.clone());
    }
}

impl Cluster {
    /// Finds the new thread's agent a node, and completes its grants.
    pub async fn prepare(&self, services: &Services, new: &mut NewThread) -> Result<Placed, ToolError> {
        let about = self.about();
        pin(&mut new.grants, &about.machine);
        check_new_thread(new, &services.settings).map_err(invalid)?;
        let agent = new.agent.clone().unwrap_or_else(|| AgentName::generated(rand::random()));
        let wanted = new.grants.environment.as_ref();
        if new.queued
            && new.agent.is_none()
            && services.trust.sharing(&new.grants.project) == Sharing::default()
        {
            self.choose(services, &agent, Some(&new.grants))?;
            self.wait_in_queue(&agent, wanted).await;
        }
        let Some(wanted) = wanted else { return Ok(Placed { agent, asked_at: about.home }) };
        let misplaced = |membership: &super::Membership| {
            let host = &membership.nodes[&membership.host_of(&agent)?];
            (!host.goes_by(wanted)).then(|| host.clone())
        };
        if self.threads_of(&agent).is_empty() {
            drop(timeout(RELEASE_TIMEOUT, self.until(|membership| misplaced(membership).is_none())).await);
        }
        let host = misplaced(&self.membership.borrow());
        match host {
            None => Ok(Placed { agent, asked_at: about.home }),
            Some(host) => Err(invalid(format!(
                "{agent} lives on {} for as long as it has threads, and this one needs {wanted}; \
                 revoke those, or use another agent",
                host.name()
            ))),
        }
    }

    /// Waits for a node to pull the agent. If none does in time, or the queue fails, it is placed as usual.
    async fn wait_in_queue(&self, agent: &AgentName, lane: Option<&EnvironmentName>) {
        if let Err(error) =
            self.queue.add(lane.map_or(ANYWHERE, EnvironmentName::as_str), agent.as_str()).await
        {
            return tracing::warn!(%agent, %error, "an agent is placed without the queue");
        }
        drop(timeout(Queue::MAX_WAIT, self.until(|membership| membership.host_of(agent).is_some())).await);
    }

    /// Takes agents from one lane of the queue whenever there is room for another.
    pub(super) async fn pull(&self, name: &str) {
        const PAUSE: Duration = Duration::from_millis(100);
        let has_room = || {
            let about = self.about.lock();
            !about.draining && self.jobs.lock().len() < about.capacity
        };
        let take = |agent: String| async move {
            let Ok(agent) = agent.parse::<AgentName>() else { return true };
            if !has_room() {
                return false;
            }
            let placed = self.place(&agent, || Ok(self.id())).await;
            if placed == Ok(self.id()) {
                self.jobs.lock().insert(agent);
            }
            placed.is_ok()
        };
        loop {
            let pulling = async {
                let lane = self.queue.lane(name).await?;
                while has_room() {
                    lane.pull(take).await?;
                }
                Ok::<(), StoreError>(())
            };
            if has_room()
                && let Err(error) = pulling.await
            {
                tracing::debug!(%error, "the queue cannot be read");
            }
            sleep(PAUSE).await;
        }
    }

    /// The agent's node. One that has none is given one, which also suits `grants`.
    pub async fn host_of(
        &self,
        services: &Services,
        agent: &AgentName,
        grants: Option<&Grants>,
    ) -> Result<NodeId, ToolError> {
        let known = self.membership.borrow().host_of(agent);
        match known {
            Some(node) => Ok(node),
            None => self.place(agent, || self.choose(services, agent, grants)).await,
        }
    }

    /// Places an agent, unless it has a node. It asks the store, since this node's copy may lack a new node.
    pub(super) async fn place(
        &self,
        agent: &AgentName,
        choose: impl Fn() -> Result<NodeId, ToolError>,
    ) -> Result<NodeId, ToolError> {
        let (_one_at_a_time, store, key) = (self.placing.lock().await, &self.member.store, key(agent));
        loop {
            let before = store.get(&key).await?;
            if let Some(node) = before.as_deref().and_then(decode)
                && store.get(&node.key()).await?.is_some()
            {
                return Ok(node);
            }
            let node = choose()?;
            if store.compare_and_swap(&key, before, Some(encode(node))).await? {
                return Ok(node);
            }
        }
    }

    /// Removes a placement, if it is on this node or on one that has left.
    pub(super) async fn unplace(&self, agent: &AgentName, from: NodeId) -> Result<(), StoreError> {
        let store = &self.member.store;
        if from == self.id() || store.get(&from.key()).await?.is_none() {
            store.compare_and_swap(&key(agent), Some(encode(from)), None).await?;
        }
        Ok(())
    }

    fn threads_of(&self, agent: &AgentName) -> Vec<Caller> {
        self.threads.matching(|thread| thread.agent == *agent && thread.is_valid())
    }

    /// The least full node that all of the agent's grants allow.
    pub(super) fn choose(
        &self,
        services: &Services,
        agent: &AgentName,
        new: Option<&Grants>,
    ) -> Result<NodeId, ToolError> {
        let threads = self.threads_of(agent);
        let grants: Vec<&Grants> = threads.iter().map(|thread| &thread.grants).chain(new).collect();
        let needed: BTreeSet<_> = grants.iter().filter_map(|grants| grants.environment.as_ref()).collect();
        let membership = self.membership.borrow();

        // A project's browser is one context, which only agents on its own node can share.
        let mut projects = grants.iter().map(|grants| grants.project.clone());
        let shared =
            agent.project().or_else(|| projects.find(|it| services.trust.sharing(it) != Sharing::default()));
        let beside = shared.and_then(|project| {
            let peers = self.threads.matching(|thread| thread.grants.project == project);
            let staying_at =
                |agent: &AgentName| membership.host_of(agent).filter(|node| !membership.nodes[node].draining);
            let host = staying_at(&AgentName::of_project(&project));
            host.or_else(|| peers.iter().find_map(|thread| staying_at(&thread.agent)))
        });
        let hosts = membership.placements.values().counts();
        let rank = |&(&id, node): &(&NodeId, &NodeInfo)| {
            let fullness = ((hosts.get(&id).unwrap_or(&0) + 1) << 20).checked_div(node.capacity);
            (fullness.is_none(), Some(id) != beside, fullness, id != self.id())
        };
        let fitting = membership
            .nodes
            .iter()
            .filter(|(_, node)| !node.draining && needed.iter().all(|name| node.goes_by(name)));
        fitting.min_by_key(rank).map(|(id, _)| *id).ok_or_else(|| {
            let names = needed.iter().map(|name| format!(" of the environment {name}")).join(" and");
            let fact = format!("No node{names} takes agents now");
            ErrorCode::Busy.because(format!("{fact} (`tabherd nodes` shows them). Nothing was done."))
        })
    }
}
