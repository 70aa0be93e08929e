//! Masks what was typed into a page's secret fields. A row of boxes may send a code in pieces, as in `d1=4&d2=8&…`.

use std::ops::Range;

use secrecy::{ExposeSecret, SecretString};
use tabherd_config::{MASK, Scrubber};

use crate::browser::Page;
use crate::vault::MIN_PASSWORD_CHARS;

/// A longer secret is no one-time code, and is looked for only whole.
const MAX_CODE_BYTES: usize = 12;
/// The most words from one piece of a code to the next. A multipart form has its boundary and a header there.
const MAX_STRIDE: usize = 16;

pub struct TypedSecrets {
    whole: Scrubber,
    codes: Vec<SecretString>,
}

impl Page {
    pub fn typed_secrets(&self) -> TypedSecrets {
        let typed = Vec::from_iter(self.0.state().request_log.typed.iter().map(|(secret, _)| secret.clone()));
        TypedSecrets::new(typed)
    }
}

impl TypedSecrets {
    fn new(mut typed: Vec<SecretString>) -> Self {
        let whole = Scrubber::default();
        typed.retain(|secret| secret.expose_secret().chars().count() >= MIN_PASSWORD_CHARS);
        typed.iter().for_each(|secret| whole.add(secret));
        typed.retain(|secret| secret.expose_secret().len() <= MAX_CODE_BYTES);
        Self { whole, codes: typed }
    }

    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.mask_across(&mut [&mut text]);
        text
    }

    /// As `mask`, for texts that may each hold some of a code's pieces.
    pub fn mask_across(&self, texts: &mut [&mut String]) {
        let searched = texts.iter().enumerate().filter(|_| !self.codes.is_empty());
        let words: Vec<_> =
            searched.flat_map(|(n, text)| words(text).into_iter().map(move |it| (n, it))).collect();
        let mut is_piece = vec![false; words.len()];
        let word = |at: usize| words.get(at).map(|(n, range)| &texts[*n][range.clone()]);
        for code in self.codes.iter().map(ExposeSecret::expose_secret) {
            let starts = (0..words.len()).filter(|&at| word(at).and_then(|it| after(code, it)).is_some());
            for (start, stride) in
                starts.flat_map(|start| (1..=MAX_STRIDE).map(move |stride| (start, stride)))
            {
                let (mut rest, mut at) = (code, start);
                while let Some(shorter) = word(at).and_then(|it| after(rest, it)) {
                    (rest, at) = (shorter, at + stride);
                }
                if rest.is_empty() {
                    (start..at).step_by(stride).for_each(|at| is_piece[at] = true);
                }
            }
        }
        for ((n, piece), _) in words.into_iter().zip(is_piece).rev().filter(|(_, is_piece)| *is_piece) {
            texts[n].replace_range(piece, MASK);
        }
        texts.iter_mut().for_each(|text| self.whole.scrub_in_place(text));
    }
}

/// The rest of `code`, if it starts with `piece` in either case.
fn after<'a>(code: &'a str, piece: &str) -> Option<&'a str> {
    let (start, rest) = code.split_at_checked(piece.len())?;
    start.eq_ignore_ascii_case(piece).then_some(rest)
}

/// The runs of letters and digits. An escape such as `%2C` stands between two.
fn words(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut words, mut at) = (text.as_bytes(), Vec::new(), 0);
    while at < bytes.len() {
        let length = bytes[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        words.extend((length > 0).then_some(at..at + length));
        at += if bytes[at] == b'%' { 3 } else { length.max(1) };
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_masked_in_whatever_pieces_it_is_sent() {
        let typed = TypedSecrets::new(vec!["48k1".into()]);
        for (text, masked) in [
            ("?d1=4&d2=8&d3=K&d4=1&page=4", "?d1=#&d2=#&d3=#&d4=#&page=4"),
            ("c%5B0%5D=4&c%5B1%5D=8&c%5B2%5D=k&c%5B3%5D=1", "c%5B0%5D=#&c%5B1%5D=#&c%5B2%5D=#&c%5B3%5D=#"),
            (r#"{"é":[4,8,"k",1]}"#, r##"{"é":[#,#,"#",#]}"##),
            ("/48-k1/4%2C8%2Ck%2C1/x48k1", "/#-#/#%2C#%2C#%2C#/x#"),
            ("4 apples, 8 pears and 1 fig, 100%", "4 apples, 8 pears and 1 fig, 100%"),
        ] {
            assert_eq!(typed.mask(text), masked.replace('#', MASK));
        }
    }
}
