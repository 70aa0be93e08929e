//! Ways to reach an actor by the message that it takes, or by a key.

use std::hash::Hash;
use std::sync::Arc;

use actix::{Handler, Message};
use dashmap::DashMap;
use futures::future::BoxFuture;

use super::{Handle, Managed, Undelivered};

/// Reaches an actor that takes `M`, without naming its type. This is how a child knows its parent.
pub type Recipient<M> = Arc<dyn Mailbox<M>>;

/// Finds the [`Recipient`] for a key in a [`Registry`], without naming the type of its actors.
pub type Router<K, M> = Arc<dyn Fn(K) -> Recipient<M> + Send + Sync>;

/// [`Handle::send`] and [`Handle::tell`] for one type of message.
pub trait Mailbox<M: Message>: Send + Sync {
    fn send(&self, message: M) -> BoxFuture<'static, Result<M::Result, Undelivered>>;

    fn tell(&self, message: M);
}

impl<A: Managed + Handler<M>, M: Message<Result: Send> + Send + 'static> Mailbox<M> for Handle<A> {
    fn send(&self, message: M) -> BoxFuture<'static, Result<M::Result, Undelivered>> {
        Box::pin(Handle::send(self, message))
    }

    fn tell(&self, message: M) {
        Handle::tell(self, message);
    }
}

/// Actors of one type, by key.
pub struct Registry<K, A: Managed>(DashMap<K, Handle<A>>);

impl<K: Eq + Hash, A: Managed> Default for Registry<K, A> {
    fn default() -> Self {
        Self(DashMap::new())
    }
}

impl<K: Eq + Hash + Send + Sync + 'static, A: Managed> Registry<K, A> {
    /// An unknown key gives the handle of an actor that has ended.
    pub fn get(&self, key: K) -> Handle<A> {
        self.0.get(&key).map_or_else(Handle::absent, |actor| actor.clone())
    }

    pub fn insert(&self, key: K, actor: Handle<A>) {
        self.0.insert(key, actor);
    }

    pub fn remove(&self, key: K) {
        self.0.remove(&key);
    }

    pub fn router<M: Message>(self: &Arc<Self>) -> Router<K, M>
    where
        Handle<A>: Mailbox<M>,
    {
        let registry = self.clone();
        Arc::new(move |key| registry.get(key).recipient())
    }
}
