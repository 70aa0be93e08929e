//! The steps and checks that goals came to, in `NAME.saved.toml` beside each scenario file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Table, value};

use super::action::Command;
use super::file::entry::{self, Entry, FileResult};
use super::file::steps;
use super::saved_flow::on_lines;
use super::scenario::{Scenario, StepKind};

pub const SUFFIX: &str = ".saved.toml";
const HEADING: &str = "# Written by `tabherd farm`: what each goal came to. Commit it, and later runs need no model.\n\
    # Edit it as you like. Delete an entry to have the model work that goal out again.\n";

/// Identifies a goal. A change to its words makes it another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    scenario: String,
    /// Its number among the scenario's goals, from 1.
    number: usize,
    goal: String,
    criteria: Vec<String>,
}

impl Key {
    /// The keys of a scenario's goals, by their index among the steps.
    pub fn all_of(scenario: &Scenario) -> BTreeMap<usize, Self> {
        let goals = scenario.steps.iter().enumerate().filter_map(|(at, step)| match &step.what {
            StepKind::Goal(goal) => Some((at, goal)),
            _ => None,
        });
        let keyed = goals.zip(1..).map(|((at, goal), number)| {
            let (scenario, criteria) = (scenario.name.clone(), goal.criteria.clone());
            (at, Self { scenario, number, goal: goal.text.clone(), criteria })
        });
        keyed.collect()
    }
}

pub type SavedGoal = (Key, Vec<Command>);
type SavedGoals = BTreeMap<Key, Vec<Command>>;

#[derive(Default)]
pub struct SavedSteps {
    /// By scenario file.
    known: BTreeMap<PathBuf, SavedGoals>,
    /// The goals that each file has now, filtered out or not.
    current: BTreeMap<PathBuf, BTreeSet<Key>>,
    learnt: Mutex<BTreeMap<PathBuf, SavedGoals>>,
}

fn path_for(file: &Path) -> PathBuf {
    file.with_extension(&SUFFIX[1..])
}

impl SavedSteps {
    /// Loads the saved steps of `file`. `scenarios` are all of those in it.
    pub fn load(&mut self, file: &Path, scenarios: &[Scenario]) -> Result<()> {
        let keys = scenarios.iter().flat_map(|scenario| Key::all_of(scenario).into_values());
        self.current.insert(file.to_owned(), keys.collect());
        self.known.insert(file.to_owned(), read(&path_for(file))?);
        Ok(())
    }

    pub fn get(&self, file: &Path, key: &Key) -> Option<Vec<Command>> {
        self.known.get(file)?.get(key).cloned()
    }

    pub fn keep(&self, file: &Path, saved_goals: Vec<SavedGoal>) {
        if !saved_goals.is_empty() {
            self.learnt.lock().entry(file.to_owned()).or_default().extend(saved_goals);
        }
    }

    /// Writes the saved steps, and gives each file, or why it could not be written. A run that learnt nothing writes none.
    pub fn store(&self) -> Vec<Result<PathBuf>> {
        let learnt = std::mem::take(&mut *self.learnt.lock());
        let stored = learnt.into_iter().map(|(file, new)| {
            let path = path_for(&file);
            // Another shard may have written it since it was loaded.
            let lock = std::fs::File::open(&file).and_then(|file| file.lock().map(|()| file));
            let mut all = read(&path)?;
            all.extend(new);
            all.retain(|key, _| self.current[&file].contains(key));
            replace(&path, &render(&all))?;
            drop(lock);
            Ok(path)
        });
        stored.collect()
    }
}

/// Replaces a file atomically, and makes its folder if need be.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let written = std::fs::create_dir_all(folder).and_then(|()| {
        // Such as /dev/stdout, which a rename would replace.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, text);
        }
        let everyone = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(everyone).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(io::Error::from)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn read(path: &Path) -> Result<SavedGoals> {
    match std::fs::read_to_string(path) {
        Ok(text) => parse(&text).map_err(|it| anyhow!("{}:{}: {}", path.display(), it.line, it.message)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(SavedGoals::new()),
        Err(error) => Err(error).with_context(|| format!("{}: cannot be read", path.display())),
    }
}

fn parse(text: &str) -> FileResult<SavedGoals> {
    let top = entry::parse(text)?;
    top.only("a file of saved steps", &["saved"])?;
    top.get("saved").map_or(&[][..], Entry::list).iter().map(parse_saved_goal).collect()
}

fn parse_saved_goal(saved: &Entry) -> FileResult<SavedGoal> {
    saved.only("a saved goal", &["scenario", "number", "goal", "criteria", "steps"])?;
    let field = |key| saved.get(key).ok_or_else(|| saved.error(format!("`{key}` is missing")));
    let key = Key {
        scenario: field("scenario")?.text()?.to_owned(),
        number: saved.get("number").map_or(Ok(1), |number| number.number(100_000))?,
        goal: field("goal")?.text()?.to_owned(),
        criteria: saved.get("criteria").map_or(Ok(Vec::new()), Entry::all_words)?,
    };
    let mut commands = Vec::new();
    for step in field("steps")?.list() {
        for what in steps::read(step)? {
            let StepKind::Command(what) = what else {
                return Err(step.error("a saved step cannot be a goal"));
            };
            commands.push(what);
        }
    }
    Ok((key, commands))
}

fn render(saved_goals: &SavedGoals) -> String {
    let table = |(key, commands): (&Key, &Vec<Command>)| {
        let mut table = Table::new();
        table.insert("scenario", value(&key.scenario));
        table.extend((key.number > 1).then(|| ("number", value(key.number as i64))));
        table.insert("goal", value(&key.goal));
        table
            .extend((!key.criteria.is_empty()).then(|| ("criteria", value(Array::from_iter(&key.criteria)))));
        table.insert("steps", value(on_lines(commands.iter().map(steps::write), 1)));
        table
    };
    let mut document = DocumentMut::new();
    document.insert("saved", saved_goals.iter().map(table).collect::<ArrayOfTables>().into());
    format!("{HEADING}\n{document}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_written_costs_no_other_its_steps() {
        let (folder, mut saved) = (tempfile::tempdir().unwrap(), SavedSteps::default());
        for name in ["a.toml", "b.toml"] {
            let key = Key { scenario: "s".into(), number: 1, goal: "g".into(), criteria: Vec::new() };
            saved.current.insert(folder.path().join(name), [key.clone()].into());
            saved.keep(&folder.path().join(name), vec![(key, Vec::new())]);
        }
        std::fs::create_dir(folder.path().join("a.saved.toml")).unwrap();
        let [Err(_), Ok(second)] = &saved.store()[..] else { panic!() };
        assert_eq!(read(second).unwrap().len(), 1);
    }

    #[test]
    fn every_kind_of_step_reads_back_as_it_was_written() {
        let text = r#"[[saved]]
            scenario = "a"
            number = 2
            goal = "b"
            criteria = ["c"]
            steps = [
              { open = "/a" },
              { click = 'button "Say "hi" 2"', in = "Row", nth = 2 },
              { click = { name = "link this" } },
              { check = "checkbox" },
              { fill = "Name", with = "a\nb" },
              { select = "Size", option = ["S", "M"] },
              { select = "Size", option = [] },
              { press = "Enter", on = "textbox", in = "Row" },
              { drag = "Card", to = { name = "Done", nth = 1 } },
              { dialog = "accept", with = "Ada" },
              { expect = { text = "a", no_text = "b", url = "/c", title = "d", no_console_errors = true } },
              { expect = { element = "Name", value = "", state = "enabled", no_element = "link" } },
              { upload = { test_id = "files" }, file = ["a.png", "b.png"], in = { css = ".form", nth = 2 } },
              { capture = "age", from = { row = "Ada", column = "Age" }, pattern = "* years" },
              { capture = "id", from = { json = "items.0.id" } },
              { request = "PUT /a", json = { n = 1, s = "1" }, headers = { key = "k" }, status = 201 },
              { mock = "/a", abort = true },
              { emulate = { offline = true } },
              { clock = 2030-01-31T09:00:00Z },
              { expect = { element = "row", count = ">1", texts = ["a"], class = ["b", "c"], style = { color = "d" } } },
              { expect = { no_text = "a", in = "b", status = 404, dialog = "c", download = "d", script = "e" } },
              { expect = { request = { to = "POST /a", count = 1 }, storage = { a = "b" }, no_session_storage = "c" } },
            ]"#;
        let saved_goals = parse(text).unwrap();
        assert_eq!(saved_goals.values().next().unwrap().len(), 33);
        assert_eq!(parse(&render(&saved_goals)).unwrap(), saved_goals);
    }
}
