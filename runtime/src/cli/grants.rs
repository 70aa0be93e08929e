//! The flags that say what a new thread may do.

use std::num::NonZeroU32;
use std::path::PathBuf;

use tabherd_config::{AgentName, Capability, Effect, EnvironmentName, Grants, ProjectName, SitePattern};

#[derive(clap::Args)]
#[command(next_help_heading = "Grants")]
pub struct GrantFlags {
    /// Capabilities: browser, script, vision, browser_use, computer, delegate, tasks, database, http; none implies another
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "browser")]
    can: Vec<Capability>,
    /// May open and type there; a consequential action asks (repeatable)
    #[arg(long, value_name = "PATTERN")]
    site: Vec<SitePattern>,
    /// As --site, and nothing asks there; `local` is every loopback address (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = test_site)]
    test_site: Vec<SitePattern>,
    /// On granted sites these changes do not ask: edit, upload, send, delete
    #[arg(long, value_name = "EFFECT,…", value_delimiter = ',')]
    allow: Vec<Effect>,
    /// How many changes --allow covers, for the thread and its children together
    #[arg(long, value_name = "N")]
    allow_times: Option<NonZeroU32>,
    /// Refuse every change that would ask, also on a test site
    #[arg(long)]
    read_only: bool,
    /// The project that the thread belongs to
    #[arg(long, value_name = "NAME", default_value_t)]
    project: ProjectName,
    /// Start with a private copy of that agent's sign-ins
    #[arg(long, value_name = "AGENT")]
    profile_from: Option<AgentName>,
    /// Files inside it may be offered for upload (repeatable)
    #[arg(long, value_name = "DIR", value_parser = folder)]
    folder: Vec<PathBuf>,
    /// Typing and choosing ask too, on every site
    #[arg(long)]
    ask_always: bool,
    /// Let the MCP client's own prompt decide approvals
    #[arg(long)]
    ask_in_client: bool,
    /// In a cluster, run only on nodes of that environment or machine
    #[arg(long, value_name = "NAME")]
    environment: Option<EnvironmentName>,
}

fn test_site(text: &str) -> anyhow::Result<SitePattern> {
    let pattern: SitePattern = text.parse()?;
    pattern.check_test_site()?;
    Ok(pattern)
}

fn folder(text: &str) -> anyhow::Result<PathBuf> {
    let real = std::fs::canonicalize(text)?;
    anyhow::ensure!(real.is_dir(), "it is not a folder");
    Ok(real)
}

impl From<GrantFlags> for Grants {
    fn from(flags: GrantFlags) -> Self {
        Self {
            can: flags.can.into_iter().collect(),
            sites: flags.site,
            test_sites: flags.test_site,
            project: flags.project,
            profile_from: flags.profile_from,
            folders: flags.folder,
            ask_always: flags.ask_always,
            allow: flags.allow.into_iter().collect(),
            allow_times: flags.allow_times,
            read_only: flags.read_only,
            ask_in_client: flags.ask_in_client,
            environment: flags.environment,
        }
    }
}
