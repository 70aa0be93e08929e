//! A run that an outside coding agent carries out, with the child's token.

use std::time::Duration;

use serde_json::Value;
use tabherd_config::settings::Provider;
use tabherd_protocol::api::runs::{Action, Status};
use tabherd_providers::blocking;
use tabherd_providers::coding_agents::{self, Assignment};

use super::actor::RunContext;
use super::agent_loop::{is_refusal, note_site};
use super::machine::{Ending, OUT_OF_STEPS};
use super::{brief, schema};
use crate::caller::Caller;

/// How long a coding agent may take to answer after its last step.
const FINAL_ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const NEVER_CONNECTED: &str = "The agent never connected to Tabherd, and so had none of its tools. See that its own \
                               settings allow the MCP server `tabherd`, and trust its `folder`.";

pub(super) async fn run(context: &RunContext, worker: &Caller) -> Ending {
    let (runs, order) = (&context.runs, &context.run.terms.order);
    let Some(token) = context.run.token.lock().take() else {
        let fact = "Tabherd restarted, and a coding agent cannot be resumed";
        return Ending::failed(format!("{fact}. `tabherd audit --thread {}` shows what it did.", worker.id));
    };
    let (settings, name) = (runs.infra.settings.values(), context.run.view_with(|run| run.model.clone()));
    let circumstances = brief::circumstances(order, &settings.runs.instructions);
    let settings = match settings.model(Some(&name)) {
        Ok((_, settings)) => settings,
        Err(error) => return Ending::failed(error.message),
    };
    let start = brief::url(order).map(|url| format!("\nStart at {url}")).unwrap_or_default();
    let form =
        |schema| format!("\nEnd your answer with the result as JSON that fits this JSON Schema: {schema}");
    let form = order.schema.as_ref().map(form).unwrap_or_default();
    let assignment = Assignment {
        task: format!("{circumstances}\n\n{}{start}{form}", brief::task(order)),
        wants_json: order.schema.is_some(),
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
            Ending::new(Status::StepLimit, format!("{OUT_OF_STEPS}\n{words}"))
        }
        Ok(answer) if settings.provider == Provider::Acp && !worker.has_connected() => {
            Ending::failed(format!("{NEVER_CONNECTED}\n{answer}"))
        }
        Ok(answer) => match &order.schema {
            Some(schema) => with_result(answer, schema).await,
            None => Ending::new(Status::Done, answer),
        },
        Err(fact) => Ending::failed(fact),
    }
}

/// Takes the result from the end of the answer. A coding agent cannot be asked again, so a misfit fails the run.
async fn with_result(answer: String, schema: &Value) -> Ending {
    let (answer, result) = blocking(move || {
        let text = answer.trim_end().trim_end_matches("```");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        let result = { line_starts }.find_map(|at| serde_json::from_str::<Value>(&text[at..]).ok());
        (answer, result.ok_or("Its answer does not end with JSON.".to_owned()))
    })
    .await;
    match async { schema::fit(schema, result?).await }.await {
        Ok(result) => Ending { result: Some(result), ..Ending::new(Status::Done, answer) },
        Err(misfit) => Ending::failed(format!("{misfit}\n{answer}")),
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
            refusal: entry.error.filter(|&code| is_refusal(code)).map(|code| code.to_string()),
            ..Action::default()
        }));
        feed.sites.into_iter().for_each(|site| note_site(&mut progress.run, Some(site)));
    });
}
