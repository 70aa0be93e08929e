//! Installing and starting each product.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use serde_json::json;
use tabherd_tests::{Agent, Credential, Daemon, GRANTED, Revision, eventually};
use tokio::process::{Child, Command};

use super::bare::Bare;
use super::client::{Client, call};
use crate::{Outcome, install};

const PACKAGES: [&str; 3] = ["@playwright/mcp@0.0.88", "chrome-devtools-mcp@1.17.0", "agent-browser@0.41.2"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Product {
    Tabherd,
    Playwright,
    Devtools,
    AgentBrowser,
    BareCdp,
}

impl Product {
    pub const ALL: [Self; 5] =
        [Self::Tabherd, Self::Playwright, Self::Devtools, Self::AgentBrowser, Self::BareCdp];

    pub fn name(self) -> &'static str {
        ["Tabherd", "Playwright", "DevTools", "agent-browser", "bare CDP"][self as usize]
    }

    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Tabherd | Self::BareCdp)
    }
}

/// Sites are kept apart as in Tabherd, and nothing is reached beyond this machine.
const BROWSER_FLAGS: &str = "--site-per-process --disable-background-networking --disable-component-update \
    --disable-sync '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost'";

/// Writes a script that starts the browser with those flags: not every peer can pass on one with a comma.
fn write_launcher(path: &Path, browser: &Path) -> std::io::Result<()> {
    let browser = browser.to_string_lossy().replace('\'', r"'\''");
    let sandbox = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    std::fs::write(path, format!("#!/bin/sh\nexec '{browser}' {BROWSER_FLAGS} {sandbox} \"$@\"\n"))?;
    make_executable(path)
}

fn make_executable(path: &Path) -> std::io::Result<()> {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))
}

/// All that a product needs before it is started.
pub struct Stage {
    product: Product,
    browser: PathBuf,
    modules: PathBuf,
    /// For the others it is never started, and only lends its folders.
    daemon: Daemon,
    server: Option<Child>,
}

impl Stage {
    pub async fn set(product: Product, browser: &Path) -> Outcome<Self> {
        let daemon = Daemon::not_started().await;
        daemon.cli(&["settings", "set", "browser.executable", &browser.to_string_lossy()]).await;
        let modules = if product.is_peer() { install::npm(&PACKAGES).await? } else { PathBuf::new() };
        let launcher = daemon.scratch().join("browser");
        write_launcher(&launcher, browser)?;
        Ok(Self { product, browser: launcher, modules, daemon, server: None })
    }

    /// Runs with a home of its own, so that the user's settings change nothing.
    fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let (mut command, folder) = (Command::new(program), self.daemon.temporary());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("LANG", "C.UTF-8");
        command.env("HOME", &folder).env("TMPDIR", &folder).current_dir(folder).kill_on_drop(true);
        command
    }

    fn playwright(&self) -> Outcome<Command> {
        let launch = json!({"executablePath": self.browser});
        let config = self.daemon.scratch().join("playwright.json");
        std::fs::write(
            &config,
            json!({"browser": {"browserName": "chromium", "launchOptions": launch}}).to_string(),
        )?;
        let mut command = self.program("node");
        command
            .arg(self.modules.join("@playwright/mcp/cli.js"))
            .args(["--headless", "--isolated", "--config"])
            .arg(config);
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        Ok(command)
    }

    fn devtools(&self) -> Command {
        let mut command = self.program("node");
        command.arg(self.modules.join(".bin/chrome-devtools-mcp")).args([
            "--headless",
            "--isolated",
            "--viewport=1280x800",
        ]);
        command
            .args(["--no-usage-statistics", "--no-performance-crux", "--executablePath"])
            .arg(&self.browser);
        command
            .env("CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS", "1")
            .env("CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS", "1");
        command
    }

    fn agent_browser(&self, session: usize) -> Outcome<Command> {
        let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
        let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let program = self.modules.join(format!("agent-browser/bin/agent-browser-{system}-{processor}"));
        // Its install script would have done this.
        make_executable(&program)?;
        let mut command = self.program(program);
        command.args(["mcp", "--tools", "all"]).env("AGENT_BROWSER_SESSION", format!("s{session}"));
        command.env("AGENT_BROWSER_EXECUTABLE_PATH", &self.browser);
        command.env("AGENT_BROWSER_NO_VERSION_CHECK", "1");
        Ok(command)
    }

    fn client(&self, agent: impl Into<Arc<Agent>>, page: usize) -> Client {
        Client::Mcp { product: self.product, agent: agent.into(), page }
    }

    async fn over_stdio(&self, command: Command) -> Agent {
        Agent::over_stdio(&self.daemon, command, Revision::default()).await
    }

    /// `look` is the script by which the bare protocol reads a page.
    pub async fn start_one(&mut self, look: &'static str) -> Outcome<Client> {
        let command = match self.product {
            Product::Tabherd => self.daemon.command(&[&["mcp"], GRANTED].concat()),
            Product::Playwright => self.playwright()?,
            Product::Devtools => self.devtools(),
            Product::AgentBrowser => self.agent_browser(0)?,
            Product::BareCdp => {
                let bare = Bare::start(self.program("/bin/sh"), &self.browser, look).await?;
                return Ok(Client::Bare(Box::new(bare.into())));
            }
        };
        Ok(self.client(self.over_stdio(command).await, 1))
    }

    /// Each product in its cheapest way of giving agents profiles of their own.
    pub async fn start_many(&mut self, count: usize) -> Outcome<Vec<Client>> {
        let mut clients = Vec::new();
        match self.product {
            Product::Tabherd => {
                self.daemon.serve().await;
                for number in 0..count {
                    clients.push(self.client(self.daemon.agent(&format!("agent{number}"), GRANTED).await, 1));
                }
            }
            Product::Playwright => {
                let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
                let (mut server, port) = (self.playwright()?, address.port().to_string());
                server
                    .args(["--host", "127.0.0.1", "--port", &port])
                    .stdout(Stdio::null())
                    .stderr(Stdio::null());
                self.server = Some(server.spawn()?);
                eventually("Playwright listens", async || {
                    tokio::net::TcpStream::connect(address).await.is_ok()
                })
                .await;
                let anyone = Credential {
                    id: String::new(),
                    token: "none".to_owned(),
                    url: format!("http://localhost:{port}/mcp"),
                };
                for _ in 0..count {
                    clients.push(self.client(
                        Agent::over_http(&self.daemon, anyone.clone(), Revision::default()).await,
                        1,
                    ));
                }
            }
            Product::Devtools => {
                let shared = Arc::new(self.over_stdio(self.devtools()).await);
                for number in 0..count {
                    call(
                        &shared,
                        "new_page",
                        json!({"url": "about:blank", "isolatedContext": format!("c{number}")}),
                    )
                    .await?;
                    // The first page is the one that the browser starts with.
                    clients.push(self.client(shared.clone(), number + 2));
                }
            }
            Product::AgentBrowser => {
                for number in 0..count {
                    clients.push(self.client(self.over_stdio(self.agent_browser(number)?).await, 1));
                }
            }
            Product::BareCdp => return Err("the bare protocol has no crowd".into()),
        }
        Ok(clients)
    }
}
