//! Reads a scenario file, and finds all of its mistakes before anything runs.

pub mod entry;
pub mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use tabherd_config::{Viewport, parse_duration};
use url::Url;

use self::entry::{Content, Entry, FileError, FileResult, advice};
use super::action::{Action, Command};
use super::scenario::{Agent, Scenario, Step, StepKind};
use super::variables::{Variable, Variables, names_in};
use super::verb::Verb;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The keys that, at the top of a file, hold for each of its scenarios.
const SHARED_KEYS: [&str; 11] = [
    "url",
    "tags",
    "vars",
    "viewport",
    "viewports",
    "profile",
    "agents",
    "timeout",
    "ignore_console",
    "before",
    "expect",
];
const OWN_KEYS: [&str; 5] = ["name", "steps", "goal", "criteria", "max_steps"];

/// Where variables get values from outside the file.
pub struct ExternalValues<'a> {
    pub given: &'a BTreeMap<String, String>,
    pub environment: &'a dyn Fn(&str) -> Option<String>,
}

pub fn read(file: &Path, text: &str, outside: &ExternalValues) -> Result<Vec<Scenario>, BTreeSet<FileError>> {
    let top = entry::parse(text).map_err(|error| BTreeSet::from([error]))?;
    let mut reader = Reader { file, outside, errors: BTreeSet::new() };
    let mut scenarios: Vec<Scenario> = Vec::new();
    let listed = top.get("scenario");
    let top_keys =
        [&SHARED_KEYS[..], &["scenario"], if listed.is_some() { &[] } else { &OWN_KEYS[..] }].concat();
    reader.errors.extend(top.unknown_keys("the top of this file", &top_keys));
    for own in listed.map_or(std::slice::from_ref(&top), Entry::list) {
        let layers = if listed.is_some() { vec![&top, own] } else { vec![own] };
        if listed.is_some() {
            reader.errors.extend(own.unknown_keys("a scenario", &[&OWN_KEYS[..], &SHARED_KEYS].concat()));
        }
        for scenario in reader.scenarios(&layers) {
            if let Some(first) = scenarios.iter().find(|earlier| earlier.name == scenario.name) {
                let fact = format!("the scenario at line {} is named \"{}\" too", first.line, first.name);
                reader.errors.insert(own.error(format!("{fact}; give each its own `name`")));
            }
            scenarios.push(scenario);
        }
    }
    if reader.errors.is_empty() { Ok(scenarios) } else { Err(reader.errors) }
}

struct Reader<'a> {
    file: &'a Path,
    outside: &'a ExternalValues<'a>,
    errors: BTreeSet<FileError>,
}

/// The file's value for `key`, then the scenario's.
fn each<'e>(layers: &[&'e Entry], key: &str) -> Vec<&'e Entry> {
    layers.iter().filter_map(|layer| layer.get(key)).collect()
}

impl Reader<'_> {
    fn note<T>(&mut self, read: FileResult<T>) -> Option<T> {
        read.map_err(|error| self.errors.insert(error)).ok()
    }

    /// Reads a value if there is one.
    fn given<'e, T>(
        &mut self,
        entry: Option<&'e Entry>,
        read: impl FnOnce(&'e Entry) -> FileResult<T>,
    ) -> Option<T> {
        self.note(read(entry?))
    }

    fn all_words(&mut self, layers: &[&Entry], key: &str) -> Vec<String> {
        each(layers, key).into_iter().filter_map(|entry| self.note(entry.all_words())).flatten().collect()
    }

    /// Reads a scenario, once for each of its viewports.
    fn scenarios(&mut self, layers: &[&Entry]) -> Vec<Scenario> {
        let (own, known_before) = (layers[layers.len() - 1], self.errors.len());
        let variables = self.variables(layers);
        let stem = self.file.file_stem().unwrap_or_default().to_string_lossy();
        let timeout = self.given(each(layers, "timeout").pop(), |entry| {
            parse_duration(entry.text()?).map_err(|error| entry.error(error.to_string()))
        });
        let mut scenario = Scenario {
            file: self.file.to_owned(),
            line: own.line,
            name: self.given(own.get("name"), Entry::words).unwrap_or(&stem).trim().to_owned(),
            tags: self.all_words(layers, "tags"),
            agents: self.agents(layers, &variables),
            steps: Vec::new(),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            ignore_console: self.all_words(layers, "ignore_console"),
            variables,
        };
        self.steps(layers, &mut scenario);
        // Otherwise it would only echo a step or an address that could not be read.
        if self.errors.len() == known_before {
            self.note(check_whole(&scenario));
        }
        let sizes = layers.iter().rev().find_map(|layer| layer.get("viewports").or(layer.get("viewport")));
        let sizes = sizes.map_or(&[][..], Entry::list);
        let sized = |size: &Entry| {
            let viewport = self.note(size.parsed::<Viewport>())?;
            let mut sized = scenario.clone();
            sized.agents.iter_mut().for_each(|agent| agent.viewport = agent.viewport.or(Some(viewport)));
            if sizes.len() > 1 {
                sized.name += &format!(" ({})", size.text().ok()?);
            }
            Some(sized)
        };
        if sizes.is_empty() { vec![scenario] } else { sizes.iter().filter_map(sized).collect() }
    }

    fn variables(&mut self, layers: &[&Entry]) -> Variables {
        let mut variables = Variables::default();
        for (name, value) in self.outside.given {
            variables.define(name, Variable::Given(value.clone()));
        }
        for table in each(layers, "vars") {
            if !matches!(table.content, Content::Table(_)) {
                self.errors.insert(table.error("`vars` must be a table, such as { user = \"ada\" }"));
            }
            for entry in table.fields() {
                self.check_names(entry, &variables);
                let variable = self.variable(entry);
                // It is defined even so, lest each use be reported as well.
                let variable = self.note(variable).unwrap_or(Variable::Given(String::new()));
                variables.define(&entry.key, variable);
            }
        }
        let used = layers.iter().flat_map(|layer| layer.fields());
        for entry in used.filter(|entry| !["vars", "scenario"].contains(&&*entry.key)) {
            self.check_names(entry, &variables);
        }
        variables
    }

    fn check_names(&mut self, entry: &Entry, variables: &Variables) {
        let known = variables.names();
        for entry in entry.walk() {
            let text = entry.text().unwrap_or_default();
            for name in names_in(text).filter(|name| !known.contains(name)) {
                let advice = format!("define it under [vars], or {}", advice(name, &known));
                self.errors.insert(entry.error(format!("there is no variable `{name}`; {advice}")));
            }
            if ["goal", "criteria"].contains(&&*entry.key) && variables.is_secret(text) {
                let advice = "type it in a `fill` step before the goal";
                self.errors.insert(
                    entry.error(format!("a goal is sent to the model, so it cannot hold a secret; {advice}")),
                );
            }
        }
    }

    fn variable(&self, entry: &Entry) -> FileResult<Variable> {
        let given = self.outside.given.get(&entry.key).cloned();
        match &entry.content {
            Content::Text(text) => Ok(given.map_or_else(|| Variable::Written(text.clone()), Variable::Given)),
            Content::Table(_) if entry.get("env").is_some() => {
                entry.only("a variable", &["env", "default", "secret"])?;
                let name = entry.get("env").map_or(Ok(""), Entry::words)?;
                let secret = entry.get("secret").map_or(Ok(true), Entry::parsed)?;
                let value = given.or_else(|| (self.outside.environment)(name).filter(|value| !value.is_empty()));
                match (value, entry.get("default")) {
                    (Some(value), _) if secret => Ok(Variable::Secret(value.into())),
                    (Some(value), _) => Ok(Variable::Given(value)),
                    (None, Some(default)) => Ok(Variable::Written(default.text()?.to_owned())),
                    (None, None) => Err(entry.error(format!("the environment variable {name} is not set"))),
                }
            }
            _ => Err(entry.error(format!(
                "the variable `{}` must be a text or {{ env = \"NAME\" }}; a key that is no variable goes above [vars]",
                entry.key
            ))),
        }
    }

    fn agents(&mut self, layers: &[&Entry], variables: &Variables) -> Vec<Agent> {
        let usual = layers.iter().fold(Agent::default(), |usual, layer| self.agent(layer, usual, variables));
        let Some(listed) = each(layers, "agents").pop() else { return vec![usual] };
        let mut agents = Vec::new();
        for entry in listed.fields() {
            if let Content::Text(_) | Content::List(_) = entry.content {
                self.errors.insert(entry.error("an agent is a table, such as { profile = \"ada\" } or {}"));
            }
            self.errors.extend(entry.unknown_keys("an agent", &["url", "profile", "viewport"]));
            let viewport = self.given(entry.get("viewport"), Entry::parsed);
            agents.push(Agent {
                name: entry.key.clone(),
                viewport,
                ..self.agent(entry, usual.clone(), variables)
            });
        }
        if agents.is_empty() {
            let names = self.note(listed.all_words()).unwrap_or_default();
            agents.extend(names.into_iter().map(|name| Agent { name, ..usual.clone() }));
        }
        if agents.is_empty() { vec![usual] } else { agents }
    }

    fn agent(&mut self, entry: &Entry, usual: Agent, variables: &Variables) -> Agent {
        let url = self.given(entry.get("url"), |url| {
            let (written, base) = (url.words()?, usual.url.as_deref().map(|base| variables.fill(base)));
            let address =
                address(base.as_deref(), &variables.fill(written)).map_err(|advice| url.error(advice));
            // What is wrong with its variables has been said.
            let unknown = names_in(written).any(|name| variables.fill(&format!("${{{name}}}")).is_empty());
            address.map(String::from).or_else(|error| if unknown { Ok(String::new()) } else { Err(error) })
        });
        // Parsing has escaped the braces of the one variable that is left.
        let url = url.map(|url| url.replace("$%7Bunique%7D", "${unique}"));
        let profile = self.given(entry.get("profile"), Entry::parsed);
        Agent { url: url.or(usual.url), profile: profile.or(usual.profile), ..usual }
    }

    fn steps(&mut self, layers: &[&Entry], scenario: &mut Scenario) {
        let (own, mut agent) = (layers[layers.len() - 1], 0);
        let names: Vec<&str> = scenario.agents.iter().map(|agent| &*agent.name).collect();
        let mut read = Vec::new();
        for step in each(layers, "before").into_iter().chain(own.get("steps")).flat_map(Entry::list) {
            let named = self.given(step.get("as"), |entry| {
                let name = entry.words()?;
                names.iter().position(|&known| known == name).ok_or_else(|| match names[..] {
                    [""] => {
                        entry.error(format!("name the scenario's agents first: agents = [\"{name}\", …]"))
                    }
                    _ => entry.error(format!("there is no agent `{name}`; {}", advice(name, &names))),
                })
            });
            agent = named.unwrap_or(agent);
            read.push((step.line, agent, steps::read(step)));
        }
        match (own.get("goal"), own.get("criteria").or(own.get("max_steps"))) {
            (Some(goal), _) => read.push((goal.line, agent, steps::goal(goal, own).map(|goal| vec![goal]))),
            (None, Some(stray)) => {
                self.errors
                    .insert(stray.error(format!("`{}` needs a `goal`; checks go in `expect`", stray.key)));
            }
            (None, None) => {}
        }
        for expect in each(layers, "expect").into_iter().rev() {
            read.push((expect.line, agent, steps::checks(expect)));
        }
        for (line, agent, whats) in read {
            let whats = self.note(whats).unwrap_or_default();
            scenario.steps.extend(whats.into_iter().map(|what| Step { line, agent, what }));
        }
    }
}

fn check_whole(scenario: &Scenario) -> FileResult<()> {
    if scenario.steps.is_empty() {
        let message = "this scenario does nothing; give it `steps`, a `goal` or `expect`".to_owned();
        return Err(FileError { line: scenario.line, message });
    }
    let mut bases: Vec<Option<String>> = scenario.agents.iter().map(|agent| agent.url.clone()).collect();
    for Step { line, agent, what } in &scenario.steps {
        let (base, error) = (&mut bases[*agent], |message| FileError { line: *line, message });
        if let StepKind::Command(Command::Act(Action { verb: Verb::Open, words, .. })) = what {
            let url = address(base.as_deref(), &scenario.variables.fill(&words[0])).map_err(error)?;
            base.get_or_insert(url.into());
        } else if base.is_none() {
            return Err(error("no page is open yet; give the file or the scenario a `url`".to_owned()));
        }
    }
    Ok(())
}

/// Resolves an address as a link on the page `base` would be. The error leaves the address out, since it may
/// hold a secret.
pub fn address(base: Option<&str>, written: &str) -> Result<Url, String> {
    let base = base.and_then(|base| Url::parse(base).ok());
    let url = Url::options().base_url(base.as_ref()).parse(written.trim()).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        "this address must start with http:// or https://, or be a path under a `url` that does".to_owned()
    })
}
