//! Requests from this node of a cluster to the others.
//!
//! Nodes speak HTTP to each other over encrypted links (`peers`). `locator` finds an agent's node, and
//! `calls` and `threads` send work there. `server::node_api` is the other end.

pub mod calls;
pub mod locator;
pub mod peers;
pub mod threads;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tabherd_actors::Services;
use tabherd_actors::services::cluster::MARK;
use tabherd_actors::settings::file;
use tabherd_client::home::Home;
use tabherd_config::{Scrubber, Settings, private_files};
use tabherd_providers::nats::Nats;

pub const LEASE_LOST: &str = "this node has lost touch with its cluster, and does nothing until NATS is back";

/// Connects to NATS, and gives the settings that named it. `None` for a machine on its own.
pub async fn connect(home: &Home, scrubber: &Scrubber) -> Result<Option<(Nats, Settings)>> {
    let (read, mark) = (file::read(&home.settings_file()), home.join(MARK));
    let settings = match read {
        Ok(settings) if settings.cluster.is_configured() => settings,
        Ok(_) => {
            let removed = private_files::if_there(std::fs::remove_file(&mark));
            return removed.map(|_| None).with_context(|| format!("cannot remove {}", mark.display()));
        }
        Err(cause) => {
            // On its own it would serve whatever tokens it had before it joined.
            let text = std::fs::read_to_string(home.settings_file()).unwrap_or_default();
            let is_node = mark.exists() || text.lines().any(|line| line.trim_start().starts_with("[cluster"));
            ensure!(!is_node, "a node of a cluster cannot start without its settings: {cause}");
            return Ok(None);
        }
    };
    let nats = Nats::connect(&settings.cluster, home.path(), scrubber).await?;
    if !mark.exists() {
        let written = private_files::write(&mark, format!("{:08x}", rand::random::<u32>()).as_bytes());
        written.with_context(|| format!("cannot write {}", mark.display()))?;
    }
    Ok(Some((nats, settings)))
}

pub fn problems(services: &Arc<Services>) -> Vec<String> {
    let Some(cluster) = &services.cluster else {
        let waits = services.settings.values().cluster.is_configured();
        return waits.then(|| "[cluster] counts from the next start".to_owned()).into_iter().collect();
    };
    if services.has_lost_lease() {
        return vec![LEASE_LOST.to_owned()];
    }
    let (changed, unplaced) = (services.settings.values().cluster != cluster.settings, cluster.unplaced());
    let problems = [
        changed.then(|| "[cluster] has changed, which counts from the next start".to_owned()),
        cluster.about().draining.then(|| "this node takes no agents until `tabherd drain --undo`".to_owned()),
        unplaced.first().map(|first| format!("agents without a node: {}, such as {first}", unplaced.len())),
    ];
    problems.into_iter().flatten().collect()
}
