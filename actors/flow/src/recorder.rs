//! Turns the tool calls that a model made into steps.

use std::collections::HashSet;

use serde_json::Value;
use tabherd_config::ErrorCode;
use tabherd_config::wildcard::escaped;
use tabherd_protocol::SnapshotNode;
use tabherd_protocol::api::runs::{self, Element};

use super::action::{Action, Check, Command};
use super::file::steps::EMULATION_KEYS;
use super::target::Target;
use super::verb::Verb;

/// The tools whose calls a replay need not repeat.
pub const READ_ONLY_TOOLS: [&str; 9] = [
    "browser_inspect",
    "browser_snapshot",
    "browser_find",
    "browser_read",
    "browser_screenshot",
    "browser_logs",
    "browser_record",
    "browser_save",
    "finish",
];

#[derive(Default)]
pub struct StepRecorder {
    /// The ids of the tabs that are open at the end.
    tabs: Vec<String>,
    /// The tab that the model last selected, and the one that a replay would be in. `None` is the first.
    selected: Option<usize>,
    entered: Option<usize>,
    commands: Vec<Command>,
}

impl StepRecorder {
    pub fn new(tabs: Vec<String>) -> Self {
        Self { tabs, ..Self::default() }
    }

    /// Turns a call of the model's into steps. `None` if a replay could not do the same.
    pub fn add(&mut self, action: &runs::Action) -> Option<()> {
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

    /// The steps since this was last called.
    pub fn take(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }

    pub fn end(mut self) -> Vec<Command> {
        self.enter(self.selected);
        self.commands
    }

    fn add_call(&mut self, name: &str, arguments: &Value, elements: &[Element]) -> Option<()> {
        // The daemon takes a number for a text and the reverse, so a model may have sent either.
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let text = |key: &str| arguments.get(key).filter(|value| !value.is_null()).map(plain);
        let given = |key: &str| text(key).filter(|text| !text.trim().is_empty());
        let is = |key: &str, value: &str| text(key).is_some_and(|text| text == value);
        let has = |key: &&str| given(key).is_some_and(|value| value != "[]");
        if ["at", "to_at", "modifiers", "replace"].iter().any(has) {
            return None;
        }
        let (verb, words): (Verb, Vec<String>) = match name {
            "wait" => {
                let url = given("url").map(|url| {
                    format!("{}{}*", if url.contains("://") { "" } else { "*" }, url.trim_matches('*'))
                });
                let checks = [
                    given("text").map(|text| Check::Text(escaped(&text), None)),
                    given("text_gone").map(|text| Check::NoText(escaped(&text), None)),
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
            "upload" => {
                let several = arguments["paths"].as_array().into_iter().flatten().map(plain);
                (Verb::Upload, given("path").into_iter().chain(several).collect())
            }
            "emulate" => {
                let parts = EMULATION_KEYS.iter().filter_map(|&key| Some((key.to_owned(), given(key)?)));
                self.commands
                    .push(Command::Emulate(Some(parts.collect::<Vec<_>>()).filter(|it| !it.is_empty())?));
                return Some(());
            }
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
