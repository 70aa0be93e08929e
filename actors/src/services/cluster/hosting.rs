//! Adopts the agents that are placed on this node, releases idle ones, and drains the node.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use tabherd_config::{AgentName, ErrorCode, Origin, ToolError};
use tabherd_protocol::api::nodes::NodeInfo;
use tabherd_protocol::api::runs::RunView;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Cluster;
use crate::framework::Handle;
use crate::infra::ClusterNode;
use crate::supervisor::{Adopt, Supervisor};
use crate::{Services, run};

/// Another node can know of a placement a moment before this one has taken the agent in.
const ADOPTION_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a drain waits for an agent's calls in flight.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

/// An agent that this node hosts. While anyone keeps a clone, only a drain moves it.
#[derive(Default)]
pub struct HostedAgent {
    leaving: AtomicBool,
    /// It had no thread at the last look.
    idle: AtomicBool,
    left: CancellationToken,
}

impl HostedAgent {
    pub(super) fn is_leaving(&self) -> bool {
        self.leaving.load(Ordering::Relaxed)
    }

    /// Resolves when its actors are being stopped.
    pub async fn left(&self) {
        self.left.cancelled().await;
    }
}

#[async_trait]
impl ClusterNode for Cluster {
    fn is_a_node(&self, origin: &Origin) -> bool {
        let is_its_host = |node: &NodeInfo| {
            let host = origin.host().to_string();
            origin.is_loopback() && node.machine == self.about.lock().machine
                || host == node.machine.as_str()
                || host.trim_matches(['[', ']']) == node.listen.ip().to_string()
        };
        self.membership.borrow().nodes.values().any(|node| {
            node.public_url.as_ref() == Some(origin)
                || origin.port() == node.listen.port() && is_its_host(node)
        })
    }

    async fn delay_move(&self, agent: &AgentName) -> Option<Arc<dyn Any + Send + Sync>> {
        let hosted_agent = self.hosted.borrow().get(agent)?.clone();
        if hosted_agent.left.is_cancelled() {
            std::future::pending::<()>().await;
        }
        Some(hosted_agent)
    }

    async fn host_project_browser(&self, agent: &AgentName) -> Result<(), ToolError> {
        let Some(project) = agent.project() else { return Ok(()) };
        if self.place(agent, || Ok(self.id())).await? == self.id() && self.hold_agent(agent).await.is_some() {
            return Ok(());
        }
        let fact = format!("The browser of project {project} is on another node than this agent");
        let advice = "Agents that start while it shares a site are placed beside it.";
        Err(ToolError::for_the_operator(format!("{fact}. {advice}")))
    }
}

impl Cluster {
    /// Keeps an agent on this node while the result is held. `None` if it is elsewhere, or leaving.
    pub async fn hold_agent(&self, agent: &AgentName) -> Option<Arc<HostedAgent>> {
        if !self.hosted.borrow().contains_key(agent) {
            let mut hosted = self.hosted.subscribe();
            drop(timeout(ADOPTION_TIMEOUT, hosted.wait_for(|hosted| hosted.contains_key(agent))).await);
        }
        let hosted_agent = self.hosted.borrow().get(agent)?.clone();
        hosted_agent.idle.store(false, Ordering::Relaxed);
        let stays = !hosted_agent.is_leaving() && !self.closed.is_cancelled();
        (stays && self.lease().holds()).then_some(hosted_agent)
    }

    pub(super) async fn adopt_placed(
        &self,
        services: &Services,
        supervisor: &Handle<Supervisor>,
    ) -> Result<(), ToolError> {
        let new: HashSet<AgentName> = {
            let (membership, hosted) = (self.membership.borrow(), self.hosted.borrow());
            let mine = membership.placements.iter().filter(|&(_, &node)| node == self.id());
            mine.map(|(agent, _)| agent).filter(|agent| !hosted.contains_key(agent)).cloned().collect()
        };
        if new.is_empty() {
            return Ok(());
        }
        if !self.threads.matching(|thread| new.contains(&thread.agent)).is_empty() {
            // Gates and runs are ordered by their ids, and the last node's may be above ours.
            for ids in [&*services.tab_ids, &services.gates.ids, &services.runs.ids] {
                ids.skip_reserved().await;
            }
            let is_coming = |thread: &crate::caller::Caller| {
                new.contains(&thread.agent) && services.threads.find(thread.id).is_none()
            };
            crate::gate::close_interrupted(&services.gates, &self.threads.matching(is_coming)).await;
            let (all, agents) = (self.threads.clone(), new.clone());
            supervisor.send(Adopt(Box::new(move || all.matching(|it| agents.contains(&it.agent))))).await?;
            let threads =
                services.threads.matching(|thread| new.contains(&thread.agent) && thread.is_valid());
            let is_mine =
                |run: &RunView| self.threads.find(run.owner).is_none_or(|owner| new.contains(&owner.agent));
            run::load(&services.runs, &supervisor.recipient(), threads, is_mine).await?;
            tracing::info!(agents = new.len(), "agents have come to this node");
        }
        self.hosted.send_modify(|hosted| hosted.extend(new.into_iter().map(|agent| (agent, Arc::default()))));
        Ok(())
    }

    /// The agents that a thread here is of, or whose browser it may share.
    fn in_use(services: &Services) -> HashSet<AgentName> {
        let names = |thread: &crate::caller::Caller| {
            [thread.agent.clone(), AgentName::of_project(&thread.grants.project)]
        };
        services.threads.all().iter().flat_map(names).collect()
    }

    /// Lets go of the agents that have had no thread at two looks in a row.
    pub(super) async fn release_idle(&self, services: &Services) {
        let (in_use, mut idle) = (Self::in_use(services), Vec::new());
        for (agent, hosted_agent) in self.hosted.borrow().iter() {
            let unused = !in_use.contains(agent) && Arc::strong_count(hosted_agent) == 1;
            if hosted_agent.idle.swap(unused, Ordering::Relaxed)
                && unused
                && !hosted_agent.leaving.swap(true, Ordering::Relaxed)
            {
                idle.push(agent.clone());
            }
        }
        join_all(idle.iter().map(|agent| self.release(agent))).await;
    }

    /// Removes an agent's placement. If that fails, the agent is adopted again.
    async fn release(&self, agent: &AgentName) {
        if let Err(error) = self.unplace(agent, self.id()).await {
            tracing::warn!(%agent, %error, "an agent cannot be let go");
        }
        self.jobs.lock().remove(agent);
        self.hosted.send_modify(|hosted| drop(hosted.remove(agent)));
        self.changed.notify_one();
    }

    /// Takes no more agents, and moves those that it has. Gives how many moved.
    pub async fn drain(&self, services: &Services) -> Result<usize, ToolError> {
        self.describe(|about| about.draining = true).await?;
        let (give_up, mut moved) = (Instant::now() + DRAIN_TIMEOUT, 0);
        loop {
            let in_use: HashSet<_> =
                services.threads.all().iter().map(|it| it.grants.project.clone()).collect();
            let is_shared = |agent: &AgentName| {
                let is_guest = |thread: &crate::caller::Caller| thread.agent != *agent;
                agent.project().filter(|project| in_use.contains(project)).is_some_and(|project| {
                    !services.threads.matching(|it| it.grants.project == project && is_guest(it)).is_empty()
                })
            };
            let here = self.nodes().into_iter().find(|(node, ..)| *node == self.id());
            let (movable, staying): (Vec<_>, Vec<_>) = (here.into_iter().flat_map(|(.., agents)| agents))
                .partition(|agent| !is_shared(agent) && self.choose(services, agent, None).is_ok());
            if movable.is_empty() || Instant::now() > give_up + DRAIN_TIMEOUT {
                let with_threads =
                    |agent: &&AgentName| !self.threads.matching(|it| it.agent == **agent).is_empty();
                let names: Vec<_> =
                    staying.iter().chain(&movable).filter(with_threads).map(AgentName::as_str).collect();
                let fact = "this node takes no more agents, but no other that suits their grants can take";
                return match names.is_empty() {
                    true => Ok(moved),
                    false => Err(ErrorCode::Busy.because(format!("{fact} {}", names.join(", ")))),
                };
            }
            let moves = join_all(movable.iter().map(|agent| self.move_out(services, agent, give_up))).await;
            moved += moves.into_iter().filter(|&had_threads| had_threads).count();
            sleep(ADOPTION_TIMEOUT / 10).await;
        }
    }

    pub async fn undrain(&self) -> Result<(), ToolError> {
        Ok(self.describe(|about| about.draining = false).await?)
    }

    /// Moves an agent to another node, which to its threads is like a restart. Says whether it had any.
    async fn move_out(&self, services: &Services, agent: &AgentName, give_up: Instant) -> bool {
        let hosted_agent = self.hosted.borrow().get(agent).cloned();
        let Some(hosted_agent) =
            hosted_agent.filter(|hosted_agent| !hosted_agent.leaving.swap(true, Ordering::Relaxed))
        else {
            return false;
        };
        // The table and this function each hold one reference; any other is a call in flight.
        while Arc::strong_count(&hosted_agent) > 2 && Instant::now() < give_up {
            sleep(Duration::from_millis(10)).await;
        }
        hosted_agent.left.cancel();
        let mut had_threads = false;
        // Parents first, so that no run sees its child's tabs go.
        while let Some(thread) =
            services.threads.matching(|thread| thread.agent == *agent).into_iter().min_by_key(|it| it.created)
        {
            services.thread_actors.get(thread.id).stop().await;
            services.thread_actors.remove(thread.id);
            services.threads.remove(&thread);
            services.runs.forget(thread.id);
            services.activity.forget(thread.id);
            had_threads = true;
        }
        self.release(agent).await;
        if had_threads && let Err(error) = self.host_of(services, agent, None).await {
            tracing::warn!(%agent, reason = error.message, "an agent has no node");
        }
        had_threads
    }
}
