//! A run's result or summary, exactly and however long: its JSON, in parts that are joined with nothing between.

use serde_json::json;
use tabherd_config::ToolError;
use tabherd_config::text::{json_line, page_line};
use tabherd_protocol::api::runs::RunView;
use tabherd_protocol::{Header, Reply, View, ViewKind};
use tabherd_providers::blocking;

use crate::arguments::invalid;

pub(super) const RESULT: &str = "result";
pub(super) const SUMMARY: &str = "summary";
/// Leaves room in a reply for its header lines.
const PART_BYTES: usize = 18_000;
/// How far before that a part may end, so that the cut falls well.
const MAX_SETBACK_BYTES: usize = 200;

pub(super) async fn part(run: RunView, cursor: String) -> Result<Reply, ToolError> {
    let headers = [Header::field("task", run.id), Header::field("status", run.status)];
    let view = blocking(move || {
        let (name, from) = cursor.trim().split_once('@').unwrap_or((cursor.trim(), "0"));
        let json = match name {
            RESULT => run.result.map_or("null".to_owned(), |result| result.to_string()),
            SUMMARY => json!(run.summary).to_string(),
            _ => return None,
        };
        let (json, from) = (json_line(&json), from.parse::<usize>().ok()?);
        let rest = json.get(from..).filter(|rest| !rest.is_empty())?;
        let end = part_end(rest);
        let more = (end < rest.len()).then(|| format!("{name}@{}", from + end));
        Some(View { kind: Some(ViewKind::Result), text: format!("{}\n", &rest[..end]), more })
    });
    let wrong = || invalid("`cursor` must be `result`, `summary`, or what a reply's `more:` line gave.");
    Ok(Reply::new(headers).with_view(view.await.ok_or_else(wrong)?))
}

/// Cuts where a reader that trims lines loses nothing, and the next part does not start like a header line.
fn part_end(text: &str) -> usize {
    if text.len() <= PART_BYTES {
        return text.len();
    }
    let falls_well = |&at: &usize| {
        text.split_at_checked(at).is_some_and(|(part, rest)| {
            let start = &rest[..rest.floor_char_boundary(20)];
            part.trim_end() == part && rest.trim_start() == rest && page_line(start) == start
        })
    };
    let latest = text.floor_char_boundary(PART_BYTES);
    (latest - MAX_SETBACK_BYTES..=latest).rev().find(falls_well).unwrap_or(latest)
}
