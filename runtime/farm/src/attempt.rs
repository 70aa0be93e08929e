//! One attempt at one scenario, in threads and browser contexts of its own.

use std::sync::Arc;

use serde_json::json;
use tabherd_config::text::one_line;
use tabherd_config::{Grants, Scrubber};
use tabherd_flow::Failure;
use tabherd_flow::action::{Action, Check, Command};
use tabherd_flow::file::address;
use tabherd_flow::saved_steps::SavedGoal;
use tabherd_flow::scenario::{Scenario, Step, StepKind};
use tabherd_flow::variables::Variables;
use tabherd_flow::verb::Verb;
use tabherd_protocol::Image;
use tokio::time::Instant;

use super::connection::{Connection, Session};
use super::farm::Farm;
use super::options::Screenshots;
use super::outcome::{Attempt, Evidence, StepRecord, StepStatus};
use super::pictures;

pub struct Runner<'s> {
    pub farm: &'s Arc<Farm>,
    pub scenario: &'s Scenario,
    pub variables: Variables,
    pub secrets: Scrubber,
    /// Each agent's session, from its first step on.
    sessions: Vec<Option<Session>>,
    /// What each agent's relative addresses are relative to.
    pub bases: Vec<Option<String>>,
    /// The steps that goals came to. They are saved only if the whole attempt passes.
    pub saved_goals: Vec<SavedGoal>,
    /// Why the goal at hand cannot be saved.
    pub unsaved: Option<String>,
    pub attempt: Attempt,
}

/// Runs one attempt, and says whether another would be of any use.
pub async fn run(farm: &Arc<Farm>, scenario: &Scenario) -> (Attempt, bool) {
    let (started, variables) = (Instant::now(), scenario.variables.for_attempt());
    let mut runner = Runner {
        farm,
        scenario,
        secrets: variables.scrubber(),
        sessions: scenario.agents.iter().map(|_| None).collect(),
        bases: scenario
            .agents
            .iter()
            .map(|agent| agent.url.as_deref().map(|url| variables.fill(url)))
            .collect(),
        variables,
        saved_goals: Vec::new(),
        unsaved: None,
        attempt: Attempt::default(),
    };
    let failure = runner.take_steps().await.err();
    runner.attempt.error = failure.as_ref().map(|failure| runner.clean(&failure.message));
    runner.collect_evidence().await;
    if failure.is_none() {
        farm.saved.keep(&scenario.file, runner.saved_goals);
    }
    runner.attempt.ms = started.elapsed().as_millis() as u64;
    (runner.attempt, failure.is_some_and(|failure| !failure.is_final()))
}

impl Runner<'_> {
    pub fn clean(&self, text: &str) -> String {
        one_line(&self.secrets.scrub(text)).into_owned()
    }

    pub fn session(&mut self, step: &Step) -> &mut Session {
        self.sessions[step.agent].as_mut().expect("an agent enters before its first step")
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
            picture: None,
        });
        self.attempt.steps.len() - 1
    }

    pub fn note(&mut self, record: usize, note: &str) {
        let note = self.clean(note);
        self.attempt.steps[record].notes.push(note);
    }

    /// Completes a record once its step has ended.
    pub fn close<T>(&mut self, step: &Step, record: usize, started: Instant, result: &Result<T, Failure>) {
        let notes = self.sessions[step.agent].as_mut().map(|session| std::mem::take(&mut session.notes));
        notes.into_iter().flatten().for_each(|note| self.note(record, &note));
        let record = &mut self.attempt.steps[record];
        record.ms = started.elapsed().as_millis() as u64;
        record.mark = if result.is_ok() { StepStatus::Done } else { StepStatus::Failed };
    }

    pub fn shown(&self, step: &Command) -> String {
        step.map(&|text| self.variables.show(text)).to_string()
    }

    fn describe(&self, what: &StepKind) -> String {
        match what {
            StepKind::Command(step) => self.shown(step),
            StepKind::Goal(goal) => format!("goal: {}", self.variables.show(&goal.text)),
        }
    }

    async fn take_steps(&mut self) -> Result<(), Failure> {
        let (steps, mut result) = (&self.scenario.steps, Ok(()));
        for (at, step) in steps.iter().enumerate() {
            if result.is_err() {
                self.record(step, &self.describe(&step.what), false);
                continue;
            }
            if at > 0 && steps[at - 1].agent != step.agent {
                self.sessions[step.agent].iter_mut().for_each(Session::forget_page);
            }
            result = self.take_step(at, step).await;
        }
        result
    }

    async fn take_step(&mut self, at: usize, step: &Step) -> Result<(), Failure> {
        if self.sessions[step.agent].is_none() {
            // A first step that opens a page takes the place of the start address.
            if let StepKind::Command(Command::Act(Action { verb: Verb::Open, words, .. })) = &step.what {
                return self.enter(step, &self.variables.fill(&words[0])).await;
            }
            self.enter(step, &self.bases[step.agent].clone().unwrap_or_default()).await?;
        }
        match &step.what {
            StepKind::Command(what) => self.run_command(step, what, false).await,
            StepKind::Goal(goal) => {
                let (record, started) =
                    (self.record(step, &self.describe(&step.what), false), Instant::now());
                let reached = self.reach(at, goal, record).await;
                self.close(step, record, started, &reached);
                reached
            }
        }
    }

    /// Starts the agent's thread and opens its first page.
    async fn enter(&mut self, step: &Step, written: &str) -> Result<(), Failure> {
        let url = address(self.bases[step.agent].as_deref(), written).map_err(Failure::new)?;
        self.bases[step.agent].get_or_insert_with(|| url.to_string());
        let (agent, usual) = (&self.scenario.agents[step.agent], &self.farm.grants);
        let grants =
            Grants { profile_from: agent.profile.clone().or(usual.profile_from.clone()), ..usual.clone() };
        let (record, started) = (self.record(step, &format!("open \"{url}\""), false), Instant::now());
        let entered = async {
            let session =
                Session::new(Connection::start(self.farm.clone(), grants).await?, self.secrets.clone());
            let session = self.sessions[step.agent].insert(session);
            session.call("browser_open", json!({"url": url, "viewport": agent.viewport})).await?;
            if self.farm.options.record {
                session.call("browser_record", json!({"action": "start"})).await?;
            }
            Ok(())
        }
        .await;
        self.close(step, record, started, &entered);
        self.add_screenshot(step, record).await;
        entered
    }

    /// Runs one command and records it. `inner` says that it is one of a goal's saved steps.
    pub async fn run_command(&mut self, step: &Step, what: &Command, inner: bool) -> Result<(), Failure> {
        let text = self.shown(what);
        let (record, started, scenario) = (self.record(step, &text, inner), Instant::now(), self.scenario);
        let made = async {
            let whole = self.whole(step, what)?;
            let session = self.session(step);
            session.take(&whole, scenario, inner).await?;
            // The log is short, and a page that chatters would push an early error out of it.
            let is_watched =
                |step: &Step| matches!(step.what, StepKind::Command(Command::Expect(Check::NoConsoleErrors)));
            if matches!(what, Command::Act(_)) && scenario.steps.iter().any(is_watched) {
                drop(session.read_console().await);
            }
            Ok(())
        }
        .await;
        self.close(step, record, started, &made);
        if matches!(what, Command::Act(_)) {
            self.add_screenshot(step, record).await;
        }
        made
    }

    fn whole(&self, step: &Step, what: &Command) -> Result<Command, Failure> {
        let mut filled = what.map(&|text| self.variables.fill(text));
        match &mut filled {
            Command::Act(Action { verb: Verb::Open, words, .. }) => {
                words[0] =
                    address(self.bases[step.agent].as_deref(), &words[0]).map_err(Failure::new)?.into();
            }
            Command::Act(Action { verb: Verb::Upload, words, .. }) => {
                let file = std::path::absolute(self.scenario.file.with_file_name(&words[0]));
                words[0] = file.map_err(anyhow::Error::new)?.to_string_lossy().into_owned();
            }
            _ => {}
        }
        Ok(filled)
    }

    async fn add_screenshot(&mut self, step: &Step, record: usize) {
        let wanted = self.farm.options.screenshots == Screenshots::Steps;
        let Some(session) = self.sessions[step.agent].as_mut().filter(|_| wanted) else { return };
        match pictures::picture(session).await.and_then(|picture| self.farm.reserve_image(picture)) {
            Ok(picture) => self.attempt.steps[record].picture = Some(picture),
            Err(why) => self.note(record, &format!("no screenshot: {why}")),
        }
    }

    async fn collect_evidence(&mut self) {
        let (failed, options) = (self.attempt.error.is_some(), &self.farm.options);
        for (agent, session) in self.scenario.agents.iter().zip(std::mem::take(&mut self.sessions)) {
            let Some(mut session) = session else { continue };
            let mut evidence = Evidence { agent: agent.name.clone(), ..Evidence::default() };
            let mut add = |what: &str, picture: Result<Image, String>| match picture
                .and_then(|it| self.farm.reserve_image(it))
            {
                Ok(picture) => evidence.images.push((what.to_owned(), picture)),
                Err(why) => evidence.notes.push(self.clean(&format!("No {what}: {why}"))),
            };
            drop(session.read_console().await);
            if options.screenshots >= if failed { Screenshots::Failures } else { Screenshots::End } {
                add("screenshot", pictures::picture(&mut session).await);
            }
            if options.record {
                add("recording", pictures::recording(&mut session).await);
            }
            if failed && let Ok(reply) = session.call("browser_logs", json!({"requests": true})).await {
                let listed = reply.view.iter().flat_map(|view| view.text.lines());
                // Their ids mean nothing once the tab has closed.
                let requests = listed.filter_map(|line| line.strip_prefix("- r")?.split_once(' '));
                evidence.requests = requests.map(|(_, request)| self.clean(request)).collect();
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
            session.caller.thread.end().await;
        }
    }
}
