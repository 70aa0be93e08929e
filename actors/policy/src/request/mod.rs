//! Tells a request or a socket message that is known to read from one that may change something.

mod address;
mod graphql;
mod payload;
mod shape;
mod sql;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use tabherd_config::Effect;
use url::Url;

pub(crate) use self::address::may_command_a_record;
use self::graphql::GraphQl;
use self::payload::{Payload, is_operation_key};
pub use self::sql::statement_effect;
use self::words::Identifier;

const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
/// Shorter typed text turns up in requests by chance.
const MIN_TYPED_CHARS: usize = 3;

/// A request or a socket message that a page is about to send.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    /// Their names are in lower case.
    pub headers: &'a BTreeMap<String, String>,
    /// `None` if it has one that cannot be seen. Of a binary message, its first byte, its length and its words.
    pub body: Option<&'a str>,
    /// As the DevTools protocol names it (`Document`, `XHR`, `Ping`), or `Socket` or `BinarySocket`.
    pub resource_type: &'a str,
}

/// A request that is not known to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    /// What a person vouches for with `--reads-only`, or allows with `--for`.
    pub shape: String,
    /// What it plainly says that it does.
    pub effect: Option<Effect>,
    /// As `effect`, but also from weaker signs. It counts where no person has seen the deed.
    pub suspected_effect: Option<Effect>,
    /// By which a request that the page repeats by itself is known. `None` if this one is surely no such.
    pub fingerprint: Option<u64>,
    /// It is a plain POST or GET without credentials, and holds nothing that the agent typed.
    pub is_anonymous: bool,
    /// Nothing in it suggests a change, so a person may vouch that it only reads.
    pub may_only_read: bool,
    /// It is too little by itself to pass for a read, but enough after a control that is named like one.
    pub may_follow_its_control: bool,
    /// Some part of its path is named like a read or a heartbeat, which is enough if a page sends it as it starts.
    pub may_be_routine: bool,
    /// It is a GET without a nonce, which may as well fetch the confirmation of what it names.
    pub may_only_open: bool,
    /// It holds something that the agent typed.
    pub carries_typed: bool,
    /// Those in its body, but for flags that are off.
    pub field_names: BTreeSet<String>,
}

/// Whether an identifier has a word such as search or preview, and no verb that writes.
pub(crate) fn plainly_reads(identifier: &str) -> bool {
    let identifier = Identifier::of(identifier);
    identifier.plainly_reads() && identifier.verb_effect().is_none()
}

pub(crate) fn names_a_token(key: &str) -> bool {
    let pages = ["page", "next", "continu", "cursor"].iter().any(|part| key.contains(part));
    key == "sesskey"
        || key == "sectok"
        || !pages && ["token", "nonce", "csrf", "xsrf"].iter().any(|part| key.contains(part))
}

/// What the parts of one request say.
struct Reading<'a> {
    request: &'a Request<'a>,
    method: String,
    payload: Payload,
    operations: Vec<Identifier>,
    /// The segments of the path that are no ids, last first.
    segments: Vec<Identifier>,
    graphql: Option<GraphQl>,
    /// What the agent has typed, if it is long enough to be recognised.
    typed: Vec<&'a str>,
    carries_typed: bool,
}

impl Request<'_> {
    pub fn is_socket(&self) -> bool {
        self.resource_type.ends_with("Socket")
    }

    /// Whether its query has a value that guards against forged requests, which only a write needs.
    pub fn carries_token(&self) -> bool {
        let guards = |key: &str| names_a_token(key) || key.contains("signature");
        self.url.query_pairs().any(|(key, value)| !value.is_empty() && guards(&key.to_lowercase()))
    }

    /// The names and values in its body. A nested value's name is its path, as in `member.roles`.
    pub fn fields(&self) -> Vec<(String, String)> {
        Payload::of(self).fields
    }

    /// Whether it only keeps a connection alive, and so may overtake a message that is held.
    pub fn is_heartbeat(&self) -> bool {
        self.is_socket() && Reading::of(self, &[]).keeps_alive()
    }

    /// `None` if it is known to read. `typed` is what the agent has typed into the page.
    pub fn as_write(&self, typed: &[String]) -> Option<Write> {
        let is_plain_get = self.method == "GET"
            && self.url.query().is_none()
            && !matches!(self.resource_type, "Document" | "XHR" | "Fetch")
            && !METHOD_OVERRIDES.iter().any(|it| self.headers.contains_key(*it));
        if is_plain_get || self.resource_type == "CSPViolationReport" {
            return None;
        }
        let reading = Reading::of(self, typed);
        (!reading.is_known_to_read()).then(|| reading.into_write(typed))
    }
}

impl<'a> Reading<'a> {
    fn of(request: &'a Request<'a>, typed: &'a [String]) -> Self {
        let payload = Payload::of(request);
        let fields = || request.url.query_pairs().into_owned().chain(payload.fields.iter().cloned());
        let in_header = METHOD_OVERRIDES.iter().find_map(|name| request.headers.get(*name).cloned());
        let method =
            in_header.or_else(|| fields().find(|(name, _)| name == "_method").map(|(_, value)| value));
        let typed = typed.iter().filter(|text| text.chars().count() >= MIN_TYPED_CHARS);
        let typed: Vec<&str> = typed.map(|text| text.trim()).collect();
        let segments = request
            .url
            .path()
            .rsplit('/')
            .filter(|it| !request.is_socket() && it.contains(char::is_alphabetic));
        let operations = match request.resource_type {
            "BinarySocket" => vec![Identifier::of(request.body.unwrap_or_default())],
            _ => payload.operations.iter().map(|operation| Identifier::of(operation)).collect(),
        };
        Self {
            request,
            method: method.filter(|it| !it.is_empty()).as_deref().unwrap_or(request.method).to_uppercase(),
            operations,
            segments: segments.map(Identifier::of).collect(),
            graphql: GraphQl::of(request.body, &payload),
            carries_typed: typed.iter().any(|text| fields().any(|(_, value)| value.contains(text))),
            typed,
            payload,
        }
    }

    /// The strictest that a verb in its operations, or in the last `segments` of its path, suggests.
    fn verb_effect(&self, segments: usize) -> Option<Effect> {
        self.operations
            .iter()
            .chain(self.segments.iter().take(segments))
            .filter_map(Identifier::verb_effect)
            .max()
    }

    fn sql_effect(&self) -> Option<Effect> {
        let in_query = self.request.url.query_pairs().filter_map(|(_, value)| statement_effect(&value));
        self.payload.values().filter_map(statement_effect).chain(in_query).max()
    }

    /// Whether its operations all have `quality`, or else the end of its path.
    fn is_named(&self, quality: impl Fn(&Identifier) -> bool) -> bool {
        match &self.operations[..] {
            [] => self.segments.first().is_some_and(quality),
            operations => operations.iter().all(quality),
        }
    }

    fn keeps_alive(&self) -> bool {
        // Engine.IO's own packets: all but those that carry an event.
        let body = self.request.body.unwrap_or_default();
        let is_packet = matches!(body, "2" | "3" | "5" | "6" | "2probe")
            || ["40", "41", "43"].iter().any(|it| body.starts_with(it));
        // Some editors send their autosave along with a heartbeat.
        !self.carries_typed
            && (self.request.is_socket() && is_packet || self.is_named(Identifier::keeps_alive))
    }

    fn is_known_to_read(&self) -> bool {
        match &*self.method {
            "GET" | "HEAD" | "OPTIONS" if self.request.method == self.method => {
                let is_a_command = || address::is_a_command(self.request, &self.operations, &self.typed);
                return !(self.is_command_with_nonce() || self.method == "GET" && is_a_command());
            }
            "GET" | "HEAD" | "OPTIONS" => return true,
            "POST" | "PROPFIND" | "REPORT" | "SEARCH" | "QUERY" => {}
            _ if self.request.is_socket() => {}
            _ => return false,
        }
        match self.graphql {
            Some(GraphQl::Queries) => return true,
            Some(GraphQl::Mutation) => return false,
            _ => {}
        }
        let is_link_ping = self.request.headers.contains_key("ping-to");
        let is_bare = self.request.is_socket() && self.payload.json.is_none();
        if self.request.is_socket() && self.is_named(Identifier::connects) && !self.carries_typed
            || is_link_ping
        {
            return true;
        }
        if self.verb_effect(usize::MAX).is_some() || is_bare && self.carries_typed || self.belies_its_name() {
            return false;
        }
        // As in `/search/users`. Earlier in a path, a word may be the name of someone's project.
        let is_below_a_read = self.operations.is_empty()
            && matches!(&self.segments[..], [last, before, ..] if before.word_count() == 1 && before.plainly_reads() && last.noun_effect().is_none());
        let reads = self.method != "POST" && !self.request.is_socket()
            || is_below_a_read
            || self.is_named(if self.operations.is_empty() {
                Identifier::reads
            } else {
                Identifier::reads_as_operation
            });
        self.keeps_alive() || self.is_named(Identifier::only_inspects) || reads && self.sql_effect().is_none()
    }

    /// Whether its fields say that it writes, whatever it is called: `save=true` to `/preview`, or a title to `/poll`.
    fn belies_its_name(&self) -> bool {
        let fields = || self.payload.fields.iter().map(|(name, value)| (name.to_lowercase(), value));
        let has_flag = fields().any(|(name, value)| {
            matches!(&*name, "save" | "persist" | "commit" | "create" | "publish" | "delete" | "remove")
                && matches!(&**value, "true" | "1" | "on" | "yes")
        });
        // `/users/list` lists users, but `/boards/5/list` may make a list.
        let mut before = self.request.url.path().trim_end_matches('/').rsplit('/').skip(1);
        let is_of_things =
            before.next().is_some_and(|it| it.len() > 3 && it.chars().all(char::is_alphabetic));
        let is_given_a_name = |(name, value): (String, &String)| {
            matches!(&*name, "name" | "title" | "label" | "description" | "question")
                && self.typed.iter().any(|text| value.contains(text))
        };
        has_flag
            || self.operations.is_empty()
                && self.segments.first().is_some_and(Identifier::is_a_made_thing)
                && !is_of_things
                && fields().any(is_given_a_name)
    }

    /// An address that acts. A page's own address needs a nonce only to act, so there any command counts
    /// that is not known to read.
    fn is_command_with_nonce(&self) -> bool {
        let query = || self.request.url.query_pairs();
        let is_flag = |name: &str| !is_operation_key(name) && Identifier::of(name).word_count() <= 2;
        let flags =
            || query().any(|(name, _)| is_flag(&name) && Identifier::of(&name).verb_effect().is_some());
        let is_unknown = |operation: &Identifier| !operation.reads() && !operation.keeps_alive();
        let has_command = query().any(|(name, _)| matches!(&*name, "action" | "do" | "op" | "cmd" | "task"));
        let opens_a_command =
            self.request.resource_type == "Document" && has_command && self.operations.iter().any(is_unknown);
        self.request.carries_token()
            && (opens_a_command || self.verb_effect(1).or(self.sql_effect()).is_some() || flags())
    }

    fn into_write(self, typed: &[String]) -> Write {
        let Self { request, method, payload, .. } = &self;
        let by_method = match &**method {
            "DELETE" => Some(Effect::Delete),
            "PUT" | "PATCH" => Some(Effect::Edit),
            _ => None,
        };
        let graphql_names = self.graphql.as_ref().map(|graphql| graphql.names(payload)).unwrap_or_default();
        let mutations = graphql_names.iter().map(|name| Identifier::of(name));
        let by_mutation = mutations.filter_map(|name| name.verb_effect().max(name.noun_effect())).max();
        let by_noun =
            self.operations.iter().chain(self.segments.first()).filter_map(Identifier::noun_effect).max();
        let by_field = payload
            .fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .filter_map(|(name, _)| field_effect(name))
            .max();
        let said =
            [by_method, self.verb_effect(2), self.sql_effect(), by_mutation].into_iter().flatten().max();
        // A message takes the effect of its control, unless it plainly says worse.
        let said = said.filter(|effect| !request.is_socket() || *effect > Effect::Other);
        let effect = said.max(by_noun.filter(|effect| effect.always_asks() && !request.is_socket()));
        let suspected_effect = effect.max(by_noun.max(by_field).filter(|_| !request.is_socket()));
        let is_post = method == "POST";
        let suggests_change =
            self.verb_effect(2).or(effect).is_some() || matches!(self.graphql, Some(GraphQl::Mutation));
        let says_nothing_worse =
            is_post && !self.carries_typed && self.verb_effect(usize::MAX).or(effect).is_none();
        let is_heartbeat = says_nothing_worse && self.segments.iter().any(Identifier::keeps_alive);
        // A heartbeat's numbers report on the page: whether it is being edited, and for how long.
        let telling =
            payload.fields.iter().filter(|(_, value)| !is_heartbeat || value.contains(char::is_alphabetic));
        Write {
            shape: shape::shape(request, method, payload, graphql_names, typed),
            effect,
            suspected_effect,
            fingerprint: shape::fingerprint(request, method, telling).filter(|_| !self.carries_typed),
            is_anonymous: !self.carries_typed
                && match (&**method, request.resource_type) {
                    (_, "Document") => false,
                    // A tracker's picture may be called anything, and has the tracker's own cookies.
                    ("GET", "Image" | "Script") => !request.carries_token(),
                    ("GET" | "POST", _) => !self.has_credentials(),
                    _ => false,
                },
            may_follow_its_control: effect.is_none() && self.hints_at_reading(),
            may_be_routine: is_heartbeat
                || says_nothing_worse && self.segments.iter().any(Identifier::plainly_reads),
            may_only_open: method == "GET" && !request.carries_token(),
            carries_typed: self.carries_typed,
            field_names: payload
                .fields
                .iter()
                .filter(|(_, value)| !matches!(&**value, "false" | "0" | "null" | "no" | "off"))
                .map(|(name, _)| name.clone())
                .collect(),
            may_only_read: (is_post || request.is_socket()) && request.body.is_some() && !suggests_change,
        }
    }

    /// Nothing says what a binary message does. A POST must carry a SELECT, or go to an address such as `?export=`.
    fn hints_at_reading(&self) -> bool {
        let selects = |(name, value): &(String, String)| {
            name.to_lowercase().contains("sql") && sql::statements(value).next().is_some()
        };
        let mut flags = self.request.url.query_pairs().filter(|(_, value)| value.is_empty());
        self.request.resource_type == "BinarySocket"
            || self.method == "POST"
                && self.verb_effect(usize::MAX).is_none()
                && (self.payload.fields.iter().any(selects)
                    || flags.any(|(name, _)| matches!(&*name, "export" | "dump" | "download")))
    }

    fn has_credentials(&self) -> bool {
        let is_credential = |name: &str| {
            let name = name.to_lowercase();
            names_a_token(&name)
                || ["auth", "cookie", "session", "jwt", "secret", "signature", "api-key", "api_key", "apikey"]
                    .iter()
                    .any(|it| name.contains(it))
        };
        let Self { request, payload, .. } = self;
        request.body.is_none()
            || request.headers.keys().any(|name| is_credential(name))
            || request.url.query_pairs().any(|(name, _)| is_credential(&name))
            || payload.fields.iter().any(|(name, _)| is_credential(name))
    }
}

/// Whoever sends a card number pays, and whoever sends a password or a role changes an account.
fn field_effect(name: &str) -> Option<Effect> {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let last = name.rsplit(['.', '[']).next().unwrap_or_default().trim_end_matches(']');
    match last {
        _ if ["cardnumber", "ccnumber", "cvv", "cvc", "iban"].iter().any(|part| last.contains(part)) => {
            Some(Effect::Pay)
        }
        "role" | "roles" | "permissions" | "isadmin" | "newpassword" | "password" => Some(Effect::Account),
        _ => None,
    }
}
