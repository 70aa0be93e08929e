//! The actor: it queues each message as a job for the driver, and cuts a call that is interrupted.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tabherd_config::ErrorCode;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::driver::Driver;
use super::execute::CallState;
use super::messages::TabMessage;
use super::{PageTransfer, Shared, TabRef, TabRequest, TabResponse};
use crate::framework::{Handle, Managed, Restarts, SerialQueue};

/// Every job has a deadline of its own, so one that runs for this long is logged as a fault.
const STUCK_AFTER: Duration = Duration::from_secs(600);

pub struct Tab {
    shared: Arc<Shared>,
    /// The thread's limit on calls bounds it.
    queue: SerialQueue<Driver>,
}

/// `page` is that of a popup, or one that is lent.
pub(crate) fn start(thread: &Handle<impl Managed>, shared: Shared, mut page: Option<PageTransfer>) -> TabRef {
    let (id, shared) = (shared.id, Arc::new(shared));
    let kept = shared.clone();
    let actor = thread.spawn(id, move |me| {
        let driver = Driver::new(TabRef { shared: kept.clone(), actor: me }, page.take());
        let on_stuck = move |job| tracing::error!(tab = %id, "a tab is stuck: {job}");
        Tab { shared: kept.clone(), queue: SerialQueue::new(driver, STUCK_AFTER, on_stuck) }
    });
    TabRef { shared, actor }
}

impl Tab {
    fn enqueue(
        &self,
        ctx: &mut Context<Self>,
        name: &'static str,
        job: impl AsyncFnOnce(&mut Driver) + 'static,
    ) {
        let span = tracing::info_span!("tab", thread = %self.shared.caller.id, tab = %self.shared.id);
        ctx.spawn(self.queue.run(name, job).instrument(span).into_actor(self));
    }

    fn execute(
        &self,
        mut request: TabRequest,
        mut done: oneshot::Sender<TabResponse>,
    ) -> impl Future<Output = ()> + use<> {
        let (queue, tab, queued) = (self.queue.clone(), self.shared.id, self.shared.queue_call());
        let side_effects = request.side_effects.clone();
        let call = CallState::new(std::mem::take(&mut request.steps), side_effects.inputs.clone());
        let batch = call.batch.clone();
        let executed = queue.run("call", async move |driver| driver.execute(&request, &mut { call }).await);
        async move {
            let result = tokio::select! {
                biased;
                () = done.closed() => None,
                reason = queued.interrupted() => Some(Err(side_effects.disclose(reason))),
                response = executed => Some(Ok(response)),
            };
            let response = result.map(|result| {
                result.unwrap_or_else(|error| TabResponse {
                    notes: batch.note(error.code).into_iter().map(Into::into).collect(),
                    ..TabResponse::of(tab, Some(error))
                })
            });
            drop(queued);
            match response {
                Some(response) => drop(done.send(response)),
                // The call may have left a guard armed, or a new tab empty.
                None => queue.run("page events", async |driver| driver.process_page_events().await).await,
            }
        }
    }
}

impl Actor for Tab {
    type Context = Context<Self>;
}

impl Managed for Tab {
    const KIND: &'static str = "tab";
    const RESTARTS: Restarts = Restarts::CONTAINED;

    fn shut_down(&mut self, ctx: &mut Context<Self>) {
        self.shared.interrupt(match self.shared.state().is_closed() {
            true => ErrorCode::NotFound.because("The tab was closed during this call."),
            false => ErrorCode::OutcomeUnknown.because("Tabherd broke off this call."),
        });
        let closed = self.queue.run("shut down", async |driver| driver.shut_down().await);
        ctx.spawn(closed.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Handler<TabMessage> for Tab {
    type Result = ();

    fn handle(&mut self, message: TabMessage, ctx: &mut Context<Self>) {
        match message {
            TabMessage::Execute { request, done, span } => {
                ctx.spawn(self.execute(*request, done).instrument(span).into_actor(self));
            }
            TabMessage::Operate { input, done } => {
                self.enqueue(ctx, "operate", async |driver| drop(done.send(driver.operate(input).await)));
            }
            TabMessage::ProcessPageEvents { after } => {
                ctx.run_later(after, |tab, ctx| {
                    tab.enqueue(ctx, "page events", async |driver| driver.process_page_events().await)
                });
            }
            TabMessage::Park => self.enqueue(ctx, "park", async |driver| driver.lifecycle().park().await),
            TabMessage::Evict => self.enqueue(ctx, "evict", async |driver| driver.lifecycle().evict().await),
            TabMessage::Lend(done) => self.enqueue(ctx, "lend", async |driver| {
                if let Some(lent) = driver.lifecycle().lend().await {
                    drop(done.send(lent));
                }
            }),
            TabMessage::Return(page, loan) => self.enqueue(ctx, "return", async move |driver| {
                driver.lifecycle().adopt(*page);
                drop(loan);
            }),
        }
    }
}
