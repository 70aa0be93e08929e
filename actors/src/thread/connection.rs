//! A thread's connection to a person's own browser, and the question that comes before it.

use std::sync::Arc;

use actix::prelude::*;
use futures::future::join_all;
use tabherd_config::{GateId, ToolError};
use tabherd_providers::browser::UserTab;

use super::Thread;
use super::tabs::Answer;
use crate::gate::OpenGate;
use crate::tab::{BrowserKind, Remote, TabRef};

#[derive(Default)]
pub(super) struct Connection {
    remote: Option<Arc<Remote>>,
    /// The last question, with the tab that it offers to borrow. A new one withdraws it.
    asked: Option<(OpenGate, Option<UserTab>)>,
}

impl Thread {
    /// The browser that this thread is connected to, or that the settings name for every thread.
    pub(super) fn remote(&mut self) -> Option<Arc<Remote>> {
        // A thread without capabilities is a person's visit to a profile.
        if self.connection.remote.is_none() && !self.caller.grants.can.is_empty() {
            let standing = self.deps.settings.values().browser.remote.clone();
            self.connection.remote = standing.map(|address| Remote::new(address, true));
        }
        self.connection.remote.clone()
    }

    /// Leaves the person's browser, and every tab in it, open.
    pub(super) fn disconnect(&mut self) -> impl Future<Output = ()> + use<> {
        self.connection = Connection::default();
        let leaving = join_all(
            self.tabs.open().iter().filter(|tab| tab.browser_kind.is_remote()).map(|tab| tab.discard()),
        );
        async move { drop(leaving.await) }
    }

    /// Whether the settings have taken away what allowed the connection.
    pub(super) fn connection_is_withdrawn(&self) -> bool {
        let settings = &self.deps.settings.values().browser;
        let borrows = self
            .tabs
            .open()
            .iter()
            .any(|tab| matches!(tab.browser_kind, BrowserKind::Remote { borrowed: Some(_), .. }));
        match &self.connection.remote {
            Some(remote) if remote.standing => {
                settings.remote.as_ref() != Some(&remote.address) || borrows && !settings.allow_connect
            }
            connected => (connected.is_some() || self.connection.asked.is_some()) && !settings.allow_connect,
        }
    }
}

pub struct FindRemote;

impl Message for FindRemote {
    type Result = Option<Arc<Remote>>;
}

impl Handler<FindRemote> for Thread {
    type Result = Option<Arc<Remote>>;

    fn handle(&mut self, _: FindRemote, _: &mut Context<Self>) -> Self::Result {
        self.remote()
    }
}

/// Ends the connection that there is, and from now on opens new tabs in this browser, if one is given.
pub struct UseRemote(pub Option<Arc<Remote>>);

impl Message for UseRemote {
    type Result = ();
}

impl Handler<UseRemote> for Thread {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, UseRemote(remote): UseRemote, _: &mut Context<Self>) -> Self::Result {
        let left = self.disconnect();
        self.connection.remote = remote;
        Box::pin(left)
    }
}

/// Keeps a gate about a connection open.
pub struct AskToConnect(pub OpenGate, pub Option<UserTab>);

impl Message for AskToConnect {
    type Result = ();
}

impl Handler<AskToConnect> for Thread {
    type Result = ();

    fn handle(&mut self, AskToConnect(gate, tab): AskToConnect, _: &mut Context<Self>) {
        self.connection.asked = Some((gate, tab));
    }
}

/// The tab that the person was shown when they said yes to that gate.
pub struct OfferedTab(pub GateId);

impl Message for OfferedTab {
    type Result = Option<UserTab>;
}

impl Handler<OfferedTab> for Thread {
    type Result = Option<UserTab>;

    fn handle(&mut self, OfferedTab(id): OfferedTab, _: &mut Context<Self>) -> Self::Result {
        self.connection.asked.take_if(|(gate, _)| gate.id() == id).and_then(|(_, tab)| tab)
    }
}

pub struct BorrowTab {
    pub remote: Arc<Remote>,
    pub tab: UserTab,
}

impl Message for BorrowTab {
    type Result = Result<TabRef, ToolError>;
}

impl Handler<BorrowTab> for Thread {
    type Result = Answer<TabRef>;

    fn handle(&mut self, BorrowTab { remote, tab }: BorrowTab, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| match thread.room_for_a_tab() {
            Ok(checkpoint) => {
                thread.open_tab(checkpoint, BrowserKind::Remote { remote, borrowed: Some(tab) }, None)
            }
            Err(error) => Box::pin(fut::err(error)),
        })
    }
}
