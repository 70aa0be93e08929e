//! What kind of change an action makes, as a person is told and may allow ahead of time.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// In order of strictness: a yes to one covers the requests of those before it.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    Edit,
    Upload,
    Send,
    /// A line in a terminal, or whatever is not recognised.
    #[default]
    Other,
    Delete,
    Pay,
    Account,
}

impl Effect {
    pub const ALL: [Self; 7] =
        [Self::Edit, Self::Upload, Self::Send, Self::Other, Self::Delete, Self::Pay, Self::Account];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it asks each time, whatever has been allowed ahead.
    pub fn always_asks(self) -> bool {
        matches!(self, Self::Pay | Self::Account)
    }

    /// Whether `--allow` may name it.
    pub fn can_be_granted(self) -> bool {
        !self.always_asks() && self != Self::Other
    }
}

impl FromStr for Effect {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|effect| effect.name().eq_ignore_ascii_case(written.trim()));
        found.ok_or_else(|| format!("\"{written}\" is none of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
