//! What a scenario's steps can do, and what they can expect.

use std::fmt;

use derive_more::Display;

use super::target::Target;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Open,
    Go,
    Click,
    DoubleClick,
    RightClick,
    Hover,
    Fill,
    Select,
    Check,
    Uncheck,
    Press,
    Upload,
    Drag,
    Scroll,
    Dialog,
    Login,
    Tab,
    Resize,
    Pause,
}

/// How a verb is written: `{ KEY = …, COMPANION = … }`.
pub struct Syntax {
    pub verb: Verb,
    pub key: &'static str,
    /// Whether the key's value is an element. Otherwise it is the first of the action's words.
    pub takes_element: bool,
    pub companion: Option<&'static str>,
}

/// The companion keys whose value is an element.
pub const ELEMENT_KEYS: [&str; 2] = ["on", "to"];

const fn syntax(
    verb: Verb,
    key: &'static str,
    takes_element: bool,
    companion: Option<&'static str>,
) -> Syntax {
    Syntax { verb, key, takes_element, companion }
}

pub const SYNTAX: [Syntax; 19] = [
    syntax(Verb::Open, "open", false, None),
    syntax(Verb::Go, "go", false, None),
    syntax(Verb::Click, "click", true, None),
    syntax(Verb::DoubleClick, "double_click", true, None),
    syntax(Verb::RightClick, "right_click", true, None),
    syntax(Verb::Hover, "hover", true, None),
    syntax(Verb::Fill, "fill", true, Some("with")),
    syntax(Verb::Select, "select", true, Some("option")),
    syntax(Verb::Check, "check", true, None),
    syntax(Verb::Uncheck, "uncheck", true, None),
    syntax(Verb::Press, "press", false, Some("on")),
    syntax(Verb::Upload, "upload", true, Some("file")),
    syntax(Verb::Drag, "drag", true, Some("to")),
    syntax(Verb::Scroll, "scroll", false, Some("on")),
    syntax(Verb::Dialog, "dialog", false, Some("with")),
    syntax(Verb::Login, "login", false, None),
    syntax(Verb::Tab, "tab", false, None),
    syntax(Verb::Resize, "resize", false, None),
    syntax(Verb::Pause, "pause", false, None),
];

impl Verb {
    pub fn syntax(self) -> &'static Syntax {
        SYNTAX.iter().find(|syntax| syntax.verb == self).expect("each verb has a syntax")
    }
}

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

    /// The same with each of its texts rewritten.
    pub fn map(&self, rewrite: &dyn Fn(&str) -> String) -> Self {
        Self {
            verb: self.verb,
            targets: self.targets.iter().map(|target| target.map(rewrite)).collect(),
            words: self.words.iter().map(|word| rewrite(word)).collect(),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let syntax = self.verb.syntax();
        let targets = self.targets.iter().map(Target::to_string);
        let words = self.words.iter().map(|word| format!("\"{word}\""));
        let parts: Vec<String> = if syntax.takes_element {
            targets.chain(words).collect()
        } else {
            words.chain(targets).collect()
        };
        write!(f, "{} {}", syntax.key, parts[0])?;
        match syntax.companion.filter(|_| parts.len() > 1) {
            Some(companion) => write!(f, " {companion} {}", parts[1..].join(", ")),
            None => Ok(()),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Check {
    Text(String),
    NoText(String),
    Url(String),
    Title(String),
    Element { target: Target, value: Option<String>, state: Option<String> },
    NoElement(Target),
    NoConsoleErrors,
}

impl Check {
    pub fn map(&self, rewrite: &dyn Fn(&str) -> String) -> Self {
        match self {
            Self::Text(text) => Self::Text(rewrite(text)),
            Self::NoText(text) => Self::NoText(rewrite(text)),
            Self::Url(text) => Self::Url(rewrite(text)),
            Self::Title(text) => Self::Title(rewrite(text)),
            Self::Element { target, value, state } => Self::Element {
                target: target.map(rewrite),
                value: value.as_deref().map(rewrite),
                state: state.clone(),
            },
            Self::NoElement(target) => Self::NoElement(target.map(rewrite)),
            Self::NoConsoleErrors => Self::NoConsoleErrors,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "expect text \"{text}\""),
            Self::NoText(text) => write!(f, "expect no text \"{text}\""),
            Self::Url(text) => write!(f, "expect address \"{text}\""),
            Self::Title(text) => write!(f, "expect title \"{text}\""),
            Self::Element { target, value, state } => {
                write!(f, "expect {target}")?;
                value.iter().try_for_each(|value| write!(f, " with value \"{value}\""))?;
                state.iter().try_for_each(|state| write!(f, " to be {state}"))
            }
            Self::NoElement(target) => write!(f, "expect no {target}"),
            Self::NoConsoleErrors => write!(f, "expect no console errors"),
        }
    }
}

/// A step that needs no model.
#[derive(Debug, Clone, PartialEq, Display)]
pub enum Command {
    Act(Action),
    Expect(Check),
}

impl Command {
    pub fn map(&self, rewrite: &dyn Fn(&str) -> String) -> Self {
        match self {
            Self::Act(action) => Self::Act(action.map(rewrite)),
            Self::Expect(check) => Self::Expect(check.map(rewrite)),
        }
    }
}
