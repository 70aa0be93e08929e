//! The second net: which of a page's writes an action is to answer for.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tabherd_config::{Origin, ToolError};
use tabherd_providers::browser::{Request, RequestKind};
use tokio::time::Instant;

use super::replay::ApprovedInput;

/// A page may answer a click with a write after a timer too long to settle on.
const NET_LINGERS: Duration = Duration::from_secs(5);
const MOST_ROUTINES: usize = 500;

#[derive(Default)]
pub(super) struct Vigil {
    net: Net,
    /// Writes that the page has made by itself. The very same again is not the action's doing.
    routines: HashSet<u64>,
    /// Where the writes went that were held and not allowed, each with the count of actions by then.
    refused: HashMap<u64, u64>,
    actions: u64,
    /// It ends with the next input.
    pub approved_input: Option<ApprovedInput>,
    /// The tab is going back to where it was, which is an arrival and never asks.
    pub reopening: bool,
    /// The origin whose storage the next document brings with it.
    pub carried: Option<Origin>,
    /// Why the address that was typed, or one that it redirected to, was not opened.
    pub refusal: Option<ToolError>,
}

/// What a write by the page is put down to.
#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Net {
    /// The page itself, or typing.
    #[default]
    Off,
    /// An action that a person allowed.
    Covered,
    /// An action in that document that did not ask.
    Up { document: u64, until: Option<Instant> },
    /// Putting unsent input back into that document, which must send nothing.
    Muted { document: u64, until: Option<Instant> },
}

impl Vigil {
    pub fn set_net(&mut self, net: Net) {
        self.actions += u64::from(net != Net::Off);
        (self.net, self.approved_input) = (net, None);
    }

    pub fn is_covered(&self) -> bool {
        self.net == Net::Covered
    }

    /// The action is over.
    pub fn slacken(&mut self) {
        match &mut self.net {
            Net::Up { until, .. } | Net::Muted { until, .. } => {
                *until = until.or(Some(Instant::now() + NET_LINGERS))
            }
            Net::Covered | Net::Off => self.net = Net::Off,
        }
    }

    /// Whether restored input may have caused the request. Later on only an autosave or a form is taken for that.
    pub fn mutes(&self, request: &Request) -> bool {
        let Net::Muted { document, until } = self.net else { return false };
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
        self.refused.retain(|_, at| self.actions - *at < MOST_ROUTINES as u64);
        self.refused.extend(requests.iter().map(|request| (destination(request), self.actions)));
        self.slacken();
    }

    pub fn allow(&mut self, requests: &[Request]) {
        for request in requests {
            self.refused.remove(&destination(request));
        }
    }

    pub fn catches(&mut self, request: &Request) -> Option<Catch> {
        if request.method == "GET" {
            return None;
        }
        let very_same = identity(request);
        if self.routines.contains(&very_same) {
            return None;
        }
        // A request from no document at all is the first of a popup.
        let is_up = matches!(self.net, Net::Up { document, until }
            if [document, 0].contains(&request.document) && until.is_none_or(|until| Instant::now() < until));
        match self.refused.get(&destination(request)) {
            Some(&at) if at < self.actions && (is_up || self.net == Net::Covered) => Some(Catch::New),
            Some(_) => Some(Catch::Retry),
            None if is_up => Some(Catch::New),
            None => {
                if self.routines.len() >= MOST_ROUTINES {
                    self.routines.clear();
                }
                // Only what a page does before any input is surely its own idea.
                let is_routine = !request.after_input && self.net != Net::Covered && request.body.is_some();
                self.routines.extend(is_routine.then_some(very_same));
                None
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Catch {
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
