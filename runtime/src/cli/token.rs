//! `token`: threads for clients that Tabherd does not start.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use secrecy::ExposeSecret;
use serde_json::json;
use tabherd_client::Operator;
use tabherd_client::output::{self, Format};
use tabherd_config::{AgentName, Grants, ThreadId, parse_duration};
use tabherd_protocol::api::threads::{Credential, NewThread};

use super::grants::GrantFlags;
use crate::api::tokens::TokenView;

#[derive(clap::Subcommand)]
pub enum Token {
    /// Make a thread and show its token, once
    ///
    /// Only its hash is stored.
    Create {
        /// The agent whose sign-ins the thread uses
        agent: AgentName,
        /// How long the token lasts, such as 30m or 24h; without it, until revoked
        #[arg(long, value_name = "DUR", value_parser = parse_duration)]
        expires: Option<Duration>,
        /// It may also make tokens and logins for its project, within its own grants
        #[arg(long)]
        project_key: bool,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        grants: Box<GrantFlags>,
    },
    /// List the threads, however they were made
    List(Format),
    /// End a thread: its calls are cut and its tabs closed
    Revoke { id: ThreadId },
}

impl Token {
    pub async fn run(self, operator: Operator) -> Result<()> {
        match self {
            Self::Create { agent, expires, project_key, format, grants } => {
                let (agent, grants) = (Some(agent), (*grants).into());
                let new =
                    NewThread { agent, grants, expires_in: expires, project_key, ..NewThread::default() };
                format.print(operator.post("/tokens", &new).await?, show)
            }
            Self::List(format) => format.print(operator.get("/tokens").await?, list),
            Self::Revoke { id } => {
                operator.delete::<()>(&format!("/tokens/{id}")).await?;
                output::say(format!("Revoked {id}."))
            }
        }
    }
}

fn show(Credential { id, token, url }: Credential) -> Result<()> {
    let token = token.expose_secret();
    output::say(format!("id:    {id}\ntoken: {token}\nurl:   {url}\n"))?;
    output::say("The token is not shown again. For an MCP client's configuration:\n")?;
    let server = json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {token}")}});
    output::json(&json!({"mcpServers": {"tabherd": server}}))
}

fn list(tokens: Vec<TokenView>) -> Result<()> {
    let rows = tokens.into_iter().map(
        |TokenView { id, agent, grants, expires, held, project_key, fence, schedule, .. }| {
            let expires = expires.or(schedule.map(|name| format!("with the schedule {name}")));
            let tested = grants.test_sites.iter().map(|site| format!("{site} (test)"));
            let mut sites: Vec<String> = grants.sites.iter().map(ToString::to_string).chain(tested).collect();
            sites.extend(fence.map(|fence| format!("only inside [{}]", fence.iter().join(", "))));
            [
                id.to_string(),
                agent.to_string(),
                grants.project.to_string(),
                format!("{}{}", grants.can.iter().join(","), if project_key { " (project key)" } else { "" }),
                if sites.is_empty() { "-".to_owned() } else { sites.join(", ") },
                changes(&grants),
                expires.unwrap_or_else(|| if held { "with its process" } else { "when revoked" }.to_owned()),
            ]
        },
    );
    output::table(["ID", "AGENT", "PROJECT", "CAN", "SITES", "CHANGES", "ENDS"], rows, "There are no tokens.")
}

/// What happens to a thread's changes on its sites.
fn changes(grants: &Grants) -> String {
    let allowed = grants.allow.iter().join(",");
    match grants.allow_times {
        _ if grants.read_only => "refused".to_owned(),
        _ if allowed.is_empty() => "ask".to_owned(),
        Some(times) => format!("allow {allowed} ({times} in all)"),
        None => format!("allow {allowed}"),
    }
}
