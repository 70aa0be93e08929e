//! Keeps actors running. actix's own supervisor does not survive a panic, reuses the failed
//! struct and never gives up, so this one stands in for it.
//!
//! [`Root::spawn`] or [`Handle::spawn`] starts an actor from a factory, with a monitor task beside
//! it. When the actor panics, freezes or calls [`Handle::fail`], the monitor stops its children,
//! backs off and builds a fresh one, until its [`Restarts`] are spent. An actor that calls
//! `ctx.stop()` has finished and is not rebuilt. While no message arrives, a monitor holds no timer.
//!
//! A failed incarnation is dropped without `stopping` or `stopped` being called. Whatever must be
//! released even then belongs in a `Drop`.

mod handle;
mod monitor;
mod queue;
mod recipient;
mod restarts;
mod tree;

use std::time::Duration;

use actix::{Actor, ActorContext, Context};

pub use self::handle::{Ended, Handle, Root, Undelivered};
pub use self::queue::SerialQueue;
pub use self::recipient::{Recipient, Registry, Router};
pub use self::restarts::{Restarts, WhenSpent};
pub use self::tree::{ActorView, Phase};

/// Declares what each message is answered with: `messages! { Ping => Pong, Stop => () }`.
macro_rules! messages {
    ($($message:ty => $answer:ty),+ $(,)?) => {
        $(impl actix::Message for $message { type Result = $answer; })+
    };
}
pub(crate) use messages;

/// An actor that can run under supervision.
pub trait Managed: Actor<Context = Context<Self>> {
    /// What `status`, logs and metrics call it.
    const KIND: &'static str;

    const RESTARTS: Restarts = Restarts::DEFAULT;

    /// Siblings are stopped lowest first, and those of one order together. Give an actor a higher
    /// order than those that need it while they shut down.
    const STOP_ORDER: u8 = 0;

    /// How long `shut_down` may take before the actor is dropped.
    const GRACE: Duration = Duration::from_secs(3);

    /// How long it may keep its mailbox shut (`ctx.wait`) with a message waiting. No call should
    /// run out its whole deadline on an actor that is stuck.
    const FROZEN_AFTER: Duration = Duration::from_secs(35);

    /// Asks it to finish and then call `ctx.stop()`. Its children have already stopped. The reason
    /// may be the daemon's exit or the parent's restart, so stored state should be kept.
    fn shut_down(&mut self, ctx: &mut Context<Self>) {
        ctx.stop();
    }
}

#[cfg(test)]
mod tests;
