//! How others reach a Gate actor: its address, and a copy of its state.

use std::sync::Arc;

use tabherd_config::{GateId, ToolError};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::GateView;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Outcome;
use super::actor::{Gate, Withdraw};
use super::stage::Stage;
use crate::framework::Handle;

/// A reference to one gate. It still gives the last stage once the actor has ended.
#[derive(Clone)]
pub(super) struct GateRef {
    pub view: Arc<GateView>,
    pub stage: watch::Receiver<Stage>,
    pub actor: Handle<Gate>,
    /// Fires when it is parked. `None` for a gate that cannot be.
    pub parked: Option<CancellationToken>,
}

impl GateRef {
    pub fn is_open(&self) -> bool {
        *self.stage.borrow() == Stage::Open
    }

    pub fn is_parked(&self) -> bool {
        self.parked.as_ref().is_some_and(CancellationToken::is_cancelled)
    }

    pub async fn no_longer_open(&self) {
        self.until(|stage| *stage != Stage::Open).await;
    }

    pub async fn closed(&self) -> (Outcome, Arc<Reply>) {
        self.until(|stage| stage.ending().is_some()).await;
        self.stage.borrow().ending().expect("that was waited for")
    }

    /// A stored gate is still open after its actor has ended, and whoever waits is being stopped as well.
    async fn until(&self, holds: impl FnMut(&Stage) -> bool) {
        if self.stage.clone().wait_for(holds).await.is_err() {
            std::future::pending().await
        }
    }
}

/// What the opener keeps of a gate. Dropping it withdraws the gate, so that none outlives its tab,
/// unless the gate is [detached](super::NewGate::detached).
#[must_use = "dropping it withdraws the gate"]
pub struct GateHandle {
    pub(super) gate: GateRef,
    pub(super) pending: ToolError,
    pub(super) detached: bool,
}

impl GateHandle {
    pub fn id(&self) -> GateId {
        self.gate.view.id
    }

    /// The `approval_pending` error to reply with.
    pub fn pending(&self) -> ToolError {
        self.pending.clone()
    }

    /// Withdraws the gate, without waiting. `reason` completes "The request was withdrawn, since …".
    /// If a yes has come first, the held call still arrives, and its opener must refuse it.
    pub fn withdraw(&self, reason: &'static str) {
        if !self.is_parked() {
            self.gate.actor.tell(Withdraw(reason));
        }
    }

    /// Parks the gate of an unattended run, whose page is closing. Any other stays as it is.
    pub fn park(&self) {
        self.gate.parked.iter().for_each(CancellationToken::cancel);
    }

    /// Whether it waits on without its opener, who should let go of it.
    pub fn is_parked(&self) -> bool {
        self.gate.is_parked()
    }

    /// Resolves once it has closed or is parked.
    pub fn released(&self) -> impl Future<Output = ()> + Send + use<> {
        let (closed, parked) = (self.closed(), self.gate.parked.clone().unwrap_or_default());
        async move { _ = parked.run_until_cancelled(closed).await }
    }

    /// Whether it still waits for an answer.
    pub fn is_open(&self) -> bool {
        self.gate.is_open()
    }

    /// How the gate closed. `None` while it is open, and while its call runs.
    pub fn outcome(&self) -> Option<Outcome> {
        self.gate.stage.borrow().ending().map(|(outcome, _)| outcome)
    }

    /// Resolves with [`Self::outcome`]. Release whatever is still held after [`Outcome::Ran`] too: the
    /// call may have been refused before it reached the opener.
    pub fn closed(&self) -> impl Future<Output = Outcome> + Send + use<> {
        let gate = self.gate.clone();
        async move { gate.closed().await.0 }
    }
}

impl Drop for GateHandle {
    fn drop(&mut self) {
        if !self.detached {
            self.withdraw("its tab has moved on or closed");
        }
    }
}
