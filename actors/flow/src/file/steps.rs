//! Reads one step, and writes one so that it reads back the same.

use strum::VariantArray;
use tabherd_config::{Chord, Viewport, parse_duration};
use toml_edit::{Array, InlineTable, Value};

use super::entry::{Content, Entry, FileResult, advice};
use crate::action::{Action, Check, Command};
use crate::scenario::{Goal, StepKind};
use crate::target::{Target, roles};
use crate::verb::{ELEMENT_KEYS, Verb};

const CHECKS: [&str; 11] = [
    "text",
    "no_text",
    "url",
    "title",
    "element",
    "no_element",
    "in",
    "nth",
    "value",
    "state",
    "no_console_errors",
];
const STATES: [&str; 10] = [
    "checked",
    "unchecked",
    "enabled",
    "disabled",
    "expanded",
    "collapsed",
    "selected",
    "pressed",
    "required",
    "invalid",
];

/// Reads one entry of `steps`. A lone `as` gives no step.
pub fn read(step: &Entry) -> FileResult<Vec<StepKind>> {
    if step.fields().is_empty() {
        return Err(step.error("a step is a table, such as { click = 'button \"Save\"' }"));
    }
    let verbs: Vec<&str> = Verb::VARIANTS.iter().map(|verb| verb.key()).chain(["expect", "goal"]).collect();
    let mut given = step.fields().iter().filter(|field| verbs.contains(&&*field.key));
    let (first, second) = (given.next(), given.next());
    if let (Some(first), Some(second)) = (first, second) {
        return Err(second.error(format!("`{}` and `{}` must be steps of their own", first.key, second.key)));
    }
    let Some(main) = first else {
        return step.only("a step", &[&verbs[..], &["as"]].concat()).map(|()| Vec::new());
    };
    match Verb::VARIANTS.iter().find(|verb| verb.key() == main.key) {
        Some(&verb) => Ok(vec![StepKind::Command(Command::Act(action(verb, main, step)?))]),
        None if main.key == "goal" => {
            step.only("a goal", &["goal", "criteria", "max_steps", "as"])?;
            Ok(vec![goal(main, step)?])
        }
        None => step.only("an `expect` step", &["expect", "as"]).and_then(|()| checks(main)),
    }
}

/// Reads a goal. `beside` is the table that holds `text`.
pub fn goal(text: &Entry, beside: &Entry) -> FileResult<StepKind> {
    Ok(StepKind::Goal(Goal {
        text: text.words()?.trim().to_owned(),
        criteria: beside.get("criteria").map_or(Ok(Vec::new()), Entry::all_words)?,
        max_steps: beside.get("max_steps").map(|most| most.number(100)).transpose()?,
    }))
}

fn action(verb: Verb, main: &Entry, step: &Entry) -> FileResult<Action> {
    let placing = (verb.takes_element() || verb.companion() == Some("on")).then_some(["in", "nth"]);
    let known: Vec<&str> =
        [verb.key(), "as"].into_iter().chain(verb.companion()).chain(placing.into_iter().flatten()).collect();
    step.only(&format!("`{}`", verb.key()), &known)?;
    let mut action = Action { verb, targets: Vec::new(), words: Vec::new() };
    if verb.takes_element() {
        action.targets.push(target(main, Some(step))?);
    } else {
        action.words.push(word(verb, main)?);
    }
    match (verb.companion(), verb.companion().and_then(|key| step.get(key))) {
        (Some(key), None) if verb.takes_element() => {
            return Err(main.error(format!("`{0}` needs `{key}`: {{ {0} = …, {key} = … }}", verb.key())));
        }
        (Some(key), Some(other)) if ELEMENT_KEYS.contains(&key) => {
            action.targets.push(target(other, (!verb.takes_element()).then_some(step))?);
        }
        (_, Some(options)) if verb == Verb::Select => {
            let options: FileResult<Vec<&str>> = options.list().iter().map(Entry::text).collect();
            action.words.extend(options?.into_iter().map(str::to_owned));
        }
        (_, Some(text)) => action.words.push(text.text()?.to_owned()),
        _ => {}
    }
    Ok(action)
}

fn word(verb: Verb, entry: &Entry) -> FileResult<String> {
    let text = if verb == Verb::Login { entry.text()? } else { entry.words()? };
    let among = |known: &[&str]| match known.contains(&text) {
        true => Ok(()),
        false => Err(entry.error(format!("`{}` cannot be \"{text}\"; {}", entry.key, advice(text, known)))),
    };
    match verb {
        _ if text.contains("${") && matches!(verb, Verb::Press | Verb::Resize) => {}
        Verb::Go => among(&["back", "forward", "reload"])?,
        Verb::Scroll => among(&["up", "down", "left", "right"])?,
        Verb::Dialog => among(&["accept", "dismiss"])?,
        Verb::Press => drop(text.parse::<Chord>().map_err(|error| entry.error(error.message))?),
        Verb::Resize => drop(entry.parsed::<Viewport>()?),
        Verb::Tab => drop(entry.number(100)?),
        Verb::Pause => drop(parse_duration(text).map_err(|error| entry.error(error.to_string()))?),
        _ => {}
    }
    Ok(text.to_owned())
}

/// Reads a target. `in` and `nth` may stand in the element's own table, or `beside` it.
fn target(entry: &Entry, beside: Option<&Entry>) -> FileResult<Target> {
    let mut target = match &entry.content {
        Content::Table(_) => {
            entry.only("an element", &["role", "name", "in", "nth"])?;
            let part = |key| entry.get(key).map(|part| part.words().map(str::to_owned)).transpose();
            Target { role: part("role")?, name: part("name")?, ..Target::default() }
        }
        _ => Target::parse(entry.words()?),
    };
    let placing = |key| entry.get(key).or_else(|| beside?.get(key));
    target.within = placing("in").map(|within| within.words().map(str::to_owned)).transpose()?;
    target.nth = placing("nth").map(|nth| nth.number(100_000)).transpose()?;
    match (&target.role, &target.name) {
        (None, None) => Err(entry.error("an element needs a role or a name")),
        (Some(role), _) if !roles().contains(&&**role) => {
            Err(entry.error(format!("there is no role `{role}`; {}", advice(role, &roles()))))
        }
        _ => Ok(target),
    }
}

/// The value of an `expect`: a text to see, a table of checks, or a list of either.
pub fn checks(expect: &Entry) -> FileResult<Vec<StepKind>> {
    let mut all = Vec::new();
    for entry in expect.list() {
        if entry.fields().is_empty() {
            all.push(Check::Text(entry.words()?.to_owned()));
        }
        entry.only("`expect`", &CHECKS)?;
        for field in entry.fields() {
            let has = |key| entry.get(key).is_some();
            match &*field.key {
                "text" => all.extend(field.all_words()?.into_iter().map(Check::Text)),
                "no_text" => all.extend(field.all_words()?.into_iter().map(Check::NoText)),
                "url" => all.push(Check::Url(field.words()?.to_owned())),
                "title" => all.push(Check::Title(field.words()?.to_owned())),
                "element" => all.push(element_check(field, entry)?),
                "no_element" => all.push(Check::NoElement(target(field, Some(entry))?)),
                "no_console_errors" => all.extend(field.parsed::<bool>()?.then_some(Check::NoConsoleErrors)),
                _ if has("element") => {}
                "in" | "nth" if has("no_element") => {}
                key => return Err(field.error(format!("`{key}` needs an `element` beside it"))),
            }
        }
    }
    Ok(all.into_iter().map(|check| StepKind::Command(Command::Expect(check))).collect())
}

fn element_check(element: &Entry, beside: &Entry) -> FileResult<Check> {
    let text = |key| beside.get(key).map(|entry| entry.text().map(str::to_owned)).transpose();
    let (value, state) = (text("value")?, text("state")?);
    match state.as_deref().filter(|state| !STATES.contains(state)) {
        Some(state) => Err(element.error(format!("there is no state `{state}`; {}", advice(state, &STATES)))),
        None => Ok(Check::Element { target: target(element, Some(beside))?, value, state }),
    }
}

pub fn write(step: &Command) -> InlineTable {
    let mut table = InlineTable::new();
    match step {
        Command::Act(Action { verb, targets, words }) => {
            let (mut targets, mut words) = (targets.iter(), words.iter());
            match if verb.takes_element() { targets.next() } else { None } {
                Some(target) => write_target(&mut table, verb.key(), target),
                None => table.extend(words.next().map(|word| (verb.key(), word))),
            }
            match (verb.companion(), targets.next(), words.as_slice()) {
                (Some(key), Some(target), _) => {
                    let mut own = InlineTable::new();
                    own.extend(target.role.iter().map(|role| ("role", role)));
                    own.extend(target.name.iter().map(|name| ("name", name)));
                    write_place(&mut own, target);
                    table.insert(key, own.into());
                }
                (Some(key), None, [word]) => table.extend([(key, word)]),
                (Some(key), None, words) if verb.takes_element() => {
                    table.extend([(key, words.iter().collect::<Array>())])
                }
                _ => {}
            }
        }
        Command::Expect(check) => {
            let mut inner = InlineTable::new();
            match check {
                Check::Text(text) => inner.extend([("text", text)]),
                Check::NoText(text) => inner.extend([("no_text", text)]),
                Check::Url(text) => inner.extend([("url", text)]),
                Check::Title(text) => inner.extend([("title", text)]),
                Check::Element { target, value, state } => {
                    write_target(&mut inner, "element", target);
                    inner.extend(value.iter().map(|value| ("value", value)));
                    inner.extend(state.iter().map(|state| ("state", state)));
                }
                Check::NoElement(target) => write_target(&mut inner, "no_element", target),
                Check::NoConsoleErrors => inner.extend([("no_console_errors", true)]),
            }
            table.insert("expect", inner.into());
        }
    }
    table
}

fn write_target(table: &mut InlineTable, key: &str, target: &Target) {
    table.insert(key, target.written().into());
    write_place(table, target);
}

fn write_place(table: &mut InlineTable, target: &Target) {
    table.extend(target.within.iter().map(|within| ("in", within)));
    table.extend(target.nth.map(|nth| ("nth", Value::from(nth as i64))));
}
