//! This machine's name and its copy of Tabherd, how much memory it has, and how much of it the browsers use.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use tabherd_config::EnvironmentName;

/// The host's name, with `-` for each dot. Blocks the first time.
pub fn name() -> EnvironmentName {
    static NAME: LazyLock<EnvironmentName> = LazyLock::new(|| {
        let name =
            crate::child::command("uname").arg("-n").output().map(|output| output.stdout).unwrap_or_default();
        let plain = |&byte: &u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '-' };
        let name: String = name.trim_ascii().iter().take(64).map(plain).collect();
        name.trim_start_matches('-').parse().or_else(|_| "unnamed".parse()).expect("that is a plain name")
    });
    NAME.clone()
}

/// The machine's memory, or its container's limit if that is lower.
pub fn memory_mib() -> u64 {
    /// Where the size cannot be read.
    const ASSUMED_MIB: u64 = 8192;
    static SIZE: LazyLock<u64> =
        LazyLock::new(|| platform::memory_bytes().map_or(ASSUMED_MIB, |bytes| bytes >> 20));
    *SIZE
}

/// The private memory, in bytes, of each process in these groups. Empty where it cannot be read.
pub fn memory_by_process(groups: &[u32]) -> BTreeMap<u32, u64> {
    platform::private_bytes(groups)
}

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::BTreeMap;
    use std::fs;
    use std::path::Path;

    fn number(text: &str, index: usize) -> Option<u64> {
        text.split_whitespace().nth(index)?.parse().ok()
    }

    pub fn memory_bytes() -> Option<u64> {
        let total = number(&fs::read_to_string("/proc/meminfo").ok()?, 1)? << 10;
        let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let group = Path::new("/sys/fs/cgroup")
            .join(own.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or(""));
        let files = group.ancestors().map(|group| group.join("memory.max"));
        let files = files.chain(["/sys/fs/cgroup/memory/memory.limit_in_bytes".into()]);
        files.filter_map(|file| number(&fs::read_to_string(file).ok()?, 0)).chain([total]).min()
    }

    pub fn private_bytes(groups: &[u32]) -> BTreeMap<u32, u64> {
        let pages = |process: &Path| {
            let stat = fs::read_to_string(process.join("stat")).ok()?;
            let group = number(stat.rsplit_once(')')?.1, 2)?;
            groups.iter().find(|&&wanted| u64::from(wanted) == group)?;
            let sizes = fs::read_to_string(process.join("statm")).ok()?;
            number(&sizes, 1)?.checked_sub(number(&sizes, 2)?)
        };
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let size = |process: fs::DirEntry| {
            let id = process.file_name().to_str()?.parse().ok()?;
            Some((id, pages(&process.path())? * rustix::param::page_size() as u64))
        };
        processes.filter_map(size).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub fn memory_bytes() -> Option<u64> {
        None
    }

    pub fn private_bytes(_: &[u32]) -> super::BTreeMap<u32, u64> {
        super::BTreeMap::new()
    }
}
