//! One agent of one attempt: an ordinary thread, used over MCP as any client would use it.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{SinkExt, StreamExt};
use reqwest::Upgraded;
use serde_json::{Value, json};
use tabherd_client::{Endpoint, HeldThread, REQUEST_TIMEOUT};
use tabherd_config::{ErrorCode, Grants, Scrubber};
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::api::threads::NewThread;
use tabherd_protocol::mcp::{typed_reply, typed_request};
use tabherd_protocol::snapshot::descendants;
use tabherd_protocol::{Header, Image, Note, Reply, SnapshotNode, View, ViewKind};
use tokio_util::codec::{Framed, LinesCodec};

use super::farm::Farm;
use super::outcome::{Cause, Failure};

/// The limit on the replies of one snapshot, each of 15 kB.
const MAX_SNAPSHOT_PAGES: usize = 300;
const MAX_CONSOLE_LINES: usize = 500;
const MAX_NOTES: usize = 20;
const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub struct Session {
    farm: Arc<Farm>,
    pub thread: HeldThread,
    pipe: Framed<Upgraded, LinesCodec>,
    pub secrets: Scrubber,
    /// The whole page, for as long as no reply has said that its elements changed.
    page: Option<Vec<SnapshotNode>>,
    /// The nodes that the last reply showed.
    pub recent: Vec<SnapshotNode>,
    /// The last reply that said where the tab is.
    last: Reply,
    /// Notes that no step's record has taken yet.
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
            pipe: Framed::new(pipe, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES)),
            secrets,
            page: None,
            recent: Vec::new(),
            last: Reply::default(),
            notes: Vec::new(),
            console: Vec::new(),
            showed_secret: false,
        })
    }

    async fn exchange(&mut self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        let id = rand::random::<u32>();
        let request = typed_request(id, tool, arguments);
        let answered = async {
            self.pipe.send(request.to_string()).await.ok()?;
            loop {
                let answer: Value = serde_json::from_str(&self.pipe.next().await?.ok()?).ok()?;
                if answer["id"] == id {
                    return Some(answer);
                }
            }
        };
        let answer = tokio::time::timeout(REQUEST_TIMEOUT, answered).await.ok().flatten();
        typed_reply(answer.ok_or_else(|| Failure::new(Endpoint::lost_call().message))?).map_err(Failure::new)
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        let mut reply = self.exchange(tool, arguments).await?;
        while let Some(id) = reply.pending() {
            if !self.farm.options.wait_for_approvals {
                let open: Vec<GateView> = self.farm.operator().await?.get("/approvals").await?;
                // One that is no longer open has an answer to fetch.
                if let Some(gate) = open.iter().find(|gate| gate.id == id) {
                    let message = gate.unattended(&self.farm.grants);
                    return Err(Failure { message, cause: Cause::Refused(ErrorCode::ApprovalPending) });
                }
            }
            reply = self.exchange("approval_wait", json!({"approval": id})).await?;
        }
        self.absorb(&reply);
        reply.error.take().map_or(Ok(reply), |error| Err(error.into()))
    }

    /// Keeps a reply's notes, and what it says of the page.
    fn absorb(&mut self, reply: &Reply) {
        self.showed_secret |= self.secrets.finds_any_in(&reply.to_string());
        for header in &reply.headers {
            let note = match header {
                Header::Note(Note::LogsWaiting(_) | Note::RecordingStarted) => continue,
                Header::Note(note) => note.to_string(),
                Header::Status(_) | Header::Dialog { .. } => header.to_string(),
                _ => continue,
            };
            if !self.notes.contains(&note) && self.notes.len() < MAX_NOTES {
                self.notes.push(note);
            }
        }
        if reply.url().is_some() {
            self.last = Reply::new(reply.headers.clone());
        }
        let view = reply.view.as_ref();
        if view.is_some_and(|view| view.kind == Some(ViewKind::Logs)) {
            return;
        }
        self.recent = view.map(View::nodes).unwrap_or_default();
        let says_more = reply.headers.iter().any(|it| matches!(it, Header::Gone { .. } | Header::Note(_)));
        self.page = match view.filter(|view| view.more.is_none() && !says_more).and_then(|view| view.kind) {
            Some(ViewKind::Page) => Some(self.recent.clone()),
            Some(ViewKind::Changes) => self.page.take().and_then(|page| updated(page, &self.recent)),
            _ => None,
        };
    }

    /// The ids of the open tabs.
    pub async fn tabs(&mut self) -> Result<Vec<String>, Failure> {
        Ok(self.call("browser_tabs", json!({})).await?.view.unwrap_or_default().tabs())
    }

    /// A reply that says where the tab is.
    pub async fn location(&mut self) -> Result<&Reply, Failure> {
        if self.last.url().is_none() {
            self.call("browser_snapshot", json!({})).await?;
        }
        Ok(&self.last)
    }

    pub async fn url(&mut self) -> Result<String, Failure> {
        Ok(self.location().await?.url().unwrap_or_default().to_owned())
    }

    /// Drops the cached page, since someone else may have changed it.
    pub fn forget_page(&mut self) {
        (self.page, self.last) = (None, Reply::default());
        self.recent.clear();
    }

    /// Reads all of the page, however long: a search stops early, and could miss a second match.
    pub async fn nodes(&mut self) -> Result<Vec<SnapshotNode>, Failure> {
        if let Some(page) = &self.page {
            return Ok(page.clone());
        }
        let (mut nodes, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_SNAPSHOT_PAGES {
            let reply = self.call("browser_snapshot", json!({"cursor": cursor})).await?;
            nodes.extend(self.recent.iter().cloned());
            cursor = reply.view.and_then(|view| view.more);
            if cursor.is_none() {
                self.page = Some(nodes.clone());
                return Ok(nodes);
            }
        }
        Err(Failure::new("The page is too long to be read to its end."))
    }

    /// Treats a field's value as a secret, since the field may have cut or respelt the one that it was given.
    pub async fn mask_value_of(&mut self, field: Option<&str>) {
        const MIN_MASKED_BYTES: usize = 4;
        self.forget_page();
        let nodes = self.nodes().await.unwrap_or_default();
        let held =
            nodes.iter().find(|node| node.reference.as_deref() == field).map_or("", |node| &node.value);
        if held.len() >= MIN_MASKED_BYTES && held.contains(char::is_alphanumeric) {
            self.secrets.add(&held.trim_end_matches('…').into());
            self.showed_secret = true;
        }
    }

    pub async fn read_console(&mut self) -> Result<(), Failure> {
        loop {
            let reply = self.call("browser_logs", json!({})).await?;
            let errors = reply.view.iter().flat_map(View::logged_errors);
            self.console.extend(errors.take(MAX_CONSOLE_LINES - self.console.len()).map(str::to_owned));
            let has_more = reply.notes().any(|note| matches!(note, Note::LogsWaiting(_)));
            if !has_more || self.console.len() == MAX_CONSOLE_LINES {
                return Ok(());
            }
        }
    }

    /// Ends the recording. The error says why there is none.
    pub async fn recording(&mut self) -> Result<Image, String> {
        let reply = self.call("browser_record", json!({"action": "stop"})).await.map_err(|it| it.message)?;
        let Some(Header::Recording(path)) = reply.headers.last() else {
            return Err("nothing was recorded".to_owned());
        };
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
        Ok(Image { mime: "image/gif".into(), base64: BASE64_STANDARD.encode(gif) })
    }

    /// Takes a screenshot. The error says why there is none.
    pub async fn picture(&mut self) -> Result<Image, String> {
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
        let reply = self.exchange("browser_screenshot", json!({})).await.map_err(|it| it.message)?;
        reply.image.ok_or_else(|| reply.error.map(|error| error.to_string()).unwrap_or_default())
    }
}

/// Applies `changes` to `page`, unless they may have added an element or replaced a text.
fn updated(mut page: Vec<SnapshotNode>, changes: &[SnapshotNode]) -> Option<Vec<SnapshotNode>> {
    for (at, changed) in changes.iter().enumerate() {
        let is_same = |node: &&mut SnapshotNode| match &changed.reference {
            Some(_) => node.reference == changed.reference,
            // A line above a change may only be saying where that is.
            None => **node == *changed && !descendants(changes, at).is_empty(),
        };
        let known = page.iter_mut().find(is_same)?;
        *known = SnapshotNode { depth: known.depth, ..changed.clone() };
    }
    Some(page)
}
