//! What a tab depends on, and the messages that it shares with its Thread.

use std::path::PathBuf;
use std::sync::Arc;

use tabherd_config::{Scrubber, TabId, ToolError};
use tabherd_providers::audit::Audit;
use tabherd_providers::dns::Dns;
use tabherd_providers::filters::Filters;
use tabherd_providers::outputs::Outputs;
use tabherd_providers::store::Records;
use tabherd_providers::uploads::Uploads;
use tabherd_providers::vault::Vault;

use super::{BrowserKind, PageTransfer, TabInfo};
use crate::activity::Activity;
use crate::allowance::Allowances;
use crate::caller::Caller;
use crate::environment::StartupLimiter;
use crate::framework::{Recipient, messages};
use crate::gate::Gates;
use crate::infra::{Infra, Policies};
use crate::metrics::Metrics;
use crate::recording::Recordings;
use crate::sealed::Sealed;
use crate::settings::LiveSettings;
use crate::trust::TrustTable;

/// Shared by all tabs.
pub(crate) struct Deps {
    pub(super) home: PathBuf,
    pub(super) settings: Arc<LiveSettings>,
    pub(super) records: Records,
    pub(super) sealed: Sealed,
    pub(super) vault: Vault,
    pub(super) outputs: Outputs,
    pub(super) trust: Arc<TrustTable>,
    pub(super) policies: Policies,
    pub(super) scrubber: Scrubber,
    pub(super) audit: Audit,
    pub(super) allowances: Arc<Allowances>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) activity: Arc<Activity>,
    pub(super) recordings: Arc<Recordings>,
    pub(super) dns: Dns,
    pub(super) filters: Filters,
    pub(super) gates: Arc<Gates>,
    pub(super) startup_limiter: StartupLimiter,
}

impl Deps {
    pub fn new(infra: &Infra, gates: Arc<Gates>) -> Self {
        Self {
            home: infra.home.clone(),
            settings: infra.settings.clone(),
            records: infra.records.clone(),
            sealed: infra.sealed.clone(),
            vault: infra.vault.clone(),
            outputs: infra.outputs.clone(),
            trust: infra.trust.clone(),
            policies: infra.policies.clone(),
            scrubber: infra.scrubber.clone(),
            audit: infra.audit.clone(),
            allowances: infra.allowances.clone(),
            metrics: infra.metrics.clone(),
            activity: infra.activity.clone(),
            recordings: infra.recordings.clone(),
            dns: infra.dns.clone(),
            filters: infra.filters.clone(),
            gates,
            startup_limiter: StartupLimiter::default(),
        }
    }

    /// The files that `caller` may offer to a page.
    pub(super) fn uploads(&self, caller: &Caller) -> Uploads {
        let granted = caller.grants.folders.clone();
        Uploads { granted, outputs: self.outputs.folder(caller.id), home: self.home.clone() }
    }
}

/// A tab's Thread, as the tab knows it.
pub(crate) struct Parent {
    pub adopt_popup: Recipient<AdoptPopup>,
    pub tell_agent: Recipient<TellAgent>,
}

/// Gives a popup a tab, which does not become the current one. `None` if there is no room.
pub(crate) struct AdoptPopup(pub PageTransfer, pub BrowserKind);

/// A note for the agent's next reply, whichever tab that is about.
pub(crate) struct TellAgent(pub String);

/// Asks a Thread for its tabs.
pub struct ListTabs;

messages! {
    AdoptPopup => Result<Option<TabId>, ToolError>,
    TellAgent => (),
    ListTabs => Result<Vec<TabInfo>, ToolError>,
}
