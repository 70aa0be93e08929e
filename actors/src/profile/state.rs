//! Gives an agent a browser context, and puts its cookies and storage back into it.

use std::sync::{Arc, Weak};

use tabherd_config::{AgentName, ToolError};
use tabherd_providers::browser::state::{Entry, OriginStorage, StorageKind};
use tabherd_providers::browser::{Page, PageError, Seed, StorageKey, Unrestored};

use super::ProfileRef;
use super::autosave::autosave;
use super::checkpoint::{Urgency, save, stage_reported};
use super::lease::{ContextLease, LiveContext};
use super::store::ProfileStore;
use crate::environment::{PlaceAgent, Start};
use crate::infra::Infra;
use crate::trust::TrustScope;

/// The context in use. It is kept outside the actor, so that a restart does not give the agent two.
pub(crate) type LeaseCell = Arc<parking_lot::Mutex<Weak<ContextLease>>>;

pub(super) struct ProfileState {
    agent: AgentName,
    pub store: ProfileStore,
    infra: Arc<Infra>,
    lease: LeaseCell,
    /// The last context, until it has had its last save.
    current: Option<Arc<LiveContext>>,
}

impl ProfileState {
    pub fn new(agent: AgentName, infra: Arc<Infra>, lease: LeaseCell) -> Self {
        let current = lease.lock().upgrade().map(|lease| lease.0.clone());
        Self { store: ProfileStore::new(&agent, infra.sealed.clone()), agent, infra, lease, current }
    }

    pub fn live(&self) -> Option<Arc<ContextLease>> {
        self.lease.lock().upgrade().filter(|lease| lease.is_usable())
    }

    pub async fn lease(
        &mut self,
        profile: Arc<ProfileRef>,
        start: Start,
    ) -> Result<Arc<ContextLease>, PageError> {
        if let Some(lease) = self.live() {
            return Ok(lease);
        }
        // What the store refuses stays staged, and is restored from there.
        drop(self.catch_up().await);
        self.infra.node.host_project_browser(&self.agent).await?;
        let placing = profile.environment.send(PlaceAgent(start));
        let (cookies, origins) = (self.store.cookies().await?, self.store.origins().await?);
        let placed = placing.await.map_err(ToolError::from)??;
        placed.context.set_cookies(&cookies).await?;
        let live = Arc::new(LiveContext::new(placed, origins));
        self.current = Some(live.clone());
        tokio::spawn(autosave(profile, live.clone()));
        let lease = Arc::new(ContextLease(live));
        *self.lease.lock() = Arc::downgrade(&lease);
        Ok(lease)
    }

    /// Stores all that the last context has changed, whether it is in use, has been left or has crashed.
    pub async fn catch_up(&mut self) -> Result<(), ToolError> {
        match (self.live(), self.current.clone()) {
            (Some(lease), _) => save(&mut self.store, &lease, Urgency::Now).await,
            (None, Some(last)) => self.retire(&last).await,
            (None, None) => self.store.flush().await,
        }
    }

    /// Saves a context for the last time. No page is left to change it while it is read.
    pub async fn retire(&mut self, live: &Arc<LiveContext>) -> Result<(), ToolError> {
        if self.current.take_if(|current| Arc::ptr_eq(current, live)).is_some() {
            drop(save(&mut self.store, live, Urgency::Now).await);
        }
        self.store.flush().await
    }

    /// What `key` is to be given: `session`, and what the store has if the context still awaits that.
    /// The agent is told of what the store lacks.
    async fn seed(
        &mut self,
        lease: &ContextLease,
        key: &StorageKey,
        session: Arc<Vec<Entry>>,
    ) -> Result<Option<Seed>, ToolError> {
        if lease.awaits(key) {
            // A response may have cleared it meanwhile.
            if lease.changes().origins().contains(key) {
                lease.unstored.store(true, std::sync::atomic::Ordering::Relaxed);
                stage_reported(&mut self.store, lease, key).await?;
            }
            let session = session.clone();
            let read = move |mut storage: OriginStorage| {
                (Seed::new(&storage, &session), Unrestored::missing_from(&mut storage), storage.missing.files)
            };
            match self.store.record(key).await?.read(read).await {
                Ok((seed, missing, unsaved_files)) => {
                    note_loss(lease, key, missing, OUTDATED);
                    let files = Unrestored::of_kind(StorageKind::File, unsaved_files);
                    note_loss(lease, key, files, "an earlier version of Tabherd saved no files");
                    return Ok(seed);
                }
                Err(error) => note_failure(lease, key, &error.into()),
            }
        }
        Ok(tabherd_providers::blocking(move || Seed::new(&OriginStorage::default(), &session)).await)
    }

    /// What the browser does not take is left out with a note, so that the site still opens.
    pub async fn restore(
        &mut self,
        lease: &ContextLease,
        key: &StorageKey,
        through: Option<&Page>,
        session: Arc<Vec<Entry>>,
    ) -> Result<(), PageError> {
        let written = match (self.seed(lease, key, session).await, through) {
            (Ok(None), _) => Ok(Unrestored::default()),
            (Ok(Some(seed)), Some(page)) => page.seed(key, &seed).await,
            (Ok(Some(seed)), None) => lease.context().storage_access().write(key, &seed).await,
            (Err(error), _) => Err(error.into()),
        };
        match written {
            Ok(mut lost) => {
                let kind = StorageKind::ServiceWorker;
                let workers = Unrestored::of_kind(kind, lost.resources.remove(&kind).unwrap_or(0));
                note_loss(lease, key, workers, "its script could not be fetched and installed again");
                let unsaved = Unrestored { values: lost.values, ..Unrestored::default() };
                note_loss(lease, key, Unrestored { values: 0, ..lost }, "the browser did not take it");
                note_loss(
                    lease,
                    key,
                    unsaved,
                    "a CryptoKey that cannot be exported, or the like, cannot be saved",
                );
            }
            // The tab opens its page again, and tries again.
            Err(error @ PageError::Lost(_)) if through.is_some() || lease.has_crashed() => return Err(error),
            Err(error) => note_failure(lease, key, &error),
        }
        // Only now, and also after a failure: once a document has run, the stored copy is older than its storage.
        if lease.unrestored.lock().remove(key) {
            // The browser has reported these very writes.
            drop(lease.changes().take(key));
        }
        Ok(())
    }

    /// False if there is more to restore than a little local storage, or another tab is at it.
    pub async fn seed_next_document(
        &mut self,
        lease: &Arc<ContextLease>,
        key: StorageKey,
        page: &Page,
        ended: impl FnOnce() + Send + 'static,
    ) -> Result<bool, PageError> {
        let (true, Ok(seeding)) = (lease.awaits(&key), lease.seeding.clone().try_lock_owned()) else {
            return Ok(false);
        };
        let Some(seed) = self.seed(lease, &key, Arc::default()).await?.filter(Seed::is_small) else {
            return Ok(false);
        };
        let (lease, restored) = (Arc::downgrade(lease), key.clone());
        let on_arrival = move |arrived| {
            if let Some(lease) = lease.upgrade().filter(|_| arrived) {
                lease.unrestored.lock().remove(&restored);
            }
            ended();
            drop(seeding);
        };
        page.seed_next_document(key.origin, &seed, on_arrival).await.map(|()| true)
    }

    pub async fn clear(&mut self) -> Result<(), ToolError> {
        self.current.take().iter().for_each(|live| live.void.cancel());
        if let Some(lease) = self.lease.lock().upgrade() {
            lease.void.cancel();
        }
        self.store.clear().await?;
        let scope = TrustScope::agent(&self.agent);
        self.infra.trust.change(&scope, |trust| trust.signed_in.clear()).await?;
        Ok(())
    }
}

/// Why something is missing from a stored copy.
pub(crate) const OUTDATED: &str =
    "it was too large or could not be read, or had changed since it was last saved";

/// Words what did not come back, if anything.
pub(crate) fn describe_loss(key: &StorageKey, lost: Unrestored, why: &str) -> Option<String> {
    let resources = lost.resources.into_iter().map(|(kind, count)| (count, kind.noun()));
    let others = [
        (lost.values, "IndexedDB value"),
        (lost.local, "local storage item"),
        (lost.session, "session storage item"),
    ];
    let counted = resources.chain(others).filter(|(count, _)| *count > 0);
    let parts: Vec<_> =
        counted.map(|(count, kind)| format!("{count} {kind}{}", if count == 1 { "" } else { "s" })).collect();
    (!parts.is_empty()).then(|| {
        format!(
            "{} of {key} did not come back ({why}); check that you are still signed in",
            parts.join(" and ")
        )
    })
}

fn note_loss(lease: &ContextLease, key: &StorageKey, lost: Unrestored, why: &str) {
    describe_loss(key, lost, why).into_iter().for_each(|note| lease.note(key, note));
}

fn note_failure(lease: &ContextLease, key: &StorageKey, error: &PageError) {
    tracing::warn!(%key, ?error, "stored data could not be restored");
    lease.note(key, format!("the storage of {key} could not be put back"));
}
