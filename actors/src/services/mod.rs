//! What all actors and tools share. Nothing here is lost when an actor restarts.

pub mod board;
pub mod cluster;
pub mod desktop;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use tabherd_config::{ErrorCode, Origin, ProjectName, Scrubber, Settings};
use tabherd_protocol::Reply;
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
use tabherd_providers::uploads::Uploads;
use tabherd_providers::vault::Vault;

use crate::activity::Activity;
use crate::environment::StartupLimiter;
use crate::gate::Gates;
use crate::metrics::Metrics;
use crate::policy::{Fence, Policy};
use crate::profile::{TrustScope, TrustTable};
use crate::recording::Recordings;
use crate::run::Runs;
use crate::services::cluster::Cluster;
use crate::services::desktop::Computer;
use crate::settings::LiveSettings;
use crate::supervisor::ThreadTable;
use crate::thread::Caller;
use crate::{Call, CallPath, Offer};

pub struct Services {
    /// The state folder.
    pub home: PathBuf,
    /// Where the daemon itself listens, which no tab may open.
    pub listen: SocketAddr,
    pub records: Records,
    pub settings: LiveSettings,
    pub scrubber: Scrubber,
    pub metrics: Metrics,
    pub activity: Activity,
    /// Those that this machine hosts.
    pub threads: ThreadTable,
    /// `None` for a machine on its own.
    pub cluster: Option<Arc<Cluster>>,
    pub gates: Gates,
    pub computer: Computer,
    pub runs: Runs,
    pub models: Models,
    pub recordings: Recordings,
    pub audit: Audit,
    pub seal: Seal,
    pub vault: Vault,
    pub trust: TrustTable,
    pub dns: Dns,
    pub outputs: Outputs,
    pub filters: Filters,
    pub project_files: ProjectFiles,
    pub startup_limiter: StartupLimiter,
    pub thread_ids: Sequence,
    pub tab_ids: Sequence,
    pub gate_ids: Sequence,
    pub run_ids: Sequence,
    /// Weak, since the path holds these services.
    path: OnceLock<Weak<dyn CallPath>>,
}

impl Services {
    pub fn new(home: PathBuf, listen: SocketAddr, store: Arc<dyn Store>, scrubber: Scrubber) -> Arc<Self> {
        Self::assemble(home, listen, store, scrubber, None)
    }

    pub fn in_cluster(
        home: PathBuf,
        listen: SocketAddr,
        cluster: Arc<Cluster>,
        scrubber: Scrubber,
    ) -> Arc<Self> {
        Self::assemble(home, listen, cluster.member.store.clone(), scrubber, Some(cluster))
    }

    fn assemble(
        home: PathBuf,
        listen: SocketAddr,
        store: Arc<dyn Store>,
        scrubber: Scrubber,
        cluster: Option<Arc<Cluster>>,
    ) -> Arc<Self> {
        let records = Records::new(store.clone());
        let mut seal = Seal::new(&home, Arc::new(SystemKeyStore));
        if let Some(cluster) = &cluster {
            seal = seal.with_key(cluster.seal.clone());
        }
        let settings = LiveSettings::load(home.join(Settings::FILE_NAME));
        tabherd_providers::child::protect_secrets(&settings.values(), &scrubber);
        Arc::new(Self {
            gates: Gates::default(),
            computer: Computer::default(),
            runs: Runs::default(),
            models: Models::new(scrubber.clone()),
            recordings: Recordings::default(),
            audit: Audit::sharing(
                home.join("audit"),
                scrubber.clone(),
                cluster.as_ref().map(|it| it.audit.clone()),
            ),
            vault: Vault::new(records.clone(), seal.clone(), scrubber.clone()),
            seal,
            trust: if cluster.is_some() {
                TrustTable::followed(records.clone())
            } else {
                TrustTable::new(records.clone())
            },
            dns: Dns::system(),
            outputs: Outputs::new(home.join("outputs"), Limits::DEFAULT, scrubber.clone())
                .sharing(cluster.as_ref().map(|it| it.evidence.clone())),
            filters: Filters::new(home.join("filters")),
            project_files: ProjectFiles::new(match &cluster {
                Some(cluster) => cluster.member.store.clone(),
                None => Arc::new(LocalBackend::new(&home)),
            }),
            settings,
            startup_limiter: StartupLimiter::default(),
            home,
            listen,
            scrubber,
            metrics: Metrics::default(),
            activity: Activity::default(),
            threads: ThreadTable::default(),
            thread_ids: Sequence::new(store.clone(), "thread"),
            tab_ids: Sequence::new(store.clone(), "tab"),
            run_ids: Sequence::new(store.clone(), "run"),
            gate_ids: Sequence::new(store, "gate"),
            records,
            cluster,
            path: OnceLock::new(),
        })
    }

    /// Every node's threads. Only those in [`Self::threads`] have an actor.
    pub fn all_threads(&self) -> &ThreadTable {
        self.cluster.as_ref().map_or(&self.threads, |cluster| &cluster.threads)
    }

    /// Whether this is a node that has lost its lease, and may do nothing.
    pub fn is_cut_off(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| !cluster.lease().holds())
    }

    /// Resolves, ahead of whatever it is selected before, once [`Self::is_cut_off`].
    pub async fn cut_off(&self) {
        match &self.cluster {
            Some(cluster) => cluster.lease().lost().await,
            None => std::future::pending().await,
        }
    }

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

    pub fn is_own_address(&self, origin: &Origin) -> bool {
        crate::policy::is_own_address(origin, self.listen, &self.settings.values().server)
            || self.is_a_node(origin)
    }

    fn is_a_node(&self, origin: &Origin) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.is_a_node(origin))
    }

    /// Judges with what holds for `caller` at this moment.
    pub fn with_policy<T>(&self, caller: &Caller, judge: impl FnOnce(Policy<'_>) -> T) -> T {
        let settings = self.settings.values();
        let yeses = self.trust.get(&TrustScope::of(caller));
        let own = self.trust.get(&TrustScope::agent(&caller.agent));
        let lists = &caller.fences;
        let inherited = (!lists.is_empty()).then(|| self.trust.get(&TrustScope::inherited(caller)));
        judge(Policy {
            fence: inherited.as_ref().map(|trust| Fence { lists, inherited: &trust.sites }),
            grants: &caller.grants,
            trusted: &yeses.sites,
            reads_only: &yeses.reads_only,
            signed_in: &own.signed_in,
            follow_links: settings.browser.follow_links,
            daemon: self.listen,
            server: &settings.server,
            is_a_node: &|origin| self.is_a_node(origin),
        })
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

    /// The files that `caller` may offer to a page.
    pub fn uploads(&self, caller: &Caller) -> Uploads {
        let granted = caller.grants.folders.clone();
        Uploads { granted, outputs: self.outputs.folder(caller.id), home: self.home.clone() }
    }

    /// Names the path that [`Services::call`] takes. The first one named stays.
    pub fn route_calls(&self, path: Weak<dyn CallPath>) {
        self.path.get_or_init(|| path);
    }

    pub(crate) fn offer(&self, caller: &Caller) -> Offer {
        self.path.get().and_then(Weak::upgrade).map(|path| path.offer(caller)).unwrap_or_default()
    }

    /// Makes a call as `caller`, with every check that a client's call gets.
    pub async fn call(&self, caller: &Caller, call: Call) -> Reply {
        match self.path.get().and_then(Weak::upgrade) {
            Some(path) => path.call(caller, call).await,
            None => ErrorCode::Busy.because("Tabherd is stopping. Nothing was done.").into(),
        }
    }
}
