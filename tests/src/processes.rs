//! The processes that a daemon has started, as `ps` shows them.

use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::Daemon;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    parent: u32,
    pub command: String,
}

impl Process {
    /// Those that have exited are left out, even if nobody has collected them yet.
    fn all() -> Vec<Self> {
        let listing = Command::new("ps").args(["-axww", "-o", "pid=,ppid=,stat=,command="]).output().unwrap();
        let read = |line: &str| {
            let mut words = line.split_whitespace();
            let (pid, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            let running = !words.next()?.starts_with('Z');
            let command = words.collect::<Vec<_>>().join(" ");
            (running && !command.starts_with("ps ")).then_some(Self { pid, parent, command })
        };
        String::from_utf8_lossy(&listing.stdout).lines().filter_map(read).collect()
    }

    /// The children of `ancestor`, their children, and so on.
    pub fn below(ancestor: u32) -> Vec<Self> {
        let (all, mut found, mut parents) = (Self::all(), Vec::new(), vec![ancestor]);
        while let Some(parent) = parents.pop() {
            for child in all.iter().filter(|process| process.parent == parent) {
                parents.push(child.pid);
                found.push(child.clone());
            }
        }
        found
    }

    /// Those of `earlier` that still run, whoever their parent is by now.
    pub fn left_of(earlier: &[Self]) -> Vec<Self> {
        let known =
            |now: &Self| earlier.iter().any(|then| (then.pid, &then.command) == (now.pid, &now.command));
        Self::all().into_iter().filter(known).collect()
    }

    pub fn is_renderer(&self) -> bool {
        self.command.contains("--type=renderer")
    }

    pub fn is_stopped(&self) -> bool {
        let state = Command::new("ps").args(["-o", "stat=", "-p", &self.pid.to_string()]).output().unwrap();
        state.stdout.trim_ascii().starts_with(b"T")
    }

    /// Says whether it was still there.
    pub fn signal(&self, signal: Signal) -> bool {
        Pid::from_raw(self.pid.cast_signed()).is_some_and(|pid| kill_process(pid, signal).is_ok())
    }
}

/// Chromium or Chrome itself, where it behaves otherwise than the headless shell.
pub fn full_browser() -> PathBuf {
    let names = [
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ];
    names.iter().find_map(|name| which::which(name).ok()).expect("Chromium or Chrome is installed")
}

impl Daemon {
    pub fn processes(&self) -> Vec<Process> {
        Process::below(self.pid())
    }

    /// The main process of each browser, without the shells that start it.
    pub fn browsers(&self) -> Vec<Process> {
        let is_main = |command: &str| {
            command.contains("--remote-debugging-pipe")
                && !command.contains("--type=")
                && !command.starts_with("/bin/sh")
        };
        self.processes().into_iter().filter(|process| is_main(&process.command)).collect()
    }

    pub fn renderers(&self) -> Vec<Process> {
        self.processes().into_iter().filter(Process::is_renderer).collect()
    }
}
