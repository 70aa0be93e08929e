//! Makes a flow's tool calls as its run's thread, by the path that a model's calls take.

use serde_json::{Value, json};
use tabherd_config::{GateId, Scrubber};
use tabherd_flow::reading::page::Page;
use tabherd_flow::recorder::READ_ONLY_TOOLS;
use tabherd_flow::{Failure, Session};
use tabherd_protocol::Reply;
use tabherd_protocol::api::runs::Action;

use crate::Call;
use crate::caller::Caller;
use crate::run::actor::RunContext;
use crate::run::agent_loop::{object, refusal};
use crate::run::watchdog;

pub type FlowSession<'a> = Session<Calls<'a>>;

pub struct Calls<'a> {
    context: &'a RunContext,
    worker: &'a Caller,
    /// The number of the step that is being taken.
    pub step: u32,
    /// A fill or a login is to press Enter too.
    pub submits: bool,
}

impl<'a> Calls<'a> {
    pub fn session(context: &'a RunContext, worker: &'a Caller) -> FlowSession<'a> {
        Session::new(Self { context, worker, step: 0, submits: false }, Scrubber::default())
    }

    async fn send(&self, tool: &str, arguments: Value) -> Reply {
        watchdog::unpaused(self.context).await;
        let reply = self.context.infra.calls.call(self.worker, Call::new(tool, object(arguments))).await;
        if reply.error.is_some() {
            // An error while the daemon stops is not the flow's.
            watchdog::unpaused(self.context).await;
        }
        reply
    }

    /// The reply to the call or the request that a gate holds.
    async fn answer(&self, gate: GateId) -> Reply {
        loop {
            self.context.runs.gates.no_longer_open(gate).await;
            let reply = self.send("approval_wait", json!({"approval": gate})).await;
            if reply.pending() != Some(gate) {
                return reply;
            }
        }
    }

    async fn through_gates(&self, mut reply: Reply) -> Reply {
        while let Some(gate) = reply.pending() {
            reply = self.answer(gate).await;
        }
        reply
    }

    /// Waits for a gate that the page has opened since the last reply, which the next action or the run's end
    /// would withdraw. Says whether there was one.
    pub async fn late_request(&self) -> Result<bool, Failure> {
        let open = self.context.runs.gates.list().into_iter().find(|gate| gate.thread == self.worker.id);
        let Some(gate) = open else { return Ok(false) };
        let reply = self.through_gates(self.answer(gate.id).await).await;
        self.record(
            Action { words: "Send a request that the page made later".to_owned(), ..Action::default() },
            &reply,
        );
        reply.error.map_or(Ok(true), |error| Err(error.into()))
    }

    fn record(&self, action: Action, reply: &Reply) {
        let mut action = Action { step: self.step, error: reply.code(), refusal: refusal(reply), ..action };
        action.redact(&self.context.run.secrets);
        self.context.change(|progress| progress.actions.push(action));
    }
}

impl tabherd_flow::Caller for Calls<'_> {
    async fn call(&mut self, tool: &str, mut arguments: Value) -> Result<Reply, Failure> {
        if self.submits && ["browser_fill", "browser_login"].contains(&tool) {
            arguments["submit"] = true.into();
        }
        let infra = &self.context.infra;
        let is_an_action = !READ_ONLY_TOOLS.contains(&tool) && tool != "browser_tabs";
        if is_an_action {
            self.late_request().await?;
        }
        let before = infra.activity.latest(self.worker.id);
        let reply = self.through_gates(self.send(tool, arguments.clone()).await).await;
        if self.context.run.view_with(|run| reply.url().is_some_and(|url| run.url.as_deref() != Some(url))) {
            self.context.change(|progress| self.context.note_place(&mut progress.run, &reply));
        }
        let is_retried = reply.error.clone().is_some_and(|error| Failure::from(error).is_retryable());
        if is_an_action && !is_retried {
            let entry = infra.activity.latest(self.worker.id).filter(|entry| Some(entry) != before.as_ref());
            let words = entry.map_or_else(|| format!("Call {tool}"), |entry| entry.words);
            let arguments = object(infra.scrubber.scrub_json(arguments));
            self.record(Action { words, tool: tool.to_owned(), arguments, ..Action::default() }, &reply);
        }
        Ok(reply)
    }
}

/// All of the open page. Its test ids cost a call of their own.
pub async fn page(session: &mut FlowSession<'_>, with_test_ids: bool) -> Result<Page, Failure> {
    let mut nodes = session.nodes().await?;
    let here = session.location().await?.clone();
    if with_test_ids && let Ok(outline) = session.outline().await {
        nodes.extend(tabherd_flow::reading::page::with_test_ids(&outline));
    }
    let build = move || Page::new(nodes, here.url().unwrap_or_default(), here.title().unwrap_or_default());
    Ok(tabherd_providers::blocking(build).await)
}
