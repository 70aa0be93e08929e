//! Every thread's tabs, and who is in control of them.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, post};
use futures::future::join_all;
use tabherd_actors::tab::{Holder, TabInfo};
use tabherd_actors::thread::{HandTab, ListTabs};
use tabherd_config::TabId;
use tabherd_providers::audit::Entry;

use super::{Answer, ApiError, Routes, State};

pub fn routes() -> Routes {
    Routes::new().route("/tabs", get(list)).route("/tabs/{id}/holder", post(hand))
}

async fn list(daemon: State) -> Answer<Vec<TabInfo>> {
    let lists =
        join_all(daemon.services.threads.list().iter().map(|thread| thread.actor().send(ListTabs))).await;
    // A thread that has just ended has no tabs.
    let lists = lists.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
    Ok(Json(lists.concat()))
}

async fn hand(daemon: State, Path(tab): Path<TabId>, Json(to): Json<Holder>) -> Answer<()> {
    for thread in daemon.services.threads.list() {
        if thread.actor().send(HandTab { tab, to }).await.unwrap_or(Ok(false))? {
            let what = match to {
                Holder::Agent => "resume",
                Holder::Person => "take-over",
                Holder::Stopped => "stop",
            };
            let who = Entry {
                agent: Some(thread.agent.clone()),
                thread: Some(thread.id),
                tab: Some(tab),
                ..Entry::default()
            };
            daemon.services.audit.record(Entry::by_operator(what, who));
            return Ok(Json(()));
        }
    }
    Err(ApiError::new(
        StatusCode::NOT_FOUND,
        format!("there is no tab {tab}; `tabherd tabs list` shows them"),
    ))
}
