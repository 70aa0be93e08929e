//! `--start`: runs the app's server for as long as the scenarios need it.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tabherd_config::text::one_line;
use tabherd_flow::scenario::Scenario;
use tempfile::NamedTempFile;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

const START_TIMEOUT: Duration = Duration::from_secs(120);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_LOG_LINES: usize = 20;

/// Dropping it ends the command, and all that it started.
pub struct Server {
    shell: Child,
    group: Pid,
    log: NamedTempFile,
}

impl Server {
    /// Runs a shell command, and waits until every address at which a scenario starts takes connections.
    pub async fn start(command: &str, scenarios: &[Scenario]) -> Result<Self> {
        let address = |url: &str| {
            let url = Url::parse(url).ok()?;
            Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
        };
        let addresses: BTreeSet<_> =
            scenarios.iter().flat_map(Scenario::start_urls).filter_map(|it| address(&it)).collect();
        let mut awaited = silent(addresses.iter().cloned()).await;
        // The tests would run against whatever that is, such as yesterday's build.
        ensure!(
            !awaited.is_empty(),
            "{} answers already; stop that server, or leave out --start",
            addresses.iter().join(", ")
        );
        let log = NamedTempFile::new()?;
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).process_group(0).stdin(Stdio::null());
        let shell = shell.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?).spawn();
        let shell = shell.context("cannot run the --start command")?;
        let group =
            shell.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("it has no process id")?;
        let (mut server, deadline) = (Self { shell, group, log }, Instant::now() + START_TIMEOUT);
        while let Some(first) = awaited.first() {
            // One that ends well may have left the server running behind it.
            if let Some(status) = server.shell.try_wait()?.filter(|status| !status.success()) {
                bail!("the --start command ended with {status}{}", server.last_words());
            }
            let waited = humantime::format_duration(START_TIMEOUT);
            ensure!(
                Instant::now() < deadline,
                "{first} does not answer {waited} after --start{}",
                server.last_words()
            );
            sleep(POLL_INTERVAL).await;
            awaited = silent(awaited).await;
        }
        Ok(server)
    }

    fn last_words(&self) -> String {
        let log = std::fs::read(self.log.path()).unwrap_or_default();
        String::from_utf8_lossy(&log)
            .lines()
            .tail(MAX_LOG_LINES)
            .map(|line| format!("\n  {}", one_line(line)))
            .collect()
    }
}

/// The addresses that take no connection.
async fn silent(addresses: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut silent = Vec::new();
    for address in addresses {
        if !matches!(timeout(CONNECT_TIMEOUT, TcpStream::connect(&address)).await, Ok(Ok(_))) {
            silent.push(address);
        }
    }
    silent
}

impl Drop for Server {
    fn drop(&mut self) {
        let (mut is_running, deadline) =
            (kill_process_group(self.group, Signal::TERM).is_ok(), Instant::now() + STOP_TIMEOUT);
        while is_running && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL);
            // A shell that has ended stays in its group until it is waited for.
            drop(self.shell.try_wait());
            is_running = test_kill_process_group(self.group).is_ok();
        }
        if is_running {
            let _ = kill_process_group(self.group, Signal::KILL);
        }
    }
}
