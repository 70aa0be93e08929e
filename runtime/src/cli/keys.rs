//! `keys`: model keys and webhook secrets, kept in the vault.

use anyhow::{Result, ensure};
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::settings::is_variable_name;

use super::logins::read_secret;
use crate::api::keys::NewKey;

#[derive(clap::Subcommand)]
pub enum Keys {
    /// Save a key, or replace it; the value comes from a hidden prompt or stdin
    Set {
        /// The variable that it stands in for, such as OPENAI_API_KEY
        name: String,
    },
    /// List the names of the saved keys
    List(Format),
    /// Forget a key
    Remove { name: String },
}

impl Keys {
    pub async fn run(self, home: &Home) -> Result<()> {
        if let Self::Set { name } | Self::Remove { name } = &self {
            ensure!(
                is_variable_name(name),
                "give the key's name alone, such as OPENAI_API_KEY, and not the key"
            );
        }
        match self {
            Self::Set { name } => {
                let new = NewKey { name, value: read_secret("key")? };
                Operator::connect(home).await?.post::<()>("/keys", &new).await?;
                output::say(format!("Saved {}. It is used in place of the variable of that name.", new.name))
            }
            Self::List(format) => {
                format.print(Operator::connect(home).await?.get("/keys").await?, |names: Vec<String>| {
                    output::table(["NAME"], names.into_iter().map(|name| [name]), "No keys are saved.")
                })
            }
            Self::Remove { name } => {
                Operator::connect(home).await?.delete::<()>(&format!("/keys/{name}")).await?;
                output::say(format!("Removed {name}."))
            }
        }
    }
}
