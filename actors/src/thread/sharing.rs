//! A thread's way into its project's browser, where a person has shared some sites.

use std::sync::Arc;

use actix::prelude::*;
use futures::future::join_all;
use tabherd_config::{AgentName, ErrorCode, Origin, ToolError};
use url::Url;

use super::tabs::Answer;
use super::{Thread, ThreadActors};
use crate::caller::{Caller, ThreadTable};
use crate::tab::{BrowserKind, Checkpoint, Loan, PageTransfer, TabRef};

/// What a tab in the project browser starts with.
pub enum SharedTab {
    /// The person's own, showing that address already.
    Lent(TabRef),
    New(TabRef),
}

/// Opens a tab for `url` in the thread's own project's browser.
pub async fn open_shared(
    threads: &ThreadTable,
    actors: &ThreadActors,
    caller: &Caller,
    url: &Url,
    include_image: Option<bool>,
) -> Result<SharedTab, ToolError> {
    let project = &caller.grants.project;
    let own = actors.get(caller.id);
    // A page that is lent and then finds no room would be lost to the person.
    own.send(CheckShared(Origin::of(url))).await??;
    let mut loan = None;
    for owner in threads.list().iter().filter(|thread| thread.agent == AgentName::of_project(project)) {
        for tab in actors.get(owner.id).send(TabsAt(url.clone())).await?? {
            if loan.is_none() {
                loan = tab.lend().await;
            }
        }
    }
    let kind = if loan.is_some() { SharedTab::Lent } else { SharedTab::New };
    own.send(OpenShared { loan, include_image }).await?.map(kind)
}

struct TabsAt(Url);

impl Message for TabsAt {
    type Result = Result<Vec<TabRef>, ToolError>;
}

impl Handler<TabsAt> for Thread {
    type Result = Answer<Vec<TabRef>>;

    fn handle(&mut self, TabsAt(url): TabsAt, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| {
            let shows = |tab: &&TabRef| tab.url().split('#').next() == url.as_str().split('#').next();
            fut::ok(thread.tabs.open().iter().filter(shows).cloned().collect())
        })
    }
}

/// Whether the thread may open a tab at that site in its project's browser, and has room for one.
struct CheckShared(Option<Origin>);

impl Message for CheckShared {
    type Result = Result<(), ToolError>;
}

impl Handler<CheckShared> for Thread {
    type Result = Answer<()>;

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

struct OpenShared {
    loan: Option<(PageTransfer, Loan)>,
    include_image: Option<bool>,
}

impl Message for OpenShared {
    type Result = Result<TabRef, ToolError>;
}

impl Handler<OpenShared> for Thread {
    type Result = Answer<TabRef>;

    fn handle(
        &mut self,
        OpenShared { loan, include_image }: OpenShared,
        _: &mut Context<Self>,
    ) -> Self::Result {
        self.with_tabs(move |thread| match thread.room_for_a_tab() {
            Ok(checkpoint) => {
                let (page, loan) = loan.unzip();
                let browser_kind = BrowserKind::Project { loan: Arc::new(loan.into()) };
                thread.open_tab(Checkpoint { include_image, ..checkpoint }, browser_kind, page)
            }
            Err(error) => Box::pin(fut::err(error)),
        })
    }
}

/// Closes the thread's tabs in the project browser: all of them, or those on sites that are no longer shared.
pub(crate) enum EndSharing {
    All,
    Unshared,
}

impl Message for EndSharing {
    type Result = Result<(), ToolError>;
}

impl Handler<EndSharing> for Thread {
    type Result = Answer<()>;

    fn handle(&mut self, which: EndSharing, _: &mut Context<Self>) -> Self::Result {
        self.with_tabs(move |thread| {
            let sharing = thread.deps.trust.sharing(&thread.caller.grants.project);
            let stays = |tab: &TabRef| {
                matches!(which, EndSharing::Unshared)
                    && tab.origins().iter().all(|origin| sharing.covers(origin))
            };
            let ended = thread
                .tabs
                .open()
                .iter()
                .filter(|tab| matches!(tab.browser_kind, BrowserKind::Project { .. }) && !stays(tab));
            let closing = join_all(ended.map(TabRef::discard));
            async move { closing.await.into_iter().collect() }.into_actor(thread)
        })
    }
}
