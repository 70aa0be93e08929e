//! Takes known secrets out of text before it reaches a model, a log or a file.
//!
//! A long secret is masked everywhere. A short one, such as `1234`, also stands in innocent text, so
//! it is masked only in text that may come from the [`Recipient`] that was given it.

mod escapes;
mod file;
mod finder;
mod named;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use self::finder::{Finder, find};
pub use self::named::{is_named_secret, is_secret_name, mask_named_secrets};
use crate::Origin;

/// What stands where a secret was.
pub const MASK: &str = "[secret]";

/// From this length on, a secret does not turn up by chance.
const MIN_UNIQUE_CHARS: usize = 12;
/// The same, for one that mixes letters and digits, and so is no word, number or date.
const MIN_UNIQUE_MIXED_CHARS: usize = 8;

/// A page can load frames from any number of sites. Past this, a scope counts as including them all.
const MAX_SCOPE: usize = 1000;

/// Whoever was given a secret, and so may show it: a site, a database account or a program.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipient(String);

impl Recipient {
    pub fn named(name: &str) -> Self {
        Self(name.to_owned())
    }
}

impl From<&Origin> for Recipient {
    fn from(origin: &Origin) -> Self {
        Self(origin.site())
    }
}

/// A set of secrets to mask, and the recipients that the text may come from. Clones share both.
#[derive(Clone, Default)]
pub struct Scrubber {
    /// Those under `None` are masked everywhere. No lock is held while text is searched.
    secrets: Arc<Mutex<BTreeMap<Option<Recipient>, Arc<Finder>>>>,
    scope: Arc<Mutex<BTreeSet<Recipient>>>,
    /// The text may come from anywhere.
    unscoped: bool,
}

impl Scrubber {
    /// Masks `secret` everywhere from now on. There is no way back: a page may show a password after
    /// its login is gone.
    pub fn add(&self, secret: &SecretString) {
        self.insert(secret, None);
    }

    /// As [`Self::add`], but a short secret is masked only in scopes that include `recipient`. Says
    /// whether it was new.
    pub fn add_for(&self, secret: &SecretString, recipient: impl Into<Recipient>) -> bool {
        self.insert(secret, is_short(secret.expose_secret()).then(|| recipient.into()))
    }

    /// A scrubber with the same secrets and a scope of its own, which starts as `sources`.
    pub fn scoped(&self, sources: impl IntoIterator<Item = Origin>) -> Self {
        let scope = sources.into_iter().map(|origin| Recipient::from(&origin)).collect();
        Self { secrets: self.secrets.clone(), scope: Arc::new(Mutex::new(scope)), unscoped: false }
    }

    /// A scrubber that masks every secret, for text whose source is not known, such as a desktop window's.
    pub fn unscoped(&self) -> Self {
        Self { unscoped: true, ..self.scoped([]) }
    }

    /// Widens the scope: from now on, text may come from `recipient`.
    pub fn include(&self, recipient: impl Into<Recipient>) {
        let mut scope = lock(&self.scope);
        if scope.len() < MAX_SCOPE {
            scope.insert(recipient.into());
        }
    }

    /// Widens the scope by that of `other`.
    pub fn include_scope_of(&self, other: &Self) {
        let scope = lock(&other.scope).clone();
        scope.into_iter().for_each(|recipient| self.include(recipient));
    }

    /// Whether there is nothing to mask in this scope.
    pub fn is_empty(&self) -> bool {
        self.finders().is_empty()
    }

    /// The secrets of this scope, for another scrubber that is to mask them too.
    pub fn exposed(&self) -> Vec<String> {
        self.finders().iter().flat_map(|finder| finder.exposed()).collect()
    }

    pub fn finds_any_in(&self, text: &str) -> bool {
        !find(&self.finders(), text).is_empty()
    }

    /// Masks each secret, plain or encoded. Call it before cutting text: half a secret is not recognised.
    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        mask(text, find(&self.finders(), text))
    }

    /// One line of at most `limit` bytes. Cutting first could leave part of a secret. Only the start of
    /// a long text is read, so the cost does not grow with it.
    pub fn excerpt(&self, text: &str, limit: usize) -> String {
        use crate::text::{cut, excerpt};
        // Masks and dropped characters make the line shorter than its source.
        let (start, finders) = (cut(text, limit.saturating_mul(4).saturating_add(16 << 10)), self.finders());
        let mut clean = mask(start, find(&finders, cut(text, start.len() + max_match_bytes(&finders))));
        if start.len() < text.len() {
            clean.to_mut().push('…');
        }
        excerpt(&clean, limit)
    }

    /// Masks each secret in the names and strings of a JSON value.
    pub fn scrub_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.scrub(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.scrub_json(item)).collect(),
            Value::Object(fields) => Value::Object(
                fields
                    .into_iter()
                    .map(|(name, item)| (self.scrub(&name).into(), self.scrub_json(item)))
                    .collect(),
            ),
            other => other,
        }
    }

    pub fn scrub_in_place(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.scrub(text) {
            *text = clean;
        }
    }

    /// Copies text of any size and encoding with its secrets masked, and says whether there were any. What is
    /// not text fails with [`io::ErrorKind::InvalidData`].
    pub fn copy(&self, source: impl Read, sink: impl Write) -> io::Result<bool> {
        file::copy(&self.finders(), source, sink)
    }

    fn insert(&self, secret: &SecretString, recipient: Option<Recipient>) -> bool {
        if secret.expose_secret().trim().is_empty() {
            return false;
        }
        Arc::make_mut(lock(&self.secrets).entry(recipient).or_default()).add(secret)
    }

    fn finders(&self) -> Vec<Arc<Finder>> {
        let (secrets, scope) = (lock(&self.secrets), lock(&self.scope));
        let applies =
            |recipient: &Recipient| self.unscoped || scope.len() >= MAX_SCOPE || scope.contains(recipient);
        let applying = secrets.iter().filter(|(recipient, _)| recipient.as_ref().is_none_or(applies));
        applying.map(|(_, finder)| finder.clone()).collect()
    }
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn max_match_bytes(finders: &[Arc<Finder>]) -> usize {
    finders.iter().map(|finder| finder.max_match_bytes()).max().unwrap_or_default()
}

fn is_short(secret: &str) -> bool {
    let is_mixed = secret.contains(char::is_alphabetic) && secret.contains(char::is_numeric);
    secret.trim().chars().count() < if is_mixed { MIN_UNIQUE_MIXED_CHARS } else { MIN_UNIQUE_CHARS }
}

/// `found` is in order, and may reach past the end of `text`.
fn mask(text: &str, found: Vec<Range<usize>>) -> Cow<'_, str> {
    if found.is_empty() {
        return Cow::Borrowed(text);
    }
    let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
    for range in found.into_iter().take_while(|range| range.start < text.len()) {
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
