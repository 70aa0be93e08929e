//! The flags of `tabherd farm`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tabherd_flow::scenario::Scenario;

use super::shard::Shard;

pub const EXAMPLE: &str = r#"A scenario file:

  url = "http://localhost:3000"

  [[scenario]]
  name = "Sign in"
  steps = [
    { fill = "Email", with = "ada@example.com" },
    { click = 'button "Sign in"' },
  ]
  expect = { text = "Welcome", url = "/home", no_console_errors = true }

Steps: open, click, fill, select, check, uncheck, press, hover, upload, expect, capture, use, goal and more.
Without --site or --test-site, nothing asks on loopback addresses and no other site is granted.
The exit code is 0 if all passed, 1 if a scenario failed, and 2 for a mistake in a file."#;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// Scenario files, or folders of them
    #[arg(value_name = "FILE", required_unless_present_any = ["merge", "schema"])]
    pub files: Vec<PathBuf>,
    /// Scenarios at once; by default twice the number of processors
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Further attempts at a scenario that fails; a pass on one is reported as flaky
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub retries: u8,
    /// Run one share of the scenarios, such as 2/5
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Only scenarios that failed, or were not reached, when last run here
    #[arg(long)]
    pub last_failed: bool,
    /// Start no more scenarios once one has failed; for N failures, write --fail-fast=N
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    pub fail_fast: Option<NonZeroUsize>,
    /// Only scenarios whose name holds this (repeatable)
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,
    /// Only scenarios with one of these tags
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tag: Vec<String>,
    /// Leave out scenarios with one of these tags
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    skip_tag: Vec<String>,
    /// Set a variable (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub var: Vec<(String, String)>,
    /// Run the app's server with this shell command, and end it afterwards
    #[arg(long, value_name = "COMMAND")]
    pub start: Option<String>,
    /// Check the files and list the scenarios; run none
    #[arg(long)]
    pub list: bool,
    /// Print the JSON Schema of scenario files, for editors
    #[arg(long, exclusive = true)]
    pub schema: bool,
    /// Where the HTML report goes
    #[arg(long, value_name = "FILE", default_value = "farm-report.html")]
    pub report: PathBuf,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Also write all results with their pictures, for --merge
    #[arg(long, value_name = "FILE")]
    pub results: Option<PathBuf>,
    /// Run nothing, and make one report of the shards' --results files
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["files", "shard", "last_failed", "name", "tag", "skip_tag", "list", "results"])]
    pub merge: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// What the report has screenshots of; each choice includes those before it
    #[arg(long, value_name = "WHEN", default_value = "failures")]
    pub screenshots: Screenshots,
    /// Put a recording of each scenario in the report
    #[arg(long)]
    pub record: bool,
    /// Fail where a goal has no saved steps, or they no longer fit
    #[arg(long)]
    pub no_model: bool,
    /// Have the model work every goal out again
    #[arg(long, conflicts_with = "no_model")]
    pub relearn: bool,
    /// Wait for a person at an approval, instead of failing
    #[arg(long)]
    pub wait_for_approvals: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Screenshots {
    Never,
    Failures,
    End,
    Steps,
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Options {
    /// Applies the filters. It is a mistake if they match nothing: CI would pass unchecked.
    pub(crate) fn select(&self, mut scenarios: Vec<Scenario>) -> Result<Vec<Scenario>> {
        let total = scenarios.len();
        scenarios.retain(|scenario| {
            let tagged = |tags: &[String]| tags.iter().any(|tag| scenario.tags.contains(tag));
            let named = |words: &String| scenario.name.to_lowercase().contains(&words.to_lowercase());
            (self.tag.is_empty() || tagged(&self.tag))
                && !tagged(&self.skip_tag)
                && (self.name.is_empty() || self.name.iter().any(named))
        });
        ensure!(total > 0, "there are no scenarios in those files");
        ensure!(
            !scenarios.is_empty(),
            "none of the {total} scenarios matches the filters; --list shows them"
        );
        Ok(scenarios)
    }
}
