//! The short conversations in which a model helps a replay: to redo one step, or to read one page.

use itertools::Itertools;
use tabherd_config::ToolError;
use tabherd_flow::lesson::Exchange;
use tabherd_flow::reading::page::Page;
use tabherd_flow::recorder::READ_ONLY_TOOLS;
use tabherd_flow::saved_flow::{Flow, Mode, Step};
use tabherd_flow::target::{Target, is_named};
use tabherd_flow::text_search::folded;
use tabherd_flow::variables::{TextKind, Variables};
use tabherd_flow::verb::Verb;
use tabherd_protocol::View;
use tabherd_protocol::api::runs::{Element, NewRun};
use tabherd_providers::models::ToolCall;

use super::effects::can_repeat;
use crate::caller::Caller;
use crate::run::actor::RunContext;
use crate::run::agent_loop::{AgentLoop, Veto};
use crate::run::brief;
use crate::run::machine::Ending;

/// Enough to look, open a menu, press what was moved into it, and finish.
const MAX_STEPS: u32 = 8;
const MAX_EARLIER_PAGES: usize = 3;
const MAX_EARLIER_PAGE_BYTES: usize = 15_000;

pub struct Consultation<'a> {
    pub context: &'a RunContext,
    pub worker: &'a Caller,
    pub flow: &'a Flow,
    pub variables: &'a Variables,
}

/// How a conversation ended, and what the model did in it.
pub type Answer = (Ending, Vec<Exchange>);

impl Consultation<'_> {
    /// Has the model do what step `at` was for, on `page`. `has_acted` says that the steps before it may not be
    /// repeated.
    pub async fn redo(
        &self,
        at: usize,
        trouble: &str,
        page: &Page,
        has_acted: bool,
    ) -> Result<Answer, ToolError> {
        let steps = &self.flow.steps;
        let listed = steps.iter().enumerate().filter_map(|(number, step)| {
            let state = ["done", "BROKEN", "later"][(number.cmp(&at) as isize + 1) as usize];
            Some(format!("- {state}: {}", self.variables.fill(&step.action()?.to_string())))
        });
        let advice = match steps[at].mode {
            Mode::ByModel => {
                "The BROKEN step is what another run chose, and only an example. Make that choice for this goal"
            }
            _ => "Do what the BROKEN step was for, or nothing if it is not needed here",
        };
        let request = format!(
            "Saved steps are being replayed on the open page. Their goal: {}\nThe steps:\n{}\n{}\n{advice}. Take none \
             of the other steps. Then finish. If the page offers no way, or lacks the very record that the goal \
             names, finish with success false.",
            brief::goal(&self.context.run.terms.order),
            { listed }.join("\n"),
            View::of_lines([trouble.to_owned()]),
        );
        let done = &steps[..if has_acted { at } else { 0 }];
        let last_enter = done.iter().rposition(presses_enter);
        let pressed = self.used_controls(done, last_enter, &steps[at]);
        // A script has sent a field that is in no form, and any button may send it again.
        let is_unsafe_to_press = last_enter.is_some()
            && self.worker.sent_forms().is_empty()
            && page.lines.iter().map(|line| &line.node).any(|node| {
                node.reference.is_some()
                    && !node.value.is_empty()
                    && pressed.iter().any(|name| is_named(name, &node.name))
            });
        let _guard = has_acted.then(|| self.worker.sent_forms().guard());
        let verb = |at: usize| steps.get(at).and_then(Step::action).map(|action| action.verb);
        let may_enter = self.flow.reads_only
            || verb(at) == Some(Verb::Click) && last_enter.is_none()
            || verb(at) == Some(Verb::Press)
            || verb(at + 1) == Some(Verb::Press);
        let may_leave = !has_acted || verb(at) == Some(Verb::Open);
        let veto = move |call: &ToolCall, elements: &[Element]| {
            let mut inputs =
                call.arguments["steps"].as_array().into_iter().flatten().chain([&call.arguments]);
            if elements.iter().any(|element| pressed.iter().any(|name| is_named(name, &element.name))) {
                Some("Not done: an earlier step has used that control, and must not be repeated.")
            } else if is_unsafe_to_press && elements.iter().any(|element| element.role == "button") {
                Some("Not done: a field still holds what Enter has sent, and a button may send it again.")
            } else if !may_leave && ["browser_navigate", "browser_open"].contains(&&*call.tool) {
                Some("Not done: earlier steps have taken effect, so go on from this page.")
            } else if !may_enter
                && inputs.any(|it| it["submit"] == true || it["key"].as_str().is_some_and(is_enter))
            {
                Some("Not done: another step sends this form. Do it without Enter.")
            } else {
                None
            }
        };
        self.ask(NewRun { goal: request, ..NewRun::default() }, Box::new(veto)).await
    }

    /// The names of the controls that would repeat one of the steps that are `done`, apart from those of `broken`.
    /// Enter has used the fields before it.
    fn used_controls(&self, done: &[Step], last_enter: Option<usize>, broken: &Step) -> Vec<String> {
        let own: &[Target] = broken.action().map_or(&[][..], |action| &action.targets[..]);
        let name_of = |target: &Target| -> Option<String> {
            Some(folded(&self.variables.fill_as(target.name.as_ref()?, TextKind::Name)))
        };
        let names_in = |step: &Step| -> Vec<String> {
            let targets = step.action().into_iter().flat_map(|action| &action.targets);
            let others =
                targets.filter(|it| !own.iter().any(|own| own.role == it.role && own.name == it.name));
            others.filter_map(name_of).collect()
        };
        let mut used = Vec::new();
        for (at, step) in done.iter().enumerate() {
            let is_sent = last_enter.is_some_and(|enter| at <= enter)
                && step.action().is_some_and(|action| matches!(action.verb, Verb::Fill | Verb::Press));
            if is_sent || !step.command.as_ref().is_some_and(can_repeat) {
                used.extend(names_in(step));
            }
        }
        used
    }

    /// Has the model report from the open page, once all steps are taken. It may go further only in a look-up.
    pub async fn report(&self, earlier: &[Option<Page>]) -> Result<Answer, ToolError> {
        let order = &self.context.run.terms.order;
        let earlier =
            earlier.iter().flatten().map(|page| page.words(MAX_EARLIER_PAGE_BYTES)).dedup().collect_vec();
        let earlier = earlier
            .into_iter()
            .tail(MAX_EARLIER_PAGES)
            .map(|words| format!("\nAn earlier page said:\n{}", View::of_lines([words])));
        let fields =
            self.flow.steps.iter().flat_map(|step| &step.reads).map(|read| &read.pointer).unique().join(", ");
        let request = format!(
            "The goal: {}\nIts steps have been taken already, and have led to the open page. Do not take them again. \
             Call finish with what the page shows{}. If it shows that the goal was not reached, or is about another \
             record than the goal names, finish with success false. A list without items may still be loading: \
             wait before you report it as empty.{}",
            brief::goal(order),
            if fields.is_empty() { fields } else { format!(", and with `result` ({fields})") },
            { earlier }.join(""),
        );
        let may_act = self.flow.reads_only;
        let veto = move |call: &ToolCall, _: &[Element]| {
            let only_looks = READ_ONLY_TOOLS.contains(&&*call.tool)
                || ["browser_wait", "browser_scroll"].contains(&&*call.tool);
            (!may_act && !only_looks)
                .then_some("Not done: the steps have been taken, so only read, and finish.")
        };
        self.ask(NewRun { goal: request, schema: order.schema.clone(), ..NewRun::default() }, Box::new(veto))
            .await
    }

    async fn ask(&self, order: NewRun, veto: Veto) -> Result<Answer, ToolError> {
        let files = self.context.run.terms.order.files.clone();
        let order = NewRun { max_steps: Some(MAX_STEPS), files, ..order };
        let mut agent = AgentLoop::aside(self.context, self.worker, &order, veto);
        let ending = agent.drive().await?;
        Ok((ending, agent.exchanges.unwrap_or_default()))
    }
}

fn is_enter(key: &str) -> bool {
    let key = key.to_lowercase();
    key.ends_with("enter") || key.ends_with("return")
}

fn presses_enter(step: &Step) -> bool {
    step.action().is_some_and(|it| it.verb == Verb::Press && it.words.iter().any(|key| is_enter(key)))
}
