//! What the operator does with profiles.

use std::sync::Arc;

use futures::future::join_all;
use tabherd_config::{AgentName, ErrorCode, ToolError, invalid};

use super::{ActorSystem, unless_ended};
use crate::profile::{FindProfile, ProfileRef, StorageState, stored_agents};
use crate::thread::SignedOut;
use crate::trust::{Trust, TrustScope};
use crate::{Services, run};

async fn known(services: &Services, agent: &AgentName) -> Result<(), ToolError> {
    let in_use = services.all_threads().list().iter().any(|thread| thread.agent == *agent);
    if in_use
        || services.trust.scopes().contains(&TrustScope::agent(agent))
        || stored_agents(&services.sealed).await?.contains(agent)
    {
        return Ok(());
    }
    Err(ErrorCode::NotFound
        .because(format!("there is no agent {agent}"))
        .hint("; `tabherd agents list` shows them"))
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

    /// Ends the agent's threads, and erases its sign-ins, its trust and its use of saved logins. A login that
    /// was its alone goes too, since a later agent of that name would get it.
    pub async fn delete_agent(&self, agent: &AgentName) -> Result<(), ToolError> {
        let (vault, threads) = (&self.services.vault, self.services.all_threads().list());
        if let Some(project) = agent.project() {
            return Err(invalid(format!(
                "{agent} is the browser of the project {project}, which can only be signed out"
            )));
        }
        if let Some(schedule) =
            threads.iter().filter(|it| it.agent == *agent).find_map(|it| it.schedule.as_ref())
        {
            let name = &schedule.name;
            let refusal = ErrorCode::NotAllowed.because(format!("the schedule {name} runs as {agent}"));
            return Err(refusal.hint(&format!("; `tabherd schedules remove {name}` comes first")));
        }
        let logins: Vec<_> =
            vault.list().await?.into_iter().filter(|login| login.agents.contains(agent)).collect();
        if logins.is_empty() {
            known(&self.services, agent).await?;
        }
        let ending = threads.iter().filter(|thread| thread.agent == *agent).map(async |thread| {
            let actor = self.services.thread_actors.get(thread.id);
            self.revoke(thread.id).await?;
            // Its tabs would write to the profile again.
            actor.ended().await;
            Ok(())
        });
        unless_ended(join_all(ending).await)
            .map_err(|error| ToolError::for_the_operator(error.to_string()))?;
        for mut login in logins {
            login.agents.remove(agent);
            if login.agents.is_empty() {
                vault.remove(&login.site, Some(&login.username)).await?;
            } else {
                let password = vault.reveal(&login.site, &login.username).await?;
                vault.add(login, password, None, true).await?;
            }
        }
        self.services.trust.change(&TrustScope::agent(agent), |trust| *trust = Trust::default()).await?;
        self.clear_profile(agent).await
    }

    pub(super) async fn clear_profile(&self, agent: &AgentName) -> Result<(), ToolError> {
        let profile = self.profile(agent).await?;
        profile.clear().await?;
        for thread in self.services.threads.list().iter().filter(|thread| thread.agent == *agent) {
            self.services.thread_actors.get(thread.id).send(SignedOut).await??;
            run::forget_histories(&self.services.runs, thread.id).await;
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
