//! Reads one step, and writes one so that it reads back the same.

use strum::VariantArray;
use tabherd_config::{Chord, Viewport, wildcard};
use toml_edit::{Array, InlineTable, Value};

use super::checks::{self, PLACING, method_and_url};
use super::entry::{Content, Entry, FileResult, advice};
use super::targets::{self, Use};
use crate::action::{Action, Body, Capture, Command, HttpRequest, Mock, Source, clock_time};
use crate::check::request_line;
use crate::scenario::{Goal, StepKind};
use crate::verb::{ELEMENT_KEYS, Verb};

/// The steps that are no [`Verb`], each with the keys that may stand beside it. Any step may have `as`.
pub const OTHER_STEPS: [(&str, &[&str]); 8] = [
    ("expect", &[]),
    ("goal", &["criteria", "max_steps"]),
    ("capture", &["from", "in", "nth", "attribute", "pattern"]),
    ("request", &["headers", "json", "body", "status"]),
    ("mock", &["json", "body", "status", "abort"]),
    ("emulate", &[]),
    ("use", &["with"]),
    ("together", &["succeed", "otherwise"]),
];
/// What `from` may be, other than an element.
pub const SOURCE_KEYS: [&str; 3] = ["url", "json", "script"];
pub const EMULATION_KEYS: [&str; 6] = ["device", "color_scheme", "locale", "timezone", "location", "offline"];

/// The key of each kind of step, with those that may stand beside it.
pub fn step_kinds() -> Vec<(&'static str, Vec<&'static str>)> {
    let verbs = Verb::VARIANTS.iter().map(|verb| {
        let placing = (verb.takes_element() || verb.companion() == Some("on")).then_some(PLACING);
        (verb.key(), verb.companion().into_iter().chain(placing.into_iter().flatten()).collect())
    });
    let all = verbs.chain(OTHER_STEPS.map(|(key, beside)| (key, beside.to_vec())));
    all.map(|(key, beside)| (key, [&["as"], &beside[..]].concat())).collect()
}

/// The key that says what kind of step this is, once the others are known to go with it. A lone `as` has none.
pub fn main_key(step: &Entry) -> FileResult<Option<&Entry>> {
    if step.fields().is_empty() {
        return Err(step.error("a step is a table, such as { click = 'button \"Save\"' }"));
    }
    let all = step_kinds();
    let kinds: Vec<&str> = all.iter().map(|&(key, _)| key).collect();
    let mut given = step.fields().iter().filter(|field| kinds.contains(&&*field.key));
    let (first, second) = (given.next(), given.next());
    if let (Some(first), Some(second)) = (first, second) {
        return Err(second.error(format!("`{}` and `{}` must be steps of their own", first.key, second.key)));
    }
    let Some(main) = first else {
        return step.only("a step", &[&kinds[..], &["as"]].concat()).map(|()| None);
    };
    let beside =
        all.iter().filter(|(key, _)| *key == main.key).flat_map(|(_, beside)| beside.iter().copied());
    let known: Vec<&str> = std::iter::once(&*main.key).chain(beside).collect();
    step.only(&format!("`{}`", main.key), &known).map(|()| Some(main))
}

fn verb_of(main: &Entry) -> Option<Verb> {
    Verb::VARIANTS.iter().copied().find(|verb| verb.key() == main.key)
}

/// Reads one entry of `steps`, other than the two that hold further steps. A lone `as` gives no step.
pub fn read(step: &Entry) -> FileResult<Vec<StepKind>> {
    let Some(main) = main_key(step)? else { return Ok(Vec::new()) };
    let command = match (verb_of(main), &*main.key) {
        (Some(verb), _) => Command::Act(action(verb, main, step)?),
        (_, "goal") => return Ok(vec![goal(main, step)?]),
        (_, "expect") => return expectations(main),
        (_, "capture") => Command::Capture(capture(main, step)?),
        (_, "request") => Command::Request(request(main, step)?),
        (_, "mock") => Command::Mock(mock(main, step)?),
        (_, "emulate") => {
            Command::Emulate(main.only("`emulate`", &EMULATION_KEYS).and_then(|()| main.pairs())?)
        }
        (_, key) => return Err(main.error(format!("`{key}` cannot stand here"))),
    };
    Ok(vec![StepKind::Command(command)])
}

pub fn expectations(expect: &Entry) -> FileResult<Vec<StepKind>> {
    Ok(checks::read(expect)?.into_iter().map(|check| StepKind::Command(Command::Expect(check))).collect())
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
    let mut action = Action { verb, targets: Vec::new(), words: Vec::new() };
    if verb.takes_element() {
        action.targets.push(targets::read(main, Some(step), Use::Action)?);
    } else {
        action.words.push(word(verb, main)?);
    }
    match (verb.companion(), verb.companion().and_then(|key| step.get(key))) {
        (Some(key), None) if verb.takes_element() => {
            return Err(main.error(format!("`{0}` needs `{key}`: {{ {0} = …, {key} = … }}", verb.key())));
        }
        (Some("on"), None) if PLACING.iter().any(|key| step.get(key).is_some()) => {
            return Err(main.error("`in` and `nth` need an `on` beside them"));
        }
        (Some(key), Some(other)) if ELEMENT_KEYS.contains(&key) => {
            action.targets.push(targets::read(other, (!verb.takes_element()).then_some(step), Use::Action)?);
        }
        (_, Some(options)) if verb == Verb::Select => {
            let options: FileResult<Vec<&str>> = options.list().iter().map(Entry::text).collect();
            action.words.extend(options?.into_iter().map(str::to_owned));
        }
        (_, Some(files)) if verb == Verb::Upload => {
            action.words = files.filled_list().and(files.all_words())?
        }
        (_, Some(text)) => action.words.push(text.text()?.to_owned()),
        _ => {}
    }
    Ok(action)
}

fn word(verb: Verb, entry: &Entry) -> FileResult<String> {
    let text = if verb == Verb::Login { entry.text()? } else { entry.words()? };
    if let Some(known) = verb.choices().filter(|known| !known.contains(&text)) {
        return Err(entry.error(format!("`{}` cannot be \"{text}\"; {}", entry.key, advice(text, known))));
    }
    match verb {
        _ if text.contains("${") && matches!(verb, Verb::Press | Verb::Resize | Verb::Clock) => {}
        Verb::Press => drop(text.parse::<Chord>().map_err(|error| entry.error(error.message))?),
        Verb::Resize => drop(entry.parsed::<Viewport>()?),
        Verb::Tab => drop(entry.number(100)?),
        Verb::Pause => drop(entry.duration()?),
        Verb::Clock => drop(clock_time(text).map_err(|error| entry.error(error))?),
        _ => {}
    }
    Ok(if verb == Verb::Unmock { checks::single_stars(text) } else { text.to_owned() })
}

fn capture(name: &Entry, step: &Entry) -> FileResult<Capture> {
    let given = |key| step.get(key).map(|entry| entry.words().map(str::to_owned)).transpose();
    let from = step
        .get("from")
        .ok_or_else(|| name.error("`capture` needs `from`: { capture = \"order\", from = … }"))?;
    let source = match from.fields() {
        [only] if only.key == "url" => Source::Url,
        [only] if only.key == "json" => Source::Json(only.words()?.to_owned()),
        [only] if only.key == "script" => Source::Script(only.words()?.to_owned()),
        _ => Source::Element(targets::read(from, Some(step), Use::Check)?),
    };
    if !matches!(source, Source::Element(_)) {
        step.only("a capture from no element", &["capture", "from", "pattern", "as"])?;
    }
    let pattern = given("pattern")?;
    if pattern.as_deref().is_some_and(|pattern| wildcard::parts(pattern).len() == 1) {
        return Err(step.error("`pattern` needs a * for the part to capture, as in \"Order * placed\""));
    }
    Ok(Capture {
        name: name.words()?.trim().to_owned(),
        from: source,
        attribute: given("attribute")?,
        pattern,
    })
}

fn body(step: &Entry) -> FileResult<Body> {
    match (step.get("json"), step.get("body")) {
        (Some(_), Some(body)) => Err(body.error("give either `json` or `body`")),
        (Some(json @ Entry { content: Content::Text(text), .. }), None) => serde_json::from_str(text)
            .map(Body::Json)
            .map_err(|it| json.error(format!("`json` is not JSON: {it}"))),
        (Some(json), None) => Ok(Body::Json(json.json())),
        (None, body) => Ok(Body::Text(body.map_or(Ok(""), Entry::text)?.to_owned())),
    }
}

fn request(main: &Entry, step: &Entry) -> FileResult<HttpRequest> {
    let ((method, url), body) = (method_and_url(main)?, body(step)?);
    Ok(HttpRequest {
        method: method.unwrap_or_else(|| if body.text().is_empty() { "GET" } else { "POST" }.to_owned()),
        url,
        headers: step.get("headers").map_or(Ok(Vec::new()), Entry::pairs)?,
        body,
        status: step.get("status").map(checks::status).transpose()?,
    })
}

fn mock(main: &Entry, step: &Entry) -> FileResult<Mock> {
    let (method, url) = method_and_url(main)?;
    let aborts = step.get("abort").map_or(Ok(false), Entry::parsed)?;
    if aborts {
        step.only("a mock that aborts", &["mock", "abort", "as"])?;
    }
    let status = step.get("status").map_or(Ok(200), checks::status)?;
    Ok(Mock { method, url, status: (!aborts).then_some(status), body: body(step)? })
}

pub fn write(step: &Command) -> InlineTable {
    let mut table = InlineTable::new();
    match step {
        Command::Act(action) => write_action(&mut table, action),
        Command::Expect(check) => table.extend([("expect", checks::write(check))]),
        Command::Capture(Capture { name, from, attribute, pattern }) => {
            table.insert("capture", name.into());
            let other = |key, value: Value| [("from", InlineTable::from_iter([(key, value)]))];
            match from {
                Source::Element(target) => targets::write(&mut table, "from", target),
                Source::Url => table.extend(other("url", true.into())),
                Source::Json(path) => table.extend(other("json", path.into())),
                Source::Script(script) => table.extend(other("script", script.into())),
            }
            table.extend(
                attribute.iter().map(|it| ("attribute", it)).chain(pattern.iter().map(|it| ("pattern", it))),
            );
        }
        Command::Request(HttpRequest { method, url, headers, body, status }) => {
            table.insert("request", request_line(Some(method), url).into());
            table.extend((!headers.is_empty()).then(|| ("headers", InlineTable::from_iter(headers.clone()))));
            write_exchange(&mut table, body, *status);
        }
        Command::Mock(Mock { method, url, status, body }) => {
            table.insert("mock", request_line(method.as_deref(), url).into());
            table.extend(status.is_none().then_some(("abort", true)));
            write_exchange(&mut table, body, *status);
        }
        Command::Emulate(parts) => table.extend([("emulate", InlineTable::from_iter(parts.clone()))]),
    }
    table
}

fn write_exchange(table: &mut InlineTable, body: &Body, status: Option<u16>) {
    let key = if matches!(body, Body::Json(_)) { "json" } else { "body" };
    table.extend(Some(body.text()).filter(|text| !text.is_empty()).map(|text| (key, text)));
    table.extend(status.map(|status| ("status", i64::from(status))));
}

fn write_action(table: &mut InlineTable, Action { verb, targets, words }: &Action) {
    let (mut targets, mut words) = (targets.iter(), words.iter());
    match if verb.takes_element() { targets.next() } else { None } {
        Some(target) => targets::write(table, verb.key(), target),
        None => table.extend(words.next().map(|word| (verb.key(), word))),
    }
    match (verb.companion(), targets.next(), words.as_slice()) {
        (Some(key), Some(target), _) => table.extend([(key, targets::as_table(target))]),
        (Some(key), None, [word]) => table.extend([(key, word)]),
        (Some(key), None, words) if verb.takes_element() => {
            table.extend([(key, words.iter().collect::<Array>())])
        }
        _ => {}
    }
}
