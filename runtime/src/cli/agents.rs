//! `agents`: browser profiles and trusted sites.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tabherd_actors::profile::StorageState;
use tabherd_actors::trust::TrustScope;
use tabherd_client::Operator;
use tabherd_client::output::{self, Format};
use tabherd_config::{AgentName, SitePattern};

use crate::api::agents::{Agent, MAX_PROFILE_BYTES};

#[derive(clap::Subcommand)]
pub enum Agents {
    /// List the agents and the sites trusted for each
    ///
    /// project:NAME holds the yeses given to threads without --agent.
    List(Format),
    /// Clear an agent's cookies and storage; its saved logins and trusted sites stay
    SignOut { name: AgentName },
    /// End an agent's threads and schedules, and erase its cookies, storage and trusted sites
    ///
    /// It loses its saved logins, and one that no other agent has is removed. Its files and the audit log stay.
    Delete { name: AgentName },
    /// Stop trusting one site, or all, for an agent or for project:NAME
    Forget { name: TrustScope, site: Option<SitePattern> },
    /// Write an agent's cookies and storage, unsealed, as a Playwright storage-state file
    Export { name: AgentName, file: PathBuf },
    /// Add the sign-ins in a Playwright storage-state file to an agent's profile
    ///
    /// The file may have 64 MiB.
    Import { name: AgentName, file: PathBuf },
}

impl Agents {
    pub async fn run(self, operator: Operator) -> Result<()> {
        match self {
            Self::List(format) => format.print(operator.get("/agents").await?, list),
            Self::SignOut { name } => {
                operator.post::<()>(&format!("/agents/{name}/sign-out"), &()).await?;
                output::say(format!("{name} is signed out of everything."))
            }
            Self::Delete { name } => {
                operator.delete::<()>(&format!("/agents/{name}")).await?;
                output::say(format!("Deleted {name}."))
            }
            Self::Forget { name, site } => {
                operator.post::<()>(&format!("/agents/{}/forget", name.name()), &site).await?;
                output::say(format!("{} has to ask again.", name.name()))
            }
            Self::Export { name, file } => {
                let state: StorageState = operator.get(&format!("/agents/{name}/profile")).await?;
                write_privately(&file, &state).with_context(|| format!("cannot write {}", file.display()))?;
                let (contents, file) = (contents(&state), file.display());
                output::say(format!(
                    "Wrote {contents} to {file}. Whoever has that file is signed in as {name}."
                ))
            }
            Self::Import { name, file } => {
                let state = read(&file).with_context(|| format!("{} cannot be imported", file.display()))?;
                operator.post::<()>(&format!("/agents/{name}/profile"), &state).await?;
                output::say(format!("Added {} to {name}.", contents(&state)))
            }
        }
    }
}

fn contents(state: &StorageState) -> String {
    format!("{} cookies and the storage of {} origins", state.cookies.len(), state.origins.len())
}

fn read(file: &Path) -> Result<StorageState> {
    let fits = fs::metadata(file)?.len() <= MAX_PROFILE_BYTES as u64;
    ensure!(fits, "it is over {} MiB", MAX_PROFILE_BYTES >> 20);
    let text = fs::read_to_string(file)?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not a storage-state file")
}

fn write_privately(file: &Path, state: &StorageState) -> Result<()> {
    Ok(tabherd_config::private_files::write(&std::path::absolute(file)?, &serde_json::to_vec_pretty(state)?)?)
}

fn list(agents: Vec<Agent>) -> Result<()> {
    let rows = agents.into_iter().map(|Agent { name, threads, has_profile, trusted_sites, reads_only }| {
        let sites = trusted_sites.iter().map(ToString::to_string);
        let trusted =
            sites.chain(reads_only.iter().map(|address| format!("{address} (reads only)"))).join(", ");
        [name, threads.to_string(), if has_profile { "stored" } else { "empty" }.to_owned(), trusted]
    });
    output::table(["NAME", "THREADS", "PROFILE", "TRUSTED"], rows, "There are no agents yet.")
}
