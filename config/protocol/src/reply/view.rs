//! The untrusted part of a reply: what a page, an app, a database or another agent wrote.

use serde::{Deserialize, Serialize};

use crate::SnapshotNode;
use crate::folding::unfold;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub kind: Option<ViewKind>,
    /// Lines that can forge nothing, each with its line break.
    pub text: String,
    /// The cursor for the rest, if it was cut.
    pub more: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ViewKind {
    /// A snapshot of the page.
    #[default]
    Page,
    /// The part of a snapshot that has changed since the last.
    Changes,
    /// The part of a snapshot that a search found.
    Matches,
    Markdown,
    Logs,
    /// A script's value.
    Result,
    Tabs,
}

/// A line in a list of requests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedRequest {
    pub number: u64,
    pub method: String,
    pub url: String,
    /// `None` if it failed, or is unanswered.
    pub status: Option<u16>,
    /// It has no status, and is neither a long poll nor a read that the page has dropped.
    pub lacks_answer: bool,
}

impl View {
    /// A view of no particular kind.
    pub fn new(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn of_lines(lines: impl IntoIterator<Item = String>) -> Self {
        Self::new(lines.into_iter().map(|line| line + "\n").collect())
    }

    /// The text with each control on a line of its own. Only a tree is ever folded: in Markdown such a line is the page's.
    pub fn unfolded(&self) -> String {
        match self.kind {
            Some(ViewKind::Page | ViewKind::Changes) => unfold(&self.text),
            _ => self.text.clone(),
        }
    }

    pub fn nodes(&self) -> Vec<SnapshotNode> {
        SnapshotNode::parse_all(&self.unfolded())
    }

    /// The ids in a view of tabs.
    pub fn tabs(&self) -> Vec<String> {
        self.nodes().into_iter().map(|node| node.role).collect()
    }

    /// The lines of a list of requests without their ids, such as `GET http://shop.test/cart 500 (fetch)`.
    pub fn listed_requests(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(|line| Some(line.strip_prefix("- r")?.split_once(' ')?.1))
    }

    /// Whether one of [`Self::listed_requests`] got an error or no answer.
    pub fn is_failed_request(request: &str) -> bool {
        !request.split(' ').nth(2).is_some_and(|status| status.starts_with(['1', '2', '3']))
    }

    /// What was sent, in a view of one request.
    pub fn request_body(&self) -> String {
        let lines = self.text.lines().skip_while(|line| !line.starts_with("- request body")).skip(1);
        lines.map_while(|line| line.strip_prefix("  ")).collect::<Vec<_>>().join("\n")
    }

    /// Whether [`Self::request_body`] is only the start of what was sent, or none of it.
    pub fn lacks_request_body(&self) -> bool {
        self.text.lines().any(|line| line.starts_with("- request body") && line != "- request body:")
    }

    /// The body in a view of an HTTP response, which follows its headers.
    pub fn response_body(&self) -> &str {
        self.text.split_once("\n\n").map_or("", |(_, body)| body)
    }

    /// The errors and failed requests in a view of logs. Messages that were dropped unread may have been errors.
    pub fn logged_errors(&self) -> impl Iterator<Item = &str> {
        const LEVELS: [&str; 4] = ["error", "assert", "request failed", "unread"];
        let entries = self.text.lines().filter_map(|line| line.strip_prefix("- "));
        entries.filter(|entry| entry.split_once(": ").is_some_and(|(level, _)| LEVELS.contains(&level)))
    }
}
