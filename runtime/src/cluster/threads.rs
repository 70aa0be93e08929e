//! Makes a thread at the node that hosts its agent, or is going to.

use secrecy::SecretString;
use tabherd_actors::services::cluster::Cluster;
use tabherd_config::ThreadId;
use tabherd_protocol::api::threads::NewThread;

use super::locator::{Host, HostLocator};
use super::peers::{self, PeerError};
use crate::daemon::Daemon;
use crate::error::ApiError;

pub async fn create(
    daemon: &Daemon,
    cluster: &Cluster,
    mut new: NewThread,
) -> Result<(ThreadId, SecretString), ApiError> {
    let placed = cluster.prepare(&daemon.services, &mut new).await?;
    let order = (new, placed);
    let mut locator = HostLocator::new(&daemon.services, cluster, &order.1.agent);
    locator.grants = Some(&order.0.grants);
    let (id, token) = loop {
        match locator.next().await? {
            Host::Here(_hosted) => {
                let (new, placed) = order.clone();
                let (caller, token) = daemon.actors.create_thread(new, Some(placed)).await?;
                break (caller.id, token);
            }
            Host::There(node) => {
                match peers::ask(cluster, node, Some(&order.1.agent), "/node/threads", Some(&order)).await {
                    Ok(created) => break created,
                    Err(PeerError::Refused(error)) => return Err(error),
                    // If a thread was made, no one has its token.
                    Err(PeerError::NotDelivered | PeerError::OutcomeUnknown) => {}
                }
            }
        }
    };
    // Its host has it, and this node may not have heard yet.
    cluster.catch_up_with_store(&daemon.services).await?;
    Ok((id, token))
}
