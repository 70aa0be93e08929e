//! A daemon in a state folder of its own, and the command line pointed at it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::{Agent, ReservedPort, Revision, Site, WAIT_TIMEOUT, eventually};

/// No name but localhost resolves, so no test can reach beyond this machine.
const SETTINGS: &str = r#"[browser]
args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]

[approvals]
desktop_notifications = false

[filters]
lists = []
"#;

#[derive(Debug, Clone, Deserialize)]
pub struct Credential {
    pub id: String,
    pub token: String,
    pub url: String,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub struct Daemon {
    folder: TempDir,
    process: Option<Child>,
    port: ReservedPort,
    /// Serves the pages that this daemon's agents go to.
    pub site: Site,
    /// Further variables for the daemon and the commands.
    pub environment: Vec<(&'static str, String)>,
}

impl Daemon {
    pub async fn start() -> Self {
        Self::with_settings(&[]).await
    }

    /// Each pair is what `tabherd settings set` takes.
    pub async fn with_settings(settings: &[(&str, &str)]) -> Self {
        let mut daemon = Self::not_started().await;
        for (key, value) in settings {
            daemon.cli(&["settings", "set", key, value]).await;
        }
        daemon.serve().await;
        daemon
    }

    pub async fn not_started() -> Self {
        let folder = tempfile::Builder::new().prefix("tabherd-test-").tempdir().unwrap();
        let daemon = Self {
            folder,
            process: None,
            port: ReservedPort::pick(),
            site: Site::start().await,
            environment: Vec::new(),
        };
        fs::create_dir(daemon.home()).unwrap();
        fs::create_dir(daemon.temporary()).unwrap();
        fs::write(daemon.settings_file(), SETTINGS).unwrap();
        daemon
    }

    /// A folder for the test's own files, removed with the daemon.
    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    pub fn home(&self) -> PathBuf {
        self.scratch().join("home")
    }

    /// The daemon's `TMPDIR`.
    pub fn temporary(&self) -> PathBuf {
        self.scratch().join("tmp")
    }

    pub fn settings_file(&self) -> PathBuf {
        self.home().join("settings.toml")
    }

    fn announcement(&self) -> Option<Value> {
        serde_json::from_slice(&fs::read(self.home().join("daemon.json")).ok()?).ok()
    }

    pub fn url(&self) -> String {
        self.announcement().expect("a daemon has started")["url"].as_str().unwrap().to_owned()
    }

    pub fn pid(&self) -> u32 {
        self.announcement().expect("a daemon has started")["pid"].as_u64().unwrap() as u32
    }

    /// Runs `tabherd serve`, on the same port as before if it has run.
    pub async fn serve(&mut self) {
        let stderr = fs::File::create(self.scratch().join("stderr")).unwrap();
        let listen = format!("127.0.0.1:{}", self.port);
        let mut process = self.command(&["serve", "--listen", &listen]).stderr(stderr).spawn().unwrap();
        let pid = process.id().unwrap();
        eventually("the daemon answers", async || {
            let stderr = || fs::read_to_string(self.scratch().join("stderr")).unwrap();
            assert!(process.try_wait().unwrap().is_none(), "the daemon exited: {}", stderr());
            self.announcement().is_some_and(|daemon| daemon["pid"] == pid)
        })
        .await;
        self.process = Some(process);
    }

    /// Signals the daemon that [`Self::serve`] started, and gives its exit code.
    pub async fn end_with(&mut self, signal: Signal) -> Option<i32> {
        let mut process = self.process.take().expect("it was started by `serve`");
        kill(process.id().unwrap(), signal);
        tokio::time::timeout(WAIT_TIMEOUT, process.wait()).await.expect("the daemon exits").unwrap().code()
    }

    pub async fn crash(&mut self) {
        self.end_with(Signal::KILL).await;
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    /// Bash, in which `tabherd` is the command line for this daemon.
    pub fn shell(&self) -> Command {
        let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = self.program("bash".into());
        shell.env("PATH", path);
        shell
    }

    fn program(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.env("TABHERD_HOME", self.home()).env("TMPDIR", self.temporary());
        command.env_remove("TABHERD_TOKEN").env_remove("TABHERD_URL").env("TABHERD_KEY_STORE", "file");
        command.envs(self.environment.clone()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub async fn try_cli(&self, arguments: &[&str], stdin: &str) -> Finished {
        let mut command = self.command(arguments);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = process.stdin.take().unwrap();
        // A command that fails early reads none of it.
        let feeding = async move { drop(input.write_all(stdin.as_bytes()).await) };
        let ended =
            tokio::time::timeout(WAIT_TIMEOUT, async { tokio::join!(feeding, process.wait_with_output()).1 });
        let output = ended.await.unwrap_or_else(|_| panic!("tabherd {arguments:?} never ended")).unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command that must succeed, and gives its stdout.
    pub async fn cli(&self, arguments: &[&str]) -> String {
        let finished = self.try_cli(arguments, "").await;
        assert_eq!(finished.code, Some(0), "tabherd {arguments:?}: {finished:?}");
        finished.stdout
    }

    /// Runs a command that must fail, and gives its stderr.
    pub async fn refused(&self, arguments: &[&str]) -> String {
        let finished = self.try_cli(arguments, "").await;
        assert!(matches!(finished.code, Some(1 | 2)), "tabherd {arguments:?}: {finished:?}");
        finished.stderr
    }

    pub async fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.cli(&[arguments, &["--json"]].concat()).await).unwrap()
    }

    /// What `tabherd FAMILY list` shows.
    pub async fn list(&self, family: &str) -> Vec<Value> {
        serde_json::from_value(self.json(&[family, "list"]).await).unwrap()
    }

    pub async fn token(&self, agent: &str, grants: &[&str]) -> Credential {
        serde_json::from_value(self.json(&[&["token", "create", agent], grants].concat()).await).unwrap()
    }

    /// A new thread over HTTP.
    pub async fn agent(&self, name: &str, grants: &[&str]) -> Agent {
        Agent::over_http(self, self.token(name, grants).await, Revision::default()).await
    }

    /// A new thread through `tabherd mcp`.
    pub async fn stdio_agent(&self, flags: &[&str]) -> Agent {
        Agent::over_stdio(self, self.command(&[&["mcp"], flags].concat()), Revision::default()).await
    }

    /// The files of the state folder, its logs among them, that hold `secret` in the clear.
    pub fn files_holding(&self, secret: &str) -> Vec<PathBuf> {
        files_holding(vec![self.home(), self.scratch().join("stderr")], secret)
    }
}

pub(crate) fn files_holding(mut unread: Vec<PathBuf>, secret: &str) -> Vec<PathBuf> {
    let mut holding = Vec::new();
    while let Some(path) = unread.pop() {
        unread.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        if fs::read(&path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(secret)) {
            holding.push(path);
        }
    }
    holding
}

impl Drop for Daemon {
    /// By command, since a bridge may have started a daemon that is no child of ours.
    fn drop(&mut self) {
        let _ = self.command(&["stop"]).as_std_mut().output();
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.home().join("logs/daemon.log")).unwrap_or_default());
        }
    }
}

pub fn kill(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

pub fn http_client() -> reqwest::Client {
    #[expect(deprecated, reason = "reqwest wants a provider even for plain HTTP")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn binary() -> PathBuf {
    let beside_the_tests = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("tabherd");
    let path = std::env::var_os("TABHERD_BIN").map_or_else(beside_the_tests, PathBuf::from);
    assert!(
        path.is_file(),
        "{} is missing: run `cargo test --workspace`, or set TABHERD_BIN",
        path.display()
    );
    path
}
