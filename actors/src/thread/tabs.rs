//! A thread's tabs: which there are, which is current, and how many there may be. A tab can only be
//! found here, so no thread can reach another's.

use std::sync::Arc;

use tabherd_config::settings::BrowserSettings;
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, TabId, ToolError, invalid};

use super::messages::Which;
use crate::caller::Caller;
use crate::profile::ProfileRef;
use crate::tab::{BrowserKind, Checkpoint, TabInfo, TabRef};

#[derive(Default)]
pub(super) struct Tabs {
    /// In the order in which they were opened.
    pub open: Vec<TabRef>,
    /// `None` until the stored tabs have been read, which is put off until they are needed.
    pub profiles: Option<Profiles>,
}

#[derive(Clone)]
pub(super) struct Profiles {
    pub own: Arc<ProfileRef>,
    pub project: Arc<ProfileRef>,
}

impl Tabs {
    /// The one that was last opened or selected.
    pub fn current(&self) -> Option<&TabRef> {
        self.open.iter().max_by_key(|tab| selected(tab))
    }

    pub fn next_selection(&self) -> u64 {
        self.current().map_or(1, |tab| selected(tab) + 1)
    }

    pub fn find(&self, id: TabId) -> Result<&TabRef, ToolError> {
        let unknown =
            || ErrorCode::NotFound.because("This thread has no such tab. browser_tabs lists its tabs.");
        self.open.iter().find(|tab| tab.id == id).ok_or_else(unknown)
    }

    pub fn list(&self) -> Vec<TabInfo> {
        let current = self.current().map(|tab| tab.id);
        self.open.iter().map(|tab| TabInfo { current: Some(tab.id) == current, ..tab.info() }).collect()
    }

    /// The checkpoint of a new tab, if the thread may open one.
    pub fn room_for_a_tab(
        &self,
        caller: &Caller,
        settings: &BrowserSettings,
    ) -> Result<Checkpoint, ToolError> {
        if caller.is_stopped() {
            return Err(Caller::stop_refusal());
        }
        if self.open.iter().any(is_pictured) {
            return Err(pictures_first());
        }
        if self.open.len() < settings.max_tabs {
            return Ok(Checkpoint::new(settings.viewport, self.next_selection()));
        }
        let listed: Vec<String> =
            self.list().iter().map(|tab| format!("{} {}", tab.id, excerpt(&tab.url, 200))).collect();
        let (limit, listed) = (settings.max_tabs, listed.join(", "));
        Err(ErrorCode::TabLimit.because(format!(
            "This thread may have {limit} tabs, and has: {listed}. Close one, or navigate in it."
        )))
    }

    /// `Ok(Err(_))` is the checkpoint of a tab to open.
    pub fn choose(
        &self,
        caller: &Caller,
        settings: &BrowserSettings,
        which: Which,
        remote: bool,
    ) -> Result<Result<TabRef, Checkpoint>, ToolError> {
        if caller.is_stopped() {
            return Err(Caller::stop_refusal());
        }
        let pictured = self.open.iter().filter(|tab| is_pictured(tab)).max_by_key(|tab| selected(tab));
        match (which, pictured) {
            (Which::Approved(id), _) => Ok(Ok(self.find(id)?.clone())),
            (Which::Pictured, Some(tab)) => Ok(Ok(tab.clone())),
            (Which::Pictured, None) => Err(invalid("No browser is launched. Start with action launch.")),
            (Which::NewPictured, None) => Ok(Err(Checkpoint {
                pictured: true,
                viewport: settings.action_viewport,
                ..self.room_for_a_tab(caller, settings)?
            })),
            (Which::NewPictured, Some(_)) => Err(invalid("A browser is launched already. Close it first.")),
            (_, Some(_)) => Err(pictures_first()),
            (Which::Named(id), _) => Ok(Ok(self.find(id)?.clone())),
            (Which::Selected(id), _) => {
                Ok(Ok(self.find(id).inspect(|tab| select(tab, self.next_selection()))?.clone()))
            }
            (Which::New { include_image, viewport }, _) => {
                let usual = self.room_for_a_tab(caller, settings)?;
                Ok(Err(Checkpoint { include_image, viewport: viewport.unwrap_or(usual.viewport), ..usual }))
            }
            (Which::Current | Which::CurrentOrFirst, _) => match self.current() {
                // Having connected, the agent means the person's browser.
                Some(_)
                    if which == Which::CurrentOrFirst
                        && remote
                        && self.open.iter().all(|tab| matches!(tab.browser_kind, BrowserKind::Own)) =>
                {
                    Ok(Err(self.room_for_a_tab(caller, settings)?))
                }
                Some(tab) => Ok(Ok(tab.clone())),
                None if which == Which::CurrentOrFirst => Ok(Err(self.room_for_a_tab(caller, settings)?)),
                None => {
                    Err(ErrorCode::NotFound.because("This thread has no tab. browser_navigate opens one."))
                }
            },
        }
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

fn pictures_first() -> ToolError {
    ErrorCode::NotAllowed.because("browser_action has the browser. Call it with action close first.")
}
