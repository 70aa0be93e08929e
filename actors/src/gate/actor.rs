//! The Gate actor, one for each request to a person.
//!
//! Owns the held call, the deadline and the picture. Supervised by its Thread, and never restarted:
//! a second life could run the call twice. If it is lost, an open gate is withdrawn and a running
//! call's outcome is unknown.

use std::rc::Rc;
use std::sync::Arc;

use actix::prelude::*;
use tabherd_config::ToolError;
use tabherd_config::text::excerpt;
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::{Header, Note, Reply};
use tabherd_providers::notify::{self, Notice};
use tokio::time::Instant;

use super::record::{self, Stored};
use super::stage::{Answer, Command, Decision, Stage};
use super::table::Shared;
use super::{Gates, LONGEST_SUMMARY};
use crate::caller::Caller;
use crate::framework::{Handle, Managed, Restarts};
use crate::{Approval, Call, Held};

/// What a gate must see through. Dropping it closes the gate, whatever became of its actor.
pub(crate) struct Duty {
    pub(super) gate: Arc<Shared>,
    pub gates: Arc<Gates>,
    pub caller: Caller,
    pub call: Call,
    pub held: Option<Held>,
    pub deadline: Instant,
}

impl Duty {
    async fn see_through(&self) {
        let unanswered = tokio::select! {
            biased;
            () = self.gate.no_longer_open() => None,
            () = self.caller.revoked() => Some(Command::Withdraw("its thread ended")),
            () = self.caller.stopped() => Some(Command::Withdraw("the operator stopped its thread")),
            () = self.switched_off() => Some(Command::Withdraw("its tool was switched off")),
            () = tokio::time::sleep_until(self.deadline) => Some(Command::TimeOut),
        };
        if let Some(command) = unanswered {
            self.apply(command);
        }
        let stage = self.gate.stage.borrow().clone();
        let _stay = match stage {
            Stage::Running(_) => self.gates.node.delay_move(&self.caller.agent).await,
            _ => None,
        };
        let (stored, ()) = tokio::join!(self.store(None), self.gates.audit.flush());
        if let Stage::Running(decision) = stage {
            self.gate.stored.send_replace(Some(stored.clone()));
            // A yes that is not on record would read as "not done" after a crash.
            let reply = match stored {
                Ok(()) => self.run(&decision).await,
                Err(error) => error.into(),
            };
            self.apply(Command::Finish(reply));
            drop(self.store(decision.note).await);
        } else {
            // A no holds even unrecorded: a gate that is found open counts as withdrawn.
            self.gate.stored.send_replace(Some(Ok(())));
        }
        if let Err(error) =
            record::prune(&self.gates.records, self.caller.id, record::KEPT_FOR_A_THREAD).await
        {
            tracing::warn!(%error, "old gates stay on record");
        }
    }

    async fn run(&self, decision: &Decision) -> Reply {
        let Decision { answer, note } = decision.clone();
        let approval = Approval {
            gate: self.gate.view.id,
            tab: self.gate.view.tab,
            note,
            reads_only: answer == Answer::ReadsOnly,
            held: self.held.clone(),
        };
        let call = Call { approval: Some(approval), ..self.call.clone() };
        let mut reply = self.gates.calls.call(&self.caller, call).await;
        // The tool may have passed the note on itself.
        let is_new = |words: &String| !reply.notes().any(|note| note.to_string().ends_with(words));
        let note = decision.note.clone().filter(is_new);
        reply.headers.extend(note.map(Note::FromPerson).map(Header::Note));
        reply
    }

    async fn switched_off(&self) {
        let mut settings = self.gates.settings.subscribe();
        let project = &self.caller.grants.project;
        // The sender lives in the registry that `self` holds, so this cannot fail.
        drop(settings.wait_for(|settings| settings.is_switched_off(self.gate.capability, project)).await);
    }

    fn apply(&self, command: Command) {
        self.gate.apply(&self.gates, command, None);
    }

    async fn store(&self, note: Option<String>) -> Result<(), ToolError> {
        // Its records are being cleared away, and no one can ask for them.
        if !self.caller.is_valid() {
            return Err(Caller::revocation());
        }
        let (id, stored) = (self.gate.view.id, Stored::of(&self.gate.stage.borrow(), note));
        let put = self.gates.records.put(record::id(self.caller.id, id), &stored).await;
        Ok(put.inspect_err(|error| tracing::warn!(gate = %id, %error, "a gate cannot be recorded"))?)
    }
}

/// Tells the operator of a gate that has opened.
pub(crate) fn announce(gates: &Gates, view: &GateView) {
    let answer = format!("Answer with: tabherd approvals allow {0}, or: tabherd approvals deny {0}", view.id);
    let console = format!("Or in the console: {}", super::console_address(gates, view.id));
    let notice = Notice {
        title: format!("Tabherd: {} needs your approval", view.agent),
        lines: vec![excerpt(&view.summary, LONGEST_SUMMARY), view.url.clone(), answer, console],
    };
    let settings = gates.settings.values();
    tokio::spawn(async move { notify::send(&settings.approvals, &notice).await });
}

impl Drop for Duty {
    fn drop(&mut self) {
        self.apply(Command::Interrupt);
        self.gate.stored.send_modify(|stored| {
            stored.get_or_insert_with(|| Err(crate::framework::Undelivered::Interrupted(Gate::KIND).into()));
        });
        self.gates.retire(&self.gate);
        if let Some(picture) = &self.gate.view.picture {
            drop(std::fs::remove_file(picture));
        }
    }
}

struct Gate(Rc<Duty>);

impl Actor for Gate {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let duty = self.0.clone();
        if duty.gate.is_open() {
            announce(&duty.gates, &duty.gate.view);
        }
        ctx.spawn(async move { duty.see_through().await }.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Managed for Gate {
    const KIND: &'static str = "gate";
    const RESTARTS: Restarts = Restarts { budget: 0, ..Restarts::CONTAINED };
}

impl Message for Duty {
    type Result = ();
}

impl Duty {
    /// Starts the gate's actor as a child of `thread`.
    pub(crate) fn start(self, thread: &Handle<impl Managed>) {
        let (id, duty) = (self.gate.view.id, Rc::new(self));
        thread.spawn(id, move |_| Gate(duty.clone()));
    }
}
