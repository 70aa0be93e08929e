//! The results of running scenarios. Every text in here has been scrubbed of their secrets.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, VariantArray};
use tabherd_flow::scenario::Scenario;
use tabherd_protocol::Image;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Done,
    Failed,
    /// A saved step that the model has replaced.
    Healed,
    NotRun,
}

#[derive(Serialize, Deserialize)]
pub struct StepRecord {
    pub line: usize,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub agent: String,
    pub text: String,
    pub mark: StepStatus,
    /// Whether it is part of the goal above it.
    pub inner: bool,
    pub ms: u64,
    pub notes: Vec<String>,
    /// Of a goal that will need the model again, the note that says why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsaved: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<Image>,
}

/// How one agent's tab was left.
#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub agent: String,
    pub console: Vec<String>,
    /// The latest requests, after a failure.
    pub requests: Vec<String>,
    /// The page in words, after a failure.
    pub page: Option<String>,
    /// Why a picture or a recording is missing.
    pub notes: Vec<String>,
    /// Each with its caption.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<(String, Image)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Attempt {
    pub error: Option<String>,
    pub ms: u64,
    pub model_tokens: u64,
    pub steps: Vec<StepRecord>,
    pub evidence: Vec<Evidence>,
}

impl Attempt {
    /// The step that failed: the innermost, if a goal failed at one of its saved steps.
    pub fn failed_step(&self) -> Option<&StepRecord> {
        self.steps.iter().rfind(|step| step.mark == StepStatus::Failed)
    }

    pub fn healed(&self) -> impl Iterator<Item = &StepRecord> {
        self.steps.iter().filter(|step| step.mark == StepStatus::Healed)
    }

    /// Where and why it failed.
    pub fn failure_message(&self, scenario: &Identity) -> Option<String> {
        let error = self.error.as_ref()?;
        Some(match self.failed_step() {
            Some(step) => format!("{}: {}\n{error}", scenario.place(step.line), step.text),
            None => format!("{}: {error}", scenario.place(scenario.line)),
        })
    }
}

/// A scenario's result, from the most to the least important.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Failed,
    Flaky,
    Healed,
    Passed,
    /// The farm stopped first.
    Skipped,
}

/// What the reports say of a scenario besides its result.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    pub line: usize,
    pub tags: Vec<String>,
}

fn lossy<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Identity {
    pub fn of(Scenario { name, file, line, tags, .. }: &Scenario) -> Self {
        Self { name: name.clone(), file: file.clone(), line: *line, tags: tags.clone() }
    }

    pub fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.file.display())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub scenario: Identity,
    pub attempts: Vec<Attempt>,
}

impl Outcome {
    pub fn skipped(scenario: Identity) -> Self {
        Self { scenario, attempts: Vec::new() }
    }

    pub fn has_passed(&self) -> bool {
        !matches!(self.status(), Status::Failed | Status::Skipped)
    }

    pub fn drop_images(&mut self) {
        for attempt in &mut self.attempts {
            attempt.steps.iter_mut().for_each(|step| step.picture = None);
            attempt.evidence.iter_mut().for_each(|evidence| evidence.images.clear());
        }
    }

    pub fn status(&self) -> Status {
        match &self.attempts[..] {
            [] => Status::Skipped,
            [.., last] if last.error.is_some() => Status::Failed,
            [only] if only.healed().next().is_some() => Status::Healed,
            [_] => Status::Passed,
            _ => Status::Flaky,
        }
    }

    pub fn took(&self) -> Duration {
        Duration::from_millis(self.attempts.iter().map(|attempt| attempt.ms).sum())
    }
}

/// Counts the scenarios of each status that occurs.
pub fn tally(outcomes: &[Outcome]) -> Vec<(Status, usize)> {
    let count = |status| (status, outcomes.iter().filter(|outcome| outcome.status() == status).count());
    Status::VARIANTS.iter().copied().map(count).filter(|&(_, count)| count > 0).collect()
}
