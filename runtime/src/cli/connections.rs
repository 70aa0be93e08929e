//! `connections`: the databases that a project's agents may use.

use anyhow::Result;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::{ProjectName, SavedName};
use tabherd_providers::database::ConnectionInfo;

use super::logins::read_secret;
use crate::api::logins::WireSecret;
use crate::api::workspace::NewConnection;

#[derive(clap::Args)]
pub struct Connections {
    /// Whose connections they are
    #[arg(long, value_name = "NAME", default_value_t, global = true)]
    project: ProjectName,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save a connection, if the database answers on it
    Add {
        name: SavedName,
        /// A SQLite file, postgres://USER@HOST/NAME or mysql://USER@HOST/NAME
        url: String,
        /// Let agents ask to write; each write still needs a yes
        #[arg(long)]
        writable: bool,
        /// Read the password from a hidden prompt or stdin
        #[arg(long)]
        ask_password: bool,
        /// Take the place of a different connection of that name
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        format: Format,
    },
    /// List the connections, without their passwords
    List(Format),
    /// Forget a connection; its database stays as it is
    Remove { name: SavedName },
}

impl Connections {
    pub async fn run(self, home: &Home) -> Result<()> {
        let path = format!("/projects/{}/connections", self.project);
        match self.command {
            Command::Add { name, url, writable, ask_password, replace, format } => {
                let password = ask_password.then(|| read_secret("password")).transpose()?;
                // The daemon has another working folder.
                let url =
                    if url.contains(':') { url } else { std::path::absolute(url)?.display().to_string() };
                let new = NewConnection { name, url: WireSecret(url.into()), writable, password, replace };
                let saved: ConnectionInfo = Operator::connect(home).await?.post(&path, &new).await?;
                format.print(saved, |ConnectionInfo { url, name, .. }| {
                    output::say(format!("Saved {url} as {name}."))
                })
            }
            Command::List(format) => format.print(Operator::connect(home).await?.get(&path).await?, list),
            Command::Remove { name } => {
                Operator::connect(home).await?.delete::<()>(&format!("{path}/{name}")).await?;
                output::say(format!("Removed {name}."))
            }
        }
    }
}

fn list(connections: Vec<ConnectionInfo>) -> Result<()> {
    let rows = connections.into_iter().map(|ConnectionInfo { name, url, writable }| {
        [name.to_string(), if writable { "writable" } else { "read-only" }.to_owned(), url]
    });
    output::table(["NAME", "ACCESS", "ADDRESS"], rows, "The project has no connections.")
}
