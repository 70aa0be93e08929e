//! What a scenario's steps can do, and what they can expect.

use std::fmt;

use derive_more::Display;

use super::target::Target;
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
