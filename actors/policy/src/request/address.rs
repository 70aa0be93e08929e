//! Tells a GET that is a command by its words alone, as on a site that guards its writes with no nonce.

use url::Url;

use super::Request;
use super::payload::is_operation_key;
use super::words::{Identifier, has};

/// What the name of a program on a server ends in. Any other ending is a file's, as in `delete.svg`.
const PROGRAMS: [&str; 9] = ["php", "asp", "aspx", "ashx", "cgi", "jsp", "do", "action", "pl"];
/// Fields that choose what a list shows, or defeat a cache.
const LISTING_KEYS: &str =
    "q s query term search filter keyword prefix page limit offset per_page page_size cursor sort ordering _";

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A record's number, or its UUID or the like.
fn is_record(segment: &str) -> bool {
    is_number(segment)
        || segment.len() >= 16 && segment.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
}

/// Also one that a script fetches in place of the browser, or ahead of time.
fn asks_for_a_page(request: &Request<'_>) -> bool {
    request.resource_type == "Document"
        || request.headers.iter().any(|(name, value)| match &**name {
            "accept" => value.starts_with("text/html"),
            name => name == "rsc" || name.ends_with("purpose"),
        })
}

/// As in `/things/5/delete`. Where a site guards its writes, that is the page that asks whether you are sure.
pub(crate) fn may_command_a_record(url: &Url) -> bool {
    let mut segments = url.path().rsplit('/').filter(|segment| !segment.is_empty());
    let name = Identifier::of(segments.next().unwrap_or_default());
    name.word_count() == 1 && name.commands() && segments.next().is_some_and(is_record)
}

/// `operations` are those that its query names, and `typed` is what the agent has typed.
pub(super) fn is_a_command(request: &Request<'_>, operations: &[Identifier], typed: &[&str]) -> bool {
    let is_argument = |name: &str| !is_operation_key(name) && !has(LISTING_KEYS, &name.to_lowercase());
    let query = request.url.query_pairs().filter(|(name, value)| !value.is_empty() && is_argument(name));
    let arguments: Vec<_> = query.collect();
    let mut segments = request.url.path().rsplit('/').filter(|segment| !segment.is_empty()).peekable();
    let record_follows = segments.next_if(|last| is_record(last)).is_some();
    let last = segments.next().unwrap_or_default();
    let (name, is_a_program) = match last.rsplit_once('.') {
        Some((name, ending)) if PROGRAMS.contains(&ending) => (name, true),
        Some(_) => ("", false),
        // An article's title, as in `Cancel_culture`.
        None if last.starts_with(char::is_uppercase) && last.contains(['_', '-']) => ("", false),
        None => (last, false),
    };
    let name = Identifier::of(name);
    // As in `?delete=5`.
    let has_flag = arguments.iter().any(|(name, value)| {
        let name = name.to_lowercase();
        let verb = name.trim_end_matches("id").trim_end_matches('_');
        matches!(verb, "delete" | "del" | "remove" | "destroy") && is_record(value) && value != "0"
    });
    if asks_for_a_page(request) {
        let is_an_id = |name: &str| Identifier::of(name).ends_with("id");
        let has_object = record_follows
            || arguments.iter().any(|(name, value)| is_a_program || is_an_id(name) && is_record(value));
        return has_flag
            || name.commands() && has_object
            || !arguments.is_empty() && operations.iter().any(Identifier::commands);
    }
    let has_object = record_follows || segments.next().is_some_and(is_record) || !arguments.is_empty();
    let sends_text = arguments.iter().any(|(_, value)| typed.iter().any(|text| value.contains(text)));
    let acts = |it: &Identifier| {
        (it.commands() || it.commands_a_script()) && (has_object || !it.may_be_a_noun())
            || sends_text && it.stores()
    };
    has_flag || acts(&name) || operations.iter().any(acts)
}
