//! Makes the moves that the machine chooses: asks the model, calls tools, and keeps the journal.

use serde_json::{Map, Value, json};
use tabherd_config::text::{cut, excerpt};
use tabherd_config::{ErrorCode, Origin, ToolError, invalid};
use tabherd_flow::lesson::Exchange;
use tabherd_protocol::api::runs::{Action, DEFAULT_STEPS, Element, NewRun, RunView, Status};
use tabherd_protocol::{Note, Reply};
use tabherd_providers::models::{Model, Prompt, ToolCall, ToolSpec};

use super::actor::RunContext;
use super::journal::Journal;
use super::machine::{Ending, Event, Machine, Move};
use super::message;
use super::own_tools::{self, FINISH};
use super::registry::MAX_LISTED_SUMMARY_BYTES;
use super::transcript::Transcript;
use super::{brief, flow, schema, watchdog};
use crate::caller::Caller;
use crate::{Call, Toolset};

const MAX_SITES: usize = 30;

pub(super) struct AgentLoop<'a> {
    context: &'a RunContext,
    worker: &'a Caller,
    order: &'a NewRun,
    pub machine: Machine,
    journal: Journal,
    /// Its calls and their replies, while they are wanted for a flow.
    pub exchanges: Option<Vec<Exchange>>,
    aside: Option<Aside>,
}

/// Says why a call may not be made, given the elements that it names.
pub(super) type Veto = Box<dyn Fn(&ToolCall, &[Element]) -> Option<&'static str>>;

/// What sets a short conversation within a replay apart from a run's own.
struct Aside {
    veto: Veto,
    /// The run's steps before it.
    earlier_steps: u32,
}

impl<'a> AgentLoop<'a> {
    /// Brings the run to where its journal ends.
    pub async fn replay(context: &'a RunContext, worker: &'a Caller) -> Result<Self, ToolError> {
        let (terms, order) = (&context.run.terms, &context.run.terms.order);
        let call = |tool: &str, arguments| ToolCall { id: String::new(), tool: tool.to_owned(), arguments };
        let opening = match brief::url(terms.first_order()) {
            Some(url) => Some(call("browser_navigate", json!({ "url": url }))),
            None => terms.starts_on_a_page.then(|| call("browser_snapshot", json!({}))),
        };
        let transcript = Transcript::new(brief::task(terms.first_order()), opening, terms.context_bytes);
        let mut machine = Machine::new(transcript, order.max_steps.unwrap_or(DEFAULT_STEPS));
        let (mut journal, mut actions) = (Journal::new(context.run.id), Vec::new());
        for entry in journal.read(&context.infra.sealed).await? {
            for event in entry.events {
                if let Event::Replied { text, .. } = &event {
                    context.change(|progress| context.note_place(&mut progress.run, &Reply::parse(text)));
                }
                machine.apply(event);
            }
            actions.extend(entry.actions);
            *context.run.used.lock() = entry.used;
        }
        context.change(|progress| {
            progress.run.messages = message::told_in(&actions);
            progress.actions = actions;
            count(&mut progress.run, &machine, context);
        });
        Ok(Self { context, worker, order, machine, journal, exchanges: None, aside: None })
    }

    /// A conversation about the open page, for a replay. It has no journal: a restart does not take it up.
    pub fn aside(context: &'a RunContext, worker: &'a Caller, order: &'a NewRun, veto: Veto) -> Self {
        let look = ToolCall { id: String::new(), tool: "browser_snapshot".to_owned(), arguments: json!({}) };
        let transcript = Transcript::new(order.goal.clone(), Some(look), context.run.terms.context_bytes);
        let mut machine = Machine::new(transcript, order.max_steps.unwrap_or(DEFAULT_STEPS));
        (machine.tokens, machine.usage) = context.run.view_with(|run| (run.tokens, run.usage));
        let aside = Some(Aside { veto, earlier_steps: context.run.view_with(|run| run.steps) });
        Self {
            context,
            worker,
            order,
            machine,
            journal: Journal::default(),
            exchanges: Some(Vec::new()),
            aside,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.machine.steps > 0 || !self.machine.transcript.last().results.is_empty()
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
                    let Some(ending) = self.checked(ending).await else { continue };
                    let summary = format!("{}\n{}", ending.summary, late.unwrap_or_default());
                    return Ok(Ending { summary, ..ending });
                }
                Move::Ask => {
                    let root = self.context.run.terms.root;
                    if let Some(fact) = runs.exhausted(root, &runs.infra.settings.values().runs) {
                        return Ok(Ending::new(Status::StepLimit, self.machine.with_findings(&fact)));
                    }
                    self.ask(&model, &toolset).await?;
                }
                Move::Call(call) if let Some(why) = self.veto(&call) => {
                    self.answer(invalid(why).into(), None, None);
                }
                Move::Call(ToolCall { tool, arguments, .. }) => {
                    let stay = runs.infra.node.delay_move(&self.worker.agent).await;
                    // What only reads can be done again, and need not wait for the disk.
                    if !toolset.read_only.contains(&tool.as_str()) {
                        if self.aside.is_some() {
                            flow::record_acting(self.context).await?;
                        }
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
                    // Waiting in a call would write to the audit log every 45 s, perhaps for days.
                    runs.gates.no_longer_open(gate).await;
                    self.call("approval_wait".to_owned(), json!({ "approval": gate })).await?;
                }
                Move::Acknowledge => self.apply(Reply::text("Noted.").into()),
                Move::Decline(code, why) => self.answer(code.because(why).into(), None, None),
            }
        }
    }

    fn veto(&self, call: &ToolCall) -> Option<&'static str> {
        (self.aside.as_ref()?.veto)(call, &self.machine.transcript.elements(&call.arguments))
    }

    /// `None` if the result does not fit its schema, which the model is then told.
    async fn checked(&mut self, mut ending: Ending) -> Option<Ending> {
        let schema = self.order.schema.as_ref().filter(|_| ending.status == Status::Done);
        let Some(schema) = schema else { return Some(ending) };
        match schema::fit(schema, ending.result.take().unwrap_or_default()).await {
            Ok(result) => Some(Ending { result: Some(result), ..ending }),
            Err(misfit) => {
                let advice =
                    "Call finish again with `result` mended, or without success if the facts are lacking.";
                let words = self.context.infra.scrubber.excerpt(&misfit, 200);
                self.answer(invalid(format!("{misfit} {advice}")).into(), Some(words), None);
                None
            }
        }
    }

    fn toolset(&self, model: &Model) -> Toolset {
        let mut toolset = self.context.infra.calls.toolset(self.worker);
        toolset.tools.retain(|tool| match tool.name {
            // A picture cannot be redacted.
            "browser_screenshot" | "browser_action" => {
                model.takes_images() && self.context.run.withheld.is_empty()
            }
            message::ASK => !self.context.runs.any_order_above(self.worker.id, |order| order.unattended),
            "browser_record" => !self.context.run.terms.order.record,
            _ => true,
        });
        let (order, settings) = (self.order, self.context.infra.settings.values());
        toolset.tools.extend([own_tools::note(), own_tools::finish(order, self.exchanges.is_some())]);
        toolset.instructions = brief::system(order, &toolset.instructions, &settings.runs.instructions);
        toolset
    }

    /// Waits while the settings are broken or the daemon stops, since refused calls would use up steps.
    async fn wait_while_paused(&mut self) -> Result<(), ToolError> {
        let runs = &self.context.runs;
        if runs.infra.settings.in_force().broken.is_some() || runs.paused.is_cancelled() {
            self.flush().await?;
            watchdog::unpaused(self.context).await;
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
        if let Some(refusal) = refusal(&reply) {
            let (step, words) = (self.machine.steps, "Send a request that the page made later".to_owned());
            self.record(Action {
                step,
                words,
                error: reply.code(),
                refusal: Some(refusal),
                ..Action::default()
            });
        }
        let fate = reply.error.map_or("it was sent".to_owned(), |error| error.to_string());
        Ok(Some(format!("After the last action, a request of the page waited for a person: {fate}")))
    }

    async fn ask(&mut self, model: &Model, toolset: &Toolset) -> Result<(), ToolError> {
        let (context, transcript) = (self.context, &self.machine.transcript);
        let (opening, used) = (transcript.opening(), *context.run.used.lock());
        let is_offered = |tool: &&ToolSpec| tool.name == FINISH || !self.machine.is_to_finish();
        let tools: Vec<_> = toolset.tools.iter().filter(is_offered).cloned().collect();
        let (messages, withheld) = (transcript.messages(&opening), &context.run.withheld);
        let prompt = Prompt { system: &toolset.instructions, tools: &tools, messages, withheld };
        // The journal is written while the model answers.
        let (turn, stored) =
            tokio::join!(model.ask(&prompt), self.journal.flush(&context.infra.sealed, used));
        stored?;
        let turn = turn.map_err(|fact| ErrorCode::Unsupported.because(self.machine.with_findings(&fact)))?;
        let remark = cut(&context.scrub(&turn.text), MAX_LISTED_SUMMARY_BYTES).to_owned();
        context.infra.metrics.count_usage(turn.usage);
        self.apply(Event::Answered(turn));
        context.change(|progress| {
            let max_steps = progress.run.max_steps;
            count(&mut progress.run, &self.machine, context);
            if let Some(aside) = &self.aside {
                (progress.run.steps, progress.run.max_steps) =
                    (aside.earlier_steps + self.machine.steps, max_steps);
            }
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
                let refusal = refusal(&reply);
                self.answer(reply, entry.filter(|_| is_its_own).map(|entry| entry.words), refusal);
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

    fn answer(&mut self, reply: Reply, words: Option<String>, refusal: Option<String>) {
        let (scrubber, transcript) = (&self.context.infra.scrubber, &self.machine.transcript);
        let is_first_look = self.machine.steps == 0 && self.order.url.is_none();
        let action = transcript.last().unanswered().filter(|_| !is_first_look).map(|call| {
            let tool = scrubber.excerpt(&call.tool, 60);
            Action {
                step: self.machine.steps,
                words: words.unwrap_or_else(|| format!("Call {tool}")),
                error: reply.code(),
                refusal,
                elements: transcript.elements(&call.arguments),
                arguments: object(scrubber.scrub_json(call.arguments.clone())),
                tool,
            }
        });
        self.context.change(|progress| self.context.note_place(&mut progress.run, &reply));
        if let (Some(exchanges), Some(action)) = (&mut self.exchanges, &action) {
            exchanges
                .push(Exchange { action: action.clone(), reply: Reply { image: None, ..reply.clone() } });
        }
        action.into_iter().for_each(|action| self.record(action));
        self.apply(reply.into());
    }

    fn record(&mut self, mut action: Action) {
        action.redact(&self.context.run.secrets);
        // Its elements stay as they are, for the owner to find again.
        self.context.run.withheld.scrub_in_place(&mut action.words);
        self.journal.unwritten.actions.push(action.clone());
        self.context.change(|progress| progress.actions.push(action));
    }

    fn apply(&mut self, event: Event) {
        self.journal.unwritten.events.push(event.clone());
        self.machine.apply(event);
    }
}

fn count(run: &mut RunView, machine: &Machine, context: &RunContext) {
    (run.steps, run.max_steps, run.tokens) = (machine.steps, machine.max_steps, machine.tokens);
    run.usage = machine.usage;
    run.notes = machine.transcript.notes().map(|note| context.scrub(note)).collect();
}

pub(super) fn is_refusal(code: ErrorCode) -> bool {
    matches!(code, ErrorCode::NotAllowed | ErrorCode::SiteBlocked | ErrorCode::Denied | ErrorCode::NeedsHuman)
}

/// Why a grant, a rule or a person refused the call, with what that person wrote.
pub(super) fn refusal(reply: &Reply) -> Option<String> {
    let error = reply.error.as_ref().filter(|error| is_refusal(error.code))?;
    let notes = reply.notes().filter(|note| matches!(note, Note::FromPerson(_)));
    Some(excerpt(&notes.fold(error.fact().to_owned(), |all, note| format!("{all} ({note})")), 600))
}

pub(super) fn note_site(run: &mut RunView, site: Option<Origin>) {
    run.sites.extend(site.filter(|site| !run.sites.contains(site) && run.sites.len() < MAX_SITES));
}

pub(super) fn object(arguments: Value) -> Map<String, Value> {
    if let Value::Object(arguments) = arguments { arguments } else { Map::new() }
}
