//! Decides whether a page's write was caused by the agent's input, and so needs approval.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tabherd_providers::browser::{Request, RequestKind};
use tokio::time::Instant;

use super::replay::ApprovedInput;

/// A page may answer a click with a write after a timer too long to settle on.
const LATE_WRITE_WINDOW: Duration = Duration::from_secs(5);
const MAX_ROUTINES: usize = 500;

#[derive(Default)]
pub struct WriteAttribution {
    cause: Cause,
    /// Writes that the page has made by itself. The very same again is not the action's doing.
    routines: HashSet<u64>,
    /// Where the writes went that were held and not allowed, each with the count of actions by then.
    refused: HashMap<u64, u64>,
    actions: u64,
    /// It ends with the next input.
    approved_input: Option<ApprovedInput>,
}

/// What a write by the page is put down to.
#[derive(Default, Clone, Copy, PartialEq)]
pub enum Cause {
    /// The page itself, or typing.
    #[default]
    Page,
    /// An action that a person allowed.
    Approved,
    /// An action in that document that did not ask.
    Input { document: u64, until: Option<Instant> },
    /// Putting unsent input back into that document, which must send nothing.
    Restoring { document: u64, until: Option<Instant> },
}

impl WriteAttribution {
    pub fn set_cause(&mut self, cause: Cause) {
        self.actions += u64::from(cause != Cause::Page);
        (self.cause, self.approved_input) = (cause, None);
    }

    /// The next input has a person's yes.
    pub fn approve(&mut self, input: Option<ApprovedInput>) {
        self.set_cause(Cause::Approved);
        self.approved_input = input;
    }

    pub fn approved_input_wrote(&self) -> bool {
        self.approved_input.as_ref().is_some_and(|input| input.wrote)
    }

    /// Sees every request, and says whether it is a GET that carries an approved input out.
    pub(super) fn is_approved_get(&mut self, request: &Request) -> bool {
        self.approved_input.as_mut().is_some_and(|input| input.is_done_by(request))
    }

    pub fn is_approved(&self) -> bool {
        self.cause == Cause::Approved
    }

    /// The action is over.
    pub fn end_action(&mut self) {
        match &mut self.cause {
            Cause::Input { until, .. } | Cause::Restoring { until, .. } => {
                *until = until.or(Some(Instant::now() + LATE_WRITE_WINDOW))
            }
            Cause::Approved | Cause::Page => self.cause = Cause::Page,
        }
    }

    /// Whether restored input may have caused the request. Later on only an autosave or a form is taken for that.
    pub fn mutes(&self, request: &Request) -> bool {
        let Cause::Restoring { document, until } = self.cause else { return false };
        let is_suspect = match (&request.kind, until) {
            (_, Some(until)) if Instant::now() >= until => false,
            _ if request.method != "GET" => !self.routines.contains(&identity(request)),
            (RequestKind::Resource(kind), None) => {
                !matches!(&**kind, "Script" | "Stylesheet" | "Font" | "Image" | "Media")
            }
            (kind, _) => *kind == RequestKind::PageNavigation || until.is_none(),
        };
        is_suspect && [document, 0].contains(&request.document)
    }

    /// Many pages send a write again when it fails, for longer than any action is watched.
    pub fn refuse(&mut self, requests: &[Request]) {
        self.refused.retain(|_, at| self.actions - *at < MAX_ROUTINES as u64);
        self.refused.extend(requests.iter().map(|request| (destination(request), self.actions)));
        self.end_action();
    }

    pub fn allow(&mut self, requests: &[Request]) {
        for request in requests {
            self.refused.remove(&destination(request));
        }
    }

    pub(super) fn suspects(&mut self, request: &Request) -> Option<Suspicion> {
        if request.method == "GET" {
            return None;
        }
        let very_same = identity(request);
        if self.routines.contains(&very_same) {
            return None;
        }
        // A request from no document at all is the first of a popup.
        let follows_input = matches!(self.cause, Cause::Input { document, until }
            if [document, 0].contains(&request.document) && until.is_none_or(|until| Instant::now() < until));
        match self.refused.get(&destination(request)) {
            Some(&at) if at < self.actions && (follows_input || self.cause == Cause::Approved) => {
                Some(Suspicion::New)
            }
            Some(_) => Some(Suspicion::Retry),
            None if follows_input => Some(Suspicion::New),
            None => {
                if self.routines.len() >= MAX_ROUTINES {
                    self.routines.clear();
                }
                // Only what a page does before any input is surely its own idea.
                let is_routine =
                    !request.after_input && self.cause != Cause::Approved && request.body.is_some();
                self.routines.extend(is_routine.then_some(very_same));
                None
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Suspicion {
    New,
    /// It has been refused, and no action since can have caused it anew.
    Retry,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn identity(request: &Request) -> u64 {
    hash((request.document, &request.method, &request.url, &request.body))
}

/// A retry may differ from the first try in its query and its body.
fn destination(request: &Request) -> u64 {
    hash((request.document, &request.method, &request.url[..url::Position::AfterPath]))
}
