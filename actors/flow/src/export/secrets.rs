//! Puts variables in the place of secrets: those that were typed, and those that the daemon has masked.

use itertools::Itertools;
use tabherd_config::text::one_line;
use tabherd_config::wildcard::escaped;
use tabherd_config::{MASK, Scrubber, is_secret_name, mask_named_secrets};
use tabherd_protocol::SnapshotNode;

use super::{TakenStep, web_address};

/// A shorter secret, such as one digit of a code, is replaced only where it was typed.
const MIN_SOUGHT_BYTES: usize = 4;
const MAX_NAME_CHARS: usize = 30;

#[derive(Default)]
pub struct Secrets {
    /// The variables that are in use.
    pub names: Vec<String>,
    /// Each secret, or text with a masked one, and its variable.
    values: Vec<(String, String)>,
    /// Finds the typed ones in any encoding.
    scrubber: Scrubber,
}

pub fn environment_name(variable: &str) -> String {
    format!("TEST_{}", variable.to_ascii_uppercase())
}

pub fn is_typed_secret(step: &TakenStep) -> bool {
    let hints_at_secret = |node: SnapshotNode| node.name.is_empty() && node.hints().any(is_secret_name);
    let mut fields =
        step.call.elements.iter().filter(|field| matches!(&*field.role, "textbox" | "spinbutton"));
    step.is_secret
        || fields.any(|field| {
            is_secret_name(&field.name)
                || field.line.contains("password]")
                || SnapshotNode::parse(&field.line).is_some_and(hints_at_secret)
        })
}

impl Secrets {
    pub fn typed_in(steps: &[TakenStep]) -> Self {
        let mut secrets = Self::default();
        for step in steps.iter().filter(|step| is_typed_secret(step)) {
            let typed = step.call.arguments.get("text").and_then(|text| text.as_str()).unwrap_or_default();
            let label = step.call.elements.first().map_or("", |field| &field.name);
            if !typed.is_empty() {
                secrets.variable(typed, label);
            }
            if typed.len() >= MIN_SOUGHT_BYTES {
                secrets.scrubber.add(&typed.into());
            }
        }
        secrets
    }

    /// The variable for a value, as it is written in a text. A new one is named after `label`.
    fn variable(&mut self, value: &str, label: &str) -> String {
        if let Some((_, name)) = self.values.iter().find(|(known, _)| known == value) {
            return format!("${{{name}}}");
        }
        let words = label.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).join("_");
        let stem = if (1..=MAX_NAME_CHARS).contains(&words.len()) {
            words.to_lowercase()
        } else {
            "secret".to_owned()
        };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        let name = names.find(|name| !self.names.contains(name)).unwrap_or_default();
        self.names.push(name.clone());
        self.values.push((value.to_owned(), name.clone()));
        format!("${{{name}}}")
    }

    /// What was typed into a secret field.
    pub fn typed(&mut self, text: &str) -> String {
        if text.is_empty() { String::new() } else { self.variable(text, "") }
    }

    /// A line for people to read.
    pub fn masked(&self, text: &str) -> String {
        one_line(&self.scrubber.scrub(text)).into_owned()
    }

    /// A text as a scenario file has it: with variables for its secrets, and any other `${` escaped.
    pub fn template(&mut self, text: &str) -> String {
        let sought =
            self.values.iter().filter(|(value, _)| value.len() >= MIN_SOUGHT_BYTES && !value.contains(MASK));
        let found = sought.filter_map(|(value, name)| {
            Some((text.split_once(value).or_else(|| text.split_once(&escaped(value)))?, value.len(), name))
        });
        if let Some(((before, after), _, name)) = found.max_by_key(|&(_, length, _)| length) {
            let mark = format!("${{{name}}}");
            return self.template(before) + &mark + &self.template(after);
        }
        let masked = self.scrubber.scrub(text).replace("${", "$${");
        let mut parts = masked.split(MASK).enumerate();
        let start = parts.next().map_or("", |(_, start)| start).to_owned();
        parts.fold(start, |written, (at, part)| {
            written + &self.variable(&format!("{MASK}{at} {masked}"), "") + part
        })
    }

    /// As [`Self::template`]. An address also has secrets in its parameters, and before its host.
    pub fn address(&mut self, address: &str) -> String {
        let password = web_address(address).and_then(|url| Some(format!(":{}@", url.password()?)));
        let address =
            password.map_or(address.to_owned(), |it| address.replacen(&it, &format!(":{MASK}@"), 1));
        self.template(&mask_named_secrets(&address))
    }
}
