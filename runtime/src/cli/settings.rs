//! `settings`: works on the file, and through the daemon when one runs.

use anyhow::Result;
use serde_json::Value;
use tabherd_actors::settings::file;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};

use crate::api::settings::SettingChange;

#[derive(clap::Subcommand)]
pub enum Settings {
    /// Print a key's value, or a whole table
    Get {
        /// Such as browser.max_tabs
        key: String,
        #[command(flatten)]
        format: Format,
    },
    /// Change a key; returns once the change is in force
    Set {
        key: String,
        /// TOML, such as false, 5 or '["--lang=de"]'; a string needs no quotes
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
}

impl Settings {
    pub async fn run(self, home: &Home) -> Result<()> {
        let path = home.settings_file();
        let operator = Operator::find(home).await?;
        // Under a running daemon a missing file means "all off", and defaults would undo that.
        if operator.is_none() {
            home.prepare()?;
            file::create_if_absent(&path)?;
        }
        if matches!(&self, Self::Set { key, .. } if key.starts_with("audit.")) {
            output::remark("A lower limit spares the records that are there, until `tabherd audit prune`.");
        }
        match (self, operator) {
            (Self::Get { key, format }, operator) => {
                match in_force(file::read(&path)?, operator, &key).await? {
                    Value::String(text) if !format.json => output::say(text),
                    Value::Null if !format.json => output::say(""),
                    table @ Value::Object(_) => output::json(&table),
                    value => output::say(value.to_string()),
                }
            }
            (Self::Set { key, value }, Some(operator)) => {
                operator.post("/settings", &SettingChange { key, value }).await
            }
            (Self::Set { key, value }, None) => Ok(file::set(&path, &key, &value)?),
        }
    }
}

/// The settings in force.
/// A cluster can turn off a switch that the file has on, and only a running node knows of that.
async fn in_force(file: tabherd_config::Settings, operator: Option<Operator>, key: &str) -> Result<Value> {
    let written = file.get(key)?;
    let Some(operator) = operator.filter(|_| file.cluster.is_configured() && !key.starts_with("cluster"))
    else {
        return Ok(written);
    };
    let mut shown: Value = operator.get("/settings").await?;
    Ok(shown.pointer_mut(&format!("/values/{}", key.replace('.', "/"))).map_or(written, Value::take))
}
