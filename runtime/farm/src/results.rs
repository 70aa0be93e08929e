//! The results of a whole run, as `--results` writes them, and the merging of shards' results.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::outcome::{Identity, Outcome, Status};
use super::shard::Shard;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    /// The scenarios of all shards, by which a merge knows that they belong together and what is missing.
    pub suite: Vec<Identity>,
    /// The hash of the suite's files, with their imports and rows.
    pub hash: String,
    pub shard: Shard,
    pub took: Duration,
    pub outcomes: Vec<Outcome>,
    /// The shards that a merge had no results of.
    #[serde(skip)]
    pub missing: Vec<Shard>,
}

impl Results {
    pub fn has_passed(&self) -> bool {
        self.missing.is_empty() && self.outcomes.iter().all(Outcome::has_passed)
    }

    /// A sentence on what did not run, if anything.
    pub fn shortfall(&self) -> Option<String> {
        let skipped = self.outcomes.iter().filter(|outcome| outcome.status() == Status::Skipped).count();
        let fact = format!("This is incomplete: {skipped} of {} scenarios did not run", self.outcomes.len());
        match &self.missing[..] {
            [] => (skipped > 0).then(|| format!("{fact}.")),
            missing => Some(format!("{fact}. There are no results of shard {}.", missing.iter().join(", "))),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let place = path.display();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {place}"))?;
        serde_json::from_slice(&bytes)
            .with_context(|| format!("{place} is not a whole file as `tabherd farm --results` writes it"))
    }
}

/// What tells scenarios apart on any machine, wherever it has its checkout.
fn key(scenario: &Identity) -> (Option<&OsStr>, usize, &str) {
    (scenario.file.file_name(), scenario.line, &scenario.name)
}

/// Joins the results of one suite's shards. A scenario that none of them has counts as skipped.
pub fn merge(paths: &[PathBuf]) -> Result<Results> {
    let mut shards: BTreeMap<usize, (&PathBuf, Results)> = BTreeMap::new();
    for path in paths {
        let results = Results::read(path)?;
        if let Some((other, first)) = shards.values().next() {
            let (other, place) = (other.display(), path.display());
            ensure!(
                first.shard.of == results.shard.of
                    && first.suite.iter().map(key).eq(results.suite.iter().map(key)),
                "{other} and {place} are not shards of one run; give each the same files, filters and number of shards"
            );
            ensure!(
                first.hash == results.hash,
                "{other} and {place} come from different versions of the scenario files; run the older shard again"
            );
        }
        let shard = results.shard;
        if let Some((other, _)) = shards.insert(shard.which, (path, results)) {
            bail!("{} and {} are both shard {shard}; give each shard once", other.display(), path.display());
        }
    }
    let (suite, of) =
        shards.values().next().map(|(_, it)| (it.suite.clone(), it.shard.of)).unwrap_or_default();
    // Shards past the end of the suite are empty.
    let missing = (1..=of.min(suite.len())).filter(|which| !shards.contains_key(which));
    let mut merged = Results {
        missing: missing.map(|which| Shard { which, of }).collect(),
        outcomes: suite.into_iter().map(Outcome::skipped).collect(),
        ..Results::default()
    };
    for (_, Results { shard, took, outcomes, .. }) in shards.into_values() {
        merged.took = merged.took.max(took);
        let mut ran = outcomes.into_iter().peekable();
        for outcome in shard.share(&mut merged.outcomes) {
            if let Some(found) = ran.next_if(|it| key(&it.scenario) == key(&outcome.scenario)) {
                outcome.attempts = found.attempts;
            }
        }
    }
    Ok(merged)
}
