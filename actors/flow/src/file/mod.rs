//! Reads a scenario file, and finds all of its mistakes before anything runs.

pub mod checks;
pub mod definitions;
pub mod entry;
pub mod rows;
pub mod schema;
mod sequence;
pub mod steps;
pub mod targets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tabherd_config::Viewport;

use self::definitions::{Definitions, ReadFile};
use self::entry::{Content, Entry, FileError, FileResult, advice};
use self::sequence::Sequence;
use super::action::{Command, address};
use super::scenario::{Agent, Scenario, StepKind};
use super::session::DEFAULT_TIMEOUT;
use super::variables::{AGENT, TextKind, Variable, Variables, names_as, names_in};

const MAX_AGENTS: usize = 1000;
/// The keys that only the top of a file has.
pub const FILE_KEYS: [&str; 3] = ["scenario", "define", "import"];
/// The keys that, at the top of a file, hold for each of its scenarios.
pub const SHARED_KEYS: [&str; 13] = [
    "url",
    "tags",
    "vars",
    "viewport",
    "viewports",
    "profile",
    "agents",
    "timeout",
    "ignore_console",
    "ignore_requests",
    "before",
    "expect",
    "after",
];
pub const OWN_KEYS: [&str; 6] = ["name", "steps", "goal", "criteria", "max_steps", "rows"];
const VARIABLE_KEYS: [&str; 3] = ["env", "default", "secret"];
const AGENT_KEYS: [&str; 3] = ["url", "profile", "viewport"];
const STEP_LISTS: [&str; 3] = ["before", "steps", "after"];

/// Where variables get values from outside the file.
pub struct ExternalValues<'a> {
    pub given: &'a BTreeMap<String, String>,
    pub environment: &'a dyn Fn(&str) -> Option<String>,
    /// Reads an imported file, or one of rows.
    pub read_file: ReadFile<'a>,
}

pub fn read(file: &Path, text: &str, outside: &ExternalValues) -> Result<Vec<Scenario>, BTreeSet<FileError>> {
    let top = entry::parse(text).map_err(|error| BTreeSet::from([error]))?;
    let mut definitions = Definitions::load(file, &top, outside.read_file);
    if !definitions.errors.is_empty() {
        return Err(std::mem::take(&mut definitions.errors));
    }
    let mut reader = Reader { file, outside, definitions, lacks_steps: false, errors: BTreeSet::new() };
    let (mut scenarios, mut lines) = (Vec::new(), BTreeMap::new());
    let listed = top.get("scenario");
    let top_keys =
        [&SHARED_KEYS[..], &FILE_KEYS, if listed.is_some() { &[] } else { &OWN_KEYS[..] }].concat();
    reader.errors.extend(top.unknown_keys("the top of this file", &top_keys));
    let is_library = top.get("define").is_some()
        && top.fields().iter().all(|it| ["define", "import", "vars"].contains(&&*it.key));
    let shared = reader.expanded(&top);
    for own in listed.map_or(std::slice::from_ref(&top), Entry::list).iter().filter(|_| !is_library) {
        let own = &reader.expanded(own);
        let layers = if listed.is_some() { vec![&shared, own] } else { vec![own] };
        if listed.is_some() {
            reader.errors.extend(own.unknown_keys("a scenario", &[&OWN_KEYS[..], &SHARED_KEYS].concat()));
        }
        for scenario in reader.for_each_row(&layers) {
            if let Some(line) = lines.insert(scenario.name.clone(), scenario.line) {
                let fact = format!("the scenario at line {line} is named \"{}\" too", scenario.name);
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
    definitions: Definitions,
    /// Whether a `use` could not be replaced by its steps.
    lacks_steps: bool,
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

    /// A file's or a scenario's table, with named steps in place of each `use`.
    fn expanded(&mut self, table: &Entry) -> Entry {
        let is_needed = |field: &&Entry| !FILE_KEYS.contains(&&*field.key) || !table.key.is_empty();
        let mut fields: Vec<Entry> = table.fields().iter().filter(is_needed).cloned().collect();
        for list in fields.iter_mut().filter(|field| STEP_LISTS.contains(&&*field.key)) {
            let (steps, errors) = self.definitions.expand(list.list());
            self.lacks_steps |= !errors.is_empty();
            self.errors.extend(errors);
            list.content = Content::List(steps);
        }
        Entry { content: Content::Table(fields), key: table.key.clone(), origin: None, ..*table }
    }

    /// Reads a scenario once for each of its rows, if it has any.
    fn for_each_row(&mut self, layers: &[&Entry]) -> Vec<Scenario> {
        let Some(listed) = layers[layers.len() - 1].get("rows") else {
            return self.scenarios(layers, self.outside.given, "");
        };
        let rows = self.rows(listed);
        let texts = layers.iter().flat_map(|layer| layer.walk()).filter_map(|entry| entry.text().ok());
        let used: BTreeSet<&str> =
            texts.flat_map(|text| names_in(text).chain(names_as(text, TextKind::Script))).collect();
        let (mut scenarios, mut names) = (Vec::new(), BTreeSet::new());
        for (row, number) in self.note(rows).into_iter().flatten().zip(1..) {
            let mut given = self.outside.given.clone();
            for (column, value) in &row {
                let alike = used
                    .iter()
                    .filter(|name| name.to_lowercase() == column.to_lowercase() && !row.contains_key(**name));
                given.extend(alike.copied().chain([&**column]).map(|name| (name.to_owned(), value.clone())));
            }
            let suffix = format!(" (row {number})");
            for mut scenario in self.scenarios(layers, &given, &suffix) {
                if !names.insert(scenario.name.clone()) {
                    scenario.name += &suffix;
                }
                scenarios.push(scenario);
            }
        }
        scenarios
    }

    fn rows(&self, listed: &Entry) -> FileResult<Vec<BTreeMap<String, String>>> {
        let Content::Text(name) = &listed.content else {
            return listed.filled_list()?.iter().map(|row| Ok(row.pairs()?.into_iter().collect())).collect();
        };
        let path = self.file.with_file_name(name);
        let bytes = (self.outside.read_file)(&path);
        let bytes =
            bytes.map_err(|error| listed.error(format!("cannot read {}: {error}", path.display())))?;
        let rows = rows::parse(name, &bytes);
        let rows =
            rows.map_err(|it| listed.error(format!("{}:{}: {}", path.display(), it.line, it.message)))?;
        Ok(rows.into_iter().map(|row| row.values).collect())
    }

    /// Reads a scenario, once for each of its viewports. `suffix` ends a name that has no variable.
    fn scenarios(
        &mut self,
        layers: &[&Entry],
        given: &BTreeMap<String, String>,
        suffix: &str,
    ) -> Vec<Scenario> {
        let (own, known_before) = (layers[layers.len() - 1], self.errors.len());
        let variables = self.variables(layers, given);
        let stem = self.file.file_stem().unwrap_or_default().to_string_lossy();
        let timeout = self.given(each(layers, "timeout").pop(), Entry::duration);
        let name = self.given(own.get("name"), Entry::words).unwrap_or(&stem).trim();
        let is_filled = !suffix.is_empty() && names_in(name).next().is_some();
        let mut scenario = Scenario {
            file: self.file.to_owned(),
            line: own.line,
            name: if is_filled { variables.show(name) } else { format!("{name}{suffix}") },
            tags: self.all_words(layers, "tags"),
            agents: self.agents(layers, &variables),
            steps: Vec::new(),
            after: Vec::new(),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            ignore_console: self.all_words(layers, "ignore_console"),
            ignore_requests: self.all_words(layers, "ignore_requests"),
            variables,
        };
        self.steps(layers, &mut scenario);
        // Otherwise it would only echo a step or an address that could not be read.
        if self.errors.len() == known_before && !self.lacks_steps {
            self.note(check_whole(&scenario));
        }
        let twice = layers.iter().filter_map(|layer| layer.get("viewports").and(layer.get("viewport")));
        self.errors
            .extend(twice.map(|it| it.error("`viewports` stands here too; list all sizes in one of them")));
        let sizes = layers.iter().rev().find_map(|layer| layer.get("viewports").or(layer.get("viewport")));
        let sizes = self.given(sizes, Entry::filled_list).unwrap_or_default();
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

    fn variables(&mut self, layers: &[&Entry], given: &BTreeMap<String, String>) -> Variables {
        let mut variables = Variables::default();
        for (name, value) in given {
            variables.define(name, Variable::Given(value.clone()));
        }
        for table in self.definitions.vars.clone().iter().chain(each(layers, "vars")) {
            if !matches!(table.content, Content::Table(_)) {
                self.errors.insert(table.error("`vars` must be a table, such as { user = \"ada\" }"));
            }
            for entry in table.fields() {
                self.check_names(entry, &variables, &[]);
                let variable = self.variable(entry, given.get(&entry.key).cloned());
                // It is defined even so, lest each use be reported as well.
                let variable = self.note(variable).unwrap_or(Variable::Given(String::new()));
                variables.define(&entry.key, variable);
            }
        }
        let used = layers.iter().flat_map(|layer| layer.fields());
        let used: Vec<&Entry> = used.filter(|entry| !["vars", "rows"].contains(&&*entry.key)).collect();
        let captures = used.iter().flat_map(|entry| entry.walk()).filter(|entry| entry.key == "capture");
        let agent = each(layers, "agents").pop().map(|_| AGENT);
        let late: Vec<&str> =
            captures.filter_map(|entry| Some(entry.text().ok()?.trim())).chain(agent).collect();
        for entry in used {
            let is_step =
                STEP_LISTS.contains(&&*entry.key) || ["expect", "goal", "criteria"].contains(&&*entry.key);
            self.check_names(entry, &variables, if is_step { &late } else { &[] });
        }
        variables
    }

    /// `late` are the variables that get their values as the scenario runs.
    fn check_names(&mut self, entry: &Entry, variables: &Variables, late: &[&str]) {
        let known = [&variables.names(), late].concat();
        for entry in entry.walk() {
            let text = entry.text().unwrap_or_default();
            let kind = if entry.key == "script" { TextKind::Script } else { TextKind::Plain };
            for name in names_as(text, kind).filter(|name| !known.contains(name)) {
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

    fn variable(&self, entry: &Entry, given: Option<String>) -> FileResult<Variable> {
        match &entry.content {
            Content::Text(text) => Ok(given.map_or_else(|| Variable::Written(text.clone()), Variable::Given)),
            Content::Table(_) if entry.get("env").is_some() => {
                entry.only("a variable", &VARIABLE_KEYS)?;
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
            self.errors.extend(entry.unknown_keys("an agent", &AGENT_KEYS));
            let viewport = self.given(entry.get("viewport"), Entry::parsed);
            agents.push(Agent {
                name: entry.key.clone(),
                viewport,
                ..self.agent(entry, usual.clone(), variables)
            });
        }
        if agents.is_empty() {
            let numbered =
                || listed.number(MAX_AGENTS).map(|count| (1..=count).map(|it| it.to_string()).collect());
            let is_count = listed.parsed::<usize>().is_ok();
            let names: Vec<String> =
                self.note(if is_count { numbered() } else { listed.all_words() }).unwrap_or_default();
            agents.extend(names.into_iter().map(|name| Agent { name, ..usual.clone() }));
        }
        if agents.is_empty() { vec![usual] } else { agents }
    }

    fn agent(&mut self, entry: &Entry, usual: Agent, variables: &Variables) -> Agent {
        let url = self.given(entry.get("url"), |url| {
            let (written, base) = (url.words()?, usual.url.as_deref().map(|base| variables.fill(base)));
            let address = address(base.as_deref(), &variables.fill_as(written, TextKind::Address))
                .map_err(|advice| url.error(advice));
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
        let own = layers[layers.len() - 1];
        let names: Vec<&str> = scenario.agents.iter().map(|agent| &*agent.name).collect();
        let (mut main, mut after) = (Sequence::new(&names), Sequence::new(&names));
        each(layers, "before")
            .into_iter()
            .chain(own.get("steps"))
            .flat_map(Entry::list)
            .for_each(|it| main.read(it));
        match (own.get("goal"), own.get("criteria").or(own.get("max_steps"))) {
            (Some(goal), _) => main.add(goal.line, steps::goal(goal, own).map(|goal| vec![goal])),
            (None, Some(stray)) => {
                self.errors
                    .insert(stray.error(format!("`{}` needs a `goal`; checks go in `expect`", stray.key)));
            }
            (None, None) => {}
        }
        for expect in each(layers, "expect").into_iter().rev().filter(|expect| !expect.list().is_empty()) {
            main.add(expect.line, steps::expectations(expect));
        }
        each(layers, "after").into_iter().rev().flat_map(Entry::list).for_each(|step| after.read(step));
        let goals = after.steps.iter().filter(|step| matches!(step.what, StepKind::Goal(_)));
        self.errors.extend(
            goals.map(|goal| FileError { line: goal.line, message: "`after` takes no goal".to_owned() }),
        );
        self.errors.extend(main.errors.into_iter().chain(after.errors));
        (scenario.steps, scenario.after) = (main.steps, after.steps);
    }
}

/// Finds the mistakes that only the order of the steps shows.
fn check_whole(scenario: &Scenario) -> FileResult<()> {
    if scenario.steps.is_empty() {
        let message = "this scenario does nothing; give it `steps`, a `goal` or `expect`".to_owned();
        return Err(FileError { line: scenario.line, message });
    }
    let mut bases: Vec<Option<String>> = scenario.agents.iter().map(|agent| agent.url.clone()).collect();
    let mut known = [scenario.variables.names(), vec![AGENT]].concat();
    for step in scenario.all_steps() {
        let (base, error) = (&mut bases[step.agent], |message| FileError { line: step.line, message });
        let resolved = |base: &Option<String>, url| {
            address(base.as_deref(), &scenario.variables.fill(url)).map_err(error)
        };
        match (step.opens(), step.command()) {
            (Some(url), _) => *base = base.clone().or(Some(resolved(base, url)?.into())),
            (_, Some(Command::Request(request))) => drop(resolved(base, &request.url)?),
            (_, command) if base.is_none() && command.is_none_or(Command::needs_page) => {
                return Err(error("no page is open yet; give the file or the scenario a `url`".to_owned()));
            }
            _ => {}
        }
        if let Some(name) = step.command().and_then(|command| command.missing_variable(&known)) {
            return Err(error(format!("the variable `{name}` is used before it is captured")));
        }
        known.extend(step.command().and_then(Command::captures));
    }
    Ok(())
}
