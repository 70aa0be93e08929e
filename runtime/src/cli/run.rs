//! `run`: one goal, for a model to reach while the operator watches.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_client::{HeldThread, Operator};
use tabherd_config::RunId;
use tabherd_config::text::one_line;
use tabherd_protocol::api::runs::{Follow, NewRun, Progress, RunView, Start, Status};
use tabherd_protocol::api::threads::NewThread;
use tokio::time::Instant;

use super::approvals::watch;
use super::each::{self, EachFlags, Template};
use super::run_flags::RunFlags;
use super::thread::ThreadFlags;

/// How long a daemon that someone else restarts is waited for. Starting one would undo `tabherd stop`.
const RESTART_TIMEOUT: Duration = Duration::from_secs(30);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);
pub(super) const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    order: RunFlags,
    /// A file that the run may read and upload (repeatable)
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Work the goal out anew, and replace the flow
    #[arg(long, requires = "flow", conflicts_with = "no_model")]
    relearn: bool,
    #[command(flatten)]
    each: EachFlags,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    thread: ThreadFlags,
}

impl Run {
    pub async fn run(self, home: &Home) -> Result<ExitCode> {
        let Self { order, files, relearn, each, format, thread } = self;
        let mut order = NewRun { relearn, ..order.into() };
        let thread = NewThread { queued: true, ..thread.into() };
        if each.file.is_some() {
            return each::run(home, each, Template { order, thread, files }, format.json).await;
        }
        order.unattended &= !is_at_a_terminal();
        let thread = HeldThread::start(home, thread).await?;
        let wants_json = order.schema.is_some();
        let running = async {
            order.files = thread.endpoint().put_files(&files).await?;
            start_and_follow(home, Start { thread: thread.credential.id, order }).await
        };
        let ended = tokio::select! {
            ended = running => Some(ended),
            _ = tokio::signal::ctrl_c() => None,
        };
        // Which also cancels a run that is still going.
        thread.end().await;
        let Some(progress) = ended.transpose()? else { return Ok(INTERRUPTED.into()) };
        format.print(&progress, |progress| report(progress, wants_json))?;
        Ok(if progress.run.status == Status::Done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn is_at_a_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

async fn start_and_follow(home: &Home, start: Start) -> Result<Progress> {
    let mut operator = Operator::connect(home).await?;
    let run: RunView = operator.post("/runs", &start).await?;
    if !is_at_a_terminal() {
        return follow(home, &mut operator, run.id, true).await;
    }
    let prompts = watch::prompt(Operator::connect(home).await?, home, Some(run.agent));
    tokio::select! {
        ended = follow(home, &mut operator, run.id, true) => ended,
        closed = prompts => closed.and_then(|()| bail!("the input was closed, so the run is cancelled")),
    }
}

/// Follows a run to its end. The steps go to stderr, so that stdout is the result alone.
pub(super) async fn follow(
    home: &Home,
    operator: &mut Operator,
    id: RunId,
    shows_steps: bool,
) -> Result<Progress> {
    let (mut all, mut status, mut heard) = (Vec::new(), Status::Running, Instant::now());
    loop {
        let known = Follow { seen: all.len(), status: Some(status) };
        let Progress { run, actions } = match operator.post(&format!("/runs/{id}/follow"), &known).await {
            Ok(progress) => progress,
            Err(error) => {
                if heard.elapsed() > tabherd_client::REQUEST_TIMEOUT + RESTART_TIMEOUT {
                    return Err(error);
                }
                *operator = reconnect(home).await?;
                continue;
            }
        };
        actions.iter().filter(|_| shows_steps).for_each(|action| output::remark(format!("  {action}")));
        all.extend(actions);
        if run.status.is_over() {
            return Ok(Progress { run, actions: all });
        }
        if shows_steps && run.status == Status::Queued && status != Status::Queued {
            output::remark("Queued behind other runs (runs.max_running).");
        }
        (status, heard) = (run.status, Instant::now());
    }
}

pub(super) async fn reconnect(home: &Home) -> Result<Operator> {
    let give_up = Instant::now() + RESTART_TIMEOUT;
    while Instant::now() < give_up {
        tokio::time::sleep(RECONNECT_INTERVAL).await;
        if let Some(operator) = Operator::find(home).await? {
            return Ok(operator);
        }
    }
    bail!("the daemon has stopped, and the run with it")
}

/// For a caller who gave a schema, stdout has the result and nothing else.
fn report(Progress { run, actions }: &Progress, wants_json: bool) -> Result<()> {
    let RunView { status, steps, tokens, usage, .. } = run;
    let summary = run.summary.lines().map(one_line).join("\n");
    match wants_json {
        true => output::remark(summary),
        false => output::say(summary)?,
    }
    run.result.iter().try_for_each(output::json)?;
    output::remark(format!("\nstatus: {status}\nsteps: {steps}\ntokens: {tokens}\nusage: {usage}"));
    if let Some(flow) = &run.flow {
        output::remark(format!("flow: {} {}", flow.name, flow.status));
        flow.notes.iter().for_each(|note| output::remark(format!("  {}", one_line(note))));
    }
    for action in actions {
        action.refusal.iter().for_each(|why| output::remark(format!("refused: {action}: {}", one_line(why))));
    }
    run.messages.iter().for_each(|text| output::remark(format!("message: {}", one_line(text))));
    run.files.iter().for_each(|file| output::remark(format!("file: {}", file.path.display())));
    run.url.iter().for_each(|url| output::remark(format!("url: {url}")));
    for (name, path) in [("screenshot", &run.screenshot), ("recording", &run.recording)] {
        path.iter().for_each(|path| output::remark(format!("{name}: {}", path.display())));
    }
    Ok(())
}
