//! `secrets`: variables that agents can put in HTTP requests and never see.

use anyhow::Result;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::{Origin, ProjectName, SavedName};
use tabherd_providers::http::Environment;

use super::logins::{read_secret, warn_if_unencrypted};
use crate::api::workspace::{NewSecret, SecretInfo};

#[derive(clap::Args)]
pub struct Secrets {
    /// Whose secrets they are
    #[arg(long, value_name = "NAME", default_value_t, global = true)]
    project: ProjectName,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Save a secret, or replace it; the value comes from a hidden prompt or stdin
    Set {
        #[command(flatten)]
        which: SecretName,
        /// The one origin that it may be sent to, such as https://api.example.com
        #[arg(long)]
        origin: Origin,
        #[command(flatten)]
        format: Format,
    },
    /// List the secrets, without their values
    List(Format),
    /// Forget a secret
    Remove(SecretName),
}

#[derive(clap::Args)]
struct SecretName {
    /// What requests call it, between double braces
    name: SavedName,
    /// The set of variables that it belongs to
    #[arg(long, value_name = "NAME", default_value = Environment::DEFAULT)]
    environment: SavedName,
}

impl Secrets {
    pub async fn run(self, home: &Home) -> Result<()> {
        let path = format!("/projects/{}/secrets", self.project);
        match self.command {
            Command::Set { which: SecretName { name, environment }, origin, format } => {
                let info = SecretInfo { environment, name, origin };
                let new = NewSecret { info, value: read_secret("secret")? };
                let SecretInfo { environment, name, origin } = &new.info;
                let operator = Operator::connect(home).await?;
                let saved: Vec<SecretInfo> = operator.get(&path).await?;
                operator.post::<()>(&path, &new).await?;
                if let Some(old) = saved.iter().find(|it| it.environment == *environment && it.name == *name)
                {
                    output::remark(format!("This replaced the {name} that was saved for {}.", old.origin));
                }
                warn_if_unencrypted(origin, "secret");
                format.print(&new.info, |_| output::say(format!("Saved {name} for {origin}.")))
            }
            Command::List(format) => format.print(Operator::connect(home).await?.get(&path).await?, list),
            Command::Remove(SecretName { name, environment }) => {
                Operator::connect(home).await?.delete::<()>(&format!("{path}/{environment}/{name}")).await?;
                output::say(format!("Removed {name}."))
            }
        }
    }
}

fn list(secrets: Vec<SecretInfo>) -> Result<()> {
    let rows =
        secrets.iter().map(|it| [it.environment.to_string(), it.name.to_string(), it.origin.to_string()]);
    output::table(["ENVIRONMENT", "NAME", "ORIGIN"], rows, "The project has no secrets.")
}
