//! The Tab actor, one for each tab.
//!
//! Owns the tab's page while it is live, and runs the orders for it one at a time. Its [`Driver`]
//! does the work, a file for each job. The chief ones are `steps` (what an order does), `asking`
//! (gates), `showing` (what the reply shows), `saving` (checkpoints), `recovery` (waking and parking)
//! and `person` (input by hand). `interceptor` rules on requests meanwhile, and `shared` is what others
//! may see and change without queueing.
//! Supervised by its Thread. A restart loses the page, which the next call reopens from the
//! checkpoint, and withdraws an open gate.

mod asking;
mod browser_kind;
mod call_state;
mod checkpoint;
mod drafts;
mod driver;
mod filming;
mod interceptor;
mod judging;
mod lending;
mod order;
mod page_events;
mod person;
mod recovery;
mod replay;
mod restoring;
mod saving;
mod session_storage;
mod shared;
mod showing;
mod signing_in;
mod steps;
mod summary;
#[cfg(test)]
mod tests;
mod vigil;
mod watching;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tabherd_config::{ErrorCode, ToolError};
use tokio::sync::{Mutex, oneshot};
use tracing::Instrument;

pub use self::browser_kind::{BrowserKind, Remote};
use self::call_state::CallState;
pub use self::checkpoint::{Checkpoint, Controller};
use self::driver::Driver;
pub use self::lending::Loan;
pub use self::order::{Aim, Condition, Show, Step, TabRequest, TabResponse, View};
pub(crate) use self::page_events::Popup;
pub use self::person::{Echo, Manual};
pub(crate) use self::shared::Shared;
pub use self::shared::{TabInfo, TabRef, TabStatus};
pub use self::watching::Scene;
use crate::framework::{Handle, Managed, Restarts};
use crate::thread::Thread;

pub struct Tab {
    shared: Arc<Shared>,
    /// Its lock is the tab's queue: it is fair, and the thread's limit on calls bounds it.
    driver: Rc<Mutex<Driver>>,
}

pub(crate) fn start(thread: &Handle<Thread>, shared: Shared, mut popup: Option<Popup>) -> TabRef {
    let (id, shared) = (shared.id, Arc::new(shared));
    let kept = shared.clone();
    let actor = thread.spawn(id, move |me| {
        let driver = Driver::new(TabRef { shared: kept.clone(), actor: me }, popup.take());
        Tab { shared: kept.clone(), driver: Rc::new(Mutex::new(driver)) }
    });
    TabRef { shared, actor }
}

impl Tab {
    fn enqueue(&self, ctx: &mut Context<Self>, job: impl AsyncFnOnce(&mut Driver) + 'static) {
        let driver = self.driver.clone();
        let span = tracing::info_span!("tab", thread = %self.shared.caller.id, tab = %self.shared.id);
        ctx.spawn(async move { job(&mut *driver.lock().await).await }.instrument(span).into_actor(self));
    }
}

impl Actor for Tab {
    type Context = Context<Self>;
}

impl Managed for Tab {
    const KIND: &'static str = "tab";
    const RESTARTS: Restarts = Restarts::CONTAINED;

    fn shut_down(&mut self, ctx: &mut Context<Self>) {
        let closed = self.shared.status().closed;
        self.shared.interrupt(match closed {
            true => ErrorCode::NotFound.because("The tab was closed during this call."),
            false => ErrorCode::OutcomeUnknown.because("Tabherd broke off this call."),
        });
        let driver = self.driver.clone();
        ctx.spawn(
            async move { driver.lock().await.leave().await }.into_actor(self).map(|(), _, ctx| ctx.stop()),
        );
    }
}

struct Execute {
    order: TabRequest,
    done: oneshot::Sender<TabResponse>,
    span: tracing::Span,
}

impl Message for Execute {
    type Result = ();
}

impl Handler<Execute> for Tab {
    type Result = ();

    fn handle(&mut self, Execute { mut order, mut done, span }: Execute, ctx: &mut Context<Self>) {
        let (driver, shared) = (self.driver.clone(), self.shared.clone());
        let (interruption, busy) = (shared.interruption(), shared.count_as_busy());
        let work = async move {
            let mut state =
                CallState::new(std::mem::take(&mut order.steps), order.side_effects.inputs.clone());
            let performed = async { driver.lock().await.execute(&order, &mut state).await };
            let outcome = tokio::select! {
                biased;
                () = done.closed() => None,
                reason = interruption.wait() => Some(Err(order.side_effects.disclose(reason.clone()))),
                outcome = performed => Some(Ok(outcome)),
            };
            let interrupted = |error: ToolError| TabResponse {
                notes: state.batch_note(error.code).into_iter().collect(),
                ..TabResponse::of(shared.id, Some(error))
            };
            let outcome = outcome.map(|outcome| outcome.unwrap_or_else(interrupted));
            drop((busy, state));
            match outcome {
                Some(outcome) => drop(done.send(outcome)),
                // The order may have left a guard armed, or a new tab empty.
                None => driver.lock().await.tidy().await,
            }
        };
        ctx.spawn(work.instrument(span).into_actor(self));
    }
}

/// Something has happened to the page, or to its gate, that no call may be there to see to.
struct Stirred {
    after: Duration,
}

impl Message for Stirred {
    type Result = ();
}

impl Handler<Stirred> for Tab {
    type Result = ();

    fn handle(&mut self, Stirred { after }: Stirred, ctx: &mut Context<Self>) {
        ctx.run_later(after, |tab, ctx| tab.enqueue(ctx, async |driver| driver.tidy().await));
    }
}

struct Park;

impl Message for Park {
    type Result = ();
}

impl Handler<Park> for Tab {
    type Result = ();

    fn handle(&mut self, _: Park, ctx: &mut Context<Self>) {
        self.enqueue(ctx, async |driver| driver.park().await);
    }
}

struct Evict;

impl Message for Evict {
    type Result = ();
}

impl Handler<Evict> for Tab {
    type Result = ();

    fn handle(&mut self, _: Evict, ctx: &mut Context<Self>) {
        self.enqueue(ctx, async |driver| driver.evict().await);
    }
}
