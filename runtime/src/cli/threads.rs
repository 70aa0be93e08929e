//! `threads`: stopping an agent, and letting it go on.

use anyhow::Result;
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output::{self, Format};
use tabherd_config::ThreadId;

use crate::api::tokens::TokenView;

#[derive(clap::Subcommand)]
pub enum Threads {
    /// List the threads, and which are stopped
    List(Format),
    /// Hold all calls of a thread and of its children, until it is resumed
    ///
    /// Its running calls are cut and its open approvals withdrawn. Its token and tabs stay.
    Stop { id: ThreadId },
    /// Let a stopped thread and its children go on
    Resume { id: ThreadId },
}

impl Threads {
    pub async fn run(self, home: &Home) -> Result<()> {
        let operator = Operator::connect(home).await?;
        let (id, verb, done) = match self {
            Self::List(format) => return list(operator.get("/tokens").await?, &format),
            Self::Stop { id } => (id, "stop", "is stopped"),
            Self::Resume { id } => (id, "resume", "may go on"),
        };
        operator.post::<()>(&format!("/threads/{id}/{verb}"), &()).await?;
        output::say(format!("{id} {done}."))
    }
}

fn list(threads: Vec<TokenView>, format: &Format) -> Result<()> {
    if format.json {
        return output::json(&threads);
    }
    let rows = threads.into_iter().map(|TokenView { id, agent, stopped, parent, .. }| {
        let state = if stopped { "stopped" } else { "active" };
        [
            id.to_string(),
            agent.to_string(),
            state.to_owned(),
            parent.map_or("-".to_owned(), |id| id.to_string()),
        ]
    });
    output::table(["ID", "AGENT", "STATE", "PARENT"], rows, "There are no threads.")
}
