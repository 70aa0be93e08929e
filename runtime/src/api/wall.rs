//! The wall: every thread with its tabs and its latest steps, sent again as it changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::response::Response;
use futures::future::join_all;
use futures::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tabherd_actors::activity::Feed;
use tabherd_actors::caller::Caller;
use tabherd_actors::tab::{ListTabs, TabInfo, TabStatus};
use tabherd_config::{AgentName, ThreadId};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_protocol::api::runs::RunView;
use tokio::time::{sleep, timeout};

use super::tokens::TokenView;
use super::{Api, approvals, socket, status};
use crate::auth::OperatorAuth;
use crate::cluster::peers;
use crate::daemon::{Daemon, State};
use crate::error::ApiError;

/// The shortest time between updates. However busy the agents are, a person reads no faster.
const MIN_UPDATE_INTERVAL: Duration = Duration::from_millis(250);
/// The delay for each card sent. Drawing it costs a browser that may share the agents' machine.
const DELAY_PER_CARD: Duration = Duration::from_millis(60);
/// The longest time between updates. Tabs change without a call too, and an update is also a heartbeat.
const MAX_UPDATE_INTERVAL: Duration = Duration::from_millis(750);

#[derive(Serialize)]
struct Card {
    #[serde(flatten)]
    thread: TokenView,
    tabs: Vec<TabInfo>,
    #[serde(flatten)]
    feed: Feed,
    working: bool,
}

/// What a paired device gets of a [`Card`].
#[derive(Serialize, Deserialize)]
struct DeviceCard {
    id: ThreadId,
    agent: AgentName,
    stopped: bool,
    /// A node of an earlier release does not say.
    #[serde(default)]
    working: bool,
    tabs: Vec<TabInfo>,
}

impl DeviceCard {
    /// It has only the tabs of a hand-off, which are those that the device may open.
    fn of(card: &RawValue, gates: &[GateView]) -> Option<Box<RawValue>> {
        let mut card: Self = serde_json::from_str(card.get()).ok()?;
        let hand_offs =
            || gates.iter().filter(|gate| gate.thread == card.id && gate.kind == GateKind::Handoff);
        card.tabs
            .retain(|tab| hand_offs().any(|gate| gate.tab == Some(tab.id) || tab.state == TabStatus::Human));
        to_raw_value(&card).ok()
    }
}

/// What one node has for the wall.
#[derive(Serialize, Deserialize)]
pub struct NodeWall {
    cards: Vec<(ThreadId, Box<RawValue>)>,
    runs: Vec<RunView>,
}

#[derive(Serialize)]
struct Update {
    /// The id of every thread.
    threads: Vec<ThreadId>,
    /// The cards that have changed since the last update.
    cards: Vec<Box<RawValue>>,
    approvals: Vec<GateView>,
    /// The runs that are not over.
    runs: Vec<RunView>,
    problems: Vec<String>,
}

const WALL_DOCS: &str = r#"Follow every thread
About once a second, and sooner on a change, a text message has "threads" (every id), "cards" (each Token
that has changed, with its "tabs", "deeds", "count", "sites", "running" and "working"), "approvals", "runs"
(those that are not over) and "problems". A paired device gets no runs and no problems, and of each agent only
"id", "agent", "stopped", "working" and the "tabs" of its hand-off."#;

pub fn routes(api: &mut Api) {
    api.get("/wall", open, WALL_DOCS);
}

async fn open(
    daemon: State,
    Extension(auth): Extension<OperatorAuth>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, ApiError> {
    let is_device = auth.is_device();
    socket::accept(upgrade, daemon.0.clone(), auth, move |socket| follow(daemon.0, socket, is_device))
}

async fn follow(daemon: Arc<Daemon>, socket: WebSocket, is_device: bool) -> Option<()> {
    let (services, (mut outbox, mut inbox)) = (&daemon.services, socket.split());
    let (mut calls, mut gates) = (services.activity.subscribe(), services.gates.subscribe());
    let mut sent = HashMap::<ThreadId, String>::new();
    loop {
        let others = async {
            let Some(cluster) = &services.cluster else { return Vec::new() };
            peers::gather::<NodeWall>(cluster, "/node/wall").await
        };
        let mut threads = services.all_threads().list();
        let (waiting, mut all, others) =
            tokio::join!(approvals::waiting(services), node_wall(&daemon), others);
        for other in others {
            all.cards.extend(other.cards);
            all.runs.extend(other.runs);
        }
        let mut problems = [status::problems(services), waiting.problems].concat();
        if is_device {
            // A thread that can do nothing is a person's own browser.
            threads.retain(|thread| !thread.grants.can.is_empty());
            let cards = all.cards.into_iter().filter(|(id, _)| threads.iter().any(|thread| thread.id == *id));
            let cards = cards.filter_map(|(id, card)| Some((id, DeviceCard::of(&card, &waiting.gates)?)));
            all = NodeWall { cards: cards.collect(), runs: Vec::new() };
            problems.clear();
        }
        let cards = all.cards.into_iter().filter_map(|(thread, json)| {
            (sent.insert(thread, json.get().to_owned()).as_deref() != Some(json.get())).then_some(json)
        });
        let update = Update {
            cards: cards.collect(),
            threads: threads.iter().map(|thread| thread.id).collect(),
            approvals: waiting.gates,
            runs: all.runs,
            problems,
        };
        sent.retain(|thread, _| update.threads.binary_search(thread).is_ok());
        socket::send(&mut outbox, socket::json(&update)).await?;
        sleep(MIN_UPDATE_INTERVAL).await;
        let rest = (DELAY_PER_CARD * update.cards.len() as u32).saturating_sub(MIN_UPDATE_INTERVAL);
        tokio::select! {
            _ = sleep(rest).then(|()| calls.changed()) => {}
            _ = gates.changed() => {}
            () = sleep(MAX_UPDATE_INTERVAL) => {}
            message = inbox.next() => drop(message?.ok()?),
        }
    }
}

pub async fn node_wall(daemon: &Daemon) -> NodeWall {
    let (services, threads) = (&daemon.services, daemon.services.threads.list());
    let runs: Vec<_> = services.runs.list().into_iter().filter(|run| !run.status.is_over()).collect();
    let cards =
        join_all(threads.iter().map(|thread| card(daemon, thread, &runs))).await.into_iter().flatten();
    NodeWall {
        cards: cards.filter_map(|card| Some((card.thread.id, to_raw_value(&card).ok()?))).collect(),
        runs,
    }
}

/// A thread's card. `None` if the thread is slow to answer, which must not hold up the others.
async fn card(daemon: &Daemon, thread: &Caller, runs: &[RunView]) -> Option<Card> {
    let listed = daemon.services.thread_actors.get(thread.id).send(ListTabs);
    let tabs = timeout(MAX_UPDATE_INTERVAL, listed).await.ok()?.ok()?.unwrap_or_default();
    let feed = daemon.services.activity.of(thread.id);
    let working = feed.is_active() || runs.iter().any(|run| run.is_under_way_for(thread.id));
    Some(Card { thread: thread.clone().into(), tabs, feed, working })
}
