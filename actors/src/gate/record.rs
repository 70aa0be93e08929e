//! What is stored of a gate: enough to answer `approval_wait` after a restart, and no text from a page.

use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, GateId, ThreadId};
use tabherd_protocol::{Header, Note, Reply};
use tabherd_providers::store::{Record, Records};

use super::stage::{GateEvent, Outcome, Stage};
use super::{Answer, Decision};

/// Records kept for each thread. An agent asks about its latest few, and the audit log has the rest.
pub(super) const MAX_PER_THREAD: usize = 50;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum GateRecord {
    Open,
    /// Open for a page's request, so the action that caused it has been made.
    OpenRequest,
    /// Open, and stored whole, so that its run can open it again after a restart.
    Stored,
    Running,
    /// It was found `Running` after a restart, which the audit log has been told.
    Interrupted,
    Ran {
        error: Option<ErrorCode>,
        note: Option<String>,
    },
    Refused {
        text: String,
    },
}

impl Record for GateRecord {
    const KIND: &'static str = "gate";
}

impl GateRecord {
    pub fn of(stage: &Stage, note: Option<String>) -> Self {
        match stage {
            Stage::Open => Self::Open,
            Stage::Running(_) => Self::Running,
            Stage::Closed(Outcome::Ran, reply) => Self::Ran { error: reply.code(), note },
            Stage::Closed(_, reply) => Self::Refused { text: reply.to_string() },
        }
    }

    /// What `approval_wait` replies once the gate is no longer in memory.
    pub fn reply(self) -> Reply {
        let interrupted = |stage: Stage| stage.after(GateEvent::Interrupt);
        let ending = |stage: Option<Stage>| {
            Reply::clone(&stage.and_then(|it| it.ending()).expect("an interruption closes every gate").1)
        };
        match self {
            Self::Open | Self::Stored => ending(interrupted(Stage::Open)),
            Self::OpenRequest => ending(interrupted(Stage::Open).map(Stage::with_request_note)),
            Self::Running | Self::Interrupted => {
                ending(interrupted(Stage::Running(Decision::once(Answer::Allow, None))))
            }
            Self::Refused { text } => Reply::parse(&text),
            Self::Ran { error, note } => {
                let rest = "Its reply is no longer kept: look at what it changed.";
                let reply = match error {
                    None => Reply::text(format!("It was allowed and done. {rest}")),
                    // Without its own `approval:` line, that code would send the agent back here.
                    Some(ErrorCode::ApprovalPending) => ErrorCode::OutcomeUnknown
                        .because(format!("It was allowed, and asked again. {rest}"))
                        .into(),
                    Some(code) => {
                        code.because(format!("It was allowed, and ended in this error. {rest}")).into()
                    }
                };
                reply.with(note.map(Note::FromPerson).map(Header::Note))
            }
        }
    }
}

/// A record's key. The number is padded, so that a thread's keys sort by age.
pub(super) fn key(thread: ThreadId, gate: GateId) -> String {
    format!("{thread}/{:020}", gate.0)
}

/// Deletes all but the newest `keep` of a thread's records. A failure is only logged.
pub(super) async fn prune(records: &Records, thread: ThreadId, keep: usize) {
    let pruned = async {
        let keys = records.store().keys(&format!("{}/{thread}/", GateRecord::KIND)).await?;
        let old = &keys[..keys.len().saturating_sub(keep)];
        futures::future::try_join_all(old.iter().map(|key| records.store().delete(key))).await
    };
    if let Err(error) = pruned.await {
        tracing::warn!(%thread, %error, "old gates stay on record");
    }
}
