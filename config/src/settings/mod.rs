//! The contents of `settings.toml`. A `Settings` value has passed every check.

mod cluster;
mod delegation;
mod edit;
mod filters;
mod parse;
mod server;
mod values;
mod webhooks;
mod workspace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

pub use self::cluster::ClusterSettings;
pub use self::delegation::{ModelSettings, Provider, RunSettings, is_variable_name};
pub use self::filters::{FilterList, FilterSettings};
pub use self::parse::SettingsError;
pub use self::server::ServerSettings;
use self::values::{duration, proxy, within};
pub use self::webhooks::{EventType, WebhookSettings};
pub use self::workspace::TimeLimit;
use crate::{Capability, DebugAddress, ModelName, Origin, ProjectName, SavedName, Viewport};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Settings {
    pub browser: BrowserSettings,
    pub computer: ComputerSettings,
    pub database: TimeLimit,
    pub http: TimeLimit,
    pub tokens: TokenSettings,
    pub approvals: ApprovalSettings,
    pub server: ServerSettings,
    pub audit: AuditSettings,
    pub filters: FilterSettings,
    pub projects: BTreeMap<ProjectName, ProjectSettings>,
    pub models: BTreeMap<ModelName, ModelSettings>,
    pub runs: RunSettings,
    pub schedules: ScheduleSettings,
    pub webhooks: BTreeMap<SavedName, WebhookSettings>,
    pub cluster: ClusterSettings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct BrowserSettings {
    #[default(true)]
    pub enabled: bool,
    pub executable: Option<PathBuf>,
    pub args: Vec<String>,
    #[serde(deserialize_with = "within::<_, _, 1, 100>")]
    #[default(3)]
    pub max_tabs: usize,
    #[default(Viewport::LARGE)]
    pub viewport: Viewport,
    /// The window of `browser_action`, whose every reply carries a picture.
    #[default(Viewport::SMALL)]
    pub action_viewport: Viewport,
    #[serde(deserialize_with = "within::<_, _, 1, 100>")]
    #[default(75)]
    pub screenshot_quality: u8,
    pub include_image: bool,
    #[serde(with = "duration")]
    #[default(Duration::from_mins(15))]
    pub idle_close: Duration,
    #[default(true)]
    pub follow_links: bool,
    pub allow_connect: bool,
    /// A running browser in which every thread opens its tabs.
    pub remote: Option<DebugAddress>,
    /// Left out, it is the browser's own.
    #[serde(deserialize_with = "values::header_value")]
    pub user_agent: Option<String>,
    pub headed: bool,
    #[default(true)]
    pub sandbox: bool,
    /// `scheme://host:port`, as the browser takes it.
    #[serde(deserialize_with = "proxy")]
    pub proxy: Option<String>,
    pub proxy_bypass: Vec<String>,
    /// Where a certificate that does not verify is accepted.
    pub insecure_origins: Vec<Origin>,
    #[serde(deserialize_with = "within::<_, _, 1, 1000>")]
    #[default(32)]
    pub contexts_per_process: usize,
    /// Left out, it follows from the machine's size.
    #[serde(deserialize_with = "values::some_within::<_, _, 1, 100_000>")]
    pub max_live_tabs: Option<usize>,
    /// Left out, it follows from the machine's size.
    #[serde(deserialize_with = "values::some_within::<_, _, 128, 16_777_216>")]
    pub max_memory_mib: Option<u64>,
}

impl BrowserSettings {
    /// Whether `args` tell the browser where `host` is, so that the system's resolver has no say.
    pub fn maps_host(&self, host: &str) -> bool {
        let flags = self.args.iter().filter_map(|flag| flag.strip_prefix("--host-resolver-rules="));
        let rules: Vec<Vec<&str>> =
            flags.flat_map(|rules| rules.split(',')).map(|rule| rule.split_whitespace().collect()).collect();
        let named = |verb: &str| {
            rules.iter().any(|rule| matches!(rule[..], [word, pattern, ..] if word.eq_ignore_ascii_case(verb) && fits_host(pattern, host)))
        };
        named("MAP") && !named("EXCLUDE")
    }

    /// Whether `origin` counts as public when its look-up times out. Behind a proxy the resolver may never answer, and
    /// then a certificate has to show that the name was not pointed at somebody's private host.
    pub fn presumes_public(&self, origin: &Origin) -> bool {
        let host = origin.host().to_string();
        let is_bypassed = |rule: &String| {
            let rule = rule.rsplit("://").next().and_then(|rule| rule.split(':').next()).unwrap_or_default();
            fits_host(&rule.to_lowercase(), &host)
        };
        self.proxy.is_some()
            && origin.is_https()
            && !self.insecure_origins.contains(origin)
            && !self.proxy_bypass.iter().any(is_bypassed)
    }
}

/// Whether `host` fits a pattern in one of the browser's flags, where a first `*` or dot stands for any start.
fn fits_host(pattern: &str, host: &str) -> bool {
    let end = pattern.strip_prefix('*').or(pattern.starts_with('.').then_some(pattern));
    end.map_or(host == pattern, |end| host.ends_with(end))
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ComputerSettings {
    pub enabled: bool,
    /// A program that serves the desktop, in place of the platform's own support.
    pub helper: Option<PathBuf>,
    /// The secret variables of the daemon's environment that the helper gets.
    #[serde(deserialize_with = "delegation::variables")]
    pub pass_env: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct TokenSettings {
    pub allow_workspace: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ApprovalSettings {
    #[serde(with = "duration")]
    #[default(Duration::from_mins(5))]
    pub timeout: Duration,
    /// The same, for a scheduled run and for one under `--wait-for-approvals`.
    #[serde(with = "duration")]
    #[default(Duration::from_hours(24))]
    pub unattended_timeout: Duration,
    /// A program and its arguments; empty for none.
    pub notify_command: Vec<String>,
    /// The secret variables of the daemon's environment that the command gets.
    #[serde(deserialize_with = "delegation::variables")]
    pub pass_env: Vec<String>,
    #[default(true)]
    pub desktop_notifications: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct AuditSettings {
    #[serde(with = "duration")]
    #[default(Duration::from_hours(30 * 24))]
    pub keep_for: Duration,
    #[serde(deserialize_with = "within::<_, _, 1, 1_048_576>")]
    #[default(256)]
    pub max_mib: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ProjectSettings {
    #[default(true)]
    pub browser: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ScheduleSettings {
    #[serde(deserialize_with = "within::<_, _, 1, 1_000_000>")]
    #[default(3)]
    pub max_failures: u32,
}

impl Settings {
    /// The name of the settings file in the state folder.
    pub const FILE_NAME: &str = "settings.toml";
    /// What a first start writes: the defaults, explained.
    pub const TEMPLATE: &str = include_str!("template.toml");

    /// The key of the switch that keeps `project` from using `capability`, if one does.
    pub fn disabling_switch(&self, capability: Capability, project: &ProjectName) -> Option<String> {
        if capability == Capability::Computer && !self.computer.enabled {
            Some("computer.enabled".to_owned())
        } else if !capability.uses_browser() {
            None
        } else if !self.browser.enabled {
            Some("browser.enabled".to_owned())
        } else {
            let off = self.projects.get(project).is_some_and(|project| !project.browser);
            off.then(|| format!("projects.{project}.browser"))
        }
    }
}

#[cfg(test)]
mod tests;
