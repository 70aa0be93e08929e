//! A thread's tabs: which there are, which is current, and how many there may be. A tab can only be
//! found here, so no thread can reach another's.

use std::sync::Arc;

use actix::prelude::*;
use futures::future::{join_all, try_join_all};
use tabherd_config::text::excerpt;
use tabherd_config::{AgentName, Capability, ErrorCode, TabId, ToolError, Viewport};

use super::Thread;
use crate::caller::Caller;
use crate::profile::{FindProfile, ProfileRef};
use crate::tab::{
    self, AdoptPopup, BrowserKind, Checkpoint, ListTabs, PageTransfer, TabInfo, TabRef, TellAgent,
};

#[derive(Default)]
pub(super) struct Tabs {
    /// In the order in which they were opened.
    open: Vec<TabRef>,
    /// `None` until the stored tabs have been read, which is put off until they are needed.
    profiles: Option<Profiles>,
}

#[derive(Clone)]
struct Profiles {
    own: Arc<ProfileRef>,
    project: Arc<ProfileRef>,
}

impl Tabs {
    pub fn open(&self) -> &[TabRef] {
        &self.open
    }

    /// The one that was last opened or selected.
    fn current(&self) -> Option<&TabRef> {
        self.open.iter().max_by_key(|tab| selected(tab))
    }

    fn next_selection(&self) -> u64 {
        self.current().map_or(1, |tab| selected(tab) + 1)
    }

    fn find(&self, id: TabId) -> Result<&TabRef, ToolError> {
        let unknown =
            || ErrorCode::NotFound.because("This thread has no such tab. browser_tabs lists its tabs.");
        self.open.iter().find(|tab| tab.id == id).ok_or_else(unknown)
    }

    fn list(&self) -> Vec<TabInfo> {
        let current = self.current().map(|tab| tab.id);
        self.open.iter().map(|tab| TabInfo { current: Some(tab.id) == current, ..tab.info() }).collect()
    }
}

fn selected(tab: &TabRef) -> u64 {
    tab.checkpoint.read(|checkpoint| checkpoint.selected)
}

fn select(tab: &TabRef, selection: u64) {
    tab.checkpoint.update(|checkpoint| checkpoint.selected = selection);
}

fn is_pictured(tab: &TabRef) -> bool {
    tab.checkpoint.read(|checkpoint| checkpoint.pictured)
}

/// Which tab a call means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    Current,
    Named(TabId),
    /// Also makes it the current one.
    Selected(TabId),
    /// The one in which a person has just said yes.
    Approved(TabId),
    CurrentOrFirst,
    New {
        include_image: Option<bool>,
        viewport: Option<Viewport>,
    },
    /// The tab of `browser_action`.
    Pictured,
    NewPictured,
}

fn pictures_first() -> ToolError {
    ErrorCode::NotAllowed.because("browser_action has the browser. Call it with action close first.")
}

pub struct FindTab(pub Which);

impl Message for FindTab {
    type Result = Result<TabRef, ToolError>;
}

pub(super) type Answer<T> = AtomicResponse<Thread, Result<T, ToolError>>;

impl Thread {
    /// Runs `then` once the stored tabs are there. No other message is handled meanwhile, so the
    /// limit on tabs holds in a race.
    pub(super) fn with_tabs<T: 'static, F>(&self, then: impl FnOnce(&mut Self) -> F + 'static) -> Answer<T>
    where
        F: ActorFuture<Self, Output = Result<T, ToolError>> + 'static,
    {
        let loading = self
            .tabs
            .profiles
            .is_none()
            .then(|| (self.deps.clone(), self.caller.clone(), self.parent.find_profile.clone()));
        let loaded = async move {
            let Some((deps, caller, find_profile)) = loading else { return Ok(None) };
            let stored = Checkpoint::all_of(&deps.tab, &caller).await?;
            let own = find_profile.send(FindProfile(caller.agent.clone())).await?;
            let project =
                find_profile.send(FindProfile(AgentName::of_project(&caller.grants.project))).await?;
            Ok::<_, ToolError>(Some((Profiles { own, project }, stored)))
        };
        AtomicResponse::new(Box::pin(loaded.into_actor(self).and_then(|loaded, thread, _| {
            if let Some((profiles, stored)) = loaded {
                let tabs = stored.into_iter().map(|(id, checkpoint)| {
                    let browser_kind = if checkpoint.in_project {
                        BrowserKind::Project { loan: Arc::default() }
                    } else {
                        BrowserKind::Own
                    };
                    thread.start_tab(id, checkpoint, browser_kind, &profiles, None)
                });
                thread.tabs = Tabs { open: tabs.collect(), profiles: Some(profiles) };
            }
            thread.tabs.open.retain(|tab| !tab.has_ended());
            then(thread)
        })))
    }

    fn start_tab(
        &self,
        id: TabId,
        checkpoint: Checkpoint,
        browser_kind: BrowserKind,
        profiles: &Profiles,
        popup: Option<PageTransfer>,
    ) -> TabRef {
        let in_project = matches!(browser_kind, BrowserKind::Project { .. });
        let profile = if in_project { &profiles.project } else { &profiles.own }.clone();
        let checkpoint = Checkpoint { in_project, ..checkpoint };
        tab::start(
            &self.me,
            tab::Shared::new(
                id,
                checkpoint,
                browser_kind,
                self.caller.clone(),
                self.deps.tab.clone(),
                tab::Parent { adopt_popup: self.me.recipient(), tell_agent: self.me.recipient() },
                profile,
            ),
            popup,
        )
    }

    pub(super) fn open_tab(
        &self,
        checkpoint: Checkpoint,
        browser_kind: BrowserKind,
        popup: Option<PageTransfer>,
    ) -> ResponseActFuture<Self, Result<TabRef, ToolError>> {
        let deps = self.deps.clone();
        let numbered = async move { deps.tab_ids.next().await };
        Box::pin(numbered.into_actor(self).map(move |id, thread, _| {
            // A switch or a revocation may have closed the others meanwhile.
            let settings = thread.deps.settings.in_force();
            if !thread.caller.is_valid()
                || settings.is_switched_off(Capability::Browser, &thread.caller.grants.project)
            {
                return Err(ErrorCode::NotAllowed.because("This thread may no longer browse."));
            }
            let profiles = thread.tabs.profiles.clone().ok_or_else(Caller::revocation)?;
            let tab = thread.start_tab(TabId(id?), checkpoint, browser_kind, &profiles, popup);
            thread.tabs.open.push(tab.clone());
            Ok(tab)
        }))
    }

    /// The checkpoint of a new tab, if the thread may open one.
    pub(super) fn room_for_a_tab(&self) -> Result<Checkpoint, ToolError> {
        let (tabs, settings) = (&self.tabs, &self.deps.settings.values().browser);
        if self.caller.is_stopped() {
            return Err(Caller::stop_refusal());
        }
        if tabs.open.iter().any(is_pictured) {
            return Err(pictures_first());
        }
        if tabs.open.len() < settings.max_tabs {
            return Ok(Checkpoint::new(settings.viewport, tabs.next_selection()));
        }
        let listed: Vec<String> =
            tabs.list().iter().map(|tab| format!("{} {}", tab.id, excerpt(&tab.url, 200))).collect();
        let (limit, listed) = (settings.max_tabs, listed.join(", "));
        Err(ErrorCode::TabLimit.because(format!(
            "This thread may have {limit} tabs, and has: {listed}. Close one, or navigate in it."
        )))
    }

    /// `Ok(Err(_))` is the checkpoint of a tab to open.
    fn choose_tab(&self, which: Which, remote: bool) -> Result<Result<TabRef, Checkpoint>, ToolError> {
        let (tabs, settings) = (&self.tabs, &self.deps.settings.values().browser);
        if self.caller.is_stopped() {
            return Err(Caller::stop_refusal());
        }
        let pictured = tabs.open.iter().filter(|tab| is_pictured(tab)).max_by_key(|tab| selected(tab));
        match (which, pictured) {
            (Which::Approved(id), _) => Ok(Ok(tabs.find(id)?.clone())),
            (Which::Pictured, Some(tab)) => Ok(Ok(tab.clone())),
            (Which::Pictured, None) => {
                Err(ErrorCode::InvalidArgument.because("No browser is launched. Start with action launch."))
            }
            (Which::NewPictured, None) => Ok(Err(Checkpoint {
                pictured: true,
                viewport: settings.action_viewport,
                ..self.room_for_a_tab()?
            })),
            (Which::NewPictured, Some(_)) => {
                Err(ErrorCode::InvalidArgument.because("A browser is launched already. Close it first."))
            }
            (_, Some(_)) => Err(pictures_first()),
            (Which::Named(id), _) => Ok(Ok(tabs.find(id)?.clone())),
            (Which::Selected(id), _) => {
                Ok(Ok(tabs.find(id).inspect(|tab| select(tab, tabs.next_selection()))?.clone()))
            }
            (Which::New { include_image, viewport }, _) => {
                let usual = self.room_for_a_tab()?;
                Ok(Err(Checkpoint { include_image, viewport: viewport.unwrap_or(usual.viewport), ..usual }))
            }
            (Which::Current | Which::CurrentOrFirst, _) => match tabs.current() {
                // Having connected, the agent means the person's browser.
                Some(_)
                    if which == Which::CurrentOrFirst
                        && remote
                        && tabs.open.iter().all(|tab| matches!(tab.browser_kind, BrowserKind::Own)) =>
                {
                    Ok(Err(self.room_for_a_tab()?))
                }
                Some(tab) => Ok(Ok(tab.clone())),
                None if which == Which::CurrentOrFirst => Ok(Err(self.room_for_a_tab()?)),
                None => {
                    Err(ErrorCode::NotFound.because("This thread has no tab. browser_navigate opens one."))
                }
            },
        }
    }

    /// False until the stored tabs have been read.
    pub(super) fn has_tabs(&self) -> bool {
        self.tabs.open.iter().any(|tab| !tab.has_ended())
    }

    /// Ends the thread's browsing for good: its tabs, their gates and what is stored of them.
    pub(super) fn close_browsing(&mut self) -> impl Future<Output = ()> + use<> {
        self.deps.recordings.stop(self.caller.id);
        self.connection = Default::default();
        let closing = join_all(self.tabs.open.drain(..).map(|tab| tab.discard()));
        let (deps, thread) = (self.deps.clone(), self.caller.id);
        async move {
            closing.await;
            if let Err(error) = Checkpoint::forget_all(&deps.tab, thread).await {
                tracing::warn!(%thread, reason = error.message, "closed tabs stay on record");
            }
        }
    }
}

impl Handler<FindTab> for Thread {
    type Result = Answer<TabRef>;

    fn handle(&mut self, FindTab(which): FindTab, _: &mut Context<Self>) -> Self::Result {
        let remote = self.remote();
        self.with_tabs(move |thread| match thread.choose_tab(which, remote.is_some()) {
            Ok(Err(checkpoint)) => {
                let browser_kind =
                    remote.map_or(BrowserKind::Own, |remote| BrowserKind::Remote { remote, borrowed: None });
                thread.open_tab(checkpoint, browser_kind, None)
            }
            Ok(Ok(tab)) => Box::pin(fut::ok(tab)),
            Err(error) => Box::pin(fut::err(error)),
        })
    }
}

impl Handler<ListTabs> for Thread {
    type Result = Answer<Vec<TabInfo>>;

    fn handle(&mut self, _: ListTabs, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(|thread| fut::ok(thread.tabs.list()))
    }
}

/// For the operator, who reaches a tab whoever holds it.
pub struct ReachTab(pub TabId);

impl Message for ReachTab {
    type Result = Result<TabRef, ToolError>;
}

impl Handler<ReachTab> for Thread {
    type Result = Answer<TabRef>;

    fn handle(&mut self, ReachTab(id): ReachTab, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| fut::ready(thread.tabs.find(id).cloned()))
    }
}

impl Handler<AdoptPopup> for Thread {
    type Result = Answer<Option<TabId>>;

    fn handle(&mut self, AdoptPopup(popup, browser_kind): AdoptPopup, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| -> ResponseActFuture<Self, _> {
            // One more than the limit, so that signing in through a popup always works.
            if thread.tabs.open.len() > thread.deps.settings.values().browser.max_tabs {
                return Box::pin(fut::ok(None));
            }
            // `browser_action` cannot name tabs, so it follows a popup, and comes back when that closes.
            let selected = if popup.pictured { thread.tabs.next_selection() } else { 0 };
            let checkpoint = Checkpoint {
                pictured: popup.pictured,
                controller: popup.controller,
                ..Checkpoint::new(popup.page.viewport(), selected)
            };
            Box::pin(thread.open_tab(checkpoint, browser_kind, Some(popup)).map_ok(|tab, _, _| Some(tab.id)))
        })
    }
}

impl Handler<TellAgent> for Thread {
    type Result = ();

    fn handle(&mut self, TellAgent(note): TellAgent, _: &mut Context<Self>) {
        self.tabs.open.retain(|tab| !tab.has_ended());
        self.tabs.current().into_iter().for_each(|tab| tab.note(note.clone()));
    }
}

/// The operator takes a tab, or gives it back.
pub struct HandTab {
    pub tab: TabId,
    pub to_person: bool,
}

impl Message for HandTab {
    type Result = Result<(), ToolError>;
}

impl Handler<HandTab> for Thread {
    type Result = Answer<()>;

    fn handle(&mut self, HandTab { tab, to_person }: HandTab, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| {
            let handed = thread.tabs.find(tab).map(|tab| tab.set_taken_over(to_person));
            async move { handed?.await }.into_actor(thread)
        })
    }
}

/// The operator stops the thread, or resumes it. Answered once that is stored.
pub(crate) struct SetStopped(pub bool);

impl Message for SetStopped {
    type Result = Result<(), ToolError>;
}

impl Handler<SetStopped> for Thread {
    type Result = Answer<()>;

    fn handle(&mut self, SetStopped(stopped): SetStopped, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| {
            let (caller, records) = (thread.caller.clone(), thread.deps.records.clone());
            let stored = async move { caller.store_stopped(&records, stopped).await };
            stored.into_actor(thread).map(|stored, thread, _| {
                thread.tabs.open.iter().for_each(TabRef::follow_stop);
                Ok(stored?)
            })
        })
    }
}

/// The agent's profile has been cleared, so its tabs drop their pages and their session storage.
pub(crate) struct SignedOut;

impl Message for SignedOut {
    type Result = Result<(), ToolError>;
}

impl Handler<SignedOut> for Thread {
    type Result = Answer<()>;

    fn handle(&mut self, _: SignedOut, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(|thread| {
            let emptied: Vec<_> = thread.tabs.open.iter().map(TabRef::sign_out).collect();
            async move { try_join_all(emptied).await.map(drop) }.into_actor(thread)
        })
    }
}
