//! What a run leaves to be looked at: its last page, and a recording if one was asked for.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tabherd_config::ToolError;
use tabherd_protocol::api::runs::{RunView, Status};
use tabherd_providers::outputs::SavedOutput;

use super::actor::RunContext;
use super::files;
use crate::Call;
use crate::caller::Caller;

/// The wait for the last screenshot. A page that hangs must not hold up the report.
const SCREENSHOT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn begin(context: &RunContext, worker: &Caller) {
    if context.run.terms.order.record {
        context.infra.recordings.start(worker.id);
    }
}

/// The files are the owner's, whose folder outlives the child. A run without them is still reported.
pub(super) async fn collect(context: &RunContext, worker: &Caller, run: &mut RunView) {
    let (runs, id) = (&context.runs, run.id);
    let animation = context.run.terms.order.record.then(|| runs.infra.recordings.stop(worker.id)).flatten();
    // A cancellation takes effect at once.
    if run.status == Status::Cancelled {
        return;
    }
    let kept = |saved: Result<SavedOutput, ToolError>| {
        let saved = saved.inspect_err(|error| tracing::warn!(reason = error.message, "evidence is missing"));
        Some(saved.ok()?.path)
    };
    // It would take as long as the replay.
    let is_routine =
        run.result.is_some() && run.steps == 0 && run.flow.as_ref().is_some_and(|flow| !flow.acted);
    if !run.sites.is_empty() && !is_routine {
        let shot = runs.infra.calls.call(worker, Call::new("browser_screenshot", Default::default()));
        if let Ok(reply) = tokio::time::timeout(SCREENSHOT_TIMEOUT, shot).await {
            context.note_place(run, &reply);
            if run.status == Status::Done {
                files::await_downloads(context, worker, &reply, &mut run.summary).await;
            }
            let image = reply.image.filter(|_| context.run.withheld.is_empty());
            if let Some(jpeg) = image.and_then(|image| BASE64_STANDARD.decode(image.base64).ok()) {
                run.screenshot = kept(runs.infra.outputs.save(run.owner, &format!("{id}.jpg"), jpeg).await);
            }
        }
    }
    if let Some(animation) = animation {
        let saved = async {
            runs.infra.outputs.save(run.owner, &format!("{id}.gif"), animation.encode_gif().await?).await
        };
        run.recording = kept(saved.await);
    }
}
