//! The memory of the machine and of its processes.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, io, iter, process, thread};

use rustix::process::{Resource, Rlimit, setrlimit};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::IS_MACOS;

const LIMIT_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// Numbers that are used again during a listing could make a cycle of parents.
const MAX_TREE_DEPTH: usize = 32;

/// The machine's memory, or its container's limit if that is lower.
pub fn total_bytes() -> Option<u64> {
    let own = Pid::from_u32(process::id());
    let mut system = measure(ProcessesToUpdate::Some(&[own]))?;
    system.refresh_memory();
    let limit = system.process(own).and_then(sysinfo::Process::cgroup_limits);
    Some(limit.map_or(system.total_memory(), |limit| limit.total_memory))
}

/// The bytes of each of these processes and their descendants. On macOS that includes the pages that they share.
pub fn bytes_by_process(roots: &[u32]) -> BTreeMap<u32, u64> {
    let Some(system) = measure(ProcessesToUpdate::All) else { return BTreeMap::new() };
    let is_wanted = |id: Pid| {
        let lineage = iter::successors(Some(id), |&id| system.process(id)?.parent());
        lineage.take(MAX_TREE_DEPTH).any(|id| roots.contains(&id.as_u32()))
    };
    let private = |id: u32, resident: u64| Some((id, resident.saturating_sub(shared_bytes(id)?)));
    let wanted = system.processes().iter().filter(|(id, _)| is_wanted(**id));
    wanted.filter_map(|(id, process)| private(id.as_u32(), process.memory())).collect()
}

/// Ends this process if it takes more than `bytes`.
pub fn limit_own(bytes: u64) -> io::Result<()> {
    if !IS_MACOS {
        return Ok(setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?);
    }
    // macOS enforces no such limit.
    let own = Pid::from_u32(process::id());
    let resident = move || Some(measure(ProcessesToUpdate::Some(&[own]))?.process(own)?.memory());
    thread::spawn(move || {
        while resident().is_none_or(|taken| taken <= bytes) {
            thread::sleep(LIMIT_CHECK_INTERVAL);
        }
        process::exit(1);
    });
    Ok(())
}

fn measure(processes: ProcessesToUpdate<'_>) -> Option<System> {
    let mut system = System::new().ok()?;
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(processes, false, only_memory);
    Some(system)
}

/// `None` if the process has gone.
fn shared_bytes(process: u32) -> Option<u64> {
    if IS_MACOS {
        return Some(0);
    }
    let sizes = fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    Some(sizes.split_whitespace().nth(2)?.parse::<u64>().ok()? * rustix::param::page_size() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_measured_with_its_parent_and_no_others() {
        let own = bytes_by_process(&[std::os::unix::process::parent_id()])[&process::id()];
        assert!(0 < own && own < total_bytes().unwrap());
        assert_eq!(bytes_by_process(&[]), BTreeMap::new());
    }
}
