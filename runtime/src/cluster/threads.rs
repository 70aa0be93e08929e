//! Makes a thread at the node that hosts its agent, or is going to.

use secrecy::SecretString;
use tabherd_actors::services::cluster::Cluster;
use tabherd_config::ThreadId;
use tabherd_protocol::api::threads::NewThread;

use super::locator::{Host, Search};
use super::peers::{self, Unanswered};
use crate::daemon::Daemon;
use crate::error::ApiError;

pub async fn create(
    daemon: &Daemon,
    cluster: &Cluster,
    mut new: NewThread,
) -> Result<(ThreadId, SecretString), ApiError> {
    let placed = cluster.prepare(&daemon.services, &mut new).await?;
    let order = (new, placed);
    let mut search = Search::new(&daemon.services, cluster, &order.1.agent);
    search.grants = Some(&order.0.grants);
    let (id, token) = loop {
        match search.next().await? {
            Host::Here(_stay) => {
                let (new, placed) = order.clone();
                let (caller, token) = daemon.actors.create_thread(new, Some(placed)).await?;
                break (caller.id, token);
            }
            Host::There(node) => {
                match peers::ask(cluster, node, Some(&order.1.agent), "/node/threads", Some(&order)).await {
                    Ok(created) => break created,
                    Err(Unanswered::Refused(error)) => return Err(error),
                    // If a thread was made, no one has its token.
                    Err(Unanswered::NotThere | Unanswered::Broken) => {}
                }
            }
        }
    };
    // Its host has it, and this node may not have heard yet.
    cluster.catch_up_with_store(&daemon.services).await?;
    Ok((id, token))
}
