//! `tabherd farm`: many scenarios at once.
//!
//! The farm is a client of the daemon. Each agent of each attempt is an ordinary thread with a
//! profile that is thrown away, so grants, gates and the audit log hold as for any other.

mod attempt;
mod connection;
mod delegation;
mod farm;
mod goal;
mod loader;
mod options;
mod outcome;
mod pictures;
mod report;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use tabherd_client::home::Home;
use tabherd_client::output;
use tabherd_config::Grants;
use tabherd_protocol::api::nodes::Node;
use tokio::time::Instant;

use self::farm::Farm;
use self::outcome::{Outcome, Status};
use self::report::Progress;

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

pub async fn run(home: &Home, options: Options, mut grants: Grants) -> Result<ExitCode> {
    let loaded = loader::load(&options).and_then(|(scenarios, saved)| {
        Ok((options.select(scenarios).map_err(|error| vec![format!("tabherd: {error}")])?, saved))
    });
    let (scenarios, saved) = match loaded {
        Ok(loaded) => loaded,
        Err(errors) => {
            errors.iter().for_each(output::remark);
            return Ok(EXIT_INVALID_INPUT.into());
        }
    };
    if options.list {
        return report::list(&scenarios, &options).map(|()| ExitCode::SUCCESS);
    }
    if grants.sites.is_empty() && grants.test_sites.is_empty() {
        // On a test site nothing asks, so there would be nothing to refuse or to count.
        let is_limited = grants.read_only || !grants.allow.is_empty();
        if is_limited { &mut grants.sites } else { &mut grants.test_sites }.push("local".parse()?);
    }
    let farm = Arc::new(Farm { home: home.clone(), options, grants, saved, image_bytes: 0.into() });
    let mut outcomes: Vec<Outcome> =
        scenarios.into_iter().map(|scenario| Outcome { scenario, attempts: Vec::new() }).collect();
    // A path that cannot be written shows now, and no earlier run's report is taken for this one's.
    report::clear(&farm.options)?;
    let nodes: Vec<Node> = farm.operator().await?.get("/nodes").await?;

    let (started, progress) = (Instant::now(), Progress::new(outcomes.len(), &farm.options));
    let asked_to_exit = tabherd_client::asked_to_exit()?;
    // A scenario waits for its page about as long as it computes.
    let usual_jobs = || 2 * cores(&nodes, &farm.grants);
    let jobs = farm.options.jobs.map_or_else(usual_jobs, NonZeroUsize::get);
    let running = futures::stream::iter(&mut outcomes).for_each_concurrent(jobs, async |outcome| {
        for _ in 0..=farm.options.retries {
            let (attempt, worth_another) = attempt::run(&farm, &outcome.scenario).await;
            outcome.attempts.push(attempt);
            if !worth_another {
                break;
            }
        }
        progress.tell(outcome);
    });
    let interrupted = tokio::select! {
        () = running => false,
        () = asked_to_exit => true,
    };
    drop(progress);

    let stored = farm.saved.store();
    report::write(&outcomes, started.elapsed(), &farm.options)?;
    stored?.iter().for_each(|path| output::remark(format!("Saved steps: {}", path.display())));
    let failed = outcomes.iter().any(|outcome| outcome.status() == Status::Failed);
    Ok(if interrupted { EXIT_INTERRUPTED } else { u8::from(failed) }.into())
}
