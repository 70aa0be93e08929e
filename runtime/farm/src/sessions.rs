//! The threads of one attempt. Each starts with the first step that needs it.

use std::sync::Arc;

use serde_json::json;
use tabherd_config::{Capability, Grants, Scrubber};
use tabherd_flow::action::{Check, Command};
use tabherd_flow::scenario::Scenario;
use tabherd_flow::variables::Variables;
use tabherd_flow::{Failure, Options};

use super::connection::{Connection, Session};
use super::farm::Farm;

pub struct Sessions<'s> {
    farm: &'s Arc<Farm>,
    scenario: &'s Scenario,
    secrets: Scrubber,
    pub agents: Vec<Option<Session>>,
    /// The one for HTTP requests. It is apart from the agents, so that a goal's model cannot send any.
    http: Option<Session>,
}

impl<'s> Sessions<'s> {
    pub fn new(farm: &'s Arc<Farm>, scenario: &'s Scenario, secrets: Scrubber) -> Self {
        Self { farm, scenario, secrets, agents: scenario.agents.iter().map(|_| None).collect(), http: None }
    }

    pub fn has_page(&self, agent: usize) -> bool {
        self.agents[agent].as_ref().is_some_and(|session| session.has_page)
    }

    fn base(&self, agent: usize, variables: &Variables) -> Option<String> {
        let opened = self.agents[agent].as_ref().and_then(|session| session.options.base.clone());
        opened.or_else(|| self.scenario.agents[agent].url.as_deref().map(|url| variables.fill(url)))
    }

    async fn connect(&self, grants: Grants) -> Result<Session, Failure> {
        let connection = Connection::start(self.farm.clone(), grants, self.secrets.clone()).await?;
        Ok(Session::new(connection, self.secrets.clone()))
    }

    /// Starts an agent's thread, unless it has one.
    pub async fn start(&mut self, at: usize, variables: &Variables) -> Result<(), Failure> {
        if self.agents[at].is_some() {
            return Ok(());
        }
        let (scenario, agent, mut grants) =
            (self.scenario, &self.scenario.agents[at], self.farm.grants.clone());
        grants.profile_from = agent.profile.clone().or(grants.profile_from);
        // The daemon runs scripts and mocks only on test sites, where nothing asks.
        grants.can.extend(scenario.has_command(Command::is_scripted).then_some(Capability::Script));
        let options = Options {
            timeout: scenario.timeout,
            base: self.base(at, variables),
            folder: std::path::absolute(&scenario.file).map_err(anyhow::Error::new)?.parent().map(Into::into),
            viewport: agent.viewport,
            watches_console: scenario.has_command(|it| *it == Command::Expect(Check::NoConsoleErrors)),
            ignore_console: scenario.ignore_console.clone(),
            needs_answers: true,
            ignore_requests: scenario.ignore_requests.iter().map(|address| variables.fill(address)).collect(),
        };
        let session = self.connect(grants).await?;
        self.agents[at].insert(session).options = options;
        Ok(())
    }

    /// Runs one of an agent's commands in the session that it is for.
    pub async fn run(
        &mut self,
        agent: usize,
        command: &Command,
        later: &[&Command],
        variables: &mut Variables,
    ) -> Result<(), Failure> {
        if command.is_over_http() {
            let grants =
                Grants { can: [Capability::Http].into(), profile_from: None, ..self.farm.grants.clone() };
            let mut http = match self.http.take() {
                Some(http) => http,
                None => self.connect(grants).await?,
            };
            http.options.base = self.base(agent, variables);
            return tabherd_flow::run(self.http.insert(http), command, later, variables).await;
        }
        self.start(agent, variables).await?;
        // An error in any agent's page is the app's.
        let is_for_all = *command == Command::Expect(Check::NoConsoleErrors);
        for (at, session) in self.agents.iter_mut().enumerate() {
            let Some(session) = session.as_mut().filter(|it| at == agent || is_for_all && it.has_page) else {
                continue;
            };
            let had_page = session.has_page;
            tabherd_flow::run(session, command, later, variables).await?;
            if self.farm.options.record && session.has_page && !had_page {
                session.call("browser_record", json!({"action": "start"})).await?;
            }
        }
        Ok(())
    }

    pub async fn end(self) {
        for session in self.agents.into_iter().chain([self.http]).flatten() {
            session.caller.thread.end().await;
        }
    }
}
