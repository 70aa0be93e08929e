//! Checks a request for a thread, and stores its record.

use std::time::SystemTime;

use tabherd_config::{AgentName, Capability, ThreadId};
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::store::Sequence;

use super::{CreateThread, Placed};
use crate::caller::{ThreadError, ThreadInfo, ThreadRecord, TokenHash};
use crate::infra::Infra;
use crate::settings::LiveSettings;

pub(crate) fn check_new_thread(new: &NewThread, settings: &LiveSettings) -> Result<(), String> {
    let grants = &new.grants;
    grants.check_allowances()?;
    grants
        .test_sites
        .iter()
        .try_for_each(|site| site.check_test_site())
        .map_err(|error| error.to_string())?;
    if let Some(folder) = grants.folders.iter().find(|folder| !folder.is_absolute()) {
        return Err(format!("the folder {folder:?} is not an absolute path"));
    }
    if new.agent.is_some() && new.agent == grants.profile_from {
        return Err("--profile-from names the agent itself; leave it out to use that profile".to_owned());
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
    pub(super) async fn store(
        self,
        infra: &Infra,
        ids: &Sequence,
        token: TokenHash,
    ) -> Result<ThreadRecord, ThreadError> {
        let Self { new, placed } = self;
        let (placed_as, asked_at) = match placed {
            Some(Placed { agent, asked_at }) => (Some(agent), Some(asked_at)),
            None => check_new_thread(&new, &infra.settings)
                .map(|()| (None, None))
                .map_err(ThreadError::Refused)?,
        };
        let created = SystemTime::now();
        let too_far = || ThreadError::Refused("the expiry is too far away".to_owned());
        let info = ThreadInfo {
            expires: new
                .expires_in
                .map(|lasts| created.checked_add(lasts).ok_or_else(too_far))
                .transpose()?,
            id: ThreadId(ids.next().await?),
            throwaway: new.agent.is_none(),
            agent: new.agent.or(placed_as).unwrap_or_else(|| AgentName::generated(rand::random())),
            grants: new.grants,
            created,
            holder: new.holder,
            held_at: new.holder.and(asked_at),
            parent: None,
            run: None,
            fences: Vec::new(),
        };
        let record = ThreadRecord { info, token: Some(token), stopped: false };
        infra.records.put(record.info.id, &record).await?;
        Ok(record)
    }
}
