//! What the operator does with profiles.

use std::sync::Arc;

use tabherd_config::{AgentName, ErrorCode, ToolError};

use super::ActorSystem;
use crate::Services;
use crate::profile::{FindProfile, ProfileRef, StorageState, stored_agents};
use crate::thread::SignedOut;
use crate::trust::TrustScope;

async fn known(services: &Services, agent: &AgentName) -> Result<(), ToolError> {
    let in_use = services.all_threads().list().iter().any(|thread| thread.agent == *agent);
    if in_use
        || services.trust.scopes().contains(&TrustScope::agent(agent))
        || stored_agents(&services.sealed).await?.contains(agent)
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
            self.services.thread_actors.get(thread.id).send(SignedOut).await??;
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
