//! `tabs`: what agents have open, and taking it from them.

use anyhow::Result;
use tabherd_actors::tab::{Controller, TabInfo};
use tabherd_client::Operator;
use tabherd_client::output::{self, Format};
use tabherd_config::TabId;
use tabherd_config::text::excerpt;

#[derive(clap::Subcommand)]
pub enum Tabs {
    /// List every agent's tabs
    ///
    /// A tab is live, parked, human or stopped.
    List(Format),
    /// Keep the agent from acting on, reading or closing a tab
    ///
    /// Its queued calls are dropped.
    TakeOver { id: TabId },
    /// Stop the thread that has this tab, as `threads stop` does
    Stop { id: TabId },
    /// Give back a tab that was taken over, and resume its thread
    Resume { id: TabId },
}

impl Tabs {
    pub async fn run(self, operator: Operator) -> Result<()> {
        let (id, to, done) = match self {
            Self::List(format) => return format.print(operator.get("/tabs").await?, list),
            Self::TakeOver { id } => (id, Controller::Person, "is yours"),
            Self::Stop { id } => (id, Controller::Stopped, "and its thread are stopped"),
            Self::Resume { id } => (id, Controller::Agent, "is its agent's again"),
        };
        operator.post::<()>(&format!("/tabs/{id}/holder"), &to).await?;
        output::say(format!("{id} {done}."))
    }
}

fn list(tabs: Vec<TabInfo>) -> Result<()> {
    let rows = tabs.into_iter().map(|TabInfo { id, agent, state, title, url, .. }| {
        [id.to_string(), agent.to_string(), state.to_string(), excerpt(&title, 40), excerpt(&url, 80)]
    });
    output::table(["ID", "AGENT", "STATE", "TITLE", "URL"], rows, "No tabs are open.")
}
