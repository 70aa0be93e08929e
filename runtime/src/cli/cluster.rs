//! `nodes`, `drain` and `migrate`.

use anyhow::{Context, Result, ensure};
use tabherd_actors::services::cluster::{self, describe_node};
use tabherd_client::Operator;
use tabherd_client::home::Home;
use tabherd_client::output;
use tabherd_config::Scrubber;
use tabherd_protocol::api::nodes::Node;

use crate::storage;

pub fn list_nodes(nodes: Vec<Node>) -> Result<()> {
    let rows = nodes.into_iter().map(|Node { id, this, about, agents }| {
        let state = match about.capacity {
            _ if about.draining => "draining",
            0 => "browser off",
            _ => "ready",
        };
        [
            format!("{id}{}", if this { " (this)" } else { "" }),
            about.name().to_string(),
            about.machine.to_string(),
            about.listen.to_string(),
            about.version.clone(),
            agents.len().to_string(),
            about.capacity.to_string(),
            state.to_owned(),
        ]
    });
    let heads = ["NODE", "ENVIRONMENT", "MACHINE", "LISTENS", "VERSION", "AGENTS", "ROOM", "STATE"];
    output::table(heads, rows, "This daemon is on its own, and in no cluster.")
}

#[derive(clap::Args)]
pub struct Drain {
    /// Take agents again
    #[arg(long)]
    undo: bool,
}

impl Drain {
    pub async fn run(self, home: &Home) -> Result<()> {
        let operator =
            Operator::find(home).await?.context("no daemon is running here, so it hosts no agents")?;
        if self.undo {
            operator.delete::<()>("/drain").await?;
            return output::say("This node takes agents again.");
        }
        let moved: usize = operator.post("/drain", &()).await?;
        output::say(format!(
            "This node is empty, and takes no agents until it restarts. Agents moved: {moved}."
        ))
    }
}

pub async fn migrate(home: &Home) -> Result<()> {
    let _lock = home.lock()?;
    let store = storage::inspect(home)?;
    ensure!(store.has_store(), "there is no state in {} to move", home.path().display());
    let connected = crate::cluster::connect(home, &Scrubber::default()).await?;
    let (nats, settings) = connected.context("set cluster.nats_url and cluster.key_file first")?;
    let about = describe_node(home.path(), ([127, 0, 0, 1], 0).into(), &settings);
    let copied = cluster::import(&nats, about, home.path(), &store.open()?).await?;
    output::say(format!(
        "Copied {copied} records into the cluster. `tabherd serve` now starts its first node."
    ))
}
