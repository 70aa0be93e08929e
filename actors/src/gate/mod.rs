//! Gates: requests for a person's approval (human-in-the-loop).
//!
//! A tab or a tool [`open`]s one, and replies with [`GateHandle::pending`]. The operator [`decide`]s.
//! On a yes the Gate actor makes the held call again, once, with a [`GateApproval`](crate::GateApproval)
//! attached, and keeps the reply for whoever [`wait`]s. `parking` lets the gate of an unattended run wait for days.
//!
//! A task's gate holds no call and is kept in its board's file, so it has no actor. It is checked,
//! audited and announced by the same code, [`Decision::checked`] and [`report`], and `services::approvals`
//! lists and answers both kinds.

mod actor;
mod decision;
mod handle;
mod parking;
mod record;
mod recovery;
mod registry;
pub(crate) mod report;
mod request;
mod stage;
mod summary;
#[cfg(test)]
mod tests;

use tabherd_config::{ErrorCode, ErrorDetail, GateId, ThreadId, ToolError};
use tabherd_protocol::Reply;
use tokio::time::{Instant, timeout_at};

use self::actor::{Decide, Withdraw};
pub use self::decision::{Answer, Decider, Decision, MAX_NOTE_BYTES};
pub use self::handle::GateHandle;
pub use self::parking::Retry;
use self::record::GateRecord;
pub(crate) use self::recovery::{close_interrupted, reopen};
pub use self::registry::Gates;
pub(crate) use self::registry::RunLookup;
pub use self::request::{ApprovalRequest, NewGate, open};
pub(crate) use self::request::{MAX_DETAIL_BYTES, clear_pictures};
pub(crate) use self::stage::GateEvent;
pub use self::stage::Outcome;
pub use self::summary::Summary;
use crate::caller::Caller;

/// Answers a gate, and returns once that is stored. The held call runs next, whether or not anyone waits.
pub async fn decide(gates: &Gates, id: GateId, decision: Decision, by: Decider) -> Result<(), ToolError> {
    let may_decide = |caller: Caller| match by {
        Decider::Operator => true,
        Decider::Client(thread) => thread == caller.id && caller.grants.ask_in_client,
        Decider::Gate(_) => false,
    };
    let gate = gates.get(id);
    let Some(gate) = gate.filter(|gate| gates.threads.get(gate.view.thread).is_some_and(may_decide)) else {
        return Err(ErrorCode::NotFound
            .because(format!("{id} is not an open approval"))
            .hint("; `tabherd approvals list` shows those"));
    };
    // A closed gate's actor has ended, and cannot say so itself.
    gate.stage.borrow().check_open(id)?;
    gate.actor.send(Decide(decision, by)).await?
}

/// Withdraws a thread's open gates. `reason` is as for [`GateHandle::withdraw`].
pub(crate) async fn withdraw_all(gates: &Gates, thread: ThreadId, reason: &'static str) {
    gates.carried.lock().remove(&thread);
    let own = gates.list().into_iter().filter(|view| view.thread == thread);
    let gates = own.filter_map(|view| gates.get(view.id));
    futures::future::join_all(gates.map(|gate| gate.actor.send(Withdraw(reason)))).await;
}

/// Waits for the held call's reply or a refusal. At `until` it gives `approval_pending`.
pub async fn wait(gates: &Gates, caller: &Caller, id: GateId, until: Instant) -> Result<Reply, ToolError> {
    let Some(gate) = gates.get(id).filter(|gate| gate.view.thread == caller.id) else {
        let record = gates.infra.records.get::<GateRecord>(record::key(caller.id, id)).await?;
        let unknown = "This thread has no such approval. Use the id on the `approval:` line of a reply.";
        return record.map(GateRecord::reply).ok_or_else(|| ErrorCode::NotFound.because(unknown));
    };
    match timeout_at(until, gate.closed()).await {
        Ok((_, reply)) => Ok(Reply::clone(&reply)),
        Err(_) if gate.is_open() => Err(report::pending(gates, &gate.view)),
        Err(_) => Err(ErrorCode::ApprovalPending
            .because("It was allowed and is being done. Call approval_wait again.")
            .with(ErrorDetail::Approval(id))),
    }
}

/// Resolves once a gate of `caller`'s has been allowed, so that its call may have taken effect.
pub async fn allowed(gates: &Gates, caller: &Caller, id: GateId) {
    if let Some(gate) = gates.get(id).filter(|gate| gate.view.thread == caller.id) {
        gate.no_longer_open().await;
        if gate.stage.borrow().ending().is_none_or(|(outcome, _)| outcome == Outcome::Ran) {
            return;
        }
    }
    std::future::pending().await
}

/// Deletes what is kept of an ended thread's gates.
pub(crate) async fn forget(gates: &Gates, thread: &Caller) {
    recovery::close_stored(gates, thread).await;
    record::prune(&gates.infra.records, thread.id, 0).await;
    gates.forget(thread.id);
}
