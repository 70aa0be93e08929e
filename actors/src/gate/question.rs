//! Gates for tools that have no tab to hold their call. Such a gate stays open by itself, until it
//! is answered, times out, or its thread or its capability's switch ends it.

use std::any::Any;
use std::sync::Arc;

use tabherd_config::{Capability, ToolError};
use tabherd_protocol::api::approvals::GateKind;

use super::{Gates, NewGate, open_for, pending};
use crate::caller::Caller;
use crate::{Call, Held};

/// What a person is asked. The text may come from anyone: it is scrubbed and made one line.
pub struct Question {
    /// Switching it off withdraws the gate.
    pub capability: Capability,
    pub kind: GateKind,
    /// Where it would happen: an address, a database, an app.
    pub url: String,
    /// What would be done, such as `write to the database "shop"`.
    pub deed: String,
    /// Names and values, shown after the deed.
    pub values: Vec<[String; 2]>,
}

impl Question {
    /// The most that is shown of the deed and its values together. A tool that a cut would make
    /// misleading refuses to ask about more.
    pub const LONGEST: usize = 32 << 10;
}

/// Opens a gate and gives the error to reply with. On a yes `call` is made again, once, with `held`
/// in its [`Approval`](crate::Approval).
///
/// A call that is repeated while its gate is open gets that same gate, so that an impatient agent
/// does not have one thing allowed twice.
pub async fn ask(
    gates: &Arc<Gates>,
    caller: &Caller,
    call: &Call,
    question: Question,
    held: impl Any + Send + Sync,
) -> ToolError {
    let Question { capability, kind, url, deed, values } = question;
    let (subject, summary) = (deed.clone(), summary(deed, &values));
    let fingerprint = gates.fingerprint((&call.tool, &call.arguments, &url, &summary));
    if let Some(twin) = gates.twin(caller.id, fingerprint) {
        return pending(gates, &twin);
    }
    let call = call.clone();
    let new =
        NewGate { kind, url, tab: None, subject, summary, values, picture: None, reads_only: None, call };
    let asker = Asker { capability, fingerprint, held: Held(Arc::new(held)) };
    match open_for(gates, caller, new, Some(asker)).await {
        Ok(gate) => pending(gates, &gate),
        Err(error) => error,
    }
}

/// In the form from which the console takes the values out again.
pub(crate) fn summary(deed: String, values: &[[String; 2]]) -> String {
    let listed = values.iter().map(|pair| pair.join(" = ")).collect::<Vec<_>>().join(", ");
    if values.is_empty() { deed } else { format!("{deed} with {listed}") }
}

pub(super) struct Asker {
    pub capability: Capability,
    /// Of the call and of what is shown.
    pub fingerprint: u64,
    pub held: Held,
}
