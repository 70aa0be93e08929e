//! A JSON Schema of scenario files, for editors. Its keys come from the lists that the reader checks against, and this
//! module adds what each takes and means. It is of draft 7, which editors of TOML read.

use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::checks::{CHECKS, CONDITIONS, DOWNLOAD_KEYS, PLACING, SENT_KEYS, states};
use super::definitions::DEFINITION_KEYS;
use super::steps::{EMULATION_KEYS, SOURCE_KEYS, step_kinds};
use super::targets::TARGET_KEYS;
use super::{AGENT_KEYS, FILE_KEYS, OWN_KEYS, SHARED_KEYS, VARIABLE_KEYS};
use crate::target::roles;
use crate::verb::Verb;

/// What a key takes, and a sentence on what it means.
type Key = (Value, &'static str);

pub fn schema() -> Value {
    let scenario_keys = [&OWN_KEYS[..], &SHARED_KEYS].concat();
    let needs_goal = json!({"criteria": ["goal"], "max_steps": ["goal"]});
    let mut scenario = table(&scenario_keys, scenario_key, &[]);
    scenario["dependencies"] = needs_goal.clone();
    let mut file = table(&[&scenario_keys[..], &FILE_KEYS].concat(), scenario_key, &[]);
    file["dependencies"] = needs_goal;
    file["dependencies"]["scenario"] = json!({"propertyNames": {"not": {"enum": OWN_KEYS}}});
    file["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    file["title"] = "Tabherd farm scenarios".into();
    file["definitions"] = json!({
        "scenario": scenario,
        "step": step(),
        "checks": one_or_more(either([text(), checks()])),
        "element": either([text(), table(&TARGET_KEYS, element_key, &[])]),
    });
    file
}

fn step() -> Value {
    let kinds = step_kinds();
    let all: Vec<&str> =
        kinds.iter().flat_map(|(main, beside)| [main].into_iter().chain(beside)).copied().collect();
    let mut step = table(&all, step_key, &[]);
    for (main, beside) in &kinds {
        let verb = Verb::VARIANTS.iter().find(|verb| verb.key() == *main);
        let needed = verb.filter(|verb| verb.takes_element()).and_then(|verb| verb.companion());
        let needed = Vec::from_iter(needed.or((*main == "capture").then_some("from")));
        let known = [&[*main][..], beside].concat();
        step["dependencies"][*main] = json!({"propertyNames": {"enum": known}, "required": needed});
        if beside.contains(&"with") {
            step["dependencies"][*main]["properties"] =
                json!({"with": if *main == "use" { pairs() } else { text() }});
        }
    }
    let has_main = kinds.iter().map(|(main, _)| json!({"required": [main]}));
    step["anyOf"] = has_main.chain([json!({"required": ["as"], "maxProperties": 1})]).collect();
    step
}

fn checks() -> Value {
    let mut checks = table(&[&CHECKS[..], &CONDITIONS, &PLACING].concat(), check_key, &[]);
    checks["minProperties"] = 1.into();
    checks["dependencies"] = CONDITIONS.iter().map(|&key| (key, json!(["element"]))).collect();
    checks
}

fn scenario_key(key: &str) -> Option<Key> {
    let steps = || one_or_more(named("step"));
    Some(match key {
        "scenario" => {
            (one_or_more(named("scenario")), "The file's scenarios. A file with one can leave this out.")
        }
        "define" => (map(table(&DEFINITION_KEYS, scenario_key, &["steps"])), "Named steps, for `use`."),
        "params" => {
            (one_or_more(either([text(), pairs()])), "The names that `with` gives, or { name = default }.")
        }
        "import" => (texts(), "Files whose named steps and variables this one uses."),
        "name" => (text(), "Unique in its file."),
        "steps" => (steps(), "Taken in order."),
        "before" => (steps(), "Steps that come first, such as signing in."),
        "after" => (steps(), "Steps that come last, even after a failure."),
        "expect" => (named("checks"), "Checks at the end."),
        "rows" => (
            either([text(), one_or_more(pairs())]),
            "Runs it for each row, given here or in a CSV or JSON file.",
        ),
        "url" => (text(), "Where it starts."),
        "tags" => (texts(), "For --tag and --skip-tag."),
        "vars" => (
            map(either([text(), table(&VARIABLE_KEYS, scenario_key, &["env"])])),
            "Variables, used as ${name}.",
        ),
        "env" => (text(), "The environment variable that gives its value."),
        "default" => (text(), "Its value if the environment has none."),
        "secret" => (flag(), "A value from the environment is redacted unless this is false."),
        "viewport" | "viewports" => {
            (one_or_more(viewport()), "The window's size. With several, it runs once for each.")
        }
        "profile" => (
            text(),
            "An agent whose sign-ins it starts with a private copy of, and whose saved logins it may use.",
        ),
        "agents" => (
            either([texts(), map(table(&AGENT_KEYS, scenario_key, &[]))]),
            "Several users: by name, or how many.",
        ),
        "timeout" => (duration(), "How long a step waits for its element, and a check to come true."),
        "ignore_console" => (texts(), "Console errors that hold one of these do not count."),
        "ignore_requests" => (texts(), "The addresses of long polls, which no check waits for."),
        "goal" | "criteria" | "max_steps" => return step_key(key),
        _ => return None,
    })
}

fn step_key(key: &str) -> Option<Key> {
    let element = || named("element");
    let chosen = |verb: Verb| choice(verb.choices().unwrap_or_default());
    Some(match key {
        "go" => (chosen(Verb::Go), "Goes through the tab's history."),
        "scroll" => (chosen(Verb::Scroll), "Scrolls the page, or `on`."),
        "dialog" => (chosen(Verb::Dialog), "Answers the dialog that waits."),
        "open" => (text(), "Opens an address, or one relative to `url`."),
        "click" | "double_click" | "right_click" | "hover" => (element(), "Uses the mouse on an element."),
        "fill" => (element(), "Replaces a field's value by `with`."),
        "with" => (either([text(), pairs()]), "The text to enter, or the parameters of `use`."),
        "select" => (element(), "Chooses `option` in a list."),
        "option" => (texts(), "The option, or several."),
        "check" | "uncheck" => (element(), "Clicks a box unless it is so already."),
        "press" => (text(), "Presses a key, such as Enter or Control+a."),
        "on" => (element(), "The element to press or scroll on."),
        "upload" => (element(), "Gives `file` to a field or a drop zone."),
        "file" => (texts(), "One path or several, relative to this file."),
        "drag" => (element(), "Drags an element onto `to`."),
        "to" => (element(), "Where it is dropped."),
        "login" => (text(), "Types that user's saved login."),
        "tab" => (number(1), "Switches to the Nth open tab."),
        "resize" => (viewport(), "Changes the window's size."),
        "pause" => (duration(), "Waits. It is seldom needed."),
        "script" => (text(), "Runs JavaScript in the page."),
        "clock" => (text(), "Stops Date at that time."),
        "expect" => (named("checks"), "Checks at this point."),
        "goal" => (text(), "What a model is to do. Its steps are saved for later runs."),
        "criteria" => (texts(), "What the model must prove."),
        "max_steps" => (number(1), "The most turns that the model gets."),
        "capture" => (text(), "Makes a variable of this name from `from`."),
        "from" => (either([element(), table(&SOURCE_KEYS, source_key, &[])]), "What is captured."),
        "attribute" => (text(), "Captures this attribute instead of the text."),
        "pattern" => (text(), "Keeps what its last * stands for."),
        "request" => (text(), "Sends an HTTP request, such as POST /api/items."),
        "mock" => (text(), "Answers the page's requests to an address, such as GET /api/items."),
        "unmock" => (text(), "Lets mocked requests through again."),
        "headers" => (pairs(), "The request's headers."),
        "json" => (json!(true), "The body, as JSON."),
        "body" => (text(), "The body, as text."),
        "status" => (number(200), "The response's status."),
        "abort" => (flag(), "The request fails instead."),
        "emulate" => (table(&EMULATION_KEYS, emulation_key, &[]), "Changes what the tab emulates."),
        "use" => (text(), "Takes the steps of [define.NAME]."),
        "together" => (one_or_more(named("step")), "Steps that the agents take at the same moment."),
        "succeed" => (number(0), "How many of the agents must get through."),
        "otherwise" => (named("checks"), "What must hold for the others."),
        "as" => (texts(), "Who takes this step and those after it: a name, a list, or all."),
        _ => return element_key(key),
    })
}

fn check_key(key: &str) -> Option<Key> {
    let sent = |keys| one_or_more(either([text(), table(keys, request_key, &["to"])]));
    Some(match key {
        "text" => (texts(), "The page shows it as whole words."),
        "no_text" => (texts(), "It is nowhere on the page."),
        "url" => (text(), "The path or the address matches to its end."),
        "title" => (text(), "The whole title matches."),
        "status" => (number(200), "The page's HTTP status."),
        "element" => {
            (named("element"), "There is such an element, and what stands beside this holds for it.")
        }
        "no_element" => (one_or_more(named("element")), "There is no such element."),
        "count" => (text(), "How many match."),
        "texts" => (texts(), "The exact texts of those that match, in order."),
        "value" => (text(), "What the field holds."),
        "state" => (one_or_more(choice(&states())), "A state that it is in."),
        "class" | "no_class" => (texts(), "A class that it has, or lacks."),
        "attribute" => (pairs(), "Attributes, and their values."),
        "no_attribute" => (texts(), "An attribute that it lacks."),
        "style" => (pairs(), "CSS properties, and their computed values."),
        "no_console_errors" => {
            (flag(), "There has been no console error, uncaught exception or failed request.")
        }
        "dialog" => (texts(), "An alert or a waiting dialog says it."),
        "no_dialog" => (flag(), "There has been no alert, and no dialog waits."),
        "download" => (
            one_or_more(either([text(), table(&DOWNLOAD_KEYS, request_key, &["name"])])),
            "A file was downloaded.",
        ),
        "request" => (sent(&SENT_KEYS), "The page has sent such a request."),
        "no_request" => (sent(&SENT_KEYS[..3]), "The page has sent no such request."),
        "storage" | "session_storage" => (pairs(), "Keys of that storage, and their values."),
        "no_storage" | "no_session_storage" => (texts(), "A key that the storage lacks."),
        "script" => (text(), "JavaScript that gives true."),
        _ => return element_key(key),
    })
}

fn element_key(key: &str) -> Option<Key> {
    Some(match key {
        "role" => (choice(&roles()), "Its ARIA role."),
        "name" => (text(), "Its whole name, with * for anything."),
        "test_id" => (text(), "Its data-testid."),
        "css" => (text(), "A CSS selector."),
        "row" => (text(), "A cell of the row that the cell is in."),
        "column" => (text(), "The header of the cell's column."),
        "in" => (named("element"), "Words of its row, card, dialog or heading, or an element around it."),
        "nth" => (number(1), "Which of several matches, from 1."),
        _ => return None,
    })
}

fn request_key(key: &str) -> Option<Key> {
    Some(match key {
        "to" => (text(), "Its method and address, such as POST /orders."),
        "name" => (text(), "The file's name."),
        "body" | "text" => (text(), "A text that it holds."),
        _ => return check_key(key),
    })
}

fn source_key(key: &str) -> Option<Key> {
    Some(match key {
        "url" => (flag(), "The page's address."),
        "json" => (text(), "A path in the answer to the last request, such as items.0.id."),
        "script" => (text(), "JavaScript that gives the value."),
        _ => return None,
    })
}

fn emulation_key(key: &str) -> Option<Key> {
    Some(match key {
        "device" => (text(), "mobile, tablet or desktop."),
        "color_scheme" => (text(), "light or dark."),
        "locale" => (text(), "Such as de-DE."),
        "timezone" => (text(), "Such as Asia/Tokyo."),
        "location" => (text(), "Latitude and longitude, as 52.5,13.4."),
        "offline" => (flag(), "The network is gone."),
        _ => return None,
    })
}

/// A table with these keys and no others. A key that `describe` does not know takes anything.
fn table(keys: &[&str], describe: fn(&str) -> Option<Key>, required: &[&str]) -> Value {
    let property = |key: &&str| {
        let described = describe(key).map(|(takes, means)| json!({"description": means, "allOf": [takes]}));
        ((*key).to_owned(), described.unwrap_or(json!({})))
    };
    let properties: Map<String, Value> = keys.iter().map(property).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn named(definition: &str) -> Value {
    json!({"$ref": format!("#/definitions/{definition}")})
}

fn either<const N: usize>(forms: [Value; N]) -> Value {
    json!({"anyOf": forms[..]})
}

/// A single value counts as a list of one.
fn one_or_more(item: Value) -> Value {
    json!({"if": {"type": "array"}, "then": {"items": item}, "else": item})
}

fn map(value: Value) -> Value {
    json!({"type": "object", "additionalProperties": value})
}

/// A number or a boolean counts as the text that it is written as.
fn text() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}

fn texts() -> Value {
    one_or_more(text())
}

fn pairs() -> Value {
    map(text())
}

/// A text of this form, or one with a parameter of named steps in it.
fn written(pattern: &str) -> Value {
    json!({"type": "string", "pattern": format!(r"^({pattern})$|\$\{{")})
}

fn choice(words: &[&str]) -> Value {
    either([json!({"enum": words}), json!({"type": "string", "pattern": r"\$\{"})])
}

fn number(least: usize) -> Value {
    either([json!({"type": "integer", "minimum": least}), written("[0-9]+")])
}

fn flag() -> Value {
    either([json!({"type": "boolean"}), written("true|false")])
}

fn duration() -> Value {
    written(r" *([0-9.]+ *[a-zA-Zµ]+ *)+")
}

fn viewport() -> Value {
    either([json!({"enum": ["large", "small", "tablet", "mobile"]}), written("[0-9]+ *[xX×] *[0-9]+")])
}
