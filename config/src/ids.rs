//! The ids and names that cross the public surface. Holding one means that it is well formed.

use std::fmt;
use std::str::FromStr;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text that is not a value of the kind asked for. Says what would be one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(String);

impl InvalidValue {
    pub(crate) fn new(text: &str, expected: impl fmt::Display) -> Self {
        const MAX_SHOWN: usize = 80;
        let shown: String = text.chars().take(MAX_SHOWN).collect();
        let cut = if shown.len() < text.len() { "…" } else { "" };
        Self(format!("{shown:?}{cut} is not {expected}"))
    }
}

/// Lets serde read and write a type through its `FromStr` and `Display`.
#[macro_export]
macro_rules! as_text {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = <$name as std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }
    };
}

macro_rules! numbered_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, Display)]
        #[serde(try_from = "String", into = "String")]
        #[display("{}{_0}", $prefix)]
        pub struct $name(pub u64);

        impl FromStr for $name {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                text.trim()
                    .strip_prefix($prefix)
                    .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
                    .and_then(|digits| digits.parse().ok())
                    .map(Self)
                    .ok_or_else(|| InvalidValue::new(text, concat!($what, ", such as ", $prefix, "7")))
            }
        }

        as_text!($name);
    };
}

numbered_id!(
    /// One tab, written `t7`. It lasts through crashes, parking and restarts.
    TabId, "t", "a tab id"
);
numbered_id!(
    /// One thread and its token, written `th7`.
    ThreadId, "th", "a token id"
);
numbered_id!(
    /// One request for a person's decision, written `g7`.
    GateId, "g", "an approval id"
);
numbered_id!(
    /// One delegated run, written `r7`.
    RunId, "r", "a task id"
);

const MAX_NAME_BYTES: usize = 64;
const PROJECT_AGENT: &str = "project_";

/// Names end up in store keys, file names, settings keys and terminals, so they stay plain.
fn is_plain_name(text: &str) -> bool {
    text.strip_prefix(PROJECT_AGENT).unwrap_or(text).len() <= MAX_NAME_BYTES
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

macro_rules! plain_name {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, Display)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                if is_plain_name(text) {
                    return Ok(Self(text.to_owned()));
                }
                let rule = "ASCII letters, digits, `-` and `_`, starting with a letter or digit";
                Err(InvalidValue::new(text, format_args!("{}: use 1 to {MAX_NAME_BYTES} {rule}", $what)))
            }
        }

        as_text!($name);
    };
}

plain_name!(
    /// The name of one browser profile.
    AgentName, "an agent name"
);
plain_name!(
    /// The name of a group of threads.
    ProjectName, "a project name"
);
plain_name!(
    /// The name of a table under `[models]`.
    ModelName, "a name for a model"
);
plain_name!(
    /// The name of a saved connection, request, environment or variable.
    SavedName, "a name"
);

impl std::borrow::Borrow<str> for SavedName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

plain_name!(
    /// The name of a machine in a cluster, or of a group of them.
    EnvironmentName, "an environment's name"
);

impl AgentName {
    /// The name of the profile that a project's browser has.
    pub fn of_project(project: &ProjectName) -> Self {
        Self(format!("{PROJECT_AGENT}{project}"))
    }

    /// The project whose browser this is the name of.
    pub fn project(&self) -> Option<ProjectName> {
        self.0.strip_prefix(PROJECT_AGENT)?.parse().ok()
    }

    /// The agent that a project's key means by this name: `PROJECT--NAME`. No name is two projects'.
    pub fn within(&self, project: &ProjectName) -> Result<Self, InvalidValue> {
        let full: Self =
            if self.is_within(project) { self.clone() } else { format!("{project}--{self}").parse()? };
        match full.is_within(project) {
            true => Ok(full),
            false => Err(InvalidValue::new(
                &self.0,
                format_args!("an agent of {project}: use a name without `--`"),
            )),
        }
    }

    pub fn is_within(&self, project: &ProjectName) -> bool {
        self.project().is_none() && self.0.rsplit_once("--").is_some_and(|(own, _)| own == project.as_str())
    }

    /// The name given to a thread that asked for none. The random part keeps it from ever being
    /// a name that a person chose, whose profile would be thrown away with the thread.
    pub fn generated(random: u64) -> Self {
        Self(format!("guest-{:010x}", random >> 24))
    }
}

impl Default for ProjectName {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_back_what_they_write() {
        assert_eq!(TabId(7).to_string().parse(), Ok(TabId(7)));
        assert_eq!(serde_json::to_string(&ThreadId(12)).unwrap(), r#""th12""#);
        for wrong in ["", "t", "7", "t+7", "th7", "t99999999999999999999"] {
            assert!(wrong.parse::<TabId>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn names_are_plain() {
        for name in ["ada", "Worker_2", "0-a", AgentName::generated(u64::MAX).as_str()] {
            assert!(name.parse::<AgentName>().is_ok(), "{name}");
        }
        for wrong in ["", "-a", "a/b", "..", "a b", "é", &"a".repeat(65)] {
            assert!(wrong.parse::<AgentName>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_refusal_shows_control_characters_as_text() {
        let refusal = "\u{1b}[2J".parse::<TabId>().unwrap_err().to_string();
        assert_eq!(refusal, r#""\u{1b}[2J" is not a tab id, such as t7"#);
    }
}
