//! How this machine joins others, and the switches that they share.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::values::some_within;
use crate::{EnvironmentName, ProjectName};

/// It is read once, as the daemon starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ClusterSettings {
    /// One address, or several with commas between them.
    pub nats_url: Option<String>,
    pub key_file: Option<PathBuf>,
    /// A name that grants can ask for, besides the machine's own. Several nodes may share it.
    pub environment: Option<EnvironmentName>,
    /// Left out, streams that exist keep their count, and new ones have one.
    #[serde(deserialize_with = "some_within::<_, _, 1, 5>")]
    pub replicas: Option<usize>,
    pub credentials_file: Option<PathBuf>,
    pub tls_ca_file: Option<PathBuf>,
    pub tls_cert_file: Option<PathBuf>,
    pub tls_key_file: Option<PathBuf>,
}

impl ClusterSettings {
    /// Whether any `[cluster]` key is set. Half a table counts: a node must not pass for a machine on its own.
    pub fn is_configured(&self) -> bool {
        *self != Self::default()
    }
}

impl Settings {
    /// The value under `key`, if that is a switch which a whole cluster obeys.
    pub fn switch(&mut self, key: &str) -> Option<&mut bool> {
        Some(match key {
            "browser.enabled" => &mut self.browser.enabled,
            "browser.allow_connect" => &mut self.browser.allow_connect,
            "computer.enabled" => &mut self.computer.enabled,
            "tokens.allow_workspace" => &mut self.tokens.allow_workspace,
            _ => {
                let project: ProjectName =
                    key.strip_prefix("projects.")?.strip_suffix(".browser")?.parse().ok()?;
                &mut self.projects.entry(project).or_default().browser
            }
        })
    }
}
