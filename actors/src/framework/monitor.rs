//! The task that runs one actor: builds it, polls it, and decides what follows its end.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;

use actix::dev::ContextFut;
use actix::{ActorContext, ActorFutureExt, AsyncContext, Context, fut};
use futures::future::OptionFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::restarts::Failures;
use super::tree::{Node, Phase};
use super::{Handle, Managed, WhenSpent};

type Factory<A> = Box<dyn FnMut(Handle<A>) -> A>;

pub(super) fn spawn<A: Managed>(handle: Handle<A>, mailbox: Context<A>, factory: Factory<A>) {
    let guard = EndOnDrop(handle.node.clone());
    tokio::task::spawn_local(async move {
        supervise(&handle, mailbox, factory).await;
        guard.0.stop_children().await;
    });
}

/// Tells the parent and all who wait, even if the monitor's own task is dropped.
struct EndOnDrop(Arc<Node>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

async fn supervise<A: Managed>(handle: &Handle<A>, mut mailbox: Context<A>, mut factory: Factory<A>) {
    let node = &handle.node;
    let mut failures = Failures::default();
    loop {
        let lived = match contained(|| factory(handle.clone())) {
            Ok(actor) => Incarnation(Some(mailbox.into_future(actor))).live(node).await,
            Err(panic) => Err(panic),
        };
        let Err(reason) = lived else { return };
        node.state.lock().last_failure = Some(reason.clone());
        let Some(backoff) = failures.record(Instant::now(), &A::RESTARTS) else {
            tracing::error!(kind = A::KIND, name = node.name, reason, "an actor keeps failing");
            if A::RESTARTS.when_spent == WhenSpent::Escalate {
                node.escalate(&reason);
            }
            return;
        };
        tracing::warn!(kind = A::KIND, name = node.name, reason, "restarting an actor");
        mailbox = handle.renew_mailbox();
        node.state.lock().phase = Phase::Restarting;
        node.stop_children().await;
        if timeout(backoff, node.asked_to_stop.cancelled()).await.is_ok() {
            return;
        }
        // Whatever was reported since was about the incarnation that is gone.
        node.take_failure();
        (node.observer)(A::KIND);
        let mut state = node.state.lock();
        state.restarts += 1;
        state.phase = Phase::Running;
    }
}

/// One life of an actor. It is `None` only while being dropped.
struct Incarnation<A: Managed>(Option<ContextFut<A, Context<A>>>);

impl<A: Managed> Incarnation<A> {
    /// `Err` gives the reason for a restart.
    async fn live(mut self, node: &Node) -> Result<(), String> {
        let mut stop = pin!(node.asked_to_stop.cancelled());
        let mut failure = pin!(node.failure());
        let mut probe = None;
        loop {
            tokio::select! {
                biased;
                reason = &mut failure => return Err(reason),
                ended = self.run() => return ended.and_then(|()| node.take_failure().map_or(Ok(()), Err)),
                () = &mut stop => break,
                () = node.mail.notified(), if probe.is_none() => probe = Some(Box::pin(self.probe())),
                Some(answered) = OptionFuture::from(probe.as_mut()) => match answered {
                    true => probe = None,
                    false => return Err(format!("it took no message for {:?}", A::FROZEN_AFTER)),
                },
            }
        }
        node.state.lock().phase = Phase::Stopping;
        if let Err(reason) = self.shut_down(node).await {
            tracing::warn!(kind = A::KIND, name = node.name, reason, "an actor did not shut down cleanly");
        }
        Ok(())
    }

    async fn shut_down(&mut self, node: &Node) -> Result<(), String> {
        // It keeps running meanwhile, since its children may need it to finish.
        tokio::select! {
            biased;
            ended = self.run() => return ended,
            () = node.stop_children() => {}
        }
        self.enqueue(A::shut_down);
        tokio::select! {
            biased;
            ended = self.run() => ended,
            () = sleep(A::GRACE) => Err(format!("it was still running after {:?}", A::GRACE)),
        }
    }

    async fn run(&mut self) -> Result<(), String> {
        poll_fn(|waker| {
            let Some(actor) = &mut self.0 else { return Poll::Ready(Ok(())) };
            contained(|| Pin::new(actor).poll(waker))
                .map_or_else(|panic| Poll::Ready(Err(panic)), |ran| ran.map(Ok))
        })
        .await
    }

    /// Resolves to whether the actor is taking messages. actix runs an actor's futures only while
    /// its mailbox is open, so one that does nothing serves as the question.
    fn probe(&mut self) -> impl Future<Output = bool> + use<A> {
        let (ran, answer) = oneshot::channel();
        self.enqueue(move |_, _| ran.send(()).unwrap_or(()));
        async move { timeout(A::FROZEN_AFTER, answer).await.is_ok() }
    }

    fn enqueue(&mut self, step: impl FnOnce(&mut A, &mut Context<A>) + 'static) {
        if let Some(actor) = &mut self.0 {
            actor.ctx().spawn(fut::ready(()).map(|(), actor, context| step(actor, context)));
        }
    }
}

impl<A: Managed> Drop for Incarnation<A> {
    fn drop(&mut self) {
        if let Some(mut actor) = self.0.take() {
            // Otherwise actix would run the failed actor once more as it drops it.
            actor.ctx().terminate();
            if let Err(reason) = contained(|| drop(actor)) {
                tracing::error!(kind = A::KIND, reason, "an actor failed while being dropped");
            }
        }
    }
}

/// Nothing that a panic leaves half done is used again: the actor is dropped next.
fn contained<T>(step: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(step)).map_err(|panic| format!("it panicked: {}", message_of(&*panic)))
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
