//! Prints each row's end, below a progress bar.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use serde_json::Value;
use tabherd_client::output;
use tabherd_config::text::{excerpt, json_line, one_line};

use super::rows::Row;

const MAX_VALUES_BYTES: usize = 80;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub done: usize,
    pub failed: usize,
    pub left: usize,
    /// Of those that have ended, the ones that did so in an earlier attempt.
    pub resumed: usize,
    pub with_model: usize,
}

pub struct Printer {
    bar: ProgressBar,
    as_json: bool,
    tally: Cell<Tally>,
}

impl Printer {
    pub fn new(rows: usize, as_json: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {eta} left  {msg}")
            .expect("it is well formed");
        let bar = ProgressBar::new(rows as u64).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Self { bar, as_json, tally: Cell::new(Tally { left: rows, ..Tally::default() }) }
    }

    pub fn remark(&self, text: impl AsRef<str>) {
        self.bar.suspend(|| output::remark(text));
    }

    /// Prints a row's report, which is what `tabherd run --json` gives.
    pub fn row(&self, row: &Row, mut report: Value, is_resumed: bool) -> Result<()> {
        (report["line"], report["resumed"]) = (row.line.into(), is_resumed.into());
        let (run, mut tally) = (&report["run"], self.tally.get());
        let is_done = run["status"] == "done";
        *(if is_done { &mut tally.done } else { &mut tally.failed }) += 1;
        tally.left -= 1;
        tally.resumed += usize::from(is_resumed);
        tally.with_model += usize::from(!is_resumed && run["steps"] != 0);
        self.tally.set(tally);
        self.bar.inc(1);
        if tally.failed > 0 {
            self.bar.set_message(format!("{} failed", tally.failed));
        }
        let texts =
            |value: &Value| value.as_str().map(|text| one_line(text).into_owned()).unwrap_or_default();
        for note in run["flow"]["notes"].as_array().into_iter().flatten().filter(|_| !is_resumed) {
            self.remark(format!("line {}: {}", row.line, texts(note)));
        }
        let line = if self.as_json {
            json_line(&report.to_string())
        } else {
            let values =
                run["vars"].as_object().into_iter().flatten().map(|(_, value)| texts(value)).join(", ");
            let outcome = if run["result"].is_null() {
                texts(&run["summary"])
            } else {
                json_line(&run["result"].to_string())
            };
            format!(
                "{}\t{}\t{}\t{outcome}",
                row.line,
                excerpt(&values, MAX_VALUES_BYTES),
                texts(&run["status"])
            )
        };
        self.bar.suspend(|| output::say(line))
    }

    pub fn finish(&self) -> Tally {
        self.bar.finish_and_clear();
        let tally @ Tally { done, failed, left, resumed, with_model } = self.tally.get();
        let counts = [
            (failed, "failed"),
            (left, "left"),
            (resumed, "from an earlier attempt"),
            (with_model, "with the model"),
        ];
        let counts =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
        output::remark(format!("{done} done{}.", counts.format("")));
        tally
    }
}
