//! One of a batch's parallel jobs, which takes row after row.

use std::time::SystemTime;

use anyhow::{Result, bail};
use serde_json::json;
use tabherd_client::{HeldThread, Operator};
use tabherd_config::RunId;
use tabherd_protocol::api::runs::{FlowStatus, NewRun, Progress, RunView, Start, Status};

use super::Batch;
use super::ledger::Entry;
use super::rows::Row;
use crate::cli::run::{follow, reconnect};

/// How many rows run alone before a flow that none of them could teach is given up waiting for.
const MAX_TEACHING_ROWS: usize = 5;
const UNKNOWN: &str =
    "It was interrupted and may have acted, so it is not run again. Check whether it took effect.";

pub struct Job<'a> {
    batch: &'a Batch<'a>,
    operator: Operator,
    /// With the names of the files that it was sent.
    thread: Option<(HeldThread, Vec<String>)>,
    runs: usize,
}

impl<'a> Job<'a> {
    /// Works until no row is left. An error stops the other jobs too, after their rows.
    pub async fn work(batch: &'a Batch<'a>, is_first: bool) -> Result<()> {
        if !is_first && batch.template.order.flow.is_some() {
            batch.taught.cancelled().await;
        }
        let _frees_the_others = batch.taught.clone().drop_guard();
        let stops_the_others = batch.stopping.clone().drop_guard();
        let mut job = Self { batch, operator: Operator::connect(batch.home).await?, thread: None, runs: 0 };
        let worked = job.take_rows().await;
        if worked.is_ok() {
            stops_the_others.disarm();
        } else {
            batch.stopping.cancel();
        }
        job.end_thread().await;
        worked
    }

    async fn take_rows(&mut self) -> Result<()> {
        let batch = self.batch;
        let next = || if batch.stopping.is_cancelled() { None } else { batch.rows.borrow_mut().next() };
        while let Some(row) = next() {
            let earlier = match batch.ledger.earlier(row.key)? {
                Some(Entry::Began { run, looks_up, .. }) => self.recover(&row, run, looks_up).await?,
                earlier => earlier,
            };
            match earlier {
                Some(Entry::Ended { report, .. }) => batch.printer.row(&row, report, true)?,
                _ => self.run(&row).await?,
            }
        }
        Ok(())
    }

    /// The end of a row that an earlier attempt had begun. `None` if it is safe to run again.
    async fn recover(&self, row: &Row, run: Option<RunId>, looks_up: bool) -> Result<Option<Entry>> {
        let known = async {
            self.operator.delete::<RunView>(&format!("/runs/{}", run?)).await.ok()?;
            self.operator.post::<Progress>(&format!("/runs/{}/follow", run?), &json!({})).await.ok()
        };
        let entry = match known.await {
            // One that is done is read anew too, since its value may be of any age.
            Some(progress) if !has_acted(&progress) => return Ok(None),
            Some(mut progress) => {
                if progress.run.status == Status::Cancelled {
                    progress.run.summary = UNKNOWN.to_owned();
                }
                ended(row, &progress)
            }
            None if looks_up => return Ok(None),
            None => {
                let vars = tabherd_actors::run::shown_vars(&row.vars);
                let run =
                    json!({"status": Status::Cancelled, "summary": UNKNOWN, "result": null, "vars": vars});
                let report = json!({"run": run, "actions": []});
                Entry::Ended { row: row.key, acted: true, is_done: false, at: SystemTime::now(), report }
            }
        };
        self.batch.ledger.add(&entry).map(|()| Some(entry))
    }

    async fn run(&mut self, row: &Row) -> Result<()> {
        let batch = self.batch;
        let started = self.start(row).await?;
        if started.flow.as_ref().is_some_and(|flow| flow.status.is_replay()) {
            batch.taught.cancel();
        }
        let progress = follow(batch.home, &mut self.operator, started.id, false).await?;
        let entry = ended(row, &progress);
        batch.ledger.add(&entry)?;
        if let Entry::Ended { report, .. } = entry {
            batch.printer.row(row, report, false)?;
        }
        let (run, status) = (&progress.run, progress.run.flow.as_ref().map(|flow| flow.status));
        let has_only_read = run.status == Status::Done && status.is_some() && !has_acted(&progress);
        if run.status == Status::Done {
            batch.looks_up.set(has_only_read);
        }
        // Any other row may have left something behind, such as a basket, that the next must not find.
        if !has_only_read || status == Some(FlowStatus::NotSaved) {
            self.end_thread().await;
        }
        self.runs += 1;
        if run.ended_at_gate && status.is_some() && !batch.taught.is_cancelled() {
            bail!("the first row needs an approval, and so would the others");
        }
        if status == Some(FlowStatus::Saved) || self.runs >= MAX_TEACHING_ROWS {
            batch.taught.cancel();
        }
        Ok(())
    }

    async fn start(&mut self, row: &Row) -> Result<RunView> {
        let (batch, template) = (self.batch, self.batch.template);
        let (thread, files) = match &mut self.thread {
            Some(held) => held,
            none => {
                let thread = HeldThread::start(batch.home, template.thread.clone()).await?;
                let files = thread.endpoint().put_files(&template.files).await?;
                none.insert((thread, files))
            }
        };
        let relearn = template.order.relearn && !batch.taught.is_cancelled();
        let order =
            NewRun { vars: row.vars.clone(), files: files.clone(), relearn, ..template.order.clone() };
        let (start, looks_up) = (Start { thread: thread.credential.id, order }, batch.looks_up.get());
        loop {
            batch.ledger.add(&Entry::Began { row: row.key, run: None, looks_up })?;
            let error = match self.operator.post::<RunView>("/runs", &start).await {
                Ok(run) => {
                    break batch
                        .ledger
                        .add(&Entry::Began { row: row.key, run: Some(run.id), looks_up })
                        .map(|()| run);
                }
                Err(error) => error,
            };
            let lost = error.downcast_ref::<reqwest::Error>();
            if lost.is_some_and(|lost| !lost.is_connect()) {
                break Err(error);
            }
            batch.ledger.add(&Entry::Refused { row: row.key })?;
            if lost.is_none() {
                break Err(error);
            }
            self.operator = reconnect(batch.home).await?;
        }
    }

    async fn end_thread(&mut self) {
        if let Some((thread, _)) = self.thread.take() {
            thread.end().await;
        }
    }
}

fn ended(row: &Row, progress: &Progress) -> Entry {
    let (acted, is_done) = (has_acted(progress), progress.run.status == Status::Done);
    Entry::Ended { row: row.key, acted, is_done, at: SystemTime::now(), report: json!(progress) }
}

/// Whether a run may have changed something. One that its first click or key took to a gate has not.
fn has_acted(Progress { run, actions }: &Progress) -> bool {
    const HARMLESS: [&str; 6] = ["navigate", "snapshot", "find", "read", "fill", "select"];
    let was_held = run.ended_at_gate
        && actions.iter().all(|it| {
            HARMLESS.contains(&it.tool.trim_start_matches("browser_")) && !it.arguments.contains_key("submit")
        });
    let has_begun = run.steps > 0 || run.flow.as_ref().is_some_and(|flow| flow.status.is_replay());
    has_begun && !was_held && run.flow.as_ref().is_none_or(|flow| flow.acted)
}
