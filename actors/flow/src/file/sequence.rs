//! Reads a list of steps, and works out which agent takes each.

use itertools::Itertools;

use super::checks;
use super::entry::{Entry, FileError, FileResult, advice};
use super::steps::{self, main_key};
use crate::action::Command;
use crate::scenario::{Step, StepKind, Together};

/// After `as`, it stands for every agent.
const ALL: &str = "all";

pub struct Sequence<'a> {
    names: &'a [&'a str],
    /// Those who take the next step.
    agents: Vec<usize>,
    pub steps: Vec<Step>,
    pub errors: Vec<FileError>,
}

impl<'a> Sequence<'a> {
    pub fn new(names: &'a [&'a str]) -> Self {
        Self { names, agents: vec![0], steps: Vec::new(), errors: Vec::new() }
    }

    pub fn read(&mut self, step: &Entry) {
        match step.get("as").map(|named| self.named(named)) {
            Some(Ok(agents)) => self.agents = agents,
            Some(Err(error)) => self.errors.push(error),
            None => {}
        }
        let Some(list) = step.get("together") else { return self.add(step.line, steps::read(step)) };
        match self.together(list, step) {
            Ok(together) => {
                self.steps.push(Step {
                    line: step.line,
                    agent: self.agents[0],
                    what: StepKind::Together(together),
                });
            }
            Err(error) => self.errors.push(error),
        }
    }

    /// Adds what one entry came to, for each of the current agents.
    pub fn add(&mut self, line: usize, read: FileResult<Vec<StepKind>>) {
        let whats = read.map_err(|error| self.errors.push(error)).unwrap_or_default();
        for &agent in &self.agents {
            self.steps.extend(whats.iter().map(|what| Step { line, agent, what: what.clone() }));
        }
    }

    fn named(&self, entry: &Entry) -> FileResult<Vec<usize>> {
        let mut agents = Vec::new();
        for name in entry.filled_list()?.iter().map(Entry::words) {
            match (name?, self.names) {
                (name, names) if names.contains(&name) => {
                    agents.extend(names.iter().position(|&it| it == name))
                }
                (name, [""]) => {
                    return Err(
                        entry.error(format!("name the scenario's agents first: agents = [\"{name}\", …]"))
                    );
                }
                (ALL, names) => agents.extend(0..names.len()),
                (name, names) => {
                    return Err(entry.error(format!("there is no agent `{name}`; {}", advice(name, names))));
                }
            }
        }
        Ok(agents.into_iter().unique().collect())
    }

    fn together(&mut self, list: &Entry, step: &Entry) -> FileResult<Together> {
        main_key(step)?;
        // Unless it is told otherwise, everyone takes part.
        let agents =
            if step.get("as").is_some() { self.agents.clone() } else { (0..self.names.len()).collect() };
        let mut inner = Self { agents, ..Self::new(self.names) };
        list.filled_list()?.iter().for_each(|step| inner.read(step));
        if let Some(last) = inner.errors.pop() {
            self.errors.append(&mut inner.errors);
            return Err(last);
        }
        if let Some(step) = inner.steps.iter().find(|it| it.command().is_none_or(Command::is_over_http)) {
            let message = "`together` takes steps in the browser, and no goal, request or further `together`";
            return Err(FileError { line: step.line, message: message.to_owned() });
        }
        let otherwise = step.get("otherwise").map_or(Ok(Vec::new()), checks::read)?;
        let mut together = Together { steps: inner.steps, succeed: None, otherwise };
        let count = together.agents().len();
        if count < 2 {
            return Err(list.error("`together` needs steps of at least two agents"));
        }
        let Some(succeed) = step.get("succeed") else {
            return step
                .get("otherwise")
                .map_or(Ok(together), |it| Err(it.error("`otherwise` needs `succeed`")));
        };
        let number = succeed.text()?.parse().ok().filter(|&number| number <= count);
        together.succeed =
            Some(number.ok_or_else(|| succeed.error(format!("`succeed` must be from 0 to {count}")))?);
        let is_proven = |agent| {
            let last = together.steps_of(agent).last().and_then(Step::command);
            matches!(last, Some(Command::Expect(_) | Command::Capture(_)))
        };
        match together.agents().into_iter().all(is_proven) {
            true => Ok(together),
            false => {
                Err(succeed.error("end each agent's steps with an `expect` that tells whether it succeeded"))
            }
        }
    }
}
