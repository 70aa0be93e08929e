//! Requests with `{{variables}}`. Each value is escaped for where it lands, so that it stays one value,
//! and is never itself looked through for variables.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use tabherd_config::{ErrorCode, Origin, SavedName, ToolError, invalid};

use super::request::{Request, address, header_name, method_of};
use crate::project_files::no_name_twice;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const FORM: &str = "application/x-www-form-urlencoded";
/// Past any limit on a request, and short of what a value that is repeated could grow to.
const MAX_FILLED_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "a_method")]
    pub method: Option<String>,
    pub url: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "headers")]
    pub headers: BTreeMap<String, Value>,
    /// Text, or JSON to be sent as such. An object can also be a form's fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

fn in_a_file<E: Error>(error: ToolError) -> E {
    let message = error.message.trim_end_matches('.');
    E::custom(message.strip_prefix("The ").map_or_else(|| message.to_owned(), |rest| format!("the {rest}")))
}

fn a_method<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let method = Option::<String>::deserialize(input)?.filter(|method| !method.trim().is_empty());
    method.as_deref().map(method_of).transpose().map_err(in_a_file::<D::Error>)?;
    Ok(method)
}

fn headers<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Value>, D::Error> {
    let headers: BTreeMap<String, Value> = no_name_twice(input)?;
    headers.keys().try_for_each(|name| header_name(name).map(drop)).map_err(in_a_file::<D::Error>)?;
    Ok(headers)
}

#[derive(Default)]
pub struct Variables {
    pub(super) plain: BTreeMap<SavedName, String>,
    /// Each with the one origin that it may be sent to. `None` if the vault has no value for it there.
    pub(super) secret: BTreeMap<SavedName, (Origin, Option<SecretString>)>,
}

impl Variables {
    /// Where its secrets may be sent.
    pub fn secret_origins(&self) -> impl Iterator<Item = &Origin> {
        self.secret.values().map(|(origin, _)| origin)
    }

    /// For one request, in place of what the environment says.
    pub fn set(&mut self, name: SavedName, value: &Value) {
        self.secret.remove(&name);
        self.plain.insert(name, text_of(value).into_owned());
    }
}

impl Template {
    pub fn method(&self) -> &str {
        self.method.as_deref().map(str::trim).filter(|method| !method.is_empty()).unwrap_or("GET")
    }

    /// In its address or headers, where double braces can hardly be meant as text.
    pub fn plainly_has_variables(&self) -> bool {
        has_variables(&self.url) || self.headers.values().any(|value| has_variables(&text_of(value)))
    }

    pub fn has_variables_in_body(&self) -> bool {
        self.body.as_ref().is_some_and(|body| has_variables(&text_of(body)))
    }

    /// Whether each `{{name}}` in its body is one of these, and so is hardly meant as text.
    pub fn body_is_covered_by(&self, Variables { plain, secret }: &Variables) -> bool {
        pieces(&self.body.as_ref().map(text_of).unwrap_or_default()).all(|piece| match piece {
            Piece::Text(_) => true,
            Piece::Variable(name, _) => plain.contains_key(name) || secret.contains_key(name),
        })
    }

    /// Without `variables`, braces are sent as they stand.
    pub fn fill(&self, variables: Option<&Variables>) -> Result<Request, ToolError> {
        let mut filler = Filler { variables, bound: Vec::new() };
        let url = filler.fill(self.url.trim(), in_address)?;
        let mut headers = Vec::new();
        for (name, value) in self.headers.iter().filter(|(_, value)| !value.is_null()) {
            let is_cookie = name.trim().eq_ignore_ascii_case("cookie");
            let value = filler.fill(&text_of(value), |before, value, _| match value {
                _ if value.contains(char::is_control) => Err("a header takes one line"),
                _ if is_cookie && !before.is_empty() && value.contains(';') => Err("a cookie takes no `;`"),
                _ => Ok(value.to_owned()),
            })?;
            headers.push((name.as_str(), value));
        }
        let text = self.body.as_ref().map(text_of).filter(|text| !text.is_empty());
        let given = headers.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case("content-type"));
        let kind = match (given, &text) {
            (Some((_, kind)), _) => kind.to_ascii_lowercase(),
            (None, Some(text)) => {
                headers.push(("content-type", kind_of(text).to_owned()));
                kind_of(text).to_owned()
            }
            (None, None) => String::new(),
        };
        let body = match &self.body {
            Some(Value::Object(fields)) if kind.trim_start().starts_with(FORM) => {
                Some(filler.fill_form(fields)?)
            }
            _ => text.map(|text| filler.fill_body(&text, &kind)).transpose()?,
        };
        let request = Request::new(self.method(), &url, headers, body)?;
        match filler.bound.into_iter().find(|(_, origin)| **origin != request.origin()) {
            Some((name, origin)) => Err(ErrorCode::NotAllowed
                .because(format!("The secret `{name}` may be sent only to {origin}. Nothing was sent."))),
            None => Ok(request),
        }
    }

    /// What can be checked before its variables are known. It is kept in a plain file.
    pub(super) fn check_for_saving(&self) -> Result<(), ToolError> {
        method_of(self.method())?;
        if !has_variables(&self.url) {
            address(self.url.trim())?;
        }
        let authority = self.url.split_once("://").map_or("", |(_, rest)| authority(rest));
        let password = authority.rsplit_once('@').and_then(|(user, _)| user.split_once(':'));
        let mut has_credential = password.is_some_and(|(_, password)| !has_variables(password));
        for (name, value) in &self.headers {
            has_credential |= Request::is_credential(&header_name(name)?) && !has_variables(&text_of(value));
        }
        if has_credential {
            return Err(invalid(
                "A credential is not saved in a plain file. Set it as a secret, and write {{its_name}} here.",
            ));
        }
        Ok(())
    }
}

struct Filler<'a> {
    variables: Option<&'a Variables>,
    /// The secrets that were used.
    bound: Vec<(&'a SavedName, &'a Origin)>,
}

impl<'a> Filler<'a> {
    /// `escape` is given what has been written so far, a value, and the template's rest.
    fn fill(
        &mut self,
        template: &str,
        mut escape: impl FnMut(&str, &str, &str) -> Result<String, &'static str>,
    ) -> Result<String, ToolError> {
        let Some(variables) = self.variables else { return Ok(template.to_owned()) };
        let mut filled = String::new();
        for piece in pieces(template) {
            match piece {
                Piece::Text(text) => filled.push_str(text),
                Piece::Variable(name, rest) => {
                    let escaped = escape(&filled, self.value(variables, name)?, rest);
                    filled += &escaped
                        .map_err(|rule| invalid(format!("`{name}` does not fit where it stands: {rule}.")))?;
                }
            }
            check_length(&filled)?;
        }
        Ok(filled)
    }

    /// A list is a field that is given several times.
    fn fill_form(&mut self, fields: &Map<String, Value>) -> Result<String, ToolError> {
        let mut form = String::new();
        for (name, values) in fields {
            let values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice);
            for value in values.iter().filter(|value| !value.is_null()) {
                let value = self.fill(&text_of(value), |_, value, _| Ok(value.to_owned()))?;
                form += &format!(
                    "{}{}={}",
                    if form.is_empty() { "" } else { "&" },
                    encoded(name),
                    encoded(&value)
                );
                check_length(&form)?;
            }
        }
        Ok(form)
    }

    fn fill_body(&mut self, template: &str, content_type: &str) -> Result<String, ToolError> {
        let kind = content_type.split(';').next().unwrap_or_default().trim();
        let mut json = JsonPosition::default();
        self.fill(template, |before, value, rest| {
            Ok(match kind {
                // It is the whole body, and so has no surroundings to break out of.
                _ if before.is_empty() && rest.is_empty() => value.to_owned(),
                _ if kind.ends_with("json") => json.escape(before, value),
                _ if kind.ends_with("xml") || kind.ends_with("html") => in_markup(value),
                FORM => encoded(value),
                _ if kind.starts_with("multipart/") && value.contains("\n--") => {
                    return Err("it would end its part");
                }
                _ => value.to_owned(),
            })
        })
    }

    fn value(&mut self, variables: &'a Variables, name: &str) -> Result<&'a str, ToolError> {
        match (variables.secret.get_key_value(name), variables.plain.get(name)) {
            (Some((name, (origin, Some(secret)))), _) => {
                self.bound.push((name, origin));
                Ok(secret.expose_secret())
            }
            (Some((_, (origin, None))), _) => Err(invalid(format!(
                "The secret `{name}` has no value for {origin}. The operator sets it with `tabherd secrets set`."
            ))),
            (None, Some(value)) => Ok(value),
            (None, None) => Err(invalid(format!(
                "The variable `{name}` has no value. Name an environment that has it, or set it with http_manage."
            ))),
        }
    }
}

fn check_length(filled: &str) -> Result<(), ToolError> {
    if filled.len() > MAX_FILLED_BYTES {
        return Err(invalid("With its variables the request is too large."));
    }
    Ok(())
}

enum Piece<'a> {
    Text(&'a str),
    /// Its name, and all that follows it.
    Variable(&'a str, &'a str),
}

/// Braces around anything but a name are text.
fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    fn variable(text: &str) -> Option<(&str, &str)> {
        let text = text.strip_prefix("{{")?.trim_start_matches(' ');
        let (name, after) =
            text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')?);
        Some((name, after.trim_start_matches(' ').strip_prefix("}}")?)).filter(|_| !name.is_empty())
    }
    std::iter::from_fn(move || {
        if let Some((name, after)) = variable(rest) {
            rest = after;
            return Some(Piece::Variable(name, after));
        }
        let next = rest.match_indices('{').map(|(at, _)| at).find(|&at| variable(&rest[at..]).is_some());
        let (text, after) = rest.split_at(next.unwrap_or(rest.len()));
        rest = after;
        (!text.is_empty()).then_some(Piece::Text(text))
    })
}

fn has_variables(text: &str) -> bool {
    pieces(text).any(|piece| matches!(piece, Piece::Variable(..)))
}

fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// Guesses the content type of a body that is given none.
fn kind_of(template: &str) -> &'static str {
    let sample: String =
        pieces(template).map(|piece| if let Piece::Text(text) = piece { text } else { "0" }).collect();
    let is_field = |field: &str| field.split_once('=').is_some_and(|(name, _)| !name.is_empty());
    if sample.trim_start().starts_with(['{', '[']) && is_json(&sample) {
        "application/json"
    } else if sample.starts_with("<?xml") {
        "application/xml"
    } else if !sample.contains(char::is_whitespace) && sample.split('&').all(is_field) {
        FORM
    } else {
        "text/plain; charset=utf-8"
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn encoded(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

fn authority(rest: &str) -> &str {
    rest.split(['/', '?', '#', '\\']).next().unwrap_or_default()
}

fn in_address(before: &str, value: &str, rest: &str) -> Result<String, &'static str> {
    if before.is_empty() {
        // A base address, which people write with or without its closing slash.
        return Ok(if rest.starts_with('/') { value.trim_end_matches('/') } else { value }.to_owned());
    }
    let after_scheme = before.split_once("://").map_or(before, |(_, after)| after);
    if authority(after_scheme) == after_scheme && !authority(rest).contains('@') {
        let is_host = value.chars().all(|c| c.is_alphanumeric() || ".-_:[]".contains(c));
        return if is_host { Ok(value.to_owned()) } else { Err("a host takes only a name and a port") };
    }
    // No escape keeps these from climbing the path.
    let segment = [before.rsplit('/').next().unwrap_or_default(), value, authority(rest)].concat();
    if !before.contains('?')
        && (matches!(&*segment, "." | "..") || matches!(value, "." | "..") && segment.contains("{{"))
    {
        return Err("a path takes no `.` or `..`");
    }
    Ok(encoded(value))
}

fn in_markup(value: &str) -> String {
    let text = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}

/// Follows JSON as it is written, far enough to tell whether it is inside a string.
#[derive(Default)]
struct JsonPosition {
    read: usize,
    in_string: bool,
    after_backslash: bool,
}

impl JsonPosition {
    fn escape(&mut self, before: &str, value: &str) -> String {
        for byte in before[self.read..].bytes() {
            self.in_string ^= byte == b'"' && !self.after_backslash;
            self.after_backslash = byte == b'\\' && !self.after_backslash;
        }
        self.read = before.len();
        let quoted = Value::from(value).to_string();
        match self {
            // A stray backslash would take the value's first character for its own.
            Self { in_string: true, after_backslash: true, .. } => {
                format!("\\{}", &quoted[1..quoted.len() - 1])
            }
            Self { in_string: true, .. } => quoted[1..quoted.len() - 1].to_owned(),
            _ if is_json(value) => value.to_owned(),
            _ => quoted,
        }
    }
}

#[cfg(test)]
mod tests;
