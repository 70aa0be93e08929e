//! The facts that a reply states before its view, one to a line.

use derive_more::From;
use serde::{Deserialize, Serialize};
use tabherd_config::{GateId, TabId};

/// A fact that a program reads has a variant of its own. Whoever builds one keeps its text to one line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Header {
    Tab(TabId),
    Url(String),
    Title(String),
    /// An HTTP status.
    Status(u16),
    Approval(GateId),
    /// The path of a GIF.
    Recording(String),
    /// A dialog that waits for an answer. Only a prompt has a `suggestion`.
    Dialog {
        kind: String,
        message: String,
        suggestion: String,
    },
    /// How many lines of the previous view have gone, and the refs among them.
    Gone {
        lines: usize,
        refs: Vec<String>,
    },
    Note(Note),
    /// Any other name and value.
    Field(String, String),
    /// A sentence with no name.
    Text(String),
}

impl Header {
    pub fn field(name: &str, value: impl ToString) -> Self {
        Self::Field(name.to_owned(), value.to_string())
    }

    pub fn note(note: impl Into<Note>) -> Self {
        Self::Note(note.into())
    }

    /// Every part that may hold a secret.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Tab(_) | Self::Status(_) | Self::Approval(_) | Self::Gone { .. } => Vec::new(),
            Self::Url(text) | Self::Title(text) | Self::Recording(text) | Self::Text(text) => vec![text],
            Self::Field(name, value) => vec![name, value],
            Self::Dialog { kind: _, message, suggestion } => vec![message, suggestion],
            Self::Note(note) => note.text_mut().into_iter().collect(),
        }
    }
}

/// A remark for the agent. One that a program acts on, or that several places write, has a variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, From)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// What a person wrote with their answer to a gate.
    FromPerson(String),
    /// How many console messages did not fit.
    LogsWaiting(usize),
    RecordingStarted,
    /// The words of an alert, which has been accepted.
    Alert(String),
    /// The words of a message that came and went between two replies.
    MissedToast(String),
    /// The path of a file that has been kept.
    Downloaded(String),
    /// The name of a file that has not arrived yet.
    Downloading(String),
    Truncated,
    #[from(String, &str)]
    Text(String),
}

impl Note {
    /// The part that may come from a page or a person.
    pub fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::FromPerson(text)
            | Self::Alert(text)
            | Self::MissedToast(text)
            | Self::Downloaded(text)
            | Self::Downloading(text)
            | Self::Text(text) => Some(text),
            Self::LogsWaiting(_) | Self::RecordingStarted | Self::Truncated => None,
        }
    }
}
