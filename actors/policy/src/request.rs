//! Tells a request that changes something from one that only reads.

use serde_json::Value;
use url::Url;

/// A request that a page is about to send.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    /// `None` if it has one that cannot be seen.
    pub body: Option<&'a str>,
    /// As the DevTools protocol names it: `Document`, `XHR`, `Fetch`, `Ping`.
    pub resource_type: &'a str,
}

/// What a request's body says as GraphQL.
enum GraphQl {
    Queries,
    Mutation,
    /// Operations that the server knows by these ids. Their kind cannot be seen.
    Persisted(Vec<String>),
}

impl Request<'_> {
    /// What `--reads-only` remembers of it, or `None` if it says itself that it writes or cannot be seen.
    ///
    /// Where one path serves many operations, the operation is part of the address.
    pub fn reads_only_address(&self) -> Option<String> {
        if !self.method.eq_ignore_ascii_case("POST") {
            return None;
        }
        let mut operations = match self.graphql() {
            Some(GraphQl::Mutation) => return None,
            Some(GraphQl::Persisted(ids)) => ids,
            _ => Vec::new(),
        };
        let json = serde_json::from_str::<Value>(self.body?).ok();
        let form = if json.is_none() { self.form_fields() } else { Vec::new() };
        for (key, value) in self.url.query_pairs().into_owned().chain(form) {
            if OPERATION_KEYS.contains(&&*key) {
                operations.push(format!("{key}={value}"));
            }
        }
        for call in json.iter().flat_map(batch) {
            let named =
                OPERATION_KEYS.iter().filter_map(|key| Some(format!("{key}={}", call[key].as_str()?)));
            operations.extend(named);
        }
        operations.sort();
        operations.dedup();
        let address = format!("{}{}", self.url.origin().ascii_serialization(), self.url.path());
        Some([address].into_iter().chain(operations).collect::<Vec<_>>().join(" "))
    }

    /// What its body holds as a form, in either encoding. A file's value is left empty.
    pub fn form_fields(&self) -> Vec<(String, String)> {
        let body = self.body.unwrap_or_default();
        let Some((boundary, parts)) = body.split_once("\r\n").filter(|_| body.starts_with("--")) else {
            let is_form = body.contains('=');
            return url::form_urlencoded::parse(body.as_bytes()).into_owned().filter(|_| is_form).collect();
        };
        let field = |part: &str| {
            let (head, value) = part.split_once("\r\n\r\n")?;
            let name = head.split_once(" name=\"")?.1.split('"').next()?;
            Some((name.to_owned(), if head.contains(" filename=") { "" } else { value }.to_owned()))
        };
        parts.split(&format!("\r\n{boundary}")).filter_map(field).collect()
    }

    /// Whether its query has a value that guards against forged requests, which only a write needs.
    pub fn carries_token(&self) -> bool {
        self.url.query_pairs().any(|(key, _)| names_a_token(&key.to_lowercase()))
    }

    pub fn may_write(&self) -> bool {
        let is = |methods: &[&str]| methods.iter().any(|method| self.method.eq_ignore_ascii_case(method));
        let beacon = matches!(self.resource_type, "Ping" | "CSPViolationReport");
        let query = || is(&["POST"]) && matches!(self.graphql(), Some(GraphQl::Queries));
        !(is(&["GET", "HEAD", "OPTIONS"]) || beacon || query())
    }

    fn graphql(&self) -> Option<GraphQl> {
        let body = self.body?;
        let Ok(json) = serde_json::from_str::<Value>(body) else { return document_kind(body) };
        let calls = batch(&json);
        let mut persisted = Vec::new();
        let mut all_known = !calls.is_empty();
        for call in calls {
            match (call["query"].as_str().and_then(document_kind), persisted_id(call)) {
                (Some(GraphQl::Mutation), _) => return Some(GraphQl::Mutation),
                (Some(_), _) => {}
                (None, Some(id)) => persisted.push(id.to_owned()),
                (None, None) => all_known = false,
            }
        }
        all_known.then_some(if persisted.is_empty() {
            GraphQl::Queries
        } else {
            GraphQl::Persisted(persisted)
        })
    }
}

const OPERATION_KEYS: [&str; 8] = ["action", "method", "_method", "op", "cmd", "do", "rpcids", "doc_id"];

pub(super) fn names_a_token(key: &str) -> bool {
    key == "sesskey" || ["token", "nonce", "csrf"].iter().any(|part| key.contains(part))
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
