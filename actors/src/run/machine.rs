//! A run as a pure state machine. [`Machine::next`] says what to do, whoever does it reports back
//! with an [`Event`], and the events are the journal: applying them again gives the same state.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tabherd_config::{ErrorCode, GateId};
use tabherd_flow::lesson::Provenance;
use tabherd_protocol::api::runs::{Status, Usage};
use tabherd_protocol::snapshot::without_refs;
use tabherd_protocol::{Image, Reply};
use tabherd_providers::models::{ToolCall, Turn};

use super::own_tools::{FINISH, NOTE};
use super::transcript::Transcript;

const MAX_CALLS_PER_TURN: usize = 25;
/// Turns in a row that only did and saw what earlier turns had.
const STALE_TURNS_TO_WARN: u32 = 3;
const STALE_TURNS_TO_END: u32 = 6;
pub(super) const OUT_OF_STEPS: &str = "It ran out of steps.";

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
    /// The events before this were an earlier run's.
    FollowedUp {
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
    pub provenance: Provenance,
    /// It met a gate that no one attends.
    pub at_gate: bool,
}

impl Ending {
    pub fn new(status: Status, summary: impl Into<String>) -> Self {
        Self {
            status,
            summary: summary.into(),
            result: None,
            provenance: Provenance::default(),
            at_gate: false,
        }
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
    /// Answer the next call, which is a note, as done.
    Acknowledge,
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
    pub usage: Usage,
    phase: Phase,
    /// Turns without a call.
    plain_answers: u32,
    /// The last turn was offered nothing but `finish`.
    was_to_finish: bool,
    seen: HashSet<u64>,
    stale_turns: u32,
}

impl Machine {
    pub fn new(transcript: Transcript, max_steps: u32) -> Self {
        let (seen, phase) = (HashSet::new(), Phase::Between);
        Self {
            transcript,
            steps: 0,
            max_steps,
            tokens: 0,
            usage: Usage::default(),
            phase,
            plain_answers: 0,
            was_to_finish: false,
            seen,
            stale_turns: 0,
        }
    }

    /// Whether the next turn can only report: after a plain answer, and in the last step.
    pub fn is_to_finish(&self) -> bool {
        self.plain_answers > 0 || self.steps + 1 >= self.max_steps
    }

    pub fn next(&self) -> Move {
        let round = self.transcript.last();
        let Some(call) = round.unanswered() else {
            return if self.plain_answers > 1 {
                let fact = "The model did not say whether it reached the goal, though it was asked to.";
                Move::End(Ending::failed(self.with_findings(fact)))
            } else if self.stale_turns >= STALE_TURNS_TO_END {
                let fact = "The model kept repeating the same calls with the same results, and was stopped.";
                Move::End(Ending::failed(self.with_findings(fact)))
            } else if self.steps >= self.max_steps {
                Move::End(Ending::new(Status::StepLimit, self.with_findings(OUT_OF_STEPS)))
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
            _ if call.tool == NOTE && call.arguments["text"].is_string() => Move::Acknowledge,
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
            _ if call.tool == FINISH => self.finish(&call.arguments),
            _ if call.tool == NOTE => Move::Decline(ErrorCode::InvalidArgument, "note takes `text`."),
            _ if self.was_to_finish => {
                Move::Decline(ErrorCode::NotAllowed, "Not tried: only finish is left.")
            }
            _ => Move::Call(call.clone()),
        }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Answered(turn) => {
                self.was_to_finish = self.is_to_finish();
                (self.steps, self.tokens) = (self.steps + 1, self.tokens.saturating_add(turn.tokens));
                self.usage += turn.usage;
                let is_plain = turn.calls.is_empty();
                self.plain_answers += u32::from(is_plain);
                self.transcript.add_turn(turn);
                if is_plain && self.plain_answers == 1 && self.steps < self.max_steps {
                    self.transcript.tell("Now call finish, and say whether you reached the goal.".to_owned());
                }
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
                if self.transcript.last().unanswered().is_some_and(|call| call.tool == FINISH) {
                    self.transcript.end_round();
                }
                self.go_on(steps, format!("You have {steps} more steps. {words}"));
            }
            Event::FollowedUp { words, steps } => {
                (self.steps, self.tokens, self.usage, self.phase) = (0, 0, Usage::default(), Phase::Between);
                self.transcript.end_round();
                let setting =
                    "That task is over. Its tabs were reloaded, so take a snapshot before you use a ref.";
                self.go_on(steps, format!("{setting} You have {steps} steps for a follow-up:\n{words}"));
            }
        }
    }

    fn go_on(&mut self, steps: u32, words: String) {
        (self.max_steps, self.stale_turns, self.plain_answers) = (self.steps + steps, 0, 0);
        self.seen.clear();
        self.transcript.tell(words);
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
        match self.max_steps.saturating_sub(self.steps) {
            _ if self.steps == 0 => {}
            2 => self.transcript.note("one step is left to act in, and then one for finish"),
            1 => self.transcript.note("this is the last step: call finish, with what you have found"),
            _ => {}
        }
        self.transcript.trim();
    }

    fn finish(&self, arguments: &Value) -> Move {
        let success = match &arguments["success"] {
            Value::String(word) => word.trim().to_lowercase().parse().ok(),
            other => other.as_bool(),
        };
        let result = arguments.get("result").filter(|result| !result.is_null());
        Move::End(match (success, arguments["summary"].as_str().or(result.map(|_| ""))) {
            (Some(true), Some(summary)) => Ending {
                result: result.cloned(),
                provenance: Provenance::of(arguments),
                ..Ending::new(Status::Done, summary)
            },
            // It had no choice but to give up, and may do better with more steps.
            (Some(false), Some(_)) if self.steps >= self.max_steps => {
                Ending::new(Status::StepLimit, self.with_findings(OUT_OF_STEPS))
            }
            (Some(false), Some(summary)) => Ending::failed(summary),
            _ => {
                let usage = "finish takes `success` (true or false) and `summary`.";
                return Move::Decline(ErrorCode::InvalidArgument, usage);
            }
        })
    }
}
