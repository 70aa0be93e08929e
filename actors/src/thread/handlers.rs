//! What the Thread does with each message.

use std::sync::Arc;

use actix::prelude::*;
use futures::future::{join_all, try_join_all};
use tabherd_config::{ErrorCode, TabId, ToolError};

use super::Thread;
use super::actor::AtomicResult;
use super::messages::{
    AskToConnect, BorrowTab, CheckShared, EndSharing, FindRemote, FindTab, OpenShared, ReachTab, SetStopped,
    SignedOut, TabsAt, UseRemote,
};
use super::tabs::Choice;
use crate::caller::Caller;
use crate::run::{self, Resume, RunRef, StartRun};
use crate::schedule::{CloseTabs, Command};
use crate::tab::{AdoptPopup, BrowserKind, Checkpoint, ListTabs, Remote, TabInfo, TabRef, TellAgent};

impl Handler<StartRun> for Thread {
    /// Atomic, so that the limits hold in a race.
    type Result = AtomicResponse<Self, Result<RunRef, ToolError>>;

    fn handle(&mut self, start: StartRun, _: &mut Context<Self>) -> Self::Result {
        let (runs, owner, children) =
            (self.deps.runs.clone(), self.caller.clone(), self.parent.children.clone());
        let starts_on_a_page = self.has_tabs();
        let registered =
            async move { run::register(&runs, &owner, &children, start, starts_on_a_page).await };
        AtomicResponse::new(Box::pin(registered.into_actor(self).map_ok(|run, thread, _| {
            thread.resume_runs();
            run
        })))
    }
}

impl Handler<Resume> for Thread {
    type Result = ();

    fn handle(&mut self, _: Resume, _: &mut Context<Self>) {
        self.resume_runs();
    }
}

impl Handler<Command> for Thread {
    type Result = ResponseFuture<Result<(), ToolError>>;

    fn handle(&mut self, command: Command, _: &mut Context<Self>) -> Self::Result {
        let answer = self.schedule.as_ref().map(|schedule| schedule.send(command));
        Box::pin(async move { answer.ok_or_else(Caller::revocation)?.await? })
    }
}

impl Handler<CloseTabs> for Thread {
    type Result = AtomicResult<()>;

    fn handle(&mut self, _: CloseTabs, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(|thread| thread.close_browsing().into_actor(thread).map(|(), _, _| Ok(())))
    }
}

impl Handler<FindTab> for Thread {
    type Result = AtomicResult<TabRef>;

    fn handle(&mut self, FindTab(which): FindTab, _: &mut Context<Self>) -> Self::Result {
        let remote = self.remote();
        self.with_tabs(move |thread| {
            let settings = &thread.deps.settings.values().browser;
            match thread.tabs.choose(&thread.caller, settings, which, remote.is_some()) {
                Ok(Choice::New(checkpoint)) => {
                    let browser_kind = remote
                        .map_or(BrowserKind::Own, |remote| BrowserKind::Remote { remote, borrowed: None });
                    thread.open_tab(*checkpoint, browser_kind, None)
                }
                Ok(Choice::Open(tab)) => Box::pin(fut::ok(tab)),
                Err(error) => Box::pin(fut::err(error)),
            }
        })
    }
}

impl Handler<ListTabs> for Thread {
    type Result = AtomicResult<Vec<TabInfo>>;

    fn handle(&mut self, _: ListTabs, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(|thread| fut::ok(thread.tabs.list()))
    }
}

impl Handler<ReachTab> for Thread {
    type Result = AtomicResult<TabRef>;

    fn handle(&mut self, ReachTab(id): ReachTab, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| fut::ready(thread.tabs.find(id).cloned()))
    }
}

impl Handler<AdoptPopup> for Thread {
    type Result = AtomicResult<Option<TabId>>;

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
                emulation: popup.page.emulation(),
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

impl Handler<SetStopped> for Thread {
    type Result = AtomicResult<()>;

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

impl Handler<SignedOut> for Thread {
    type Result = AtomicResult<()>;

    fn handle(&mut self, _: SignedOut, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(|thread| {
            let emptied: Vec<_> = thread.tabs.open.iter().map(TabRef::sign_out).collect();
            async move { try_join_all(emptied).await.map(drop) }.into_actor(thread)
        })
    }
}

impl Handler<FindRemote> for Thread {
    type Result = Option<Arc<Remote>>;

    fn handle(&mut self, _: FindRemote, _: &mut Context<Self>) -> Self::Result {
        self.remote()
    }
}

impl Handler<UseRemote> for Thread {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, UseRemote(remote): UseRemote, _: &mut Context<Self>) -> Self::Result {
        let left = self.disconnect();
        self.connection.remote = remote;
        Box::pin(left)
    }
}

impl Handler<AskToConnect> for Thread {
    type Result = ();

    fn handle(&mut self, AskToConnect(gate): AskToConnect, _: &mut Context<Self>) {
        self.connection.asked = Some(gate);
    }
}

impl Handler<BorrowTab> for Thread {
    type Result = AtomicResult<TabRef>;

    fn handle(&mut self, BorrowTab { remote, tab }: BorrowTab, _: &mut Context<Self>) -> Self::Result {
        self.open_if_room(BrowserKind::Remote { remote, borrowed: Some(tab) }, None, None)
    }
}

impl Handler<TabsAt> for Thread {
    type Result = AtomicResult<Vec<TabRef>>;

    fn handle(&mut self, TabsAt(url): TabsAt, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| {
            let shows = |tab: &&TabRef| tab.url().split('#').next() == url.as_str().split('#').next();
            fut::ok(thread.tabs.open.iter().filter(shows).cloned().collect())
        })
    }
}

impl Handler<CheckShared> for Thread {
    type Result = AtomicResult<()>;

    fn handle(&mut self, CheckShared(origin): CheckShared, _: &mut Context<Self>) -> Self::Result {
        if !origin.is_some_and(|origin| self.deps.trust.shares_with(&self.caller, &origin)) {
            let project = &self.caller.grants.project;
            let fact = format!("The browser of project {project} does not share that site with this thread");
            let error =
                ErrorCode::NotAllowed.because(format!("{fact}. A person can share it in the console."));
            return AtomicResponse::new(Box::pin(fut::err(error)));
        }
        self.with_tabs(|thread| fut::ready(thread.room_for_a_tab().map(drop)))
    }
}

impl Handler<OpenShared> for Thread {
    type Result = AtomicResult<TabRef>;

    fn handle(&mut self, shared: OpenShared, _: &mut Context<Self>) -> Self::Result {
        let (page, loan) = shared.loan.unzip();
        self.open_if_room(BrowserKind::Project { loan: Arc::new(loan.into()) }, page, shared.include_image)
    }
}

impl Handler<EndSharing> for Thread {
    type Result = AtomicResult<()>;

    fn handle(&mut self, which: EndSharing, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| {
            let sharing = thread.deps.trust.sharing(&thread.caller.grants.project);
            let stays = |tab: &TabRef| {
                matches!(which, EndSharing::Unshared)
                    && tab.origins().iter().all(|origin| sharing.covers(origin))
            };
            let shared =
                thread.tabs.open.iter().filter(|tab| matches!(tab.browser_kind, BrowserKind::Project { .. }));
            let closing = join_all(shared.filter(|tab| !stays(tab)).map(TabRef::discard));
            async move { closing.await.into_iter().collect() }.into_actor(thread)
        })
    }
}
