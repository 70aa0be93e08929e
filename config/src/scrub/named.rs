//! Finds secrets whose values are not known by their names, as in `password=…` or `"access_token": "…"`.

use std::borrow::Cow;
use std::ops::Range;

/// Bounds the work on markup whose tags stand inside each other's attributes.
const MAX_ATTRIBUTES: usize = 64;
/// The attributes that say what a field is for.
const NAMING_ATTRIBUTES: [&str; 4] = ["type", "name", "id", "autocomplete"];

/// These mark a name wherever they stand in it. A person chooses such a secret, or reads it off a card.
const STEMS: [&str; 8] = ["passw", "passphrase", "passcode", "pwd", "secret", "credential", "cvv", "cvc"];
/// As [`STEMS`], for the secrets that a program makes, which are never short.
const GENERATED_STEMS: [&str; 10] = [
    "token",
    "csrf",
    "xsrf",
    "nonce",
    "apikey",
    "privatekey",
    "authorization",
    "cookie",
    "sessionid",
    "sessid",
];
/// The length of a card's security code.
const MIN_CHOSEN_CHARS: usize = 3;
const MIN_GENERATED_CHARS: usize = 8;
/// These do so only at the end of one of its words.
const ENDINGS: [&str; 3] = ["pass", "otp", "jwt"];
const WORDS: [&str; 4] = ["pin", "pw", "sid", "auth"];

/// Whether a field, a parameter or a header of that name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    min_secret_chars(name).is_some()
}

/// Whether a value under that name can be a secret. Masking that of `max_tokens=100` would garble other text.
pub fn is_named_secret(name: &str, value: &str) -> bool {
    min_secret_chars(name).is_some_and(|least| value.trim().chars().count() >= least)
}

/// How long the secret is at least that a name stands for, if it stands for one.
fn min_secret_chars(name: &str) -> Option<usize> {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    let joined = spaced.replace(' ', "");
    let has_any = |stems: &[&str]| stems.iter().any(|stem| joined.contains(stem));
    let is_marked = |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|end| word.ends_with(end));
    match has_any(&STEMS) || spaced.split(' ').any(is_marked) {
        true => Some(MIN_CHOSEN_CHARS),
        false => has_any(&GENERATED_STEMS).then_some(MIN_GENERATED_CHARS),
    }
}

/// Masks the values of secret names in a query, a form, JSON or markup, and leaves all else as it is written.
pub fn mask_named_secrets(text: &str) -> Cow<'_, str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(start) = text[at..].find(is_in_name).map(|offset| at + offset) {
        at = text[start..].find(|c| !is_in_name(c)).map_or(text.len(), |length| start + length);
        let (before, name) = (&text[..start], &text[start..at]);
        // JSON often writes `<` as an escape.
        let escaped_tag = name.strip_prefix("u003c").or(name.strip_prefix("u003C"));
        if let Some(tag) = escaped_tag.or(before.ends_with('<').then_some(name)) {
            found.extend(secrets_of_tag(text, tag, at));
        }
        if let Some(value) = is_secret_name(name).then(|| value_after(text, at)).flatten() {
            at = value.end;
            found.push(value);
        }
    }
    found.sort_by_key(|value| value.start);
    super::mask(text, found)
}

/// Where the value is of the name that ends at `name_end`.
fn value_after(text: &str, name_end: usize) -> Option<Range<usize>> {
    let rest = text[name_end..].trim_start_matches("%5D").trim_start_matches(']');
    let unquoted = rest.trim_start_matches(['\\', '"', '\'']);
    let is_quoted = unquoted.len() < rest.len();
    let (value, length) = match unquoted.strip_prefix("\r\n\r\n").filter(|_| is_quoted) {
        Some(part) => (part, part.find("\r\n--")),
        None => {
            let separator = if is_quoted { ':' } else { '=' };
            extent(unquoted.trim_start_matches(' ').strip_prefix(separator)?.trim_start_matches(' '))?
        }
    };
    range_of(text, value, length)
}

/// Where the values are of the tag whose attributes start at `start`, if they say that it holds a secret.
fn secrets_of_tag(text: &str, tag: &str, start: usize) -> Vec<Range<usize>> {
    let (mut rest, mut is_secret, mut values) = (&text[start..], false, Vec::new());
    for _ in 0..MAX_ATTRIBUTES {
        let Some((name, value, length, after)) = next_attribute(rest) else { break };
        let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        let words = &value[..length];
        is_secret |= is_among(&NAMING_ATTRIBUTES) && (is_secret_name(words) || words == "one-time-code");
        if is_among(&["value", "content"]) {
            values.extend(range_of(text, value, Some(length)));
        }
        rest = after;
    }
    if !is_secret {
        return Vec::new();
    }
    if let Some(content) =
        rest.trim_start().strip_prefix('>').filter(|_| tag.eq_ignore_ascii_case("textarea"))
    {
        values.extend(range_of(text, content, content.find('<')));
    }
    values
}

/// The next attribute of a tag, which may stand in a JSON string: its name, the text from its value on, the value's
/// length, and the text after it.
fn next_attribute(mut text: &str) -> Option<(&str, &str, usize, &str)> {
    const GAPS: [&str; 8] = [" ", "\n", "\r", "\t", "/", "\\n", "\\r", "\\t"];
    while let Some(rest) = GAPS.iter().find_map(|gap| text.strip_prefix(gap)) {
        text = rest;
    }
    let name_length =
        text.find(|c: char| c.is_whitespace() || "=<>\"'/\\".contains(c)).filter(|&it| it > 0)?;
    let (name, rest) = text.split_at(name_length);
    let Some(value) = rest.trim_start().strip_prefix('=').map(str::trim_start) else {
        return Some((name, rest, 0, rest));
    };
    let quoted = ["\\\"", "\"", "'"].into_iter().find_map(|quote| Some((quote, value.strip_prefix(quote)?)));
    let (quote, value, end) = match quoted {
        Some((quote, inner)) => (quote, inner, inner.find(quote)),
        None => ("", value, value.find(|c: char| c.is_whitespace() || c == '<' || c == '>')),
    };
    Some((name, value, end.unwrap_or(value.len()), end.map_or("", |end| &value[end + quote.len()..])))
}

/// `value` is the rest of `text`. What says only whether there is a secret is left alone.
fn range_of(text: &str, value: &str, length: Option<usize>) -> Option<Range<usize>> {
    let (start, length) = (text.len() - value.len(), length.unwrap_or(value.len()));
    (!matches!(&value[..length], "" | "true" | "false" | "null")).then_some(start..start + length)
}

/// The text from a value's first character on, and the value's length if it ends. A list or an object is no value.
fn extent(text: &str) -> Option<(&str, Option<usize>)> {
    if let Some(value) = text.strip_prefix("\\\"") {
        return Some((value, value.find("\\\"")));
    }
    match text.chars().next()? {
        '[' | '{' | '=' => None,
        quote @ ('"' | '\'') => {
            let mut is_escaped = false;
            let ends = |c| {
                !std::mem::replace(&mut is_escaped, false) && {
                    is_escaped = c == '\\';
                    c == quote
                }
            };
            Some((&text[1..], text[1..].find(ends)))
        }
        _ => Some((text, text.find(|c: char| c.is_whitespace() || "&,;}\"<>".contains(c)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_values_of_secret_names_are_masked() {
        for (text, masked) in [
            ("/in?user%5Bpassword%5D=a+b&passenger=ada", "/in?user%5Bpassword%5D=#&passenger=ada"),
            (
                r#"{"accessToken": "a\"b", "total": 1.10, "pin":1234}"#,
                r##"{"accessToken": "#", "total": 1.10, "pin":#}"##,
            ),
            (r#"{"data":"{\"api_key\":\"é\"}"}"#, r##"{"data":"{\"api_key\":\"#\"}"}"##),
            ("name=\"pwd\"\r\n\r\na b\r\n--x", "name=\"pwd\"\r\n\r\n#\r\n--x"),
            ("<input name='csrf' value='abc'>", "<input name='csrf' value='#'>"),
            (
                "<input value=a\ntype=password><input value=b>",
                "<input value=#\ntype=password><input value=b>",
            ),
            (r#"{"password": ["is short"], "token": null}"#, r#"{"password": ["is short"], "token": null}"#),
            ("Password: too short; author=ada; secret=", "Password: too short; author=ada; secret="),
            (r#"{"secret": "cut sho"#, r##"{"secret": "#"##),
        ] {
            assert_eq!(mask_named_secrets(text), masked.replace('#', crate::MASK));
        }
    }
}
