//! `person_tell` and `person_ask`: how a run speaks to the operator. Any other agent has its own user.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::gate::ApprovalRequest;
use tabherd_actors::run::{self, MAX_MESSAGE_BYTES};
use tabherd_config::{Capability, ToolError, invalid};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::GateKind;

use crate::context::Delegation;
use crate::{Context, Registry, Tool};

pub(crate) fn register(registry: &mut Registry) {
    let tell = Tool::new(run::TELL, Capability::Browser, "Send the person a notification, and go on.", tell);
    let description =
        "Ask the person what only they can tell you, and wait for the answer. Never ask for a password.";
    let ask = Tool::new(run::ASK, Capability::Browser, description, ask);
    // Those that `approval_wait` is for.
    let others =
        [Capability::Vision, Capability::Computer, Capability::Tasks, Capability::Database, Capability::Http];
    registry.add([tell, ask].map(|tool| tool.also_for(others).additive().only_in_runs()));
}

#[derive(Deserialize, JsonSchema)]
struct Tell {
    message: String,
}

async fn tell(context: Context<Delegation>, Tell { message }: Tell) -> Result<Reply, ToolError> {
    run::tell(context.runs(), &context.caller, &message).await?;
    Ok(Reply::text("The person has been sent that."))
}

#[derive(Deserialize, JsonSchema)]
struct Ask {
    question: String,
}

/// The answer is the note of the gate's yes, which the gate adds to the reply.
async fn ask(context: Context<Delegation>, Ask { question }: Ask) -> Result<Reply, ToolError> {
    if question.trim().is_empty() || question.len() > MAX_MESSAGE_BYTES {
        return Err(invalid(format!("A question has 1 to {MAX_MESSAGE_BYTES} bytes. No one was asked.")));
    }
    let request = ApprovalRequest {
        capability: context.caller.grants.can.first().copied().unwrap_or(Capability::Browser),
        kind: GateKind::Question,
        url: String::new(),
        subject: context.runs().without_secrets(context.caller.id, question.trim()),
        values: Vec::new(),
        change: None,
    };
    context.confirm(request, ()).await?;
    Ok(Reply::text("The person has answered. That approves no action."))
}
