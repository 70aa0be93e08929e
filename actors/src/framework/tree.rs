//! Who supervises whom. A node stands for one actor through all its incarnations.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use futures::future::join_all;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::Managed;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Running,
    Restarting,
    Stopping,
    Ended,
}

/// One actor and those below it, as `tabherd status` shows them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ActorView {
    pub kind: String,
    pub name: String,
    pub phase: Phase,
    pub restarts: u32,
    pub last_failure: Option<String>,
    pub children: Vec<ActorView>,
}

/// Is told the kind of each actor that is restarted.
pub(super) type Observer = Arc<dyn Fn(&'static str) + Send + Sync>;

#[derive(Default)]
pub(super) struct State {
    pub phase: Phase,
    pub restarts: u32,
    pub last_failure: Option<String>,
    /// Reported from outside the monitor, which has not acted on it yet.
    reported: Option<String>,
    children: BTreeMap<u64, Arc<Node>>,
}

pub(super) struct Node {
    serial: u64,
    pub kind: &'static str,
    pub name: String,
    stop_order: u8,
    parent: Weak<Node>,
    pub observer: Observer,
    pub state: Mutex<State>,
    report: Notify,
    /// Signalled with every message, so that the monitor looks for a freeze only while there is work.
    pub mail: Notify,
    pub asked_to_stop: CancellationToken,
    pub ended: CancellationToken,
}

impl Node {
    fn new(
        kind: &'static str,
        name: String,
        stop_order: u8,
        parent: Weak<Node>,
        observer: Observer,
    ) -> Arc<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            kind,
            name,
            stop_order,
            parent,
            observer,
            state: Mutex::default(),
            report: Notify::new(),
            mail: Notify::new(),
            asked_to_stop: CancellationToken::new(),
            ended: CancellationToken::new(),
        })
    }

    pub fn root(observer: Observer) -> Arc<Self> {
        Self::new("root", String::new(), 0, Weak::new(), observer)
    }

    pub fn add_child<A: Managed>(self: &Arc<Self>, name: String) -> Arc<Self> {
        let child = Self::new(A::KIND, name, A::STOP_ORDER, Arc::downgrade(self), self.observer.clone());
        let mut state = self.state.lock();
        if state.phase == Phase::Ended {
            child.asked_to_stop.cancel();
        }
        state.children.insert(child.serial, child.clone());
        child
    }

    pub fn fail(&self, reason: String) {
        self.state.lock().reported.get_or_insert(reason);
        self.report.notify_one();
    }

    pub async fn failure(&self) -> String {
        loop {
            if let Some(reason) = self.take_failure() {
                return reason;
            }
            self.report.notified().await;
        }
    }

    pub fn take_failure(&self) -> Option<String> {
        self.state.lock().reported.take()
    }

    pub fn escalate(&self, reason: &str) {
        if let Some(parent) = self.parent.upgrade() {
            parent.fail(format!(
                "{} keeps failing: {reason}",
                format!("{} {}", self.kind, self.name).trim_end()
            ));
        }
    }

    pub async fn stop_children(&self) {
        loop {
            let wave: Vec<Arc<Node>> = {
                let state = self.state.lock();
                let Some(first) = state.children.values().map(|child| child.stop_order).min() else { return };
                state.children.values().rev().filter(|child| child.stop_order == first).cloned().collect()
            };
            wave.iter().for_each(|child| child.asked_to_stop.cancel());
            join_all(wave.iter().map(|child| child.ended.cancelled())).await;
        }
    }

    pub fn end(&self) {
        self.state.lock().phase = Phase::Ended;
        if let Some(parent) = self.parent.upgrade() {
            parent.state.lock().children.remove(&self.serial);
        }
        self.ended.cancel();
    }

    pub fn view(&self) -> ActorView {
        let state = self.state.lock();
        ActorView {
            kind: self.kind.to_owned(),
            name: self.name.clone(),
            phase: state.phase,
            restarts: state.restarts,
            last_failure: state.last_failure.clone(),
            children: state.children.values().map(|child| child.view()).collect(),
        }
    }
}
