//! Remembers, in the state folder, which scenarios did not pass when they were last run.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tabherd_client::home::Home;
use tabherd_flow::saved_steps::replace;
use tabherd_flow::scenario::Scenario;

use super::outcome::Outcome;

const FILE: &str = "farm/last-failed.json";
const LOCK: &str = "farm.lock";

/// The names of the scenarios that did not pass, for each file that has been run.
type Failed = BTreeMap<String, BTreeSet<String>>;

fn key(file: &Path) -> String {
    file.canonicalize().as_deref().unwrap_or(file).to_string_lossy().into_owned()
}

fn read(home: &Home) -> Result<Failed> {
    let path = home.join(FILE);
    match std::fs::read(&path) {
        // A damaged record is no reason to run no tests. To `retain`, it is as if there were none.
        Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or_default()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Failed::new()),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Keeps the scenarios that did not pass. It is a mistake if none of their files has been run: CI would pass
/// unchecked.
pub fn retain(home: &Home, scenarios: &mut Vec<Scenario>) -> Result<()> {
    let failed = read(home)?;
    ensure!(
        scenarios.is_empty() || scenarios.iter().any(|it| failed.contains_key(&key(&it.file))),
        "these files have not been run here before; run them without --last-failed first"
    );
    scenarios.retain(|it| failed.get(&key(&it.file)).is_some_and(|names| names.contains(&it.name)));
    Ok(())
}

/// Updates the record for these scenarios, and leaves it for those that were filtered out.
pub fn store(home: &Home, outcomes: &[Outcome]) -> Result<()> {
    home.prepare()?;
    // Shards may run side by side.
    let lock = home.open_lock(LOCK)?;
    lock.lock().context("cannot lock the record of failed scenarios")?;
    let mut failed = read(home)?;
    failed.retain(|file, _| Path::new(file).exists());
    for outcome in outcomes {
        let names = failed.entry(key(&outcome.scenario.file)).or_default();
        if outcome.has_passed() {
            names.remove(&outcome.scenario.name);
        } else {
            names.insert(outcome.scenario.name.clone());
        }
    }
    replace(&home.join(FILE), &serde_json::to_string(&failed)?)
}
