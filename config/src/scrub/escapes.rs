//! The ways text gets escaped, each undone one unit at a time so that positions can be traced back.
//!
//! Encoders disagree on which characters they escape. Undoing the escapes finds a secret under all
//! of them, where a list of encoded spellings would miss some.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) enum Escapes {
    Percent,
    /// Percent escapes, and `+` for a space.
    Form,
    Html,
    /// JSON, script and Markdown.
    Backslash,
}

impl Escapes {
    pub const ALL: [Self; 4] = [Self::Percent, Self::Form, Self::Html, Self::Backslash];

    /// `text` with these escapes undone, or `None` if it has none.
    pub fn undo(self, text: &[u8]) -> Option<Vec<u8>> {
        let lead = match self {
            Self::Percent => b'%',
            Self::Form => b'+',
            Self::Html => b'&',
            Self::Backslash => b'\\',
        };
        if !text.contains(&lead) {
            return None;
        }
        let mut plain = Vec::with_capacity(text.len());
        self.walk(text, |byte, _| plain.push(byte));
        (plain != text).then_some(plain)
    }

    /// For each byte of the undone text, the part of `text` that it came from.
    pub fn sources(self, text: &[u8]) -> Vec<Range<usize>> {
        let mut sources = Vec::with_capacity(text.len());
        self.walk(text, |_, source| sources.push(source));
        sources
    }

    fn walk(self, text: &[u8], mut emit: impl FnMut(u8, Range<usize>)) {
        let mut at = 0;
        while at < text.len() {
            let rest = &text[at..];
            let (unit, length) = match (self, rest[0]) {
                (Self::Form, b'+') => Some((Unit::Byte(b' '), 1)),
                (Self::Percent | Self::Form, b'%') => {
                    hex(rest.get(1..3)).map(|byte| (Unit::Byte(byte as u8), 3))
                }
                (Self::Html, b'&') => entity(rest).map(|(c, length)| (Unit::Char(c), length)),
                (Self::Backslash, b'\\') => backslash(rest).map(|(c, length)| (Unit::Char(c), length)),
                _ => None,
            }
            .unwrap_or((Unit::Byte(rest[0]), 1));
            match unit {
                Unit::Byte(byte) => emit(byte, at..at + length),
                Unit::Char(c) => {
                    c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| emit(byte, at..at + length))
                }
            }
            at += length;
        }
    }
}

enum Unit {
    Byte(u8),
    Char(char),
}

fn hex(digits: Option<&[u8]>) -> Option<u32> {
    digits?.iter().try_fold(0, |sum, &digit| Some(sum * 16 + char::from(digit).to_digit(16)?))
}

fn entity(text: &[u8]) -> Option<(char, usize)> {
    let end = text.iter().take(12).position(|&byte| byte == b';')?;
    let c = match &text[1..end] {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        b"nbsp" => ' ',
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(hex(Some(digits))?)?,
        [b'#', digits @ ..] => char::from_u32(str::from_utf8(digits).ok()?.parse().ok()?)?,
        _ => return None,
    };
    Some((c, end + 1))
}

fn backslash(text: &[u8]) -> Option<(char, usize)> {
    match *text.get(1)? {
        b'n' => Some(('\n', 2)),
        b'r' => Some(('\r', 2)),
        b't' => Some(('\t', 2)),
        b'x' => Some((char::from_u32(hex(text.get(2..4))?)?, 4)),
        b'u' => {
            let first = hex(text.get(2..6))?;
            char::from_u32(first).map(|c| (c, 6)).or_else(|| {
                let second = hex(text.get(6..12)?.strip_prefix(b"\\u"))?;
                Some((char::decode_utf16([first as u16, second as u16]).next()?.ok()?, 12))
            })
        }
        byte if byte.is_ascii_punctuation() => Some((byte.into(), 2)),
        _ => None,
    }
}
