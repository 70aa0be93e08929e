//! What the Supervisor takes. It also takes what the actors below it declare:
//! `FindProfile`, `NewChild` and `Revoke`.

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use tabherd_config::AgentName;
use tabherd_protocol::api::threads::NewThread;

use crate::caller::{Caller, ThreadError};
use crate::framework::{Handle, messages};
use crate::settings::SettingsActor;

pub(crate) struct FindSettings;

pub(crate) struct CreateThread {
    pub new: NewThread,
    /// In a cluster, from the node that was asked and has checked the request.
    pub placed: Option<Placed>,
}

/// Ends a thread that another node has revoked. Its token is refused already.
pub(crate) struct RevokedElsewhere(pub Caller);

/// Starts those of some threads that are not here yet. They are picked in the handler, so
/// that no revocation can come between.
pub(crate) struct Adopt(pub Box<dyn FnOnce() -> Vec<Caller> + Send>);

/// What the node that was asked for a thread tells the one that is to host it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Placed {
    /// Made up, if none was named.
    pub agent: AgentName,
    /// The `NodeInfo::home` of the node that was asked, where a holder's file is.
    pub asked_at: String,
}

messages! {
    FindSettings => Handle<SettingsActor>,
    CreateThread => Result<(Caller, SecretString), ThreadError>,
    RevokedElsewhere => (),
    Adopt => (),
}
