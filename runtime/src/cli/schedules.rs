//! `schedules`: goals that the daemon runs by itself.

use anyhow::Result;
use itertools::Itertools;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::SavedName;
use tabherd_config::text::one_line;
use tabherd_protocol::api::schedules::{LastRun, NewSchedule, ScheduleView, When};
use tabherd_protocol::api::threads::NewThread;

use super::run_flags::RunFlags;
use super::thread::ThreadFlags;

const KEEPS_RUNNING: &str = "It runs for as long as the daemon does, which never exits for being idle. After \
    `tabherd stop` or a reboot the next command starts one; to have that done for you, run `tabherd serve` as a service.";

#[derive(clap::Subcommand)]
pub enum Schedules {
    /// Add a schedule
    ///
    /// Its runs wait for a person at each approval. --allow-times counts all of them together.
    Add(Box<Add>),
    /// List the schedules
    List(Format),
    /// Show a schedule with its last report, files and notes
    Show(Named),
    /// Start a run now, without waiting for its end
    Run(Named),
    /// Start no more runs; one that is under way goes on
    Pause(Named),
    /// Go on from the next time that is due
    Resume(Named),
    /// Remove a schedule with its notes, and cancel its run
    Remove { name: SavedName },
}

#[derive(clap::Args)]
pub struct Named {
    name: SavedName,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("when").required(true))]
pub struct Add {
    name: SavedName,
    /// The time between two starts, such as 30m or 6h
    #[arg(long, value_name = "DUR", group = "when")]
    every: Option<String>,
    /// Minute, hour, day, month and weekday, such as '0 7 * * MON-FRI'
    #[arg(long, value_name = "EXPR", group = "when")]
    cron: Option<String>,
    /// The zone of --cron, such as Europe/Berlin; left out, the daemon's
    #[arg(long, value_name = "ZONE", conflicts_with = "every", alias = "tz")]
    timezone: Option<String>,
    #[command(flatten)]
    order: RunFlags,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    thread: ThreadFlags,
}

impl Schedules {
    pub async fn run(self, home: &Home) -> Result<()> {
        let operator = Operator::connect(home).await?;
        let command = async |Named { name, format }, verb: &str, said: fn(&ScheduleView) -> String| {
            let view = operator.post(&format!("/schedules/{name}/{verb}"), &()).await?;
            format.print(view, |view| output::say(said(&view)))
        };
        match self {
            Self::Add(add) => add.run(&operator).await,
            Self::List(format) => format.print(operator.get("/schedules").await?, list),
            Self::Show(Named { name, format }) => {
                format.print(operator.get(&format!("/schedules/{name}")).await?, show)
            }
            Self::Run(named) => {
                command(named, "run", |it| {
                    format!("Started. `tabherd schedules show {}` says how it goes.", it.name)
                })
                .await
            }
            Self::Pause(named) => command(named, "pause", |it| format!("{} is paused.", it.name)).await,
            Self::Resume(named) => command(named, "resume", next_run).await,
            Self::Remove { name } => {
                operator.delete::<()>(&format!("/schedules/{name}")).await?;
                output::say(format!("Removed {name}."))
            }
        }
    }
}

impl Add {
    async fn run(self, operator: &Operator) -> Result<()> {
        let Self { name, every, cron, timezone, order, format, thread } = self;
        let when = match every {
            Some(every) => When::Every { every },
            None => When::Cron { cron: cron.unwrap_or_default(), timezone },
        };
        let NewThread { agent, grants, .. } = thread.into();
        let new = NewSchedule { name, when, order: order.into(), agent, grants };
        format.print(operator.post("/schedules", &new).await?, |view: ScheduleView| {
            output::say(format!("Added {}: {}. {}", view.name, view.when, next_run(&view)))?;
            output::remark(KEEPS_RUNNING);
            Ok(())
        })
    }
}

fn next_run(view: &ScheduleView) -> String {
    let held =
        view.reason.as_ref().map(|reason| format!(" For now it is held: {reason}.")).unwrap_or_default();
    format!("Its next run is at {}.{held}", view.next.as_deref().unwrap_or("no time"))
}

fn state(ScheduleView { state, reason, run, approval, .. }: &ScheduleView) -> String {
    let detail = reason.clone().or(approval.map(|gate| gate.to_string())).or(run.map(|run| run.to_string()));
    detail.map_or(state.to_string(), |detail| format!("{state} ({detail})"))
}

fn last_run(LastRun { id, status, started, .. }: &LastRun) -> String {
    format!("{status}, {started}{}", id.map(|id| format!(" ({id})")).unwrap_or_default())
}

fn list(schedules: Vec<ScheduleView>) -> Result<()> {
    let rows = schedules.iter().map(|it| {
        let (next, last) =
            (it.next.as_deref().unwrap_or("-"), it.last.as_ref().map_or("-".to_owned(), last_run));
        [it.name.to_string(), it.agent.to_string(), it.when.to_string(), state(it), next.to_owned(), last]
    });
    output::table(["NAME", "AGENT", "WHEN", "STATE", "NEXT", "LAST RUN"], rows, "There are no schedules.")
}

fn show(view: ScheduleView) -> Result<()> {
    let mut facts = vec![
        ("goal", view.goal.clone()),
        ("when", view.when.to_string()),
        ("agent", format!("{} ({})", view.agent, view.thread)),
        ("state", state(&view)),
    ];
    facts.extend(view.next.map(|next| ("next", next)));
    if let Some(last) = view.last {
        facts.extend([("last run", last_run(&last)), ("report", last.summary)]);
        facts.extend(last.messages.into_iter().map(|message| ("message", message)));
        facts.extend(last.files.iter().map(|file| ("file", file.path.display().to_string())));
    }
    facts.extend(view.notes.into_iter().map(|note| ("note", note)));
    let lines = facts.iter().map(|(name, text)| {
        format!("{:<10}{}", format!("{name}:"), text.lines().map(one_line).join(&format!("\n{:10}", "")))
    });
    output::say(lines.collect::<Vec<_>>().join("\n"))
}
