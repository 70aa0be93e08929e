//! Makes the moves that the machine chooses: asks the model, calls tools, and keeps the journal.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tabherd_config::text::cut;
use tabherd_config::{ErrorCode, Origin, Scrubber, ToolError};
use tabherd_protocol::Reply;
use tabherd_protocol::api::runs::{Action, DEFAULT_STEPS, RunView, Status};
use tabherd_providers::models::{Model, Prompt, ToolCall, ToolSpec};

use super::actor::{MAX_SUMMARY_BYTES, RunContext};
use super::journal::Journal;
use super::machine::{Ending, Event, FINISH, Machine, Move, finish_schema};
use super::transcript::Transcript;
use super::watchdog;
use crate::caller::Caller;
use crate::{Call, Toolset};

const ROLE: &str = "\
You carry out one task for another agent, which cannot answer questions. Work with the tools, then call finish with \
the result; its summary is all that the other agent reads. Each of your turns is one step and steps are few, so make \
several calls in a turn when none needs an earlier one's result. Old page views are dropped as you go: state in \
your own words whatever you will need later. Do only what the task asks. If a person refuses something, do not \
look for a way round: finish, and say so.";
const MAX_SITES: usize = 30;

pub(super) struct AgentLoop<'a> {
    context: &'a RunContext,
    worker: &'a Caller,
    pub machine: Machine,
    journal: Journal,
}

impl<'a> AgentLoop<'a> {
    /// Brings the run to where its journal ends.
    pub async fn replay(context: &'a RunContext, worker: &'a Caller) -> Result<Self, ToolError> {
        let (terms, order) = (&context.run.terms, &context.run.terms.order);
        let call = |tool: &str, arguments| ToolCall { id: String::new(), tool: tool.to_owned(), arguments };
        let opening = match &order.url {
            Some(url) => Some(call("browser_navigate", json!({ "url": url }))),
            None => terms.starts_on_a_page.then(|| call("browser_snapshot", json!({}))),
        };
        let transcript = Transcript::new(order.goal.clone(), opening, terms.context_bytes);
        let mut machine = Machine::new(transcript, order.max_steps.unwrap_or(DEFAULT_STEPS));
        let (mut journal, mut actions) = (Journal::new(context.run.id), Vec::new());
        for entry in journal.read(&context.infra.sealed).await? {
            for event in entry.events {
                if let Event::Replied { text, .. } = &event {
                    context.change(|progress| note_place(&mut progress.run, &Reply::parse(text)));
                }
                machine.apply(event);
            }
            actions.extend(entry.actions);
            *context.run.used.lock() = entry.used;
        }
        context.change(|progress| {
            progress.actions = actions;
            count(&mut progress.run, &machine);
        });
        Ok(Self { context, worker, machine, journal })
    }

    /// Gives the new limit on steps.
    pub async fn extend(&mut self, words: String, steps: u32) -> Result<u32, ToolError> {
        self.apply(Event::Continued { words, steps });
        self.flush().await.map(|()| self.machine.max_steps)
    }

    pub async fn flush(&mut self) -> Result<(), ToolError> {
        let used = *self.context.run.used.lock();
        self.journal.flush(&self.context.infra.sealed, used).await
    }

    /// Makes moves until the run ends.
    pub async fn drive(&mut self) -> Result<Ending, ToolError> {
        let runs = &self.context.runs;
        self.wait_while_paused().await?;
        let (settings, name) =
            (runs.infra.settings.values(), self.context.run.view_with(|run| run.model.clone()));
        let model = runs.infra.models.model(&name, settings.model(Some(&name))?.1)?;
        // Fixed from here on, since a change would void the provider's cache.
        let toolset = self.toolset(&model);
        loop {
            self.wait_while_paused().await?;
            let next = self.machine.next();
            let late = if matches!(next, Move::Await(_)) { None } else { self.late_request().await? };
            if let Some(news) = &late {
                self.apply(Event::Told(news.clone()));
            }
            match next {
                Move::End(ending) => {
                    let summary = format!("{}\n{}", ending.summary, late.unwrap_or_default());
                    return Ok(Ending { summary, ..ending });
                }
                Move::Ask => {
                    let (root, limits) = (self.context.run.terms.root, runs.infra.settings.values().runs);
                    if let Some(fact) = runs.exhausted(root, &limits) {
                        return Ok(Ending::new(Status::StepLimit, self.machine.with_findings(&fact)));
                    }
                    self.ask(&model, &toolset).await?;
                }
                Move::Call(ToolCall { tool, arguments, .. }) => {
                    let stay = runs.infra.node.delay_move(&self.worker.agent).await;
                    // What only reads can be done again, and need not wait for the disk.
                    if !toolset.read_only.contains(&tool.as_str()) {
                        self.apply(Event::Begun);
                        self.flush().await?;
                    }
                    self.call(tool, arguments).await?;
                    if stay.is_some() {
                        self.flush().await?;
                    }
                }
                Move::Await(gate) => {
                    self.flush().await?;
                    self.call("approval_wait".to_owned(), json!({ "approval": gate })).await?;
                }
                Move::Decline(code, why) => self.answer(code.because(why).into(), None),
            }
        }
    }

    fn toolset(&self, model: &Model) -> Toolset {
        let mut toolset = self.context.infra.calls.toolset(self.worker);
        toolset.tools.retain(|tool| match tool.name {
            "browser_screenshot" | "browser_action" => model.takes_images(),
            "browser_record" => !self.context.run.terms.order.record,
            _ => true,
        });
        let description = "End the task and report. Call it also when the task cannot be done.";
        toolset.tools.push(ToolSpec { name: FINISH, description, schema: Arc::new(finish_schema()) });
        toolset.instructions = format!("{ROLE}\n\n{}", toolset.instructions);
        toolset
    }

    /// Waits while the settings are broken or the daemon stops, since refused calls would use up steps.
    async fn wait_while_paused(&mut self) -> Result<(), ToolError> {
        let runs = &self.context.runs;
        if runs.infra.settings.in_force().broken.is_some() {
            self.flush().await?;
            drop(runs.infra.settings.subscribe().wait_for(|settings| settings.broken.is_none()).await);
        }
        if runs.paused.is_cancelled() {
            self.flush().await?;
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    /// Waits for a gate that a page has opened after the last reply. The next action would withdraw it,
    /// and so would the run's end, with the model believing that its click had gone through.
    async fn late_request(&mut self) -> Result<Option<String>, ToolError> {
        let (runs, worker) = (&self.context.runs, self.worker);
        let Some(gate) = runs.gates.list().into_iter().find(|gate| gate.thread == worker.id) else {
            return Ok(None);
        };
        self.flush().await?;
        runs.gates.no_longer_open(gate.id).await;
        let wait = Call::new("approval_wait", object(json!({ "approval": gate.id })));
        let reply = runs.infra.calls.call(worker, wait).await;
        let fate = reply.error.map_or("it was sent".to_owned(), |error| error.to_string());
        Ok(Some(format!("After the last action, a request of the page waited for a person: {fate}")))
    }

    async fn ask(&mut self, model: &Model, toolset: &Toolset) -> Result<(), ToolError> {
        let (context, transcript) = (self.context, &self.machine.transcript);
        let (opening, used) = (transcript.opening(), *context.run.used.lock());
        let prompt = Prompt {
            system: &toolset.instructions,
            tools: &toolset.tools,
            messages: transcript.messages(&opening),
        };
        // The journal is written while the model answers.
        let (turn, stored) =
            tokio::join!(model.ask(&prompt), self.journal.flush(&context.infra.sealed, used));
        stored?;
        let turn = turn.map_err(|fact| ErrorCode::Unsupported.because(self.machine.with_findings(&fact)))?;
        let remark = cut(&context.infra.scrubber.scrub(&turn.text), MAX_SUMMARY_BYTES).to_owned();
        self.apply(Event::Answered(turn));
        context.change(|progress| {
            count(&mut progress.run, &self.machine);
            if !remark.is_empty() {
                progress.run.summary = remark;
            }
        });
        Ok(())
    }

    async fn call(&mut self, tool: String, arguments: Value) -> Result<(), ToolError> {
        let runs = &self.context.runs;
        let before = runs.infra.activity.latest(self.worker.id);
        let reply = runs.infra.calls.call(self.worker, Call::new(tool, object(arguments))).await;
        match (reply.code(), reply.pending()) {
            (_, Some(gate)) => {
                if self.machine.next() != Move::Await(gate) {
                    self.apply(Event::Held(gate));
                }
            }
            // An error while the daemon stops is not shown to the model. The next start replays the journal.
            (Some(_), _) if runs.paused.is_cancelled() => self.wait_while_paused().await?,
            _ => {
                let entry = runs.infra.activity.latest(self.worker.id);
                // A call that was refused at its gate has only the activity entry from when it was held.
                let is_its_own = entry != before || matches!(self.machine.next(), Move::Await(_));
                let is_taken = reply.code() == Some(ErrorCode::HumanControl);
                self.answer(reply, entry.filter(|_| is_its_own).map(|entry| entry.words));
                if is_taken {
                    self.flush().await?;
                    if watchdog::tabs_returned(self.context, self.worker).await {
                        self.apply(Event::Told(
                            "The person has given the tab back. Look, then go on.".to_owned(),
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    fn answer(&mut self, reply: Reply, words: Option<String>) {
        let (scrubber, transcript) = (&self.context.infra.scrubber, &self.machine.transcript);
        let is_first_look = self.machine.steps == 0 && self.context.run.terms.order.url.is_none();
        let action = transcript.last().unanswered().filter(|_| !is_first_look).map(|call| {
            let tool = scrubber.excerpt(&call.tool, 60);
            Action {
                step: self.machine.steps,
                words: words.unwrap_or_else(|| format!("Call {tool}")),
                error: reply.code(),
                elements: transcript.elements(&call.arguments),
                arguments: object(scrubbed(call.arguments.clone(), scrubber)),
                tool,
            }
        });
        self.journal.unwritten.actions.extend(action.clone());
        self.context.change(|progress| {
            note_place(&mut progress.run, &reply);
            progress.actions.extend(action);
        });
        self.apply(reply.into());
    }

    fn apply(&mut self, event: Event) {
        self.journal.unwritten.events.push(event.clone());
        self.machine.apply(event);
    }
}

fn count(run: &mut RunView, machine: &Machine) {
    (run.steps, run.max_steps, run.tokens) = (machine.steps, machine.max_steps, machine.tokens);
}

pub(super) fn note_place(run: &mut RunView, reply: &Reply) {
    let Some(url) = reply.url() else { return };
    run.url = Some(url.to_owned());
    note_site(run, Origin::of_address(url));
}

pub(super) fn note_site(run: &mut RunView, site: Option<Origin>) {
    run.sites.extend(site.filter(|site| !run.sites.contains(site) && run.sites.len() < MAX_SITES));
}

fn object(arguments: Value) -> Map<String, Value> {
    if let Value::Object(arguments) = arguments { arguments } else { Map::new() }
}

pub(super) fn scrubbed(value: Value, scrubber: &Scrubber) -> Value {
    match value {
        Value::String(text) => scrubber.scrub(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| scrubbed(item, scrubber)).collect(),
        Value::Object(fields) => {
            Value::Object(fields.into_iter().map(|(name, item)| (name, scrubbed(item, scrubber))).collect())
        }
        other => other,
    }
}
