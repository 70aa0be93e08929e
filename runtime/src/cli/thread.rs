//! `mcp` and `exec`: a thread that lasts as long as the command.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use secrecy::ExposeSecret;
use tabherd_client::home::Home;
use tabherd_client::{Endpoint, HeldThread, output};
use tabherd_config::{AgentName, Grants};
use tabherd_protocol::api::threads::{Credential, NewThread};
use tokio::signal::unix::{SignalKind, signal};

use super::grants::GrantFlags;
use crate::{attach, bridge};

#[derive(clap::Args)]
pub(super) struct ThreadFlags {
    /// The agent whose sign-ins to use and keep; without it they are thrown away at the end
    #[arg(long, value_name = "NAME")]
    agent: Option<AgentName>,
    #[command(flatten)]
    grants: GrantFlags,
}

impl From<ThreadFlags> for NewThread {
    fn from(flags: ThreadFlags) -> Self {
        Self { agent: flags.agent, grants: flags.grants.into(), ..Self::default() }
    }
}

pub async fn mcp(home: &Home, new: NewThread) -> Result<()> {
    if let Some(endpoint) = Endpoint::from_environment(home)? {
        if new.agent.is_some() || new.grants != Grants::default() {
            output::remark(
                "tabherd: TABHERD_TOKEN is set, so its thread's agent and grants apply, not the flags",
            );
        }
        return bridge::run(endpoint).await;
    }
    let elsewhere = std::env::var_os("TABHERD_URL").is_some_and(|url| !url.is_empty());
    ensure!(!elsewhere, "TABHERD_URL is set without TABHERD_TOKEN; set both, or neither for a new thread");
    let thread = HeldThread::start(home, new).await?;
    let bridged = bridge::run(thread.endpoint()).await;
    thread.end().await;
    bridged
}

#[derive(clap::Args)]
pub struct Exec {
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    thread: ThreadFlags,
}

impl Exec {
    pub async fn run(self, home: &Home) -> Result<ExitCode> {
        let thread = HeldThread::start(home, self.thread.into()).await?;
        let code = run_as(home, &thread.credential, &self.command).await;
        thread.end().await;
        Ok(code?.into())
    }
}

/// Gives the exit code as a shell would.
async fn run_as(home: &Home, credential: &Credential, command: &[OsString]) -> Result<u8> {
    // The terminal sends Ctrl-C to the command as well, which may well carry on.
    let _interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut attached = attach::command(home, &command[0], &command[1..])?;
    let spawned = attached
        .command
        .env("TABHERD_TOKEN", credential.token.expose_secret())
        .env("TABHERD_URL", &credential.url)
        .spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => {
            output::remark(format!("tabherd: cannot run {}: {error}", command[0].display()));
            return Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    loop {
        tokio::select! {
            status = child.wait() => {
                let status = status?;
                return Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8);
            }
            _ = terminate.recv() => {
                if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
                    kill_process(pid, Signal::TERM)?;
                }
            }
        }
    }
}
