//! What is no actor and sits above them: the task board, the desktop and the cluster. [`Services`]
//! puts these together with the infrastructure and the registries, for the dispatcher and the operator's API.

pub mod approvals;
pub mod board;
pub mod cluster;
pub mod desktop;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use derive_more::Deref;
use tabherd_config::{ProjectName, Scrubber, Settings};
use tabherd_providers::audit::Audit;
use tabherd_providers::database::Connections;
use tabherd_providers::dns::Dns;
use tabherd_providers::filters::Filters;
use tabherd_providers::http::Collection;
use tabherd_providers::models::Models;
use tabherd_providers::outputs::{Limits, Outputs};
use tabherd_providers::project_files::{LocalBackend, ProjectFiles};
use tabherd_providers::seal::{Seal, SystemKeyStore};
use tabherd_providers::store::{Records, Sequence, Store};
use tabherd_providers::vault::Vault;

use self::board::BoardFile;
use self::cluster::Cluster;
use self::desktop::DesktopState;
use crate::allowance::Allowances;
use crate::caller::{Caller, ThreadTable};
use crate::gate::Gates;
use crate::infra::{Address, ClusterNode, Infra, Policies, Standalone};
use crate::notices::Notices;
use crate::run::Runs;
use crate::sealed::Sealed;
use crate::settings::LiveSettings;
use crate::thread::{ThreadActors, ThreadCleanup};
use crate::trust::TrustTable;

/// Reads as its [`Infra`]. Nothing here is lost when an actor restarts, and no actor names it.
#[derive(Deref)]
pub struct Services {
    #[deref(forward)]
    pub(crate) infra: Arc<Infra>,
    /// The threads that this machine hosts.
    pub threads: Arc<ThreadTable>,
    pub thread_actors: Arc<ThreadActors>,
    pub gates: Arc<Gates>,
    pub runs: Arc<Runs>,
    pub(crate) tab_ids: Arc<Sequence>,
    desktop: DesktopState,
    /// `None` for a machine on its own.
    pub cluster: Option<Arc<Cluster>>,
}

impl Services {
    pub fn new(home: PathBuf, listen: SocketAddr, store: Arc<dyn Store>, scrubber: Scrubber) -> Arc<Self> {
        Self::assemble(infra(home, listen, store, scrubber, None), None)
    }

    pub fn in_cluster(
        home: PathBuf,
        listen: SocketAddr,
        cluster: Arc<Cluster>,
        scrubber: Scrubber,
    ) -> Arc<Self> {
        let infra = infra(home, listen, cluster.member.store.clone(), scrubber, Some(&cluster));
        Self::assemble(infra, Some(cluster))
    }

    fn assemble(infra: Infra, cluster: Option<Arc<Cluster>>) -> Arc<Self> {
        let (threads, thread_actors) = <(Arc<ThreadTable>, Arc<ThreadActors>)>::default();
        let table = threads.clone();
        let outputs = infra.outputs.naming_agents(move |thread| Some(table.find(thread)?.agent.clone()));
        let tables: Vec<_> = cluster.iter().map(|it| it.threads.clone()).chain([threads.clone()]).collect();
        let outputs = outputs.sparing(move |thread| {
            tables.iter().filter_map(|table| table.find(thread)).any(|it| it.schedule.is_some())
        });
        let infra = Arc::new(Infra { outputs, ..infra });
        let gates = Arc::new(Gates::new(&infra, threads.clone(), thread_actors.clone()));
        let runs = Arc::new(Runs::new(&infra, threads.clone(), gates.clone(), &thread_actors));
        gates.connect(Arc::<Runs>::downgrade(&runs));
        let tab_ids = Arc::new(Sequence::new(infra.records.store().clone(), "tab"));
        let desktop = DesktopState::default();
        Arc::new(Self { infra, threads, thread_actors, gates, runs, tab_ids, desktop, cluster })
    }

    /// Every node's threads. Only those in [`Self::threads`] have an actor.
    pub fn all_threads(&self) -> &ThreadTable {
        self.cluster.as_ref().map_or(&self.threads, |cluster| &cluster.threads)
    }

    /// Whether this is a node that has lost its lease, and may do nothing.
    pub fn has_lost_lease(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| !cluster.lease().holds())
    }

    /// Resolves once [`Self::has_lost_lease`]. Put it first in a biased `select!`, so that no other branch acts after that.
    pub async fn lease_lost(&self) {
        match &self.cluster {
            Some(cluster) => cluster.lease().lost().await,
            None => std::future::pending().await,
        }
    }

    pub fn board<'a>(&'a self, project: &'a ProjectName) -> BoardFile<'a> {
        BoardFile { services: self, project }
    }

    pub fn connections<'a>(&'a self, project: &'a ProjectName) -> Connections<'a> {
        let (files, time_limit) = (&self.project_files, self.settings.values().database.timeout);
        Connections {
            project,
            files,
            vault: &self.vault,
            scrubber: &self.scrubber,
            home: &self.home,
            machine: self.cluster.as_ref().map(|cluster| cluster.about().machine),
            time_limit,
        }
    }

    /// A project's saved HTTP requests and their environments.
    pub fn requests<'a>(&'a self, project: &'a ProjectName) -> Collection<'a> {
        Collection { project, files: &self.project_files, vault: &self.vault }
    }
}

#[async_trait]
impl ThreadCleanup for Services {
    async fn thread_ended(&self, thread: &Caller) {
        board::forget(self, thread).await;
    }
}

fn infra(
    home: PathBuf,
    listen: SocketAddr,
    store: Arc<dyn Store>,
    scrubber: Scrubber,
    cluster: Option<&Arc<Cluster>>,
) -> Infra {
    let (records, seal) = (Records::new(store.clone()), Seal::new(&home, Arc::new(SystemKeyStore)));
    let (seal, node): (_, Arc<dyn ClusterNode>) = match cluster {
        Some(cluster) => (seal.with_key(cluster.seal.clone()), cluster.clone()),
        None => (seal, Arc::new(Standalone)),
    };
    let trust = Arc::new(TrustTable::new(records.clone(), cluster.is_some()));
    let settings = Arc::new(LiveSettings::load(home.join(Settings::FILE_NAME)));
    tabherd_providers::child::protect_secrets(&settings.values(), &scrubber);
    let address = Address { listen, settings: settings.clone(), node: node.clone() };
    let audit = Audit::sharing(home.join("audit"), scrubber.clone(), cluster.map(|it| it.audit.clone()));
    let allowances = Allowances::new(records.clone(), scrubber.clone(), audit.clone(), cluster.is_some());
    let sealed = Sealed { store, seal: seal.clone() };
    Infra {
        notices: Arc::new(Notices::new(
            settings.clone(),
            sealed.clone(),
            scrubber.clone(),
            cluster.is_some(),
        )),
        allowances: Arc::new(allowances),
        vault: Vault::new(records.clone(), seal, scrubber.clone()),
        sealed,
        project_files: Arc::new(ProjectFiles::new(match cluster {
            Some(cluster) => cluster.member.store.clone(),
            None => Arc::new(LocalBackend::new(&home)),
        })),
        outputs: Outputs::new(home.join("outputs"), Limits::DEFAULT, scrubber.clone())
            .sharing(cluster.map(|it| it.evidence.clone())),
        policies: Policies { address: address.clone(), trust: trust.clone() },
        audit,
        metrics: Arc::default(),
        activity: Arc::default(),
        recordings: Arc::default(),
        dns: Dns::system(),
        filters: Filters::new(home.join("filters")),
        models: Arc::new(Models::new(scrubber.clone())),
        calls: Arc::default(),
        home,
        address,
        settings,
        records,
        trust,
        scrubber,
        node,
    }
}
