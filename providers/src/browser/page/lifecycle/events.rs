//! Dispatches a page's CDP events. The ones about frames and dialogs are handled here, the rest passed on.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use serde::Deserialize;
use tabherd_config::Origin;

use crate::browser::cdp::{Event, Listener, Session};
use crate::browser::page::browser_ui::{COPY_BINDING, GUEST_UI_BINDING, OWN_UI_BINDING, PRINT_BINDING};
use crate::browser::page::frames::{MAIN, Navigation, World};
use crate::browser::page::network::log::SECRET_BINDING;
use crate::browser::page::read::toasts::TOAST_BINDING;
use crate::browser::page::storage::access::SEED_PATH;
use crate::browser::page::storage::events::COOKIE_BINDING;
use crate::browser::page::storage::resources::FILES_BINDING;
use crate::browser::script::WORLD;
use crate::browser::state::StorageKind;
use crate::browser::{Dialog, PageEvent, PageLoss, Point, Shared};

/// The fields of all the small events about a frame.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FrameEvent {
    frame_id: String,
    parent_frame_id: Option<String>,
    url: String,
    loader_id: String,
    navigation_type: String,
    disposition: String,
    reason: String,
    delay: f64,
}

#[derive(Deserialize)]
struct Navigated {
    frame: Committed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Committed {
    id: String,
    parent_id: Option<String>,
    loader_id: String,
    url: String,
    #[serde(default)]
    url_fragment: String,
    security_origin: String,
    unreachable_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameTree {
    pub frame_tree: FrameNode,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameNode {
    frame: Committed,
    #[serde(default)]
    child_frames: Vec<FrameNode>,
}

#[derive(Deserialize)]
struct WorldCreated {
    context: Context,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Context {
    id: i64,
    unique_id: String,
    name: String,
    origin: String,
    aux_data: FrameEvent,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ended {
    execution_context_unique_id: String,
    session_id: String,
}

impl Listener for Shared {
    fn event(self: Arc<Self>, session: &Session, event: Event<'_>) {
        self.handle_event(session, event);
    }
}

#[derive(Deserialize)]
struct BindingCalled {
    name: String,
    #[serde(rename = "executionContextId")]
    context: i64,
}

impl Shared {
    fn handle_event(self: &Arc<Self>, session: &Session, event: Event<'_>) -> Option<()> {
        match event.method.split_once('.')? {
            ("Fetch" | "Network" | "Security", _) => self.on_network(session, event)?,
            ("DOMStorage", _) => self.on_storage(event)?,
            ("Storage", name) if name.starts_with("storageBucket") => self.on_bucket_event(event)?,
            ("Storage", name) if name.starts_with("cache") => {
                self.on_resource_event(StorageKind::Cache, event)?
            }
            ("Storage", _) => self.on_resource_event(StorageKind::Database, event)?,
            ("ServiceWorker", "workerRegistrationUpdated") => self.on_registrations(event)?,
            ("Runtime", "consoleAPICalled" | "exceptionThrown") => self.on_console(session, event)?,
            ("Runtime", "bindingCalled") => {
                let BindingCalled { name, context } = event.read()?;
                match name.as_str() {
                    COOKIE_BINDING => self.changes().mark_cookies(),
                    FILES_BINDING => self.on_files_changed(session, context, event)?,
                    TOAST_BINDING => self.on_missed_toast(event)?,
                    SECRET_BINDING => self.on_secret_typed(event)?,
                    COPY_BINDING => self.on_copy(event),
                    PRINT_BINDING => self.on_print(session, context, event),
                    OWN_UI_BINDING | GUEST_UI_BINDING => self.on_passkey(session, context, event)?,
                    _ => self.on_socket_message(session, event)?,
                }
            }
            ("Runtime", "executionContextCreated") => {
                self.on_world(session, event.read::<WorldCreated>()?.context)
            }
            ("Runtime", "executionContextDestroyed") => {
                let ended = event.read::<Ended>()?.execution_context_unique_id;
                self.drop_worlds(|_, world| world.unique_id == ended);
            }
            ("Runtime", "executionContextsCleared") => self.drop_worlds(|owner, _| owner.id == session.id),
            ("Target", "attachedToTarget") => self.on_attached(event.read()?),
            ("Target", "detachedFromTarget") => {
                let ended = event.read::<Ended>()?.session_id;
                session.forget(&ended);
                self.state().network.service_workers.retain(|worker| *worker.id != ended);
                self.state().network.starting_workers.remove(&ended);
                self.state().frames.end_session(&ended);
                self.drop_worlds(|owner, _| *owner.id == ended);
            }
            ("Inspector", "targetCrashed") if session.id == self.session.id => self.lose(PageLoss::Crashed),
            ("Inspector", "targetCrashed") => self.update(|state| {
                for frame in state.frames.iter_mut().filter(|frame| frame.session.id == session.id) {
                    (frame.world, frame.failure) = (None, Some("it crashed".to_owned()));
                }
            }),
            ("Input", "dragIntercepted") => self.on_drag_intercepted(event)?,
            ("Page", "fileChooserOpened") => self.on_file_chooser(session, event)?,
            ("Page", "frameNavigated") => self.on_committed(session, event.read::<Navigated>()?.frame),
            ("Page", "javascriptDialogOpening") => self.on_dialog(session, event.read()?),
            ("Page", "javascriptDialogClosed") => self.update(|state| state.dialog = None),
            ("Page", "screencastFrame") => self.on_screencast(event)?,
            ("Page", "windowOpen") => {
                let FrameEvent { url, .. } = event.read()?;
                self.update(|state| state.settle.expect_popup(&url));
            }
            ("Page", name) if name.starts_with("frame") || name == "navigatedWithinDocument" => {
                self.on_frame(session, name, event.read()?);
            }
            _ => {}
        }
        Some(())
    }

    fn on_world(self: &Arc<Self>, session: &Session, context: Context) {
        // Not when the document is reported: only its world tells whether it is sandboxed.
        if context.name.is_empty() && context.aux_data.frame_id == self.target {
            self.finish_seed(Some(&context.origin));
        }
        self.update(|state| {
            state.frames.last_serial += 1;
            let serial = state.frames.last_serial;
            let frame = state.frames.ensure(&context.aux_data.frame_id, None, session);
            if context.name == WORLD {
                frame.world = Some(World { id: context.id, unique_id: context.unique_id, serial });
                (frame.session, frame.silent) = (session.clone(), false);
                state.settle.new_document(frame.number);
            } else if context.name.is_empty() {
                (frame.origin, frame.main_world) = (context.origin, Some(context.unique_id));
            }
        });
        if context.name == WORLD {
            self.watch_files(|frame| frame.id == context.aux_data.frame_id);
            self.recall_sheets(&context.aux_data.frame_id);
        }
    }

    fn recall_sheets(&self, frame_id: &str) -> Option<()> {
        let (document, sheets) = {
            let state = self.state();
            let frame = state.frames.get(frame_id)?;
            (frame.document()?, state.scanned_sheets.of(&frame.origin)?)
        };
        self.notify(document, "recallSheets", sheets);
        Some(())
    }

    fn drop_worlds(&self, ended: impl Fn(&Session, &World) -> bool) {
        self.update(|state| {
            for frame in state.frames.iter_mut() {
                frame.world.take_if(|world| ended(&frame.session, world));
            }
        });
    }

    fn on_frame(&self, session: &Session, name: &str, about: FrameEvent) {
        let on_the_web = about.url.starts_with("http") || about.url.starts_with("blob:");
        let embeds = about.reason == "initialFrameNavigation" && about.url.starts_with("data:");
        let is_blank = about.url.is_empty() || about.url.starts_with("about:");
        // Any other data becomes a download.
        let is_file = about.url.starts_with("data:") && !about.url.starts_with("data:text/html");
        if name == "frameRequestedNavigation" && !(on_the_web || embeds || is_blank || is_file) {
            let for_person = !self.interceptor().is_with_agent();
            return self.report(PageEvent::ExternalProtocol { url: about.url, for_person });
        }
        match name {
            "frameDetached" => self.mark_documents_changed(),
            // No request is paused for a document that a service worker makes.
            "frameStartedNavigating" if !about.url.ends_with(SEED_PATH) => {
                self.track_resources(self.storage_key(&about.frame_id, &about.url))
            }
            _ => {}
        }
        self.update(|state| {
            match name {
                "frameAttached" => {
                    state.frames.ensure(&about.frame_id, about.parent_frame_id, session).adopted = false
                }
                // A frame that moves to another process is detached from the old one, and lives on.
                "frameDetached" if about.reason != "swap" => state.frames.remove(&about.frame_id),
                _ => {}
            }
            let Some(frame) = state.frames.get_mut(&about.frame_id) else { return };
            if embeds {
                frame.embedded = Some(about.url.clone());
            }
            match name {
                "frameRequestedNavigation" if about.disposition == "currentTab" => {
                    frame.expect_navigation(Duration::ZERO)
                }
                "frameRequestedNavigation" if about.disposition != "download" => {
                    state.settle.expect_popup(&about.url)
                }
                "frameScheduledNavigation" if about.reason.ends_with("Refresh") && about.delay <= 0.5 => {
                    frame.expect_navigation(Duration::ZERO);
                }
                "frameStartedNavigating"
                    if !about.navigation_type.to_lowercase().contains("samedocument") =>
                {
                    (frame.revisiting, frame.destination) =
                        (about.navigation_type != "differentDocument", about.url);
                    frame.navigation = Some(Navigation::Fetching { loader: about.loader_id });
                    state.settle.new_document(frame.number);
                }
                "frameStoppedLoading" if frame.is_fetching() => frame.navigation = None,
                "navigatedWithinDocument" => {
                    frame.navigation.take_if(|navigation| matches!(navigation, Navigation::Asked(_)));
                    frame.url = about.url;
                    if frame.number == MAIN {
                        let before = std::mem::replace(&mut state.location.url, frame.url.clone());
                        state.location.navigations +=
                            u64::from(before.split('#').next() != frame.url.split('#').next());
                    }
                }
                _ => {}
            }
        });
    }

    fn on_committed(self: &Arc<Self>, session: &Session, committed: Committed) {
        let url = committed.unreachable_url.clone().unwrap_or(committed.url + &committed.url_fragment);
        let is_error_page = committed.unreachable_url.is_some();
        self.note_source(&url);
        let before = self.update(|state| {
            let response = state.network.take_document(&committed.loader_id);
            self.reread_cleared(&response);
            state.frames.remove_children(&committed.id);
            let frame = state.frames.ensure(&committed.id, committed.parent_id, session);
            // The next navigation may have begun before this one was reported.
            frame.navigation.take_if(
                |next| !matches!(next, Navigation::Fetching { loader } if *loader != committed.loader_id),
            );
            (frame.url, frame.origin) = (url.clone(), committed.security_origin);
            (frame.unsent_input, frame.process) = (false, None);
            frame.loader.clone_from(&committed.loader_id);
            frame.failure = committed
                .unreachable_url
                .map(|_| response.error.unwrap_or_else(|| "it failed to load".to_owned()));
            if frame.number != MAIN {
                return None;
            }
            let location = &mut state.location;
            let before = std::mem::take(&mut location.url);
            (location.url, location.status, location.posted) =
                (url.clone(), response.status, response.posted);
            (location.title, location.scroll) = (String::new(), Point::default());
            location.navigations += 1;
            location.document += 1;
            state.network.left = Some((before.clone(), tokio::time::Instant::now()));
            state.network.forget_others(&committed.loader_id);
            Some(before)
        });
        let is_main = before.is_some();
        if !url.ends_with(SEED_PATH) {
            self.mark_documents_changed();
            let key = self.storage_key(&committed.id, &url).filter(|_| !is_error_page);
            self.state().storage.visited.extend(key);
        }
        if !is_error_page {
            self.check_unintercepted(&url, before);
        }
        if is_main {
            self.interceptor().notify_changed();
        }
    }

    /// Tells the scrubber that the page's text may come from the site at `address`.
    fn note_source(&self, address: &str) {
        if let Some(origin) = Origin::of_address(address) {
            self.interceptor().scrubber().include(&origin);
        }
    }

    /// Records the frames that a tab had before it was attached to.
    pub(crate) fn load_frame_tree(&self, FrameNode { frame: known, child_frames }: FrameNode) {
        self.note_source(&known.url);
        self.update(|state| {
            let frame = state.frames.ensure(&known.id, known.parent_id, &self.session);
            (frame.url, frame.origin) = (known.url + &known.url_fragment, known.security_origin);
            if frame.number == MAIN {
                (state.location.url, state.location.document) = (frame.url.clone(), 1);
                // How it came there is not known, so a reload must not risk sending a form again.
                state.location.posted = true;
            }
        });
        child_frames.into_iter().for_each(|child| self.load_frame_tree(child));
    }

    fn on_dialog(&self, session: &Session, opened: Dialog) {
        if opened.kind == "alert" {
            session.post(HandleJavaScriptDialogParams::new(true));
            let for_person = !self.interceptor().is_with_agent();
            return self.report(PageEvent::Alert { message: opened.message, for_person });
        }
        self.update(|state| state.dialog = Some(opened));
    }
}
