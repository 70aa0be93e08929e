//! What the operator lets one thread do.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use strum::{Display, VariantArray};

use crate::{AgentName, Effect, EnvironmentName, InvalidValue, ProjectName, SitePattern};

/// A family of tools that is granted as a whole. None implies another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[derive(Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Capability {
    Browser,
    Script,
    Vision,
    BrowserUse,
    Computer,
    Delegate,
    Tasks,
    Database,
    Http,
}

impl Capability {
    /// Whether the browser switches govern it.
    pub fn uses_browser(self) -> bool {
        matches!(self, Self::Browser | Self::Script | Self::Vision | Self::BrowserUse)
    }

    /// Whether a token for an outside client gets it only under `tokens.allow_workspace`.
    pub fn is_workspace(self) -> bool {
        matches!(self, Self::Delegate | Self::Tasks | Self::Database | Self::Http)
    }
}

impl FromStr for Capability {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let found = Self::VARIANTS.iter().copied().find(|known| known.to_string() == text.trim());
        let expected = || format!("a capability: use {}", Self::VARIANTS.iter().join(", "));
        found.ok_or_else(|| InvalidValue::new(text, expected()))
    }
}

crate::as_text!(Capability);

/// Fixed when a thread is made; switches in the settings can only take away from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    #[default(BTreeSet::from([Capability::Browser]))]
    pub can: BTreeSet<Capability>,
    /// Where it may open and type. A consequential action asks.
    pub sites: Vec<SitePattern>,
    /// Where nothing asks.
    pub test_sites: Vec<SitePattern>,
    pub project: ProjectName,
    /// The agent whose sign-ins it starts with a private copy of.
    pub profile_from: Option<AgentName>,
    /// Where uploads may come from. Absolute, with links resolved.
    pub folders: Vec<PathBuf>,
    /// Typing and choosing ask too.
    pub ask_always: bool,
    /// The changes that do not ask on a granted or trusted site.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub allow: BTreeSet<Effect>,
    /// How many changes `allow` covers, for the thread and all its children together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_times: Option<NonZeroU32>,
    /// A change that would ask is refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// The MCP client's own prompt may decide a gate.
    pub ask_in_client: bool,
    /// In a cluster, what the node that hosts it must go by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<EnvironmentName>,
}

impl Grants {
    /// Refuses what cannot be allowed ahead, and flags that contradict each other.
    pub fn check_allowances(&self) -> Result<(), String> {
        let ungrantable = self.allow.iter().find(|effect| !effect.can_be_granted());
        let rule = "--allow takes edit, upload, send and delete";
        Err(match ungrantable {
            Some(effect) if effect.always_asks() => format!("`{effect}` always asks; {rule}"),
            Some(effect) => format!(
                "`{effect}` could be anything, so allow one when it asks, with `tabherd approvals allow ID --for DUR`; \
                 {rule}"
            ),
            None if self.read_only && !self.allow.is_empty() => {
                "--read-only refuses the changes that --allow lets through; give only one of them".to_owned()
            }
            None if self.allow_times.is_some() && self.allow.is_empty() => {
                "--allow-times caps --allow, so give that too".to_owned()
            }
            None => return Ok(()),
        })
    }

    /// Whether the grants would mean something else on another machine.
    pub fn is_machine_specific(&self) -> bool {
        !self.folders.is_empty()
            || self.can.contains(&Capability::Computer)
            || self.sites.iter().chain(&self.test_sites).any(SitePattern::is_loopback)
    }
}
