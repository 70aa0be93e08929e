//! The sites and requests that people have approved, for each agent. Read on every request, so all of it is in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use tabherd_config::{AgentName, Origin, ProjectName, Resolved, SitePattern, ThreadId};
use tabherd_providers::store::{Record, Records, StoreError};

use crate::caller::ThreadInfo;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trust {
    pub sites: BTreeSet<Origin>,
    /// The shapes of the requests that a person has vouched for.
    #[serde(deserialize_with = "shapes")]
    pub reads_only: BTreeSet<String>,
    /// Where a person or a saved login signed the profile in.
    pub signed_in: BTreeSet<Origin>,
    /// Of a project's browser only.
    pub sharing: Sharing,
}

/// Leaves out the entries of format 1, which are bare addresses and vouched for a whole script.
fn shapes<'de, D: Deserializer<'de>>(stored: D) -> Result<BTreeSet<String>, D::Error> {
    let mut entries = BTreeSet::<String>::deserialize(stored)?;
    entries.retain(|entry| !entry.starts_with("http"));
    Ok(entries)
}

/// What a project's agents may reach of its browser.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sharing {
    pub origins: BTreeSet<Origin>,
    /// Every site on this machine.
    pub local: bool,
}

impl Sharing {
    pub fn covers(&self, origin: &Origin) -> bool {
        self.origins.contains(origin) || self.local && origin.is_loopback()
    }
}

impl Trust {
    /// Makes the change that took `before` to `after`, and keeps what another node did meanwhile.
    fn merge(mut self, before: &Self, after: &Self) -> Self {
        fn merge<T: Ord + Clone>(set: &mut BTreeSet<T>, before: &BTreeSet<T>, after: &BTreeSet<T>) {
            set.retain(|item| after.contains(item) || !before.contains(item));
            set.extend(after.difference(before).cloned());
        }
        merge(&mut self.sites, &before.sites, &after.sites);
        merge(&mut self.reads_only, &before.reads_only, &after.reads_only);
        merge(&mut self.signed_in, &before.signed_in, &after.signed_in);
        if before.sharing != after.sharing {
            self.sharing = after.sharing.clone();
        }
        self
    }
}

impl Record for Trust {
    const KIND: &'static str = "trust";
}

/// Whose trust it is: an agent's name, or `project:NAME` for the threads that have none of their own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TrustScope(String);

impl TrustScope {
    pub fn agent(agent: &AgentName) -> Self {
        Self(agent.to_string())
    }

    pub fn project(project: &ProjectName) -> Self {
        Self(format!("project:{project}"))
    }

    /// The scope that keeps a thread's approvals.
    pub fn of(thread: &ThreadInfo) -> Self {
        if thread.fences.is_empty() { Self::inherited(thread) } else { Self::child(thread.id) }
    }

    /// A child that is fenced in has approvals of its own, which end with it.
    fn child(thread: ThreadId) -> Self {
        Self(format!("child:{thread}"))
    }

    /// The scope whose approvals count for a thread inside its fences.
    pub fn inherited(thread: &ThreadInfo) -> Self {
        if thread.throwaway { Self::project(&thread.grants.project) } else { Self::agent(&thread.agent) }
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for TrustScope {
    type Err = tabherd_config::InvalidValue;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.split_once(':') {
            Some(("project", project)) => Ok(Self::project(&project.parse()?)),
            Some(("child", thread)) => Ok(Self::child(thread.parse()?)),
            _ => Ok(Self::agent(&name.parse()?)),
        }
    }
}

pub struct TrustTable {
    records: Records,
    known: Mutex<BTreeMap<TrustScope, Arc<Trust>>>,
    writing: tokio::sync::Mutex<()>,
    /// Other nodes write too, and every change comes by [`Self::follow`].
    is_replicated: bool,
}

impl TrustTable {
    pub(crate) fn new(records: Records, is_replicated: bool) -> Self {
        Self { records, known: Mutex::default(), writing: Default::default(), is_replicated }
    }

    pub(crate) fn follow(&self, name: &str, trust: Option<Trust>) {
        let (scope, mut known) = (TrustScope(name.to_owned()), self.known.lock());
        match trust {
            Some(trust) => known.insert(scope, Arc::new(trust)),
            None => known.remove(&scope),
        };
    }

    pub(crate) async fn load(&self) -> Result<(), StoreError> {
        let stored = self.records.list::<Trust>("").await?;
        *self.known.lock() =
            stored.into_iter().map(|(name, trust)| (TrustScope(name), Arc::new(trust))).collect();
        Ok(())
    }

    pub fn get(&self, scope: &TrustScope) -> Arc<Trust> {
        self.known.lock().get(scope).cloned().unwrap_or_default()
    }

    pub fn sharing(&self, project: &ProjectName) -> Sharing {
        self.get(&TrustScope::agent(&AgentName::of_project(project))).sharing.clone()
    }

    /// Whether `thread` may reach a site that its project's browser shares.
    pub(crate) fn shares_with(&self, thread: &ThreadInfo, origin: &Origin) -> bool {
        let inside =
            |fence: &Vec<SitePattern>| fence.iter().any(|site| site.matches(origin, Resolved::Public));
        self.sharing(&thread.grants.project).covers(origin) && thread.fences.iter().all(inside)
    }

    pub fn scopes(&self) -> Vec<TrustScope> {
        self.known.lock().keys().cloned().collect()
    }

    /// The change counts once it is stored. Says whether it changed anything.
    pub async fn change(
        &self,
        scope: &TrustScope,
        change: impl FnOnce(&mut Trust),
    ) -> Result<bool, StoreError> {
        let _writing = self.writing.lock().await;
        let before = self.get(scope);
        let mut trust = Trust::clone(&before);
        change(&mut trust);
        if trust == *before {
            return Ok(false);
        }
        if self.is_replicated {
            let merged = |stored: Option<Trust>| {
                Some(stored.unwrap_or_default().merge(&before, &trust)).filter(|it| *it != Trust::default())
            };
            self.records.update(scope.name(), merged).await?;
        } else if trust == Trust::default() {
            self.records.delete::<Trust>(scope.name()).await?;
            self.known.lock().remove(scope);
        } else {
            self.records.put(scope.name(), &trust).await?;
            self.known.lock().insert(scope.clone(), Arc::new(trust));
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_vouched_for_a_whole_script_is_dropped() {
        let stored = r#"{"sites": ["https://a.example"], "reads_only": ["https://a.example/index.php", "POST https://a.example/rpc (q)"]}"#;
        let trust: Trust = serde_json::from_str(stored).unwrap();
        assert_eq!(trust.sites.len(), 1);
        assert_eq!(Vec::from_iter(trust.reads_only), ["POST https://a.example/rpc (q)"]);
    }
}
