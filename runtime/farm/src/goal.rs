//! A goal: replayed from its saved steps if it has them, and given to the model only where it must be.

use itertools::Itertools;
use tabherd_config::ErrorCode;
use tabherd_flow::action::{Action, Check, Command};
use tabherd_flow::saved_steps::Key;
use tabherd_flow::scenario::{Goal, Step, StepKind};
use tabherd_flow::verb::Verb;
use tabherd_flow::{Cause, Failure};
use url::{Position, Url};

use super::attempt::Runner;
use super::outcome::{NOT_SAVED, StepStatus};

/// The model's steps for healing: enough to look, open a menu, press what was moved into it, and finish.
const MAX_HEALING_STEPS: usize = 8;

impl Runner<'_> {
    /// Reaches the goal at step `at` of the scenario, by replay or through the model.
    pub async fn reach(&mut self, at: usize, goal: &Goal, record: usize) -> Result<(), Failure> {
        let key = Key::all_of(self.scenario).remove(&at).expect("that step is a goal");
        let options = &self.farm.options;
        let saved = self.farm.saved.get(&self.scenario.file, &key).filter(|_| !options.relearn);
        let commands = match &saved {
            Some(saved) => {
                self.note(record, "replayed from saved steps");
                self.replay(&self.scenario.steps[at], goal, saved).await?
            }
            None if options.no_model => {
                return Err(Failure::new("This goal has no saved steps, and --no-model was given."));
            }
            None => self.learn(at, goal, record).await?,
        };
        let leaks = commands.iter().any(|step| self.secrets.finds_any_in(&step.to_string()));
        let leak = leaks.then(|| "a step holds a secret".to_owned());
        match self.unsaved.take().or(leak) {
            _ if Some(&commands) == saved.as_ref() => {}
            Some(why) => self.note(record, &format!("{NOT_SAVED}: {why}")),
            None => self.saved_goals.push((key, commands)),
        }
        Ok(())
    }

    /// Replays saved steps, heals broken ones, and gives them as they are now. The checks among them are
    /// never changed.
    async fn replay(&mut self, step: &Step, goal: &Goal, saved: &[Command]) -> Result<Vec<Command>, Failure> {
        let mut now = Vec::new();
        for (at, what) in saved.iter().enumerate() {
            let record = self.attempt.steps.len();
            let Err(failure) = self.run_command(step, what, true).await else {
                now.push(what.clone());
                continue;
            };
            let has_moved = matches!(failure.cause, Cause::NotThere | Cause::Refused(ErrorCode::Obscured));
            if !has_moved || matches!(what, Command::Expect(_)) || self.farm.options.no_model {
                return Err(failure);
            }
            let brief = self.healing_brief(goal, saved, at, &failure);
            let healed = self.delegate(step, brief, Some(MAX_HEALING_STEPS), record, false).await;
            let healed = healed.map_err(|cause| Failure {
                message: format!("{} Healing failed: {}", failure.message, cause.message),
                ..cause
            })?;
            let actions = healed.into_iter().filter(|healed| matches!(healed, Command::Act(_)));
            let actions: Vec<Command> = actions.map(|action| self.reusable(step, goal, &action)).collect();
            let told = actions.iter().map(|action| self.shown(action)).join(", then ");
            let told = if told.is_empty() { "nothing" } else { &told };
            self.attempt.steps[record].mark = StepStatus::Healed;
            self.note(record, &format!("replaced by {told}"));
            now.extend(actions);
        }
        Ok(now)
    }

    fn healing_brief(&self, goal: &Goal, saved: &[Command], at: usize, failure: &Failure) -> String {
        let steps = saved.iter().enumerate().filter(|(_, step)| matches!(step, Command::Act(_)));
        let listed: Vec<String> = steps
            .map(|(number, step)| match number.cmp(&at) {
                std::cmp::Ordering::Less => format!("- done: {}", self.shown(step)),
                std::cmp::Ordering::Equal => format!("- BROKEN: {}", self.shown(step)),
                std::cmp::Ordering::Greater => format!("- later: {}", self.shown(step)),
            })
            .collect();
        let reason = if failure.cause == Cause::NotThere { "is no longer there" } else { "is covered" };
        format!(
            "A recorded test of the open page is being replayed. Its goal: {}\nIts steps:\n{}\n\
             The element of the BROKEN step {reason}. Do what that one step was for, and none of the later ones. \
             Then finish. If the page offers no way to do it, finish with success false: do not work around a fault.",
            self.variables.show(&goal.text),
            listed.join("\n"),
        )
    }

    /// Has the model work a goal out. The steps end in a check, or a later run could not tell success from
    /// failure.
    async fn learn(&mut self, at: usize, goal: &Goal, record: usize) -> Result<Vec<Command>, Failure> {
        let step = &self.scenario.steps[at];
        let criteria: String =
            goal.criteria.iter().map(|it| format!("\n- {}", self.variables.show(it))).collect();
        let brief = format!(
            "You are testing the open page. Goal: {}\nIt has passed only if the goal is reached{}{criteria}\n\
             Take the direct way, since your actions are recorded for replay. Then prove the result, and each \
             criterion, with browser_wait and a short `text` that the page shows and that would be the same on \
             another run: no ids, dates or times. Then finish. If something does not hold, finish with success false.",
            self.variables.show(&goal.text),
            if criteria.is_empty() { "." } else { " and all of these criteria hold:" },
        );
        let taken = self.delegate(step, brief, goal.max_steps, record, true).await?;
        let mut commands: Vec<Command> = taken.iter().map(|taken| self.reusable(step, goal, taken)).collect();
        for taken in &commands {
            let inner = self.record(step, &self.shown(taken), true);
            self.attempt.steps[inner].mark = StepStatus::Done;
        }
        let is_check = |step: &Step| matches!(step.what, StepKind::Command(Command::Expect(_)));
        if matches!(commands.last(), Some(Command::Expect(_)))
            || self.scenario.steps.get(at + 1).is_some_and(is_check)
        {
            return Ok(commands);
        }
        if !goal.criteria.is_empty() {
            self.unsaved = Some("the model showed no proof of the criteria; an `expect` would do".to_owned());
            return Ok(commands);
        }
        let url = Url::parse(&self.session(step).url().await?).map_err(anyhow::Error::new)?;
        let mut parts =
            url.path().split('/').map(|part| if part.contains(char::is_numeric) { "*" } else { part });
        let arrived = Command::Expect(Check::Url(parts.join("/")));
        commands.push(self.reusable(step, goal, &arrived));
        Ok(commands)
    }

    /// A step for saving: with names in place of this attempt's values, and paths in place of this server's
    /// addresses.
    fn reusable(&self, step: &Step, goal: &Goal, taken: &Command) -> Command {
        let base = self.bases[step.agent].as_deref().and_then(|base| Url::parse(base).ok());
        let relative = |address: &mut String| {
            let url = Url::parse(address)
                .ok()
                .filter(|url| base.as_ref().is_some_and(|it| it.origin() == url.origin()));
            *address = url.map_or(address.clone(), |url| url[Position::BeforePath..].to_owned());
        };
        let mut taken = taken.clone();
        match &mut taken {
            Command::Act(Action { verb: Verb::Open, words, .. }) => relative(&mut words[0]),
            Command::Expect(Check::Url(pattern)) => relative(pattern),
            Command::Act(Action {
                verb: Verb::Go | Verb::Dialog | Verb::Scroll | Verb::Tab | Verb::Pause,
                words,
                ..
            }) if words.len() == 1 => {
                return taken;
            }
            _ => {}
        }
        let source = format!("{} {}", goal.text, goal.criteria.join(" "));
        taken.map(&|text| self.variables.unfill(text, &source))
    }
}
