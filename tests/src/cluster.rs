//! Several daemons on a real NATS server of their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use futures::future::join_all;
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::{Agent, Credential, Daemon, ReservedPort, Revision, eventually};

pub struct Nats {
    folder: TempDir,
    process: Option<Child>,
    port: ReservedPort,
}

impl Nats {
    pub async fn start() -> Self {
        let mut nats = Self::not_started();
        nats.serve("").await;
        nats
    }

    pub fn not_started() -> Self {
        let nats = Self { folder: tempfile::tempdir().unwrap(), process: None, port: ReservedPort::pick() };
        fs::write(nats.folder().join("cluster.key"), rand::random::<[u8; 32]>()).unwrap();
        nats
    }

    /// Where it keeps its streams, and where paths in its configuration start.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// On the same port as before if it has run. `configuration` is added to its file.
    pub async fn serve(&mut self, configuration: &str) {
        let usual = format!("host: 127.0.0.1\nport: {}\njetstream {{ store_dir: \".\" }}", self.port);
        fs::write(self.folder().join("nats.conf"), format!("{usual}\n{configuration}\n")).unwrap();
        let mut command = Command::new("nats-server");
        command.args(["-c", "nats.conf"]).current_dir(self.folder()).stderr(Stdio::null()).kill_on_drop(true);
        self.process = Some(command.spawn().expect("nats-server is installed"));
        let address = ("127.0.0.1", self.port.number());
        eventually("NATS listens", async || TcpStream::connect(address).await.is_ok()).await;
    }

    pub async fn crash(&mut self) {
        self.process.take().expect("it runs").kill().await.unwrap();
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Makes `daemon` a node from its next start on.
    pub async fn enrol(&self, daemon: &Daemon, settings: &[(&str, &str)]) {
        let (url, key) = (self.url(), self.folder().join("cluster.key"));
        let own = [("cluster.nats_url", &*url), ("cluster.key_file", key.to_str().unwrap())];
        for (key, value) in own.iter().chain(settings) {
            daemon.cli(&["settings", "set", key, value]).await;
        }
    }

    /// Their environments are `n0`, `n1` and so on, and their pages are on the first one's site.
    pub async fn nodes<const N: usize>(&self, settings: &[(&str, &str)]) -> [Daemon; N] {
        let node = async |number| {
            let (mut node, name) = (Daemon::not_started().await, format!("n{number}"));
            let flags = format!("args = [\"--user-agent={name}\", ");
            let text = fs::read_to_string(node.settings_file()).unwrap().replacen("args = [", &flags, 1);
            fs::write(node.settings_file(), text).unwrap();
            self.enrol(&node, &[&[("cluster.environment", &*name)], settings].concat()).await;
            node.serve().await;
            node
        };
        let mut nodes = join_all((0..N).map(node)).await;
        let site = nodes[0].site.clone();
        nodes.iter_mut().for_each(|node| node.site = site.clone());
        nodes.try_into().ok().unwrap()
    }

    /// The files of its streams that hold `secret` in the clear.
    pub fn files_holding(&self, secret: &str) -> Vec<PathBuf> {
        crate::daemon::files_holding(vec![self.folder().join("jetstream")], secret)
    }
}

impl Daemon {
    /// That thread, reached through this node. The revision has no session that a restart could lose.
    pub async fn reach(&self, credential: &Credential) -> Agent {
        let credential = Credential { url: format!("{}/mcp", self.url()), ..credential.clone() };
        Agent::over_http(self, credential, Revision::July2026).await
    }

    /// The environment of the node that hosts `agent`. Empty while there is none.
    pub async fn host_of(&self, agent: &str) -> String {
        let nodes: Vec<Value> = serde_json::from_value(self.json(&["nodes"]).await).unwrap();
        let host = nodes.iter().find(|node| node["agents"].as_array().unwrap().contains(&agent.into()));
        host.and_then(|node| node["environment"].as_str()).unwrap_or_default().to_owned()
    }

    /// Whether it has a lease.
    pub async fn is_healthy(&self) -> bool {
        let health = crate::http_client().get(format!("{}/healthz", self.url())).send().await;
        health.is_ok_and(|health| health.status().is_success())
    }
}
