//! Reports the results: in the terminal as it goes, then as HTML, JUnit XML and JSON.

mod html;
mod junit;

use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use serde_json::json;
use tabherd_client::output;
use tabherd_config::text::one_line;
use tabherd_flow::saved_steps::replace;
use tabherd_flow::scenario::Scenario;

use super::options::Options;
use super::outcome::{Identity, Outcome, Status, tally};
use super::results::Results;

/// A line for each scenario as it ends, above a bar that shows only on a terminal.
pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
}

impl Progress {
    pub fn new(scenarios: usize, options: &Options) -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len}  {elapsed}").expect("it is well formed");
        let bar = ProgressBar::new(scenarios as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Self { bar, quiet: options.json }
    }

    pub fn tell(&self, outcome: &Outcome) {
        self.bar.inc(1);
        if !self.quiet {
            // The reports are still worth writing if nobody reads this.
            drop(self.bar.suspend(|| output::say(describe(outcome))));
        }
    }
}

/// A scenario's line in the terminal, and below it why it failed or what was healed.
fn describe(outcome: &Outcome) -> String {
    let Outcome { scenario, attempts } = outcome;
    let mut text = format!("{:7} {} ({})", outcome.status(), one_line(&scenario.name), time(outcome.took()));
    let failure_message = attempts.iter().rev().find_map(|attempt| attempt.failure_message(scenario));
    let failed = attempts.iter().rev().find_map(|attempt| attempt.failed_step());
    let healed = attempts.last().into_iter().flat_map(|attempt| attempt.healed());
    let healed = healed.map(|step| format!("{}: {}", step.text, step.notes.join("; ")));
    let notes = failed.into_iter().flat_map(|step| step.notes.clone());
    let unsaved =
        attempts.last().into_iter().flat_map(|it| &it.steps).filter_map(|step| step.unsaved.clone());
    for detail in failure_message.into_iter().chain(notes).chain(healed).chain(unsaved) {
        text.extend(detail.lines().flat_map(|line| ["\n        ", line]));
    }
    text
}

fn time(took: Duration) -> String {
    match took.as_millis() {
        ms @ 0..1000 => format!("{ms} ms"),
        1000..120_000 => format!("{:.1} s", took.as_secs_f64()),
        _ => humantime::format_duration(Duration::from_secs(took.as_secs())).to_string(),
    }
}

pub fn list(scenarios: &[Scenario], options: &Options) -> Result<()> {
    if options.json {
        return output::json(&scenarios.iter().map(Identity::of).collect::<Vec<_>>());
    }
    let rows = scenarios.iter().map(|it| [it.place(it.line), it.name.clone(), it.tags.join(",")]);
    output::table(["PLACE", "NAME", "TAGS"], rows, none(options))
}

fn none(options: &Options) -> &'static str {
    if options.last_failed { "No scenario failed when last run." } else { "This shard has no scenarios." }
}

/// Empties the reports' files.
pub fn clear(options: &Options) -> Result<()> {
    let paths: Vec<_> = [&options.report].into_iter().chain(&options.junit).chain(&options.results).collect();
    for path in &paths {
        let place = path.display();
        ensure!(
            path.extension().is_none_or(|extension| extension != "toml"),
            "{place} looks like a scenario file, and a report would replace it"
        );
        let is_input =
            |real| options.merge.iter().any(|input| input.canonicalize().is_ok_and(|it| it == real));
        ensure!(
            !path.canonicalize().is_ok_and(is_input),
            "{place} is being merged, and a report would replace it"
        );
    }
    paths.iter().try_for_each(|path| replace(path, ""))
}

pub fn write_results(results: &Results, options: &Options) -> Result<()> {
    options.results.iter().try_for_each(|path| replace(path, &serde_json::to_string(results)?))
}

pub fn write(mut results: Results, options: &Options) -> Result<()> {
    replace(&options.report, &html::render(&results))?;
    if let Some(path) = &options.junit {
        replace(path, &junit::render(&results)?)?;
    }
    write_results(&results, options)?;
    results.shortfall().into_iter().for_each(output::remark);
    let said = if options.json {
        let whole = |outcome: &mut Outcome| {
            outcome.drop_images();
            let mut whole = json!(outcome);
            whole["status"] = outcome.status().to_string().into();
            whole
        };
        output::json(&results.outcomes.iter_mut().map(whole).collect::<Vec<_>>())
    } else if results.outcomes.is_empty() {
        output::say(none(options))
    } else {
        let merged =
            results.outcomes.iter().filter(|it| !options.merge.is_empty() && it.status() < Status::Passed);
        let lines: String = merged.map(|outcome| describe(outcome) + "\n").collect();
        let counts =
            tally(&results.outcomes).iter().map(|(status, count)| format!("{count} {status}")).join(", ");
        output::say(format!(
            "{lines}\n{counts} in {}. Report: {}",
            time(results.took),
            options.report.display()
        ))
    };
    // A reader that has left must not turn a failed run's exit code into 0.
    said.or_else(|error| if error.is::<output::ReaderLeft>() { Ok(()) } else { Err(error) })
}
