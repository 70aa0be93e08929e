//! Finds the node that hosts an agent, and retries with backoff while the agent is moving.

use std::sync::Arc;
use std::time::Duration;

use tabherd_actors::Services;
use tabherd_actors::services::cluster::{Cluster, HostedAgent, NodeId};
use tabherd_config::{AgentName, ErrorCode, Grants, ToolError};
use tokio::time::{Instant, sleep};

/// How long to retry: longer than a dead node's lease lasts, and than a drain waits for calls.
const LOCATE_TIMEOUT: Duration = Duration::from_secs(25);
const MIN_BACKOFF: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_millis(200);

pub enum Host {
    Here(Arc<HostedAgent>),
    There(NodeId),
}

pub struct HostLocator<'a> {
    services: &'a Services,
    cluster: &'a Cluster,
    agent: &'a AgentName,
    /// The grants of a thread that the agent is about to get.
    pub grants: Option<&'a Grants>,
    started: Instant,
    pause: Duration,
}

impl<'a> HostLocator<'a> {
    pub fn new(services: &'a Services, cluster: &'a Cluster, agent: &'a AgentName) -> Self {
        Self { services, cluster, agent, grants: None, started: Instant::now(), pause: Duration::ZERO }
    }

    /// Gives the agent's host. Call it again if that answer turns out to be wrong.
    pub async fn next(&mut self) -> Result<Host, ToolError> {
        while self.started.elapsed() < LOCATE_TIMEOUT && self.cluster.lease().holds() {
            if !self.pause.is_zero() {
                sleep(self.pause).await;
            }
            self.pause = (self.pause * 2).clamp(MIN_BACKOFF, MAX_BACKOFF);
            match self.cluster.host_of(self.services, self.agent, self.grants).await {
                Ok(node) if node != self.cluster.id() => return Ok(Host::There(node)),
                Ok(_) => {
                    if let Some(hosted) = self.cluster.hold_agent(self.agent).await {
                        return Ok(Host::Here(hosted));
                    }
                }
                Err(_) if self.services.has_lost_lease() => break,
                Err(error) => return Err(error),
            }
        }
        let fact = format!("The node of {} cannot be reached from this one", self.agent);
        Err(ErrorCode::Busy.because(format!("{fact}. Nothing was done. Retry in a few seconds.")))
    }
}
