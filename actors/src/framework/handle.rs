//! How the rest of the program reaches a supervised actor.

use std::sync::Arc;

use actix::{Addr, AsyncContext, Context, Handler, Message};
use parking_lot::Mutex;
use tabherd_config::{ErrorCode, ToolError};

use super::recipient::{Mailbox, Recipient};
use super::tree::{ActorView, Node};
use super::{Managed, monitor};

/// Why a message got no answer. The two differ in whether it may have been acted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Undelivered {
    #[error("the {0} had already ended")]
    Ended(&'static str),
    #[error("the {0} was interrupted before it answered")]
    Interrupted(&'static str),
}

impl From<Undelivered> for ToolError {
    fn from(error: Undelivered) -> Self {
        match error {
            Undelivered::Ended(_) => ErrorCode::NotFound.because(format!("Nothing was done: {error}.")),
            Undelivered::Interrupted(_) => ErrorCode::OutcomeUnknown.because(format!(
                "Inside Tabherd, {error}. Check whether the call took effect before repeating it."
            )),
        }
    }
}

/// Reaches an actor's current incarnation. What is sent during a restart waits for the next one.
///
/// Mailboxes have no bound of their own: work is admitted where it enters, by each thread's limit
/// on calls in flight. Dropping every handle does not stop the actor; [`Handle::stop`] does.
pub struct Handle<A: Managed> {
    address: Arc<Mutex<Addr<A>>>,
    pub(super) node: Arc<Node>,
}

impl<A: Managed> Clone for Handle<A> {
    fn clone(&self) -> Self {
        Self { address: self.address.clone(), node: self.node.clone() }
    }
}

fn mailbox<A: Managed>() -> Context<A> {
    let mut context = Context::new();
    // Zero lifts actix's limit, which holds back a sender instead of refusing it, out of order.
    context.set_mailbox_capacity(0);
    context
}

impl<A: Managed> Handle<A> {
    fn start(parent: &Arc<Node>, name: String, factory: impl FnMut(Self) -> A + 'static) -> Self {
        let context = mailbox();
        let handle =
            Self { address: Arc::new(Mutex::new(context.address())), node: parent.add_child::<A>(name) };
        monitor::spawn(handle.clone(), context, Box::new(factory));
        handle
    }

    /// The handle of an actor that never ran, which behaves as one that has ended.
    pub(super) fn absent() -> Self {
        let node = Node::root(Arc::new(|_| ()));
        node.end();
        Self { address: Arc::new(Mutex::new(mailbox().address())), node }
    }

    pub(super) fn renew_mailbox(&self) -> Context<A> {
        let context = mailbox();
        *self.address.lock() = context.address();
        context
    }

    /// Starts a child of this actor. `factory` builds each incarnation, given the child's own
    /// handle. Call it from an actor's handler, future or factory: other tasks cannot spawn actors.
    pub fn spawn<C: Managed>(
        &self,
        name: impl ToString,
        factory: impl FnMut(Handle<C>) -> C + 'static,
    ) -> Handle<C> {
        Handle::start(&self.node, name.to_string(), factory)
    }

    /// As [`Self::spawn`], from any task of the actors' thread, such as a tool call's. The child takes
    /// messages at once, and starts when the current task yields.
    pub fn spawn_from_task<C: Managed>(
        &self,
        name: impl ToString,
        factory: impl FnMut(Handle<C>) -> C + Send + 'static,
    ) -> Handle<C> {
        let (sender, receiver) = actix::dev::channel::channel(0);
        let node = self.node.add_child::<C>(name.to_string());
        let handle = Handle { address: Arc::new(Mutex::new(Addr::new(sender))), node };
        let child = handle.clone();
        actix::Arbiter::current()
            .spawn_fn(move || monitor::spawn(child, Context::with_receiver(receiver), Box::new(factory)));
        handle
    }

    /// Queues the message now, and gives its answer. It is skipped if the future is dropped before
    /// its turn comes.
    pub fn send<M>(
        &self,
        message: M,
    ) -> impl Future<Output = Result<M::Result, Undelivered>> + Send + use<A, M>
    where
        A: Handler<M>,
        M: Message<Result: Send> + Send + 'static,
    {
        let address = self.address.lock();
        let failure =
            if address.connected() { Undelivered::Interrupted } else { Undelivered::Ended }(A::KIND);
        let answer = address.send(message);
        self.node.mail.notify_one();
        async move { answer.await.map_err(|_| failure) }
    }

    /// Queues the message and wants no answer.
    pub fn tell<M>(&self, message: M)
    where
        A: Handler<M>,
        M: Message<Result: Send> + Send + 'static,
    {
        self.address.lock().do_send(message);
        self.node.mail.notify_one();
    }

    pub fn recipient<M: Message>(&self) -> Recipient<M>
    where
        Self: Mailbox<M>,
    {
        Arc::new(self.clone())
    }

    /// Has the current incarnation replaced as if it had panicked.
    pub fn fail(&self, reason: impl ToString) {
        self.node.fail(reason.to_string());
    }

    /// Stops its children, asks it to shut down, and drops it if its grace runs out. All of that
    /// starts now; await the result only to know that it is over.
    pub fn stop(&self) -> Ended {
        self.node.asked_to_stop.cancel();
        self.ended()
    }

    /// Resolves once it has finished, been stopped or been given up on.
    pub fn ended(&self) -> Ended {
        Ended(self.node.ended.clone())
    }

    pub fn has_ended(&self) -> bool {
        self.node.ended.is_cancelled()
    }

    /// How many incarnations came before the current one.
    pub fn restarts(&self) -> u32 {
        self.node.state.lock().restarts
    }

    pub fn view(&self) -> ActorView {
        self.node.view()
    }
}

/// The end of an actor, which can be awaited or ignored.
pub struct Ended(tokio_util::sync::CancellationToken);

impl IntoFuture for Ended {
    type Output = ();
    type IntoFuture = tokio_util::sync::WaitForCancellationFutureOwned;

    fn into_future(self) -> Self::IntoFuture {
        self.0.cancelled_owned()
    }
}

/// The top of the tree, held by whoever runs the actors.
#[derive(Clone)]
pub struct Root(Arc<Node>);

impl Root {
    /// `on_restart` is told the kind of each actor that is restarted anywhere in the tree.
    pub fn new(on_restart: impl Fn(&'static str) + Send + Sync + 'static) -> Self {
        Self(Node::root(Arc::new(on_restart)))
    }

    /// As [`Handle::spawn`].
    pub fn spawn<A: Managed>(
        &self,
        name: impl ToString,
        factory: impl FnMut(Handle<A>) -> A + 'static,
    ) -> Handle<A> {
        Handle::start(&self.0, name.to_string(), factory)
    }

    /// Resolves with the reason when a failure has been escalated all the way up.
    pub async fn failure(&self) -> String {
        self.0.failure().await
    }

    pub async fn stop(&self) {
        self.0.stop_children().await;
    }

    pub fn view(&self) -> Vec<ActorView> {
        self.0.view().children
    }
}
