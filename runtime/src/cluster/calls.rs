//! Runs an MCP client's requests at the node that hosts its thread, which without a cluster is this one.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tabherd_actors::caller::Caller;
use tabherd_actors::gate::{self, Decider, Decision};
use tabherd_actors::run::progress::{self, News};
use tabherd_actors::services::cluster::{Cluster, HostedAgent};
use tabherd_actors::{Call, CallPath};
use tabherd_config::{ErrorCode, GateId, ThreadId, ToolError};
use tabherd_protocol::api::approvals::GateView;
use tabherd_protocol::api::runs::Follow;
use tabherd_protocol::{Image, Reply};
use tabherd_tools::Impact;
use tokio::time::{sleep, timeout};

use super::locator::{Host, HostLocator};
use super::peers::{self, PeerError};
use crate::daemon::Daemon;

/// The wait for a forwarded call: just past the host's own deadline, and within the promised 50 s.
const CALL_TIMEOUT: Duration = Duration::from_millis(49_500);
/// The wait for a prompt. It is short, since the call that the prompt goes with is held up.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub enum NodeRequest {
    Call {
        tool: String,
        arguments: Map<String, Value>,
        /// False from a node of 0.1.0, which takes only text. A cluster is upgraded one node at a time.
        #[serde(default)]
        typed: bool,
        #[serde(default)]
        progress_key: Option<u64>,
    },
    Progress(u64, Follow),
    ClaimPrompt(GateId),
    AwaitGate(GateId),
    Decide(GateId, Decision),
}

#[derive(Serialize, Deserialize)]
pub enum NodeResponse {
    Typed(Box<Reply>),
    /// The reply to or from a node of 0.1.0.
    Reply {
        text: String,
        image: Option<(String, String)>,
        error: Option<ErrorCode>,
    },
    Gate(Option<Box<GateView>>),
    Progress(News),
}

pub async fn call(daemon: &Daemon, caller: &Caller, call: Call) -> Reply {
    if daemon.services.cluster.is_none() {
        return daemon.dispatcher.call(caller, call).await;
    }
    let Call { tool, arguments, progress_key, .. } = call;
    match run(daemon, caller, NodeRequest::Call { tool, arguments, typed: true, progress_key }).await {
        Ok(NodeResponse::Typed(reply)) => *reply,
        Ok(NodeResponse::Reply { text, image, .. }) => Reply {
            image: image.map(|(mime, base64)| Image { base64, mime: mime.into() }),
            ..Reply::parse(&text)
        },
        Ok(_) => outcome_unknown("The agent's node gave no reply.").into(),
        Err(error) => error.into(),
    }
}

/// Waits for news of the run that the call with this key waits for.
pub async fn progress(daemon: &Daemon, caller: &Caller, key: u64, known: Follow) -> Option<News> {
    match run(daemon, caller, NodeRequest::Progress(key, known)).await {
        Ok(NodeResponse::Progress(news)) => Some(news),
        _ => None,
    }
}

/// Gives the gate to prompt for, the first time that its own thread's client asks while it is open.
pub async fn claim_prompt(daemon: &Daemon, caller: &Caller, gate: GateId) -> Option<GateView> {
    match timeout(CLAIM_TIMEOUT, run(daemon, caller, NodeRequest::ClaimPrompt(gate))).await {
        Ok(Ok(NodeResponse::Gate(view))) => view.map(|view| *view),
        _ => None,
    }
}

/// Resolves once that gate takes no answer.
pub async fn await_gate(daemon: &Daemon, caller: &Caller, gate: GateId) {
    while run(daemon, caller, NodeRequest::AwaitGate(gate))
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
    run(daemon, caller, NodeRequest::Decide(gate, decision)).await.map(drop)
}

fn outcome_unknown(fact: &str) -> ToolError {
    ErrorCode::OutcomeUnknown.because(format!("{fact} It is not sent again: check whether it took effect."))
}

async fn run(daemon: &Daemon, caller: &Caller, request: NodeRequest) -> Result<NodeResponse, ToolError> {
    let Some(cluster) = &daemon.services.cluster else { return perform(daemon, caller, request).await };
    let routed = route(daemon, cluster, caller, request);
    tokio::select! {
        biased;
        done = routed => done,
        () = caller.revoked() => Err(Caller::revocation()),
        () = sleep(CALL_TIMEOUT) => {
            Err(ErrorCode::Timeout.because("The call ran out of time. Check whether it took effect before repeating it."))
        }
    }
}

async fn route(
    daemon: &Daemon,
    cluster: &Cluster,
    caller: &Caller,
    request: NodeRequest,
) -> Result<NodeResponse, ToolError> {
    // The host counts it too. This bounds what waits here.
    let _admitted = matches!(request, NodeRequest::Call { .. }).then(|| caller.admit_call()).transpose()?;
    let (path, mut locator) =
        (format!("/node/threads/{}", caller.id), HostLocator::new(&daemon.services, cluster, &caller.agent));
    loop {
        let node = match locator.next().await? {
            Host::Here(hosted) => return host(daemon, &hosted, caller.id, request).await,
            Host::There(node) => node,
        };
        match peers::ask(cluster, node, Some(&caller.agent), &path, Some(&request)).await {
            Ok(done) => return done,
            Err(PeerError::NotDelivered) => {}
            Err(PeerError::OutcomeUnknown) if only_reads(daemon, caller, &request) => {}
            Err(_) => return Err(outcome_unknown("The agent's node stopped answering during the call.")),
        }
    }
}

fn only_reads(daemon: &Daemon, caller: &Caller, request: &NodeRequest) -> bool {
    let NodeRequest::Call { tool: name, .. } = request else {
        return matches!(request, NodeRequest::AwaitGate(_));
    };
    daemon.dispatcher.tools(caller).iter().any(|tool| tool.name == name && tool.impact == Impact::ReadOnly)
}

pub async fn host(
    daemon: &Daemon,
    hosted: &HostedAgent,
    thread: ThreadId,
    request: NodeRequest,
) -> Result<NodeResponse, ToolError> {
    let caller = daemon.services.threads.get(thread).ok_or_else(Caller::revocation)?;
    tokio::select! {
        biased;
        () = hosted.left() => Err(outcome_unknown("The agent was moved to another node during the call.")),
        done = perform(daemon, &caller, request) => done,
    }
}

async fn perform(daemon: &Daemon, caller: &Caller, request: NodeRequest) -> Result<NodeResponse, ToolError> {
    let services = &daemon.services;
    match request {
        NodeRequest::Call { tool, arguments, typed, progress_key } => {
            let reply =
                daemon.dispatcher.call(caller, Call { progress_key, ..Call::new(tool, arguments) }).await;
            if typed {
                return Ok(NodeResponse::Typed(Box::new(reply)));
            }
            let (text, error, image) = (reply.to_string(), reply.code(), reply.image);
            return Ok(NodeResponse::Reply {
                text,
                image: image.map(|it| (it.mime.into_owned(), it.base64)),
                error,
            });
        }
        NodeRequest::Progress(key, known) => {
            let news = timeout(CALL_TIMEOUT, progress::news(&services.runs, caller.id, key, known)).await;
            return Ok(NodeResponse::Progress(news.unwrap_or(Ok(News { lines: Vec::new(), known: None }))?));
        }
        NodeRequest::ClaimPrompt(gate) => {
            return Ok(NodeResponse::Gate(services.gates.claim_prompt(caller.id, gate).map(Box::new)));
        }
        NodeRequest::AwaitGate(gate) => services.gates.no_longer_open(gate).await,
        NodeRequest::Decide(gate, decision) => {
            gate::decide(&services.gates, gate, decision, Decider::Client(caller.id)).await?
        }
    }
    Ok(NodeResponse::Gate(None))
}
