//! What ends a run from outside: its parent, the operator, the clock, or a gate that no one attends.

use std::future::pending;
use std::time::Duration;

use tabherd_config::Capability;
use tabherd_protocol::api::runs::Status;
use tokio::time::Instant;

use super::actor::RunContext;
use super::machine::Ending;
use crate::caller::Caller;
use crate::tab::{ListTabs, TabStatus};

/// Only while a person has a tab, and quick enough to seem prompt to them.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) async fn interrupted(context: &RunContext) -> Ending {
    let revoked = async {
        if let Some(worker) = &context.worker {
            worker.revoked().await;
        }
    };
    let switched_off = async {
        let grants = &context.worker.as_ref().unwrap_or(&context.owner).grants;
        let governed =
            |capability: &&Capability| capability.uses_browser() || **capability == Capability::Computer;
        let mut settings = context.infra.settings.subscribe();
        let is_off = |settings: &crate::settings::InForce| {
            grants.can.iter().filter(governed).any(|&it| settings.is_switched_off(it, &grants.project))
        };
        drop(settings.wait_for(is_off).await);
    };
    let why = tokio::select! {
        biased;
        () = context.run.cancelled.cancelled() => "It was cancelled.",
        () = context.owner.revoked() => "The thread that started it has ended.",
        () = revoked => "Its token was revoked.",
        () = switched_off => "The operator switched its tools off.",
    };
    Ending::new(Status::Cancelled, why)
}

/// Keeps the run's clock and its status. The clock stands still while a person is waited for, by the
/// run or by one below it, and while the settings are broken.
pub(super) async fn enforce_limits(context: &RunContext, worker: &Caller) -> Ending {
    let runs = &context.runs;
    let (mut gates, mut settings) = (runs.gates.subscribe(), runs.infra.settings.subscribe());
    let mut progress = context.run.progress.subscribe();
    loop {
        let gate =
            runs.gates.list().into_iter().find(|gate| runs.lineage(gate.thread).any(|id| id == worker.id));
        if let Some(gate) = gate.as_ref().filter(|_| context.run.terms.order.unattended) {
            return Ending { at_gate: true, ..Ending::failed(gate.unattended(&worker.grants)) };
        }
        let in_force = runs.infra.settings.in_force();
        let is_waiting = gate.is_some() || context.yields_to_person.get() || in_force.broken.is_some();
        let status = if is_waiting { Status::Waiting } else { Status::Running };
        if context.run.view_with(|run| run.status) != status {
            context.change(|progress| progress.run.status = status);
        }
        let limit = in_force.values.runs.timeout;
        let (since, left) = (Instant::now(), limit.saturating_sub(*context.run.used.lock()));
        let time_up = async { if is_waiting { pending().await } else { tokio::time::sleep(left).await } };
        tokio::select! {
            () = time_up => {
                let limit = humantime::format_duration(limit);
                return Ending::new(Status::TimedOut, format!("It ran out of time ({limit})."));
            }
            _ = gates.changed() => {}
            _ = settings.changed() => {}
            // Brings the clock up to date for the journal.
            _ = progress.changed() => {}
        }
        if !is_waiting {
            *context.run.used.lock() += since.elapsed();
        }
    }
}

/// Waits for a person who has taken a tab or stopped the thread, for as long as a gate would. Says whether they gave it back.
pub(super) async fn tabs_returned(context: &RunContext, worker: &Caller) -> bool {
    let set_yielding = |yields| context.change(|_| context.yields_to_person.set(yields));
    let returned = async {
        while let Ok(Ok(tabs)) = (context.runs.list_tabs)(worker.id).send(ListTabs).await
            && (worker.is_stopped() || tabs.iter().any(|tab| tab.state == TabStatus::Human))
        {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    set_yielding(true);
    let returned = tokio::time::timeout(context.runs.gates.timeout_of(worker.id), returned).await;
    set_yielding(false);
    returned.is_ok()
}

/// Waits while the settings are broken, and for good while the daemon stops, since calls would be refused.
pub(super) async fn unpaused(context: &RunContext) {
    drop(context.infra.settings.subscribe().wait_for(|settings| settings.broken.is_none()).await);
    if context.runs.paused.is_cancelled() {
        pending::<()>().await;
    }
}
