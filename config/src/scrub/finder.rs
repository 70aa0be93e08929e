//! Finds a set of secrets in text, however they are encoded, in time linear in the text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, Encoding, GBK, KOI8_U, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
};
use secrecy::{ExposeSecret, SecretString};

use super::escapes::Escapes;

/// How many layers of escapes are undone: enough for a form value inside a redirect's address inside JSON.
const MAX_ESCAPE_DEPTH: usize = 3;

/// What is left of a secret that is nearly all escapes would turn up in innocent text.
const MIN_UNESCAPED: usize = 3;

/// The most bytes that nested escapes make of one.
const MAX_ESCAPE_GROWTH: usize = 64;

/// A shorter piece of base64 or hex would turn up in innocent text.
const MIN_ENCODED: usize = 5;

/// A page's style can change the case of what it shows. Short secrets are often plain words, whose
/// other cases would mask the page's own labels.
const MIN_RECASED: usize = 10;

/// A page that is not in UTF-8 sends a form in its own encoding.
static LEGACY_ENCODINGS: [&Encoding; 9] =
    [WINDOWS_1252, WINDOWS_1250, WINDOWS_1251, KOI8_U, SHIFT_JIS, EUC_JP, GBK, BIG5, EUC_KR];

#[derive(Clone, Default)]
pub(super) struct Finder {
    secrets: Vec<SecretString>,
    /// Built on first use, so that adding many secrets builds it once.
    automaton: OnceLock<AhoCorasick>,
}

impl Finder {
    /// Says whether `secret` was new.
    pub fn add(&mut self, secret: &SecretString) -> bool {
        let is_new = self.secrets.iter().all(|known| known.expose_secret() != secret.expose_secret());
        if is_new {
            self.secrets.push(secret.clone());
            self.automaton = OnceLock::new();
        }
        is_new
    }

    pub fn exposed(&self) -> impl Iterator<Item = String> {
        self.secrets.iter().map(|secret| secret.expose_secret().to_owned())
    }

    /// No secret takes up more of a text than this.
    pub fn max_match_bytes(&self) -> usize {
        self.automaton().max_pattern_len() * MAX_ESCAPE_GROWTH
    }

    fn automaton(&self) -> &AhoCorasick {
        self.automaton.get_or_init(|| {
            let mut all: BTreeSet<_> = self.secrets.iter().flat_map(|it| forms(it.expose_secret())).collect();
            // A secret may itself hold what reads as an escape, and that is undone with the text's.
            for _ in 0..MAX_ESCAPE_DEPTH {
                let undone = all.iter().flat_map(|form| Escapes::ALL.map(|escapes| escapes.undo(form)));
                let undone: Vec<_> = undone.flatten().filter(|form| form.len() >= MIN_UNESCAPED).collect();
                all.extend(undone);
            }
            AhoCorasick::new(all).expect("the limit is two billion states")
        })
    }
}

/// Where the secrets are, in order and without overlaps.
pub(super) fn find(finders: &[impl AsRef<Finder>], text: impl AsRef<[u8]>) -> Vec<Range<usize>> {
    if finders.is_empty() {
        return Vec::new();
    }
    search(finders, text.as_ref(), &[Escapes::ALL; MAX_ESCAPE_DEPTH].concat())
}

/// Searches `text`, and then what each of `passes` in turn makes of it. A pass that finds no escape
/// of its kind costs no copy and no search.
fn search(finders: &[impl AsRef<Finder>], text: &[u8], passes: &[Escapes]) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for finder in finders {
        for hit in finder.as_ref().automaton().find_overlapping_iter(text) {
            let hit = hit.range();
            if found.last_mut().is_none_or(|last| !join(last, &hit)) {
                found.push(hit);
            }
        }
    }
    let next = passes.iter().enumerate().find_map(|(at, escapes)| Some((at, escapes.undo(text)?)));
    if let Some((at, undone)) = next {
        found.extend(passes[at].sources(text, search(finders, &undone, &passes[at + 1..])));
    }
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, last| join(last, next));
    found
}

/// Makes `range` cover `other` too, if they overlap.
fn join(range: &mut Range<usize>, other: &Range<usize>) -> bool {
    let overlaps = other.start < range.end && range.start < other.end;
    if overlaps {
        *range = range.start.min(other.start)..range.end.max(other.end);
    }
    overlaps
}

/// The spellings of a secret that undoing escapes does not reach.
fn forms(secret: &str) -> Vec<Vec<u8>> {
    let collapsed = secret.split_whitespace().collect::<Vec<_>>().join(" ");
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut forms = vec![hex.to_uppercase(), hex];
    // Inside longer base64, such as Basic credentials, a secret starts at one of three offsets, and
    // its first and last characters mix with its neighbours'.
    for offset in 0..3usize {
        let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
        for encoded in [STANDARD.encode(&shifted), URL_SAFE.encode(&shifted)] {
            let start = (offset * 8).div_ceil(6);
            let ends = [shifted.len() * 8 / 6, encoded.trim_end_matches('=').len(), encoded.len()];
            forms.extend(ends.map(|end| encoded[start..end].to_owned()));
        }
    }
    forms.retain(|form| form.len() >= MIN_ENCODED);
    if collapsed.len() >= MIN_RECASED {
        forms.extend([collapsed.to_uppercase(), collapsed.to_lowercase()]);
    }
    forms.extend([secret.to_owned(), collapsed]);
    let mut legacy: Vec<Vec<u8>> =
        LEGACY_ENCODINGS.iter().map(|it| it.encode(secret).0.into_owned()).collect();
    // Read in the wrong encoding, it loses no more than its accents.
    let garbled = [String::from_utf8_lossy(&legacy[0]), WINDOWS_1252.decode(secret.as_bytes()).0];
    legacy.extend(garbled.map(|garbled| garbled.as_bytes().to_vec()));
    legacy.retain(|form| form.len() >= MIN_ENCODED);
    forms.into_iter().map(String::into_bytes).chain(legacy).collect()
}
