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
/// A part of an address that is this long, and changes its kind of character this often, is taken for a token.
const MIN_TOKEN_BYTES: usize = 16;
const MIN_TOKEN_CHANGES: usize = 4;
/// After one of these, a shorter part is a token too if it has a digit.
const TOKEN_STEMS: [&str; 8] =
    ["reset", "token", "invit", "verif", "confirm", "activat", "magic", "unsubscribe"];
const MIN_NAMED_TOKEN_BYTES: usize = 6;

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

/// Whether letters and digits, or small letters and capitals, take turns more often than in words.
fn looks_random(part: &str) -> bool {
    let changes = |&(one, next): &(u8, u8)| {
        one.is_ascii_digit() && next.is_ascii_alphabetic()
            || one.is_ascii_alphabetic() && next.is_ascii_digit()
            || one.is_ascii_lowercase() && next.is_ascii_uppercase()
    };
    let plain: Vec<u8> = percent_encoding::percent_decode_str(part).collect();
    plain.len() >= MIN_TOKEN_BYTES
        && plain.into_iter().tuple_windows::<(u8, u8)>().filter(changes).count() >= MIN_TOKEN_CHANGES
}

/// The parts of an address, or of a pattern for one, that may be tokens though no parameter names them so.
fn tokens_in(address: &str) -> Vec<&str> {
    let past_host = match address.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?'])) {
        Some((_, rest)) => rest.find(['/', '?', '#']).map_or("", |at| &rest[at..]),
        None => address,
    };
    let is_token = |&(before, part): &(&str, &str)| {
        let is_named = TOKEN_STEMS.iter().any(|stem| before.to_ascii_lowercase().contains(stem));
        let is_code = part.len() >= MIN_NAMED_TOKEN_BYTES && part.contains(|c: char| c.is_ascii_digit());
        looks_random(part) || is_named && is_code
    };
    let parts = std::iter::once("").chain(past_host.split(['/', '?', '#', '&', '=', ';', '*']));
    parts.tuple_windows::<(&str, &str)>().filter(is_token).map(|(_, part)| part).collect()
}

/// Masks the secrets in an address's parameters, and before its host.
fn masked_address(address: &str) -> String {
    let password = web_address(address).and_then(|url| Some(format!(":{}@", url.password()?)));
    let address = password.map_or(address.to_owned(), |it| address.replacen(&it, &format!(":{MASK}@"), 1));
    mask_named_secrets(&address).into_owned()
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

    /// As [`Self::template`]. An address also has secrets in its path, in its parameters, and before its host.
    pub fn address(&mut self, address: &str) -> String {
        let address = masked_address(address);
        for token in tokens_in(&address) {
            self.variable(token, "token");
            self.scrubber.add(&token.into());
        }
        self.template(&address)
    }

    /// A pattern for an address, with `*` for its secrets, since the site makes new ones each time.
    pub fn pattern(&mut self, pattern: &str) -> String {
        let masked = masked_address(pattern);
        let general = tokens_in(&masked)
            .into_iter()
            .fold(masked.replace(MASK, "*"), |text, token| text.replace(token, "*"));
        // A run of stars would stand for itself.
        let general: String = general.chars().dedup_by(|one, next| *one == '*' && *next == '*').collect();
        if general == "*" { self.address(pattern) } else { self.template(&general) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_in_an_address_is_not_written() {
        let mut secrets = Secrets::default();
        assert_eq!(secrets.address("http://a.test/reset/abc123"), "http://a.test/reset/${token}");
        assert_eq!(secrets.address("http://a.test/s/9f8e7d6c5b4a39281706"), "http://a.test/s/${token_2}");
        assert_eq!(secrets.pattern("*/invite/xyz789*"), "*/invite/*");
        assert_eq!(secrets.pattern("*/in?token=opensesame*"), "*/in?token=*");
        let plain = "http://a1b2c3d4e5f6g7h8.test/orders/1234567/iphone-15-pro-256gb";
        assert_eq!(secrets.address(plain), plain);
    }
}
