//! Turns each message into a job on the profile's state.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;
use tabherd_config::AgentName;

use super::LeaseCell;
use super::checkpoint::save;
use super::messages::{Done, ProfileMessage};
use super::state::ProfileState;
use crate::framework::{Managed, Restarts, SerialQueue};
use crate::infra::Infra;

/// Longer than any call may last. A stuck job is only logged, since it may be waiting for a locked key
/// store or a slow disk, and a restart would lose the changes that are staged.
const STUCK_AFTER: Duration = Duration::from_secs(60);

pub struct Profile(SerialQueue<ProfileState>);

impl Profile {
    pub(crate) fn new(agent: AgentName, infra: Arc<Infra>, lease: LeaseCell) -> Self {
        let state = ProfileState::new(agent.clone(), infra, lease);
        let report = move |reason| tracing::error!(%agent, reason, "a profile is stuck");
        Self(SerialQueue::new(state, STUCK_AFTER, report))
    }

    fn enqueue<T: 'static, E: 'static>(
        &self,
        ctx: &mut Context<Self>,
        name: &'static str,
        done: Done<T, E>,
        job: impl AsyncFnOnce(&mut ProfileState) -> Result<T, E> + 'static,
    ) {
        ctx.spawn(self.0.run(name, job).into_actor(self).map(|result, _, _| drop(done.send(result))));
    }
}

impl Actor for Profile {
    type Context = Context<Self>;
}

impl Managed for Profile {
    const KIND: &'static str = "profile";
    const RESTARTS: Restarts = Restarts::CONTAINED;
    /// Tabs save through it as they stop.
    const STOP_ORDER: u8 = 1;

    fn shut_down(&mut self, ctx: &mut Context<Self>) {
        let saved = self.0.run("shut down", async |state| state.catch_up().await);
        ctx.spawn(saved.into_actor(self).map(|_, _, ctx| ctx.stop()));
    }
}

impl Handler<ProfileMessage> for Profile {
    type Result = ();

    fn handle(&mut self, message: ProfileMessage, ctx: &mut Context<Self>) {
        use ProfileMessage::*;
        match message {
            Lease { profile, start, done } => {
                self.enqueue(ctx, "lease", done, async move |state| state.lease(profile, start).await)
            }
            Restore { lease, key, through, session, done } => {
                self.enqueue(ctx, "restore", done, async move |state| {
                    state.restore(&lease, &key, through.as_deref(), session).await
                })
            }
            SeedNextDocument { lease, key, page, ended, done } => {
                self.enqueue(ctx, "seed", done, async move |state| {
                    state.seed_next_document(&lease, key, &page, ended).await
                })
            }
            Save(live, urgency, done) => self
                .enqueue(ctx, "save", done, async move |state| save(&mut state.store, &live, urgency).await),
            Retire(live, done) => {
                self.enqueue(ctx, "retire", done, async move |state| state.retire(&live).await)
            }
            Flush(done) => self.enqueue(ctx, "flush", done, async |state| state.store.flush().await),
            Clear(done) => self.enqueue(ctx, "clear", done, async |state| state.clear().await),
            Export(done) => self.enqueue(ctx, "export", done, async |state| state.export().await),
            Import(new, done) => self.enqueue(ctx, "import", done, async |state| state.import(new).await),
        }
    }
}
