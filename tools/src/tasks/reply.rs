//! A task or a list of them as an agent reads it. What anyone wrote stands between `<page>` lines.

use std::collections::BTreeMap;

use itertools::Itertools;
use tabherd_actors::services::board::{Board, Consent, State, Task, TaskId, Worker};
use tabherd_config::ToolError;
use tabherd_config::text::{cut, excerpt, one_line};
use tabherd_protocol::{Header, Note, Reply};

use super::Context;
use crate::arguments::invalid;

/// The limit on a line. A longer one is wrapped, so that any line fits a reply.
const MAX_LINE_BYTES: usize = 4000;
const MAX_SHOWN_IDS: usize = 40;
/// The room left for the lines that close the view.
const SPARE_BYTES: usize = 200;

pub(super) fn brief(context: &Context, board: &Board, id: &TaskId) -> Result<Reply, ToolError> {
    Ok(Reply::new(headers(context, board, board.task(id)?)))
}

pub(super) fn whole(
    context: &Context,
    board: &Board,
    id: &TaskId,
    cursor: Option<&str>,
) -> Result<Reply, ToolError> {
    let task = board.task(id)?;
    let mut lines = vec![format!("Title: {}", title(context, task))];
    if !task.description.is_empty() {
        lines.push("Description:".to_owned());
        lines.extend(indented(context, &task.description));
    }
    for comment in &task.comments {
        lines.push(format!("Comment by {} at {}:", excerpt(&comment.by, 100), excerpt(&comment.at, 40)));
        lines.extend(indented(context, &comment.text));
    }
    lines.extend((!task.history.is_empty()).then(|| "History:".to_owned()));
    lines.extend(task.history.iter().flat_map(|event| indented(context, event)));
    let start = start(cursor, lines.len())?;
    Ok(paged(headers(context, board, task), lines.into_iter().enumerate().skip(start)))
}

pub(super) fn list(
    context: &Context,
    board: &Board,
    tasks: &[(State, &Task)],
    cursor: Option<&str>,
) -> Result<Reply, ToolError> {
    let headers = vec![tally(board), Header::field("listed", tasks.len())];
    let line = |(state, task): &(State, &Task)| {
        let state = match (state, &task.claimed_by) {
            (State::Claimed, Some(worker)) => format!("claimed by {}", who(context, worker)),
            (State::Blocked, _) => format!("blocked by {}", some_of(board.waits_for(task))),
            (State::Ready, _) if task.archived => "open".to_owned(),
            _ => state.to_string(),
        };
        format!("- {} [{state}] [priority={}] {}", task.id, task.priority.0, title(context, task))
    };
    let rest = tasks.iter().enumerate().skip(start(cursor, tasks.len())?);
    Ok(paged(headers, rest.map(|(at, task)| (at, line(task)))))
}

/// How many tasks are in each state.
pub(super) fn tally(board: &Board) -> Header {
    let (mut counts, mut archived) = (BTreeMap::<State, usize>::new(), 0);
    for task in board.tasks() {
        *(if task.archived { &mut archived } else { counts.entry(board.state(task)).or_default() }) += 1;
    }
    let mut parts: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    parts.extend((archived > 0).then(|| format!("{archived} archived")));
    Header::field("board", if parts.is_empty() { "empty".to_owned() } else { parts.join(", ") })
}

fn headers(context: &Context, board: &Board, task: &Task) -> Vec<Header> {
    let state = match board.state(task) {
        State::Ready if task.archived => "open".to_owned(),
        state => state.to_string(),
    };
    let mut headers = vec![
        Header::field("task", &task.id),
        Header::field("status", state),
        Header::field("priority", task.priority.0),
    ];
    headers.extend(task.archived.then(|| Header::field("archived", "yes")));
    headers.extend(task.claimed_by.iter().map(|worker| Header::field("claimed_by", who(context, worker))));
    for (name, ids) in [
        ("depends_on", some_of(task.depends_on.iter())),
        ("waits_for", some_of(board.waits_for(task))),
        ("needed_by", some_of(board.dependants(&task.id).into_iter().map(|task| &task.id))),
    ] {
        headers.extend((!ids.is_empty()).then(|| Header::field(name, ids)));
    }
    let note = match task.consent() {
        Some(Consent::Pending) if task.is_asking() => {
            headers.extend(task.gate_id().map(Header::Approval));
            Some("a person has been asked to allow it; tasks_wait waits for the answer")
        }
        Some(Consent::Allowed) => Some("a person has allowed it"),
        Some(Consent::Denied) => Some("a person said no to it"),
        _ => None,
    };
    headers.extend(note.map(Header::note));
    let words = task.approval.as_ref().and_then(|gate| gate.note.as_deref()).filter(|_| note.is_some());
    headers.extend(words.map(|words| Header::Note(Note::FromPerson(excerpt(words, 1000)))));
    headers
}

fn who(context: &Context, worker: &Worker) -> String {
    if worker.thread == context.caller.id { "you".to_owned() } else { worker.to_string() }
}

fn title(context: &Context, task: &Task) -> String {
    context.scrubber.excerpt(&task.title, MAX_LINE_BYTES)
}

fn some_of<'a>(mut ids: impl Iterator<Item = &'a TaskId>) -> String {
    let shown = ids.by_ref().take(MAX_SHOWN_IDS).join(", ");
    match ids.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Redacts, wraps and indents a text. Indented, it cannot pass for one of the lines that say who wrote what.
fn indented(context: &Context, text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in context.scrubber.scrub(text).lines() {
        let line = one_line(line);
        let mut rest = &*line;
        loop {
            let part = cut(rest, MAX_LINE_BYTES);
            lines.push(format!("  {part}"));
            rest = &rest[part.len()..];
            if rest.is_empty() {
                break;
            }
        }
    }
    lines
}

fn start(cursor: Option<&str>, lines: usize) -> Result<usize, ToolError> {
    let Some(cursor) = cursor else { return Ok(0) };
    let start = cursor.trim().strip_prefix('c').and_then(|at| at.parse::<usize>().ok());
    let wrong = "`cursor` must be the value of a `more:` line. Leave it out to start again.";
    start.map(|start| start.min(lines)).ok_or_else(|| invalid(wrong))
}

fn paged(headers: Vec<Header>, lines: impl Iterator<Item = (usize, String)>) -> Reply {
    Reply::new(headers).paginate(None, lines, SPARE_BYTES, |at| format!("c{at}"))
}
