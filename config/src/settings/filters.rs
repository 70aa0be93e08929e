//! Which filter lists to use, and where the built-in ones come from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use url::Url;

use crate::InvalidValue;

const REPOSITORY: &str = "https://raw.githubusercontent.com/ghostery/adblocker";
const FOLDER: &str = "packages/adblocker/assets/easylist";
const PINNED_COMMIT: &str = "ff8ed92b3648bdf49ba884b7d90c46d3dda4c366";

/// Each name with its file's SHA-256 at the pinned commit.
const BUILT_IN: [(&str, &str); 3] = [
    ("easylist", "318f849794a94697a04d470f6162523befd43ce58d2477d4e321f727cbbb0ccd"),
    ("easyprivacy", "d0b04edb90a4e9ef6f3a371d08a9afd90057a22abe843586409fe08edfa89262"),
    ("easylist-cookie", "03053470785e40aabdb90d9c9cfd95bc44d68653332bd9b24adbfef138e5f18f"),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct FilterSettings {
    #[default(BUILT_IN.map(|(name, sha256)| FilterList::built_in(name, sha256)).into())]
    pub lists: Vec<FilterList>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum FilterList {
    File(PathBuf),
    Remote {
        /// As the settings have it.
        name: String,
        address: String,
        /// What `address` must hash to, in lower-case hex.
        sha256: Option<String>,
        /// Where `filters update` finds a newer, unpinned edition.
        current: Option<String>,
    },
}

impl FilterList {
    fn built_in(name: &str, sha256: &str) -> Self {
        let at = |revision| format!("{REPOSITORY}/{revision}/{FOLDER}/{name}.txt");
        let (address, current) = (at(PINNED_COMMIT), Some(at("master")));
        Self::Remote { name: name.to_owned(), address, sha256: Some(sha256.to_owned()), current }
    }
}

impl FromStr for FilterList {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        if let Some((name, sha256)) = BUILT_IN.into_iter().find(|(name, _)| *name == text) {
            return Ok(Self::built_in(name, sha256));
        }
        if Path::new(text).is_absolute() {
            return Ok(Self::File(text.into()));
        }
        let names = BUILT_IN.map(|(name, _)| name).join(", ");
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(
            || {
                InvalidValue::new(
                    text,
                    format_args!("a filter list: use an address, an absolute path, or {names}"),
                )
            },
        )?;
        let sha256 = url.fragment().map(|fragment| {
            let digits = fragment.strip_prefix("sha256=");
            let valid =
                digits.filter(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
            valid
                .map(str::to_lowercase)
                .ok_or_else(|| InvalidValue::new(fragment, "sha256= and 64 hex digits"))
        });
        Ok(Self::Remote {
            name: text.to_owned(),
            address: url.to_string(),
            sha256: sha256.transpose()?,
            current: None,
        })
    }
}

impl fmt::Display for FilterList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Remote { name, .. } => f.pad(name),
        }
    }
}

crate::as_text!(FilterList);
