//! The replies of the delegation tools. Whatever a child wrote goes into the view, as untrusted text.

use std::fmt::Display;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use tabherd_actors::run;
use tabherd_config::ErrorCode;
use tabherd_config::text::{excerpt, one_line};
use tabherd_protocol::api::runs::{Action, DEFAULT_STEPS, MAX_STEPS, Progress, RunView, Status};
use tabherd_protocol::{Header, Image, Reply, View};

use super::Context;

/// How many of a long run's first and last actions are listed.
const FIRST_ACTIONS: usize = 5;
const LAST_ACTIONS: usize = 25;
const MAX_SUMMARY_LINES: usize = 200;
const MAX_LISTED_TASKS: usize = 20;

pub(super) fn of(context: &Context, Progress { run, actions }: &Progress) -> Reply {
    let RunView { id, status, steps, tokens, .. } = run;
    let mut headers =
        vec![Header::field("task", id), Header::field("status", status), Header::field("steps", steps)];
    headers.extend((*tokens > 0).then(|| Header::field("tokens", tokens)));
    headers.extend(run.url.clone().map(Header::Url));
    headers.extend((!run.sites.is_empty()).then(|| Header::field("sites", joined(&run.sites))));
    headers.extend(run.screenshot.iter().map(|path| Header::field("screenshot", path.display())));
    headers.extend(run.recording.iter().map(|path| Header::Recording(path.display().to_string())));
    let denied = actions.iter().filter(|action| action.error == Some(ErrorCode::Denied));
    let denied: Vec<u32> = denied.map(|action| action.step).collect();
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
    let said = run.summary.lines().filter(|line| !line.trim().is_empty());
    let mut body: Vec<String> = said.map(|line| format!("  {}", one_line(line))).collect();
    if body.len() > MAX_SUMMARY_LINES {
        let rest = body.split_off(MAX_SUMMARY_LINES).concat();
        body.push(rest);
    }
    if !body.is_empty() {
        body.insert(0, if status.is_over() { "Summary:" } else { "So far:" }.to_owned());
    }
    let left_out = FIRST_ACTIONS..actions.len().saturating_sub(LAST_ACTIONS);
    body.extend((!actions.is_empty()).then(|| "Steps:".to_owned()));
    for (at, Action { step, words, error, .. }) in actions.iter().enumerate() {
        if !left_out.contains(&at) {
            let failure = error.map(|code| format!(" ({code})")).unwrap_or_default();
            body.push(format!("  {step}. {}{failure}", excerpt(words, 120)));
        } else if at == left_out.start {
            body.push(format!("  ({} more)", left_out.len()));
        }
    }
    Reply { view: (!body.is_empty()).then(|| View::of_lines(body)), ..Reply::new(headers) }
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
