//! Recognises SQL in a field, so that a yes to one kind of statement is none to another.

use tabherd_config::Effect;

const OBJECTS: [&str; 11] = [
    "table",
    "database",
    "schema",
    "view",
    "index",
    "trigger",
    "function",
    "procedure",
    "event",
    "temporary",
    "or",
];

/// The strictest effect among the statements in `text`. `None` if it is no SQL, or only reads.
pub fn statement_effect(text: &str) -> Option<Effect> {
    statements(text).filter_map(|(_, effect)| effect).max()
}

/// The keyword and effect of each statement.
pub(super) fn statements(text: &str) -> impl Iterator<Item = (String, Option<Effect>)> {
    text.split(';').filter_map(|statement| {
        let code = without_leading_comments(statement);
        let words: Vec<String> = code
            .split([' ', '\t', '\r', '\n', '('])
            .filter(|word| !word.is_empty())
            .take(200)
            .map(str::to_lowercase)
            .collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let effect = match words[..] {
            // These can wrap a statement that writes.
            ["with" | "explain", ..] => (1..words.len()).filter_map(|at| effect_of(&words[at..])).max(),
            ["select", ..] => words.contains(&"into").then_some(Effect::Other),
            ["show" | "describe", _, ..] => None,
            _ => Some(effect_of(&words)?),
        };
        Some((words[0].to_owned(), effect))
    })
}

fn without_leading_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text {
            _ if text.starts_with("/*") => "*/",
            _ if text.starts_with("--") || text.starts_with('#') => "\n",
            _ => return text,
        };
        text = text.split_once(end).map_or("", |(_, rest)| rest);
    }
}

fn effect_of(words: &[&str]) -> Option<Effect> {
    let has = |word| words.contains(&word);
    Some(match *words {
        ["create" | "alter" | "drop" | "rename", "user" | "role", ..] | ["set", "password", ..] => {
            Effect::Account
        }
        ["grant", ..] if has("to") && has("on") => Effect::Account,
        ["revoke", ..] if has("from") && has("on") => Effect::Account,
        ["delete", "from", ..] | ["delete", _, "from", ..] | ["truncate", _] | ["truncate", "table", ..] => {
            Effect::Delete
        }
        ["drop", object, ..] if OBJECTS.contains(&object) => Effect::Delete,
        ["alter", "table", ..] if has("drop") => Effect::Delete,
        ["create" | "alter" | "rename", object, ..] if OBJECTS.contains(&object) => Effect::Edit,
        ["insert" | "replace" | "merge", "into" | "ignore" | "or", ..] => Effect::Edit,
        ["update", ..] if words.iter().take(12).any(|word| *word == "set") => Effect::Edit,
        ["call" | "exec", _] | ["call" | "exec", _, ")"] | ["load", "data", ..] => Effect::Other,
        _ => return None,
    })
}
