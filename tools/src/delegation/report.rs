//! The replies of the delegation tools. Whatever a child wrote goes into the view, as untrusted text.

use std::fmt::Display;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use tabherd_actors::run;
use tabherd_config::ErrorCode;
use tabherd_config::text::{excerpt, json_line, one_line};
use tabherd_protocol::api::runs::{Action, DEFAULT_STEPS, MAX_STEPS, Progress, RunView, Status, Usage};
use tabherd_protocol::{Header, Image, Reply, View};

use super::Context;
use super::parts::{RESULT, SUMMARY};

/// How many of a long run's first and last actions are listed.
const FIRST_ACTIONS: usize = 5;
const LAST_ACTIONS: usize = 25;
const MAX_LISTED_FILES: usize = 20;
const MAX_LISTED_REFUSALS: usize = 8;
/// What a report keeps free for its notes, and at least for the start of the summary.
const NOTES_BYTES: usize = 500;
const MIN_SUMMARY_BYTES: usize = 2000;
const MAX_LISTED_TASKS: usize = 20;

pub(super) fn of(context: &Context, Progress { run, actions }: &Progress) -> Reply {
    let RunView { id, status, steps, tokens, usage, .. } = run;
    let mut headers =
        vec![Header::field("task", id), Header::field("status", status), Header::field("steps", steps)];
    headers.extend((*tokens > 0).then(|| Header::field("tokens", tokens)));
    headers.extend((*usage != Usage::default()).then(|| Header::field("usage", usage)));
    headers
        .extend(run.flow.iter().map(|flow| Header::field("flow", format!("{} {}", flow.name, flow.status))));
    headers.extend(run.url.clone().map(Header::Url));
    headers.extend((!run.sites.is_empty()).then(|| Header::field("sites", joined(&run.sites))));
    headers.extend(run.screenshot.iter().map(|path| Header::field("screenshot", path.display())));
    headers.extend(run.recording.iter().map(|path| Header::Recording(path.display().to_string())));
    let (listed, unlisted) = run.files.split_at(run.files.len().min(MAX_LISTED_FILES));
    headers.extend(listed.iter().map(|file| Header::field("file", file.path.display())));
    headers.extend(
        (!unlisted.is_empty()).then(|| Header::note(format!("it left {} more files", unlisted.len()))),
    );
    let denied = actions.iter().filter(|action| action.error == Some(ErrorCode::Denied));
    let denied: Vec<u32> = denied.map(|action| action.step).dedup().collect();
    if !denied.is_empty() {
        let note = format!("a person did not allow step {}, whatever the summary says", joined(denied));
        headers.push(Header::note(note));
    }
    let next = match (status, context.gate_of(run)) {
        (Status::Waiting, Some(gate)) => Some(format!(
            "a person has been asked ({}: {}); only they can answer, with `tabherd approvals watch`",
            gate.id,
            excerpt(&gate.summary, 300)
        )),
        _ if run.can_continue => Some(format!("to let it go on, call again with resume={id}")),
        _ => (!status.is_over()).then(|| "it goes on; call task_status with wait_ms".to_owned()),
    };
    headers.extend(next.map(Header::note));
    let flow_notes = run.flow.iter().flat_map(|flow| &flow.notes).take(MAX_LISTED_REFUSALS);
    let history = [
        flow_notes.map(|note| format!("Flow: {}", excerpt(note, 300))).collect(),
        refusals(actions),
        listed_steps(actions),
    ]
    .concat();
    let mut reply = Reply::new(headers);
    let used = reply.to_string().len() + history.iter().map(|line| line.len() + 1).sum::<usize>();
    let mut body = outcome(run, Reply::MAX_BYTES.saturating_sub(used + NOTES_BYTES), &mut reply.headers);
    body.extend(history);
    Reply { view: (!body.is_empty()).then(|| View::of_lines(body)), ..reply }
}

/// The summary and the result in `room` bytes, with a note on each that does not fit. A result is never cut.
fn outcome(run: &RunView, mut room: usize, notes: &mut Vec<Header>) -> Vec<String> {
    let mut too_long = |what: &str| {
        notes.push(Header::note(format!(
            "the {what} is too long for this reply; task_status with cursor={what} gives it whole"
        )));
    };
    let mut result = Vec::new();
    if let Some(json) = &run.result {
        let most = room.saturating_sub(run.summary.len().min(MIN_SUMMARY_BYTES));
        let line = Some(json.to_string()).filter(|json| json.len() < most).map(|json| json_line(&json));
        match line.filter(|line| line.len() < most) {
            Some(line) => {
                (room, result) = (room - line.len(), vec!["Result:".to_owned(), format!("  {line}")])
            }
            None => too_long(RESULT),
        }
    }
    let mut lines = Vec::new();
    for line in run.summary.lines().filter(|line| !line.trim().is_empty()) {
        let line = format!("  {}", one_line(line));
        if line.len() >= room {
            lines.push(excerpt(&line, room.saturating_sub(1)));
            too_long(SUMMARY);
            break;
        }
        room -= line.len() + 1;
        lines.push(line);
    }
    [titled(if run.status.is_over() { "Summary:" } else { "So far:" }, lines), result].concat()
}

fn refusals(actions: &[Action]) -> Vec<String> {
    let refused: Vec<_> =
        actions.iter().filter_map(|action| Some((action, action.refusal.as_ref()?))).collect();
    let (listed, unlisted) = refused.split_at(refused.len().min(MAX_LISTED_REFUSALS));
    let lines = listed.iter().map(|(action, why)| format!("  {action}: {}", excerpt(why, 400)));
    titled(
        "Refused:",
        lines.chain((!unlisted.is_empty()).then(|| format!("  ({} more)", unlisted.len()))).collect(),
    )
}

fn listed_steps(actions: &[Action]) -> Vec<String> {
    let left_out = FIRST_ACTIONS..actions.len().saturating_sub(LAST_ACTIONS);
    let lines = actions.iter().enumerate().filter_map(|(at, action)| match left_out.contains(&at) {
        false => Some(format!("  {action}")),
        true => (at == left_out.start).then(|| format!("  ({} more)", left_out.len())),
    });
    titled("Steps:", lines.collect())
}

fn titled(title: &str, mut lines: Vec<String>) -> Vec<String> {
    if !lines.is_empty() {
        lines.insert(0, title.to_owned());
    }
    lines
}

pub(super) async fn screenshot(run: &RunView) -> Option<Image> {
    let jpeg = tokio::fs::read(run.screenshot.as_ref()?).await.ok()?;
    Some(Image { base64: BASE64_STANDARD.encode(jpeg), mime: "image/jpeg".into() })
}

pub(super) fn capabilities(context: &Context) -> Reply {
    let (caller, settings) = (&context.caller, context.settings().values());
    let (limits, grants) = (&settings.runs, &caller.grants);
    let mut headers = Vec::new();
    for name in settings.models.keys() {
        let usable = settings.model(Some(name.as_str())).and_then(|(name, model)| match model.provider {
            provider if provider.is_program() => Ok(format!("a coding agent ({provider})")),
            provider => context.models().model(name, model).map(|_| format!("{} ({provider})", model.model)),
        });
        let what = usable.unwrap_or_else(|error| format!("cannot be used: {}", error.message));
        headers.push(Header::field("model", format!("{name}: {}", one_line(&what))));
    }
    headers.extend(settings.model(None).err().map(|error| Header::note(error.message)));
    let levels = limits.max_depth.saturating_sub(context.runs().depth_of(caller));
    headers.push(Header::field("can", joined(run::passable(grants, levels > 1))));
    match caller.fences.last() {
        Some(fence) => headers.push(Header::field("sites", joined(fence))),
        None => {
            let trusted = context.trust();
            let sites = grants.sites.iter().map(ToString::to_string);
            let sites = sites.chain(trusted.sites.iter().map(ToString::to_string));
            headers.push(Header::field("sites", joined(sites)));
            headers.push(Header::field("test sites", joined(&grants.test_sites)));
        }
    }
    let limits = format!(
        "{DEFAULT_STEPS} steps a task unless you ask for up to {MAX_STEPS}; {} s; {} at once, then they \
         queue; {levels} more levels; {} steps and {} tokens for a task with all below it",
        limits.timeout.as_secs(),
        limits.max_running,
        limits.max_total_steps,
        limits.max_total_tokens
    );
    headers.push(Header::field("limits", limits));
    let own =
        context.runs().list().into_iter().rev().filter(|run| run.owner == caller.id).take(MAX_LISTED_TASKS);
    let tasks = own.map(|run| format!("{} {} {}", run.id, run.status, excerpt(&run.goal, 100)));
    Reply::new(headers).with(tasks.map(|task| Header::field("task", task)))
}

fn joined(items: impl IntoIterator<Item: Display>) -> String {
    let list = items.into_iter().join(", ");
    if list.is_empty() { "none".to_owned() } else { list }
}
