//! Keeps a GET request that needed a yes from being sent again. A browser takes any GET for safe to
//! repeat, on a reload or on the way back, and so would a tab that is reopened at its address.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tabherd_config::Origin;
use tabherd_providers::browser::{Request, RequestKind};
use url::{Position, Url};

use super::{Input, for_policy};

/// As many as a tab's history has entries.
const MAX_APPROVED_GETS: usize = 50;
/// A shorter value, such as a record's number, also stands in the address of a page that shows the result.
const MIN_TOKEN_BYTES: usize = 8;

/// The documents of a tab that were fetched by an approved input, oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ApprovedGets(VecDeque<ApprovedGet>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct ApprovedGet {
    address: String,
    /// The last page before it that is safe to load.
    before: String,
}

fn without_fragment(address: &str) -> &str {
    address.split('#').next().unwrap_or(address)
}

impl ApprovedGets {
    fn find(&self, address: &str) -> Option<&ApprovedGet> {
        self.0.iter().find(|get| get.address == without_fragment(address))
    }

    pub fn contains(&self, address: &str) -> bool {
        self.find(address).is_some()
    }

    /// `address` itself, unless loading it would repeat an approved request.
    pub fn safe_address<'a>(&'a self, address: &'a str) -> &'a str {
        self.find(address).map_or(address, |get| &get.before)
    }

    pub fn add(&mut self, address: &str, source: &str) {
        let (address, before) = (without_fragment(address).to_owned(), self.safe_address(source).to_owned());
        self.0.retain(|get| get.address != address);
        for later in self.0.iter_mut().filter(|get| without_fragment(&get.before) == address) {
            later.before.clone_from(&before);
        }
        self.0.push_back(ApprovedGet { address, before });
        self.0.drain(..self.0.len().saturating_sub(MAX_APPROVED_GETS));
    }

    /// Whether `request` would repeat one of them. An address without a query that is gone to on
    /// purpose is an ordinary page, as the one after "Sign in" is, and is forgotten.
    pub fn is_repeated_by(&mut self, request: &Request) -> bool {
        let address = without_fragment(request.url.as_str());
        if !is_get_document(request) || !self.contains(address) {
            return false;
        }
        let repeats = request.revisit || request.url.query().is_some() || is_for_its_own_page(request);
        self.0.retain(|get| repeats || get.address != address);
        repeats
    }
}

fn is_get_document(request: &Request) -> bool {
    request.method == "GET" && request.kind.is_document()
}

fn is_for_its_own_page(request: &Request) -> bool {
    without_fragment(request.url.as_str()) == without_fragment(&request.source)
}

/// The last input, if a person allowed it. It tells the GET that does the deed from one that shows its result.
pub struct ApprovedInput {
    document: u64,
    /// Where its link or GET form leads.
    destination: Option<Url>,
    /// It has made the page send a write.
    pub wrote: bool,
    /// The request for a document that may be redirected next, if that did the deed.
    deed: Option<Url>,
}

impl ApprovedInput {
    pub fn new(input: &Input) -> Self {
        let destination = input.target.as_ref().map(|target| &target.control).and_then(|control| {
            let sends = control.submits || control.enter_submits;
            let form = control.form.as_ref().filter(|form| sends && form.method != "post");
            Url::parse(control.href.as_ref().or(form.map(|form| &form.action))?).ok()
        });
        Self { document: input.document, destination, wrote: false, deed: None }
    }

    /// Sees every request, and says whether it is a GET that carries the input out.
    pub fn is_done_by(&mut self, request: &Request, is_write: bool) -> bool {
        // A request from no document at all is the first of a popup.
        if ![self.document, 0].contains(&request.document) {
            return false;
        }
        if !is_get_document(request) {
            let sites = Origin::of(&request.url).zip(Origin::of_address(&request.source));
            self.wrote |= is_write && sites.is_some_and(|(to, from)| to.same_site(&from));
            return false;
        }
        let is_destination = |to: &Url| to[..Position::AfterPath] == request.url[..Position::AfterPath];
        let is_deed = match &self.deed {
            deed if request.redirected => deed.as_ref().is_some_and(|deed| passes_on(deed, &request.url)),
            _ if is_for_its_own_page(request) => false,
            _ if self.destination.as_ref().is_some_and(is_destination) => true,
            _ => {
                !self.wrote && request.kind == RequestKind::PageNavigation
                    || for_policy(request).carries_token()
            }
        };
        if is_deed || request.kind == RequestKind::PageNavigation {
            self.deed = is_deed.then(|| request.url.clone());
        }
        is_deed
    }
}

/// Whether a redirect takes the command along, as one to https or to a closing slash does.
fn passes_on(from: &Url, to: &Url) -> bool {
    let is_passed =
        |value: &str| value.len() >= MIN_TOKEN_BYTES && to.query_pairs().any(|(_, passed)| passed == value);
    let same_path = from.path().trim_end_matches('/') == to.path().trim_end_matches('/');
    from.query() == to.query() && (same_path || to.query().is_some_and(|query| !query.is_empty()))
        || from.query_pairs().any(|(_, value)| is_passed(&value))
}
