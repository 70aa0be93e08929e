//! Reports the results: in the terminal as it goes, then as HTML, JUnit XML and JSON.

mod html;
mod junit;

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use serde_json::{Value, json};
use tabherd_client::output;
use tabherd_config::text::one_line;
use tabherd_flow::saved_steps::replace;
use tabherd_flow::scenario::Scenario;

use super::options::Options;
use super::outcome::{NOT_SAVED, Outcome, tally};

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
        if self.quiet {
            return;
        }
        let Outcome { scenario, attempts } = outcome;
        let mut text =
            format!("{:7} {} ({})", outcome.status(), one_line(&scenario.name), time(outcome.took()));
        let failure_message = attempts.iter().rev().find_map(|attempt| attempt.failure_message(scenario));
        let failed = attempts.iter().rev().find_map(|attempt| attempt.failed_step());
        let healed = attempts.last().into_iter().flat_map(|attempt| attempt.healed());
        let healed = healed.map(|step| format!("{}: {}", step.text, step.notes.join("; ")));
        let notes = failed.into_iter().flat_map(|step| step.notes.clone());
        let all_notes = attempts.last().into_iter().flat_map(|it| &it.steps).flat_map(|step| &step.notes);
        let unsaved = all_notes.filter(|note| note.starts_with(NOT_SAVED)).cloned();
        for detail in failure_message.into_iter().chain(notes).chain(healed).chain(unsaved) {
            text.extend(detail.lines().flat_map(|line| ["\n        ", line]));
        }
        // The reports are still worth writing if nobody reads this.
        drop(self.bar.suspend(|| output::say(text)));
    }
}

fn time(took: Duration) -> String {
    match took.as_millis() {
        ms @ 0..1000 => format!("{ms} ms"),
        1000..120_000 => format!("{:.1} s", took.as_secs_f64()),
        _ => humantime::format_duration(Duration::from_secs(took.as_secs())).to_string(),
    }
}

fn identity(scenario: &Scenario) -> Value {
    let Scenario { name, file, line, tags, .. } = scenario;
    json!({"name": name, "file": file.to_string_lossy(), "line": line, "tags": tags})
}

pub fn list(scenarios: &[Scenario], options: &Options) -> Result<()> {
    if options.json {
        return output::json(&scenarios.iter().map(identity).collect::<Vec<_>>());
    }
    let rows = scenarios.iter().map(|it| [it.place(it.line), it.name.clone(), it.tags.join(",")]);
    output::table(["PLACE", "NAME", "TAGS"], rows, "This shard has no scenarios.")
}

pub fn clear(options: &Options) -> Result<()> {
    options.junit.iter().chain([&options.report]).try_for_each(|path| {
        anyhow::ensure!(
            path.extension().is_none_or(|extension| extension != "toml"),
            "{} looks like a scenario file, and a report would replace it",
            path.display()
        );
        replace(path, "")
    })
}

pub fn write(outcomes: &[Outcome], took: Duration, options: &Options) -> Result<()> {
    replace(&options.report, &html::render(outcomes, took))?;
    if let Some(path) = &options.junit {
        replace(path, &junit::render(outcomes, took)?)?;
    }
    let said = if options.json {
        let whole = |outcome: &Outcome| {
            let mut whole = identity(&outcome.scenario);
            whole["status"] = outcome.status().to_string().into();
            whole["attempts"] = json!(outcome.attempts);
            whole
        };
        output::json(&outcomes.iter().map(whole).collect::<Vec<_>>())
    } else {
        let counts = tally(outcomes).iter().map(|(status, count)| format!("{count} {status}")).join(", ");
        let counts = if counts.is_empty() { "No scenarios" } else { &counts };
        output::say(format!("\n{counts} in {}. Report: {}", time(took), options.report.display()))
    };
    // A reader that has left must not turn a failed run's exit code into 0.
    said.or_else(|error| if error.is::<output::ReaderLeft>() { Ok(()) } else { Err(error) })
}
