//! Watches the file, and publishes what it says.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tabherd_config::Scrubber;
use tabherd_providers::audit::Audit;
use tabherd_providers::blocking;
use tokio::sync::Notify;

use super::file::{self, FileError};
use super::{LiveSettings, SetSetting};
use crate::framework::Managed;

/// An editor's save is several steps. Reading after the last spares agents a moment of refusals.
const DEBOUNCE: Duration = Duration::from_millis(40);
/// For where the system has no watch to give. An edit must still take effect within a second.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct SettingsActor {
    live: Arc<LiveSettings>,
    scrubber: Scrubber,
    audit: Audit,
    touched: Arc<Notify>,
    /// The folders watched. A file is watched through its folder since saving often replaces it.
    watch: Option<(BTreeSet<PathBuf>, RecommendedWatcher)>,
}

impl SettingsActor {
    pub fn new(live: Arc<LiveSettings>, scrubber: Scrubber, audit: Audit) -> Self {
        Self { live, scrubber, audit, touched: Arc::default(), watch: None }
    }

    /// Runs `edit`, then reads the file and publishes it. Callers keep the mailbox shut meanwhile,
    /// so that an older read is never published after a newer one.
    fn refresh<F>(&self, edit: F) -> impl Future<Output = Result<(), FileError>> + use<F>
    where
        F: FnOnce(&Path) -> Result<(), FileError> + Send + 'static,
    {
        let (live, scrubber, audit) = (self.live.clone(), self.scrubber.clone(), self.audit.clone());
        async move {
            let path = live.path().to_owned();
            let (edited, read) = blocking(move || (edit(&path), file::read(&path))).await;
            if let Ok(settings) = &read {
                tabherd_providers::child::protect_secrets(settings, &scrubber);
                audit.configure(settings);
            }
            live.publish(read);
            edited
        }
    }

    fn reload(&mut self, ctx: &mut Context<Self>) {
        self.update_watch();
        ctx.wait(self.refresh(|_| Ok(())).into_actor(self).map(|_, _, _| ()));
        let (touched, watching) = (self.touched.clone(), self.watch.is_some());
        let next_change = async move {
            if watching {
                touched.notified().await;
            }
            tokio::time::sleep(if watching { DEBOUNCE } else { POLL_INTERVAL }).await;
        };
        ctx.spawn(next_change.into_actor(self).map(|(), actor, ctx| actor.reload(ctx)));
    }

    fn update_watch(&mut self) {
        let path = self.live.path();
        let names = [Some(path.to_owned()), path.canonicalize().ok()];
        let folders: BTreeSet<PathBuf> =
            names.iter().flatten().filter_map(|name| name.parent().map(Path::to_owned)).collect();
        if self.watch.as_ref().is_some_and(|(watched, _)| *watched == folders) {
            return;
        }
        let touched = self.touched.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Our own reads are events too.
            if !event.is_ok_and(|event| event.kind.is_access()) {
                touched.notify_one();
            }
        });
        let watching = watcher.and_then(|mut watcher| {
            folders.iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))?;
            Ok((folders, watcher))
        });
        self.watch = watching.inspect_err(|error| tracing::debug!(%error, "polling the settings file")).ok();
    }
}

impl Actor for SettingsActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.reload(ctx);
    }
}

impl Managed for SettingsActor {
    const KIND: &'static str = "settings";
}

impl Handler<SetSetting> for SettingsActor {
    type Result = AtomicResponse<Self, Result<(), FileError>>;

    fn handle(&mut self, SetSetting { key, value }: SetSetting, _: &mut Context<Self>) -> Self::Result {
        let changed = self.refresh(move |path| file::set(path, &key, &value));
        AtomicResponse::new(Box::pin(changed.into_actor(self)))
    }
}
