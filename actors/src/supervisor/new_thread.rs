//! Checks a request for a thread, and works out what is fixed about it.

use std::time::SystemTime;

use tabherd_config::{AgentName, Capability, SitePattern, ThreadId, ToolError};
use tabherd_protocol::api::threads::NewThread;

use super::{CreateThread, Placed};
use crate::caller::{ThreadError, ThreadInfo};
use crate::run::NewChild;
use crate::settings::LiveSettings;
use crate::thread::Deps;

pub(crate) fn check_new_thread(new: &NewThread, settings: &LiveSettings) -> Result<(), String> {
    let grants = &new.grants;
    grants.check_allowances()?;
    grants.test_sites.iter().try_for_each(SitePattern::check_test_site).map_err(|it| it.to_string())?;
    if let Some(folder) = grants.folders.iter().find(|folder| !folder.is_absolute()) {
        return Err(format!("the folder {folder:?} is not an absolute path"));
    }
    if new.agent.is_some() && new.agent == grants.profile_from {
        return Err("--profile-from names the agent itself; leave it out to use that profile".to_owned());
    }
    if new.borrows_logins && new.holder.is_none() {
        return Err("a token cannot borrow saved logins; name its agent in `tabherd logins add`".to_owned());
    }
    if new.project_key && grants.ask_in_client {
        return Err("a project key cannot have --ask-in-client, with which its tokens would answer their own approvals".to_owned());
    }
    if new.project_key && grants.allow_times.is_some() {
        return Err(
            "a project key cannot have --allow-times, since each token that it makes would count anew"
                .to_owned(),
        );
    }
    let workspace = grants.can.iter().copied().find(|&capability| Capability::is_workspace(capability));
    let (Some(capability), None) = (workspace, new.holder) else { return Ok(()) };
    let settings = settings.in_force();
    match settings.broken {
        Some(cause) => {
            Err(format!("`{capability}` cannot be granted while the settings are broken ({cause})"))
        }
        None if settings.values.tokens.allow_workspace => Ok(()),
        None => Err(format!(
            "a token gets `{capability}` only after `tabherd settings set tokens.allow_workspace true`"
        )),
    }
}

impl CreateThread {
    pub(super) async fn into_info(self, deps: &Deps) -> Result<ThreadInfo, ThreadError> {
        let Self { new, placed } = self;
        if placed.is_none() {
            check_new_thread(&new, &deps.settings).map_err(ThreadError::Refused)?;
        }
        let (placed_as, asked_at) = placed.map(|Placed { agent, asked_at }| (agent, asked_at)).unzip();
        let created = SystemTime::now();
        let too_far = || ThreadError::Refused("the expiry is too far away".to_owned());
        let expires = new.expires_in.map(|lasts| created.checked_add(lasts).ok_or_else(too_far));
        Ok(ThreadInfo {
            expires: expires.transpose()?,
            id: ThreadId(deps.thread_ids.next().await?),
            throwaway: new.agent.is_none(),
            agent: new.agent.or(placed_as).unwrap_or_else(|| AgentName::generated(rand::random())),
            logins_of: new.grants.profile_from.clone().filter(|_| new.borrows_logins),
            grants: new.grants,
            created,
            holder: new.holder,
            held_at: new.holder.and(asked_at),
            parent: None,
            run: None,
            fences: new.fence.into_iter().collect(),
            project_key: new.project_key,
            issuer: new.issuer,
            spends_from: new.spends_from,
            schedule: new.schedule,
        })
    }
}

/// A child has its parent's agent and expiry, and no process holds it.
pub(super) async fn child_info(child: NewChild, deps: &Deps) -> Result<ThreadInfo, ToolError> {
    let NewChild { parent, run, grants, fences, tabs } = child;
    let (id, created) = (ThreadId(deps.thread_ids.next().await?), SystemTime::now());
    for (tab, checkpoint) in tabs {
        checkpoint.pass_to(deps, id, tab).await?;
    }
    let inherited = ThreadInfo {
        holder: None,
        held_at: None,
        project_key: false,
        issuer: None,
        schedule: None,
        ..ThreadInfo::clone(&parent)
    };
    Ok(ThreadInfo { id, created, parent: Some(parent.id), run: Some(run), grants, fences, ..inherited })
}
