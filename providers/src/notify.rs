//! Tells the operator something in words, on the desktop and through their command. Nothing here passes through a shell.

use std::process::Stdio;
use std::time::Duration;

use tabherd_config::settings::ApprovalSettings;
use tabherd_config::text::{excerpt, one_line};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::{child, platform};

/// Enough for a slow webhook. Waiting for a turn counts, so notices cannot pile up.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(15);
/// Limits running commands: an agent that opens gates in a loop must not fill the process table.
static RUNNING: Semaphore = Semaphore::const_new(4);

pub struct Notice {
    pub title: String,
    pub lines: Vec<String>,
}

/// Sends it each way that the settings name. A failure is only logged.
pub async fn send(settings: &ApprovalSettings, notice: &Notice) {
    let title = excerpt(&notice.title, 200);
    let body = notice.lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n");
    let on_desktop = async {
        if let Some(command) =
            platform::notification(&title, &body).filter(|_| settings.desktop_notifications)
            && let Err(reason) = run(command.into(), "").await
        {
            tracing::debug!(reason, "no desktop notification was shown");
        }
    };
    let by_command = async {
        let Some((program, arguments)) = settings.notify_command.split_first() else { return };
        let mut command = Command::from(child::configured(program, &settings.pass_env));
        command.args(arguments);
        if let Err(reason) = run(command, &format!("{title}\n{body}\n")).await {
            tracing::warn!(program, reason, "approvals.notify_command failed");
        }
    };
    tokio::join!(on_desktop, by_command);
}

async fn run(mut command: Command, input: &str) -> Result<(), String> {
    let run = async {
        let _turn = RUNNING.acquire().await;
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let mut child = command.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A command is free not to read it.
            drop(stdin.write_all(input.as_bytes()).await);
        }
        child.wait().await
    };
    match tokio::time::timeout(COMMAND_TIMEOUT, run).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(status.to_string()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("it did not finish in {} s", COMMAND_TIMEOUT.as_secs())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_command_gets_plain_lines_on_stdin() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let notify_command = vec!["tee".to_owned(), file.path().display().to_string()];
        let settings =
            ApprovalSettings { notify_command, desktop_notifications: false, ..Default::default() };
        send(&settings, &Notice { title: "ada asks".into(), lines: vec!["$(id)\n\u{1b}[2J".into()] }).await;
        assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "ada asks\n$(id) [2J\n");
    }
}
