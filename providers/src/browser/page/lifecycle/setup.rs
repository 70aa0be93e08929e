//! Prepares a new page, popup or cross-site frame. Each is paused until all of this is in place.

use std::sync::{Arc, Weak};

use chromiumoxide_cdp::cdp::browser_protocol::emulation::SetFocusEmulationEnabledParams;
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, SetInterceptFileChooserDialogParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::target::{FilterEntry, SetAutoAttachParams, TargetFilter};
use chromiumoxide_cdp::cdp::browser_protocol::{network, page, security};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{self, RunIfWaitingForDebuggerParams};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tabherd_config::{ErrorCode, Origin};
use tokio::sync::Notify;

use super::events::FrameTree;
use crate::browser::cdp::{Listener, Session};
use crate::browser::chromium::BLANK;
use crate::browser::page::bindings::add_binding;
use crate::browser::page::emulation::Overrides;
use crate::browser::page::frames::Frames;
use crate::browser::page::network::log::SECRET_BINDING;
use crate::browser::page::network::sockets::WorkerListener;
use crate::browser::page::read::toasts::TOAST_BINDING;
use crate::browser::page::{Location, Ownership, Page, PageEvent, Shared, State, Target};
use crate::browser::script::{ISOLATED_SCRIPT, MAIN_WORLD_HOOK, SAME_TAB_SCRIPT, WORLD};
use crate::browser::workers::pause_before_script;
use crate::browser::{BrowserContext, Interception, PageResult, RequestInterceptor};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attached {
    pub session_id: String,
    pub target_info: TargetInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub url: String,
    pub opener_id: Option<String>,
    pub parent_frame_id: Option<String>,
    #[serde(default)]
    pub browser_context_id: String,
}

/// What becomes of the document that is there before our scripts are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstDocument {
    /// A popup's opener may write to it, and a person's tab is at it.
    Used,
    /// It is blank and nearly always left at once, so it gets the isolated script only if that is called.
    PassedThrough,
}

/// Attaches to every new target of these kinds, and keeps it paused.
pub fn auto_attach(kinds: &[&str]) -> SetAutoAttachParams {
    SetAutoAttachParams {
        flatten: Some(true),
        filter: Some(TargetFilter::new(
            kinds.iter().map(|&kind| FilterEntry::builder().r#type(kind).build()).collect::<Vec<_>>(),
        )),
        ..SetAutoAttachParams::new(true, true)
    }
}

fn network_events() -> network::EnableParams {
    network::EnableParams {
        // The latest bodies stay in the renderer, and reach us only if they are asked for.
        max_total_buffer_size: Some(4 << 20),
        max_resource_buffer_size: Some(1 << 20),
        // A form's is gone with its page, so a small one comes with the event.
        max_post_data_size: Some(8 << 10),
        ..Default::default()
    }
}

impl Page {
    pub(in crate::browser) fn attach(
        context: Arc<BrowserContext>,
        target: String,
        session: &str,
        interceptor: Arc<dyn RequestInterceptor>,
        overrides: Overrides,
        ownership: Ownership,
        first: FirstDocument,
    ) -> Self {
        let shared = Arc::new_cyclic(|weak: &Weak<Shared>| {
            let session = context.browser.session.attach(session, weak.clone());
            context.browser.targets.lock().pages.insert(target.clone(), weak.clone());
            let state = State {
                interceptor,
                overrides,
                lost: None,
                opener: Weak::new(),
                frames: Frames::new(&target, &session),
                location: Location { url: BLANK.to_owned(), ..Location::default() },
                dialog: None,
                page_events: Vec::new(),
                network: Default::default(),
                settle: Default::default(),
                throttle: Default::default(),
                logs: Default::default(),
                scanned_sheets: Default::default(),
                request_log: Default::default(),
                downloads: Default::default(),
                uploads: Default::default(),
                pdfs: Default::default(),
                input: Default::default(),
                storage: Default::default(),
                screencast: Default::default(),
                turn: Default::default(),
                missed_toasts: Vec::new(),
                copied: None,
                restless_document: None,
            };
            Shared {
                context,
                target,
                ownership,
                session,
                state: Mutex::new(state),
                changed: Notify::new(),
                worker_listener: Arc::new(WorkerListener(weak.clone())),
            }
        });
        if ownership == Ownership::Borrowed {
            shared.state().network.interception = Interception::All;
            shared.state().logs.forget();
        }
        shared.prepare(&shared.session, first);
        Self(shared)
    }

    /// Waits until our scripts are installed. A navigation that overtook that would show a document without them.
    pub(in crate::browser) async fn until_prepared(&self) -> PageResult<()> {
        let tree: FrameTree = self.0.answer(self.0.session.send_for(page::GetFrameTreeParams {})).await?;
        if self.0.ownership == Ownership::Borrowed {
            self.0.load_frame_tree(tree.frame_tree);
        }
        Ok(())
    }
}

impl Shared {
    /// Installs the scripts and interception. A session's commands run in order, so none needs to be awaited.
    fn prepare(&self, session: &Session, first: FirstDocument) {
        self.intercept(session);
        session.post(page::EnableParams::default());
        session.post(runtime::EnableParams {});
        // Nothing reads the stack of a request or a message, and the page's scripts are parsed again to give one.
        session.post(runtime::SetMaxCallStackSizeToCaptureParams::new(0));
        session.post(network_events());
        self.watch_storage(session);
        add_binding(session, TOAST_BINDING);
        add_binding(session, SECRET_BINDING);
        self.apply_overrides(session);
        self.stand_in_for_browser_ui(session);
        if self.ownership == Ownership::Own {
            session.post(security::EnableParams {});
            session.post_named("Security.setOverrideCertificateErrors", &json!({ "override": true }));
        }
        session.post(SetFocusEmulationEnabledParams::new(true));
        session.post(SetInterceptFileChooserDialogParams::new(true));
        let visitor = (self.ownership == Ownership::Guest).then(|| (&*SAME_TAB_SCRIPT, None));
        for (source, world_name) in [(&*ISOLATED_SCRIPT, Some(WORLD.to_owned())), (&*MAIN_WORLD_HOOK, None)]
            .into_iter()
            .chain(visitor)
        {
            session.post(AddScriptToEvaluateOnNewDocumentParams {
                run_immediately: Some(first == FirstDocument::Used || world_name.is_none()),
                world_name,
                ..AddScriptToEvaluateOnNewDocumentParams::new(source)
            });
        }
        self.attach_to_children(session);
        session.post(RunIfWaitingForDebuggerParams {});
    }

    pub(crate) fn attach_to_children(&self, session: &Session) {
        // The renderer pauses its workers whatever the filter says, so they must be met and let go.
        let mut kinds = vec!["iframe", "worker", "worklet"];
        // A service worker has a network of its own. In a person's browser it serves their tabs too.
        if self.state().overrides.emulation.offline && self.ownership == Ownership::Own {
            kinds.push("service_worker");
        }
        session.post(auto_attach(&kinds));
    }

    pub(crate) fn on_attached(self: &Arc<Self>, Attached { session_id, target_info }: Attached) {
        if target_info.kind == "service_worker" {
            let worker = self.session.sibling(session_id);
            worker.post(network_events());
            self.share_network_conditions(&worker);
            return worker.post(RunIfWaitingForDebuggerParams {});
        }
        if target_info.kind != "iframe" {
            let worker =
                self.session.attach(&session_id, Arc::downgrade(&self.worker_listener) as Weak<dyn Listener>);
            self.changes().worker_started(Origin::of_address(&target_info.url));
            if target_info.kind == "worker" {
                self.state().network.starting_workers.insert(session_id);
            }
            // This also gives its requests the network id that the `BrowserInterceptor` knows them by.
            worker.post(network_events());
            if target_info.kind == "worker" && self.state().network.intercepts_writes() {
                pause_before_script(&worker);
                worker.post(auto_attach(&["worker"]));
            }
            return worker.post(RunIfWaitingForDebuggerParams {});
        }
        let session = self.session.attach(&session_id, Arc::downgrade(self) as Weak<dyn Listener>);
        self.update(|state| {
            let frame = state.frames.ensure(&target_info.target_id, target_info.parent_frame_id, &session);
            frame.session = session.clone();
            // The browser does not hold a sandboxed `srcdoc` for us, so its arrival may go unreported.
            if target_info.url == "about:srcdoc" {
                (frame.url, frame.navigation) = (target_info.url, None);
            }
        });
        self.prepare(&session, FirstDocument::Used);
    }

    /// Attaches to a popup, which uses its opener's interceptor until it gets one of its own.
    pub(in crate::browser) fn adopt_popup(self: &Arc<Self>, target: String, session: &str) {
        let (interceptor, overrides, interception) = self.update(|state| {
            state.settle.popup_expected = None;
            (state.interceptor.clone(), state.overrides.clone(), state.network.interception)
        });
        let popup = Page::attach(
            self.context.clone(),
            target,
            session,
            interceptor,
            overrides,
            Ownership::Own,
            FirstDocument::Used,
        );
        popup.0.state().opener = Arc::downgrade(self);
        let has_address = std::mem::take(&mut self.state().settle.popup_has_address);
        popup.0.state().network.opened_with_address = has_address;
        if self.acts_for_person() {
            popup.note_person_acted();
        }
        popup.0.intercept_at_least(interception);
        self.report(PageEvent::Popup(popup));
    }

    /// Refuses a new tab in a person's browser. It would have no opener, so nothing would tell it from theirs.
    pub(crate) fn refuse_new_tab(&self, target: &Target) -> PageResult<()> {
        if self.ownership == Ownership::Own || target.control.href.is_none() && !target.control.submits {
            return Ok(());
        }
        Err(ErrorCode::Unsupported
            .because("In a person's browser a link or a form opens no new tab. Use browser_open.")
            .into())
    }

    pub(crate) fn before_input(&self) {
        if self.ownership != Ownership::Own {
            self.context.browser.guard_against_popups();
        }
    }

    /// Whether this page's popups are refused. In a borrowed tab, only those of an agent's action are.
    pub(in crate::browser) fn disowns_popups(&self) -> bool {
        let disowned = self.ownership == Ownership::Guest || self.state().settle.acted_in.is_some();
        if disowned {
            self.update(|state| state.settle.popup_expected = None);
            self.report(PageEvent::PopupRefused);
        }
        disowned
    }

    pub(in crate::browser) fn is_acting_in(&self, context: &str) -> bool {
        let settle = &self.state().settle;
        self.context.id.as_ref().is_some_and(|id| id.as_ref() == context)
            && (settle.expects_popup() || settle.acted_in.is_some())
    }
}
