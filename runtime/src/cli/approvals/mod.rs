//! `approvals`: answering what agents ask.

mod describe;
pub(super) mod watch;

use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tabherd_actors::gate::{Answer, Decision};
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::GateId;
use tabherd_protocol::api::approvals::{AllowanceView, GateKind, GateView};

use self::describe::{Fields, describe};

#[derive(clap::Subcommand)]
pub enum Approvals {
    /// List the requests that wait for an answer
    List(Format),
    /// Show one request with all its fields
    Show { id: GateId },
    /// Let one held action happen
    Allow {
        #[command(flatten)]
        request: AnswerArgs,
        /// Also remember that this held request's address only reads
        #[arg(long)]
        reads_only: bool,
        /// Also allow the same control and requests, for that thread and site, for a time such as 30m or 8h
        #[arg(long = "for", value_name = "DUR")]
        duration: Option<String>,
        /// With --for, allow it this often at most; this one is the first
        #[arg(long, value_name = "N")]
        times: Option<NonZeroU32>,
    },
    /// Refuse one held action
    Deny(AnswerArgs),
    /// Answer a run's question
    Answer { id: GateId, text: String },
    /// Prompt for each request as it comes
    Watch,
    /// List the standing allowances, which `allow --for` makes
    Standing(Format),
    /// End a standing allowance
    Revoke { id: GateId },
}

#[derive(clap::Args)]
pub struct AnswerArgs {
    id: GateId,
    /// Words for the agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Approvals {
    pub async fn run(self, home: &Home) -> Result<()> {
        let operator = Operator::connect(home).await?;
        match self {
            Self::List(format) => format.print(operator.get("/approvals").await?, list),
            Self::Show { id } => output::say(describe(&find(&operator, id).await?, Fields::All)),
            Self::Answer { id, text } => {
                // To any other request, even the answer "no" would be a yes.
                let is_question = find(&operator, id).await?.kind == GateKind::Question;
                ensure!(
                    is_question,
                    "{id} is no question; it takes `tabherd approvals allow {id}` or `deny {id}`"
                );
                let answer = Decision::once(Answer::Allow, Some(text));
                operator.post::<()>(&format!("/approvals/{id}"), &answer).await?;
                output::say(format!("Answered {id}."))
            }
            Self::Watch => watch::run(operator, home).await,
            Self::Allow { request: AnswerArgs { id, note }, reads_only, duration, times } => {
                let answer = if reads_only { Answer::ReadsOnly } else { Answer::Allow };
                decide(&operator, id, Decision { answer, note, duration, times }).await
            }
            Self::Deny(AnswerArgs { id, note }) => {
                decide(&operator, id, Decision::once(Answer::Deny, note)).await
            }
            Self::Standing(format) => format.print(operator.get("/allowances").await?, standing),
            Self::Revoke { id } => {
                operator.delete::<()>(&format!("/allowances/{id}")).await?;
                output::say(format!("Revoked {id}."))
            }
        }
    }
}

async fn find(operator: &Operator, id: GateId) -> Result<GateView> {
    let gates: Vec<GateView> = operator.get("/approvals").await?;
    let missing = || format!("{id} is not an open approval; `tabherd approvals list` shows those");
    gates.into_iter().find(|gate| gate.id == id).with_context(missing)
}

async fn decide(operator: &Operator, id: GateId, decision: Decision) -> Result<()> {
    operator.post::<()>(&format!("/approvals/{id}"), &decision).await?;
    let times = decision.times.map(|times| format!(", up to {times} in all")).unwrap_or_default();
    output::say(match (decision.answer, decision.duration) {
        (Answer::Deny, _) => format!("Denied {id}."),
        (_, None) => format!("Allowed {id}."),
        (_, Some(duration)) => {
            format!(
                "Allowed {id}, and the same for {duration}{times}. `tabherd approvals revoke {id}` ends that."
            )
        }
    })
}

fn list(gates: Vec<GateView>) -> Result<()> {
    if gates.is_empty() {
        output::say("Nothing waits for an answer.")
    } else {
        output::say(gates.iter().map(|gate| describe(gate, Fields::Changed)).join("\n\n"))
    }
}

fn standing(allowances: Vec<AllowanceView>) -> Result<()> {
    let rows = allowances.into_iter().map(|it| {
        let left = it.left.map_or("no limit".to_owned(), |left| left.to_string());
        let (id, agent, thread) = (it.id.to_string(), it.agent.to_string(), it.thread.to_string());
        [id, agent, thread, it.effect.to_string(), left, it.expires, it.site, it.subject]
    });
    let headings = ["ID", "AGENT", "THREAD", "EFFECT", "LEFT", "ENDS", "WHERE", "WHAT"];
    output::table(headings, rows, "There are no standing allowances.")
}
