//! `approvals`: answering what agents ask.

pub(super) mod watch;

use anyhow::Result;
use tabherd_actors::gate::{Answer, Decision};
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::GateId;
use tabherd_config::text::one_line;
use tabherd_protocol::api::approvals::GateView;

#[derive(clap::Subcommand)]
pub enum Approvals {
    /// List the requests that wait for an answer
    List(Format),
    /// Let one held action happen, once
    Allow {
        #[command(flatten)]
        request: Request,
        /// Also remember that this held request's address only reads
        #[arg(long)]
        reads_only: bool,
    },
    /// Refuse one held action
    Deny(Request),
    /// Prompt for each request as it comes
    Watch,
}

#[derive(clap::Args)]
pub struct Request {
    id: GateId,
    /// Words for the agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Approvals {
    pub async fn run(self, home: &Home) -> Result<()> {
        let operator = Operator::connect(home).await?;
        let (Request { id, note }, answer) = match self {
            Self::List(format) => return list(operator.get("/approvals").await?, &format),
            Self::Watch => return watch::run(operator, home).await,
            Self::Allow { request, reads_only: false } => (request, Answer::Allow),
            Self::Allow { request, reads_only: true } => (request, Answer::ReadsOnly),
            Self::Deny(request) => (request, Answer::Deny),
        };
        decide(&operator, id, Decision { answer, note }).await
    }
}

async fn decide(operator: &Operator, id: GateId, decision: Decision) -> Result<()> {
    operator.post::<()>(&format!("/approvals/{id}"), &decision).await?;
    output::say(format!("{} {id}.", if decision.answer == Answer::Deny { "Denied" } else { "Allowed" }))
}

fn list(gates: Vec<GateView>, format: &Format) -> Result<()> {
    if format.json {
        output::json(&gates)
    } else if gates.is_empty() {
        output::say("Nothing waits for an answer.")
    } else {
        output::say(gates.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
    }
}

/// Formats a gate as a paragraph. A table would cut the summary, which must be read whole.
fn describe(gate: &GateView) -> String {
    let tab = gate.tab.map(|tab| format!(" in tab {tab}")).unwrap_or_default();
    let mut lines = vec![
        format!("{}: {} asks{tab} ({})", gate.id, gate.agent, gate.kind),
        format!("  what:    {}", gate.summary),
        format!("  where:   {}", gate.url),
    ];
    lines.extend(gate.picture.iter().map(|path| format!("  picture: {}", path.display())));
    lines.extend(gate.reads_only.iter().map(|address| format!("  address: {address}")));
    lines.extend(gate.expires.iter().map(|time| format!("  until:   {time}")));
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}
