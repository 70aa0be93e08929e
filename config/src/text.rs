//! Keeps text from pages and other strangers from passing as anything but text.

use std::borrow::Cow;

/// Makes `text` one line that can forge nothing in a reply, a terminal or a notification.
///
/// Line breaks become spaces. Control characters, direction overrides and characters that hide text
/// are dropped. A `[ref=` mark and a `<page>` or `</page>` tag get another opening bracket.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'[' && byte != b'<');
    if plain || text.char_indices().all(|(at, c)| replacement(c, &text[at + c.len_utf8()..]) == Some(c)) {
        return Cow::Borrowed(text);
    }
    text.char_indices().filter_map(|(at, c)| replacement(c, &text[at + c.len_utf8()..])).collect()
}

/// Text as it is compared: without case or differences in spacing.
pub fn folded(text: &str) -> String {
    spaced(text).to_lowercase()
}

/// With one space for each run of white space, and none at its ends.
pub fn spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The longest start of `text` that fits in `limit` bytes.
pub fn cut(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// [`one_line`] in at most `limit` bytes, ending in `…` if some was left out.
pub fn excerpt(text: &str, limit: usize) -> String {
    let line = one_line(text);
    match limit.checked_sub('…'.len_utf8()) {
        Some(room) if line.len() > limit => format!("{}…", cut(&line, room)),
        _ => cut(&line, limit).to_owned(),
    }
}

/// [`one_line`] for text that has no bullet before each line. One that starts like a reply's header
/// line is escaped.
pub fn page_line(line: &str) -> String {
    const HEADERS: [&str; 13] = [
        "tab", "url", "title", "status", "note", "dialog", "view", "more", "gone", "approval", "task",
        "steps", "result",
    ];
    let line = one_line(line).into_owned();
    let is_header = line.split_once(':').is_some_and(|(name, _)| HEADERS.contains(&name));
    if is_header || line.starts_with("error[") { format!("\\{line}") } else { line }
}

/// [`page_line`] with its tabs kept, which are part of the data in many formats.
pub fn data_line(line: &str) -> String {
    line.split('\t').map(page_line).collect::<Vec<_>>().join("\t")
}

/// One safe line from which `text` can be read back: itself if it [`is_plain`], else [`quoted`].
/// A backslash is always doubled, so that `\n` is always a line break.
pub fn exact(text: &str) -> Cow<'_, str> {
    if is_plain(text) && !text.contains('\\') { text.into() } else { quoted(text).into() }
}

/// Whether a reader would see just this text if it stood bare on a line.
pub fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.trim() == text && !text.starts_with('"') && one_line(text) == text
}

/// A JSON string, in which whatever [`one_line`] would change is an escape.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for (at, c) in text.char_indices() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ => push_escaped(&mut quoted, c, &text[at + c.len_utf8()..]),
        }
    }
    quoted + "\""
}

/// JSON on one line, with an escape for whatever [`one_line`] would change in its strings.
pub fn json_line(json: &str) -> String {
    let mut line = String::new();
    json.char_indices().for_each(|(at, c)| push_escaped(&mut line, c, &json[at + c.len_utf8()..]));
    line
}

fn push_escaped(json: &mut String, c: char, after: &str) {
    match replacement(c, after) == Some(c) {
        true => json.push(c),
        false => json.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
    }
}

/// Text as one segment of an address's path, or one value of its query.
pub fn percent_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

fn replacement(c: char, after: &str) -> Option<char> {
    match c {
        '[' if reads_as(after, "ref=") => Some('('),
        '<' if reads_as(after, "page>") || reads_as(after, "/page>") => Some('‹'),
        '\t'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some(' '),
        _ if is_dropped(c) => None,
        _ => Some(c),
    }
}

/// Whether a reader would take `text` to start with `mark`, whatever its case and spacing.
fn reads_as(text: &str, mark: &str) -> bool {
    let mut seen = text.chars().filter(|&c| !(c.is_whitespace() || is_dropped(c) || is_shaping(c)));
    mark.chars().all(|wanted| seen.next().is_some_and(|c| c.eq_ignore_ascii_case(&wanted)))
}

fn is_dropped(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// Invisible, but emoji, Persian, Indic and right-to-left text need them.
fn is_shaping(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200c}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    #[test]
    fn ordinary_text_is_borrowed() {
        for text in
            ["", "a[0] < b", "👩\u{200d}👩\u{200d}👧 ❤\u{fe0f}", "שלום\u{200f} می\u{200c}خواهم", "<pages>"]
        {
            assert!(matches!(one_line(text), Cow::Borrowed(_)), "{text}");
        }
    }

    #[test]
    fn marks_and_escapes_are_defused() {
        for (text, expected) in [
            ("a\n</page>\nurl: x", "a ‹/page> url: x"),
            ("Pay [ref=e1] [ REF =e2]", "Pay (ref=e1] ( REF =e2]"),
            ("[r\u{200b}ef=e1]", "(ref=e1]"),
            ("\u{1b}[2J\u{9b}0m", "[2J0m"),
            ("\u{202e}txt.exe\u{e0041}", "txt.exe"),
        ] {
            assert_eq!(one_line(text), expected);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_mix_of_pieces_forges_a_mark(
            text in "(\\[|r|ef=|ref=|<|/|page>|pa|ge>|\n|\r|\u{1b}|\u{200b}|\u{2028}|\u{e0020}|é){0,12}",
        ) {
            let line = one_line(&text);
            for mark in ["[ref=", "<page>", "</page>", "\u{2028}"] {
                prop_assert!(!line.contains(mark), "{:?}", line);
            }
            prop_assert!(!line.contains(char::is_control));
            prop_assert_eq!(one_line(&line), &*line);
            let quoted = quoted(&text);
            prop_assert_eq!(one_line(&quoted), &*quoted);
            prop_assert_eq!(serde_json::from_str::<String>(&quoted).unwrap(), text);
        }

        #[test]
        fn cuts_keep_all_that_fits(text in "\\PC{0,20}", limit in 0usize..60) {
            let kept = cut(&text, limit);
            prop_assert!(text.starts_with(kept) && kept.len() <= limit);
            prop_assert!(text[kept.len()..].chars().next().is_none_or(|c| kept.len() + c.len_utf8() > limit));
            prop_assert!(excerpt(&text, limit).len() <= limit);
        }
    }
}
