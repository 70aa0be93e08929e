//! The Run actor, one for each run that can go on.
//!
//! Owns the conversation with the model, or the coding agent's process, and ends the child thread.
//! Supervised by the Thread that started it. A restart loses a model request in flight, which is
//! sent again, and the reply to a call in flight, which is not made again. It also loses a coding
//! agent, whose run then fails: what that has done cannot be told to a new one.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix::prelude::*;
use tabherd_config::ToolError;
use tabherd_config::text::cut;
use tabherd_protocol::api::runs::{Progress, Status};
use tabherd_providers::audit;
use tracing::Instrument;

use super::journal::{Charter, Journal};
use super::machine::Ending;
use super::steering::Steering;
use super::table::{Shared, prune};
use super::{Runs, evidence, program, watching};
use crate::caller::{Caller, Revoke};
use crate::framework::{Handle, Managed, Recipient, Restarts};
use crate::gate;

/// How long a run at its limit keeps its tabs, for the parent to ask for more.
const KEPT_FOR: Duration = Duration::from_secs(30 * 60);
/// Within the restart budget, so that a run which keeps failing still gets an ending.
const MOST_RESTARTS: u32 = 3;
pub(super) const LONGEST_SUMMARY: usize = 10_000;

/// What every part of a run's work needs.
pub(super) struct Job {
    pub run: Arc<Shared>,
    pub runs: Arc<Runs>,
    pub owner: Caller,
    /// Whose tools it uses. `None` if that thread has ended.
    pub worker: Option<Caller>,
    revoke: Recipient<Revoke>,
}

pub(super) struct Run {
    job: Option<Job>,
    keeps_failing: bool,
}

impl Run {
    pub fn new(
        me: &Handle<Self>,
        run: Arc<Shared>,
        runs: Arc<Runs>,
        owner: Caller,
        revoke: Recipient<Revoke>,
    ) -> Self {
        let worker = runs.threads.get(run.see(|run| run.thread));
        let job = Job { run, runs, owner, worker, revoke };
        Self { job: Some(job), keeps_failing: me.restarts() >= MOST_RESTARTS }
    }
}

impl Actor for Run {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let (Some(job), keeps_failing) = (self.job.take(), self.keeps_failing) else { return };
        let span = tracing::info_span!("run", run = %job.run.id);
        let life = async move {
            match keeps_failing {
                true => job.end(Ending::failed("It failed inside Tabherd, whose log has the cause.")).await,
                false => job.live().await,
            }
        };
        ctx.spawn(life.instrument(span).into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Managed for Run {
    const KIND: &'static str = "run";
    const RESTARTS: Restarts = Restarts::CONTAINED;
}

impl Job {
    pub fn change(&self, change: impl FnOnce(&mut Progress)) {
        self.run.change(&self.runs, change);
    }

    async fn live(&self) {
        let Some(worker) = &self.worker else { return self.end(watching::interrupted(self).await).await };
        if self.run.terms.is_program {
            let ending = self.watched(worker, program::employ(self, worker)).await;
            self.run.counts_calls.store(false, Ordering::Relaxed);
            return self.end(ending).await;
        }
        let mut steering = match Steering::recall(self, worker).await {
            Ok(steering) => steering,
            Err(error) => return self.end(Ending::failed(error.message)).await,
        };
        loop {
            if !self.run.see(|run| run.status.is_over()) {
                let mut ending = self.watched(worker, steering.drive()).await;
                if ending.status == Status::TimedOut {
                    ending.summary = steering.with_findings(&ending.summary);
                }
                let limits = self.runs.settings.values().runs;
                let can_continue = ending.status.is_at_a_limit()
                    && worker.id != self.owner.id
                    && self.runs.exhausted(self.run.terms.root, &limits).is_none();
                if !can_continue || steering.flush().await.is_err() {
                    return self.end(ending).await;
                }
                let mut progress = self.concluded(ending).await;
                progress.run.can_continue = true;
                self.publish(progress).await;
            }
            let mut asked = self.run.further.subscribe();
            let further = async { asked.wait_for(Option::is_some).await.ok()?.clone() };
            let further = tokio::select! {
                biased;
                _ = watching::interrupted(self) => None,
                further = further => further,
                () = tokio::time::sleep(KEPT_FOR) => None,
            };
            let Some((words, steps)) = further else {
                let progress = self.run.progress.borrow().clone();
                return self.close(progress).await;
            };
            if let Err(error) = self.go_on(&mut steering, words, steps).await {
                return self.end(Ending::failed(error.message)).await;
            }
        }
    }

    async fn go_on(&self, steering: &mut Steering<'_>, words: String, steps: u32) -> Result<(), ToolError> {
        *self.run.used.lock() = Duration::ZERO;
        let mut progress = self.run.progress.borrow().clone();
        let run = &mut progress.run;
        run.max_steps = steering.go_on(words, steps).await?;
        (run.status, run.can_continue, run.screenshot, run.recording) = (Status::Queued, false, None, None);
        run.summary.clear();
        self.publish(progress).await;
        self.run.further.send_replace(None);
        Ok(())
    }

    /// Waits for a place, then does `work` until it ends or is ended.
    async fn watched(&self, worker: &Caller, work: impl Future<Output = Ending>) -> Ending {
        let admitted = async {
            let (runs, settings) = (&self.runs, &self.runs.settings);
            let (mut others, mut limits) = (runs.subscribe(), settings.subscribe());
            self.run.yields_to_person.store(false, Ordering::Relaxed);
            self.change(|progress| progress.run.status = Status::Queued);
            while !runs.has_room_for(&self.run, &settings.values().runs) {
                tokio::select! { _ = others.changed() => {}, _ = limits.changed() => {} }
            }
            self.change(|progress| progress.run.status = Status::Running);
            evidence::begin(self, worker);
            tokio::select! {
                biased;
                ending = watching::out_of_patience(self, worker) => ending,
                ending = work => ending,
            }
        };
        tokio::select! {
            biased;
            ending = watching::interrupted(self) => ending,
            ending = admitted => ending,
        }
    }

    async fn end(&self, ending: Ending) {
        self.close(self.concluded(ending).await).await;
    }

    async fn concluded(&self, Ending { status, summary }: Ending) -> Progress {
        let mut progress = self.run.progress.borrow().clone();
        progress.run.status = status;
        progress.run.summary = cut(&self.runs.scrubber.scrub(summary.trim()), LONGEST_SUMMARY).to_owned();
        if let Some(worker) = &self.worker {
            evidence::collect(self, worker, &mut progress.run).await;
        }
        progress
    }

    /// Ends it for good. By the time anyone sees that, nothing more can be done in its name.
    async fn close(&self, mut progress: Progress) {
        progress.run.can_continue = false;
        let (runs, thread) = (&self.runs, progress.run.thread);
        let charter = Charter { terms: self.run.terms.clone(), progress };
        self.store(&charter).await;
        if thread == self.owner.id {
            gate::withdraw_all(&runs.gates, thread, "its run has ended").await;
        } else {
            // It fails only if the child has ended already.
            drop(self.revoke.send(Revoke(thread)).await);
        }
        tracing::info!(status = %charter.progress.run.status, steps = charter.progress.run.steps, "run ended");
        let run = &charter.progress.run;
        runs.audit.record(audit::Entry {
            event: audit::Event::Run,
            agent: Some(self.owner.agent.clone()),
            thread: Some(thread),
            what: "run".to_owned(),
            subject: Some(run.id.to_string()),
            verdict: run.status.to_string(),
            // Any other summary is a model's words.
            note: (run.status == Status::Cancelled).then(|| run.summary.clone()),
            ..audit::Entry::default()
        });
        self.change(|progress| *progress = charter.progress);
        if let Err(error) = Journal::new(self.run.id).delete(runs).await {
            tracing::warn!(reason = error.message, "a journal stays on record");
        }
        prune(runs).await;
    }

    async fn publish(&self, progress: Progress) {
        let charter = Charter { terms: self.run.terms.clone(), progress };
        self.store(&charter).await;
        self.change(|progress| *progress = charter.progress);
    }

    /// The parent gets its report even from a full disk.
    async fn store(&self, charter: &Charter) {
        if let Err(error) = charter.store(&self.runs).await {
            tracing::error!(reason = error.message, "a run's status cannot be recorded");
        }
    }
}
