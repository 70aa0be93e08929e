//! The tabs that are live, and those that wait to be.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tabherd_config::settings::BrowserSettings;
use tabherd_providers::browser::Screen;
use tabherd_providers::machine;
use tokio::time::Instant;

use super::memory::{TYPICAL_TAB_MIB, Usage};
use super::messages::Vacate;
use super::{Admit, Environment};
use crate::framework::Handle;

/// Reading every process's size takes milliseconds, and freed memory takes a moment to show.
const MEASURE_INTERVAL: Duration = Duration::from_secs(1);

/// The next slot's number. It is not a field, since a slot may be given back to the Environment after its restart.
static NEXT_SLOT: AtomicU64 = AtomicU64::new(0);

/// A tab, as the Environment knows it.
pub trait LiveTab: Send + Sync {
    /// Its page, for finding its processes.
    fn screen(&self) -> Option<Screen>;

    fn is_with_person(&self) -> bool;

    /// Since when it could have been parked. `None` while it cannot be.
    fn idle_since(&self) -> Option<Instant>;

    fn has_unsent_input(&self) -> bool;

    fn is_parking(&self) -> bool;

    fn park(&self);

    /// Closes its page for the memory that it takes. Unless it is `urgent`, a running call ends first.
    fn evict(&self, mib: u64, urgent: bool);
}

#[derive(Default)]
pub(super) struct LiveTabPool {
    live: BTreeMap<u64, Arc<dyn LiveTab>>,
    /// In order of arrival. Each waits for a bounded time, and is a call in flight.
    waiting: VecDeque<Admit>,
    /// How many tabs to park for the sake of memory. While there are any, no tab is admitted.
    surplus: usize,
    short_of_memory: bool,
    measured: Option<Instant>,
    /// The processes of pages that were closed for their size.
    exiting: BTreeSet<u32>,
}

/// The browsers may have three fifths of the machine or container.
fn memory_limit_mib(settings: &BrowserSettings) -> u64 {
    settings.max_memory_mib.unwrap_or_else(|| machine::memory_mib() * 3 / 5)
}

pub fn tab_limit(settings: &BrowserSettings) -> usize {
    settings.max_live_tabs.unwrap_or_else(|| (memory_limit_mib(settings) / TYPICAL_TAB_MIB).max(2) as usize)
}

impl LiveTabPool {
    pub fn is_empty(&self) -> bool {
        self.live.is_empty() && self.waiting.is_empty()
    }

    pub fn is_under_pressure(&self) -> bool {
        !self.waiting.is_empty() || self.short_of_memory && self.live.len() > 1
    }

    /// `None` if the last measure is recent enough.
    pub fn measure(
        &self,
        groups: Vec<u32>,
        settings: &BrowserSettings,
    ) -> Option<impl Future<Output = Usage> + use<>> {
        let is_due =
            self.measured.is_none_or(|at| !self.is_under_pressure() || at.elapsed() > MEASURE_INTERVAL);
        is_due.then(|| Usage::measure(groups, self.live.clone(), memory_limit_mib(settings)))
    }

    /// Closes oversized pages first, so that the others need not be parked.
    fn evict_oversized(&mut self, usage: &mut Usage, limit_mib: u64) {
        for (slot, mib) in usage.oversized_tabs(limit_mib) {
            let others_need_room = self.live.len() + self.waiting.len() > 1;
            let Some(tab) = self.live.get(&slot).filter(|tab| !tab.is_with_person()) else {
                continue;
            };
            if usage.total_mib() > limit_mib && (others_need_room || mib > limit_mib) {
                tab.evict(mib, mib > limit_mib);
                self.exiting.extend(usage.discount_tab(slot));
            }
        }
    }

    pub fn note_memory(&mut self, mut usage: Usage, settings: &BrowserSettings) {
        usage.discount_exiting(&mut self.exiting);
        self.evict_oversized(&mut usage, memory_limit_mib(settings));
        let used_mib = usage.total_mib();
        let excess = used_mib.saturating_sub(memory_limit_mib(settings));
        self.measured = Some(Instant::now());
        self.short_of_memory = excess > 0;
        // One tab stays whatever it takes: parking it after each call would lose the agent's work.
        let share = (excess * self.live.len() as u64).div_ceil(used_mib.max(1)) as usize;
        self.surplus = share.min(self.live.len().saturating_sub(1));
    }

    pub fn park_idle(&self, idle_close: Duration) {
        let idle = self
            .live
            .values()
            .filter(|tab| tab.idle_since().is_some_and(|since| since.elapsed() >= idle_close));
        idle.for_each(|tab| tab.park());
    }

    /// Admits the waiting tabs that there is room for, and parks idle tabs to make room for the rest: the least recently
    /// used first, and those with unsent input last.
    pub fn balance(&mut self, settings: &BrowserSettings, environment: &Handle<Environment>) {
        let limit = match self.short_of_memory {
            true => self.live.len().saturating_sub(self.surplus).clamp(1, tab_limit(settings)),
            false => tab_limit(settings),
        };
        self.waiting.retain(|waiting| !waiting.admitted.is_closed());
        while let Some(next) = self.waiting.pop_front_if(|_| self.live.len() < limit) {
            self.admit(next, environment);
        }
        let wanted = (self.live.len() + self.waiting.len()).saturating_sub(limit);
        let leaving = self.live.values().filter(|tab| tab.is_parking()).count();
        if wanted > leaving {
            let mut idle: Vec<_> =
                self.live.values().filter_map(|tab| Some((tab.idle_since()?, tab))).collect();
            idle.sort_by_key(|(since, tab)| (tab.has_unsent_input(), *since));
            idle.into_iter().take(wanted - leaving).for_each(|(_, tab)| tab.park());
        }
    }

    pub fn request(&mut self, admit: Admit, environment: &Handle<Environment>) {
        if admit.is_open { self.admit(admit, environment) } else { self.waiting.push_back(admit) }
    }

    pub fn vacate(&mut self, number: u64, settings: &BrowserSettings, environment: &Handle<Environment>) {
        if self.live.remove(&number).is_none() {
            return;
        }
        // Under a shortage, a tab that leaves is either one of the surplus or makes way for one that waits.
        if self.surplus > 0 {
            self.surplus -= 1;
        } else if let Some(next) = self.waiting.pop_front_if(|_| self.short_of_memory) {
            self.admit(next, environment);
        }
        self.balance(settings, environment);
    }

    fn admit(&mut self, Admit { tab, admitted, .. }: Admit, environment: &Handle<Environment>) {
        let number = NEXT_SLOT.fetch_add(1, Ordering::Relaxed);
        self.live.insert(number, tab);
        let _gave_up = admitted.send(LiveSlot { number, environment: environment.clone() });
    }
}

/// A tab's place among the live tabs. Dropping it makes room for another.
pub struct LiveSlot {
    number: u64,
    environment: Handle<Environment>,
}

impl Drop for LiveSlot {
    fn drop(&mut self) {
        self.environment.tell(Vacate(self.number));
    }
}
