//! What is stored of a gate: enough to answer `approval_wait` after a restart, and no text from a page.

use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, GateId, ThreadId};
use tabherd_protocol::{Header, Note, Reply};
use tabherd_providers::store::{Record, Records, StoreError};

use super::stage::{Answer, Command, Decision, Outcome, Stage};

/// An agent asks about its latest few. The audit log has the rest.
pub(super) const KEPT_FOR_A_THREAD: usize = 50;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stored {
    Open,
    /// For a request of the page's, whose action has been made.
    OpenRequest,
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

impl Record for Stored {
    const KIND: &'static str = "gate";
}

impl Stored {
    pub fn of(stage: &Stage, note: Option<String>) -> Self {
        match stage {
            Stage::Open => Self::Open,
            Stage::Running(_) => Self::Running,
            Stage::Closed(Outcome::Ran, reply) => Self::Ran { error: reply.code(), note },
            Stage::Closed(_, reply) => Self::Refused { text: reply.to_string() },
        }
    }

    /// For a gate whose actor is gone.
    pub fn reply(self) -> Reply {
        let interrupted = |stage: Stage| stage.after(Command::Interrupt);
        let ending = |stage| match stage {
            Some(Stage::Closed(_, reply)) => Reply::clone(&reply),
            _ => unreachable!("an interruption closes every gate"),
        };
        match self {
            Self::Open => ending(interrupted(Stage::Open)),
            Self::OpenRequest => ending(interrupted(Stage::Open).map(Stage::of_a_request)),
            Self::Running | Self::Interrupted => {
                ending(interrupted(Stage::Running(Decision { answer: Answer::Allow, note: None })))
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

/// Padded, so that a thread's keys sort by age.
pub(super) fn id(thread: ThreadId, gate: GateId) -> String {
    format!("{thread}/{:020}", gate.0)
}

/// Deletes all but the newest `keep` of a thread's records.
pub(super) async fn prune(records: &Records, thread: ThreadId, keep: usize) -> Result<(), StoreError> {
    let keys = records.store().keys(&format!("{}/{thread}/", Stored::KIND)).await?;
    let old = &keys[..keys.len().saturating_sub(keep)];
    futures::future::try_join_all(old.iter().map(|key| records.store().delete(key))).await.map(drop)
}
