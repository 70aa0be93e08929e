//! A whole profile as one value, in the format of Playwright's storage-state files.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tabherd_config::{AgentName, Origin, ToolError, invalid};
use tabherd_providers::blocking;
use tabherd_providers::browser::state::{Cookie, MAX_LOCAL_STORAGE_UNITS, OriginStorage};
use tabherd_providers::browser::{Seed, StorageKey};

use super::state::ProfileState;
use super::store::KEYS;
use crate::sealed::Sealed;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StorageState {
    pub cookies: Vec<Cookie>,
    pub origins: Vec<OriginState>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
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
pub async fn stored_agents(sealed: &Sealed) -> Result<BTreeSet<AgentName>, ToolError> {
    let names = sealed.names(KEYS).await?;
    Ok(names.iter().filter_map(|name| name.split_once('/')?.0.parse().ok()).collect())
}

impl ProfileState {
    pub async fn export(&mut self) -> Result<StorageState, ToolError> {
        // What the store refuses is read from where it is staged.
        drop(self.catch_up().await);
        let mut state = StorageState { cookies: self.store.cookies().await?, origins: Vec::new() };
        state.cookies.iter_mut().for_each(Cookie::export);
        // The format has no place for what a frame keeps under another site.
        for key in self.store.origins().await?.into_iter().filter(|key| key.top_site.is_none()) {
            let storage = self.store.record(&key).await?.read(|storage| storage).await?;
            state.origins.push(OriginState { storage, origin: key.origin });
        }
        Ok(state)
    }

    pub async fn import(&mut self, mut state: StorageState) -> Result<(), ToolError> {
        state.cookies.iter_mut().for_each(Cookie::import);
        if let Some(at) = state.cookies.iter().position(|cookie| !cookie.is_well_formed()) {
            let rule = "needs a name and a value without semicolons or control characters, a host as its domain, a path that starts with /, a sameSite of Strict, Lax or None, and a site's address as any partitionKey";
            return Err(invalid(format!("cookies[{at}] {rule}")));
        }
        self.catch_up().await?;
        let live = self.live();
        let (mut records, mut seeds) = (Vec::new(), Vec::new());
        for (origin, new) in blocking(|| by_origin(state.origins)).await {
            // The context takes what it awaits from the store.
            let is_open = live.as_ref().is_some_and(|lease| !lease.awaits(&origin));
            let merge = move |storage: &mut OriginStorage| {
                let seed = is_open.then(|| Seed::new(&new, &[])).flatten();
                storage.merge(new);
                (seed, storage.local_units())
            };
            let (record, (seed, units)) = self.store.record(&origin).await?.change(merge).await?;
            if units > MAX_LOCAL_STORAGE_UNITS {
                return Err(invalid(format!(
                    "the local storage of {origin} would hold {units} characters, and a browser's quota is {MAX_LOCAL_STORAGE_UNITS}, so nothing was imported. Take its largest items out of the file."
                )));
            }
            records.push(record);
            seeds.extend(seed.map(|seed| (origin, seed)));
        }
        let mut cookies = self.store.cookies().await?;
        cookies.retain(|old| !state.cookies.iter().any(|new| new.replaces(old)));
        cookies.extend(state.cookies.iter().cloned());
        self.store.stage_cookies(cookies).await?;
        records.into_iter().for_each(|record| self.store.stage(record));
        let mut refused = None;
        // A browser that has just died gets it all from the store.
        if let Some(lease) = live {
            drop(lease.context().set_cookies(&state.cookies).await);
            let mut access = lease.context().storage_access();
            for (origin, seed) in seeds {
                let lost = access
                    .write(&origin, &seed)
                    .await
                    .map(|lost| lost.local + lost.resources.values().sum::<usize>());
                if lost != Ok(0) && !lease.has_crashed() {
                    refused = Some(origin);
                }
            }
        }
        self.store.flush().await?;
        refused.map_or(Ok(()), |origin| {
            Err(invalid(format!(
                "the agent's open browser did not take all the storage of {origin}; the rest was imported. Close its tabs, and import again."
            )))
        })
    }
}

/// A file may name an origin twice.
fn by_origin(states: Vec<OriginState>) -> BTreeMap<StorageKey, OriginStorage> {
    let mut merged = BTreeMap::<StorageKey, OriginStorage>::new();
    states.into_iter().for_each(|state| merged.entry(state.origin.into()).or_default().merge(state.storage));
    merged
}
