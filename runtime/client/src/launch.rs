//! Starting a daemon in the background.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::home::{self, Home};

/// What a detached daemon tells the process that started it. Anything else is why it failed.
pub const READY: &str = "ready";
/// The hidden command of the `tabherd` binary that runs [`detach`].
pub const COMMAND: &str = "detach-daemon";
const RUNTIME_DIR: &str = "XDG_RUNTIME_DIR";

/// Starts the daemon and leaves at once, so that it is no descendant of the command that needed it.
/// Some clients end every descendant of their MCP server when they quit.
pub fn detach() -> Result<()> {
    let mut daemon = std::process::Command::new(tabherd_config::this_program()?);
    daemon.args(["serve", "--detached"]).spawn().map(drop).context("cannot start the daemon")
}

/// Starts the daemon, and returns once it is ready.
pub(crate) async fn launch(home: &Home) -> Result<()> {
    // Only what no logger can catch lands here, such as an abort.
    let stderr_file = home.join(home::LOGS).join("stderr.log");
    let stderr = fs::create_dir_all(home.join(home::LOGS)).and_then(|()| File::create(&stderr_file));
    let mut starter = Command::new(tabherd_config::this_program()?)
        .arg(COMMAND)
        .env("TABHERD_HOME", home.path())
        .envs(lacking_runtime_dir(home).map(|folder| (RUNTIME_DIR, folder)))
        .env_remove("TABHERD_TOKEN")
        .env_remove("TABHERD_URL")
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(stderr.with_context(|| format!("cannot write {}", stderr_file.display()))?)
        .spawn()
        .context("cannot start the daemon")?;
    let stdout = starter.stdout.take().expect("it was piped");
    starter.wait().await?;
    let news = BufReader::new(stdout).lines().next_line().await?;
    match news {
        Some(news) if news == READY => Ok(()),
        Some(reason) => bail!("the daemon cannot start: {reason}"),
        None => bail!("the daemon died as it started; see {}", stderr_file.display()),
    }
}

/// The account's runtime folder, if the environment lacks it. Codex starts its MCP servers so, and the session
/// bus is found there, without which the daemon cannot get its key.
fn lacking_runtime_dir(home: &Home) -> Option<PathBuf> {
    let folder = Path::new("/run/user").join(fs::metadata(home.path()).ok()?.uid().to_string());
    (std::env::var_os(RUNTIME_DIR).is_none() && folder.is_dir()).then_some(folder)
}
