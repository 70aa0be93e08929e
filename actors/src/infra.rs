//! The infrastructure that actors and tools are built on. It imports no actor, and outlasts their restarts.

use std::any::Any;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tabherd_config::{AgentName, Origin, Scrubber, ToolError};
use tabherd_policy::{Fence, Policy};
use tabherd_providers::audit::Audit;
use tabherd_providers::dns::Dns;
use tabherd_providers::filters::Filters;
use tabherd_providers::models::Models;
use tabherd_providers::outputs::Outputs;
use tabherd_providers::project_files::ProjectFiles;
use tabherd_providers::store::Records;
use tabherd_providers::vault::Vault;

use crate::activity::Activity;
use crate::allowance::Allowances;
use crate::call::CallRouter;
use crate::caller::Caller;
use crate::metrics::Metrics;
use crate::notices::Notices;
use crate::recording::Recordings;
use crate::sealed::Sealed;
use crate::settings::LiveSettings;
use crate::trust::{TrustScope, TrustTable};

pub struct Infra {
    /// The state folder.
    pub home: PathBuf,
    pub address: Address,
    pub settings: Arc<LiveSettings>,
    pub records: Records,
    pub sealed: Sealed,
    pub vault: Vault,
    pub project_files: Arc<ProjectFiles>,
    pub outputs: Outputs,
    pub trust: Arc<TrustTable>,
    pub allowances: Arc<Allowances>,
    pub policies: Policies,
    pub scrubber: Scrubber,
    pub audit: Audit,
    pub notices: Arc<Notices>,
    pub metrics: Arc<Metrics>,
    pub activity: Arc<Activity>,
    pub recordings: Arc<Recordings>,
    pub dns: Dns,
    pub filters: Filters,
    pub models: Arc<Models>,
    pub calls: Arc<CallRouter>,
    pub node: Arc<dyn ClusterNode>,
}

/// What actors need of the cluster that this machine may be in. The defaults are for one on its own.
#[async_trait]
pub trait ClusterNode: Send + Sync {
    /// Whether a node answers there, as seen from this machine.
    fn is_a_node(&self, _: &Origin) -> bool {
        false
    }

    /// Makes a drain wait for a call that starts on this node, while the result is kept. If it is too
    /// late for that this never resolves, since the caller is about to be stopped.
    async fn delay_move(&self, _: &AgentName) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }

    /// Claims a project's browser for this node, since agents on any node may ask for it. Any other
    /// agent's tabs exist only on its own node.
    async fn host_project_browser(&self, _: &AgentName) -> Result<(), ToolError> {
        Ok(())
    }
}

pub(crate) struct Standalone;

impl ClusterNode for Standalone {}

/// The daemon's own address, which no tab may open.
#[derive(Clone)]
pub struct Address {
    pub listen: SocketAddr,
    pub(crate) settings: Arc<LiveSettings>,
    pub(crate) node: Arc<dyn ClusterNode>,
}

impl Address {
    /// The daemon's address as a program on this machine reaches it, without a closing slash.
    pub fn url(&self) -> String {
        match self.listen {
            SocketAddr::V4(any) if any.ip().is_unspecified() => format!("http://127.0.0.1:{}", any.port()),
            SocketAddr::V6(any) if any.ip().is_unspecified() => format!("http://[::1]:{}", any.port()),
            address => format!("http://{address}"),
        }
    }

    /// The daemon's address as people and outside clients reach it, without a closing slash.
    pub fn public_url(&self) -> String {
        self.settings.values().server.public_url.as_ref().map_or_else(|| self.url(), ToString::to_string)
    }

    /// Refuses a name whose `addresses` lead where no grant opens.
    pub fn check_resolved(&self, origin: &Origin, addresses: &[IpAddr]) -> Result<(), ToolError> {
        // Only this machine's own addresses can be bound.
        tabherd_policy::check_addresses(origin, addresses, self.listen, |it| UdpSocket::bind((it, 0)).is_ok())
    }

    pub fn is_own(&self, origin: &Origin) -> bool {
        tabherd_policy::is_own_address(origin, self.listen, &self.settings.values().server)
            || self.node.is_a_node(origin)
    }
}

/// Gathers the inputs of the [`Policy`] for a thread.
#[derive(Clone)]
pub struct Policies {
    pub(crate) address: Address,
    pub(crate) trust: Arc<TrustTable>,
}

impl Policies {
    /// Calls `decide` with the policy that holds for `caller` at this moment.
    pub fn with<T>(&self, caller: &Caller, decide: impl FnOnce(Policy<'_>) -> T) -> T {
        let approved = self.trust.get(&TrustScope::of(caller));
        let own = self.trust.get(&TrustScope::agent(&caller.agent));
        let lists = &caller.fences;
        let inherited = (!lists.is_empty()).then(|| self.trust.get(&TrustScope::inherited(caller)));
        decide(Policy {
            fence: inherited.as_ref().map(|trust| Fence { lists, inherited: &trust.sites }),
            grants: &caller.grants,
            trusted: &approved.sites,
            reads_only: &approved.reads_only,
            signed_in: &own.signed_in,
            follow_links: self.address.settings.values().browser.follow_links,
            daemon: self.address.listen,
            server: &self.address.settings.values().server,
            is_a_node: &|origin| self.address.node.is_a_node(origin),
        })
    }
}
