//! One agent's view of its tabs: the tool calls that steps make, and what their replies said of the page.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use smart_default::SmartDefault;
use tabherd_config::{Scrubber, Viewport};
use tabherd_protocol::mock::MockedResponse;
use tabherd_protocol::outline::{ElementDetails, KeptRequests, OutlineNode};
use tabherd_protocol::snapshot::descendants;
use tabherd_protocol::{Header, Note, Reply, SnapshotNode, View, ViewKind};

use super::events::Events;
use super::failure::Failure;
use super::target::Target;
use super::tree::Tree;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The limit on the replies of one snapshot, each of 15 kB.
const MAX_SNAPSHOT_PAGES: usize = 300;
const MAX_CONSOLE_LINES: usize = 500;
const MAX_QUOTED_BYTES: usize = 400;
const MAX_NOTES: usize = 20;

/// Makes tool calls for a [`Session`]: over MCP for the farm, and through the dispatcher for a run.
pub trait Caller {
    /// Makes one call, and sees it through any gate. A tool's own error is part of the reply.
    fn call(&mut self, tool: &str, arguments: Value) -> impl Future<Output = Result<Reply, Failure>>;
}

/// How a session takes its steps.
#[derive(Debug, Clone, SmartDefault)]
pub struct Options {
    /// How long a step waits for its element, and a check for its condition.
    #[default(DEFAULT_TIMEOUT)]
    pub timeout: Duration,
    /// What relative addresses are relative to. Without it, that is the first that is opened.
    pub base: Option<String>,
    /// What the paths of uploads are relative to.
    pub folder: Option<PathBuf>,
    /// The size of the first tab, until that is open.
    pub viewport: Option<Viewport>,
    /// Whether a check will ask for the console's errors.
    pub watches_console: bool,
    /// Console errors that hold one of these do not count.
    pub ignore_console: Vec<String>,
    /// Whether a request that is still unanswered when time is up fails a check for absence.
    pub needs_answers: bool,
    /// The addresses of requests that no check waits for.
    pub ignore_requests: Vec<String>,
}

impl Options {
    pub(crate) fn ignores(&self, line: &str) -> bool {
        self.ignore_console.iter().any(|words| line.contains(words))
    }
}

pub struct Session<C> {
    pub caller: C,
    pub options: Options,
    pub secrets: Scrubber,
    /// The whole page, for as long as no reply has said that its elements changed.
    page: Option<Vec<SnapshotNode>>,
    /// The outline, until the next call that is no inspection.
    tree: Option<Arc<Tree>>,
    /// The nodes that the last reply showed.
    pub recent: Vec<SnapshotNode>,
    /// The last reply that said where the tab is.
    last: Reply,
    /// Notes that no step's record has taken yet.
    pub notes: Vec<String>,
    /// Errors and failed requests.
    pub console: Vec<String>,
    pub showed_secret: bool,
    /// Whether a reply has come from a web page.
    pub has_page: bool,
    pub(crate) events: Events,
    /// The status of the error page that the tab is at, if a check has asked for it.
    pub(crate) expected_status: Option<u16>,
    /// What a page was waiting for until a check's time was up.
    pub(crate) waited_out: HashSet<String>,
    /// The last address that a reply gave. Unlike `last`, it is never forgotten.
    address: String,
    pub(crate) mocks: Vec<MockedResponse>,
    /// The body of the answer to the last HTTP request.
    pub(crate) response: String,
}

impl<C> Session<C> {
    /// A page's or a server's text for a message. Its secrets are masked before it is cut.
    pub(crate) fn quoted(&self, text: &str) -> String {
        format!("\"{}\"", self.secrets.excerpt(text, MAX_QUOTED_BYTES))
    }
}

impl<C: Caller> Session<C> {
    pub fn new(caller: C, secrets: Scrubber) -> Self {
        Self {
            caller,
            options: Options::default(),
            secrets,
            tree: None,
            page: None,
            recent: Vec::new(),
            last: Reply::default(),
            notes: Vec::new(),
            console: Vec::new(),
            showed_secret: false,
            has_page: false,
            events: Events::default(),
            expected_status: None,
            waited_out: HashSet::new(),
            address: String::new(),
            mocks: Vec::new(),
            response: String::new(),
        }
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        let mut reply = self.caller.call(tool, arguments).await?;
        self.absorb(&reply);
        reply.error.take().map_or(Ok(reply), |error| Err(error.into()))
    }

    /// Keeps a reply's notes, and what it says of the page.
    fn absorb(&mut self, reply: &Reply) {
        self.showed_secret |= self.secrets.finds_any_in(&reply.to_string())
            || reply.data.as_ref().is_some_and(|data| self.secrets.finds_any_in(data));
        reply.notes().for_each(|note| self.events.hear(note));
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
        if let Some(url) = reply.url() {
            self.has_page |= url.starts_with("http");
            if self.address != url {
                url.clone_into(&mut self.address);
                // A long poll is the same on the next page, whose content and frames are its own.
                self.waited_out.retain(|awaited| awaited.contains("://"));
            }
            self.last = Reply::new(reply.headers.clone());
            self.expected_status.take_if(|status| reply.status() != Some(*status));
        }
        let view = reply.view.as_ref();
        if reply.data.is_some() || view.is_some_and(|view| view.kind == Some(ViewKind::Logs)) {
            return;
        }
        let is_tree =
            |view: &&View| matches!(view.kind, Some(ViewKind::Page | ViewKind::Changes | ViewKind::Matches));
        (self.tree, self.recent) = (None, view.filter(is_tree).map(View::nodes).unwrap_or_default());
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

    /// Fails if the last reply came from an error page that no check expects. Unless that page was just opened, it
    /// may well be a form that was refused with a 4xx.
    pub(crate) fn check_status(&self, was_opened: bool) -> Result<(), Failure> {
        let is_error =
            |&status: &u16| matches!(status, 404 | 405 | 410 | 500..) || was_opened && status >= 400;
        match self.last.url().zip(self.last.status().filter(is_error)) {
            Some((url, status)) if self.expected_status != Some(status) => Err(Failure::new(format!(
                "{url} answered with status {status}. If it should, expect `status = {status}`."
            ))),
            _ => Ok(()),
        }
    }

    /// The words of the dialog that waits for an answer. Alerts that have come meanwhile are noted too.
    pub(crate) async fn waiting_dialog(&mut self) -> Result<Option<String>, Failure> {
        self.read_console().await?;
        let words =
            |it: &Header| if let Header::Dialog { message, .. } = it { Some(message.clone()) } else { None };
        Ok(self.last.headers.iter().find_map(words))
    }

    pub async fn requests(&mut self) -> Result<KeptRequests, Failure> {
        self.inspection(json!({"requests": true})).await
    }

    /// Keeps the requests so far from counting as the next action's.
    pub async fn mark_requests(&mut self) {
        // It fails if no page is open yet.
        let earlier = self.requests().await.unwrap_or_default().requests;
        self.events.request_before_action = earlier.last().map_or(0, |request| request.number);
    }

    /// Prepares for a model's work in the tabs. That counts as an action, so nothing earlier can prove its goal.
    pub async fn hand_over(&mut self) -> Result<(), Failure> {
        // The model may read the log, which empties it.
        self.read_console().await?;
        self.mark_requests().await;
        self.events.begin_action();
        self.forget_page();
        Ok(())
    }

    /// A script's value. One that JSON cannot hold, such as `NaN`, is given as its text.
    pub(crate) async fn evaluate(&mut self, script: &str) -> Result<Value, Failure> {
        let text =
            self.call("browser_evaluate", json!({"script": script})).await?.view.unwrap_or_default().text;
        Ok(serde_json::from_str(&text).unwrap_or_else(|_| text.trim().into()))
    }

    async fn inspection<T: DeserializeOwned>(&mut self, arguments: Value) -> Result<T, Failure> {
        let data = self.call("browser_inspect", arguments).await?.data.unwrap_or_default();
        serde_json::from_str(&data)
            .map_err(|error| Failure::new(format!("The page could not be inspected: {error}.")))
    }

    /// Reads every element that the page draws.
    pub async fn outline(&mut self) -> Result<Arc<Tree>, Failure> {
        self.outline_for(None).await
    }

    /// As [`Self::outline`], with all that is needed to find `target`.
    pub async fn outline_for(&mut self, target: Option<&Target>) -> Result<Arc<Tree>, Failure> {
        let selectors: Vec<String> = target.into_iter().flat_map(Target::selectors).cloned().collect();
        if let Some(tree) =
            self.tree.as_ref().filter(|it| selectors.iter().all(|css| it.selectors.contains(css)))
        {
            return Ok(tree.clone());
        }
        let outline = self.inspection(json!({"selectors": selectors})).await?;
        Ok(self.tree.insert(Arc::new(Tree::new(outline, selectors))).clone())
    }

    /// The ref of an element of the last outline.
    pub(crate) async fn reference(&mut self, node: &OutlineNode) -> Result<String, Failure> {
        let details: ElementDetails = self.inspection(json!({"element": node.id})).await?;
        Ok(format!("e{}", details.reference))
    }

    /// The details of an element of the last outline, which need a test site or `script`.
    pub(crate) async fn inspect(
        &mut self,
        node: &OutlineNode,
        style: &[&String],
    ) -> Result<ElementDetails, Failure> {
        self.inspection(json!({"element": node.id, "properties": style})).await
    }

    /// Drops the cached page, since someone else may have changed it.
    pub fn forget_page(&mut self) {
        (self.page, self.tree, self.last) = (None, None, Reply::default());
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

    /// Reads the logs of all tabs, since a popup has its own.
    pub async fn read_all_consoles(&mut self) -> Result<(), Failure> {
        let (expected_status, tabs) = (self.expected_status, self.tabs().await?);
        for tab in tabs.iter().filter(|_| tabs.len() > 1) {
            // It may have closed since.
            drop(self.read_console_of(Some(tab)).await);
        }
        // Another tab's reply has made the session forget it.
        self.expected_status = expected_status;
        self.read_console().await
    }

    pub async fn read_console(&mut self) -> Result<(), Failure> {
        self.read_console_of(None).await
    }

    async fn read_console_of(&mut self, tab: Option<&str>) -> Result<(), Failure> {
        loop {
            let reply = self.call("browser_logs", json!({"tab": tab})).await?;
            let errors = reply.view.iter().flat_map(View::logged_errors);
            for error in errors {
                // Those that do not count must leave room for one that does.
                if self.console.len() < MAX_CONSOLE_LINES / if self.options.ignores(error) { 2 } else { 1 } {
                    self.console.push(error.to_owned());
                }
            }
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
