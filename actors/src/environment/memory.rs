//! Measures the browsers' memory, and finds the pages that take far more than their share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use tabherd_providers::blocking;
use tabherd_providers::platform::memory::bytes_by_process;

use super::LiveTab;

/// What an ordinary site's tab takes.
pub(super) const TYPICAL_TAB_MIB: u64 = 120;

pub(super) struct Usage {
    /// The bytes of each process.
    processes: BTreeMap<u32, u64>,
    /// The processes of each live tab, by its slot. They are looked up only when memory is short.
    tabs: BTreeMap<u64, BTreeSet<u32>>,
}

impl Usage {
    /// `groups` are the browsers' process groups.
    pub async fn measure(groups: Vec<u32>, live: BTreeMap<u64, Arc<dyn LiveTab>>, limit_mib: u64) -> Self {
        let browsers = groups.clone();
        let processes = blocking(move || bytes_by_process(&groups)).await;
        let mut usage = Self { processes, tabs: BTreeMap::new() };
        if usage.total_mib() > limit_mib {
            let look_up = |(slot, tab): (u64, Arc<dyn LiveTab>)| async move {
                Some((slot, tab.screen()?.processes().await))
            };
            usage.tabs = join_all(live.into_iter().map(look_up)).await.into_iter().flatten().collect();
            usage.attribute_unclaimed(&browsers);
        }
        usage
    }

    /// Gives the largest unclaimed process to the tab that reported none, if there is just one such tab.
    /// A page that grows in an endless loop cannot report its process.
    fn attribute_unclaimed(&mut self, browsers: &[u32]) {
        let unclaimed =
            self.processes.iter().filter(|(id, _)| !self.is_claimed(id) && !browsers.contains(id));
        let largest = unclaimed.max_by_key(|(_, bytes)| **bytes).map(|(&id, _)| id);
        if let [only] = &mut self.tabs.values_mut().filter(|ids| ids.is_empty()).collect::<Vec<_>>()[..] {
            only.extend(largest);
        }
    }

    fn is_claimed(&self, process: &u32) -> bool {
        self.tabs.values().any(|ids| ids.contains(process))
    }

    pub fn total_mib(&self) -> u64 {
        self.processes.values().sum::<u64>() >> 20
    }

    fn mib_of(&self, processes: &BTreeSet<u32>) -> u64 {
        processes.iter().filter_map(|id| self.processes.get(id)).sum::<u64>() >> 20
    }

    /// The slots and sizes of the tabs that take over a quarter of the limit, largest first.
    pub fn oversized_tabs(&self, limit_mib: u64) -> Vec<(u64, u64)> {
        let sizes = self.tabs.iter().map(|(&slot, processes)| (slot, self.mib_of(processes)));
        let mut oversized: Vec<_> =
            sizes.filter(|&(_, mib)| mib > (limit_mib / 4).max(TYPICAL_TAB_MIB * 2)).collect();
        oversized.sort_by_key(|&(_, mib)| std::cmp::Reverse(mib));
        oversized
    }

    /// Stops counting a tab that is being closed, and gives its processes.
    pub fn discount_tab(&mut self, slot: u64) -> BTreeSet<u32> {
        let processes = self.tabs.remove(&slot).unwrap_or_default();
        self.processes.retain(|id, _| !processes.contains(id));
        processes
    }

    /// Stops counting the processes of closed tabs, which take a moment to exit. Forgets those that have.
    pub fn discount_exiting(&mut self, exiting: &mut BTreeSet<u32>) {
        exiting.retain(|id| !self.is_claimed(id) && self.processes.remove(id).is_some());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(processes: &[(u32, u64)], tabs: &[&[u32]]) -> Usage {
        Usage {
            processes: processes.iter().map(|&(id, mib)| (id, mib << 20)).collect(),
            tabs: (1..).zip(tabs.iter().map(|ids| ids.iter().copied().collect())).collect(),
        }
    }

    #[test]
    fn a_tab_is_greedy_only_beside_both_the_limit_and_an_ordinary_tab() {
        let usage = usage(&[(1, 200), (2, 200), (3, 100), (4, 900)], &[&[1], &[2, 3], &[4]]);
        assert_eq!(usage.oversized_tabs(100), [(3, 900), (2, 300)]);
        assert_eq!(usage.oversized_tabs(1300), [(3, 900)]);
    }

    #[test]
    fn an_unclaimed_process_is_blamed_on_a_silent_tab_only_if_there_is_one() {
        let processes = [(1, 3000), (2, 30), (3, 900)];
        let (mut one, mut two) = (usage(&processes, &[&[2], &[]]), usage(&processes, &[&[], &[]]));
        one.attribute_unclaimed(&[1]);
        two.attribute_unclaimed(&[1]);
        assert_eq!((one.oversized_tabs(500), two.oversized_tabs(500)), (vec![(2, 900)], vec![]));
    }

    #[test]
    fn a_closed_tab_s_process_is_not_held_against_the_others() {
        let mut exiting = usage(&[(2, 30), (3, 900)], &[&[2], &[3]]).discount_tab(2);
        let mut next = usage(&[(2, 30), (3, 900)], &[&[2]]);
        next.discount_exiting(&mut exiting);
        assert_eq!(next.total_mib(), 30);
    }
}
