//! Finding an agent's profile, and what the operator does with profiles.

use std::sync::Arc;

use actix::prelude::*;
use tabherd_config::{AgentName, ErrorCode, ToolError};

use super::{ActorSystem, Supervisor};
use crate::Services;
use crate::profile::{LeaseCell, Profile, ProfileRef, StorageState, TrustScope, stored_agents};
use crate::thread::SignedOut;

pub(crate) struct FindProfile(pub AgentName);

impl Message for FindProfile {
    type Result = Arc<ProfileRef>;
}

impl Handler<FindProfile> for Supervisor {
    type Result = MessageResult<FindProfile>;

    fn handle(&mut self, FindProfile(agent): FindProfile, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.profile(&agent))
    }
}

impl Supervisor {
    pub(super) fn profile(&mut self, agent: &AgentName) -> Arc<ProfileRef> {
        let known = self.profiles.get(agent).and_then(|profile| profile.upgrade());
        if let Some(profile) = known.filter(|profile| !profile.actor.has_ended()) {
            return profile;
        }
        if self.profiles.len() == self.profiles.capacity() {
            self.profiles.retain(|_, profile| profile.strong_count() > 0);
        }
        let (name, services) = (agent.clone(), self.services.clone());
        let lease = LeaseCell::default();
        let actor =
            self.me.spawn(agent, move |_| Profile::new(name.clone(), services.clone(), lease.clone()));
        let profile = Arc::new(ProfileRef { actor, environment: self.environment.clone() });
        self.profiles.insert(agent.clone(), Arc::downgrade(&profile));
        profile
    }
}

async fn known(services: &Services, agent: &AgentName) -> Result<(), ToolError> {
    let in_use = services.all_threads().list().iter().any(|thread| thread.agent == *agent);
    if in_use
        || services.trust.trusters().contains(&TrustScope::agent(agent))
        || stored_agents(services).await?.contains(agent)
    {
        return Ok(());
    }
    Err(ErrorCode::NotFound.because(format!("there is no agent {agent}; `tabherd agents list` shows them")))
}

impl ActorSystem {
    /// Gives `to` a private copy of the sign-ins of `from`.
    pub(super) async fn copy_profile(&self, from: &AgentName, to: &AgentName) -> Result<(), ToolError> {
        let state = self.export_profile(from).await?;
        let trust = &self.services.trust;
        let signed_in = trust.get(&TrustScope::agent(from)).signed_in.clone();
        trust.change(&TrustScope::agent(to), |trust| trust.signed_in.extend(signed_in)).await?;
        self.profile(to).await?.import(state).await
    }

    async fn profile(&self, agent: &AgentName) -> Result<Arc<ProfileRef>, ToolError> {
        Ok(self.supervisor.send(FindProfile(agent.clone())).await?)
    }

    /// The agent's tabs stay, and reopen signed out.
    pub async fn sign_out(&self, agent: &AgentName) -> Result<(), ToolError> {
        known(&self.services, agent).await?;
        match agent.project() {
            Some(project) => self.reset_project(&project).await,
            None => self.clear_profile(agent).await,
        }
    }

    pub(super) async fn clear_profile(&self, agent: &AgentName) -> Result<(), ToolError> {
        let profile = self.profile(agent).await?;
        profile.clear().await?;
        for thread in self.services.threads.list().iter().filter(|thread| thread.agent == *agent) {
            thread.actor().send(SignedOut).await??;
        }
        // A power cut must not sign it in again.
        Ok(self.services.records.store().sync().await?)
    }

    pub async fn export_profile(&self, agent: &AgentName) -> Result<StorageState, ToolError> {
        known(&self.services, agent).await?;
        self.profile(agent).await?.export().await
    }

    /// A person signed in to make that file, so pages may not lead the agent to its sites.
    pub async fn import_profile(&self, agent: &AgentName, state: StorageState) -> Result<(), ToolError> {
        let sites = state.sites();
        self.profile(agent).await?.import(state).await?;
        self.services.trust.change(&TrustScope::agent(agent), |trust| trust.signed_in.extend(sites)).await?;
        Ok(())
    }
}
