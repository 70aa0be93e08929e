//! What a thread's client asks, done at the node that hosts the thread. On a machine on its own that is here.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tabherd_actors::caller::Caller;
use tabherd_actors::gate::{self, Decider, Decision};
use tabherd_actors::services::cluster::{Cluster, HostedAgent};
use tabherd_actors::{Call, CallPath};
use tabherd_config::{ErrorCode, GateId, ThreadId, ToolError};
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::{Image, Reply};
use tabherd_tools::Effect;
use tokio::time::{sleep, timeout};

use super::locator::{Host, Search};
use super::peers::{self, Unanswered};
use crate::daemon::Daemon;

/// Just past the host's own deadline, and within the 50 s that callers are promised.
const LONGEST_CALL: Duration = Duration::from_millis(49_500);
/// The call that the prompt goes with is waiting.
const LONGEST_CLAIM: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub enum Errand {
    Call {
        tool: String,
        arguments: Map<String, Value>,
        /// False from a node of 0.1.0, which takes only text. A cluster is upgraded one node at a time.
        #[serde(default)]
        typed: bool,
    },
    ClaimPrompt(GateId),
    AwaitGate(GateId),
    Decide(GateId, Decision),
}

#[derive(Serialize, Deserialize)]
pub enum Done {
    Typed(Box<Reply>),
    /// The reply to or from a node of 0.1.0.
    Reply {
        text: String,
        image: Option<(String, String)>,
        error: Option<ErrorCode>,
    },
    Gate(Option<Box<GateView>>),
}

pub async fn call(daemon: &Daemon, caller: &Caller, call: Call) -> Reply {
    if daemon.services.cluster.is_none() {
        return daemon.dispatcher.call(caller, call).await;
    }
    match run(daemon, caller, Errand::Call { tool: call.tool, arguments: call.arguments, typed: true }).await
    {
        Ok(Done::Typed(reply)) => *reply,
        Ok(Done::Reply { text, image, .. }) => Reply {
            image: image.map(|(mime, base64)| Image { base64, mime: mime.into() }),
            ..Reply::parse(&text)
        },
        Ok(Done::Gate(_)) => broken_off("The agent's node gave no reply.").into(),
        Err(error) => error.into(),
    }
}

/// That gate, the first time that its own thread's client asks while it is open.
pub async fn claim_prompt(daemon: &Daemon, caller: &Caller, gate: GateId) -> Option<GateView> {
    match timeout(LONGEST_CLAIM, run(daemon, caller, Errand::ClaimPrompt(gate))).await {
        Ok(Ok(Done::Gate(view))) => view.map(|view| *view),
        _ => None,
    }
}

/// Resolves once that gate takes no answer.
pub async fn await_gate(daemon: &Daemon, caller: &Caller, gate: GateId) {
    while run(daemon, caller, Errand::AwaitGate(gate))
        .await
        .is_err_and(|error| error.code == ErrorCode::Timeout)
    {}
}

pub async fn decide(
    daemon: &Daemon,
    caller: &Caller,
    gate: GateId,
    decision: Decision,
) -> Result<(), ToolError> {
    run(daemon, caller, Errand::Decide(gate, decision)).await.map(drop)
}

fn broken_off(fact: &str) -> ToolError {
    ErrorCode::OutcomeUnknown.because(format!("{fact} It is not sent again: check whether it took effect."))
}

async fn run(daemon: &Daemon, caller: &Caller, errand: Errand) -> Result<Done, ToolError> {
    let Some(cluster) = &daemon.services.cluster else { return perform(daemon, caller, errand).await };
    let routed = route(daemon, cluster, caller, errand);
    tokio::select! {
        biased;
        done = routed => done,
        () = caller.revoked() => Err(Caller::revocation()),
        () = sleep(LONGEST_CALL) => {
            Err(ErrorCode::Timeout.because("The call ran out of time. Check whether it took effect before repeating it."))
        }
    }
}

async fn route(
    daemon: &Daemon,
    cluster: &Cluster,
    caller: &Caller,
    errand: Errand,
) -> Result<Done, ToolError> {
    // The host counts it too. This bounds what waits here.
    let _admitted = matches!(errand, Errand::Call { .. }).then(|| caller.admit_call()).transpose()?;
    let (path, mut search) =
        (format!("/node/threads/{}", caller.id), Search::new(&daemon.services, cluster, &caller.agent));
    loop {
        let node = match search.next().await? {
            Host::Here(stay) => return host(daemon, &stay, caller.id, errand).await,
            Host::There(node) => node,
        };
        match peers::ask(cluster, node, Some(&caller.agent), &path, Some(&errand)).await {
            Ok(done) => return done,
            Err(Unanswered::NotThere) => {}
            Err(Unanswered::Broken) if only_reads(daemon, caller, &errand) => {}
            Err(_) => return Err(broken_off("The agent's node stopped answering during the call.")),
        }
    }
}

fn only_reads(daemon: &Daemon, caller: &Caller, errand: &Errand) -> bool {
    let Errand::Call { tool: name, .. } = errand else { return matches!(errand, Errand::AwaitGate(_)) };
    daemon.dispatcher.tools(caller).iter().any(|tool| tool.name == name && tool.effect == Effect::Reads)
}

pub async fn host(
    daemon: &Daemon,
    stay: &HostedAgent,
    thread: ThreadId,
    errand: Errand,
) -> Result<Done, ToolError> {
    let caller = daemon.services.threads.get(thread).ok_or_else(Caller::revocation)?;
    tokio::select! {
        biased;
        () = stay.left() => Err(broken_off("The agent was moved to another node during the call.")),
        done = perform(daemon, &caller, errand) => done,
    }
}

async fn perform(daemon: &Daemon, caller: &Caller, errand: Errand) -> Result<Done, ToolError> {
    let services = &daemon.services;
    match errand {
        Errand::Call { tool, arguments, typed } => {
            let reply = daemon.dispatcher.call(caller, Call::new(tool, arguments)).await;
            if typed {
                return Ok(Done::Typed(Box::new(reply)));
            }
            let (text, error, image) = (reply.to_string(), reply.code(), reply.image);
            return Ok(Done::Reply { text, image: image.map(|it| (it.mime.into_owned(), it.base64)), error });
        }
        Errand::ClaimPrompt(gate) => {
            return Ok(Done::Gate(services.gates.claim_prompt(caller.id, gate).map(Box::new)));
        }
        Errand::AwaitGate(gate) => services.gates.no_longer_open(gate).await,
        Errand::Decide(gate, decision) => {
            gate::decide(&services.gates, gate, decision, Decider::Client(caller.id)).await?
        }
    }
    Ok(Done::Gate(None))
}
