//! The reconciliation loops: one on every node, and one on the leader, which is the node with the lowest
//! id. Two nodes that both think that they lead do no harm, since every step is a compare-and-swap.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, join4};
use tabherd_config::AgentName;
use tabherd_providers::nats::Orphans;
use tokio::time::{Instant, sleep, sleep_until};

use super::placement::ANYWHERE;
use super::{Cluster, capacity};
use crate::Services;
use crate::framework::Handle;
use crate::supervisor::{Adopt, Supervisor};

const RECONCILE_INTERVAL: Duration = Duration::from_millis(500);
/// After an outage of NATS all nodes come back within this, and the first must not get every agent.
const REJOIN_DELAY: Duration = Duration::from_secs(2);
/// How long a node may be away before the threads that its processes hold are revoked. A restart is shorter.
const NODE_ABSENCE_TIMEOUT: Duration = Duration::from_mins(5);
/// How often orphaned chunks are looked for. It is far longer than a write lasts.
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);

/// Returns once this node knows every token, switch and trusted site.
pub(crate) fn start(cluster: Arc<Cluster>, services: Arc<Services>, supervisor: Handle<Supervisor>) {
    let (follower, told) = (Arc::downgrade(&services), supervisor.clone());
    cluster.member.store.mirror.follow(move |key, value| {
        if let Some(services) = follower.upgrade() {
            services.cluster.iter().for_each(|cluster| cluster.follow(&services, &told, key, value));
        }
    });
    tokio::spawn(async move {
        let about = cluster.about();
        let lanes = BTreeSet::from([ANYWHERE, about.name().as_str(), about.machine.as_str()]);
        let pulling = join_all(lanes.into_iter().map(|lane| cluster.pull(lane)));
        let work = join4(
            cluster.reconcile_node(&services, &supervisor),
            cluster.reconcile_cluster(&services),
            cluster.sweep(),
            pulling,
        );
        cluster.closed.run_until_cancelled(cluster.lease().bound(work)).await;
    });
}

impl Cluster {
    async fn reconcile_node(&self, services: &Services, supervisor: &Handle<Supervisor>) {
        let mut next_check = Instant::now();
        loop {
            self.reload_secrets(services).await;
            if let Err(error) = self.adopt_placed(services, supervisor).await {
                tracing::warn!(reason = error.message, "agents cannot be taken in yet");
            }
            if Instant::now() >= next_check {
                self.check_hosted(services, supervisor).await;
                next_check = Instant::now() + RECONCILE_INTERVAL;
            }
            tokio::select! { () = self.changed.notified() => {}, () = sleep_until(next_check) => {} }
        }
    }

    async fn check_hosted(&self, services: &Services, supervisor: &Handle<Supervisor>) {
        let home = Some(self.about().home);
        for thread in self.threads.matching(|thread| thread.held_at == home && thread.is_valid()) {
            if thread.holder.is_some_and(|holder| holder.is_gone(&services.home)) {
                drop(self.revoke(thread.id).await);
            }
        }
        // A thread that its last host stored as it died was never started here, and must still be cleared away.
        let (hosted, here) = (self.hosted.subscribe(), services.threads.clone());
        let is_left_over = move |thread: &crate::caller::Caller| {
            !thread.is_valid()
                && here.find(thread.id).is_none()
                && hosted.borrow().get(&thread.agent).is_some_and(|hosted_agent| !hosted_agent.is_leaving())
        };
        if !self.threads.matching(&is_left_over).is_empty() {
            let all = self.threads.clone();
            supervisor.tell(Adopt(Box::new(move || all.matching(is_left_over))));
        }
        self.release_idle(services).await;
        let settings = services.settings.in_force();
        let room = if settings.broken.is_some() { 0 } else { capacity(&settings.values) };
        drop(self.describe(|about| about.capacity = room).await);
    }

    fn is_leader(&self) -> bool {
        self.membership.borrow().nodes.keys().next() == Some(&self.id())
    }

    async fn sweep(&self) {
        let mut orphans = Orphans::default();
        loop {
            sleep(SWEEP_INTERVAL).await;
            if self.is_leader() {
                let swept = self.member.store.sweep(orphans).await;
                orphans = swept.inspect_err(|error| tracing::warn!(%error, "no sweep")).unwrap_or_default();
            }
        }
    }

    async fn reconcile_cluster(&self, services: &Services) {
        let mut last_seen = HashMap::new();
        sleep(REJOIN_DELAY).await;
        loop {
            if self.is_leader() {
                self.find_hosts(services).await;
                self.revoke_abandoned(&mut last_seen).await;
            } else {
                last_seen.clear();
            }
            sleep(RECONCILE_INTERVAL).await;
        }
    }

    /// The agents that have threads and no node.
    pub fn unplaced(&self) -> BTreeSet<AgentName> {
        let membership = self.membership.borrow();
        let threads = self.threads.matching(|thread| membership.host_of(&thread.agent).is_none());
        threads.iter().map(|thread| thread.agent.clone()).collect()
    }

    /// Places the agents that have no node, so that their runs go on and their ended threads are cleaned up.
    async fn find_hosts(&self, services: &Services) {
        let unplaced = self.unplaced();
        for agent in unplaced.iter().filter(|agent| self.choose(services, agent, None).is_ok()) {
            drop(self.host_of(services, agent, None).await);
        }
        let mut stale = self.membership.borrow().placements.clone();
        stale.retain(|agent, _| {
            self.membership.borrow().host_of(agent).is_none() && !unplaced.contains(agent)
        });
        for (agent, node) in stale {
            drop(self.unplace(&agent, node).await);
        }
    }

    async fn revoke_abandoned(&self, last_seen: &mut HashMap<String, Instant>) {
        let present: BTreeSet<_> =
            self.membership.borrow().nodes.values().map(|node| node.home.clone()).collect();
        let abandoned = self.threads.matching(|thread| {
            thread.is_valid() && thread.held_at.as_ref().is_some_and(|home| !present.contains(home))
        });
        last_seen.retain(|home, _| abandoned.iter().any(|thread| thread.held_at.as_ref() == Some(home)));
        for thread in abandoned {
            let since =
                last_seen.entry(thread.held_at.clone().unwrap_or_default()).or_insert_with(Instant::now);
            if since.elapsed() > NODE_ABSENCE_TIMEOUT {
                drop(self.revoke(thread.id).await);
            }
        }
    }
}
