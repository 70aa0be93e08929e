//! One agent's cookies and storage, between its browser context and the store.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tabherd_config::{AgentName, ErrorCode, Origin, Scrubber, ToolError, Viewport};
use tabherd_providers::browser::state::{Cookie, Entry, OriginStorage};
use tabherd_providers::browser::{
    BrowserContext, Fault, LARGEST_DATABASES, Page, Request, Ruling, StorageChanges, Warden,
};
use tokio_util::sync::CancellationToken;

use super::{LeaseCell, Truster};
use crate::environment::{Environment, PlaceAgent, Placed, Start};
use crate::supervision::Handle;
use crate::{Services, sealed};

/// A tab does not wait longer for another tab's slow server.
const LONGEST_CARRY: Duration = Duration::from_secs(5);

/// A live context. Each live tab holds it, and it goes with the last of them.
pub struct Lease {
    placed: Placed,
    /// The origins whose stored data the context has not been given yet. Most are never visited again.
    unrestored: Mutex<BTreeSet<Origin>>,
    /// Held by the tab whose next document brings an origin's storage with it.
    carrying: Arc<tokio::sync::Mutex<()>>,
    /// The agent was signed out, and nothing from this context may be saved.
    void: CancellationToken,
}

impl Lease {
    /// A person's own context, which is neither saved nor restored.
    pub(crate) fn foreign(context: Arc<BrowserContext>) -> Self {
        Self {
            placed: Placed { context, seat: Arc::default() },
            unrestored: Mutex::default(),
            carrying: Arc::default(),
            void: CancellationToken::new(),
        }
    }

    pub fn context(&self) -> &Arc<BrowserContext> {
        &self.placed.context
    }

    pub fn awaits(&self, origin: &Origin) -> bool {
        self.unrestored.lock().contains(origin)
    }

    /// Restoring beside another tab's page could undo what that page has just written.
    pub async fn until_carried(&self) {
        drop(tokio::time::timeout(LONGEST_CARRY, self.carrying.lock()).await);
    }

    pub fn is_void(&self) -> bool {
        self.void.is_cancelled()
    }

    fn is_usable(&self) -> bool {
        !self.is_void() && !self.context().browser().has_exited()
    }
}

pub(super) struct Jar {
    pub agent: AgentName,
    pub services: Arc<Services>,
    environment: Handle<Environment>,
    lease: LeaseCell,
    /// What the store holds, so that a cookie that is set again to the same value costs no write.
    stored_cookies: Option<Vec<Cookie>>,
    too_large: BTreeSet<Origin>,
}

pub(super) const KEYS: &str = "profile/";

impl Jar {
    pub fn new(
        agent: AgentName,
        services: Arc<Services>,
        environment: Handle<Environment>,
        lease: LeaseCell,
    ) -> Self {
        Self { agent, services, environment, lease, stored_cookies: None, too_large: BTreeSet::new() }
    }

    fn key(&self, part: impl std::fmt::Display) -> String {
        format!("{KEYS}{}/{part}", self.agent)
    }

    pub fn live(&self) -> Option<Arc<Lease>> {
        self.lease.lock().upgrade().filter(|lease| lease.is_usable())
    }

    pub async fn cookies(&self) -> Result<Vec<Cookie>, ToolError> {
        let mut cookies: Vec<Cookie> =
            sealed::get(&self.services, &self.key("cookies")).await?.unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        cookies.retain(|cookie| cookie.expires < 0.0 || cookie.expires > now);
        Ok(cookies)
    }

    pub async fn store_cookies(&mut self, cookies: Vec<Cookie>) -> Result<(), ToolError> {
        if self.stored_cookies.as_ref() != Some(&cookies) {
            sealed::put(&self.services, &self.key("cookies"), &cookies).await?;
            self.stored_cookies = Some(cookies);
        }
        Ok(())
    }

    pub async fn origins(&self) -> Result<BTreeSet<Origin>, ToolError> {
        let names = sealed::names(&self.services, &self.key("")).await?;
        Ok(names.iter().filter_map(|name| Origin::of_address(name)).collect())
    }

    pub async fn storage(&self, origin: &Origin) -> Result<OriginStorage, ToolError> {
        Ok(sealed::get(&self.services, &self.key(origin)).await?.unwrap_or_default())
    }

    pub async fn store_storage(&self, origin: &Origin, storage: &OriginStorage) -> Result<(), ToolError> {
        match storage.is_empty() {
            true => Ok(self.services.records.store().delete(&self.key(origin)).await?),
            false => sealed::put(&self.services, &self.key(origin), storage).await,
        }
    }

    /// The next document of `origin` finds what the store has for it.
    pub fn restore_later(&self, origin: Origin) {
        if let Some(lease) = self.live() {
            lease.unrestored.lock().insert(origin);
        }
    }

    pub async fn lease(&mut self, start: Start) -> Result<Arc<Lease>, Fault> {
        if let Some(lease) = self.live() {
            return Ok(lease);
        }
        crate::cluster::host_project_browser(&self.services, &self.agent).await?;
        let placing = self.environment.send(PlaceAgent(start));
        let (cookies, origins) = (self.cookies().await?, self.origins().await?);
        let placed = placing.await.map_err(ToolError::from)??;
        placed.context.set_cookies(&cookies).await?;
        self.stored_cookies = Some(cookies);
        let lease = Arc::new(Lease {
            placed,
            unrestored: Mutex::new(origins),
            carrying: Arc::default(),
            void: CancellationToken::new(),
        });
        *self.lease.lock() = Arc::downgrade(&lease);
        Ok(lease)
    }

    pub async fn restore(
        &self,
        lease: &Lease,
        origin: &Origin,
        through: Option<&Page>,
        session: &[Entry],
    ) -> Result<(), Fault> {
        let storage =
            if lease.awaits(origin) { self.storage(origin).await? } else { OriginStorage::default() };
        match through {
            _ if storage.is_empty() && session.is_empty() => {}
            Some(page) => page.seed(origin, &storage, session).await?,
            None => {
                let helper = lease
                    .context()
                    .open(Arc::new(Sealed(self.services.scrubber.scoped([]))), Viewport::SMALL)
                    .await?;
                helper.seed(origin, &storage, session).await?;
                helper.flush_storage().await?;
            }
        }
        lease.unrestored.lock().remove(origin);
        Ok(())
    }

    /// False if there is more to restore than local storage, or another tab is at it.
    pub async fn carry(
        &self,
        lease: &Arc<Lease>,
        origin: Origin,
        page: &Page,
        ended: impl FnOnce() + Send + 'static,
    ) -> Result<bool, Fault> {
        let (true, Ok(carrying)) = (lease.awaits(&origin), lease.carrying.clone().try_lock_owned()) else {
            return Ok(false);
        };
        let storage = self.storage(&origin).await?;
        if !storage.databases.is_empty() {
            return Ok(false);
        }
        let (lease, restored) = (Arc::downgrade(lease), origin.clone());
        let alighted = move |arrived| {
            if let Some(lease) = lease.upgrade().filter(|_| arrived) {
                lease.unrestored.lock().remove(&restored);
            }
            ended();
            drop(carrying);
        };
        page.carry_storage(origin, &storage.local, alighted).await.map(|()| true)
    }

    pub async fn save(
        &mut self,
        lease: &Lease,
        mut changes: StorageChanges,
    ) -> Result<Vec<String>, ToolError> {
        let mut notes = Vec::new();
        if lease.is_void() {
            return Ok(notes);
        }
        let mut cookies_lost = false;
        if changes.cookies {
            match lease.context().cookies().await {
                Ok(cookies) => self.store_cookies(cookies).await?,
                Err(_) => cookies_lost = true,
            }
        }
        let origins: BTreeSet<Origin> =
            changes.local.keys().chain(changes.databases.keys()).cloned().collect();
        for origin in origins {
            let mut storage = self.storage(&origin).await?;
            let mut changed =
                changes.local.remove(&origin).is_some_and(|update| update.apply_to(&mut storage.local));
            if let Some(databases) = changes.databases.remove(&origin) {
                if databases.is_none() && self.too_large.insert(origin.clone()) {
                    let limit = LARGEST_DATABASES >> 20;
                    notes.push(format!("the IndexedDB of {origin} is over {limit} MiB, so a crash or parking would lose its changes"));
                }
                if let Some(databases) = databases.filter(|databases| *databases != storage.databases) {
                    (storage.databases, changed) = (databases, true);
                }
            }
            if changed {
                self.store_storage(&origin, &storage).await?;
            }
        }
        // Otherwise a reply could show a sign-in that the next call does not have.
        if cookies_lost {
            return Err(ErrorCode::OutcomeUnknown
                .because("the browser crashed before the page's new cookies were stored. Take a snapshot."));
        }
        Ok(notes)
    }

    pub async fn clear(&mut self) -> Result<(), ToolError> {
        if let Some(lease) = self.lease.lock().upgrade() {
            lease.void.cancel();
        }
        self.stored_cookies = None;
        sealed::delete_all(&self.services, &self.key("")).await?;
        self.services.trust.change(&Truster::agent(&self.agent), |trust| trust.signed_in.clear()).await?;
        Ok(())
    }
}

/// The warden of a page that exists only to write storage, and may request nothing.
struct Sealed(Scrubber);

impl Warden for Sealed {
    fn rule(&self, _: &Request) -> BoxFuture<'static, Ruling> {
        std::future::ready(Ruling::Block).boxed()
    }

    fn scrubber(&self) -> &Scrubber {
        &self.0
    }
}
