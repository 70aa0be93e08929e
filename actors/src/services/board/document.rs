//! `tasks.json`. It holds all that is true of a board, claims and gates too, and people may write it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use derive_more::Display;
use schemars::JsonSchema;
use serde::de::{Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use smart_default::SmartDefault;
use tabherd_config::text::excerpt;
use tabherd_config::{AgentName, GateId, ThreadId};
use tabherd_providers::project_files::Document;

use super::entry::SharedTask;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", default)]
pub struct Board {
    /// The highest number given out, so that a deleted task's id is not used again.
    pub(super) last_id: u64,
    #[serde(deserialize_with = "distinct")]
    pub tasks: Vec<SharedTask>,
    /// Where each is in `tasks`. Versions of a board share it until a task is added or deleted.
    #[serde(skip)]
    places: Arc<HashMap<TaskId, usize>>,
    #[serde(flatten)]
    extras: Extras,
}

impl Document for Board {
    const FILE: &'static str = "tasks.json";
    const MAX_BYTES: usize = 16 << 20;
}

impl Board {
    pub(super) fn new_id(&mut self) -> TaskId {
        self.last_id += 1;
        TaskId(format!("k{}", self.last_id))
    }

    pub(super) fn place_of(&self, id: &TaskId) -> Option<usize> {
        self.places.get(id).copied()
    }

    pub(super) fn add(&mut self, task: Task) {
        Arc::make_mut(&mut self.places).insert(task.id.clone(), self.tasks.len());
        self.tasks.push(task.into());
    }

    pub(super) fn remove(&mut self, id: &TaskId) {
        self.tasks.retain(|task| task.id != *id);
        self.note_places();
    }

    fn note_places(&mut self) {
        self.places = Arc::new(self.tasks.iter().map(|task| task.id.clone()).zip(0..).collect());
    }
}

impl Serialize for Board {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Board {
    /// Numbers the tasks that a person wrote without an id. The next write keeps those numbers.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut board = Self::deserialize(deserializer)?;
        let named = board.tasks.iter().flat_map(|task| task.depends_on.iter().chain([&task.id]));
        let numbers = named.filter_map(|id| id.0.strip_prefix(['k', 'K'])?.parse::<u64>().ok());
        board.last_id = numbers.fold(board.last_id, u64::max);
        if board.last_id > u64::MAX / 2 {
            return Err(D::Error::custom("`last_id`, or the number in an id, is too large"));
        }
        for at in 0..board.tasks.len() {
            if board.tasks[at].id.0.is_empty() {
                let id = board.new_id();
                board.tasks[at].edit().id = id;
            }
        }
        board.note_places();
        Ok(board)
    }
}

/// Checked as the list is read, so that the error has the line of the second one.
fn distinct<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SharedTask>, D::Error> {
    struct Tasks;
    impl<'de> Visitor<'de> for Tasks {
        type Value = Vec<SharedTask>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of tasks")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let (mut tasks, mut ids) = (Vec::new(), HashSet::new());
            while let Some(task) = list.next_element::<Task>()? {
                if !task.id.0.is_empty() && !ids.insert(task.id.clone()) {
                    let advice = "leave `id` out to get a new one";
                    return Err(A::Error::custom(format!("two tasks have the id {}; {advice}", task.id)));
                }
                tasks.push(task.into());
            }
            Ok(tasks)
        }
    }
    deserializer.deserialize_seq(Tasks)
}

/// One of a few words, in any letter case.
fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    #[serde(default)]
    pub id: TaskId,
    pub title: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default)]
    pub priority: Priority,
    #[serde(default, deserialize_with = "word")]
    pub status: Status,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<TaskId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_approval: bool,
    /// Counts only with `needs_approval`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Box<TaskGate>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<Worker>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<Comment>,
    /// Each is a time, a space, and who did what.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
    #[serde(flatten)]
    pub(super) extras: Extras,
}

impl Task {
    /// `None` if nothing needs to be asked.
    pub fn consent(&self) -> Option<Consent> {
        self.needs_approval.then(|| self.approval.as_ref().map_or(Consent::Pending, |gate| gate.state))
    }

    /// Whether it is unfinished and lacks a yes that it needs.
    pub fn is_held(&self) -> bool {
        self.status == Status::Open && matches!(self.consent(), Some(Consent::Pending | Consent::Denied))
    }

    pub fn is_asking(&self) -> bool {
        self.status == Status::Open && self.consent() == Some(Consent::Pending)
    }

    pub fn gate_id(&self) -> Option<GateId> {
        self.approval.as_ref().filter(|_| self.needs_approval)?.id
    }
}

/// `k7` where Tabherd chose it. A person may write any plain name, whose letter case does not count.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(try_from = "Value")]
#[schemars(!try_from)]
pub struct TaskId(String);

impl PartialEq for TaskId {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Hash for TaskId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.to_ascii_lowercase().hash(hasher);
    }
}

impl FromStr for TaskId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
        if is_plain && (1..=64).contains(&text.len()) {
            return Ok(Self(text.to_owned()));
        }
        Err("a task's id is 1 to 64 ASCII letters, digits, `-` and `_`, such as k7".to_owned())
    }
}

impl TryFrom<Value> for TaskId {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Number(number) => number.to_string().parse(),
            other => other.as_str().unwrap_or_default().parse(),
        }
    }
}

/// The lowest number goes first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, SmartDefault,
)]
#[serde(try_from = "Value")]
#[schemars(!try_from, extend("maximum" = 3))]
pub struct Priority(#[default(2)] pub u8);

impl TryFrom<Value> for Priority {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, &'static str> {
        match value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()) {
            Some(number) if [0.0, 1.0, 2.0, 3.0].contains(&number) => Ok(Self(number as u8)),
            _ => Err("a priority is 0 (highest), 1, 2 or 3"),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Open,
    Done,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(deny_unknown_fields)]
#[display("{agent} ({thread})")]
pub struct Worker {
    pub agent: AgentName,
    pub thread: ThreadId,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskGate {
    #[serde(deserialize_with = "word")]
    pub state: Consent,
    /// `None` until it has been put before a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<GateId>,
    /// Ties the id to what the person is shown.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) mark: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_by: Option<Worker>,
    /// What the person wrote with the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    #[default]
    Pending,
    Allowed,
    Denied,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    #[serde(default)]
    pub at: String,
    #[serde(default)]
    pub by: String,
    pub text: String,
}

/// Keys of a person's own, which are kept. One that looks like a slip for ours is refused: ignoring
/// `needs_aproval` would let a task through.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub(super) struct Extras(Map<String, Value>);

const KEYS: [&str; 14] = [
    "last_id",
    "tasks",
    "id",
    "title",
    "description",
    "priority",
    "status",
    "depends_on",
    "needs_approval",
    "approval",
    "claimed_by",
    "archived",
    "comments",
    "history",
];

fn meant_by(key: &str) -> Option<&'static str> {
    let plain = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
    let key = plain(key);
    // What other boards call them.
    match &*key {
        _ if key.starts_with("depend") => return Some("depends_on"),
        "deps" | "blockedby" | "waitsfor" | "requires" => return Some("depends_on"),
        "requiresapproval" | "requireapproval" | "approvalrequired" => return Some("needs_approval"),
        "state" | "done" | "completed" => return Some("status"),
        _ => {}
    }
    let slips = |known: &str| usize::from(known.len() > 2);
    KEYS.into_iter().find(|known| strsim::damerau_levenshtein(&key, &plain(known)) <= slips(known))
}

impl<'de> Deserialize<'de> for Extras {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let extras = Map::deserialize(deserializer)?;
        for key in extras.keys() {
            // Only out of its place does one of ours come here.
            if let Some(known) = meant_by(&excerpt(key, 40)).filter(|known| known != key) {
                let slip = format!("the object that ends here has `{key}`; write `{known}`");
                return Err(D::Error::custom(slip));
            }
        }
        Ok(Self(extras))
    }
}
