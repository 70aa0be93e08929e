//! A desktop that an outside program serves: one JSON request a line on its stdin, and one answer a
//! line on its stdout.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tabherd_protocol::desktop::{Act, App, Node, Window};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{Desktop, DesktopError, DesktopResult};
use crate::blocking;

const VERSION: u32 = 1;
/// An action takes several requests, and all must fit in one call.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 8 << 20;

pub(super) struct Helper {
    program: PathBuf,
    pass_env: Vec<String>,
    /// The helper's process, taken out during a request. A request that fails or is cancelled thus ends it, and no
    /// late answer can pass for that of the next.
    idle: Mutex<Option<Process>>,
}

struct Process {
    child: Child,
    input: ChildStdin,
    output: FramedRead<ChildStdout, LinesCodec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer<T> {
    Ok(T),
    Error {
        code: String,
        #[serde(default)]
        message: String,
    },
}

impl Helper {
    pub fn new(program: &Path, pass_env: &[String]) -> Self {
        Self { program: program.to_owned(), pass_env: pass_env.to_vec(), idle: Mutex::default() }
    }

    fn start(&self) -> DesktopResult<Process> {
        let mut command = Command::from(crate::child::configured(&self.program, &self.pass_env));
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = started.map_err(|error| {
            DesktopError::Unsupported(format!(
                "computer.helper ({}) cannot be started: {error}",
                self.program.display()
            ))
        })?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let output = FramedRead::new(output, LinesCodec::new_with_max_length(MAX_ANSWER_BYTES));
        Ok(Process { child, input, output })
    }

    async fn ask<T: DeserializeOwned + Send + 'static>(&self, mut request: Value) -> DesktopResult<T> {
        let silent = |fact: &str| DesktopError::Silent(format!("computer.helper {fact}"));
        request["version"] = VERSION.into();
        let mut idle = self.idle.lock().await;
        idle.take_if(|process| !matches!(process.child.try_wait(), Ok(None)));
        let mut process = idle.take().map_or_else(|| self.start(), Ok)?;
        let exchange = async {
            process.input.write_all(format!("{request}\n").as_bytes()).await.ok()?;
            process.output.next().await
        };
        let line = match tokio::time::timeout(REQUEST_TIMEOUT, exchange).await {
            Ok(Some(Ok(line))) => line,
            Ok(Some(Err(_))) => return Err(silent("wrote a line that is over 8 MiB, or not UTF-8")),
            Ok(None) => return Err(silent("ended without an answer")),
            Err(_) => return Err(silent("gave no answer within 10 s")),
        };
        let parsed = blocking(move || serde_json::from_str::<Answer<T>>(line.trim_start_matches('\u{feff}')));
        // The parser's own words would quote what the window holds.
        let answer = parsed.await.map_err(|error| {
            silent(&format!("gave an answer that leaves the protocol at column {}", error.column()))
        })?;
        *idle = Some(process);
        match answer {
            Answer::Ok(result) => Ok(result),
            Answer::Error { code, message } => Err(match &*code {
                "gone" => DesktopError::Gone,
                "invalid" => DesktopError::Invalid(format!("computer.helper says: {message}")),
                "unsupported" => DesktopError::Unsupported(format!("computer.helper says: {message}")),
                _ => silent(&format!("failed: {message}")),
            }),
        }
    }
}

#[async_trait]
impl Desktop for Helper {
    async fn apps(&self) -> DesktopResult<Vec<App>> {
        self.ask(json!({"request": "apps"})).await
    }

    async fn windows(&self, app: &str) -> DesktopResult<Vec<Window>> {
        self.ask(json!({"request": "windows", "app": app})).await
    }

    async fn inspect(&self, app: &str, window: &str) -> DesktopResult<Node> {
        self.ask(json!({"request": "inspect", "app": app, "window": window})).await
    }

    async fn act(&self, app: &str, node: &str, act: &Act) -> DesktopResult<()> {
        let mut request = json!(act);
        (request["request"], request["app"], request["node"]) = ("act".into(), app.into(), node.into());
        self.ask::<IgnoredAny>(request).await.map(drop)
    }
}
