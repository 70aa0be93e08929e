//! The Browser actor, one for each Chromium process.
//!
//! Owns the process. Supervised by the Environment. It is never
//! restarted: when the process dies the actor ends, and each agent's next call is placed anew, so a
//! browser that nobody needs is not started again.

use std::sync::Arc;

use actix::prelude::*;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tabherd_config::ToolError;
use tabherd_providers::browser::{Chromium, LaunchOptions};

use crate::framework::{Managed, Restarts};

/// A process that is starting or has started.
pub type Launch = Shared<BoxFuture<'static, Result<Arc<Chromium>, ToolError>>>;

pub fn launch(options: LaunchOptions) -> Launch {
    let with_advice =
        |error: ToolError| error.code.because(format!("{} Run `tabherd doctor`.", error.message));
    async move { Chromium::launch(&options).await.map_err(with_advice) }.boxed().shared()
}

pub struct Browser {
    pub launch: Launch,
}

impl Actor for Browser {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let launch = self.launch.clone();
        let life = async move {
            match launch.await {
                Ok(chromium) => {
                    tracing::info!(process = chromium.process_group(), "browser started");
                    chromium.exited().await;
                    tracing::warn!(process = chromium.process_group(), "a browser has died");
                }
                Err(error) => tracing::error!(reason = error.message, "a browser did not start"),
            }
        };
        ctx.spawn(life.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Managed for Browser {
    const KIND: &'static str = "browser";
    const RESTARTS: Restarts = Restarts { budget: 0, ..Restarts::CONTAINED };
}

/// Everything that a browser holds is in memory and checkpointed, so it needs no time to finish.
impl Drop for Browser {
    fn drop(&mut self) {
        if let Some(Ok(chromium)) = self.launch.peek() {
            chromium.kill();
        }
    }
}
