//! Schedules: a goal that is run again and again, with no one there.
//!
//! A schedule is a record and a thread that lasts as long as it does. So it has a token's grants and
//! allowances, keeps its sign-ins and files, is on one node of a cluster at a time, and stays removed
//! through a restore. `actor` starts its runs, `timing` says when, and `memory` is what one leaves for the next.

mod actor;
mod memory;
mod record;
mod timing;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tabherd_config::{ErrorCode, SavedName, ToolError, invalid};
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::api::runs::NewRun;
use tabherd_protocol::api::schedules::{NewSchedule, ScheduleRef, ScheduleState, ScheduleView, When};

pub(crate) use self::actor::Schedule;
use self::record::ScheduleRecord;
use self::timing::Timing;
use crate::caller::{Caller, ThreadTable};
use crate::framework::messages;
use crate::infra::Infra;
use crate::run;

/// What the operator asks of a schedule, through its Thread. Is answered once that is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    /// Starts a run now, also while it is paused.
    Run,
    /// Starts no more runs. One that is under way goes on.
    Pause,
    Resume,
}

/// Asks a Thread to close its tabs.
pub(crate) struct CloseTabs;

messages! {
    Command => Result<(), ToolError>,
    CloseTabs => Result<(), ToolError>,
}

/// The threads that keep a schedule, oldest first.
pub fn threads(table: &ThreadTable) -> Vec<Caller> {
    table.list().into_iter().filter(|thread| thread.schedule.is_some()).collect()
}

/// The threads that keep a schedule of that name. There is more than one only while two nodes add it at once.
pub fn named(table: &ThreadTable, name: &SavedName) -> Vec<Caller> {
    table.matching(|thread| thread.is_valid() && thread.schedule.as_ref().is_some_and(|it| it.name == *name))
}

pub fn find(table: &ThreadTable, name: &SavedName) -> Result<Caller, ToolError> {
    named(table, name).pop().ok_or_else(|| unknown(name))
}

fn unknown(name: &SavedName) -> ToolError {
    ErrorCode::NotFound
        .because(format!("there is no schedule {name}"))
        .hint("; `tabherd schedules list` shows them")
}

/// Checks a new schedule, and stores its record. Nothing runs until a thread is made with the result.
pub async fn prepare(infra: &Infra, new: &NewSchedule) -> Result<ScheduleRef, ToolError> {
    let (timing, added) = (Timing::parse(&new.when)?, Timestamp::now());
    let never = || invalid("--cron names a day that never comes, such as the 30th of February.");
    let due = Some(timing.next(added, added).ok_or_else(never)?);
    let mut when = new.when.clone();
    if let When::Cron { timezone, .. } = &mut when {
        *timezone = timing.zone().and_then(|zone| zone.iana_name()).map(str::to_owned);
    }
    let mut order = NewRun { unattended: false, wait_for_approvals: true, child: None, ..new.order.clone() };
    if !order.files.is_empty() {
        return Err(invalid(
            "A schedule takes no files. Its runs can upload from a folder that --folder grants.",
        ));
    }
    run::check(&mut order).await?;
    run::check_flow(infra, &new.grants.project, &order).await?;
    if !order.no_model {
        let settings = infra.settings.values();
        let (name, model) = settings.model(order.model.as_deref())?;
        if !model.provider.is_program() {
            infra.models.model(name, model)?;
        }
    }
    let record = ScheduleRecord {
        order,
        when,
        added,
        due,
        paused: None,
        running: None,
        counted: None,
        last: None,
        failures: 0,
        memory: Default::default(),
    };
    let schedule = ScheduleRef { name: new.name.clone(), serial: rand::random() };
    record.store(&infra.sealed, &schedule).await.map(|()| schedule)
}

/// Deletes the record of a schedule whose thread has ended, or could not be made.
pub async fn forget(infra: &Infra, schedule: &ScheduleRef) {
    if let Err(error) = ScheduleRecord::delete(&infra.sealed, schedule).await {
        tracing::warn!(schedule = %schedule.name, reason = error.message, "a removed schedule stays on record");
    }
}

/// Describes a thread's schedule from the store, so any node can. `gates` are the open ones.
pub async fn view(infra: &Infra, thread: &Caller, gates: &[GateView]) -> Result<ScheduleView, ToolError> {
    let schedule = thread.schedule.as_ref().ok_or_else(Caller::revocation)?;
    let record =
        ScheduleRecord::load(&infra.sealed, schedule).await?.ok_or_else(|| unknown(&schedule.name))?;
    let is_its_own =
        |gate: &&GateView| gate.task.as_ref().is_some_and(|task| Some(task.id) == record.running);
    let approval = gates.iter().find(is_its_own).map(|gate| gate.id);
    let reason = record.paused.clone().or_else(|| hold(infra, thread));
    let state = match record.running {
        _ if record.paused.is_some() => ScheduleState::Paused,
        _ if reason.is_some() => ScheduleState::Held,
        Some(_) if approval.is_some() => ScheduleState::Waiting,
        Some(_) => ScheduleState::Running,
        None => ScheduleState::Idle,
    };
    let mut ahead = record.clone();
    if record.running.is_some() {
        ahead.advance();
    }
    let zone =
        Timing::parse(&record.when).ok().and_then(|it| it.zone().cloned()).unwrap_or_else(TimeZone::system);
    Ok(ScheduleView {
        name: schedule.name.clone(),
        agent: thread.agent.clone(),
        thread: thread.id,
        goal: infra.scrubber.excerpt(&record.order.goal, 300),
        next: ahead.next().map(|time| format!("{:.0}", time.display_with_offset(zone.to_offset(time)))),
        when: record.when,
        state,
        reason,
        run: record.running,
        approval,
        last: record.last,
        failures: record.failures,
        notes: record.memory.notes,
    })
}

/// Why a schedule may start no run for now, if the operator has seen to that.
fn hold(infra: &Infra, thread: &Caller) -> Option<String> {
    let (settings, grants) = (infra.settings.in_force(), &thread.grants);
    let switch = grants.can.iter().find_map(|&it| settings.values.disabling_switch(it, &grants.project));
    let stopped = thread.is_stopped().then(|| format!("its thread {} is stopped", thread.id));
    let broken = settings.broken.map(|cause| format!("the settings cannot be used ({cause})"));
    broken.or(switch.map(|switch| format!("{switch} is false"))).or(stopped)
}
