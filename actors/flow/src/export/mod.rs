//! Turns the steps that a thread took into a test: a farm scenario, or a file for Playwright Test.

mod playwright;
mod scenario;
mod secrets;

use serde::{Deserialize, Serialize};
use tabherd_config::wildcard::{self, escaped};
use tabherd_config::{Scrubber, TabId, Viewport};
use tabherd_protocol::api::exports::Export;
use tabherd_protocol::api::runs;
use tabherd_protocol::locator::{By, Locator, Part};
use url::{Position, Url};

use self::secrets::Secrets;
use crate::action::{Action, Check, Command};
use crate::recorder::StepRecorder;
use crate::target::{Scope, Target};
use crate::verb::Verb;

/// One step that a tab has taken.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TakenStep {
    /// The call that takes just this step.
    pub call: runs::Action,
    /// One for each of the call's elements, if they are known.
    pub locators: Vec<Locator>,
    /// Its element is a field for a password or a one-time code, or it answers a prompt for one.
    pub is_secret: bool,
    /// Its element is a list that the browser draws.
    pub is_native_list: bool,
    /// The tab has another document since.
    pub loads_page: bool,
    pub tab: Option<TabId>,
    pub viewport: Option<Viewport>,
    /// The tab's address before the step, and the last that it had before its next step.
    pub before: String,
    pub after: String,
}

impl TakenStep {
    pub fn redact(&mut self, secrets: &Scrubber) {
        self.call.redact(secrets);
        let parts = self.locators.iter_mut().flat_map(|it| &mut it.parts).map(|part| &mut part.text);
        parts.chain([&mut self.before, &mut self.after]).for_each(|text| secrets.scrub_in_place(text));
    }
}

impl From<runs::Action> for TakenStep {
    /// All that a run's own record says of a step.
    fn from(mut call: runs::Action) -> Self {
        let tab = call.arguments.remove("tab").and_then(|tab| tab.as_str()?.parse().ok());
        Self { call, tab, ..Self::default() }
    }
}

/// A test that is not yet written in either form. Its texts may use the variables of its secrets.
struct Test {
    name: String,
    /// The site that its relative addresses are on.
    origin: String,
    viewport: Viewport,
    variables: Vec<String>,
    lines: Vec<Line>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every line is a command")]
enum Line {
    Command {
        command: Command,
        locators: Vec<Locator>,
        is_native_list: bool,
        loads_page: bool,
    },
    /// A sentence on what is not repeated.
    LeftOut(String),
}

/// Writes the test in both forms. `is_cut` says that earlier steps are no longer known. `None` if no step opens a
/// page, or is known to be on one.
pub fn export(name: &str, steps: &[TakenStep], is_cut: bool) -> Option<Export> {
    let first = steps.iter().find_map(|step| web_address(opened_by(step).unwrap_or(&step.before)))?;
    let mut writer = Writer {
        secrets: Secrets::typed_in(steps),
        origin: first.origin().ascii_serialization(),
        tabs: Vec::new(),
        current: None,
        lines: Vec::from_iter(
            is_cut.then(|| Line::LeftOut("The earliest steps, which are no longer kept".to_owned())),
        ),
    };
    for (at, step) in steps.iter().enumerate() {
        writer.add(step, steps.get(at + 1));
    }
    let Writer { mut secrets, origin, lines, .. } = writer;
    let viewport = steps.iter().find_map(|step| step.viewport).unwrap_or(Viewport::LARGE);
    let test = Test {
        name: secrets.masked(name),
        origin,
        viewport,
        variables: std::mem::take(&mut secrets.names),
        lines,
    };
    let left_out = test
        .lines
        .iter()
        .filter_map(|line| if let Line::LeftOut(what) = line { Some(what.clone()) } else { None });
    Some(Export {
        farm: scenario::write(&test),
        playwright: playwright::write(&test),
        variables: test.variables.iter().map(|name| secrets::environment_name(name)).collect(),
        left_out: left_out.collect(),
    })
}

fn opened_by(step: &TakenStep) -> Option<&str> {
    let opens = ["browser_navigate", "browser_open"].contains(&&*step.call.tool) && step.call.error.is_none();
    step.call.arguments.get("url").filter(|_| opens)?.as_str()
}

fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

struct Writer {
    secrets: Secrets,
    origin: String,
    /// Each tab, and its number in the test. Those that the agent opened share the first, and a popup has its own.
    tabs: Vec<(Option<TabId>, usize)>,
    current: Option<(Option<TabId>, usize)>,
    lines: Vec<Line>,
}

impl Writer {
    fn add(&mut self, step: &TakenStep, next: Option<&TakenStep>) {
        let mut recorder = StepRecorder::new(Vec::new());
        let is_repeatable = recorder.add(&step.call).is_some();
        let commands = recorder.end();
        if !is_repeatable && opened_by(step).is_none() {
            return self.lines.push(Line::LeftOut(self.secrets.masked(&step.call.words)));
        }
        if commands.is_empty() && opened_by(step).is_none() {
            return;
        }
        self.enter(step);
        if let Some(url) = opened_by(step) {
            return self.open(url);
        }
        for command in commands {
            self.command(command, step);
        }
        if let Some(Line::Command { command: Command::Act(_), loads_page, .. }) = self.lines.last_mut() {
            *loads_page = step.loads_page;
        }
        // A page that has a dialog open answers no check.
        let is_asked = next.is_some_and(|next| next.call.tool == "browser_dialog");
        let (before, after) = (address_pattern(&step.before), address_pattern(&step.after));
        if let Some(pattern) = after.filter(|after| Some(after) != before.as_ref() && !is_asked) {
            self.command(Command::Expect(Check::Url(pattern)), &TakenStep::default());
        }
    }

    /// Brings the test to the step's tab, and to its page if the test has not been there.
    fn enter(&mut self, step: &TakenStep) {
        let known = self.tabs.iter().find(|(tab, _)| *tab == step.tab).copied();
        let is_popup = !self.tabs.is_empty() && opened_by(step).is_none() && !step.before.is_empty();
        let highest = self.tabs.iter().map(|&(_, number)| number).max().unwrap_or(1);
        let (tab, number) = known.unwrap_or((step.tab, if is_popup { highest + 1 } else { 1 }));
        if self.current.is_some_and(|(_, current)| current != number) {
            self.command(Command::Act(Action::plain(Verb::Tab, number.to_string())), &TakenStep::default());
        }
        let shown = self.tabs.iter().rfind(|&&(_, other)| other == number).map(|&(shown, _)| shown);
        if number == 1
            && shown != Some(tab)
            && opened_by(step).is_none()
            && web_address(&step.before).is_some()
        {
            self.open(&step.before);
        }
        self.tabs.retain(|&(other, _)| other != tab);
        self.tabs.push((tab, number));
        self.current = Some((tab, number));
    }

    fn open(&mut self, address: &str) {
        let whole = self.secrets.address(address);
        let path =
            whole.strip_prefix(&self.origin).filter(|path| path.starts_with('/') && !path.starts_with("//"));
        let command = Command::Act(Action::plain(Verb::Open, path.unwrap_or(&whole)));
        self.lines.push(Line::Command {
            command,
            locators: Vec::new(),
            is_native_list: false,
            loads_page: false,
        });
    }

    fn command(&mut self, command: Command, step: &TakenStep) {
        let mut locators = step.locators.clone();
        locators
            .iter_mut()
            .flat_map(|it| &mut it.parts)
            .for_each(|part| part.text = self.secrets.template(&part.text));
        let command = match command {
            Command::Act(Action { verb, mut targets, words }) => {
                let words = match &words[..] {
                    [typed] if verb == Verb::Fill && secrets::is_typed_secret(step) => {
                        vec![self.secrets.typed(typed)]
                    }
                    [answer, typed] if verb == Verb::Dialog && step.is_secret => {
                        vec![answer.clone(), self.secrets.typed(typed)]
                    }
                    words => words.iter().map(|word| self.secrets.template(word)).collect(),
                };
                for (at, target) in targets.iter_mut().enumerate() {
                    let place = match &mut target.within {
                        Some(Scope::Words(words)) => Some(words),
                        _ => None,
                    };
                    for text in target.name.iter_mut().chain(place) {
                        *text = self.secrets.template(text);
                    }
                    match locators.get(at) {
                        Some(locator) if target.within.is_none() && target.nth.is_none() => {
                            target.within = row_of(locator).map(Scope::Words)
                        }
                        Some(_) => {}
                        None => locators.push(locator_for(target)),
                    }
                }
                Command::Act(Action { verb, targets, words })
            }
            Command::Expect(Check::Text(text, None)) => {
                Command::Expect(Check::Text(self.secrets.template(&text), None))
            }
            Command::Expect(Check::NoText(text, None)) => {
                Command::Expect(Check::NoText(self.secrets.template(&text), None))
            }
            Command::Expect(Check::Url(text)) => Command::Expect(Check::Url(self.secrets.pattern(&text))),
            other => other,
        };
        self.lines.push(Line::Command {
            command,
            locators,
            is_native_list: step.is_native_list,
            loads_page: false,
        });
    }
}

/// The words of the row that the page needed to tell an element from others, which the agent may not have seen.
fn row_of(locator: &Locator) -> Option<String> {
    let (_, scope) = locator.parts.split_last().filter(|(own, _)| !own.role.is_empty())?;
    scope
        .iter()
        .find(|part| matches!(part.by, By::HasText | By::HasExactText))
        .map(|part| escaped(&part.text))
}

/// The best guess for an element that only a snapshot has described.
fn locator_for(target: &Target) -> Locator {
    let part = |by, role: &str, text: &str| Part { by, role: role.to_owned(), text: literal_text(text) };
    let row = target.place().into_iter().flat_map(|words| {
        [part(By::Css, "", "tr, li, dialog, [role=row], [role=dialog]"), part(By::HasText, "", words)]
    });
    let own = part(
        By::Name,
        target.role.as_deref().unwrap_or_default(),
        target.name.as_deref().unwrap_or_default(),
    );
    let nth = target.nth.map(|nth| part(By::Nth, "", &(nth - 1).to_string()));
    Locator { parts: row.chain([own]).chain(nth).collect(), ..Locator::default() }
}

/// The text that a pattern without wildcards stands for.
fn literal_text(pattern: &str) -> String {
    wildcard::parts(pattern).join("*")
}

/// The path of an address, and a fragment that is a route, with `*` for each part that looks like an id.
fn address_pattern(address: &str) -> Option<String> {
    let url = web_address(address)?;
    let general = |path: &str| {
        let parts =
            path.split('/').map(|part| if part.contains(|c: char| c.is_ascii_digit()) { "*" } else { part });
        parts.collect::<Vec<_>>().join("/")
    };
    let path = general(&url[Position::BeforePath..Position::AfterPath]);
    Some(match url.fragment().filter(|fragment| fragment.starts_with(['/', '!'])) {
        Some(route) => {
            let (route, query) = route.split_once('?').map_or((route, ""), |(route, _)| (route, "*"));
            format!("{path}{}#{}{query}", if url.query().is_some() { "*" } else { "" }, general(route))
        }
        None => path,
    })
}
