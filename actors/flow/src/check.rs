//! What a scenario can expect.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::target::{Scope, Target};
use super::variables::{Rewrite, TextKind};

/// Each state, and the one that denies it.
pub const STATES: [[&str; 2]; 9] = [
    ["checked", "unchecked"],
    ["disabled", "enabled"],
    ["expanded", "collapsed"],
    ["selected", "unselected"],
    ["pressed", "unpressed"],
    ["required", "optional"],
    ["invalid", "valid"],
    ["focused", "unfocused"],
    ["readonly", "editable"],
];
/// The state of a checkbox that is neither checked nor unchecked.
pub const MIXED: &str = "mixed";

#[derive(Debug, Clone, PartialEq)]
pub enum Check {
    /// Without a scope, on the whole page.
    Text(String, Option<Scope>),
    NoText(String, Option<Scope>),
    Url(String),
    Title(String),
    /// The page's HTTP status.
    Status(u16),
    Element {
        target: Target,
        conditions: Vec<Condition>,
    },
    NoElement(Target),
    NoConsoleErrors,
    /// An alert, or a dialog that waits for its answer.
    Dialog(String),
    NoDialog,
    Download {
        name: String,
        text: Option<String>,
    },
    Request {
        sent: Sent,
        count: Option<String>,
    },
    NoRequest(Sent),
    /// Without a value, the key must be absent.
    Storage {
        area: Area,
        key: String,
        value: Option<String>,
    },
    Script(String),
}

#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Condition {
    /// As [`Count`] reads it, once its variables are filled in.
    #[display("with count {_0}")]
    Count(String),
    #[display("with texts [{}]", _0.iter().map(|it| format!("\"{it}\"")).format(", "))]
    Texts(Vec<String>),
    #[display("with value \"{_0}\"")]
    Value(String),
    #[display("to be {_0}")]
    State(String),
    #[display("with class \"{_0}\"")]
    Class(String),
    #[display("without class \"{_0}\"")]
    NoClass(String),
    #[display("with attribute {_0} \"{_1}\"")]
    Attribute(String, String),
    #[display("without attribute {_0}")]
    NoAttribute(String),
    #[display("with style {_0} \"{_1}\"")]
    Style(String, String),
}

/// The requests that a check is about.
#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    pub method: Option<String>,
    pub url: String,
    pub status: Option<u16>,
    pub body: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Local,
    Session,
}

/// A number, or a bound such as `>0` or `<=3`.
#[derive(Debug, Clone, PartialEq)]
pub struct Count(pub std::ops::RangeInclusive<usize>);

impl std::str::FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (sign, digits) = text.trim().split_at(text.trim().find(|c| !"<>= ".contains(c)).unwrap_or(0));
        let range = digits.parse::<usize>().ok().and_then(|number| match sign.trim() {
            "" => Some(number..=number),
            ">" => Some(number.checked_add(1)?..=usize::MAX),
            ">=" if number > 0 => Some(number..=usize::MAX),
            "<" => Some(0..=number.checked_sub(1)?),
            "<=" => Some(0..=number),
            _ => None,
        });
        range
            .map(Self)
            .ok_or_else(|| format!("\"{text}\" is no count that could fail; write 3, \">0\" or \"<=3\""))
    }
}

impl Check {
    pub fn rewrite(&self, rewrite: Rewrite) -> Self {
        let name = |text: &String| rewrite(text, TextKind::Name);
        let within = |scope: &Option<Scope>| scope.as_ref().map(|scope| scope.rewrite(rewrite));
        match self {
            Self::Text(text, scope) => Self::Text(name(text), within(scope)),
            Self::NoText(text, scope) => Self::NoText(name(text), within(scope)),
            Self::Url(text) => Self::Url(name(text)),
            Self::Title(text) => Self::Title(name(text)),
            Self::Element { target, conditions } => Self::Element {
                target: target.rewrite(rewrite),
                conditions: conditions.iter().map(|condition| condition.rewrite(rewrite)).collect(),
            },
            Self::NoElement(target) => Self::NoElement(target.rewrite(rewrite)),
            Self::Dialog(text) => Self::Dialog(name(text)),
            Self::Download { name: file, text } => {
                Self::Download { name: name(file), text: text.as_ref().map(name) }
            }
            Self::Request { sent, count } => Self::Request {
                sent: sent.rewrite(rewrite),
                count: count.as_deref().map(|count| rewrite(count, TextKind::Plain)),
            },
            Self::NoRequest(sent) => Self::NoRequest(sent.rewrite(rewrite)),
            Self::Storage { area, key, value } => Self::Storage {
                area: *area,
                key: rewrite(key, TextKind::Plain),
                value: value.as_deref().map(|value| rewrite(value, TextKind::Value)),
            },
            Self::Script(script) => Self::Script(rewrite(script, TextKind::Script)),
            Self::Status(_) | Self::NoConsoleErrors | Self::NoDialog => self.clone(),
        }
    }

    /// Whether it can show that something was achieved, and not only that nothing went wrong.
    pub fn can_prove(&self) -> bool {
        !matches!(self, Self::NoConsoleErrors | Self::NoDialog | Self::NoRequest(_) | Self::Status(_))
    }
}

impl Condition {
    fn rewrite(&self, rewrite: Rewrite) -> Self {
        let value = |text: &String| rewrite(text, TextKind::Value);
        match self {
            Self::Count(count) => Self::Count(rewrite(count, TextKind::Plain)),
            Self::Texts(texts) => Self::Texts(texts.iter().map(value).collect()),
            Self::Value(text) => Self::Value(value(text)),
            Self::Class(class) => Self::Class(rewrite(class, TextKind::Name)),
            Self::NoClass(class) => Self::NoClass(rewrite(class, TextKind::Name)),
            Self::Attribute(name, text) => Self::Attribute(name.clone(), value(text)),
            Self::Style(name, text) => Self::Style(name.clone(), value(text)),
            Self::State(_) | Self::NoAttribute(_) => self.clone(),
        }
    }
}

impl Sent {
    fn rewrite(&self, rewrite: Rewrite) -> Self {
        let body = self.body.as_deref().map(|body| rewrite(body, TextKind::Name));
        Self { url: rewrite(&self.url, TextKind::Name), body, ..self.clone() }
    }
}

/// A method and an address as they are written together.
pub fn request_line(method: Option<&str>, url: &str) -> String {
    method.map_or(url.to_owned(), |method| format!("{method} {url}"))
}

impl Display for Check {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("expect ")?;
        match self {
            Self::Text(text, None) => write!(f, "text \"{text}\""),
            Self::NoText(text, None) => write!(f, "no text \"{text}\""),
            Self::Text(text, Some(scope)) => write!(f, "text \"{text}\" in {scope}"),
            Self::NoText(text, Some(scope)) => write!(f, "no text \"{text}\" in {scope}"),
            Self::Url(text) => write!(f, "address \"{text}\""),
            Self::Title(text) => write!(f, "title \"{text}\""),
            Self::Status(status) => write!(f, "status {status}"),
            Self::Element { target, conditions } if conditions.is_empty() => write!(f, "{target}"),
            Self::Element { target, conditions } => write!(f, "{target} {}", conditions.iter().format(", ")),
            Self::NoElement(target) => write!(f, "no {target}"),
            Self::NoConsoleErrors => f.write_str("no console errors"),
            Self::Dialog(text) => write!(f, "dialog \"{text}\""),
            Self::NoDialog => f.write_str("no dialog"),
            Self::Download { name, text: None } => write!(f, "download \"{name}\""),
            Self::Download { name, text: Some(text) } => {
                write!(f, "download \"{name}\" with text \"{text}\"")
            }
            Self::Request { sent, count: None } => write!(f, "request {sent}"),
            Self::Request { sent, count: Some(count) } => write!(f, "request {sent} with count {count}"),
            Self::NoRequest(sent) => write!(f, "no request {sent}"),
            Self::Storage { key, value: Some(value), .. } => write!(f, "stored \"{key}\" to be \"{value}\""),
            Self::Storage { key, value: None, .. } => write!(f, "no stored \"{key}\""),
            Self::Script(script) => write!(f, "script \"{script}\""),
        }
    }
}

impl Display for Sent {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", request_line(self.method.as_deref(), &self.url))?;
        self.status.iter().try_for_each(|status| write!(f, " with status {status}"))?;
        self.body.iter().try_for_each(|body| write!(f, " with body \"{body}\""))
    }
}
