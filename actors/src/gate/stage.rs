//! A gate's life as a pure state machine. It leaves `Open` once, so of a yes and a withdrawal that
//! race, one wins.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{ErrorCode, ErrorDetail};
use tabherd_protocol::{Header, Note, Reply};

/// How a gate closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It was allowed, and the held call is over, however that went.
    Ran,
    Denied,
    TimedOut,
    Withdrawn,
}

/// A person's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub answer: Answer,
    /// Is passed on to the agent.
    #[serde(default)]
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// Allows a held request, and vouches that its address only reads.
    ReadsOnly,
    Deny,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Stage {
    Open,
    /// Allowed. The held call is on its way.
    Running(Decision),
    Closed(Outcome, Arc<Reply>),
}

#[derive(Debug, Clone)]
pub(super) enum Command {
    Decide(Decision),
    TimeOut,
    /// With the reason, as a clause.
    Withdraw(&'static str),
    Finish(Reply),
    /// Its actor, or the whole daemon, is gone.
    Interrupt,
}

impl Stage {
    /// `None` if the command comes too late to change anything.
    pub fn after(&self, command: Command) -> Option<Self> {
        let refused =
            |outcome, text: String| Self::Closed(outcome, Arc::new(ErrorCode::Denied.because(text).into()));
        Some(match (self, command) {
            (Self::Open, Command::Decide(Decision { answer: Answer::Deny, note })) => {
                let no = ErrorCode::Denied
                    .because("The person said no, so it was not done. Do not try it another way.")
                    .with(ErrorDetail::PersonSaidNo);
                Self::Closed(
                    Outcome::Denied,
                    Arc::new(Reply::from(no).with(note.map(Note::FromPerson).map(Header::Note))),
                )
            }
            (Self::Open, Command::Decide(decision)) => Self::Running(decision),
            (Self::Open, Command::TimeOut) => refused(
                Outcome::TimedOut,
                "No one answered in time, so it was not done. Ask again only if it is still needed."
                    .to_owned(),
            ),
            (Self::Open, Command::Withdraw(reason)) => refused(
                Outcome::Withdrawn,
                format!(
                    "The request was withdrawn, since {reason}. It was not done. Repeat the call to ask again."
                ),
            ),
            (Self::Open, Command::Interrupt) => return self.after(Command::Withdraw("Tabherd restarted")),
            (Self::Running(_), Command::Finish(reply)) => Self::Closed(Outcome::Ran, Arc::new(reply)),
            (Self::Running(_), Command::Interrupt) => {
                let text = "It was allowed, but Tabherd restarted while doing it. It is not done again: check \
                            whether it took effect.";
                Self::Closed(Outcome::Ran, Arc::new(ErrorCode::OutcomeUnknown.because(text).into()))
            }
            _ => return None,
        })
    }

    /// A held request comes after its action, which a refusal does not undo.
    pub fn of_a_request(self) -> Self {
        match self {
            Self::Closed(outcome, reply) if outcome != Outcome::Ran => {
                let note = "only the page's request was stopped. The action before it was made, and may have \
                            had other effects: take a snapshot";
                Self::Closed(outcome, Arc::new(Reply::clone(&reply).with([Header::note(note)])))
            }
            stage => stage,
        }
    }

    /// What the audit log and the metrics call the step into this stage. The held call has its own record.
    pub fn verdict(&self) -> Option<&'static str> {
        match self {
            Self::Open => Some("opened"),
            Self::Running(Decision { answer: Answer::ReadsOnly, .. }) => Some("allowed_as_read"),
            Self::Running(_) => Some("allowed"),
            Self::Closed(Outcome::Ran, _) => None,
            Self::Closed(Outcome::Denied, _) => Some("denied"),
            Self::Closed(Outcome::TimedOut, _) => Some("timed_out"),
            Self::Closed(Outcome::Withdrawn, _) => Some("withdrawn"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_any_order_a_call_runs_at_most_once_and_only_on_a_first_yes() {
        let decide = |answer| Command::Decide(Decision { answer, note: None });
        let commands = [
            decide(Answer::Allow),
            decide(Answer::Deny),
            Command::TimeOut,
            Command::Withdraw("of a test"),
            Command::Interrupt,
            Command::Finish(Reply::text("done")),
        ];
        for number in 0..6usize.pow(4) {
            let order = [1, 6, 36, 216].map(|place| number / place % 6);
            let (mut stage, mut runs) = (Stage::Open, 0);
            for at in order {
                let Some(next) = stage.after(commands[at].clone()) else { continue };
                assert!(!matches!(stage, Stage::Closed(..)) && next != Stage::Open, "{order:?}");
                runs += usize::from(matches!(next, Stage::Running(_)));
                stage = next;
            }
            let first = order.into_iter().find(|&at| at != 5);
            assert_eq!(runs, usize::from(first == Some(0)), "{order:?}");
        }
    }
}
