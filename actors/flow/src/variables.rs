//! `${name}` in a scenario's texts.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{MASK, Scrubber, wildcard};

use super::number;
use super::text_search::stands_alone;

/// The variable that differs for each attempt, so that scenarios side by side can each make their own records.
pub const UNIQUE: &str = "unique";

/// The variable that holds the name of the agent which takes the step.
pub const AGENT: &str = "agent";
/// The object in which a script finds the variables.
const IN_SCRIPTS: &str = "vars.";

/// What a step's text is for, which decides how a value must be written in it to stay text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextKind {
    Plain,
    /// A pattern that may not be empty.
    Name,
    /// A pattern that may.
    Value,
    Address,
    Selector,
    Script,
}

pub type Rewrite<'r> = &'r dyn Fn(&str, TextKind) -> String;

#[derive(Debug, Clone)]
pub enum Variable {
    /// May use other variables.
    Written(String),
    /// From the command line or the environment, and taken as it is.
    Given(String),
    Secret(SecretString),
}

#[derive(Debug, Clone, Default)]
pub struct Variables(BTreeMap<String, Variable>);

pub(crate) enum Piece<'t> {
    Text(&'t str),
    Name(&'t str),
}

/// Splits a text into literals and variables. `$${` is a plain `${`.
pub(crate) fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        text = match (before.strip_suffix('$'), after.split_once('}')) {
            (Some(before), _) => {
                pieces.extend([Piece::Text(before), Piece::Text("${")]);
                after
            }
            (None, closed) => {
                let (name, rest) = closed.unwrap_or((after, ""));
                pieces.extend([Piece::Text(before), Piece::Name(name.trim())]);
                rest
            }
        };
    }
    pieces.push(Piece::Text(text));
    pieces
}

pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    names_as(text, TextKind::Plain)
}

/// The variables that a text of this kind uses. A script writes them as `vars.name`.
pub fn names_as(text: &str, kind: TextKind) -> impl Iterator<Item = &str> {
    let pieces = if kind == TextKind::Script { script_pieces(text) } else { pieces(text) };
    pieces.into_iter().filter_map(|piece| if let Piece::Name(name) = piece { Some(name) } else { None })
}

/// Splits a script into code and the names that it reads as `vars.NAME`.
fn script_pieces(script: &str) -> Vec<Piece<'_>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut pieces, mut taken) = (Vec::new(), 0);
    for (at, _) in script.match_indices(IN_SCRIPTS) {
        let name = script[at + IN_SCRIPTS.len()..].split(|c| !is_word(c)).next().unwrap_or_default();
        if at >= taken && !name.is_empty() && !script[..at].ends_with(|c| is_word(c) || c == '.' || c == '$')
        {
            pieces.extend([Piece::Text(&script[taken..at]), Piece::Name(name)]);
            taken = at + IN_SCRIPTS.len() + name.len();
        }
    }
    pieces.push(Piece::Text(&script[taken..]));
    pieces
}

/// Puts the arguments of a `use` in place of their names. They may hold variables, which stay.
pub fn substitute(text: &str, values: &BTreeMap<String, String>) -> String {
    let piece = |piece| match piece {
        Piece::Text(text) => text.replace("${", "$${"),
        Piece::Name(name) => values.get(name).cloned().unwrap_or_else(|| format!("${{{name}}}")),
    };
    pieces(text).into_iter().map(piece).collect()
}

/// As [`substitute`], with each argument as an expression.
pub fn substitute_in_script(script: &str, values: &BTreeMap<String, String>) -> String {
    let term = |piece| match piece {
        Piece::Text(text) => serde_json::json!(text).to_string(),
        Piece::Name(name) => format!("{IN_SCRIPTS}{name}"),
    };
    let piece = |piece| match piece {
        Piece::Text(code) => code.to_owned(),
        Piece::Name(name) => match values.get(name) {
            Some(value) => format!("[{}].join('')", pieces(value).into_iter().map(term).format(",")),
            None => format!("{IN_SCRIPTS}{name}"),
        },
    };
    script_pieces(script).into_iter().map(piece).collect()
}

impl Variables {
    /// Defines a variable. A written value is joined to the variables before it here, so none can come to use
    /// itself.
    pub fn define(&mut self, name: &str, variable: Variable) {
        let variable = match variable {
            Variable::Written(text) if self.is_secret(&text) => Variable::Secret(self.fill(&text).into()),
            Variable::Written(text) => Variable::Written(self.join(&text, &|_| None)),
            other => other,
        };
        self.0.insert(name.to_owned(), variable);
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).chain([UNIQUE]).collect()
    }

    pub fn is_secret(&self, text: &str) -> bool {
        names_in(text).any(|name| matches!(self.0.get(name), Some(Variable::Secret(_))))
    }

    /// These variables with `unique` drawn.
    pub fn for_attempt(&self) -> Self {
        let mut drawn = self.clone();
        let unique = format!("u{:010x}", rand::random::<u64>() >> 24);
        for variable in drawn.0.values_mut() {
            if let Variable::Secret(secret) = variable {
                *secret = secret.expose_secret().replace("${unique}", &unique).into();
            }
        }
        drawn.0.insert(UNIQUE.to_owned(), Variable::Given(unique));
        drawn
    }

    /// Substitutes variables. It leaves what it does not know, and keeps escapes, so the result can be joined
    /// again.
    fn join(&self, text: &str, secret: &dyn Fn(&SecretString) -> Option<String>) -> String {
        let escaped = |text: &str| text.replace("${", "$${");
        let joined = pieces(text).into_iter().map(|piece| match piece {
            Piece::Text(text) => escaped(text),
            Piece::Name(name) => match self.0.get(name) {
                Some(Variable::Written(text)) => Some(self.join(text, secret)),
                Some(Variable::Given(text)) => Some(escaped(text)),
                Some(Variable::Secret(value)) => secret(value).map(|text| escaped(&text)),
                None => None,
            }
            .unwrap_or_else(|| format!("${{{name}}}")),
        });
        joined.collect()
    }

    pub fn fill(&self, text: &str) -> String {
        self.join(text, &|secret| Some(secret.expose_secret().to_owned())).replace("$${", "${")
    }

    pub fn value(&self, name: &str) -> Option<String> {
        self.0.contains_key(name).then(|| self.fill(&format!("${{{name}}}")))
    }

    pub fn copy_from(&mut self, other: &Self, name: &str) {
        self.0.extend(other.0.get(name).map(|variable| (name.to_owned(), variable.clone())));
    }

    /// As [`Self::fill`], where a value from outside the file stays text: no wildcard, query or code.
    pub fn fill_as(&self, text: &str, kind: TextKind) -> String {
        if kind == TextKind::Script {
            let used = names_as(text, kind).filter_map(|name| Some((name, self.value(name)?)));
            return format!("{{ const vars = {};\n{text}\n}}", used.collect::<serde_json::Value>());
        }
        pieces(text).into_iter().fold(String::new(), |filled, piece| {
            let name = match piece {
                Piece::Text(text) => return filled + text,
                Piece::Name(name) => name,
            };
            let value = self.fill(&format!("${{{name}}}"));
            let is_in_query =
                filled.contains('?') && filled.rsplit(['?', '&']).next().is_some_and(|it| it.contains('='));
            filled
                + &match kind {
                    _ if matches!(self.0.get(name), Some(Variable::Written(_)) | None) => value,
                    TextKind::Name | TextKind::Value => wildcard::escaped(&value),
                    TextKind::Address if is_in_query => {
                        utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string()
                    }
                    TextKind::Selector => {
                        value.replace('\\', "\\\\").replace('"', "\\\"").replace('\'', "\\'")
                    }
                    _ => value,
                }
        })
    }

    /// As [`Self::fill`], for people to read.
    pub fn show(&self, text: &str) -> String {
        self.join(text, &|_| Some(MASK.to_owned())).replace("$${", "${")
    }

    pub fn scrubber(&self) -> Scrubber {
        let scrubber = Scrubber::default();
        for variable in self.0.values() {
            if let Variable::Secret(secret) = variable {
                let text = secret.expose_secret();
                let forms = [
                    text.to_owned(),
                    wildcard::escaped(text),
                    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
                ];
                forms.into_iter().unique().for_each(|form| scrubber.add(&form.into()));
            }
        }
        scrubber
    }

    /// Puts names back for the values in `text`: of secrets, of `unique`, and of those that `source` uses.
    pub fn unfill(&self, text: &str, source: &str) -> String {
        let wanted = |(name, variable): &(&String, &Variable)| {
            matches!(variable, Variable::Secret(_))
                || *name == UNIQUE
                || names_in(source).any(|used| used == *name)
        };
        let marks = self.0.iter().filter(wanted).map(|(name, _)| format!("${{{name}}}"));
        let mut values: Vec<(String, String)> = marks.map(|mark| (self.fill(&mark), mark)).collect();
        values.retain(|(value, _)| !value.is_empty());
        values.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        let (mut written, mut at, numbers) = (String::new(), 0, number::all_in(text));
        while let Some(next) = text[at..].chars().next() {
            let here = |(value, _): &&(String, String)| {
                let is_in_a_number = |number: &Range<usize>| {
                    number.start <= at && at + value.len() <= number.end && number.len() > value.len()
                };
                text[at..].starts_with(value)
                    && stands_alone(text, at, value.len())
                    && !numbers.iter().any(is_in_a_number)
            };
            // After a dollar sign, a mark would read as an escape.
            if let Some((value, mark)) = values.iter().find(here).filter(|_| !written.ends_with('$')) {
                written += mark;
                at += value.len();
            } else {
                written += if text[at..].starts_with("${") { "$" } else { "" };
                written.push(next);
                at += next.len_utf8();
            }
        }
        written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_go_in_and_come_out_again() {
        let mut variables = Variables::default();
        variables.define("count", Variable::Written("2".to_owned()));
        variables.define("key", Variable::Secret("s3${x}".into()));
        variables.define("mail", Variable::Written("${count}-${unique}@example.com".to_owned()));
        let variables = variables.for_attempt();
        let written = "${mail}: ${count} of 22, ${key}, $${count}";
        let filled = variables.fill(written);
        assert!(
            filled.starts_with("2-u") && filled.ends_with("@example.com: 2 of 22, s3${x}, ${count}"),
            "{filled}"
        );
        assert_eq!(variables.unfill(&filled, "${mail} ${count}"), written);
        assert_eq!(variables.show("${key}!"), "[secret]!");
    }
}
