//! A run that an outside coding agent carries out, with the child's token.

use std::time::Duration;

use tabherd_protocol::api::runs::{Action, Status};
use tabherd_providers::coding_agents::{self, Assignment};

use super::actor::RunContext;
use super::agent_loop::note_site;
use super::machine::Ending;
use crate::caller::Caller;

/// How long a coding agent may take to answer after its last step.
const FINAL_ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn run(context: &RunContext, worker: &Caller) -> Ending {
    let (runs, order) = (&context.runs, &context.run.terms.order);
    let Some(token) = context.run.token.lock().take() else {
        let fact = "Tabherd restarted, and a coding agent cannot be resumed";
        return Ending::failed(format!("{fact}. `tabherd audit --thread {}` shows what it did.", worker.id));
    };
    let (settings, name) = (runs.infra.settings.values(), context.run.view_with(|run| run.model.clone()));
    let settings = match settings.model(Some(&name)) {
        Ok((_, settings)) => settings,
        Err(error) => return Ending::failed(error.message),
    };
    let start = order.url.as_ref().map(|url| format!("\nStart at {url}")).unwrap_or_default();
    let assignment = Assignment {
        task: format!("{}{start}", order.goal),
        max_steps: context.run.view_with(|run| run.max_steps),
        tools: runs.infra.calls.toolset(worker).tools.iter().map(|tool| tool.name).collect(),
        url: format!("{}/mcp", runs.infra.address.url()),
        token,
    };
    let overdue = async {
        context.out_of_steps.cancelled().await;
        tokio::time::sleep(FINAL_ANSWER_TIMEOUT).await;
    };
    let mut seen = 0;
    let following = async {
        let mut activity = runs.infra.activity.subscribe();
        while activity.changed().await.is_ok() {
            copy_activity(context, worker, &mut seen);
        }
    };
    let outcome = tokio::select! {
        outcome = coding_agents::run(settings, &assignment, &runs.infra.scrubber) => outcome,
        () = overdue => Ok(String::new()),
        () = following => Ok(String::new()),
    };
    copy_activity(context, worker, &mut seen);
    match outcome {
        Ok(words) | Err(words) if context.out_of_steps.is_cancelled() => {
            Ending::new(Status::StepLimit, format!("It ran out of steps.\n{words}"))
        }
        Ok(answer) => Ending::new(Status::Done, answer),
        Err(fact) => Ending::failed(fact),
    }
}

fn copy_activity(context: &RunContext, worker: &Caller, seen: &mut u64) {
    if context.infra.activity.count(worker.id) <= *seen {
        return;
    }
    let feed = context.infra.activity.of(worker.id);
    let old = feed.entries.len().saturating_sub((feed.count - *seen) as usize);
    *seen = feed.count;
    context.change(|progress| {
        let step = progress.run.steps;
        let new = feed.entries.into_iter().skip(old);
        progress.actions.extend(new.map(|entry| Action {
            step,
            words: entry.words,
            error: entry.error,
            ..Action::default()
        }));
        feed.sites.into_iter().for_each(|site| note_site(&mut progress.run, Some(site)));
    });
}
