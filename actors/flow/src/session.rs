//! One agent's view of its tabs: the tool calls that steps make, and what their replies said of the page.

use serde_json::{Value, json};
use tabherd_config::Scrubber;
use tabherd_protocol::snapshot::descendants;
use tabherd_protocol::{Header, Note, Reply, SnapshotNode, View, ViewKind};

use super::failure::Failure;

/// The limit on the replies of one snapshot, each of 15 kB.
const MAX_SNAPSHOT_PAGES: usize = 300;
const MAX_CONSOLE_LINES: usize = 500;
const MAX_NOTES: usize = 20;

/// Makes tool calls for a [`Session`]: over MCP for the farm, and through the dispatcher for a run.
pub trait Caller {
    /// Makes one call, and sees it through any gate. A tool's own error is part of the reply.
    fn call(&mut self, tool: &str, arguments: Value) -> impl Future<Output = Result<Reply, Failure>>;
}

pub struct Session<C> {
    pub caller: C,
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

impl<C: Caller> Session<C> {
    pub fn new(caller: C, secrets: Scrubber) -> Self {
        Self {
            caller,
            secrets,
            page: None,
            recent: Vec::new(),
            last: Reply::default(),
            notes: Vec::new(),
            console: Vec::new(),
            showed_secret: false,
        }
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        let mut reply = self.caller.call(tool, arguments).await?;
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
