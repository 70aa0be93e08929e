//! What stays the same when a page sends "the same" request again.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::payload::{Payload, is_operation_key};
use super::{Request, names_a_token, sql};

const MAX_SHAPE_FIELDS: usize = 40;
/// Fields that count or time a page's requests, and say nothing of what they do.
const COUNTER_KEYS: [&str; 12] =
    ["_", "t", "ts", "time", "timestamp", "seq", "rid", "id", "ref", "ack", "rand", "nocache"];

/// A record's number, or a name that a machine made up.
fn is_id(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let is_token =
        text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    digits > 0 && (digits == text.len() || is_token && digits * 5 >= text.len())
}

fn is_counter(name: &str) -> bool {
    let name = name.rsplit(['.', '[']).next().unwrap_or_default().trim_end_matches(']').to_lowercase();
    COUNTER_KEYS.contains(&name.trim_start_matches('_'))
        || name == "_"
        || name.ends_with("_id")
        || names_a_token(&name)
}

/// `text` with each id in it as `*`.
fn without_ids(text: &str, separators: &[char]) -> String {
    let blank = |part: &str| {
        let name = part.trim_end_matches(separators);
        if is_id(name) { format!("*{}", &part[name.len()..]) } else { part.to_owned() }
    };
    text.split_inclusive(separators).map(blank).collect()
}

/// The method, the path with ids blanked, the query without nonces and times, the body's field names,
/// and the values that name an operation. It holds nothing that the agent `typed`.
pub(super) fn shape(
    request: &Request<'_>,
    method: &str,
    payload: &Payload,
    graphql_names: Vec<String>,
    typed: &[String],
) -> String {
    let is_typed = |value: &str| {
        !value.is_empty() && typed.iter().any(|text| text.contains(value) || value.contains(text))
    };
    let path = without_ids(request.url.path(), &['/']);
    let is_typed_segment = |segment: &str| {
        let segment = url::form_urlencoded::parse(segment.as_bytes()).next().unwrap_or_default().0;
        typed.iter().any(|text| *text == segment)
    };
    let path: Vec<&str> =
        path.split('/').map(|segment| if is_typed_segment(segment) { "*" } else { segment }).collect();
    let mut shape = format!("{method} {}{}", request.url.origin().ascii_serialization(), path.join("/"));
    let kept =
        request.url.query_pairs().into_owned().filter(|(name, _)| !request.is_socket() && !is_counter(name));
    let pair = |(name, value): (String, String)| {
        let is_plain = value.len() <= 60 && !value.contains(char::is_whitespace) && !is_typed(&value);
        let value =
            if is_plain || is_operation_key(&name) { without_ids(&value, &['/']) } else { "*".to_owned() };
        format!("{name}={value}")
    };
    let query: BTreeSet<String> = kept.map(pair).collect();
    if !query.is_empty() {
        shape += &format!("?{}", Vec::from_iter(query).join("&"));
    }
    let in_query = |operation: &&String| request.url.query_pairs().any(|(_, value)| value == **operation);
    let operations =
        payload.operations.iter().filter(|operation| !in_query(operation) && !typed.contains(operation));
    let keywords = payload.values().flat_map(sql::statements).map(|(keyword, _)| keyword);
    let operations: BTreeSet<String> =
        operations.map(|it| without_ids(it, &['/', ':'])).chain(keywords).chain(graphql_names).collect();
    operations.iter().for_each(|operation| shape += &format!(" {operation}"));
    let names = payload.fields.iter().filter(|(name, _)| !name.is_empty() && !typed.contains(name));
    let names: BTreeSet<String> = names.map(|(name, _)| without_ids(name, &['.', '[', ']'])).collect();
    if !names.is_empty() {
        shape += &format!(" ({})", Vec::from_iter(names.into_iter().take(MAX_SHAPE_FIELDS)).join(", "));
    }
    shape
}

/// Equal for two requests that differ only in ids and times. `None` if the body cannot be seen.
pub(super) fn fingerprint<'a>(
    request: &Request<'_>,
    method: &str,
    fields: impl Iterator<Item = &'a (String, String)>,
) -> Option<u64> {
    request.body?;
    let mut hasher = DefaultHasher::new();
    // To delete another thing is to do something else.
    let exact = method == "DELETE";
    let path = if exact { request.url.path().to_owned() } else { without_ids(request.url.path(), &['/']) };
    (method, request.url.origin().ascii_serialization(), path).hash(&mut hasher);
    for (name, value) in request.url.query_pairs().into_owned().chain(fields.cloned()) {
        // A short number is as likely a quantity that the agent has changed.
        let varies = |part: &str| is_id(part) && (part.len() >= 8 || is_counter(&name));
        let kept: Vec<&str> = value.split([' ', ',', '|']).filter(|part| exact || !varies(part)).collect();
        (&name, (exact || !names_a_token(&name.to_lowercase())).then_some(kept)).hash(&mut hasher);
    }
    Some(hasher.finish())
}
