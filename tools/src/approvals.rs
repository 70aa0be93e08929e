//! `approval_wait`: waits for a person's decision.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::gate;
use tabherd_config::{Capability, ErrorCode, ToolError};
use tabherd_protocol::Reply;
use tokio::time::Instant;

use crate::arguments::{MAX_WAIT, wait_time, with_next_wait};
use crate::context::Tasks;
use crate::{Context, Registry, Tool};

#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// The id on the `approval:` line.
    approval: String,
    /// Default and most: 45000.
    timeout_ms: Option<u64>,
}

pub(crate) fn register(registry: &mut Registry) {
    let description =
        "Wait for a person to answer an approval. Gives the held call's reply once it is allowed.";
    // Not for `script` alone: a script is allowed or refused, and never asks.
    let asking = [Capability::Computer, Capability::Database, Capability::Http];
    let tool = Tool::new("approval_wait", Capability::Browser, description, wait)
        .also_for([Capability::Vision, Capability::Tasks])
        .also_for(asking);
    registry.add([tool.read_only().even_when_stopped()]);
    // The browser's own guide says this.
    for capability in asking {
        registry.guide(
            capability,
            "On error[approval_pending] a person has been asked: call approval_wait, and do not repeat the action.",
        );
    }
}

async fn wait(context: Context<Tasks>, Wait { approval, timeout_ms }: Wait) -> Result<Reply, ToolError> {
    let id =
        approval.parse().map_err(|error| ErrorCode::NotFound.because(format!("`approval`: {error}.")))?;
    let timeout = wait_time(timeout_ms, MAX_WAIT);
    let (gates, caller) = (context.gates(), &context.caller);
    let following = async {
        gate::allowed(gates, caller, id).await;
        context.side_effects.assume();
        std::future::pending().await
    };
    let answer = tokio::select! {
        answer = gate::wait(gates, caller, id, Instant::now() + timeout) => answer,
        never = following => never,
    };
    match answer {
        Err(unknown) if unknown.code == ErrorCode::NotFound => {
            crate::tasks::wait_for_gate(&context, id, timeout).await.unwrap_or(Err(unknown))
        }
        answer => answer.map_err(|error| with_next_wait(error, timeout)),
    }
}
