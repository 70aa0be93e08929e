//! The memory of the machine and of its processes.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, io, process, thread};

use rustix::process::{Pid, Resource, Rlimit, getpgid, setrlimit};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::IS_MACOS;

const LIMIT_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// The machine's memory, or its container's limit if that is lower.
pub fn total_bytes() -> Option<u64> {
    let own = sysinfo::get_current_pid().ok()?;
    let mut system = measure(ProcessesToUpdate::Some(&[own]))?;
    system.refresh_memory();
    let limit = system.process(own).and_then(sysinfo::Process::cgroup_limits);
    Some(limit.map_or(system.total_memory(), |limit| limit.total_memory))
}

/// The bytes of each process in these groups. On macOS that includes the pages that they share.
pub fn bytes_by_process(groups: &[u32]) -> BTreeMap<u32, u64> {
    let is_wanted = |id: u32| {
        let group = Pid::from_raw(id.cast_signed()).and_then(|id| getpgid(Some(id)).ok());
        group.is_some_and(|group| groups.contains(&group.as_raw_nonzero().get().cast_unsigned()))
    };
    let system = measure(ProcessesToUpdate::All);
    let all = system.iter().flat_map(System::processes).map(|(id, process)| (id.as_u32(), process.memory()));
    let wanted = all.filter(|&(id, _)| is_wanted(id));
    wanted.filter_map(|(id, resident)| Some((id, resident.checked_sub(shared_bytes(id)?)?))).collect()
}

/// Ends this process if it takes more than `bytes`.
pub fn limit_own(bytes: u64) -> io::Result<()> {
    if !IS_MACOS {
        return Ok(setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?);
    }
    // macOS enforces no such limit.
    let own = sysinfo::Pid::from_u32(process::id());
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
    fn a_group_s_processes_are_measured_and_no_others() {
        let group = rustix::process::getpgrp().as_raw_nonzero().get().cast_unsigned();
        let own = bytes_by_process(&[group])[&process::id()];
        assert!(0 < own && own < total_bytes().unwrap());
        assert_eq!(bytes_by_process(&[]), BTreeMap::new());
    }
}
