//! Reads an origin's storage through a document, and puts stored things back.

use std::collections::BTreeSet;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::dom_storage;
use chromiumoxide_cdp::cdp::browser_protocol::network::SetBypassServiceWorkerParams;
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, RemoveScriptToEvaluateOnNewDocumentParams,
    ResetNavigationHistoryParams, ScriptIdentifier,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tabherd_config::{ErrorCode, Origin};
use tokio::time::Instant;
use url::Url;

use super::events::frames_with_storage;
use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::page::script_calls::script_failure;
use crate::browser::page::{Page, Point, Shared, State};
use crate::browser::script::{WORLD, storage_call};
use crate::browser::state::StorageKind;
use crate::browser::{Extent, PageError, PageResult, Seed, StorageKey, StorageSnapshot, Unrestored};

pub(crate) const SEED_PATH: &str = "/.tabherd-restore";
/// The other site, inside whose frame a nested frame's storage is reached. It is a secure context that may embed plain http.
const FOREIGN_SITE: &str = "http://tabherd.localhost";
/// How long reading storage may take. A page can hold up a database for ever without having hung.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a reading waits for a throttled page, before the page is let run to answer in time.
const READ_PATIENCE: Duration = Duration::from_secs(3);
/// How long putting an origin's storage back may take. Only our own script runs meanwhile.
const SEED_TIMEOUT: Duration = Duration::from_secs(45);
/// A brief reading leaves out values that are longer.
const MAX_BRIEF_VALUE: usize = 16 << 10;

/// Local storage that the tab's next document is to write, if it is of `origin`.
pub struct StorageSeed {
    origin: Origin,
    script: ScriptIdentifier,
    on_done: Box<dyn FnOnce(bool) + Send>,
}

impl Shared {
    /// Ends the pending seed. `origin` is that of the document that has arrived, if one has.
    pub(crate) fn finish_seed(&self, origin: Option<&str>) {
        let Some(seed) = self.state().network.seed.take() else { return };
        self.session.post(RemoveScriptToEvaluateOnNewDocumentParams::new(seed.script));
        (seed.on_done)(origin == Some(&seed.origin.to_string()));
    }

    /// Runs a script in the isolated world. Neither it nor its result is parsed here, as both may be large.
    pub(super) async fn evaluate_raw(
        &self,
        document: DocumentId,
        script: &RawValue,
    ) -> PageResult<Box<RawValue>> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Evaluate<'a> {
            expression: &'a RawValue,
            unique_context_id: String,
            await_promise: bool,
            return_by_value: bool,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Evaluated {
            result: Returned,
            exception_details: Option<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct Returned {
            value: Option<Box<RawValue>>,
        }
        let (session, world) = self.world_of(document)?;
        let unique_context_id = world.unique_id;
        let evaluate =
            Evaluate { expression: script, unique_context_id, await_promise: true, return_by_value: true };
        let answer: Box<RawValue> = session.send_named("Runtime.evaluate", &evaluate).await?;
        match crate::blocking(move || serde_json::from_str(answer.get())).await.map_err(script_failure)? {
            Evaluated { result: Returned { value: Some(value) }, exception_details: None } => Ok(value),
            _ => Err(script_failure("its storage cannot be used")),
        }
    }

    /// Reads the items of `area` and the resources of those `kinds` at `key`. Fails with [`PageError::DocumentGone`] if
    /// no frame shows it, and with [`PageError::Waiting`] while the page cannot answer.
    pub(in crate::browser) async fn read_storage(
        &self,
        key: &StorageKey,
        area: Option<&str>,
        kinds: &BTreeSet<StorageKind>,
        extent: Extent,
    ) -> PageResult<StorageSnapshot> {
        let document = {
            let state = self.state();
            let mut frames = frames_with_storage(&state).filter(|(of, _)| of == key);
            frames.find_map(|(_, frame)| frame.document()).ok_or(PageError::DocumentGone)?
        };
        let whole = extent == Extent::Whole;
        let request = json!({
            "area": area,
            "maxValue": if whole { u32::MAX as usize } else { MAX_BRIEF_VALUE },
            "kinds": Vec::from_iter(kinds.iter().map(|kind| (kind, kind.max_bytes()))),
            "maxTotal": if whole { StorageKind::MAX_ORIGIN_BYTES } else { 0 },
        });
        let script =
            to_raw_value(&storage_call(&format!("readStorage({request})"))).map_err(script_failure)?;
        // The browser holds back messages until the next document is there, which may wait for the caller.
        let interrupted = |state: &State| match state.frames.holding(document) {
            None => Some(PageError::DocumentGone),
            Some(_) => state.frames.main()?.is_fetching().then_some(PageError::Waiting),
        };
        tokio::select! {
            biased;
            error = self.until(Instant::now() + READ_TIMEOUT, interrupted) => {
                Err(error?.unwrap_or_else(|| ErrorCode::Timeout.because("The page's storage was not read in time.").into()))
            }
            read = self.evaluate_raw(document, &script) => read.map(StorageSnapshot),
            never = self.spare_after(READ_PATIENCE) => match never {},
        }
    }

    async fn until_shown(&self, key: &StorageKey) -> PageResult<DocumentId> {
        let shown = |state: &State| frames_with_storage(state).find(|(of, _)| of == key)?.1.document();
        self.until(Instant::now() + READ_TIMEOUT, shown).await?.ok_or(PageError::DocumentGone)
    }

    /// Whether a document here has the storage of `key`, and so observes its files.
    pub(in crate::browser) fn observes_files_of(&self, key: &StorageKey) -> bool {
        let state = self.state();
        let mut frames = frames_with_storage(&state).filter(|(of, _)| of == key);
        state.lost.is_none()
            && frames.any(|(_, frame)| !frame.url.ends_with(SEED_PATH) && !frame.is_fetching())
    }

    pub(in crate::browser) fn has_dialog_on_site_of(&self, key: &StorageKey) -> bool {
        let state = self.state();
        let mut shown = state.frames.iter().filter_map(|frame| Origin::of_address(&frame.origin));
        let is_shared =
            |shown: Origin| key.top_site.iter().chain([&key.origin]).any(|it| it.same_site(&shown));
        state.lost.is_none() && state.dialog.is_some() && shown.any(is_shared)
    }
}

impl Page {
    /// Waits for the renderer to hand its writes to the browser, which closing it could cut short.
    pub async fn flush_storage(&self) -> PageResult<()> {
        self.draw_frames(1).await
    }

    /// Shows `html` as a page of `origin`, which neither its server nor its service worker is asked for.
    pub(crate) async fn enter(&self, origin: &Origin, html: &str) -> PageResult<DocumentId> {
        let url = Url::parse(&format!("{origin}{SEED_PATH}")).map_err(script_failure)?;
        self.0.state().network.next_document =
            Some(format!("<!doctype html><link rel=icon href=data:,>{html}"));
        self.0.session.post(SetBypassServiceWorkerParams::new(true));
        let navigated = async {
            self.navigate(&url).await?;
            self.settle().await
        }
        .await;
        self.0.session.post(SetBypassServiceWorkerParams::new(self.0.bypasses_service_workers()));
        navigated?;
        self.0.document(MAIN).await
    }

    /// Shows an empty document that has the storage of `key`.
    async fn enter_storage(&self, key: &StorageKey) -> PageResult<DocumentId> {
        let Some(top) = &key.top_site else { return self.enter(&key.origin, "").await };
        let frame_of = |origin: &Origin| format!("<iframe src=\"{origin}{SEED_PATH}\"></iframe>");
        if !key.is_nested() {
            self.enter(top, &frame_of(&key.origin)).await?;
            return self.0.until_shown(key).await;
        }
        let foreign = StorageKey::partitioned(FOREIGN_SITE.parse().map_err(script_failure)?, top);
        self.enter(top, &frame_of(&foreign.origin)).await?;
        let between = self.0.until_shown(&foreign).await?;
        let (session, _) = self.0.world_of(between)?;
        let embed = format!("document.write({}),document.close(),0", json!(frame_of(&key.origin)));
        session.post(SetBypassServiceWorkerParams::new(true));
        let shown = async {
            self.0
                .answer(self.0.evaluate_raw(between, &to_raw_value(&embed).map_err(script_failure)?))
                .await?;
            self.0.until_shown(key).await
        }
        .await;
        session.post(SetBypassServiceWorkerParams::new(self.0.bypasses_service_workers()));
        shown
    }

    /// Reads an origin's storage from an empty page there.
    pub(in crate::browser) async fn read_storage_of(
        &self,
        key: &StorageKey,
        area: Option<&str>,
        kinds: &BTreeSet<StorageKind>,
        extent: Extent,
    ) -> PageResult<StorageSnapshot> {
        self.enter_storage(key).await?;
        self.0.read_storage(key, area, kinds, extent).await
    }

    /// Writes an origin's storage from an empty page there.
    pub async fn seed(&self, key: &StorageKey, seed: &Seed) -> PageResult<Unrestored> {
        let document = self.enter_storage(key).await?;
        let (session, _) = self.0.world_of(document)?;
        // The browser would send all of it back.
        session.post(dom_storage::DisableParams {});
        let written = self.0.answer_within(SEED_TIMEOUT, self.0.evaluate_raw(document, &seed.script)).await;
        session.post(dom_storage::EnableParams {});
        serde_json::from_str(written?.get()).map_err(script_failure)
    }

    /// As `seed`, for a small one and without the empty page: the next document writes it
    /// before its own scripts run. `on_done` is told whether that document was of `origin`.
    pub async fn seed_next_document(
        &self,
        origin: Origin,
        seed: &Seed,
        on_done: impl FnOnce(bool) + Send + 'static,
    ) -> PageResult<()> {
        // A page that moves on at once is ahead of the script's removal, so the script looks back.
        let source = format!(
            "if(self===top&&origin==={}&&!navigation.activation?.from)for(const{{name,value}}of {}.local)localStorage.setItem(name,value)",
            json!(origin),
            seed.inline.as_deref().unwrap_or("{local:[]}")
        );
        let add = AddScriptToEvaluateOnNewDocumentParams {
            world_name: Some(WORLD.to_owned()),
            ..AddScriptToEvaluateOnNewDocumentParams::new(source)
        };
        let script = self.0.answer(self.0.session.send(add)).await?.identifier;
        self.0.state().network.seed = Some(StorageSeed { origin, script, on_done: Box::new(on_done) });
        Ok(())
    }

    /// Ends a `seed_next_document` that no document has come for.
    pub fn cancel_seed(&self) {
        self.0.finish_seed(None);
    }

    /// Leaves the current page as the only one in the tab's history, scrolled to `scroll`.
    pub async fn reset_history(&self, scroll: Point) -> PageResult<()> {
        self.0.session.post(ResetNavigationHistoryParams {});
        if scroll == Point::default() {
            return Ok(());
        }
        self.0.run(self.0.document(MAIN).await?, "scrollTo", json!(scroll)).await
    }
}
