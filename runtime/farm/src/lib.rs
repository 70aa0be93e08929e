//! `tabherd farm`: many scenarios at once.
//!
//! The farm is a client of the daemon. Each agent of each attempt is an ordinary thread with a
//! profile that is thrown away, so grants, gates and the audit log hold as for any other.

mod attempt;
mod connection;
mod delegation;
mod farm;
mod goal;
mod last_failed;
mod loader;
mod options;
mod outcome;
mod pictures;
mod report;
mod results;
mod server;
mod sessions;
mod shard;
mod together;

use std::cell::Cell;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use tabherd_client::home::Home;
use tabherd_client::output;
use tabherd_config::Grants;
use tabherd_flow::scenario::Scenario;
use tabherd_protocol::api::nodes::Node;
use tokio::time::Instant;

use self::farm::Farm;
use self::outcome::{Identity, Outcome};
use self::report::Progress;
use self::results::Results;
use self::server::Server;

pub use self::options::{EXAMPLE, Options};

const EXIT_INVALID_INPUT: u8 = 2;
const EXIT_INTERRUPTED: u8 = 130;

/// Counts the cores of the machines that scenarios with these grants can run on.
fn cores(nodes: &[Node], grants: &Grants) -> usize {
    let matches_pattern = |node: &&Node| match &grants.environment {
        Some(name) => node.about.goes_by(name),
        None => !grants.is_machine_specific(),
    };
    let machines: HashMap<_, _> =
        nodes.iter().filter(matches_pattern).map(|node| (&node.about.machine, node.about.cores)).collect();
    match machines.values().sum() {
        0 => std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        cores => cores,
    }
}

/// Reports mistakes that stop everything before it starts.
fn refuse(errors: impl IntoIterator<Item = String>) -> Result<ExitCode> {
    errors.into_iter().for_each(output::remark);
    Ok(EXIT_INVALID_INPUT.into())
}

fn mistake(error: anyhow::Error) -> Vec<String> {
    vec![format!("tabherd: {error:#}")]
}

pub async fn run(home: &Home, options: Options, mut grants: Grants) -> Result<ExitCode> {
    if options.schema {
        return output::json(&tabherd_flow::file::schema::schema()).map(|()| ExitCode::SUCCESS);
    }
    if !options.merge.is_empty() {
        return merge(&options);
    }
    let loaded = loader::load(&options)
        .and_then(|(scenarios, saved, hash)| Ok((options.select(scenarios).map_err(mistake)?, saved, hash)));
    let (suite, saved, hash) = match loaded {
        Ok(loaded) => loaded,
        Err(errors) => {
            // A merge would take an earlier run's results for this shard's.
            if options.results.is_some() && !options.list {
                report::clear(&options)?;
            }
            return refuse(errors);
        }
    };
    let (shard, identities) = (options.shard.unwrap_or_default(), suite.iter().map(Identity::of).collect());
    let mut scenarios: Vec<Scenario> = shard.share(suite).collect();
    if options.last_failed
        && let Err(error) = last_failed::retain(home, &mut scenarios)
    {
        return refuse(mistake(error));
    }
    if options.list {
        return report::list(&scenarios, &options).map(|()| ExitCode::SUCCESS);
    }
    if grants.sites.is_empty() && grants.test_sites.is_empty() {
        // On a test site nothing asks, so there would be nothing to refuse or to count.
        let is_limited = grants.read_only || !grants.allow.is_empty();
        if is_limited { &mut grants.sites } else { &mut grants.test_sites }.push("local".parse()?);
    }
    let farm = Arc::new(Farm { home: home.clone(), options, grants, saved, image_bytes: 0.into() });
    let outcomes = scenarios.iter().map(Identity::of).map(Outcome::skipped).collect();
    let mut results = Results { suite: identities, hash, shard, outcomes, ..Results::default() };
    // A path that cannot be written shows now, and a farm that is killed leaves no earlier run's pass behind.
    report::clear(&farm.options)?;
    report::write_results(&results, &farm.options)?;
    last_failed::store(home, &results.outcomes)?;

    let started = Instant::now();
    let asked_to_exit = tabherd_client::asked_to_exit()?;
    let interrupted = tokio::select! {
        ran = run_all(&farm, &scenarios, &mut results.outcomes) => ran.map(|()| false)?,
        () = asked_to_exit => true,
    };
    results.took = started.elapsed();

    let stored = farm.saved.store();
    let remembered = last_failed::store(home, &results.outcomes);
    let has_failed = !results.has_passed() || stored.iter().any(Result::is_err);
    let code = if interrupted { EXIT_INTERRUPTED } else { u8::from(has_failed) };
    let reported = report::write(results, &farm.options);
    for file in stored {
        output::remark(match file {
            Ok(path) => format!("Saved steps: {}", path.display()),
            Err(error) => format!("tabherd: steps were not saved: {error:#}"),
        });
    }
    reported.and(remembered).map(|()| code.into())
}

async fn run_all(farm: &Arc<Farm>, scenarios: &[Scenario], outcomes: &mut [Outcome]) -> Result<()> {
    let _server = match &farm.options.start {
        Some(command) if !scenarios.is_empty() => Some(Server::start(command, scenarios).await?),
        _ => None,
    };
    let nodes: Vec<Node> = farm.operator().await?.get("/nodes").await?;
    // A scenario waits for its page about as long as it computes.
    let usual_jobs = || 2 * cores(&nodes, &farm.grants);
    let jobs = farm.options.jobs.map_or_else(usual_jobs, NonZeroUsize::get);
    let (progress, failures) = (Progress::new(scenarios.len(), &farm.options), Cell::new(0));
    let all = futures::stream::iter(scenarios.iter().zip(outcomes));
    all.for_each_concurrent(jobs, async |(scenario, outcome)| {
        if farm.options.fail_fast.is_some_and(|most| failures.get() >= most.get()) {
            return;
        }
        for _ in 0..=farm.options.retries {
            let (attempt, worth_another) = attempt::run(farm, scenario).await;
            outcome.attempts.push(attempt);
            if !worth_another {
                break;
            }
        }
        failures.update(|count| count + usize::from(!outcome.has_passed()));
        progress.tell(outcome);
    })
    .await;
    Ok(())
}

fn merge(options: &Options) -> Result<ExitCode> {
    let merged = results::merge(&options.merge);
    report::clear(options)?;
    match merged {
        Ok(results) => {
            let code = u8::from(!results.has_passed());
            report::write(results, options).map(|()| code.into())
        }
        Err(error) => refuse(mistake(error)),
    }
}
