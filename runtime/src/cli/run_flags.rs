//! The flags that say what a run is to do, for `run` and `schedules add`.

use anyhow::{Context, Result};
use serde_json::Value;
use tabherd_protocol::api::runs::{DEFAULT_STEPS, MAX_STEPS, NewRun};

#[derive(clap::Args)]
pub struct RunFlags {
    /// What to do, and what to report
    goal: String,
    /// The address to start at
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// A model or coding agent from the settings
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The most turns that the model may take
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STEPS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_STEPS)))]
    max_steps: u32,
    /// Also make a GIF
    #[arg(long)]
    record: bool,
    /// A JSON Schema that the result must fit
    #[arg(long, value_name = "FILE", value_parser = schema)]
    schema: Option<Value>,
    /// Fills ${NAME} in the goal and the address (repeatable)
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    vars: Vec<(String, String)>,
    /// Replay the project's flow of that name, or work the goal out and save it as that
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// Fail where the flow would need a model
    #[arg(long, requires = "flow")]
    no_model: bool,
    /// Wait for a person at an approval, instead of failing
    #[arg(long)]
    wait_for_approvals: bool,
}

fn schema(path: &str) -> Result<Value> {
    Ok(serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
}

fn variable(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("it must be NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

impl From<RunFlags> for NewRun {
    fn from(flags: RunFlags) -> Self {
        Self {
            goal: flags.goal,
            url: flags.url,
            model: flags.model,
            max_steps: Some(flags.max_steps),
            record: flags.record,
            unattended: !flags.wait_for_approvals,
            wait_for_approvals: flags.wait_for_approvals,
            schema: flags.schema,
            vars: flags.vars.into_iter().collect(),
            flow: flags.flow,
            no_model: flags.no_model,
            ..Self::default()
        }
    }
}
