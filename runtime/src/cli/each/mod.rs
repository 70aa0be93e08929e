//! `run --each`: one run for each row of a file, several at a time.

mod job;
mod ledger;
mod printer;
mod rows;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use tabherd_client::home::Home;
use tabherd_client::{HeldThread, Operator, asked_to_exit, output};
use tabherd_protocol::api::nodes::Node;
use tabherd_protocol::api::runs::NewRun;
use tabherd_protocol::api::threads::NewThread;
use tokio_util::sync::CancellationToken;

use self::job::Job;
use self::ledger::Ledger;
use self::printer::Printer;
use self::rows::Row;
use super::run::INTERRUPTED;

const JOBS_PER_NODE: usize = 4;
/// How long the rows that are under way may take to end after an interruption.
const GRACE_TIMEOUT: Duration = Duration::from_secs(15);
/// A launcher such as `npx` passes on the Ctrl-C that the terminal has sent here too. That is no second one.
const REPEAT_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct EachFlags {
    /// One run for each row of this CSV or JSON Lines file, with its columns as variables
    #[arg(long = "each", value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// How many rows run in parallel [default: 4 for each node]
    #[arg(long, value_name = "N", requires = "file", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
    /// Run all rows again, also those that an unfinished attempt has done
    #[arg(long, requires = "file")]
    restart: bool,
}

/// What each row's run is made from.
pub struct Template {
    pub order: NewRun,
    pub thread: NewThread,
    pub files: Vec<PathBuf>,
}

/// What the jobs share.
struct Batch<'a> {
    home: &'a Home,
    template: &'a Template,
    rows: RefCell<std::vec::IntoIter<Row>>,
    ledger: Ledger,
    printer: Printer,
    /// Fires once the other jobs need not wait for the first to teach the flow.
    taught: CancellationToken,
    /// Fires when no further row is to begin.
    stopping: CancellationToken,
    /// The last replay changed nothing.
    looks_up: Cell<bool>,
}

pub async fn run(home: &Home, flags: EachFlags, mut template: Template, as_json: bool) -> Result<ExitCode> {
    let file = flags.file.unwrap_or_default();
    let rows = rows::read(&file, &template.order).await?;
    let nodes: Vec<Node> = Operator::connect(home).await?.get("/nodes").await?;
    let jobs = flags.jobs.map_or(JOBS_PER_NODE * nodes.len().max(1), usize::from).min(rows.len());
    // A row that acts ends its thread, so the count needs one that lasts.
    let counter = match template.thread.grants.allow_times {
        Some(_) => Some(HeldThread::start(home, template.thread.clone()).await?),
        None => None,
    };
    template.thread.spends_from = counter.as_ref().map(|thread| thread.credential.id);
    let batch = Batch {
        home,
        template: &template,
        ledger: Ledger::open(home, &file, &template, flags.restart)?,
        printer: Printer::new(rows.len(), as_json),
        rows: RefCell::new(rows.into_iter()),
        taught: CancellationToken::new(),
        stopping: CancellationToken::new(),
        looks_up: Cell::new(false),
    };
    let asked = asked_to_exit()?;
    let interrupted = async {
        asked.await;
        batch.stopping.cancel();
        batch.printer.remark("Letting the rows that are under way end. Press Ctrl-C again to stop at once.");
        tokio::time::sleep(REPEAT_TIMEOUT).await;
        drop(tokio::time::timeout(GRACE_TIMEOUT, asked_to_exit()?).await);
        Ok(())
    };
    let working = futures::future::join_all((0..jobs).map(|number| Job::work(&batch, number == 0)));
    let ended: Result<()> = tokio::select! {
        ended = working => ended.into_iter().collect(),
        interrupted = interrupted => interrupted,
    };
    if let Some(counter) = counter {
        counter.end().await;
    }
    let tally = batch.printer.finish();
    if tally.left > 0 {
        if tally.done + tally.failed > 0 {
            output::remark("The same command goes on from here, and repeats no row that has acted.");
        }
        return ended.map(|()| INTERRUPTED.into());
    }
    if batch.ledger.close(tally.failed > 0)? {
        output::remark("The same command tries again only the rows that have not acted; --restart runs all.");
    }
    ended.map(|()| if tally.failed > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
