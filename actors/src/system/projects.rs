//! What the operator does with a project's browser. It is the profile of an agent that no token can
//! be made for, so a person opens its tabs as they would any agent's.

use tabherd_config::{AgentName, ProjectName, ToolError};

use super::ActorSystem;
use crate::thread::EndSharing;
use crate::trust::{Sharing, TrustScope};

impl ActorSystem {
    /// Returns once no thread has a tab on a site that is no longer shared.
    pub async fn share(
        &self,
        project: &ProjectName,
        change: impl FnOnce(&mut Sharing),
    ) -> Result<(), ToolError> {
        let owner = TrustScope::agent(&AgentName::of_project(project));
        self.services.trust.change(&owner, |trust| change(&mut trust.sharing)).await?;
        self.end_sharing(project, || EndSharing::Unshared).await
    }

    /// Signs the project's browser out of everything. What is shared stays so.
    pub async fn reset_project(&self, project: &ProjectName) -> Result<(), ToolError> {
        self.end_sharing(project, || EndSharing::All).await?;
        self.clear_profile(&AgentName::of_project(project)).await
    }

    async fn end_sharing(&self, project: &ProjectName, which: fn() -> EndSharing) -> Result<(), ToolError> {
        for thread in self.services.threads.list().iter().filter(|thread| thread.grants.project == *project) {
            self.services.thread_actors.get(thread.id).send(which()).await.unwrap_or(Ok(()))?;
        }
        Ok(())
    }
}
