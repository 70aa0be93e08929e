//! A scenario as it is run. Its texts still hold their variables.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use tabherd_config::{AgentName, Viewport};

use super::action::{Action, Check, Command};
use super::variables::Variables;
use super::verb::Verb;

#[derive(Debug, Clone)]
pub struct Scenario {
    pub file: PathBuf,
    pub line: usize,
    /// The name, which ends in the viewport's if there are several.
    pub name: String,
    pub tags: Vec<String>,
    pub variables: Variables,
    /// The agents, of which there is at least one. Steps are the first one's until they name another.
    pub agents: Vec<Agent>,
    pub steps: Vec<Step>,
    /// They are taken at the end, also after a failure.
    pub after: Vec<Step>,
    /// How long a step waits for its element, and a check for its condition.
    pub timeout: Duration,
    /// Console errors that hold one of these do not count.
    pub ignore_console: Vec<String>,
    /// The addresses of requests that no check waits for.
    pub ignore_requests: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Agent {
    /// Empty if the scenario names no agents.
    pub name: String,
    /// Where it starts, and what its relative addresses are relative to.
    pub url: Option<String>,
    pub profile: Option<AgentName>,
    pub viewport: Option<Viewport>,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub line: usize,
    /// Which of the scenario's agents takes it.
    pub agent: usize,
    pub what: StepKind,
}

#[derive(Debug, Clone)]
pub enum StepKind {
    Command(Command),
    Goal(Goal),
    Together(Together),
}

/// Each agent takes its first step at the same moment, then its second, and so on.
#[derive(Debug, Clone)]
pub struct Together {
    pub steps: Vec<Step>,
    /// How many agents must get through their steps. Without it, all must.
    pub succeed: Option<usize>,
    /// What must hold for each of the others.
    pub otherwise: Vec<Check>,
}

impl Together {
    pub fn agents(&self) -> Vec<usize> {
        self.steps.iter().map(|step| step.agent).unique().collect()
    }

    pub fn steps_of(&self, agent: usize) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.agent == agent)
    }
}

impl Step {
    pub fn command(&self) -> Option<&Command> {
        if let StepKind::Command(command) = &self.what { Some(command) } else { None }
    }

    /// The address, if it opens one.
    pub fn opens(&self) -> Option<&str> {
        match self.command()? {
            Command::Act(Action { verb: Verb::Open, words, .. }) => Some(&words[0]),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Goal {
    pub text: String,
    pub criteria: Vec<String>,
    pub max_steps: Option<usize>,
}

impl Scenario {
    /// Its steps in order, with those that a `together` holds in its place.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().chain(&self.after).flat_map(|step| match &step.what {
            StepKind::Together(together) => &together.steps[..],
            _ => std::slice::from_ref(step),
        })
    }

    /// Whether any of its commands, or of the checks for those who do not succeed, passes a test.
    pub fn has_command(&self, test: impl Fn(&Command) -> bool) -> bool {
        let otherwise = self.steps.iter().chain(&self.after).flat_map(|step| match &step.what {
            StepKind::Together(together) => &together.otherwise[..],
            _ => &[],
        });
        self.all_steps().filter_map(Step::command).any(&test)
            || otherwise.cloned().any(|it| test(&Command::Expect(it)))
    }

    /// Where each agent starts.
    pub fn start_urls(&self) -> impl Iterator<Item = String> {
        self.agents.iter().enumerate().filter_map(|(at, agent)| {
            let opened = || self.all_steps().filter(|step| step.agent == at).find_map(Step::opens);
            Some(self.variables.fill(agent.url.as_deref().or_else(opened)?))
        })
    }

    pub fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.file.display())
    }
}
