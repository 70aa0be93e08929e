//! `audit`: the log of calls and decisions.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::{AgentName, GateId, Scrubber, ThreadId, parse_duration};
use tabherd_providers::audit::{self, Entry, Event, Query};

const DEFAULT_TABLE_ROWS: usize = 100;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Audit {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentName>,
    /// A token's id
    #[arg(long, value_name = "ID")]
    thread: Option<ThreadId>,
    /// A tool, a kind of gate, or an operator's action such as create-token
    #[arg(long, value_name = "NAME")]
    what: Option<String>,
    /// ok, an error's code, opened, allowed, denied, timed_out or withdrawn
    #[arg(long)]
    verdict: Option<String>,
    /// All that concerns one gate
    #[arg(long, value_name = "ID")]
    approval: Option<GateId>,
    /// Part of the address
    #[arg(long, value_name = "TEXT")]
    site: Option<String>,
    /// How far back to look, such as 15m or 24h
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Only the newest N [default: 100, and with --json 100000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=audit::Audit::MAX_RESULTS as i64))]
    limit: Option<u32>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Erase the records that were spared when audit.keep_for or audit.max_mib was lowered
    Prune,
}

impl Audit {
    pub async fn run(self, home: &Home) -> Result<()> {
        let Self { command, agent, thread, what, verdict, approval, site, since, limit, format } = self;
        if let Some(Command::Prune) = command {
            Operator::connect(home).await?.post::<()>("/audit/prune", &()).await?;
            return output::say("Pruned the audit log to its present limits.");
        }
        let usual = if format.json { audit::Audit::MAX_RESULTS } else { DEFAULT_TABLE_ROWS };
        let most = Some(limit.map_or(usual, |limit| limit as usize));
        let within_seconds = since.map(|since| since.as_secs_f64().ceil() as u64);
        let query = Query {
            agent,
            thread,
            what,
            verdict,
            approval,
            site,
            within_seconds,
            limit: most,
            ..Query::default()
        };
        let entries: Vec<Entry> = Operator::connect(home).await?.post("/audit/search", &query).await?;
        if limit.is_none() && entries.len() == usual {
            output::remark(format!(
                "These are the newest {usual}. All are in {}.",
                home.join("audit").display()
            ));
        }
        if format.json {
            return entries.iter().try_for_each(|entry| output::say(serde_json::to_string(entry)?));
        }
        let headings = ["TIME", "AGENT", "THREAD", "WHAT", "VERDICT", "APPROVAL", "WHERE", "DETAILS"];
        output::table(headings, entries.into_iter().map(row), "No record matches.")
    }
}

/// Audits an action that is taken without a daemon. The caller holds the state folder's lock.
pub(super) async fn record_offline(home: &Home, what: &str, subject: impl ToString) {
    let log = audit::Audit::start(home.join("audit"), Scrubber::default());
    log.record(Entry::by_operator(what, Entry { subject: Some(subject.to_string()), ..Entry::default() }));
    log.flush().await;
}

fn row(entry: Entry) -> [String; 8] {
    fn or_dash(value: Option<impl ToString>) -> String {
        value.map_or("-".to_owned(), |value| value.to_string())
    }
    [
        entry.time,
        or_dash(entry.agent),
        or_dash(entry.thread),
        if entry.event == Event::Gate { format!("gate: {}", entry.what) } else { entry.what }
            + &entry.effect.map(|effect| format!(" ({effect})")).unwrap_or_default(),
        entry.verdict + &entry.by.map(|by| format!(" by {by}")).unwrap_or_default(),
        or_dash(entry.approval),
        or_dash(entry.url),
        entry.subject.into_iter().chain(entry.note).join(": "),
    ]
}
