//! A run that an outside coding agent carries out, with the child's token.

use std::time::Duration;

use tabherd_protocol::api::runs::{Action, Status};
use tabherd_providers::coding_agents::{self, Assignment};

use super::actor::Job;
use super::agent_loop::note_site;
use super::machine::Ending;
use crate::caller::Caller;

/// How long a coding agent may take to answer after its last step.
const FINAL_ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn run(job: &Job, worker: &Caller) -> Ending {
    let (runs, order) = (&job.runs, &job.run.terms.order);
    let Some(token) = job.run.token.lock().take() else {
        let fact = "Tabherd restarted, and a coding agent cannot be resumed";
        return Ending::failed(format!("{fact}. `tabherd audit --thread {}` shows what it did.", worker.id));
    };
    let (settings, name) = (runs.settings.values(), job.run.see(|run| run.model.clone()));
    let settings = match settings.model(Some(&name)) {
        Ok((_, settings)) => settings,
        Err(error) => return Ending::failed(error.message),
    };
    let start = order.url.as_ref().map(|url| format!("\nStart at {url}")).unwrap_or_default();
    let assignment = Assignment {
        task: format!("{}{start}", order.goal),
        max_steps: job.run.see(|run| run.max_steps),
        tools: runs.calls.offer(worker).tools.iter().map(|tool| tool.name).collect(),
        url: format!("{}/mcp", runs.address.url()),
        token,
    };
    let overdue = async {
        job.out_of_steps.cancelled().await;
        tokio::time::sleep(FINAL_ANSWER_TIMEOUT).await;
    };
    let mut seen = 0;
    let following = async {
        let mut activity = runs.activity.subscribe();
        while activity.changed().await.is_ok() {
            copy_activity(job, worker, &mut seen);
        }
    };
    let outcome = tokio::select! {
        outcome = coding_agents::run(settings, &assignment, &runs.scrubber) => outcome,
        () = overdue => Ok(String::new()),
        () = following => Ok(String::new()),
    };
    copy_activity(job, worker, &mut seen);
    match outcome {
        Ok(words) | Err(words) if job.out_of_steps.is_cancelled() => {
            Ending::new(Status::StepLimit, format!("It ran out of steps.\n{words}"))
        }
        Ok(answer) => Ending::new(Status::Done, answer),
        Err(fact) => Ending::failed(fact),
    }
}

fn copy_activity(job: &Job, worker: &Caller, seen: &mut u64) {
    if job.runs.activity.count(worker.id) <= *seen {
        return;
    }
    let feed = job.runs.activity.of(worker.id);
    let old = feed.deeds.len().saturating_sub((feed.count - *seen) as usize);
    *seen = feed.count;
    job.change(|progress| {
        let step = progress.run.steps;
        let deeds = feed.deeds.into_iter().skip(old);
        progress.actions.extend(deeds.map(|deed| Action {
            step,
            words: deed.words,
            error: deed.error,
            ..Action::default()
        }));
        feed.sites.into_iter().for_each(|site| note_site(&mut progress.run, Some(site)));
    });
}
