//! What runs have to say to the operator: their messages, and their ends.

use serde::Serialize;
use serde_json::json;
use tabherd_config::{AgentName, ErrorCode, RunId, SavedName, ThreadId, ToolError, invalid};
use tabherd_protocol::api::runs::{Action, RunView};

use super::Runs;
use crate::caller::Caller;
use crate::infra::Infra;
use crate::notices::{EventType, Notice};

/// The tool that calls [`tell`].
pub const TELL: &str = "person_tell";
/// The tool that asks the person a question, through a gate.
pub const ASK: &str = "person_ask";
pub const MAX_MESSAGE_BYTES: usize = 2000;
/// Each is a notification, and a page may have talked the model into sending them.
const MAX_MESSAGES: usize = 10;

/// The data of a `run.message` event.
#[derive(Serialize)]
pub(crate) struct Message {
    pub run: Option<RunId>,
    pub schedule: Option<SavedName>,
    pub agent: AgentName,
    pub thread: ThreadId,
    /// `agent` for a model's words, and `tabherd` for news of a schedule.
    pub from: &'static str,
    pub text: String,
}

impl Message {
    /// Returns once the event is stored. `subject` is what it may be [owed](crate::notices::Notices::owe) as.
    pub async fn publish(&self, infra: &Infra, subject: Option<String>) {
        let title = match &self.schedule {
            Some(schedule) => format!("Tabherd: a message from the schedule {schedule}"),
            None => format!("Tabherd: a message from {}", self.agent),
        };
        let lines = infra.scrubber.scrub(&self.text).lines().map(str::to_owned).collect();
        infra.notices.notify(Notice { title, lines });
        infra.notices.publish(EventType::RunMessage, subject, || json!(self)).stored().await;
    }
}

/// Passes the words of the run that works in `worker` on to the operator, and keeps them with that run.
pub async fn tell(runs: &Runs, worker: &Caller, text: &str) -> Result<(), ToolError> {
    let run =
        runs.working_in(worker.id).ok_or_else(|| ErrorCode::NotAllowed.because("This task has ended."))?;
    if text.trim().is_empty() || text.len() > MAX_MESSAGE_BYTES {
        return Err(invalid(format!("A message has 1 to {MAX_MESSAGE_BYTES} bytes. Nothing was sent.")));
    }
    if run.view_with(|run| run.messages.len()) >= MAX_MESSAGES {
        let fact = format!("A task sends at most {MAX_MESSAGES} messages. Put the rest in your report.");
        return Err(ErrorCode::NotAllowed.because(fact));
    }
    let text = run.secrets.scrub(&runs.infra.scrubber.scrub(text.trim())).into_owned();
    run.change(runs, |progress| progress.run.messages.push(text.clone()));
    let (schedule, agent) = (run.view_with(|run| run.schedule.clone()), worker.agent.clone());
    Message { run: Some(run.id), schedule, agent, thread: worker.id, from: "agent", text }
        .publish(&runs.infra, None)
        .await;
    Ok(())
}

/// The messages that a journal's actions have sent.
pub(super) fn told_in(actions: &[Action]) -> Vec<String> {
    let sent = actions.iter().filter(|action| action.tool == TELL && action.error.is_none());
    sent.filter_map(|action| Some(action.arguments.get("message")?.as_str()?.trim().to_owned())).collect()
}

/// The start of the subjects that runs' ends are owed as.
pub(super) const ENDS: &str = "run/";

/// To be called before a run's end is stored, so that a crash does not lose its event.
pub(super) async fn owe_end(infra: &Infra, run: &RunView) {
    infra.notices.owe(EventType::RunFinished, &format!("{ENDS}{}", run.id), || json!(run)).await;
}

pub(super) fn publish_end(infra: &Infra, run: &RunView) {
    infra.notices.publish(EventType::RunFinished, Some(format!("{ENDS}{}", run.id)), || json!(run));
}
