//! What a scenario's steps can do.

use std::fmt;

use itertools::Itertools;
use serde_json::Value;
use url::Url;

pub use super::check::Check;
use super::check::request_line;
use super::target::Target;
use super::variables::{Rewrite, TextKind, Variables, names_as};
use super::verb::Verb;

#[derive(Debug, Clone, PartialEq)]
pub struct Action {
    pub verb: Verb,
    /// In the order in which they are written, as are the words.
    pub targets: Vec<Target>,
    pub words: Vec<String>,
}

impl Action {
    pub fn plain(verb: Verb, word: impl Into<String>) -> Self {
        Self { verb, targets: Vec::new(), words: vec![word.into()] }
    }

    fn rewrite(&self, rewrite: Rewrite) -> Self {
        let kind = match self.verb {
            Verb::Open => TextKind::Address,
            Verb::Script => TextKind::Script,
            Verb::Unmock => TextKind::Name,
            _ => TextKind::Plain,
        };
        Self {
            verb: self.verb,
            targets: self.targets.iter().map(|target| target.rewrite(rewrite)).collect(),
            words: self.words.iter().map(|word| rewrite(word, kind)).collect(),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = self.verb;
        let targets = self.targets.iter().map(Target::to_string);
        let words = self.words.iter().map(|word| format!("\"{word}\""));
        let parts: Vec<String> = if verb.takes_element() {
            targets.chain(words).collect()
        } else {
            words.chain(targets).collect()
        };
        write!(f, "{} {}", verb.key(), parts[0])?;
        match verb.companion().filter(|_| parts.len() > 1) {
            Some(companion) => write!(f, " {companion} {}", parts[1..].join(", ")),
            None => Ok(()),
        }
    }
}

/// Keeps a value as a variable.
#[derive(Debug, Clone, PartialEq)]
pub struct Capture {
    pub name: String,
    pub from: Source,
    /// Of an element, in place of its text.
    pub attribute: Option<String>,
    /// What its last star stands for is kept.
    pub pattern: Option<String>,
}

#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Source {
    Element(Target),
    #[display("the address")]
    Url,
    /// A path into the answer to the last [`HttpRequest`].
    #[display("the response's \"{_0}\"")]
    Json(String),
    #[display("script \"{_0}\"")]
    Script(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Text(String),
    Json(Value),
}

impl Body {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Json(value) => value.to_string(),
        }
    }

    fn rewrite(&self, rewrite: Rewrite) -> Self {
        fn within(value: &Value, rewrite: Rewrite) -> Value {
            match value {
                Value::String(text) => rewrite(text, TextKind::Plain).into(),
                Value::Array(items) => items.iter().map(|item| within(item, rewrite)).collect(),
                Value::Object(fields) => {
                    fields.iter().map(|(key, it)| (key.clone(), within(it, rewrite))).collect()
                }
                other => other.clone(),
            }
        }
        match self {
            Self::Text(text) => Self::Text(rewrite(text, TextKind::Plain)),
            Self::Json(value) => Self::Json(within(value, rewrite)),
        }
    }
}

/// A request that is sent apart from the browser.
#[derive(Debug, Clone, PartialEq)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Body,
    /// Without it, any status below 400 will do.
    pub status: Option<u16>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mock {
    pub method: Option<String>,
    pub url: String,
    /// Without one, the request fails.
    pub status: Option<u16>,
    pub body: Body,
}

/// A step that needs no model.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Command {
    Act(Action),
    Expect(Check),
    #[display("capture {} from {}", _0.name, _0.from)]
    Capture(Capture),
    #[display("request \"{} {}\"", _0.method, _0.url)]
    Request(HttpRequest),
    #[display("mock \"{}\"", request_line(_0.method.as_deref(), &_0.url))]
    Mock(Mock),
    /// The arguments of `browser_emulate`.
    #[display("emulate {}", _0.iter().map(|(key, value)| format!("{key} \"{value}\"")).format(", "))]
    Emulate(Vec<(String, String)>),
}

impl Command {
    /// The same with each of its texts rewritten. Scripts stay as they are, since `${` is JavaScript's own there.
    pub fn map(&self, rewrite: &dyn Fn(&str) -> String) -> Self {
        self.rewrite(&|text, kind| if kind == TextKind::Script { text.to_owned() } else { rewrite(text) })
    }

    pub fn rewrite(&self, rewrite: Rewrite) -> Self {
        let pairs = |pairs: &[(String, String)]| {
            pairs.iter().map(|(key, value)| (key.clone(), rewrite(value, TextKind::Plain))).collect()
        };
        match self {
            Self::Act(action) => Self::Act(action.rewrite(rewrite)),
            Self::Expect(check) => Self::Expect(check.rewrite(rewrite)),
            Self::Capture(capture) => Self::Capture(Capture {
                from: match &capture.from {
                    Source::Element(target) => Source::Element(target.rewrite(rewrite)),
                    Source::Url => Source::Url,
                    Source::Json(path) => Source::Json(rewrite(path, TextKind::Plain)),
                    Source::Script(script) => Source::Script(rewrite(script, TextKind::Script)),
                },
                pattern: capture.pattern.as_deref().map(|pattern| rewrite(pattern, TextKind::Name)),
                ..capture.clone()
            }),
            Self::Request(request) => Self::Request(HttpRequest {
                url: rewrite(&request.url, TextKind::Address),
                headers: pairs(&request.headers),
                body: request.body.rewrite(rewrite),
                ..request.clone()
            }),
            Self::Mock(mock) => Self::Mock(Mock {
                url: rewrite(&mock.url, TextKind::Name),
                body: mock.body.rewrite(rewrite),
                ..mock.clone()
            }),
            Self::Emulate(parts) => Self::Emulate(pairs(parts)),
        }
    }

    /// In words, with its variables filled in and its secrets masked.
    pub fn shown(&self, variables: &Variables) -> String {
        self.map(&|text| variables.show(text)).to_string()
    }

    /// A variable that it uses, and that is not among the `known`.
    pub fn missing_variable(&self, known: &[&str]) -> Option<String> {
        let missing = std::cell::OnceCell::new();
        self.rewrite(&|text, kind| {
            if let Some(name) = names_as(text, kind).find(|name| !known.contains(name)) {
                missing.get_or_init(|| name.to_owned());
            }
            String::new()
        });
        missing.into_inner()
    }

    /// The variable that it defines.
    pub fn captures(&self) -> Option<&str> {
        if let Self::Capture(capture) = self { Some(&capture.name) } else { None }
    }

    /// Whether it needs `http`, and no browser.
    pub fn is_over_http(&self) -> bool {
        matches!(self, Self::Request(_) | Self::Capture(Capture { from: Source::Json(_), .. }))
    }

    /// Whether it needs `script`.
    pub fn is_scripted(&self) -> bool {
        matches!(
            self,
            Self::Mock(_)
                | Self::Act(Action { verb: Verb::Script | Verb::Clock | Verb::Unmock, .. })
                | Self::Expect(Check::Script(_) | Check::Storage { .. })
                | Self::Capture(Capture { from: Source::Script(_), .. })
        )
    }

    /// Whether a page must be open first. The others can set the scene for the first one.
    pub fn needs_page(&self) -> bool {
        let sets_up = matches!(
            self,
            Self::Mock(_) | Self::Emulate(_) | Self::Act(Action { verb: Verb::Open | Verb::Clock, .. })
        );
        !sets_up && !self.is_over_http()
    }
}

/// A time as JavaScript reads it. One without an offset is in the tab's own time zone.
pub fn clock_time(written: &str) -> Result<String, String> {
    let exact = written.trim().parse::<jiff::Timestamp>().map(|time| time.to_string());
    let read =
        exact.or_else(|_| written.trim().parse::<jiff::civil::DateTime>().map(|time| time.to_string()));
    read.map_err(|_| format!("\"{written}\" is not a time such as 2030-01-31T09:00 or 2030-01-31T09:00:00Z"))
}

/// Resolves an address as a link on the page `base` would be. The error leaves the address out, since it may
/// hold a secret.
pub fn address(base: Option<&str>, written: &str) -> Result<Url, String> {
    let base = base.and_then(|base| Url::parse(base).ok());
    let url = Url::options().base_url(base.as_ref()).parse(written.trim()).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        "this address must start with http:// or https://, or be a path under a `url` that does".to_owned()
    })
}
