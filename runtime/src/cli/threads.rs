//! `threads`: stopping an agent, and letting it go on.

use anyhow::Result;
use tabherd_client::Operator;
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
    pub async fn run(self, operator: Operator) -> Result<()> {
        let (id, verb, done) = match self {
            Self::List(format) => return format.print(operator.get("/tokens").await?, list),
            Self::Stop { id } => (id, "stop", "is stopped"),
            Self::Resume { id } => (id, "resume", "may go on"),
        };
        operator.post::<()>(&format!("/threads/{id}/{verb}"), &()).await?;
        output::say(format!("{id} {done}."))
    }
}

fn list(threads: Vec<TokenView>) -> Result<()> {
    let rows = threads.into_iter().map(|TokenView { id, agent, stopped, parent, .. }| {
        let state = if stopped { "stopped" } else { "active" };
        let parent = parent.map_or("-".to_owned(), |id| id.to_string());
        [id.to_string(), agent.to_string(), state.to_owned(), parent]
    });
    output::table(["ID", "AGENT", "STATE", "PARENT"], rows, "There are no threads.")
}
