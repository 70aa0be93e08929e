//! The nodes of a cluster.

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, EnvironmentName, Origin};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub id: String,
    /// It is the one that was asked.
    pub this: bool,
    #[serde(flatten)]
    pub about: NodeInfo,
    pub agents: Vec<AgentName>,
}

/// What a node tells the others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeInfo {
    pub machine: EnvironmentName,
    pub environment: Option<EnvironmentName>,
    /// Its machine and state folder, which are the same from one lease to the next.
    pub home: String,
    pub listen: SocketAddr,
    pub public_url: Option<Origin>,
    pub version: String,
    pub cores: usize,
    /// How many live tabs it has room for. None while its own settings forbid browsing.
    pub capacity: usize,
    /// It takes no agents.
    pub draining: bool,
}

impl NodeInfo {
    pub fn name(&self) -> &EnvironmentName {
        self.environment.as_ref().unwrap_or(&self.machine)
    }

    pub fn goes_by(&self, name: &EnvironmentName) -> bool {
        self.name() == name || self.machine == *name
    }
}
