//! What a run's model or coding agent is told of its task.

use std::collections::BTreeMap;

use itertools::Itertools;
use tabherd_config::text::{excerpt, percent_encoded};
use tabherd_config::{MASK, Scrubber, ToolError, invalid, is_named_secret, is_secret_name};
use tabherd_flow::variables::{Variable, Variables, names_in};
use tabherd_protocol::api::runs::{DEFAULT_STEPS, MAX_STEPS, NewRun};

/// The limit is far more than a goal needs, and a goal is sent with every request.
const MAX_GOAL_BYTES: usize = 32_000;

const ROLE: &str = "\
You carry out one task for another agent, which cannot answer questions. Work with the tools, then call finish; \
it is all that the other agent reads. Each of your turns is one step and steps are few, so make several calls in a \
turn when none needs an earlier one's result. Old page views are dropped as you go: keep whatever you will need \
later with note. Do only what the task asks. If a person refuses something, do not look for a way round: finish, \
and say so.";

const TEACHING: &str = "\
Your actions are saved, and replayed without you for other values. Take the direct way, stay in one tab, and type the \
task's values exactly as they are given. Click a link rather than open its address. Put what was asked for in the \
`result` of finish, written as the page writes it unless a schema says otherwise.";

/// Refuses a goal or a number of steps that no run can have, and gives the steps.
pub(super) fn check(order: &NewRun) -> Result<u32, ToolError> {
    let used = names_in(&order.goal).chain(order.url.iter().flat_map(|url| names_in(url)));
    let unknown = used.filter(|_| is_template(order)).find(|name| !order.vars.contains_key(*name));
    if let Some((url, variables)) = order.url.as_ref().zip(variables(order)) {
        address(&variables, url)?;
    }
    let given = order.vars.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
    let fact = match (unknown, order.max_steps.unwrap_or(DEFAULT_STEPS)) {
        (Some(name), _) => format!(
            "The variable ${{{}}} has no value. Those given are: {}. Write $${{ for a plain ${{.",
            excerpt(name, 60),
            if order.vars.is_empty() {
                "none".to_owned()
            } else {
                excerpt(&order.vars.keys().join(", "), 400)
            }
        ),
        _ if given > MAX_GOAL_BYTES => format!("The variables are over {MAX_GOAL_BYTES} bytes."),
        _ if order.goal.len() > MAX_GOAL_BYTES || goal(order).len() > MAX_GOAL_BYTES => {
            format!("The goal is over {MAX_GOAL_BYTES} bytes.")
        }
        _ if goal(order).trim().is_empty() => "The goal is empty. Say what is to be done.".to_owned(),
        (None, steps @ 1..=MAX_STEPS) => return Ok(steps),
        _ => format!("`max_steps` must be from 1 to {MAX_STEPS}."),
    };
    Err(invalid(fact))
}

/// Without variables or a flow, `${` is plain text.
fn is_template(order: &NewRun) -> bool {
    !order.vars.is_empty() || order.flow.is_some()
}

/// `None` if `${` is plain text in this run.
pub(super) fn variables(order: &NewRun) -> Option<Variables> {
    let mut variables = Variables::default();
    order.vars.iter().for_each(|(name, value)| variables.define(name, Variable::Given(value.clone())));
    is_template(order).then_some(variables)
}

/// The goal with its variables filled in.
pub(super) fn goal(order: &NewRun) -> String {
    variables(order).map_or_else(|| order.goal.clone(), |variables| variables.fill(&order.goal))
}

/// Variables for a report, with the values of secret names masked.
pub fn shown_vars(vars: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut shown = vars.clone();
    for (_, value) in shown.iter_mut().filter(|(name, _)| is_secret_name(name)) {
        *value = MASK.to_owned();
    }
    shown
}

/// As [`goal`], for a report.
pub(super) fn shown_goal(order: &NewRun) -> String {
    goal(&NewRun { vars: shown_vars(&order.vars), ..order.clone() })
}

/// Adds to `secrets` the values of the run's variables that have secret names.
pub(super) fn add_secrets(order: &NewRun, secrets: &Scrubber) {
    for (name, value) in &order.vars {
        if is_named_secret(name, value) {
            secrets.add(&value.clone().into());
        }
    }
}

/// The goal, and what a schedule's earlier runs have left.
pub(super) fn task(order: &NewRun) -> String {
    [goal(order)].iter().chain(&order.memory).join("\n\n")
}

/// The start address with its variables filled in.
pub(super) fn url(order: &NewRun) -> Option<String> {
    let url = order.url.as_ref()?;
    let Some(variables) = variables(order) else { return Some(url.clone()) };
    let (start, rest) = address(&variables, url).ok()?;
    Some(variables.fill(start) + &rest)
}

/// Splits an address into the variable that begins it, which is an address itself and is left to be filled, and the
/// rest. Values in the rest are percent-encoded, so that a `/`, `?` or `#` in one leads to no other record. One that
/// makes `.` or `..` a segment of the path is refused: no encoding keeps a browser from resolving that.
pub(super) fn address<'u>(variables: &Variables, url: &'u str) -> Result<(&'u str, String), ToolError> {
    let mut encoded = Variables::default();
    for (name, value) in names_in(url).filter_map(|name| Some((name, variables.value(name)?))) {
        encoded.define(name, Variable::Given(percent_encoded(&value)));
    }
    let (start, written) =
        url.split_at(url.find('}').filter(|_| url.starts_with("${")).map_or(0, |at| at + 1));
    let dots = |url: &str| {
        let path = url.split(['?', '#']).next().unwrap_or_default();
        path.split('/').filter(|segment| matches!(*segment, "." | "..")).count()
    };
    let rest = encoded.fill(written);
    if dots(&rest) > dots(written) {
        return Err(invalid(
            "A variable's value is `.` or `..`, which in an address would open another page.",
        ));
    }
    Ok((start, rest))
}

/// The system prompt. What differs between runs comes last, so that a provider can cache the rest.
pub(super) fn system(order: &NewRun, tools: &str, instructions: &str) -> String {
    let steps = order.max_steps.unwrap_or(DEFAULT_STEPS);
    let budget = format!("You start with {steps} steps, and in the last you can only call finish.");
    let teaching = order.flow.as_ref().map(|_| TEACHING);
    [ROLE, tools]
        .into_iter()
        .chain(teaching)
        .chain([&*circumstances(order, instructions), &budget])
        .join("\n\n")
}

/// The operator's instructions, the date, and the files that came with the task.
pub(super) fn circumstances(order: &NewRun, instructions: &str) -> String {
    let instructions = Some(instructions.trim()).filter(|text| !text.is_empty());
    let files = (!order.files.is_empty()).then(|| order.files.join(", "));
    let parts = [
        instructions.map(|text| format!("The operator's instructions for every task:\n{text}")),
        Some(jiff::ZonedDateTime::now().strftime("Today is %A, %Y-%m-%d (UTC%:z).").to_string()),
        files.map(|names| format!("These files came with the task, to read or upload by name: {names}")),
    ];
    parts.into_iter().flatten().join("\n\n")
}
