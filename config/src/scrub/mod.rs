//! Takes known secrets out of text before it reaches a model, a log or a file.

mod escapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use encoding_rs::{BIG5, EUC_KR, Encoding, GBK, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use secrecy::{ExposeSecret, SecretString};

use escapes::Escapes;

/// What stands where a secret was.
pub const MASK: &str = "[secret]";

/// Deep enough for a form value inside a redirect's address inside JSON.
const NESTED_ESCAPES: usize = 3;

/// A shorter piece of base64 or hex would turn up in innocent text.
const SHORTEST_ENCODED: usize = 5;

/// A page's style can change the case of what it shows. Short secrets are often plain words, whose
/// other cases would mask the page's own labels.
const SHORTEST_RECASED: usize = 10;

/// A page that is not in UTF-8 sends a form in its own encoding.
static LEGACY_ENCODINGS: [&Encoding; 7] =
    [WINDOWS_1252, WINDOWS_1250, WINDOWS_1251, SHIFT_JIS, GBK, BIG5, EUC_KR];

/// A set of secrets to mask. Clones share it.
#[derive(Clone, Default)]
pub struct Scrubber(Arc<RwLock<Secrets>>);

#[derive(Default)]
struct Secrets {
    known: Vec<SecretString>,
    /// Built on first use, so that adding many secrets builds it once.
    finder: OnceLock<AhoCorasick>,
}

impl Scrubber {
    /// Masks `secret` from now on. There is no way back: a page may show a password after its login is gone.
    pub fn add(&self, secret: &SecretString) {
        let text = secret.expose_secret();
        let mut secrets = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if !text.trim().is_empty() && secrets.known.iter().all(|known| known.expose_secret() != text) {
            secrets.known.push(secret.clone());
            secrets.finder.take();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).known.is_empty()
    }

    pub fn finds_any_in(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    /// Masks each secret, plain or encoded. Call it before cutting text: half a secret is not recognised.
    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut found = self.find(text);
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        found.sort_by_key(|range| range.start);
        let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
        for range in found {
            let start = text.floor_char_boundary(range.start);
            if start >= done {
                clean.push_str(&text[done..start]);
                clean.push_str(MASK);
            }
            done = done.max(text.ceil_char_boundary(range.end));
        }
        clean.push_str(&text[done..]);
        Cow::Owned(clean)
    }

    /// One line of at most `limit` bytes. Cutting first could leave part of a secret.
    pub fn excerpt(&self, text: &str, limit: usize) -> String {
        crate::text::excerpt(&self.scrub(text), limit)
    }

    pub fn scrub_in_place(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.scrub(text) {
            *text = clean;
        }
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let secrets = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if secrets.known.is_empty() {
            return Vec::new();
        }
        let finder = secrets.finder.get_or_init(|| {
            let forms: BTreeSet<_> =
                secrets.known.iter().flat_map(|known| forms(known.expose_secret())).collect();
            AhoCorasick::new(forms).expect("the limit is two billion states")
        });
        let mut found = plain(finder, text.as_bytes());
        // Line by line, so that only the few lines with escapes are copied.
        let mut at = 0;
        for line in text.split_inclusive('\n') {
            let inner = escaped(finder, line.as_bytes(), NESTED_ESCAPES);
            found.extend(inner.into_iter().map(|range| at + range.start..at + range.end));
            at += line.len();
        }
        found
    }
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

fn plain(finder: &AhoCorasick, text: &[u8]) -> Vec<Range<usize>> {
    finder.find_overlapping_iter(text).map(|found| found.range()).collect()
}

fn escaped(finder: &AhoCorasick, text: &[u8], depth: usize) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for escapes in Escapes::ALL {
        let Some(undone) = escapes.undo(text) else { continue };
        let mut inner = plain(finder, &undone);
        if depth > 1 {
            inner.extend(escaped(finder, &undone, depth - 1));
        }
        if !inner.is_empty() {
            let sources = escapes.sources(text);
            found.extend(
                inner.into_iter().map(|range| sources[range.start].start..sources[range.end - 1].end),
            );
        }
    }
    found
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
    forms.retain(|form| form.len() >= SHORTEST_ENCODED);
    if collapsed.len() >= SHORTEST_RECASED {
        forms.extend([collapsed.to_uppercase(), collapsed.to_lowercase()]);
    }
    forms.extend([secret.to_owned(), collapsed]);
    let mut legacy: Vec<Vec<u8>> =
        LEGACY_ENCODINGS.iter().map(|it| it.encode(secret).0.into_owned()).collect();
    // Read in the wrong encoding, it loses no more than its accents.
    let garbled = [String::from_utf8_lossy(&legacy[0]), WINDOWS_1252.decode(secret.as_bytes()).0];
    legacy.extend(garbled.map(|garbled| garbled.as_bytes().to_vec()));
    legacy.retain(|form| form.len() >= SHORTEST_ENCODED);
    forms.into_iter().map(String::into_bytes).chain(legacy).collect()
}
