//! The ways text gets escaped, each undone one unit at a time so that positions can be traced back.
//!
//! Encoders disagree on which characters they escape. Undoing the escapes finds a secret under all
//! of them, where a list of encoded spellings would miss some.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) enum Escapes {
    /// Percent escapes, and `+` for a space.
    Percent,
    Html,
    /// JSON, script and Markdown.
    Backslash,
}

/// One escape: where it stands, and the bytes that it stands for.
struct Escape {
    source: Range<usize>,
    bytes: [u8; 4],
    length: usize,
}

impl Escapes {
    /// All kinds, with those first that are least likely to misread another kind's escapes.
    pub const ALL: [Self; 3] = [Self::Percent, Self::Html, Self::Backslash];

    /// `text` with these escapes undone, or `None` if it has none.
    pub fn undo(self, text: &[u8]) -> Option<Vec<u8>> {
        let mut next = Some(self.next_in(text, 0)?);
        let (mut plain, mut done) = (Vec::with_capacity(text.len()), 0);
        while let Some(Escape { source, bytes, length }) = next {
            plain.extend_from_slice(&text[done..source.start]);
            plain.extend_from_slice(&bytes[..length]);
            (done, next) = (source.end, self.next_in(text, source.end));
        }
        plain.extend_from_slice(&text[done..]);
        Some(plain)
    }

    /// The parts of `text` that `ranges` of its undone form came from. They must be in order and apart.
    pub fn sources(self, text: &[u8], ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
        if ranges.is_empty() {
            return ranges;
        }
        // How much longer `text` is than its undone form, up to `next`.
        let (mut next, mut excess) = (self.next_in(text, 0), 0);
        let mut source_of = |at: usize| loop {
            match &next {
                Some(Escape { source, length, .. }) if at + excess >= source.start + length => {
                    excess += source.len() - length;
                    next = self.next_in(text, source.end);
                }
                Some(Escape { source, .. }) if at + excess >= source.start => return source.clone(),
                _ => return at + excess..at + excess + 1,
            }
        };
        ranges.into_iter().map(|range| source_of(range.start).start..source_of(range.end - 1).end).collect()
    }

    fn next_in(self, text: &[u8], mut at: usize) -> Option<Escape> {
        let of_char = |(c, taken): (char, usize)| {
            let mut bytes = [0; 4];
            let length = c.encode_utf8(&mut bytes).len();
            (bytes, length, taken)
        };
        while at < text.len() {
            let read = match (self, text[at]) {
                (Self::Percent, b'+') => Some(([b' '; 4], 1, 1)),
                (Self::Percent, b'%') => hex(text.get(at + 1..at + 3)).map(|byte| ([byte as u8; 4], 1, 3)),
                (Self::Html, b'&') => entity(&text[at..]).map(of_char),
                (Self::Backslash, b'\\') => backslash(&text[at..]).map(of_char),
                _ => None,
            };
            if let Some((bytes, length, taken)) = read {
                return Some(Escape { source: at..at + taken, bytes, length });
            }
            at += 1;
        }
        None
    }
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
