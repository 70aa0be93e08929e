//! A desktop of the test's own: Xvfb, a session bus, and GTK programs on them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::{Daemon, eventually};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
/// The system's own, which has the GTK bindings whatever else is on the path.
const PYTHON: &str = "/usr/bin/python3";

pub struct Desktop {
    folder: TempDir,
    environment: Vec<(&'static str, String)>,
    /// Each leads a group, with whatever it has started.
    processes: Vec<Child>,
}

impl Desktop {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let own = folder.path().display().to_string();
        let mut environment = vec![("XDG_RUNTIME_DIR", own.clone()), ("HOME", own.clone())];
        environment.extend(
            [("GDK_BACKEND", "x11"), ("GSK_RENDERER", "cairo"), ("GSETTINGS_BACKEND", "memory")]
                .map(|(k, v)| (k, v.into())),
        );
        let mut desktop = Self { folder, environment, processes: Vec::new() };
        let display = desktop.serve("Xvfb", &["-displayfd", "1", "-nolisten", "tcp", "-noreset"]);
        desktop.environment.push(("DISPLAY", format!(":{display}")));
        let listen = format!("--address=unix:path={own}/bus");
        let bus = desktop.serve("dbus-daemon", &["--session", "--nofork", "--print-address", &listen]);
        desktop.environment.push(("DBUS_SESSION_BUS_ADDRESS", bus));
        desktop
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.envs(self.environment.clone()).stdin(Stdio::null()).stderr(Stdio::null()).process_group(0);
        command
    }

    /// Gives the address that the server prints once it is ready.
    fn serve(&mut self, program: &str, arguments: &[&str]) -> String {
        let server = self.command(program, arguments).stdout(Stdio::piped()).spawn();
        self.processes.push(server.unwrap_or_else(|error| panic!("{program} is needed: {error}")));
        let mut address = String::new();
        let output = self.processes.last_mut().unwrap().stdout.as_mut().unwrap();
        BufReader::new(output).read_line(&mut address).unwrap();
        assert!(!address.is_empty(), "{program} did not start");
        address.trim().to_owned()
    }

    /// A daemon in this session, with computer use switched on.
    pub async fn daemon(&self) -> Daemon {
        let mut daemon = Daemon::not_started().await;
        daemon.environment.clone_from(&self.environment);
        daemon.environment.push(("AT_SPI_BUS_ADDRESS", String::new()));
        daemon.cli(&["settings", "set", "computer.enabled", "true"]).await;
        daemon.serve().await;
        daemon
    }

    fn log(&self, app: &str) -> PathBuf {
        self.folder.path().join(format!("{app}.log"))
    }

    pub async fn open(&mut self, app: &str, title: &str) {
        self.run("gtk-app.py", app, title).await;
    }

    /// `fixture` is given the app's name and title, and prints `ready`.
    pub async fn run(&mut self, fixture: &str, app: &str, title: &str) {
        let log = File::create(self.log(app)).unwrap();
        let mut process = self
            .command(PYTHON, &[&format!("{FIXTURES}/{fixture}"), app, title])
            .stdout(log)
            .spawn()
            .unwrap();
        eventually("the GTK program is ready", async || {
            assert!(process.try_wait().unwrap().is_none(), "it needs python3-gi, and GTK 3 and 4 for it");
            fs::read_to_string(self.log(app)).unwrap().contains("ready")
        })
        .await;
        self.processes.push(process);
    }

    /// What has happened to the app since it was ready, any key, click or use of the clipboard included.
    pub fn reports(&self, app: &str) -> Vec<String> {
        let log = fs::read_to_string(self.log(app)).unwrap();
        log.lines().filter(|&line| line != "ready").map(str::to_owned).collect()
    }

    /// Runs `xdotool`, which stands in for the person's own hands and eyes.
    pub fn person(&self, arguments: &[&str]) -> String {
        let output = self.command("xdotool", arguments).output().expect("xdotool is needed");
        assert!(output.status.success(), "xdotool {arguments:?} failed");
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        for process in self.processes.iter_mut().rev() {
            let _already_gone = kill_process_group(Pid::from_child(process), Signal::TERM);
            drop(process.wait());
        }
    }
}
