//! A run as a pure state machine. [`Machine::next`] says what to do, whoever does it reports back
//! with an [`Event`], and the events are the journal: applying them again gives the same state.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tabherd_config::{ErrorCode, GateId};
use tabherd_protocol::api::runs::Status;
use tabherd_protocol::snapshot::without_refs;
use tabherd_protocol::{Image, Reply};
use tabherd_providers::models::{ToolCall, Turn};

use super::transcript::Transcript;

pub(super) const FINISH: &str = "finish";
const MAX_CALLS_PER_TURN: usize = 25;
/// Turns in a row that only did and saw what earlier turns had.
const STALE_TURNS_TO_WARN: u32 = 3;
const STALE_TURNS_TO_END: u32 = 6;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Event {
    Answered(Turn),
    /// The next call is about to be made. Once this is stored it is never made again.
    Begun,
    /// The call waits at a gate.
    Held(GateId),
    /// The reply, as the model is shown it.
    Replied {
        text: String,
        error: Option<ErrorCode>,
        /// Too large for the journal, and of little use after a restart.
        #[serde(skip)]
        image: Option<Image>,
        /// Stands for the image in the journal, so that a restart finds the same turns to be news.
        image_hash: Option<u64>,
    },
    /// News for the model that is no call's reply.
    Told(String),
    Continued {
        words: String,
        steps: u32,
    },
}

impl From<Reply> for Event {
    fn from(reply: Reply) -> Self {
        let (text, error, image) = (reply.to_string(), reply.code(), reply.image);
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let image_hash = image.as_ref().map(|image| hasher.hash_one(&image.base64));
        Self::Replied { text, error, image, image_hash }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Ending {
    pub status: Status,
    pub summary: String,
    pub result: Option<Value>,
    /// It met a gate that no one attends.
    pub at_gate: bool,
}

impl Ending {
    pub fn new(status: Status, summary: impl Into<String>) -> Self {
        Self { status, summary: summary.into(), result: None, at_gate: false }
    }

    pub fn failed(summary: impl Into<String>) -> Self {
        Self::new(Status::Failed, summary)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Move {
    Ask,
    Call(ToolCall),
    Await(GateId),
    /// Answer the next call with this, without making it.
    Decline(ErrorCode, &'static str),
    End(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Between,
    Begun,
    Held(GateId),
}

pub(super) struct Machine {
    pub transcript: Transcript,
    pub steps: u32,
    pub max_steps: u32,
    pub tokens: u64,
    phase: Phase,
    seen: HashSet<u64>,
    stale_turns: u32,
}

impl Machine {
    pub fn new(transcript: Transcript, max_steps: u32) -> Self {
        let (seen, phase) = (HashSet::new(), Phase::Between);
        Self { transcript, steps: 0, max_steps, tokens: 0, phase, seen, stale_turns: 0 }
    }

    pub fn next(&self) -> Move {
        let round = self.transcript.last();
        let Some(call) = round.unanswered() else {
            return if self.steps > 0 && round.turn.calls.is_empty() {
                Move::End(Ending::new(Status::Done, &round.turn.text))
            } else if self.stale_turns >= STALE_TURNS_TO_END {
                let fact = "The model kept repeating the same calls with the same results, and was stopped.";
                Move::End(Ending::failed(self.with_findings(fact)))
            } else if self.steps >= self.max_steps {
                Move::End(Ending::new(Status::StepLimit, self.with_findings("It ran out of steps.")))
            } else {
                Move::Ask
            };
        };
        match self.phase {
            Phase::Held(gate) => Move::Await(gate),
            Phase::Begun => Move::Decline(
                ErrorCode::OutcomeUnknown,
                "The run was interrupted during this call, which is not made again. Look at the page to see \
                 whether it took effect.",
            ),
            // The model chose the later calls in the belief that the earlier ones would work.
            _ if round.has_failed() => {
                Move::Decline(ErrorCode::NotAllowed, "Not tried, since an earlier call of this turn failed.")
            }
            _ if round.results.len() >= MAX_CALLS_PER_TURN => {
                Move::Decline(ErrorCode::Busy, "Not tried, since this turn has too many calls.")
            }
            _ if !call.arguments.is_object() && !call.arguments.is_null() => {
                Move::Decline(ErrorCode::InvalidArgument, "The arguments must be one valid JSON object.")
            }
            _ if call.tool == FINISH => finish(&call.arguments),
            _ => Move::Call(call.clone()),
        }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Answered(turn) => {
                (self.steps, self.tokens) = (self.steps + 1, self.tokens.saturating_add(turn.tokens));
                self.transcript.add_turn(turn);
            }
            Event::Begun => self.phase = Phase::Begun,
            Event::Held(gate) => self.phase = Phase::Held(gate),
            Event::Replied { text, image, image_hash, .. } => {
                self.phase = Phase::Between;
                self.transcript.add_result(Reply { image, ..Reply::parse(&text) }, image_hash);
                if self.transcript.last().unanswered().is_none() {
                    self.close_round();
                }
            }
            Event::Told(news) => self.transcript.tell(news),
            Event::Continued { words, steps } => {
                (self.max_steps, self.stale_turns) = (self.steps + steps, 0);
                self.transcript.tell(format!("You have {steps} more steps. {words}"));
            }
        }
    }

    /// `fact`, then the best that a run without an answer can report.
    pub fn with_findings(&self, fact: &str) -> String {
        format!("{fact}\n{}", self.transcript.findings()).trim_end().to_owned()
    }

    fn close_round(&mut self) {
        let round = self.transcript.last();
        let mut hasher = DefaultHasher::new();
        for (call, result) in round.turn.calls.iter().zip(&round.results) {
            (&call.tool, &call.arguments, result.image_hash).hash(&mut hasher);
            // A page that is opened again gets new refs, and is no news for that.
            without_refs(&result.text).hash(&mut hasher);
        }
        let only_waits = round.turn.calls.iter().all(|call| call.tool == "task_status");
        let is_news = self.seen.insert(hasher.finish()) || only_waits;
        self.stale_turns = if is_news { 0 } else { self.stale_turns + 1 };
        if self.stale_turns == STALE_TURNS_TO_WARN {
            self.transcript
                .note("you are repeating yourself with no result; try another way, or call finish");
        }
        if self.steps > 0 && self.steps + 1 == self.max_steps {
            self.transcript.note("one step is left; if the goal is out of reach, say what you have found");
        }
        self.transcript.trim();
    }
}

fn finish(arguments: &Value) -> Move {
    let success = match &arguments["success"] {
        Value::String(word) => word.trim().to_lowercase().parse().ok(),
        other => other.as_bool(),
    };
    match (success, arguments["summary"].as_str()) {
        (Some(true), Some(summary)) => {
            let result = arguments.get("result").filter(|result| !result.is_null()).cloned();
            Move::End(Ending { result, ..Ending::new(Status::Done, summary) })
        }
        (Some(false), Some(summary)) => Move::End(Ending::failed(summary)),
        _ => {
            Move::Decline(ErrorCode::InvalidArgument, "finish takes `success` (true or false) and `summary`.")
        }
    }
}

pub(super) fn finish_schema() -> serde_json::Map<String, Value> {
    let properties = json!({
        "success": {"type": "boolean", "description": "Whether the goal was reached."},
        "summary": {"type": "string", "description": "The result, with every fact that was asked for."},
    });
    let parts =
        [("type", json!("object")), ("properties", properties), ("required", json!(["success", "summary"]))];
    parts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
