//! Starting a daemon in the background.

use std::fs::{self, File};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::{Operator, POLL_EVERY, SETTLE_DEADLINE};
use crate::daemon::READY;
use crate::home::{self, Home};

/// Of many clients that find no daemon at the same moment, one starts it and the rest find it.
pub(super) async fn find_or_start(home: &Home) -> Result<Operator> {
    home.prepare()?;
    let started = tokio::time::timeout(SETTLE_DEADLINE, async {
        let turn = home.open_lock("start.lock")?;
        while let Err(fs::TryLockError::WouldBlock) = turn.try_lock() {
            tokio::time::sleep(POLL_EVERY).await;
        }
        if let Some(operator) = Operator::find(home).await? {
            return Ok(operator);
        }
        // It also fails if `tabherd serve` has just taken the folder, and that daemon will do.
        let launched = launch(home).await;
        match Operator::find(home).await? {
            Some(operator) => Ok(operator),
            None => launched
                .and_then(|()| bail!("the daemon exited at once; see {}", home.join(home::LOGS).display())),
        }
    });
    started.await.with_context(|| {
        format!("the daemon did not start in time; see {}", home.join(home::LOGS).display())
    })?
}

async fn launch(home: &Home) -> Result<()> {
    // Only what no logger can catch lands here, such as an abort.
    let last_words = home.join(home::LOGS).join("stderr.log");
    let stderr = fs::create_dir_all(home.join(home::LOGS)).and_then(|()| File::create(&last_words));
    let mut daemon = Command::new(tabherd_providers::machine::this_program()?)
        .args(["serve", "--detached"])
        .env("TABHERD_HOME", home.path())
        .env_remove("TABHERD_TOKEN")
        .env_remove("TABHERD_URL")
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(stderr.with_context(|| format!("cannot write {}", last_words.display()))?)
        .spawn()
        .context("cannot start the daemon")?;
    let news = BufReader::new(daemon.stdout.take().expect("it was piped")).lines().next_line().await?;
    tokio::spawn(async move { daemon.wait().await });
    match news {
        Some(news) if news == READY => Ok(()),
        Some(reason) => bail!("the daemon cannot start: {reason}"),
        None => bail!("the daemon died as it started; see {}", last_words.display()),
    }
}
