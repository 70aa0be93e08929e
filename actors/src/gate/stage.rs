//! A gate's life as a pure state machine. It leaves `Open` once, so of a yes and a withdrawal that
//! race, one wins.

use std::sync::Arc;

use tabherd_config::{ErrorCode, ErrorDetail, GateId, ToolError};
use tabherd_protocol::{Header, Note, Reply};

use super::{Answer, Decider, Decision};

/// How a gate closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It was allowed, and the held call is over, however that went.
    Ran,
    Denied,
    TimedOut,
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Stage {
    Open,
    /// Allowed. The held call is on its way.
    Running(Decision),
    Closed(Outcome, Arc<Reply>),
}

#[derive(Debug, Clone)]
pub(crate) enum GateEvent {
    Decide(Decision, Decider),
    TimeOut,
    /// The reason completes "The request was withdrawn, since …".
    Withdraw(&'static str),
    Finish(Reply),
    /// Its actor, or the whole daemon, is gone.
    Interrupt,
}

impl Stage {
    /// The next stage, or `None` if the event comes too late to change anything.
    pub fn after(&self, event: GateEvent) -> Option<Self> {
        let refused =
            |outcome, text: String| Self::Closed(outcome, Arc::new(ErrorCode::Denied.because(text).into()));
        Some(match (self, event) {
            (Self::Open, GateEvent::Decide(Decision { answer: Answer::Deny, note, .. }, _)) => {
                let no = ErrorCode::Denied
                    .because("The person said no, so it was not done. Do not try it another way.")
                    .with(ErrorDetail::PersonSaidNo);
                Self::Closed(
                    Outcome::Denied,
                    Arc::new(Reply::from(no).with(note.map(Note::FromPerson).map(Header::Note))),
                )
            }
            (Self::Open, GateEvent::Decide(decision, _)) => Self::Running(decision),
            (Self::Open, GateEvent::TimeOut) => refused(
                Outcome::TimedOut,
                "No one answered in time, so it was not done. Ask again only if it is still needed."
                    .to_owned(),
            ),
            (Self::Open, GateEvent::Withdraw(reason)) => refused(
                Outcome::Withdrawn,
                format!(
                    "The request was withdrawn, since {reason}. It was not done. Repeat the call to ask again."
                ),
            ),
            (Self::Open, GateEvent::Interrupt) => {
                return self.after(GateEvent::Withdraw("Tabherd restarted"));
            }
            (Self::Running(_), GateEvent::Finish(reply)) => Self::Closed(Outcome::Ran, Arc::new(reply)),
            (Self::Running(_), GateEvent::Interrupt) => {
                let text = "It was allowed, but Tabherd restarted while doing it. It is not done again: check \
                            whether it took effect.";
                Self::Closed(Outcome::Ran, Arc::new(ErrorCode::OutcomeUnknown.because(text).into()))
            }
            _ => return None,
        })
    }

    /// Adds to the refusal of a page's request that the action which caused it was not undone.
    pub fn with_request_note(self) -> Self {
        match self {
            Self::Closed(outcome, reply) if outcome != Outcome::Ran => {
                let note = "only the page's request was stopped. The action before it was made, and may have \
                            had other effects: take a snapshot";
                Self::Closed(outcome, Arc::new(Reply::clone(&reply).with([Header::note(note)])))
            }
            stage => stage,
        }
    }

    /// How it closed, and what `approval_wait` replies. `None` while it is open or its call runs.
    pub fn ending(&self) -> Option<(Outcome, Arc<Reply>)> {
        match self {
            Self::Closed(outcome, reply) => Some((*outcome, reply.clone())),
            _ => None,
        }
    }

    /// Refuses an answer that comes too late, and says why.
    pub fn check_open(&self, id: GateId) -> Result<(), ToolError> {
        let fate = match self {
            Self::Open => return Ok(()),
            Self::Running(_) | Self::Closed(Outcome::Ran, _) => "has already been allowed",
            Self::Closed(Outcome::Denied, _) => "has already been denied",
            Self::Closed(Outcome::TimedOut, _) => "has timed out",
            Self::Closed(Outcome::Withdrawn, _) => "was withdrawn",
        };
        Err(ErrorCode::NotFound.because(format!("{id} {fate}, and takes no answer")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_any_order_a_call_runs_at_most_once_and_only_on_a_first_yes() {
        let decide = |answer| GateEvent::Decide(Decision::once(answer, None), Decider::Operator);
        let commands = [
            decide(Answer::Allow),
            decide(Answer::Deny),
            GateEvent::TimeOut,
            GateEvent::Withdraw("of a test"),
            GateEvent::Interrupt,
            GateEvent::Finish(Reply::text("done")),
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
