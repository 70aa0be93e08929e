//! The Webhooks actor, which delivers the queue's events to the addresses in the settings.
//!
//! Supervised by the Supervisor. A restart loses the requests in flight, which are sent again.

use std::sync::Arc;

use actix::prelude::*;
use futures::future::join_all;
use tabherd_providers::webhook::Webhook;

use super::Notices;
use crate::framework::{Managed, Restarts};

pub(crate) struct Webhooks(pub Arc<Notices>);

impl Actor for Webhooks {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(follow_settings(self.0.clone()).into_actor(self));
    }
}

impl Managed for Webhooks {
    const KIND: &'static str = "webhooks";
    const RESTARTS: Restarts = Restarts::CONTAINED;
}

/// Delivers to each webhook, and starts over when their settings change.
async fn follow_settings(notices: Arc<Notices>) {
    let (queue, mut settings) = (&notices.queue, notices.settings.subscribe());
    loop {
        queue.drop_expired().await;
        let webhooks = notices.settings.values().webhooks.clone();
        let deliveries = webhooks.iter().map(|(name, it)| queue.deliver(name, Webhook::new(it.clone())));
        tokio::select! {
            _ = join_all(deliveries), if !webhooks.is_empty() => {}
            _ = settings.wait_for(|now| now.values.webhooks != webhooks) => {}
        }
    }
}
