//! A scenario as it is run. Its texts still hold their variables.

use std::path::PathBuf;
use std::time::Duration;

use tabherd_config::{AgentName, Viewport};

use super::action::Command;
use super::variables::Variables;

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
    /// How long a step waits for its element, and a check for its condition.
    pub timeout: Duration,
    /// Console errors that hold one of these do not count.
    pub ignore_console: Vec<String>,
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
}

#[derive(Debug, Clone, PartialEq)]
pub struct Goal {
    pub text: String,
    pub criteria: Vec<String>,
    pub max_steps: Option<usize>,
}

impl Scenario {
    pub fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.file.display())
    }
}
