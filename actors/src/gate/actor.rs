//! The Gate actor, one for each call that waits for a person.
//!
//! Owns the gate's stage, the held call with its payload, the deadline and the picture. Supervised by
//! its Thread, and never restarted: a second life could run the call twice. If it is lost, an open gate
//! is withdrawn, unless it is stored whole, and a running call's outcome is unknown.

use std::sync::Arc;

use actix::prelude::*;
use tabherd_config::{Capability, ToolError};
use tabherd_protocol::api::approvals::{GateKind, GateView};
use tabherd_protocol::{Header, Note};
use tempfile::TempPath;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::handle::GateRef;
use super::parking::{self, Retry, StoredGate};
use super::record::{self, GateRecord};
use super::stage::{GateEvent, Stage};
use super::{Answer, Decider, Decision, Gates, report};
use crate::allowance::Change;
use crate::caller::Caller;
use crate::framework::{Handle, Managed, Restarts, messages};
use crate::notices::Storing;
use crate::{Call, GateApproval, Payload};

/// Gives a person's answer. Is answered once that is in the store and the audit log.
pub(super) struct Decide(pub Decision, pub Decider);

/// Closes the gate unanswered, for this reason. Is answered as [`Decide`] is.
pub(super) struct Withdraw(pub &'static str);

messages! {
    Decide => Result<(), ToolError>,
    Withdraw => Result<(), ToolError>,
}

pub(super) struct Gate {
    pub gates: Arc<Gates>,
    pub caller: Caller,
    pub view: Arc<GateView>,
    pub stage: watch::Sender<Stage>,
    pub capability: Capability,
    pub change: Option<Change>,
    pub call: Call,
    pub payload: Option<Payload>,
    pub deadline: Instant,
    /// For a gate that is stored whole: how its call is made anew, and what fires once it has to be.
    pub parking: Option<(Retry, CancellationToken)>,
    /// The file is deleted when this is dropped.
    pub _picture: Option<TempPath>,
}

type Stored = ResponseActFuture<Gate, Result<(), ToolError>>;

impl Handler<Decide> for Gate {
    type Result = Stored;

    fn handle(&mut self, Decide(decision, by): Decide, _: &mut Context<Self>) -> Stored {
        match self.check(decision) {
            Ok(decision) => self.resolve(GateEvent::Decide(decision, by)),
            Err(refusal) => Box::pin(fut::err(refusal)),
        }
    }
}

impl Handler<Withdraw> for Gate {
    type Result = Stored;

    fn handle(&mut self, Withdraw(reason): Withdraw, _: &mut Context<Self>) -> Stored {
        self.resolve(GateEvent::Withdraw(reason))
    }
}

impl Actor for Gate {
    type Context = Context<Self>;

    /// Watches for what closes a gate that no one answers.
    fn started(&mut self, ctx: &mut Context<Self>) {
        let (caller, capability, deadline) = (self.caller.clone(), self.capability, self.deadline);
        let mut settings = self.gates.infra.settings.subscribe();
        let (gates, id) = (self.gates.clone(), self.view.id);
        let unanswered = async move {
            let switched_off = settings.wait_for(|it| it.is_switched_off(capability, &caller.grants.project));
            tokio::select! {
                biased;
                () = caller.revoked() => GateEvent::Withdraw("its thread ended"),
                () = caller.stopped() => GateEvent::Withdraw("the operator stopped its thread"),
                _ = switched_off => GateEvent::Withdraw("its tool was switched off"),
                () = gates.timed_out(id, deadline) => GateEvent::TimeOut,
            }
        };
        ctx.spawn(unanswered.into_actor(self).then(|it, gate, _| gate.resolve(it)).map(|_, _, _| ()));
        if let Some((Retry { may_park: true, .. }, parked)) = self.parking.clone() {
            let (opened, mut settings) = (Instant::now(), self.gates.infra.settings.subscribe());
            let idle = async move {
                loop {
                    let left = settings
                        .borrow_and_update()
                        .values
                        .browser
                        .idle_close
                        .saturating_sub(opened.elapsed());
                    if !matches!(tokio::time::timeout(left, settings.changed()).await, Ok(Ok(()))) {
                        return;
                    }
                }
            };
            ctx.spawn(idle.into_actor(self).map(move |(), gate, _| {
                if *gate.stage.borrow() == Stage::Open {
                    parked.cancel();
                }
            }));
        }
    }
}

impl Managed for Gate {
    const KIND: &'static str = "gate";
    const RESTARTS: Restarts = Restarts { budget: 0, ..Restarts::CONTAINED };
}

impl Drop for Gate {
    fn drop(&mut self) {
        if let Some((_, parked)) = self.parking.as_ref().filter(|_| *self.stage.borrow() == Stage::Open) {
            parked.cancel();
            return self.gates.unlist(self.view.id);
        }
        self.apply(GateEvent::Interrupt);
        self.gates.retire(self.view.id);
    }
}

impl Gate {
    /// Starts the actor as a child of its Thread.
    pub fn start(self, thread: &Handle<impl Managed>) -> Handle<Self> {
        let (id, mut gate) = (self.view.id, Some(self));
        thread.spawn_from_task(id, move |_| gate.take().expect("a Gate is never restarted"))
    }

    /// Starts the actor, and lists the gate. `fingerprint` is that of a detached one.
    pub fn list(self, fingerprint: Option<u64>) -> GateRef {
        let (gates, view, stage) = (self.gates.clone(), self.view.clone(), self.stage.subscribe());
        let parked = self.parking.as_ref().map(|(_, parked)| parked.clone());
        let gate = GateRef { view, stage, parked, actor: (gates.spawn)(self) };
        gates.insert(gate.clone(), fingerprint);
        gate
    }

    fn check(&self, decision: Decision) -> Result<Decision, ToolError> {
        let decision = decision.checked(&self.view, &self.gates.infra.scrubber)?;
        if decision.answer != Answer::Deny {
            // Checked before the gate closes, since a call that broken settings refuse would use up the yes.
            self.gates.infra.settings.in_force().allows(self.capability, &self.caller.grants.project)?;
        }
        Ok(decision)
    }

    /// Takes the gate out of `Open`, and resolves once that is stored. After a yes it also starts the
    /// held call, without waiting for it.
    fn resolve(&mut self, event: GateEvent) -> Stored {
        if let Err(too_late) = self.stage.borrow().check_open(self.view.id) {
            return Box::pin(fut::err(too_late));
        }
        let answered = match &event {
            GateEvent::Decide(_, Decider::Gate(parked)) => *parked,
            _ => self.view.id,
        };
        let announcing = self.apply(event);
        let (gates, store) = (self.gates.clone(), self.store(None));
        let store = async move {
            // Until its event is stored, a crash makes the gate count as withdrawn, so its record must say open.
            announcing.stored().await;
            tokio::join!(store, gates.infra.audit.flush()).0
        };
        let Stage::Running(decision) = self.stage.borrow().clone() else {
            // A no holds even if it cannot be stored: a gate that is found open counts as withdrawn.
            return Box::pin(store.into_actor(self).map(|_, gate, ctx| {
                gate.finish(ctx);
                Ok(())
            }));
        };
        let (gates, agent) = (self.gates.clone(), self.caller.agent.clone());
        // A parked gate's yes is carried over whole, so the gate that it answers makes the allowance.
        let retry = self.parking.clone().filter(|(_, parked)| parked.is_cancelled()).map(|(retry, _)| retry);
        let (change, is_parked) = (self.change.clone(), retry.is_some());
        let (view, term) = (self.view.clone(), decision.term(&self.view).ok().flatten());
        let store = async move {
            let stay = gates.infra.node.delay_move(&agent).await;
            let (allowances, timeout) =
                (&gates.infra.allowances, gates.infra.settings.values().approvals.timeout);
            let stored = match (store.await, term, change) {
                (Ok(()), Some(term), _) if is_parked => {
                    allowances.reserve(&view, term, timeout).await.map_err(ToolError::from)
                }
                // The allowance is made before the call runs, to learn the shapes that the call sends.
                (Ok(()), Some(term), Some(change)) => {
                    allowances.make(answered, &view, &change, term).await.map_err(ToolError::from)
                }
                (stored, ..) => stored,
            };
            (stay, stored)
        };
        Box::pin(store.into_actor(self).map(|(stay, stored), gate, ctx| {
            ctx.spawn(gate.run(decision, retry, stored.clone()).map(|(), gate, ctx| {
                // Until here, the agent does not move to another node.
                drop(stay);
                gate.finish(ctx);
            }));
            stored
        }))
    }

    /// Makes the held call through the dispatcher, and stores how it went.
    fn run(
        &mut self,
        decision: Decision,
        retry: Option<Retry>,
        stored: Result<(), ToolError>,
    ) -> ResponseActFuture<Self, ()> {
        let approval = GateApproval {
            gate: self.view.id,
            tab: self.view.tab,
            reads_only: decision.answer == Answer::ReadsOnly,
            payload: self.payload.take(),
        };
        let (gates, caller, view) = (self.gates.clone(), self.caller.clone(), self.view.clone());
        let (call, note) = (self.call.clone(), decision.note.clone());
        let called = async move {
            // A yes that is not stored would read as "not done" after a crash.
            if let Err(error) = stored {
                return (error.into(), note);
            }
            let mut reply = match retry {
                Some(retry) => parking::resume(&gates, &caller, view, call, retry, decision).await,
                None => gates.infra.calls.call(&caller, Call { approval: Some(approval), ..call }).await,
            };
            // The gate that a yes was carried over to has added its note already.
            let said = note.clone().map(Note::FromPerson).map(Header::Note);
            let said = said.filter(|said| !reply.headers.contains(said));
            reply.headers.extend(said);
            (reply, note)
        };
        Box::pin(called.into_actor(self).then(|(reply, note), gate, _| {
            gate.apply(GateEvent::Finish(reply));
            gate.store(note).into_actor(gate).map(|_, _, _| ())
        }))
    }

    /// Prunes the thread's old records, and stops.
    fn finish(&self, ctx: &mut Context<Self>) {
        let (infra, thread) = (self.gates.infra.clone(), self.caller.id);
        let stored = self.parking.is_some().then_some(self.view.id);
        let pruned = async move {
            if let Some(id) = stored {
                StoredGate::delete(&infra.sealed, thread, id).await;
            }
            record::prune(&infra.records, thread, record::MAX_PER_THREAD).await
        };
        ctx.spawn(pruned.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }

    /// Steps the state machine, and publishes the new stage. Nothing else writes it.
    fn apply(&mut self, event: GateEvent) -> Storing {
        let is_open = *self.stage.borrow() == Stage::Open;
        let storing =
            if is_open { report::resolved(&self.gates, &self.view, &event) } else { Storing::default() };
        let Some(next) = self.stage.borrow().after(event) else { return storing };
        let is_request = self.view.kind == GateKind::Request;
        self.stage.send_replace(if is_request { next.with_request_note() } else { next });
        self.gates.notify_changed();
        storing
    }

    fn store(&self, note: Option<String>) -> impl Future<Output = Result<(), ToolError>> + use<> {
        let (records, caller) = (self.gates.infra.records.clone(), self.caller.clone());
        let (id, record) = (self.view.id, GateRecord::of(&self.stage.borrow(), note));
        async move {
            // An ended thread's records are being deleted, and no one can ask for them.
            if !caller.is_valid() {
                return Err(Caller::revocation());
            }
            let put = records.put(record::key(caller.id, id), &record).await;
            Ok(put.inspect_err(|error| tracing::warn!(gate = %id, %error, "a gate cannot be recorded"))?)
        }
    }
}
