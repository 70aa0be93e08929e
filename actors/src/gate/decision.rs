//! A person's answer to a gate.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{GateId, Scrubber, ThreadId, ToolError, invalid, parse_duration};
use tabherd_protocol::api::approvals::{GateKind, GateView};

use crate::allowance::Term;

pub const MAX_NOTE_BYTES: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub answer: Answer,
    /// Is passed on to the agent.
    #[serde(default)]
    pub note: Option<String>,
    /// With a yes, also allows the same control and requests for this long, such as `1h`.
    #[serde(rename = "for", default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    /// Caps `for`. What was asked about is the first of these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// Allows a held request, and vouches that its address only reads.
    ReadsOnly,
    Deny,
}

/// Who gave an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decider {
    /// Someone with the operator's key.
    Operator,
    /// The prompt of a thread's own MCP client, which counts only under `--ask-in-client`.
    Client(ThreadId),
    /// The yes to that parked gate, which asked the very same.
    Gate(GateId),
}

impl Decision {
    pub fn once(answer: Answer, note: Option<String>) -> Self {
        Self { answer, note, duration: None, times: None }
    }

    /// The term of the standing allowance that it makes at `gate`, if it makes one.
    pub(crate) fn term(&self, gate: &GateView) -> Result<Option<Term>, ToolError> {
        let id = gate.id;
        let fact = match &self.duration {
            None if self.times.is_none() => return Ok(None),
            None => "--times caps --for, so give that too, as in --for 1h".to_owned(),
            Some(_) if self.answer != Answer::Allow => "--for goes only with a plain yes".to_owned(),
            Some(_) if gate.effect.always_asks() => {
                format!("`{}` always asks, so {id} takes no --for", gate.effect)
            }
            Some(_) if !gate.repeatable => {
                format!("--for is for a change in a page, a request or a statement, and {id} is none")
            }
            Some(text) => {
                let duration = parse_duration(text).map_err(|error| invalid(format!("--for: {error}")))?;
                return Ok(Some(Term { duration, times: self.times }));
            }
        };
        Err(invalid(format!("{fact}. It still waits for an answer")))
    }

    /// Checks that `gate` can take this answer, and makes the note one scrubbed line.
    pub(crate) fn checked(self, gate: &GateView, scrubber: &Scrubber) -> Result<Self, ToolError> {
        let id = gate.id;
        if self.answer == Answer::ReadsOnly && gate.reads_only.is_none() {
            let rule = "--reads-only is for a held POST request that does not itself say that it writes";
            return Err(invalid(match gate.kind {
                GateKind::Task => format!("--reads-only is not for a task, as {id} is"),
                _ => format!("{rule}, and {id} is not one"),
            }));
        }
        self.term(gate)?;
        if self.note.as_ref().is_some_and(|note| note.len() > MAX_NOTE_BYTES) {
            return Err(invalid(format!("a note has at most {MAX_NOTE_BYTES} bytes")));
        }
        let note = self.note.filter(|note| !note.trim().is_empty());
        if gate.kind == GateKind::Question && self.answer == Answer::Allow && note.is_none() {
            return Err(invalid(format!(
                "{id} is a question, and takes words: `tabherd approvals answer {id} TEXT`"
            )));
        }
        Ok(Self { note: note.map(|note| scrubber.excerpt(note.trim(), MAX_NOTE_BYTES)), ..self })
    }
}

impl Answer {
    /// What the audit log, the metrics and a task's history call it.
    pub(crate) fn verdict(self) -> &'static str {
        match self {
            Self::Allow => "allowed",
            Self::ReadsOnly => "allowed_as_read",
            Self::Deny => "denied",
        }
    }
}
