//! Steps that several agents take at the same moment, and the check on how many of them succeed.

use futures::future::join_all;
use itertools::Itertools;
use tabherd_config::ErrorCode;
use tabherd_flow::action::Command;
use tabherd_flow::scenario::{Step, Together};
use tabherd_flow::variables::Variables;
use tabherd_flow::{Cause, Failure, get_ready};
use tokio::time::Instant;

use super::attempt::Runner;
use super::outcome::StepStatus;

/// One agent's part.
struct Branch<'t> {
    agent: usize,
    steps: Vec<&'t Step>,
    /// What it captures is its own until the end.
    variables: Variables,
    /// Why it did not succeed.
    loss: Option<Failure>,
}

impl<'t> Branch<'t> {
    fn commands(&self) -> Vec<&'t Command> {
        self.steps.iter().filter_map(|&step| step.command()).collect()
    }
}

impl Runner<'_> {
    pub async fn take_together(&mut self, together: &Together) -> Result<(), Failure> {
        let mut branches = Vec::new();
        for agent in together.agents() {
            let steps = together.steps_of(agent).collect_vec();
            self.enter(steps[0], &[], true).await?;
            // Its actions cannot look ahead at the checks after `together`.
            if matches!(steps[0].command(), Some(Command::Act(_))) {
                self.session(steps[0]).mark_requests().await;
            }
            self.session(steps[0]).forget_page();
            branches.push(Branch { agent, steps, variables: self.variables_of(agent), loss: None });
        }
        for round in 0..branches.iter().map(|branch| branch.steps.len()).max().unwrap_or_default() {
            take_round(self, &mut branches, round, together.succeed.is_some()).await?;
        }
        let (winners, losers): (Vec<_>, Vec<_>) = branches.iter().partition(|branch| branch.loss.is_none());
        if together.succeed.is_some_and(|wanted| wanted != winners.len()) {
            let count = format!("{} of {} succeeded.", winners.len(), branches.len());
            let lost =
                losers.first().and_then(|it| Some((&self.scenario.agents[it.agent].name, it.loss.as_ref()?)));
            let why = lost.map(|(name, loss)| format!(" For {name}: {}", loss.message));
            return Err(Failure::new(count + &why.unwrap_or_default()));
        }
        for (loser, check) in losers.iter().cartesian_product(&together.otherwise) {
            self.variables = self.variables_of(loser.agent);
            self.run_command(loser.steps[loser.steps.len() - 1], &Command::Expect(check.clone()), &[], true)
                .await?;
        }
        for Branch { steps, variables, .. } in winners {
            for name in steps.iter().filter_map(|step| step.command()?.captures()) {
                self.variables.copy_from(variables, name);
            }
        }
        Ok(())
    }
}

/// Has every agent that is still in take its next step. All first find their elements, and then all act.
async fn take_round(
    runner: &mut Runner<'_>,
    branches: &mut [Branch<'_>],
    round: usize,
    may_lose: bool,
) -> Result<(), Failure> {
    let mut sessions = runner.sessions.agents.iter_mut().map(Option::as_mut).collect_vec();
    let is_in = |branch: &&mut Branch| branch.loss.is_none() && round < branch.steps.len();
    let active =
        branches.iter_mut().filter(is_in).filter_map(|branch| Some((sessions[branch.agent].take()?, branch)));
    let started = Instant::now();
    let ready = join_all(active.map(async |(session, branch)| {
        let ready = get_ready(session, branch.commands()[round], &branch.variables).await;
        (session, branch, ready)
    }));
    let taken = join_all(ready.await.into_iter().map(async |(session, branch, ready)| {
        let commands = branch.commands();
        // Whoever has not got as far as an action has not been in the race.
        let begun = &commands[..round + usize::from(ready.is_ok())];
        let can_lose = may_lose && begun.iter().any(|command| matches!(command, Command::Act(_)));
        let result = match ready {
            Ok(()) => {
                tabherd_flow::run(session, commands[round], &commands[round + 1..], &mut branch.variables)
                    .await
            }
            Err(failure) => Err(failure),
        };
        (branch, result, can_lose, started.elapsed())
    }));

    let mut outcome = Ok(());
    for (branch, result, can_lose, took) in taken.await {
        let step = branch.steps[round];
        let record = runner.record(step, &branch.commands()[round].shown(&branch.variables), true);
        runner.close(step, record, took, &result);
        match result {
            Err(loss)
                if can_lose
                    && matches!(loss.cause, Cause::NotThere | Cause::Refused(ErrorCode::Disabled)) =>
            {
                runner.attempt.steps[record].mark = StepStatus::Done;
                runner.note(record, &format!("did not succeed: {}", loss.message));
                branch.loss = Some(loss);
            }
            result => outcome = outcome.and(result),
        }
    }
    outcome
}
