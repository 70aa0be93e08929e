//! Ends a cluster node's browser with the node's lease.
//!
//! A daemon that is stopped or frozen cannot do that itself, while its pages go on running with the
//! agents' sign-ins. So a small process beside each browser is told how long the lease has left.

use std::io::{self, BufRead};
use std::process::Stdio;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::Chromium;
use crate::lease::Lease;

/// The hidden command of the `tabherd` binary that runs [`run`].
pub const COMMAND: &str = "watchdog";
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// Kills `group` unless each line on stdin comes within the milliseconds that the last one gave.
pub fn run(group: i32) {
    let (told, news) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin()
            .lock()
            .lines()
            .map_while(|line| line.ok()?.parse().ok())
            .try_for_each(|left| told.send(left))
    });
    // The first line is written as this process starts.
    let mut left = 10 * HEARTBEAT_INTERVAL;
    loop {
        match news.recv_timeout(left) {
            Ok(millis) => left = Duration::from_millis(millis),
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            Err(mpsc::RecvTimeoutError::Timeout) => break,
        }
    }
    // Group 1 would mean every process.
    let _already_gone =
        Pid::from_raw(group).filter(|_| group > 1).map(|it| kill_process_group(it, Signal::KILL));
}

pub(super) fn start(browser: &Arc<Chromium>) {
    let (Some(lease), Some(group)) = (Lease::installed(), browser.process_group()) else { return };
    let (exited, browser) = (browser.exited(), Arc::downgrade(browser));
    tokio::spawn(async move {
        let watched = async {
            if let Err(error) = feed(&lease, group).await {
                tracing::warn!(%error, "a browser has no watchdog, and would outlive a pause of this node");
            }
            std::future::pending().await
        };
        lease
            .bound(async {
                tokio::select! { () = exited => {}, () = watched => {} }
            })
            .await;
        browser.upgrade().iter().for_each(|browser| browser.kill());
    });
}

async fn feed(lease: &Lease, group: u32) -> io::Result<()> {
    let mut command = Command::from(crate::child::command(tabherd_config::this_program()?));
    command.arg0("tabherd").args([COMMAND, &group.to_string()]).stdin(Stdio::piped()).stdout(Stdio::null());
    // In a group of its own, since Ctrl-Z stops the daemon's.
    let mut watchdog = command.process_group(0).kill_on_drop(true).spawn()?;
    let mut news = watchdog.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    loop {
        news.write_all(format!("{}\n", (lease.remaining() + HEARTBEAT_INTERVAL).as_millis()).as_bytes())
            .await?;
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
    }
}
