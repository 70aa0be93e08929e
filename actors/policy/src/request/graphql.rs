//! Tells a GraphQL query from a mutation.

use serde_json::Value;

use super::payload::Payload;

/// What a request's body says as GraphQL.
pub(super) enum GraphQl {
    Queries,
    Mutation,
    /// Operations that the server knows by these ids. Their kind cannot be seen.
    Persisted(Vec<String>),
}

impl GraphQl {
    pub fn of(body: Option<&str>, payload: &Payload) -> Option<Self> {
        let Some(json) = &payload.json else { return document_kind(body?) };
        let calls = batch(json);
        let mut persisted = Vec::new();
        let mut all_known = !calls.is_empty();
        for call in calls {
            // Over a socket, a message wraps it.
            let call = call.get("payload").unwrap_or(call);
            match (call["query"].as_str().and_then(document_kind), persisted_id(call)) {
                (Some(Self::Mutation), _) => return Some(Self::Mutation),
                (Some(_), _) => {}
                (None, Some(id)) => persisted.push(id.to_owned()),
                (None, None) => all_known = false,
            }
        }
        all_known.then_some(if persisted.is_empty() { Self::Queries } else { Self::Persisted(persisted) })
    }

    /// The names that say which operations these are: their ids, or each mutation's first field.
    pub fn names(&self, payload: &Payload) -> Vec<String> {
        let first_field = |document: &str| {
            let selection = document.split_once("mutation")?.1.split_once('{')?.1;
            let field = selection.split(['(', '{', '}']).next()?;
            Some(field.rsplit(':').next()?.trim().to_owned())
        };
        match self {
            Self::Queries => Vec::new(),
            Self::Mutation => payload.values().filter_map(first_field).collect(),
            Self::Persisted(ids) => ids.clone(),
        }
    }
}

fn batch(json: &Value) -> &[Value] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}

fn persisted_id(call: &Value) -> Option<&str> {
    let hash = &call["extensions"]["persistedQuery"]["sha256Hash"];
    [hash, &call["documentId"], &call["queryId"]].into_iter().find_map(Value::as_str)
}

/// Reads just enough of a GraphQL document to see how each definition starts. `None` if it is not one.
fn document_kind(document: &str) -> Option<GraphQl> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut rest, mut closers, mut between, mut definitions) = (document, Vec::new(), true, 0);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match c {
            '#' => length = rest.find(['\n', '\r']).unwrap_or(rest.len()),
            ',' | '\u{feff}' => {}
            _ if c.is_whitespace() => {}
            '{' if between => {
                // JSON starts the same way, but with a quote.
                rest[1..].trim_start().starts_with(|c| is_name(c) || c == '.' || c == '#').then_some(())?;
                (closers, between) = (vec!['}'], false);
            }
            _ if between => {
                length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
                match &rest[..length] {
                    "mutation" => return Some(GraphQl::Mutation),
                    "query" | "fragment" | "subscription" => between = false,
                    _ => return None,
                }
            }
            '"' => length = string_length(rest)?,
            '{' => closers.push('}'),
            '(' => closers.push(')'),
            '}' | ')' => {
                closers.pop().filter(|closer| *closer == c)?;
                between = closers.is_empty() && c == '}';
                definitions += usize::from(between);
            }
            _ => {}
        }
        rest = &rest[length..];
    }
    (between && definitions > 0).then_some(GraphQl::Queries)
}

fn string_length(text: &str) -> Option<usize> {
    let text = text.as_bytes();
    let (quote, escape): (&[u8], &[u8]) =
        if text.starts_with(b"\"\"\"") { (b"\"\"\"", b"\\\"\"\"") } else { (b"\"", b"\\") };
    let mut at = quote.len();
    loop {
        match text.get(at..).filter(|rest| !rest.is_empty())? {
            rest if rest.starts_with(escape) => at += escape.len().max(2),
            rest if rest.starts_with(quote) => return Some(at + quote.len()),
            _ => at += 1,
        }
    }
}
