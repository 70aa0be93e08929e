//! The bare CDP baseline: only the commands that each step needs, with no checks and no settling.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::client::{Answer, Step};
use crate::Outcome;

/// Chromium wants its pipe on descriptors 3 and 4.
const LAUNCHER: &str = r#"exec "$@" --user-data-dir=profile 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

/// Just enough of the benchmark's pages to tell that a step has worked.
pub const LOOK_AT_OWN_PAGES: &str = r#"['h1', 'h2', '#count', '#tally', '#guest'].map(name => document.querySelector(name)).filter(Boolean)
  .map(it => `${it.type === 'text' ? 'textbox "Guest"' : 'button'} "${it.textContent || it.value}" ref=${it.id}`).join('\n')"#;

pub const LOOK_AT_ANY_PAGE: &str = r#"[document.body?.innerText, ...[...document.links].map((link, n) =>
  `link "${link.textContent.trim().replace(/\s+/g, ' ')}" ref=document.links.item(${n})`)].join('\n')"#;

/// Looking without a pause would take the processor from the page.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct Bare {
    look: &'static str,
    _browser: Child,
    commands: ChildStdin,
    messages: BufReader<ChildStdout>,
    session: Value,
    last_id: u64,
}

impl Bare {
    pub async fn start(mut shell: Command, browser: &Path, look: &'static str) -> Outcome<Self> {
        shell.args(["-c", LAUNCHER, "sh"]).arg(browser);
        shell.args(["--headless", "--remote-debugging-pipe", "--no-startup-window", "--disable-gpu"]);
        let mut browser = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (commands, messages) = browser.stdin.take().zip(browser.stdout.take()).ok_or("it has no pipe")?;
        let messages = BufReader::new(messages);
        let mut bare = Self { look, _browser: browser, commands, messages, session: Value::Null, last_id: 0 };
        let window = json!({"url": "about:blank", "newWindow": true, "width": 1280, "height": 800});
        let target = bare.send("Target.createTarget", window).await?["targetId"].take();
        bare.session = bare
            .send("Target.attachToTarget", json!({"targetId": target, "flatten": true}))
            .await?["sessionId"]
            .take();
        bare.send("Page.enable", json!({})).await?;
        Ok(bare)
    }

    async fn post(&mut self, method: &str, params: Value) -> Outcome {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        if !self.session.is_null() {
            command["sessionId"] = self.session.clone();
        }
        Ok(self.commands.write_all(format!("{command}\0").as_bytes()).await?)
    }

    async fn receive(&mut self) -> Outcome<Value> {
        let mut bytes = Vec::new();
        self.messages.read_until(0, &mut bytes).await?;
        let message: Value =
            serde_json::from_slice(bytes.strip_suffix(&[0]).ok_or("the browser has exited")?)?;
        message.get("error").map_or(Ok(()), |error| Err(error.to_string()))?;
        Ok(message)
    }

    async fn send(&mut self, method: &str, params: Value) -> Outcome<Value> {
        self.post(method, params).await?;
        loop {
            let mut message = self.receive().await?;
            if message["id"] == self.last_id {
                return Ok(message["result"].take());
            }
        }
    }

    async fn evaluate(&mut self, script: &str) -> Outcome<Value> {
        Ok(self.send("Runtime.evaluate", json!({"expression": script, "returnByValue": true})).await?["result"]["value"].take())
    }

    pub async fn take(&mut self, step: Step<'_>) -> Outcome<Answer> {
        match step {
            Step::Look => tokio::time::sleep(POLL_INTERVAL).await,
            Step::Open(url) => {
                self.send("Page.navigate", json!({"url": url})).await?;
                while self.receive().await?["method"] != "Page.loadEventFired" {}
            }
            Step::Click(id) => {
                let middle = "(box => ({x: box.x + box.width / 2, y: box.y + box.height / 2}))";
                let at = self.evaluate(&format!("{middle}({id}.getBoundingClientRect())")).await?;
                let event = |kind| json!({"type": kind, "x": at["x"], "y": at["y"], "button": "left", "clickCount": 1});
                self.post("Input.dispatchMouseEvent", event("mousePressed")).await?;
                self.send("Input.dispatchMouseEvent", event("mouseReleased")).await?;
            }
            Step::Fill(id, text) => {
                self.evaluate(&format!("{id}.focus(), {id}.select()")).await?;
                self.send("Input.insertText", json!({"text": text})).await?;
            }
            Step::Screenshot => {
                let shot =
                    self.send("Page.captureScreenshot", json!({"format": "jpeg", "quality": 75})).await?;
                return Ok(Answer::new(String::new(), shot["data"].is_string()));
            }
        }
        // It fails while one document gives way to the next.
        let text = self.evaluate(self.look).await.unwrap_or_default();
        Ok(Answer::new(text.as_str().unwrap_or_default().to_owned(), false))
    }
}
