//! Lets the model work in an agent's tabs, and turns the calls that it made into steps.

use std::collections::HashSet;

use serde_json::Value;
use tabherd_config::ErrorCode;
use tabherd_protocol::SnapshotNode;
use tabherd_protocol::api::runs::{self, Element, Follow, NewRun, Progress, RunView, Start, Status};

use super::action::{Action, Check, Command};
use super::attempt::Runner;
use super::outcome::{Cause, Failure};
use super::scenario::Step;
use super::target::Target;
use super::verb::Verb;

const MAX_REASON_BYTES: usize = 800;
/// The tools whose calls a replay need not repeat.
const READ_ONLY_TOOLS: [&str; 8] = [
    "browser_snapshot",
    "browser_find",
    "browser_read",
    "browser_screenshot",
    "browser_logs",
    "browser_record",
    "browser_save",
    "finish",
];

impl Runner<'_> {
    /// Has the model work in the agent's tabs, and fails unless it says that it succeeded. Its remarks go to
    /// the step `record`.
    pub async fn delegate(
        &mut self,
        step: &Step,
        brief: String,
        max_steps: Option<usize>,
        record: usize,
        must_prove: bool,
    ) -> Result<Vec<Command>, Failure> {
        let (operator, unattended) = (self.farm.operator().await?, !self.farm.options.wait_for_approvals);
        let has_secrets = !self.secrets.is_empty();
        let session = self.session(step);
        // The model may read the log, which empties it. And what it is shown is not seen here.
        session.read_console().await?;
        session.forget_page();
        session.showed_secret |= has_secrets;
        let max_steps = max_steps.map(|most| most as u32);
        let order = NewRun { goal: brief, max_steps, unattended, ..NewRun::default() };
        let mut run: RunView =
            operator.post("/runs", &Start { thread: session.thread.credential.id, order }).await?;
        let mut actions: Vec<runs::Action> = Vec::new();
        loop {
            let known = Follow { seen: actions.len(), status: None };
            let progress: Progress = operator.post(&format!("/runs/{}/follow", run.id), &known).await?;
            actions.extend(progress.actions);
            run = progress.run;
            if run.status.is_over() {
                break;
            }
        }
        self.attempt.model_tokens += run.tokens;
        if run.status != Status::Done {
            actions.iter().for_each(|action| self.note(record, &format!("the model: {}", action.words)));
            let gate = run.ended_at_gate.then_some(Cause::Refused(ErrorCode::ApprovalPending));
            let message = format!(
                "The model's run ended as {}: {}",
                run.status,
                self.secrets.excerpt(&run.summary, MAX_REASON_BYTES)
            );
            return Err(Failure { message, cause: gate.unwrap_or(Cause::Other) });
        }
        self.note(record, &format!("the model says: {}", run.summary));
        let last = actions.iter().rfind(|action| !READ_ONLY_TOOLS.contains(&&*action.tool));
        if must_prove && let Some(proof) = last.filter(|it| it.tool == "browser_wait" && it.error.is_some()) {
            let fact = format!("The model claimed success, but its proof failed: {}.", proof.words);
            return Err(Failure::new(fact));
        }

        let mut recorder = StepRecorder { tabs: self.session(step).tabs().await?, ..StepRecorder::default() };
        for action in actions.iter().filter(|action| recorder.add(action).is_none()) {
            self.unsaved = Some(format!("no step can repeat \"{}\"", action.words));
        }
        recorder.end();
        Ok(recorder.commands)
    }
}

#[derive(Default)]
struct StepRecorder {
    /// The ids of the tabs that are open at the end.
    tabs: Vec<String>,
    /// The tab that the model last selected, and the one that a replay would be in. `None` is the first.
    selected: Option<usize>,
    entered: Option<usize>,
    commands: Vec<Command>,
}

impl StepRecorder {
    /// Turns a call of the model's into steps. `None` if a replay could not do the same.
    fn add(&mut self, action: &runs::Action) -> Option<()> {
        let (tool, arguments) = (&*action.tool, Value::Object(action.arguments.clone()));
        match action.error {
            _ if READ_ONLY_TOOLS.contains(&tool) => return Some(()),
            Some(ErrorCode::OutcomeUnknown | ErrorCode::ApprovalPending) => return None,
            // Some of its steps may have been taken.
            Some(_) if tool == "browser_batch" => return None,
            Some(_) => return Some(()),
            None => {}
        }
        let place = |key: &str| match arguments[key].as_str().filter(|id| !id.is_empty()) {
            Some(id) => self.tabs.iter().position(|tab| tab == id).map(Some),
            None => Some(self.selected),
        };
        if tool == "browser_tabs" {
            self.selected = place("select")?;
            return Some(());
        }
        self.enter(place("tab")?);
        match arguments["steps"].as_array().filter(|_| tool == "browser_batch") {
            Some(steps) => steps
                .iter()
                .try_for_each(|step| self.add_call(step["action"].as_str()?, step, &action.elements)),
            None => self.add_call(tool.strip_prefix("browser_")?, &arguments, &action.elements),
        }
    }

    fn enter(&mut self, tab: Option<usize>) {
        if std::mem::replace(&mut self.entered, tab) != tab && self.tabs.len() > 1 {
            self.commands.push(Command::Act(Action::plain(Verb::Tab, (tab.unwrap_or(0) + 1).to_string())));
        }
    }

    fn end(&mut self) {
        self.enter(self.selected);
    }

    fn add_call(&mut self, name: &str, arguments: &Value, elements: &[Element]) -> Option<()> {
        // The daemon takes a number for a text and the reverse, so a model may have sent either.
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let text = |key: &str| arguments.get(key).filter(|value| !value.is_null()).map(plain);
        let given = |key: &str| text(key).filter(|text| !text.trim().is_empty());
        let is = |key: &str, value: &str| text(key).is_some_and(|text| text == value);
        let (verb, words): (Verb, Vec<String>) = match name {
            "wait" => {
                let url =
                    given("url").map(|url| format!("{}{url}*", if url.contains("://") { "" } else { "*" }));
                let checks = [
                    given("text").map(Check::Text),
                    given("text_gone").map(Check::NoText),
                    url.map(Check::Url),
                ];
                self.commands.extend(checks.into_iter().flatten().map(Command::Expect));
                return Some(());
            }
            "navigate" => match given("url") {
                Some(url) if url.contains("://") => (Verb::Open, vec![url]),
                _ => (Verb::Go, vec![given("go")?]),
            },
            "click" if is("button", "right") => (Verb::RightClick, Vec::new()),
            "click" if is("button", "middle") || is("count", "3") => return None,
            "click" if is("count", "2") => (Verb::DoubleClick, Vec::new()),
            "click" => (Verb::Click, Vec::new()),
            "hover" => (Verb::Hover, Vec::new()),
            "drag" => (Verb::Drag, Vec::new()),
            "fill" => (Verb::Fill, vec![text("text")?]),
            "select" => match &arguments["values"] {
                Value::Array(values) => (Verb::Select, values.iter().map(plain).collect()),
                value => (Verb::Select, vec![plain(value)]),
            },
            "press" => (Verb::Press, vec![text("key")?]),
            "scroll" => (Verb::Scroll, vec![text("direction")?]),
            "resize" => (Verb::Resize, vec![text("viewport")?]),
            "upload" => (Verb::Upload, vec![text("path")?]),
            "login" => (Verb::Login, vec![text("username").unwrap_or_default()]),
            "dialog" => {
                let answer = if is("accept", "true") { "accept" } else { "dismiss" };
                (Verb::Dialog, [answer.to_owned()].into_iter().chain(given("text")).collect())
            }
            _ => return None,
        };
        let references = ["ref", "to"].into_iter().filter_map(given);
        let targets =
            references.map(|reference| target(reference.trim(), elements, verb)).collect::<Option<_>>()?;
        self.commands.push(Command::Act(Action { verb, targets, words }));
        self.commands.extend(is("submit", "true").then(|| Command::Act(Action::plain(Verb::Press, "Enter"))));
        Some(())
    }
}

fn target(reference: &str, elements: &[Element], verb: Verb) -> Option<Target> {
    let element = elements.iter().find(|element| element.r#ref == reference)?;
    let mut nodes = SnapshotNode::parse_all(element.among.as_ref().unwrap_or(&element.line));
    let mut seen = HashSet::new();
    // An element that changed was shown again.
    nodes.retain(|node| node.reference.clone().is_none_or(|reference| seen.insert(reference)));
    let at = nodes.iter().position(|node| node.reference.as_deref() == Some(reference))?;
    Some(Target::of(&nodes, at, verb))
}
