//! The steps that each thread's tabs have taken, for export as a test.
//!
//! They hold what was typed, so they stay in memory and leave only through `tabherd_flow::export`, which takes
//! the secrets out. A thread's steps outlast it for a while, since a test is often wanted once an agent is done.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;
use parking_lot::Mutex;
use tabherd_config::{AgentName, Scrubber, TabId, ThreadId};
use tabherd_flow::export::TakenStep;
use tabherd_protocol::api::exports::Exportable;
use tabherd_protocol::api::runs::Element;
use tabherd_protocol::{Reply, View, ViewKind};

use super::description::{Description, without_query};
use super::now_millis;
use crate::caller::Caller;

/// The limits on one thread's steps. The oldest go first.
const MAX_STEPS: usize = 1000;
const MAX_STEP_BYTES: usize = 1 << 20;
/// The limit on the views that a thread's refs are looked up in, which is six full replies.
const MAX_VIEW_BYTES: usize = 90_000;
/// The limits on all ended threads together.
const MAX_ENDED: usize = 500;
const MAX_ENDED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct History(Mutex<Threads>);

#[derive(Default)]
struct Threads {
    live: BTreeMap<ThreadId, ThreadHistory>,
    /// The oldest first.
    ended: VecDeque<(ThreadId, ThreadHistory)>,
}

struct ThreadHistory {
    agent: AgentName,
    steps: VecDeque<Kept>,
    bytes: usize,
    /// When the last step that had to go was taken.
    cut_at: Option<u64>,
    /// The latest first.
    views: VecDeque<(TabId, View)>,
    /// The secret variables of its latest run.
    secrets: Scrubber,
}

struct Kept {
    step: TakenStep,
    at: u64,
    bytes: usize,
}

/// Some of a thread's steps.
pub struct Excerpt {
    pub agent: AgentName,
    pub steps: Vec<TakenStep>,
    /// Earlier ones were asked for, and are no longer kept.
    pub is_cut: bool,
}

impl Threads {
    fn all(&self) -> impl Iterator<Item = (ThreadId, &ThreadHistory, bool)> {
        let ended = self.ended.iter().map(|(id, history)| (*id, history, true));
        self.live.iter().map(|(id, history)| (*id, history, false)).chain(ended)
    }
}

impl History {
    /// What a ref stood for when the thread was last shown it.
    pub(crate) fn element(&self, thread: ThreadId, tab: TabId, reference: &str) -> Option<Element> {
        let threads = self.0.lock();
        let views = threads.live.get(&thread)?.views.iter().filter(|(of, _)| *of == tab);
        Element::find(views.map(|(_, view)| view), reference)
    }

    /// Masks these secrets in the thread's steps from now on, in place of any earlier ones.
    pub(crate) fn redact_with(&self, caller: &Caller, secrets: Scrubber) {
        if caller.is_valid() {
            self.0.lock().live.entry(caller.id).or_insert_with(|| ThreadHistory::of(caller)).secrets =
                secrets;
        }
    }

    pub(crate) fn add(&self, caller: &Caller, mut step: TakenStep) {
        if !caller.is_valid() {
            return;
        }
        let call = &mut step.call;
        let target = call.elements.last().map(|it| format!("{} \"{}\"", it.role, it.name));
        call.words = Description::of(&call.tool, &call.arguments).about(target.as_deref());
        let bytes = weight(&step);
        let mut threads = self.0.lock();
        let history = threads.live.entry(caller.id).or_insert_with(|| ThreadHistory::of(caller));
        if step.tab.is_some() && !step.before.is_empty() {
            history.arrive(step.tab, &step.before);
        }
        step.redact(&history.secrets);
        step.redact(caller.secrets());
        history.bytes += bytes;
        history.steps.push_back(Kept { step, at: now_millis(), bytes });
        while history.steps.len() > MAX_STEPS || history.bytes > MAX_STEP_BYTES {
            let Some(dropped) = history.steps.pop_front() else { break };
            (history.bytes, history.cut_at) = (history.bytes - dropped.bytes, Some(dropped.at));
        }
    }

    /// Notes what a reply has shown. It must have been redacted.
    pub(super) fn note_reply(&self, caller: &Caller, reply: &Reply) {
        let (Some(tab), Some(url), true) = (reply.tab(), reply.url(), caller.is_valid()) else { return };
        let mut threads = self.0.lock();
        let history = threads.live.entry(caller.id).or_insert_with(|| ThreadHistory::of(caller));
        history.arrive(Some(tab), url);
        let has_refs =
            |view: &&View| matches!(view.kind, Some(ViewKind::Page | ViewKind::Changes | ViewKind::Matches));
        if let Some(view) = reply.view.as_ref().filter(has_refs).filter(|view| !view.text.is_empty()) {
            history.views.push_front((tab, view.clone()));
            let mut bytes = 0;
            history.views.retain(|(_, view)| {
                bytes += view.text.len() + size_of::<View>();
                bytes <= MAX_VIEW_BYTES
            });
        }
    }

    pub(super) fn end(&self, thread: ThreadId) {
        let mut threads = self.0.lock();
        let Some(history) = threads.live.remove(&thread).filter(|it| !it.steps.is_empty()) else { return };
        threads.ended.retain(|(id, _)| *id != thread);
        threads.ended.push_back((thread, ThreadHistory { views: VecDeque::new(), ..history }));
        while threads.ended.len() > MAX_ENDED
            || threads.ended.iter().map(|(_, it)| it.bytes).sum::<usize>() > MAX_ENDED_BYTES
        {
            threads.ended.pop_front();
        }
    }

    pub fn knows(&self, thread: ThreadId) -> bool {
        self.0.lock().all().any(|(id, ..)| id == thread)
    }

    /// The steps that a thread has taken from `start` on, in milliseconds since 1970.
    pub fn since(&self, thread: ThreadId, start: u64) -> Option<Excerpt> {
        let threads = self.0.lock();
        let (_, history, _) = threads.all().find(|(id, ..)| *id == thread)?;
        Some(Excerpt {
            agent: history.agent.clone(),
            steps: history
                .steps
                .iter()
                .filter(|kept| kept.at >= start)
                .map(|kept| kept.step.clone())
                .collect(),
            is_cut: history.cut_at.is_some_and(|at| at >= start),
        })
    }

    /// The threads that have steps, the oldest first.
    pub fn list(&self) -> Vec<Exportable> {
        let threads = self.0.lock();
        let listed = threads.all().filter_map(|(id, ThreadHistory { agent, steps, .. }, has_ended)| {
            let (page, started) = (without_query(&steps.back()?.step.after).to_owned(), steps.front()?.at);
            Some(Exportable { id, agent: agent.clone(), steps: steps.len(), page, started, has_ended })
        });
        listed.sorted_by_key(|thread| thread.started).collect()
    }
}

impl ThreadHistory {
    fn of(caller: &Caller) -> Self {
        Self {
            agent: caller.agent.clone(),
            steps: VecDeque::new(),
            bytes: 0,
            cut_at: None,
            views: VecDeque::new(),
            secrets: Scrubber::default(),
        }
    }

    /// Notes where a tab's last step has led. A page may go on long after the step's reply.
    fn arrive(&mut self, tab: Option<TabId>, url: &str) {
        if let Some(last) = self.steps.iter_mut().rfind(|kept| kept.step.tab == tab) {
            last.step.after = self.secrets.scrub(url).into();
        }
    }
}

/// About how much memory a step takes.
fn weight(step: &TakenStep) -> usize {
    const FIXED_BYTES: usize = 600;
    let TakenStep { call, locators, before, after, .. } = step;
    let elements =
        call.elements.iter().flat_map(|it| [Some(&it.line), it.within.as_ref(), it.among.as_ref()]).flatten();
    let parts = locators.iter().flat_map(|it| &it.parts).map(|part| &part.text);
    let arguments =
        call.arguments.values().map(|value| value.as_str().map_or_else(|| value.to_string().len(), str::len));
    FIXED_BYTES
        + elements.chain(parts).chain([before, after]).map(String::len).chain(arguments).sum::<usize>()
}
