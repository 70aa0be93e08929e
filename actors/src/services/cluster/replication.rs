//! Applies each change to the replicated records: threads, trust, switches, nodes, placements and secrets.

use std::sync::atomic::Ordering;

use tabherd_config::{AgentName, ThreadId};
use tabherd_providers::nats::Member;
use tabherd_providers::store::{Record, Records, StoreError};

use super::{Cluster, NodeId};
use crate::Services;
use crate::caller::{Caller, ThreadRecord};
use crate::framework::Handle;
use crate::supervisor::{RevokedElsewhere, Supervisor};

/// A record that cannot be read counts as absent, which grants nothing.
fn read<R: Record>(key: &str, value: Option<&[u8]>) -> Option<R> {
    Records::decode(key, value?).inspect_err(|error| tracing::error!(%error, "skipping a record")).ok()
}

impl Cluster {
    /// The change is in force when this returns, new secrets aside.
    pub(super) fn follow(
        &self,
        services: &Services,
        supervisor: &Handle<Supervisor>,
        key: &str,
        value: Option<&[u8]>,
    ) {
        let (kind, name) = key.split_once('/').unwrap_or_default();
        match kind {
            "thread" if let Ok(id) = name.parse() => {
                self.follow_thread(services, supervisor, id, read(key, value))
            }
            "allowance" if let Ok(id) = name.parse() => services.allowances.follow(id, read(key, value)),
            "trust" => services.trust.follow(name, read(key, value)),
            "switch" => services.settings.follow_switch(name, value.is_none()),
            "node" if let Ok(id) = name.to_owned().try_into() => self.follow_node(id, value),
            "placement" if let Ok(agent) = name.parse() => self.follow_placement(agent, value),
            _ => {
                self.new_secrets.store(true, Ordering::Relaxed);
                self.changed.notify_one();
            }
        }
    }

    fn follow_thread(
        &self,
        services: &Services,
        supervisor: &Handle<Supervisor>,
        id: ThreadId,
        record: Option<ThreadRecord>,
    ) {
        if let Some(known) = self.threads.find(id) {
            let is_same =
                |record: &&ThreadRecord| record.token.as_ref() == known.token() && record.info == *known;
            if let Some(record) = record.as_ref().filter(is_same) {
                return known.set_stopped(record.stopped);
            }
            known.revoke();
            self.threads.remove(&known);
            known.holder.into_iter().for_each(|holder| holder.remove(&services.home));
        }
        let has_ended = record.as_ref().is_none_or(|record| record.token.is_none());
        if let Some(hosted) = services.threads.find(id).filter(|hosted| has_ended && !hosted.is_revoked()) {
            hosted.revoke();
            supervisor.tell(RevokedElsewhere(hosted));
        }
        if let Some(record) = record {
            self.threads.insert(&Caller::new(record), None);
        }
    }

    fn follow_node(&self, id: NodeId, value: Option<&[u8]>) {
        self.membership.send_modify(|membership| {
            match value.and_then(|record| serde_json::from_slice(Member::about(record)).ok()) {
                Some(about) => drop(membership.nodes.insert(id, about)),
                None => drop(membership.nodes.remove(&id)),
            }
        });
        self.changed.notify_one();
    }

    fn follow_placement(&self, agent: AgentName, value: Option<&[u8]>) {
        let node = value.and_then(super::placement::decode);
        self.membership.send_modify(|membership| {
            match node {
                Some(node) => membership.placements.insert(agent, node),
                None => membership.placements.remove(&agent),
            };
        });
        if node == Some(self.id()) {
            self.changed.notify_one();
        }
    }

    /// Loads the secrets that any node has saved into the scrubber.
    pub(super) async fn reload_secrets(&self, services: &Services) {
        let _one_at_a_time = self.reloading_secrets.lock().await;
        if self.new_secrets.swap(false, Ordering::Relaxed)
            && let Err(error) = services.vault.reload_scrubber().await
        {
            tracing::warn!(reason = error.message, "saved secrets cannot be read");
            self.new_secrets.store(true, Ordering::Relaxed);
        }
    }

    /// The last revision of the store that this node has applied.
    pub fn revision(&self) -> u64 {
        self.member.store.mirror.revision()
    }

    /// Returns once all that any node has written so far is in force here.
    pub async fn catch_up_with_store(&self, services: &Services) -> Result<(), StoreError> {
        self.catch_up(services, self.member.store.last_revision().await?).await
    }

    /// Returns once all that another node had followed at `revision` is in force here.
    pub async fn catch_up(&self, services: &Services, revision: u64) -> Result<(), StoreError> {
        self.member.store.mirror.reach(revision).await?;
        self.reload_secrets(services).await;
        Ok(())
    }
}
