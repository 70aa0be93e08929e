//! What a tab depends on, and the messages that it shares with its Thread.

use std::sync::Arc;

use derive_more::Deref;
use tabherd_config::{TabId, ToolError};
use tabherd_providers::uploads::Uploads;

use super::{BrowserKind, LoginOffer, PageTransfer, TabInfo};
use crate::caller::Caller;
use crate::environment::StartupLimiter;
use crate::framework::{Recipient, messages};
use crate::gate::Gates;
use crate::infra::Infra;

/// Shared by all tabs. Reads as its [`Infra`].
#[derive(Deref)]
pub(crate) struct Deps {
    #[deref(forward)]
    infra: Arc<Infra>,
    pub(super) gates: Arc<Gates>,
    pub(super) startup_limiter: StartupLimiter,
}

impl Deps {
    pub fn new(infra: Arc<Infra>, gates: Arc<Gates>) -> Self {
        Self { infra, gates, startup_limiter: StartupLimiter::default() }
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
    /// The thread's, since a popup in which a person signs in closes itself.
    pub login_offer: Arc<LoginOffer>,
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
