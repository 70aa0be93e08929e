//! What a request carries: its fields, whether they are a form, JSON or a socket's message.

use serde_json::Value;

use super::Request;
use super::words::Identifier;

/// Bounds the work that one request can cause.
const MAX_FIELDS: usize = 2000;
/// Fields whose value names what an endpoint is to do.
const OPERATION_KEYS: [&str; 17] = [
    "call",
    "action",
    "action2",
    "method",
    "op",
    "operation",
    "operationname",
    "cmd",
    "command",
    "do",
    "task",
    "route",
    "rest_route",
    "fn",
    "func",
    "rpcids",
    "doc_id",
];
/// The same in a socket's messages. In a form they may as well describe the thing that is saved.
const MESSAGE_KEYS: [&str; 5] = ["type", "event", "msg", "msg_type", "header.msg_type"];

pub(super) struct Payload {
    /// A nested value's name is its path, as in `member.roles`. Text that has no fields is one without a name.
    pub fields: Vec<(String, String)>,
    /// The names of what the request is to do, as far as its query or its body gives them.
    pub operations: Vec<String>,
    pub json: Option<Value>,
}

pub(super) fn is_operation_key(name: &str) -> bool {
    let name = name.to_lowercase();
    // Some forms write it as `do[save]`.
    OPERATION_KEYS.contains(&name.split('[').next().unwrap_or_default())
}

fn is_identifier(text: &str) -> bool {
    text.len() <= 100 && text.contains(char::is_alphabetic) && !text.contains(char::is_whitespace)
}

impl Payload {
    pub fn of(request: &Request<'_>) -> Self {
        let body = request.body.unwrap_or_default();
        // Socket libraries put a packet's type before its JSON, or a separator after it.
        let framed = body.trim_start_matches(|c: char| c.is_ascii_digit()).trim_end_matches('\u{1e}');
        let json = serde_json::from_str(if request.is_socket() { framed } else { body }).ok();
        let json = json.filter(|json: &Value| json.is_object() || json.is_array());
        let mut fields = Vec::new();
        match &json {
            Some(json) => flatten("", json, &mut fields),
            None if request.is_socket() => fields.push((String::new(), body.to_owned())),
            None => fields = form_fields(body),
        }
        // The button that was pressed, as in `do[preview]`, replaces the `do` of the form's address.
        let is_replaced = |name: &str| fields.iter().any(|(field, _)| field.starts_with(&format!("{name}[")));
        let query = request
            .url
            .query_pairs()
            .into_owned()
            .filter(|(name, _)| !request.is_socket() && !is_replaced(name));
        let names_operation =
            |name: &str| is_operation_key(name) || request.is_socket() && MESSAGE_KEYS.contains(&name);
        let mut named: Vec<_> =
            query.chain(fields.iter().cloned()).filter(|(name, _)| names_operation(name)).collect();
        // A saved webhook or form may have a method of its own.
        named.retain(|(name, value)| name != "method" || !value.eq_ignore_ascii_case("get"));
        // Beside the name of a procedure, the others are its arguments, and count only if they say to write.
        if named.iter().any(|(name, _)| name == "call") {
            named.retain(|(name, value)| name == "call" || Identifier::of(value).verb_effect().is_some());
        }
        let operation = |(name, value): (String, String)| {
            name.split_once('[').map_or(value, |(_, key)| key.trim_end_matches(']').to_owned())
        };
        let mut operations: Vec<String> =
            named.into_iter().map(operation).filter(|value| is_identifier(value)).collect();
        if request.is_socket() {
            operations.extend(message_name(body, json.as_ref()));
        }
        operations.sort();
        operations.dedup();
        Self { fields, operations, json }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(_, value)| value.as_str())
    }
}

/// The name of a message that is a list, or a few bare words.
fn message_name(text: &str, json: Option<&Value>) -> Option<String> {
    let name = match json {
        // A Phoenix channel's message starts with two references and a topic.
        Some(Value::Array(parts)) if parts.len() == 5 && parts[4].is_object() => parts[3].as_str()?,
        Some(json) => json.get(0)?.as_str()?,
        None => text.split([' ', ':']).next()?,
    };
    is_identifier(name).then(|| name.to_owned())
}

fn flatten(path: &str, value: &Value, fields: &mut Vec<(String, String)>) {
    match value {
        _ if fields.len() >= MAX_FIELDS => {}
        Value::Object(object) => {
            let join = |name: &String| if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            object.iter().for_each(|(name, value)| flatten(&join(name), value, fields));
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(path, item, fields)),
        Value::String(text) => fields.push((path.to_owned(), text.clone())),
        other => fields.push((path.to_owned(), other.to_string())),
    }
}

/// In either of a form's encodings. A file's value is left empty.
fn form_fields(body: &str) -> Vec<(String, String)> {
    let Some((boundary, parts)) = body.split_once("\r\n").filter(|_| body.starts_with("--")) else {
        return match body {
            "" => Vec::new(),
            _ if body.contains(char::is_whitespace) || !body.contains('=') => {
                vec![(String::new(), body.to_owned())]
            }
            _ => url::form_urlencoded::parse(body.as_bytes()).into_owned().take(MAX_FIELDS).collect(),
        };
    };
    let field = |part: &str| {
        let (head, value) = part.split_once("\r\n\r\n")?;
        let name = head.split_once(" name=\"")?.1.split('"').next()?;
        Some((name.to_owned(), if head.contains(" filename=") { "" } else { value }.to_owned()))
    };
    parts.split(&format!("\r\n{boundary}")).filter_map(field).take(MAX_FIELDS).collect()
}
