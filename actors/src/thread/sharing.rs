//! Opens a tab in a project's browser, where a person has shared some sites.

use tabherd_config::{AgentName, Origin, ToolError};
use url::Url;

use super::ThreadActors;
use super::messages::{CheckShared, OpenShared, TabsAt};
use crate::caller::{Caller, ThreadTable};
use crate::tab::TabRef;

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
