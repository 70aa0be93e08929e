//! A whole profile as one value, in the format of Playwright's storage-state files.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, ErrorCode, Origin, ToolError};
use tabherd_providers::browser::state::{Cookie, OriginStorage};

use super::jar::{Jar, KEYS};
use crate::{Services, sealed};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StorageState {
    pub cookies: Vec<Cookie>,
    pub origins: Vec<OriginState>,
}

#[derive(Serialize, Deserialize)]
pub struct OriginState {
    origin: Origin,
    #[serde(flatten)]
    storage: OriginStorage,
}

impl StorageState {
    /// The sites that it may be signed in to.
    pub fn sites(&self) -> BTreeSet<Origin> {
        let by_cookie =
            self.cookies.iter().map(|cookie| format!("https://{}", cookie.domain.trim_start_matches('.')));
        let by_cookie = by_cookie.filter_map(|address| Origin::of_address(&address));
        by_cookie.chain(self.origins.iter().map(|state| state.origin.clone())).collect()
    }
}

/// The agents that have anything stored.
pub async fn stored_agents(services: &Services) -> Result<BTreeSet<AgentName>, ToolError> {
    let names = sealed::names(services, KEYS).await?;
    Ok(names.iter().filter_map(|name| name.split_once('/')?.0.parse().ok()).collect())
}

impl Jar {
    pub async fn export(&self) -> Result<StorageState, ToolError> {
        let mut state = StorageState { cookies: self.cookies().await?, origins: Vec::new() };
        for cookie in &mut state.cookies {
            // Playwright requires it, and this is what a cookie without one gets.
            cookie.same_site.get_or_insert_with(|| "Lax".to_owned());
        }
        for origin in self.origins().await? {
            state.origins.push(OriginState { storage: self.storage(&origin).await?, origin });
        }
        Ok(state)
    }

    pub async fn import(&mut self, state: StorageState) -> Result<(), ToolError> {
        if let Some(at) = state.cookies.iter().position(|cookie| !cookie.is_well_formed()) {
            let rule = "needs a name and a value without semicolons or control characters, a host as its domain, a path that starts with /, and a sameSite of Strict, Lax or None";
            return Err(ErrorCode::InvalidArgument.because(format!("cookies[{at}] {rule}")));
        }
        let mut cookies = self.cookies().await?;
        cookies.retain(|old| !state.cookies.iter().any(|new| new.replaces(old)));
        cookies.extend(state.cookies.iter().cloned());
        if let Some(lease) = self.live() {
            // A browser that has just died gets them from the store.
            drop(lease.context().set_cookies(&state.cookies).await);
        }
        self.store_cookies(cookies).await?;
        for OriginState { origin, storage: new } in state.origins {
            let mut storage = self.storage(&origin).await?;
            storage.local.retain(|old| !new.local.iter().any(|entry| entry.name == old.name));
            storage.local.extend(new.local);
            storage
                .databases
                .retain(|old| !new.databases.iter().any(|database| database["name"] == old["name"]));
            storage.databases.extend(new.databases);
            self.store_storage(&origin, &storage).await?;
            self.restore_later(origin);
        }
        Ok(())
    }
}
