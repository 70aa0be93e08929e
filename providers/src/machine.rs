//! This machine's name, and how much memory it has.

use std::sync::LazyLock;

use tabherd_config::EnvironmentName;

use crate::platform::memory;

/// The host's name, with `-` for each dot.
pub fn name() -> EnvironmentName {
    static NAME: LazyLock<EnvironmentName> = LazyLock::new(|| {
        let name = sysinfo::System::host_name().unwrap_or_default();
        let plain = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '-' };
        let name: String = name.bytes().take(64).map(plain).collect();
        name.trim_start_matches('-').parse().or_else(|_| "unnamed".parse()).expect("that is a plain name")
    });
    NAME.clone()
}

/// The machine's memory, or its container's limit if that is lower.
pub fn memory_mib() -> u64 {
    /// Where the size cannot be read.
    const ASSUMED_MIB: u64 = 8192;
    static SIZE: LazyLock<u64> =
        LazyLock::new(|| memory::total_bytes().map_or(ASSUMED_MIB, |bytes| bytes >> 20));
    *SIZE
}
