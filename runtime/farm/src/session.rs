//! One agent of one attempt: an ordinary thread, used over MCP as any client would use it.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{SinkExt, StreamExt};
use reqwest::Upgraded;
use rmcp::model::CallToolResult;
use serde_json::{Value, json};
use tabherd_actors::Reply;
use tabherd_client::{ANSWER_DEADLINE, Endpoint, HeldThread};
use tabherd_config::{ErrorCode, Grants, Scrubber};
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::api::threads::NewThread;
use tabherd_protocol::mcp::CALL;
use tokio_util::codec::{Framed, LinesCodec};

use super::Farm;
use super::outcome::{Cause, Failure, Picture};
use super::tree::{self, Node};

/// Of 15 kB each.
const MOST_PIECES: usize = 300;
const MOST_CONSOLE_LINES: usize = 500;
const MOST_NOTES: usize = 20;
const LONGEST_MESSAGE: usize = 32 << 20;

pub struct Session {
    farm: Arc<Farm>,
    pub thread: HeldThread,
    pipe: Framed<Upgraded, LinesCodec>,
    pub secrets: Scrubber,
    /// The whole page, for as long as no reply has said that its elements changed.
    page: Option<Vec<Node>>,
    /// What the last reply showed.
    pub recent: Vec<Node>,
    /// The last reply that said where the tab is.
    pub last: Reply,
    /// Not yet given to a step.
    pub notes: Vec<String>,
    /// Errors and failed requests.
    pub console: Vec<String>,
    pub showed_secret: bool,
}

impl Session {
    pub async fn start(farm: Arc<Farm>, grants: Grants, secrets: Scrubber) -> Result<Self, Failure> {
        let thread =
            HeldThread::start(&farm.home, NewThread { grants, queued: true, ..NewThread::default() }).await?;
        let pipe = thread.endpoint().open_pipe().await.map_err(anyhow::Error::new)?;
        Ok(Self {
            farm,
            thread,
            pipe: Framed::new(pipe, LinesCodec::new_with_max_length(LONGEST_MESSAGE)),
            secrets,
            page: None,
            recent: Vec::new(),
            last: Reply::text(""),
            notes: Vec::new(),
            console: Vec::new(),
            showed_secret: false,
        })
    }

    async fn exchange(&mut self, tool: &str, arguments: Value) -> Result<(Reply, Option<Picture>), Failure> {
        let id = rand::random::<u32>();
        let params = json!({"name": tool, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": id, "method": CALL, "params": params});
        let answered = async {
            self.pipe.send(request.to_string()).await.ok()?;
            loop {
                let answer: Value = serde_json::from_str(&self.pipe.next().await?.ok()?).ok()?;
                if answer["id"] == id {
                    return Some(answer);
                }
            }
        };
        let answer = tokio::time::timeout(ANSWER_DEADLINE, answered).await.ok().flatten();
        let mut answer = answer.ok_or_else(|| Failure::new(Endpoint::lost_call().message))?;
        let result: CallToolResult = serde_json::from_value(answer["result"].take())
            .map_err(|_| Failure::new(format!("The call was refused: {}", answer["error"]["message"])))?;
        let mut reply =
            Reply::text(result.content.iter().find_map(|it| it.as_text()).map_or("", |it| &it.text));
        if result.is_error == Some(true) {
            let code = reply.text.strip_prefix("error[").and_then(|rest| rest.split_once(']'));
            let code = code.and_then(|(code, _)| serde_json::from_value(code.into()).ok());
            reply.error = code.or(Some(ErrorCode::OutcomeUnknown));
        }
        let image = result.content.iter().find_map(|block| block.as_image());
        Ok((reply, image.map(|image| Picture { mime: image.mime_type.clone(), base64: image.data.clone() })))
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        let (mut reply, _) = self.exchange(tool, arguments).await?;
        while let (Some(ErrorCode::ApprovalPending), Some(id)) = (reply.error, reply.header("approval")) {
            if !self.farm.options.wait_for_approvals {
                let open: Vec<GateView> = self.farm.operator().await?.get("/approvals").await?;
                // One that is no longer open has an answer to fetch.
                if let Some(gate) = open.iter().find(|gate| gate.id.to_string() == id) {
                    let message = gate.unattended(&self.farm.grants);
                    return Err(Failure { message, cause: Cause::Refused(ErrorCode::ApprovalPending) });
                }
            }
            (reply, _) = self.exchange("approval_wait", json!({"approval": id})).await?;
        }
        self.take_in(&reply);
        let Some(code) = reply.error else { return Ok(reply) };
        let said =
            reply.text.lines().next().and_then(|line| line.split_once("]: ")).map_or("", |(_, said)| said);
        Err(Failure { cause: Cause::Refused(code), ..Failure::new(for_a_tester(code, said)) })
    }

    fn take_in(&mut self, reply: &Reply) {
        self.showed_secret |= self.secrets.finds_any_in(&reply.text);
        let headers = reply.text.lines().take_while(|&line| line != "<page>");
        for line in
            headers.filter(|line| ["note: ", "status: ", "dialog: "].iter().any(|it| line.starts_with(it)))
        {
            let note = line.trim_start_matches("note: ").to_owned();
            if !self.notes.contains(&note)
                && self.notes.len() < MOST_NOTES
                && !note.starts_with("nothing that")
            {
                self.notes.push(note);
            }
        }
        if reply.header("url").is_some() {
            self.last = reply.clone();
        }
        let view = reply.header("view");
        if view == Some("logs") {
            return;
        }
        self.recent = tree::nodes(&reply.text);
        let complete = tree::more(&reply.text).or(reply.header("gone")).or(reply.header("note")).is_none();
        self.page = match view.filter(|_| complete) {
            Some("page") => Some(self.recent.clone()),
            Some("changes") => self.page.take().and_then(|page| updated(page, &self.recent)),
            _ => None,
        };
    }

    /// Someone else may have changed the page.
    pub fn forget_page(&mut self) {
        (self.page, self.last) = (None, Reply::text(""));
        self.recent.clear();
    }

    /// All of the page, however long: a search stops early, and could miss a second match.
    pub async fn nodes(&mut self) -> Result<Vec<Node>, Failure> {
        if let Some(page) = &self.page {
            return Ok(page.clone());
        }
        let (mut nodes, mut cursor) = (Vec::new(), None);
        for _ in 0..MOST_PIECES {
            let reply = self.call("browser_snapshot", json!({"cursor": cursor})).await?;
            nodes.extend(self.recent.iter().cloned());
            cursor = tree::more(&reply.text).map(str::to_owned);
            if cursor.is_none() {
                self.page = Some(nodes.clone());
                return Ok(nodes);
            }
        }
        Err(Failure::new("The page is too long to be read to its end."))
    }

    /// A field may cut or respell a secret. What it made of it is then one too.
    pub async fn mask_value_of(&mut self, field: Option<&str>) {
        const SHORTEST_MASKED: usize = 4;
        self.forget_page();
        let nodes = self.nodes().await.unwrap_or_default();
        let held =
            nodes.iter().find(|node| node.reference.as_deref() == field).map_or("", |node| &node.value);
        if held.len() >= SHORTEST_MASKED && held.contains(char::is_alphanumeric) {
            self.secrets.add(&held.trim_end_matches('…').into());
            self.showed_secret = true;
        }
    }

    pub async fn read_console(&mut self) -> Result<(), Failure> {
        loop {
            let reply = self.call("browser_logs", json!({})).await?;
            let lines = tree::page_lines(&reply.text).filter_map(|line| line.strip_prefix("- "));
            // Messages that were dropped unread may have been errors.
            let kinds = ["error: ", "assert: ", "request failed: ", "unread: "];
            let errors = lines.filter(|line| kinds.iter().any(|kind| line.starts_with(kind)));
            self.console.extend(errors.take(MOST_CONSOLE_LINES - self.console.len()).map(str::to_owned));
            let before = self.notes.len();
            self.notes.retain(|note| !note.contains("more messages are waiting"));
            if self.notes.len() == before || self.console.len() == MOST_CONSOLE_LINES {
                return Ok(());
            }
        }
    }

    /// Ends the recording. The error says why there is none.
    pub async fn recording(&mut self) -> Result<Picture, String> {
        let reply = self.call("browser_record", json!({"action": "stop"})).await.map_err(|it| it.message)?;
        let path = reply.header("recording").ok_or("nothing was recorded")?;
        let gif = match tokio::fs::read(path).await {
            Ok(gif) => gif,
            // In a cluster the path may be another machine's.
            Err(error) => {
                let name = path.rsplit('/').next().unwrap_or(path);
                let there = format!("/outputs/{}/{name}", self.thread.credential.id);
                let fetched = async { self.farm.operator().await?.download(&there).await };
                fetched.await.map_err(|_| format!("cannot read {path}: {error}"))?
            }
        };
        // The report has it from here on.
        let _ = tokio::fs::remove_file(path).await;
        if self.showed_secret {
            return Err("it may show a secret".to_owned());
        }
        Ok(Picture { mime: "image/gif".to_owned(), base64: BASE64_STANDARD.encode(gif) })
    }

    /// The error says why there is none.
    pub async fn picture(&mut self) -> Result<Picture, String> {
        if !self.secrets.is_empty() {
            let before = std::mem::take(&mut self.showed_secret);
            self.forget_page();
            let read = self.nodes().await;
            let shows = self.showed_secret;
            self.showed_secret |= before;
            read.map_err(|failure| failure.message)?;
            if shows {
                return Err("the page shows a secret".to_owned());
            }
        }
        let (reply, picture) =
            self.exchange("browser_screenshot", json!({})).await.map_err(|it| it.message)?;
        picture.ok_or_else(|| reply.text.lines().next().unwrap_or_default().to_owned())
    }
}

/// `page` after `changes`, unless they may have added an element or replaced a text.
fn updated(mut page: Vec<Node>, changes: &[Node]) -> Option<Vec<Node>> {
    for (at, changed) in changes.iter().enumerate() {
        let is_same = |node: &&mut Node| match &changed.reference {
            Some(_) => node.reference == changed.reference,
            // A line above a change may only be saying where that is.
            None => **node == *changed && !tree::descendants(changes, at).is_empty(),
        };
        let known = page.iter_mut().find(is_same)?;
        *known = Node { depth: known.depth, ..changed.clone() };
    }
    Some(page)
}

/// A tool's error ends in advice for a model, such as to take a snapshot.
fn for_a_tester(code: ErrorCode, said: &str) -> String {
    let fact = said.split(". Take a ").next().unwrap_or(said).trim_end_matches('.');
    match code {
        ErrorCode::DialogOpen => {
            "A dialog is waiting. Answer it with { dialog = \"accept\" } or \"dismiss\".".to_owned()
        }
        ErrorCode::NeedsHuman => {
            "Passwords are typed only on a test site. Grant this one with --test-site.".to_owned()
        }
        _ => format!("{fact}."),
    }
}
