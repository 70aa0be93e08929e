//! What a person is asked, and how a step is halted for it.

use std::sync::Arc;

use derive_more::From;
use tabherd_config::{Origin, ToolError};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::{Dialog, PageError, Request, Target};
use url::Url;

use crate::allowance::Change;

pub struct Question {
    pub kind: GateKind,
    pub origin: Option<Origin>,
    pub subject: Subject,
    /// The start of the summary, such as `click`.
    pub verb: String,
    /// What would change, if it is about a change.
    pub change: Option<Change>,
    /// The target of the input that has caused the requests.
    pub cause: Option<Arc<Target>>,
    /// The shape that `--reads-only` would vouch for.
    pub reads_only: Option<String>,
}

impl Question {
    /// It is about an action, until the policy names its kind.
    pub fn new(origin: Option<Origin>, subject: Subject, verb: &str) -> Self {
        Self {
            kind: GateKind::Action,
            origin,
            subject,
            verb: verb.to_owned(),
            change: None,
            cause: None,
            reads_only: None,
        }
    }

    pub fn of_kind(self, kind: GateKind) -> Self {
        Self { kind, ..self }
    }
}

/// What a question is about.
#[derive(Clone)]
pub enum Subject {
    Element(Box<Target>),
    Address(Url),
    Dialog(Dialog),
    /// A sign-in, in one document of the tab.
    Login {
        username: String,
        document: u64,
    },
    Requests(Vec<Request>),
    /// The file's name.
    Download(String),
    HandOff,
}

impl Subject {
    pub(super) fn is_unchanged_from(&self, shown: &Self) -> bool {
        match (self, shown) {
            (Self::Element(now), Self::Element(shown)) => now.is_unchanged_from(shown),
            (Self::Address(now), Self::Address(shown)) => now == shown,
            (Self::Dialog(now), Self::Dialog(shown)) => now == shown,
            (Self::Login { username, document }, Self::Login { username: name, document: shown }) => {
                (username, document) == (name, shown)
            }
            _ => false,
        }
    }
}

/// Why a step did not get to its end.
#[derive(From)]
pub enum Halt {
    #[from(PageError, ToolError)]
    Error(PageError),
    #[from(Question)]
    Ask(Box<Question>),
}
