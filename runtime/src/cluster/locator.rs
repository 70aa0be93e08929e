//! Looking for an agent's node, again and again while the agent is on its way to another.

use std::sync::Arc;
use std::time::Duration;

use tabherd_actors::Services;
use tabherd_actors::services::cluster::{Cluster, HostedAgent, NodeId};
use tabherd_config::{AgentName, ErrorCode, Grants, ToolError};
use tokio::time::{Instant, sleep};

/// Longer than a dead node's lease lasts, and than a drain waits for calls.
const LONGEST_SEARCH: Duration = Duration::from_secs(25);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub enum Host {
    Here(Arc<HostedAgent>),
    There(NodeId),
}

pub struct Search<'a> {
    services: &'a Services,
    cluster: &'a Cluster,
    agent: &'a AgentName,
    /// Of a thread that it is about to get.
    pub grants: Option<&'a Grants>,
    started: Instant,
    pause: Duration,
}

impl<'a> Search<'a> {
    pub fn new(services: &'a Services, cluster: &'a Cluster, agent: &'a AgentName) -> Self {
        Self { services, cluster, agent, grants: None, started: Instant::now(), pause: Duration::ZERO }
    }

    /// Ask again if the last answer turned out to be wrong.
    pub async fn next(&mut self) -> Result<Host, ToolError> {
        while self.started.elapsed() < LONGEST_SEARCH && self.cluster.lease().holds() {
            if !self.pause.is_zero() {
                sleep(self.pause).await;
            }
            self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            match self.cluster.host_of(self.services, self.agent, self.grants).await {
                Ok(node) if node != self.cluster.id() => return Ok(Host::There(node)),
                Ok(_) => {
                    if let Some(stay) = self.cluster.hold_agent(self.agent).await {
                        return Ok(Host::Here(stay));
                    }
                }
                Err(_) if self.services.is_cut_off() => break,
                Err(error) => return Err(error),
            }
        }
        let fact = format!("The node of {} cannot be reached from this one", self.agent);
        Err(ErrorCode::Busy.because(format!("{fact}. Nothing was done. Retry in a few seconds.")))
    }
}
