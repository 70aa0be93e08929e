//! One machine's share of a suite.

use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};

/// Every `of`th scenario, starting at the `which`th.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(into = "String", try_from = "String")]
#[display("{which}/{of}")]
pub struct Shard {
    pub which: usize,
    pub of: usize,
}

impl Shard {
    pub fn share<T>(self, suite: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        suite.into_iter().skip(self.which - 1).step_by(self.of)
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self { which: 1, of: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed =
            |(which, of): (&str, &str)| Some(Self { which: which.parse().ok()?, of: of.parse().ok()? });
        let shard = text.split_once('/').and_then(parsed);
        shard.filter(|shard| (1..=shard.of).contains(&shard.which)).ok_or("write it as 1/3, 2/3 or 3/3")
    }
}

tabherd_config::as_text!(Shard);
