//! Lets the model work in an agent's tabs, and turns the calls that it made into steps.

use tabherd_config::ErrorCode;
use tabherd_flow::action::Command;
use tabherd_flow::recorder::{READ_ONLY_TOOLS, StepRecorder};
use tabherd_flow::scenario::Step;
use tabherd_flow::{Cause, Failure};
use tabherd_protocol::api::runs::{self, Follow, NewRun, Progress, RunView, Start, Status};

use super::attempt::Runner;

const MAX_REASON_BYTES: usize = 800;

impl Runner<'_> {
    /// Has the model work in the agent's tabs, and fails unless it says that it succeeded. Its remarks go to
    /// the step `record`.
    pub async fn delegate(
        &mut self,
        step: &Step,
        brief: String,
        max_steps: Option<usize>,
        record: usize,
        must_prove: bool,
    ) -> Result<Vec<Command>, Failure> {
        let (operator, unattended) = (self.farm.operator().await?, !self.farm.options.wait_for_approvals);
        let has_secrets = !self.secrets.is_empty();
        let session = self.session(step);
        session.hand_over().await?;
        session.caller.share_secrets().await?;
        // What the model is shown is not seen here.
        session.showed_secret |= has_secrets;
        let max_steps = max_steps.map(|most| most as u32);
        let order = NewRun { goal: brief, max_steps, unattended, ..NewRun::default() };
        let mut run: RunView =
            operator.post("/runs", &Start { thread: session.caller.thread.credential.id, order }).await?;
        let mut actions: Vec<runs::Action> = Vec::new();
        loop {
            let known = Follow { seen: actions.len(), status: None };
            let progress: Progress = operator.post(&format!("/runs/{}/follow", run.id), &known).await?;
            actions.extend(progress.actions);
            run = progress.run;
            if run.status.is_over() {
                break;
            }
        }
        self.attempt.model_tokens += run.tokens;
        if run.status != Status::Done {
            actions.iter().for_each(|action| self.note(record, &format!("the model: {}", action.words)));
            let gate = run.ended_at_gate.then_some(Cause::Refused(ErrorCode::ApprovalPending));
            let message = format!(
                "The model's run ended as {}: {}",
                run.status,
                self.secrets.excerpt(&run.summary, MAX_REASON_BYTES)
            );
            return Err(Failure { message, cause: gate.unwrap_or(Cause::Other) });
        }
        self.note(record, &format!("the model says: {}", run.summary));
        let last = actions.iter().rfind(|action| !READ_ONLY_TOOLS.contains(&&*action.tool));
        if must_prove && let Some(proof) = last.filter(|it| it.tool == "browser_wait" && it.error.is_some()) {
            let fact = format!("The model claimed success, but its proof failed: {}.", proof.words);
            return Err(Failure::new(fact));
        }

        let mut recorder = StepRecorder::new(self.session(step).tabs().await?);
        for action in actions.iter().filter(|action| recorder.add(action).is_none()) {
            self.unsaved = Some(format!("no step can repeat \"{}\"", action.words));
        }
        Ok(recorder.end())
    }
}
