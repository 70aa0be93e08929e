//! The actor: it queues each message as a job for the driver, and cuts a call that is interrupted.

use std::rc::Rc;
use std::sync::Arc;

use actix::prelude::*;
use tabherd_config::ErrorCode;
use tokio::sync::{Mutex, oneshot};
use tracing::Instrument;

use super::driver::Driver;
use super::execute::CallState;
use super::messages::TabMessage;
use super::{PageTransfer, Shared, TabRef, TabRequest, TabResponse};
use crate::framework::{Handle, Managed, Restarts};

pub struct Tab {
    shared: Arc<Shared>,
    /// Its lock is the tab's queue: it is fair, and the thread's limit on calls bounds it.
    driver: Rc<Mutex<Driver>>,
}

/// `page` is that of a popup, or one that is lent.
pub(crate) fn start(thread: &Handle<impl Managed>, shared: Shared, mut page: Option<PageTransfer>) -> TabRef {
    let (id, shared) = (shared.id, Arc::new(shared));
    let kept = shared.clone();
    let actor = thread.spawn(id, move |me| {
        let driver = Driver::new(TabRef { shared: kept.clone(), actor: me }, page.take());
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

    fn execute(
        &self,
        mut request: TabRequest,
        mut done: oneshot::Sender<TabResponse>,
    ) -> impl Future<Output = ()> + use<> {
        let (driver, tab, queued) = (self.driver.clone(), self.shared.id, self.shared.queue_call());
        async move {
            let mut call =
                CallState::new(std::mem::take(&mut request.steps), request.side_effects.inputs.clone());
            let executed = async { driver.lock().await.execute(&request, &mut call).await };
            let result = tokio::select! {
                biased;
                () = done.closed() => None,
                reason = queued.interrupted() => Some(Err(request.side_effects.disclose(reason))),
                response = executed => Some(Ok(response)),
            };
            let response = result.map(|result| {
                result.unwrap_or_else(|error| TabResponse {
                    notes: call.batch_note(error.code).into_iter().map(Into::into).collect(),
                    ..TabResponse::of(tab, Some(error))
                })
            });
            drop((queued, call));
            match response {
                Some(response) => drop(done.send(response)),
                // The call may have left a guard armed, or a new tab empty.
                None => driver.lock().await.process_page_events().await,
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
        let driver = self.driver.clone();
        let closed = async move { driver.lock().await.shut_down().await };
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
                self.enqueue(ctx, async |driver| drop(done.send(driver.operate(input).await)));
            }
            TabMessage::ProcessPageEvents { after } => {
                ctx.run_later(after, |tab, ctx| {
                    tab.enqueue(ctx, async |driver| driver.process_page_events().await)
                });
            }
            TabMessage::Park => self.enqueue(ctx, async |driver| driver.lifecycle().park().await),
            TabMessage::Evict => self.enqueue(ctx, async |driver| driver.lifecycle().evict().await),
            TabMessage::Lend(done) => self.enqueue(ctx, async |driver| {
                drop(driver.lifecycle().lend().await.map(|lent| done.send(lent)));
            }),
            TabMessage::Return(page, loan) => self.enqueue(ctx, async move |driver| {
                driver.lifecycle().adopt(page);
                drop(loan);
            }),
        }
    }
}
