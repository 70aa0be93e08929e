//! Whose storage something is. A frame from another site has storage of its own under each site that embeds it.

use std::fmt;

use serde::{Deserialize, Serialize};
use tabherd_config::Origin;

/// What stands between the origin and the top site in the browser's own notation.
const TOP_SITE_MARK: &str = "/^0";
/// What follows the origin of a site's own frame inside another site's.
const NESTED_FRAME_MARK: &str = "/^31";

/// First parties sort first.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct StorageKey {
    /// The site of the tab's own document, if that or a frame between the two is of another site than `origin`.
    pub top_site: Option<Origin>,
    pub origin: Origin,
}

impl StorageKey {
    /// The key of `origin` within another site's document, in a tab whose own document is at `top`.
    pub(crate) fn partitioned(origin: Origin, top: &Origin) -> Self {
        Self { top_site: Some(top.schemeful_site()), origin }
    }

    /// Whether it is that of a site's own frame inside another site's.
    pub(crate) fn is_nested(&self) -> bool {
        self.top_site.as_ref().is_some_and(|top| *top == self.origin.schemeful_site())
    }

    /// Reads a stored name, or the browser's. `None` for storage that is partitioned in any other way.
    pub fn parse(name: &str) -> Option<Self> {
        if let Some(origin) = name.strip_suffix(NESTED_FRAME_MARK) {
            let origin: Origin = origin.parse().ok()?;
            return Some(Self::partitioned(origin.clone(), &origin));
        }
        match name.split_once(TOP_SITE_MARK) {
            Some((origin, top)) => {
                Some(Self { top_site: Some(top.parse().ok()?), origin: origin.parse().ok()? })
            }
            None => name.parse::<Origin>().ok().map(Self::from),
        }
    }

    /// Its name in the store.
    pub fn name(&self) -> String {
        match &self.top_site {
            Some(_) if self.is_nested() => format!("{}{NESTED_FRAME_MARK}", self.origin),
            Some(top) => format!("{}{TOP_SITE_MARK}{top}", self.origin),
            None => self.origin.to_string(),
        }
    }

    pub(crate) fn protocol_name(&self) -> String {
        self.name() + if self.top_site.is_some() { "" } else { "/" }
    }
}

impl From<Origin> for StorageKey {
    fn from(origin: Origin) -> Self {
        Self { top_site: None, origin }
    }
}

impl From<StorageKey> for String {
    fn from(key: StorageKey) -> Self {
        key.name()
    }
}

impl TryFrom<String> for StorageKey {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        Self::parse(&name).ok_or("not a storage key")
    }
}

impl fmt::Display for StorageKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.top_site {
            Some(_) if self.is_nested() => write!(f, "{} inside another site's frame", self.origin),
            Some(top) => write!(f, "{} in a frame of {top}", self.origin),
            None => self.origin.fmt(f),
        }
    }
}
