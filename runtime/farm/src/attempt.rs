//! One attempt at one scenario, in threads and browser contexts of its own.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;
use tabherd_config::Scrubber;
use tabherd_config::text::one_line;
use tabherd_flow::Failure;
use tabherd_flow::action::{Action, Command};
use tabherd_flow::saved_steps::SavedGoal;
use tabherd_flow::scenario::{Scenario, Step, StepKind};
use tabherd_flow::variables::{AGENT, Variable, Variables};
use tabherd_flow::verb::Verb;
use tabherd_protocol::{Image, View};
use tokio::time::Instant;

use super::connection::Session;
use super::farm::Farm;
use super::options::Screenshots;
use super::outcome::{Attempt, Evidence, StepRecord, StepStatus};
use super::pictures;
use super::sessions::Sessions;

pub struct Runner<'s> {
    pub farm: &'s Arc<Farm>,
    pub scenario: &'s Scenario,
    pub variables: Variables,
    pub secrets: Scrubber,
    pub sessions: Sessions<'s>,
    /// The steps that goals came to. They are saved only if the whole attempt passes.
    pub saved_goals: Vec<SavedGoal>,
    /// Why the goal at hand cannot be saved.
    pub unsaved: Option<String>,
    /// The last command and its agent, if it failed.
    failed_command: Option<(usize, Command)>,
    pub attempt: Attempt,
}

/// Runs one attempt, and says whether another would be of any use.
pub async fn run(farm: &Arc<Farm>, scenario: &Scenario) -> (Attempt, bool) {
    let (started, variables) = (Instant::now(), scenario.variables.for_attempt());
    let secrets = variables.scrubber();
    let mut runner = Runner {
        farm,
        scenario,
        sessions: Sessions::new(farm, scenario, secrets.clone()),
        secrets,
        variables,
        saved_goals: Vec::new(),
        unsaved: None,
        failed_command: None,
        attempt: Attempt::default(),
    };
    let mut failure = runner.take_steps().await.err();
    // A failure is pictured before `after` clears it away.
    if let Some(failure) = &failure {
        runner.collect_evidence(Some(failure)).await;
    }
    let cleaned = runner.clean_up(failure.is_some()).await;
    if failure.is_none() {
        failure = cleaned.err();
        runner.collect_evidence(failure.as_ref()).await;
    }
    runner.sessions.end().await;
    if failure.is_none() {
        farm.saved.keep(&scenario.file, runner.saved_goals);
    }
    runner.attempt.ms = started.elapsed().as_millis() as u64;
    (runner.attempt, failure.is_some_and(|failure| !failure.is_final()))
}

fn acts_on_page(command: &Command) -> bool {
    matches!(command, Command::Act(action) if !matches!(action.verb, Verb::Pause | Verb::Clock))
}

impl Runner<'_> {
    pub fn clean(&self, text: &str) -> String {
        one_line(&self.secrets.scrub(text)).into_owned()
    }

    pub fn session(&mut self, step: &Step) -> &mut Session {
        self.sessions.agents[step.agent].as_mut().expect("an agent enters before its first step")
    }

    /// Adds a step to the report as not run, and gives its place there.
    pub fn record(&mut self, step: &Step, text: &str, inner: bool) -> usize {
        self.attempt.steps.push(StepRecord {
            line: step.line,
            agent: self.scenario.agents[step.agent].name.clone(),
            text: self.clean(text),
            mark: StepStatus::NotRun,
            inner,
            ms: 0,
            notes: Vec::new(),
            unsaved: None,
            picture: None,
        });
        self.attempt.steps.len() - 1
    }

    pub fn note(&mut self, record: usize, note: &str) {
        let note = self.clean(note);
        self.attempt.steps[record].notes.push(note);
    }

    /// Completes a record once its step has ended.
    pub fn close<T>(&mut self, step: &Step, record: usize, took: Duration, result: &Result<T, Failure>) {
        let notes =
            self.sessions.agents[step.agent].as_mut().map(|session| std::mem::take(&mut session.notes));
        notes.into_iter().flatten().for_each(|note| self.note(record, &note));
        let record = &mut self.attempt.steps[record];
        record.ms = took.as_millis() as u64;
        record.mark = if result.is_ok() { StepStatus::Done } else { StepStatus::Failed };
    }

    pub fn shown(&self, step: &Command) -> String {
        step.shown(&self.variables)
    }

    fn describe(&self, what: &StepKind) -> String {
        match what {
            StepKind::Command(step) => self.shown(step),
            StepKind::Goal(goal) => format!("goal: {}", self.variables.show(&goal.text)),
            StepKind::Together(together) => match together.succeed {
                Some(count) => format!("together, and {count} of {} must succeed", together.agents().len()),
                None => "together".to_owned(),
            },
        }
    }

    /// The variables as one agent's steps see them.
    pub fn variables_of(&self, agent: usize) -> Variables {
        let mut variables = self.variables.clone();
        if self.scenario.variables.value(AGENT).is_none() {
            variables.define(AGENT, Variable::Given(self.scenario.agents[agent].name.clone()));
        }
        variables
    }

    async fn take_steps(&mut self) -> Result<(), Failure> {
        let (steps, mut result) = (&self.scenario.steps, Ok(()));
        for (at, step) in steps.iter().enumerate() {
            match result {
                Ok(()) => result = self.take_step(steps, at).await,
                Err(_) => drop(self.record(step, &self.describe(&step.what), false)),
            }
        }
        result
    }

    /// Takes every step of `after`, and gives the first failure. One after an earlier failure is only noted.
    async fn clean_up(&mut self, has_failed: bool) -> Result<(), Failure> {
        let (steps, mut result) = (&self.scenario.after, Ok(()));
        for at in 0..steps.len() {
            let first = self.attempt.steps.len();
            match self.take_step(steps, at).await {
                Err(failure) if has_failed || result.is_err() => {
                    let failed =
                        self.attempt.steps[first..].iter_mut().filter(|it| it.mark == StepStatus::Failed);
                    failed.for_each(|record| record.mark = StepStatus::NotRun);
                    self.note(self.attempt.steps.len() - 1, &format!("it failed too: {}", failure.message));
                }
                taken => result = result.and(taken),
            }
        }
        result
    }

    async fn take_step(&mut self, steps: &[Step], at: usize) -> Result<(), Failure> {
        let step = &steps[at];
        self.variables = self.variables_of(step.agent);
        let is_own = |step: &Step| step.command().is_some_and(|command| !command.is_over_http());
        if at > 0 && (steps[at - 1].agent != step.agent || !is_own(&steps[at - 1])) {
            self.sessions.agents[step.agent].iter_mut().for_each(Session::forget_page);
        }
        let own = steps[at..].iter().filter(|later| later.agent == step.agent);
        // An action must know of every check on it, however many steps lie between.
        let mut commands = own.map_while(Step::command).fuse();
        let mut upcoming = Vec::from_iter(commands.next());
        upcoming.extend(commands.take_while_inclusive(|it| !acts_on_page(it)));
        if step.command().is_none_or(Command::needs_page) && !matches!(step.what, StepKind::Together(_)) {
            self.enter(step, &upcoming, false).await?;
        }
        if let StepKind::Command(command) = &step.what {
            return self.run_command(step, command, &upcoming[1..], false).await;
        }
        let (record, started) = (self.record(step, &self.describe(&step.what), false), Instant::now());
        let taken = match &step.what {
            StepKind::Goal(goal) => self.reach(at, goal, record).await,
            StepKind::Together(together) => self.take_together(together).await,
            StepKind::Command(_) => Ok(()),
        };
        self.close(step, record, started.elapsed(), &taken);
        taken
    }

    /// Opens the agent's start address, unless it has a page already or this step opens one.
    pub async fn enter(&mut self, step: &Step, upcoming: &[&Command], inner: bool) -> Result<(), Failure> {
        match &self.scenario.agents[step.agent].url {
            Some(url) if !self.sessions.has_page(step.agent) && step.opens().is_none() => {
                self.run_command(step, &Command::Act(Action::plain(Verb::Open, url)), upcoming, inner).await
            }
            _ => self.sessions.start(step.agent, &self.variables).await,
        }
    }

    /// Runs one command and records it. `inner` says that it is part of the step above it.
    pub async fn run_command(
        &mut self,
        step: &Step,
        what: &Command,
        later: &[&Command],
        inner: bool,
    ) -> Result<(), Failure> {
        let (record, started) = (self.record(step, &self.shown(what), inner), Instant::now());
        let made = self.sessions.run(step.agent, what, later, &mut self.variables).await;
        self.failed_command = made.is_err().then(|| (step.agent, what.clone()));
        self.close(step, record, started.elapsed(), &made);
        if let Some(name) = what.captures().filter(|_| made.is_ok()) {
            self.note(record, &self.variables.show(&format!("it is \"${{{name}}}\"")));
        }
        if matches!(what, Command::Act(_)) && self.sessions.has_page(step.agent) {
            self.add_screenshot(step, record).await;
        }
        made
    }

    async fn add_screenshot(&mut self, step: &Step, record: usize) {
        let wanted = self.farm.options.screenshots == Screenshots::Steps;
        let Some(session) = self.sessions.agents[step.agent].as_mut().filter(|_| wanted) else { return };
        match pictures::picture(session, None).await.and_then(|picture| self.farm.reserve_image(picture)) {
            Ok(picture) => self.attempt.steps[record].picture = Some(picture),
            Err(why) => self.note(record, &format!("no screenshot: {why}")),
        }
    }

    async fn collect_evidence(&mut self, failure: Option<&Failure>) {
        self.attempt.error = failure.map(|failure| self.clean(&failure.message));
        let (failed, options, mut sessions) =
            (failure.is_some(), &self.farm.options, std::mem::take(&mut self.sessions.agents));
        for (at, (agent, session)) in self.scenario.agents.iter().zip(&mut sessions).enumerate() {
            let Some(session) = session else { continue };
            let mut evidence = Evidence { agent: agent.name.clone(), ..Evidence::default() };
            let mut add = |what: &str, picture: Result<Image, String>| match picture
                .and_then(|it| self.farm.reserve_image(it))
            {
                Ok(picture) => evidence.images.push((what.to_owned(), picture)),
                Err(why) => evidence.notes.push(self.clean(&format!("No {what}: {why}"))),
            };
            drop(session.read_console().await);
            if options.screenshots >= if failed { Screenshots::Failures } else { Screenshots::End } {
                let marked = match self.failed_command.as_ref().filter(|(failed, _)| *failed == at) {
                    Some((_, command)) => tabherd_flow::subject_of(session, command, &self.variables).await,
                    None => None,
                };
                let caption = if marked.is_some() {
                    "screenshot, with the step's element marked"
                } else {
                    "screenshot"
                };
                add(caption, pictures::picture(session, marked.as_deref()).await);
            }
            if options.record {
                add("recording", pictures::recording(session).await);
            }
            if failed && let Ok(reply) = session.call("browser_logs", json!({"requests": true})).await {
                // Their ids mean nothing once the tab has closed.
                let requests = reply.view.iter().flat_map(View::listed_requests);
                evidence.requests = requests.map(|request| self.clean(request)).collect();
            }
            if failed && let Ok(reply) = session.call("browser_snapshot", json!({})).await {
                let lines: Vec<&str> = reply
                    .url()
                    .into_iter()
                    .chain(reply.view.iter().flat_map(|view| view.text.lines()))
                    .collect();
                evidence.page = Some(self.secrets.scrub(&lines.join("\n")).into_owned());
            }
            evidence.console = session.console.iter().map(|line| self.clean(line)).collect();
            self.attempt.evidence.push(evidence);
        }
        self.sessions.agents = sessions;
    }
}
