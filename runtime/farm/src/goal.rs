//! A goal: replayed from its saved steps if it has them, and given to the model only where it must be.

use itertools::Itertools;
use tabherd_config::ErrorCode;
use tabherd_config::wildcard::is_at;
use tabherd_flow::action::{Action, Check, Command};
use tabherd_flow::saved_steps::Key;
use tabherd_flow::scenario::{Goal, Step};
use tabherd_flow::text_search::{TextMatch, find};
use tabherd_flow::tree::Tree;
use tabherd_flow::verb::Verb;
use tabherd_flow::{Cause, Failure};
use url::{Position, Url};

use super::attempt::Runner;
use super::outcome::StepStatus;

/// The model's steps for healing: enough to look, open a menu, press what was moved into it, and finish.
const MAX_HEALING_STEPS: usize = 8;
const ADVICE: &str = "Say what the page must then show, with `criteria` or an `expect`.";

fn is_proof(command: &Command) -> bool {
    matches!(command, Command::Expect(check) if check.can_prove())
}

/// The checks that come after the last action.
fn last_checks(commands: &[Command]) -> &[Command] {
    &commands[commands.iter().rposition(|it| !matches!(it, Command::Expect(_))).map_or(0, |last| last + 1)..]
}

fn ends_in_proof(commands: &[Command]) -> bool {
    last_checks(commands).iter().any(is_proof)
}

/// Whether a model's proof held on a page.
fn held(proof: &Command, tree: &Tree, url: &str) -> bool {
    let found = |text| find(text, &tree.marked_text_of(&tree.whole()));
    match proof {
        Command::Expect(Check::Text(text, None)) => found(text) == TextMatch::Plain,
        Command::Expect(Check::NoText(text, None)) => found(text) == TextMatch::None,
        Command::Expect(Check::Url(pattern)) => is_at(pattern, url),
        _ => false,
    }
}

impl<'s> Runner<'s> {
    /// The scenario's own commands after step `at`, up to the next goal or race.
    fn commands_after(&self, at: usize) -> impl Iterator<Item = &'s Command> + use<'s> {
        self.scenario.steps[at + 1..].iter().map_while(Step::command)
    }

    /// Whether the scenario itself goes on to check something, which then stands for the goal's proof.
    fn is_checked_after(&self, at: usize) -> bool {
        self.commands_after(at).any(is_proof)
    }

    /// Reaches the goal at step `at` of the scenario, by replay or through the model.
    pub async fn reach(&mut self, at: usize, goal: &Goal, record: usize) -> Result<(), Failure> {
        let key = Key::all_of(self.scenario).remove(&at).expect("that step is a goal");
        let options = &self.farm.options;
        let saved = self.farm.saved.get(&self.scenario.file, &key).filter(|_| !options.relearn);
        let saved = saved.filter(|saved| ends_in_proof(saved) || self.is_checked_after(at));
        let commands = match &saved {
            Some(saved) => {
                self.note(record, "replayed from saved steps");
                self.replay(at, goal, saved).await?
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
            Some(why) => {
                self.note(record, &format!("not saved: {why}"));
                let step = &mut self.attempt.steps[record];
                step.unsaved = step.notes.last().cloned();
            }
            None => self.saved_goals.push((key, commands)),
        }
        Ok(())
    }

    /// Replays saved steps, heals broken ones, and gives them as they are now. The checks among them are
    /// never changed.
    async fn replay(&mut self, at: usize, goal: &Goal, saved: &[Command]) -> Result<Vec<Command>, Failure> {
        let (step, mut now) = (&self.scenario.steps[at], Vec::new());
        let all: Vec<&Command> = saved.iter().chain(self.commands_after(at)).collect();
        for (at, what) in saved.iter().enumerate() {
            let record = self.attempt.steps.len();
            let Err(failure) = self.run_command(step, what, &all[at + 1..], true).await else {
                now.push(what.clone());
                continue;
            };
            let has_moved = matches!(failure.cause, Cause::NotThere | Cause::Refused(ErrorCode::Obscured));
            if !has_moved || !matches!(what, Command::Act(_)) || self.farm.options.no_model {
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
             criterion, with browser_wait and a short `text` that the page now shows, in whole words, and that would be the same on \
             another run: no ids, dates or times. Then finish. If something does not hold, finish with success false.",
            self.variables.show(&goal.text),
            if criteria.is_empty() { "." } else { " and all of these criteria hold:" },
        );
        let (page_before, url_before) =
            (self.session(step).outline().await?, self.session(step).url().await?);
        let taken = self.delegate(step, brief, goal.max_steps, record, true).await?;
        let commands: Vec<Command> = taken.iter().map(|taken| self.reusable(step, goal, taken)).collect();
        let (actions, proofs) = commands.split_at(commands.len() - last_checks(&commands).len());
        for taken in actions {
            let inner = self.record(step, &self.shown(taken), true);
            self.attempt.steps[inner].mark = StepStatus::Done;
        }
        // The model's wait also finds part of a word, and what it has typed. A replay would not.
        for proof in proofs {
            let checked = self.run_command(step, proof, &[], true).await;
            checked.map_err(|it| {
                Failure::new(format!("The model claimed success, but its proof failed. {}", it.message))
            })?;
        }
        let is_idle = |proof| !actions.is_empty() && held(proof, &page_before, &url_before);
        match last_checks(&taken) {
            _ if self.is_checked_after(at) => Ok(commands),
            [] => Err(Failure::new(format!("The model claimed success, but proved nothing. {ADVICE}"))),
            proofs if proofs.iter().all(is_idle) => Err(Failure::new(format!(
                "The model claimed success, but its proof held before it began. {ADVICE}"
            ))),
            _ => Ok(commands),
        }
    }

    /// A step for saving: with names in place of this attempt's values, and paths in place of this server's
    /// addresses.
    fn reusable(&self, step: &Step, goal: &Goal, taken: &Command) -> Command {
        let base = self.sessions.agents[step.agent]
            .as_ref()
            .and_then(|it| it.options.base.as_deref())
            .and_then(|base| Url::parse(base).ok());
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
