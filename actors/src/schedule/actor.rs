//! The Schedule actor, one for each schedule.
//!
//! Starts its thread's runs when they are due, and counts their ends. Supervised by that Thread. All
//! that it knows is in its record and in the runs, so a restart loses nothing.

use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use jiff::Timestamp;
use serde_json::json;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_protocol::api::runs::NewRun;
use tabherd_protocol::api::schedules::ScheduleRef;
use tokio::time::sleep;

use super::record::ScheduleRecord;
use super::{CloseTabs, Command, hold};
use crate::caller::{Caller, Revoke};
use crate::framework::{Handle, Managed, Recipient};
use crate::infra::Infra;
use crate::notices::EventType;
use crate::run::{self, Message, RunRef, Runs};

/// How often the wall clock is read, since timers stand still while the machine sleeps.
const CLOCK_INTERVAL: Duration = Duration::from_secs(30);
/// How soon a schedule that is held, or whose store has failed, looks again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How long a command waits for a daemon that has just started to read its runs.
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);

/// The runs whose screenshots are kept. Those of a frequent schedule would push everyone's files out of the outputs.
const MAX_PICTURED_RUNS: usize = 10;

pub(crate) struct Schedule {
    context: Rc<ScheduleContext>,
    alarm: Option<SpawnHandle>,
    /// Whether the last step failed, so that a lasting fault is logged once.
    is_retrying: bool,
}

struct ScheduleContext {
    schedule: ScheduleRef,
    thread: Caller,
    infra: Arc<Infra>,
    runs: Arc<Runs>,
    close_tabs: Recipient<CloseTabs>,
    revoke: Recipient<Revoke>,
}

/// What the actor waits for between two steps.
enum Alarm {
    RunsLoaded,
    Due(Timestamp),
    EndOf(RunRef),
    Retry,
    Never,
}

impl Schedule {
    /// Starts the actor as a child of its Thread, if that keeps a schedule.
    pub fn start<Thread: Managed + Handler<CloseTabs>>(
        parent: &Handle<Thread>,
        thread: &Caller,
        infra: &Arc<Infra>,
        runs: &Arc<Runs>,
        revoke: &Recipient<Revoke>,
    ) -> Option<Handle<Self>> {
        let context = Rc::new(ScheduleContext {
            schedule: thread.schedule.clone()?,
            thread: thread.clone(),
            infra: infra.clone(),
            runs: runs.clone(),
            close_tabs: parent.recipient(),
            revoke: revoke.clone(),
        });
        let name = context.schedule.name.clone();
        Some(parent.spawn(name, move |_| Self { context: context.clone(), alarm: None, is_retrying: false }))
    }

    fn set_alarm(&mut self, alarm: Alarm, ctx: &mut Context<Self>) {
        let context = self.context.clone();
        let rung = async move { context.wait(alarm).await }.into_actor(self);
        let step = rung.map(|(), actor, ctx| ctx.wait(actor.step(None).map(|_, _, _| ())));
        if let Some(earlier) = self.alarm.replace(ctx.spawn(step)) {
            ctx.cancel_future(earlier);
        }
    }

    fn step(&self, command: Option<Command>) -> ResponseActFuture<Self, Result<(), ToolError>> {
        let context = self.context.clone();
        Box::pin(async move { context.step(command).await }.into_actor(self).map(
            move |stepped, actor, ctx| {
                let was_retrying = std::mem::replace(&mut actor.is_retrying, stepped.is_err());
                if let (Err(error), None, false) = (&stepped, command, was_retrying) {
                    let schedule = &actor.context.schedule.name;
                    tracing::warn!(%schedule, reason = error.message, "a schedule cannot go on yet");
                }
                let (alarm, answer) =
                    stepped.map_or_else(|error| (Alarm::Retry, Err(error)), |it| (it, Ok(())));
                actor.set_alarm(alarm, ctx);
                answer
            },
        ))
    }
}

impl Actor for Schedule {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.context.infra.notices.resend(vec![self.context.subject()]);
        self.set_alarm(Alarm::RunsLoaded, ctx);
    }
}

impl Managed for Schedule {
    const KIND: &'static str = "schedule";
}

impl Handler<Command> for Schedule {
    type Result = AtomicResponse<Self, Result<(), ToolError>>;

    fn handle(&mut self, command: Command, _: &mut Context<Self>) -> Self::Result {
        AtomicResponse::new(self.step(Some(command)))
    }
}

impl ScheduleContext {
    async fn wait(&self, alarm: Alarm) {
        match alarm {
            Alarm::RunsLoaded => self.thread.runs_loaded().cancelled().await,
            Alarm::Due(due) => loop {
                match Duration::try_from(due.duration_since(Timestamp::now())) {
                    Ok(left) => sleep(left.min(CLOCK_INTERVAL)).await,
                    Err(_) if hold(&self.infra, &self.thread).is_some() => sleep(RETRY_INTERVAL).await,
                    Err(_) => return,
                }
            },
            Alarm::EndOf(run) => run.until(|progress| progress.run.is_closed()).await,
            Alarm::Retry => sleep(RETRY_INTERVAL).await,
            Alarm::Never => pending().await,
        }
    }

    /// Counts a run that has ended, carries out the command, and starts a run if one is due.
    async fn step(&self, command: Option<Command>) -> Result<Alarm, ToolError> {
        let starting = |_| ErrorCode::Busy.because("Tabherd is still starting. Retry in a few seconds.");
        tokio::time::timeout(LOAD_TIMEOUT, self.thread.runs_loaded().cancelled()).await.map_err(starting)?;
        let Some(before) = ScheduleRecord::load(&self.infra.sealed, &self.schedule).await? else {
            self.revoke.tell(Revoke(self.thread.id));
            return Ok(Alarm::Never);
        };
        let mut record = before.clone();
        let mut running = self.count_ended(&mut record).await?;
        match command {
            Some(Command::Pause) => record.paused = Some("the operator paused it".to_owned()),
            Some(Command::Resume) if record.paused.is_some() => {
                (record.paused, record.failures) = (None, 0);
                record.advance();
            }
            Some(Command::Run) => running = Some(self.start_now(&record, running).await?),
            Some(Command::Resume) | None => {}
        }
        let mut notice = None;
        let is_due = record.next().is_some_and(|due| due <= Timestamp::now());
        if is_due && running.is_none() && hold(&self.infra, &self.thread).is_none() {
            match self.start_run(&record).await {
                Ok(run) => running = Some(run),
                Err(refusal) => {
                    notice = Some(format!("A run could not start: {}", refusal.message));
                    record.count_refusal(refusal.message);
                    record.advance();
                }
            }
        }
        if record.failures >= self.infra.settings.values().schedules.max_failures {
            record.paused.get_or_insert_with(|| format!("failed runs in a row: {}", record.failures));
        }
        if let (Some(reason), None, false) = (&record.paused, &before.paused, command == Some(Command::Pause))
        {
            let (name, report) = (&self.schedule.name, record.last.as_ref().map_or("", |last| &last.summary));
            let fact = format!("The schedule is paused ({reason}) until `tabherd schedules resume {name}`.");
            notice = Some(format!("{fact} Its last run said: {report}"));
        }
        record.running = running.as_ref().map(|run| run.view().id);
        let message = notice.map(|text| self.message(&record, text));
        if let Some(message) = &message {
            self.infra.notices.owe(EventType::RunMessage, &self.subject(), || json!(message)).await;
        }
        if record != before {
            record.store(&self.infra.sealed, &self.schedule).await?;
        }
        if let Some(message) = message {
            message.publish(&self.infra, Some(self.subject())).await;
        }
        Ok(running.map(Alarm::EndOf).or(record.next().map(Alarm::Due)).unwrap_or(Alarm::Never))
    }

    /// Counts the latest run if it has ended, and otherwise gives it.
    async fn count_ended(&self, record: &mut ScheduleRecord) -> Result<Option<RunRef>, ToolError> {
        let own = run::of_thread(&self.runs, self.thread.id);
        let mut scheduled =
            own.iter().rev().map(|run| (run, run.view())).filter(|(_, it)| it.schedule.is_some());
        let Some((latest, view)) = scheduled.next().filter(|(_, it)| Some(it.id) > record.counted) else {
            return Ok(None);
        };
        if !view.is_closed() {
            return Ok(Some(latest.clone()));
        }
        // What it delegated and did not wait for would overlap the next run, and its pages could still ask.
        futures::future::join_all(own.iter().map(RunRef::cancel)).await;
        self.close_tabs.send(CloseTabs).await??;
        if let Some((_, old)) = scheduled.nth(MAX_PICTURED_RUNS - 1) {
            for picture in old.screenshot.iter().chain(&old.recording) {
                self.infra.outputs.remove(picture).await;
            }
        }
        record.count_run(&view);
        record.advance();
        Ok(None)
    }

    async fn start_now(&self, record: &ScheduleRecord, running: Option<RunRef>) -> Result<RunRef, ToolError> {
        let under_way = running.map(|run| format!("its run {} is still under way", run.view().id));
        match under_way.or_else(|| hold(&self.infra, &self.thread)) {
            Some(fact) => {
                Err(ErrorCode::Busy.because(format!("{} cannot run now: {fact}.", self.schedule.name)))
            }
            None => self.start_run(record).await,
        }
    }

    async fn start_run(&self, record: &ScheduleRecord) -> Result<RunRef, ToolError> {
        let order =
            NewRun { memory: Some(record.memory.brief(record.last.as_ref())), ..record.order.clone() };
        run::start(&self.runs, &self.thread, order).await
    }

    /// What its message to the operator is owed as.
    fn subject(&self) -> String {
        format!("schedule/{}", self.thread.id)
    }

    fn message(&self, record: &ScheduleRecord, text: String) -> Message {
        let (agent, thread) = (self.thread.agent.clone(), self.thread.id);
        let (run, schedule) =
            (record.last.as_ref().and_then(|last| last.id), Some(self.schedule.name.clone()));
        Message { run, schedule, agent, thread, from: "tabherd", text }
    }
}
