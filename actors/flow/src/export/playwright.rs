//! Writes a test for Playwright Test, as code that is both JavaScript and TypeScript. Every text in it, whoever wrote
//! that, passes through [`literal`].

use itertools::Itertools;
use tabherd_config::{Viewport, wildcard};
use tabherd_protocol::locator::{By, Locator, Part};

use super::secrets::environment_name;
use super::{Line, Test, literal_text};
use crate::action::{Action, Check, Command};
use crate::variables::{Piece, pieces};
use crate::verb::Verb;

const SECRET_HELPER: &str = r#"function secret(name = "") {
  const value = process.env[name];
  if (!value) throw new Error(`Set the environment variable ${name}.`);
  return value;
}

"#;

/// Tabherd waits for an action's requests, and Playwright would leave the page before they are answered.
const WRITES_HELPER: &str = r#"  const writes = new Set();
  context.on("request", (request) => request.method() !== "GET" && writes.add(request));
  context.on("response", (response) => writes.delete(response.request()));
  context.on("requestfailed", (request) => writes.delete(request));
  const saved = () => expect.poll(() => writes.size, "the page's writes are answered").toBe(0);

"#;
const TOUCH: &str = "hasTouch: true, isMobile: true";
const SAVED: &str = "await saved();";

pub fn write(test: &Test) -> String {
    let (mut statements, mut options): (Vec<String>, Vec<String>) = Default::default();
    // The last action's statements, and whether it may have writes under way.
    let (mut last_action, mut may_be_saving) = (0..0, false);
    let mut lines = test.lines.iter().peekable();
    while let Some(line) = lines.next() {
        let Line::Command { command, locators, is_native_list, loads_page } = line else {
            statements.extend(left_out(line));
            continue;
        };
        match command {
            Command::Act(Action { verb: Verb::Dialog, words, .. }) => {
                let later = std::iter::from_fn(|| lines.next_if(|line| dialog_answer(line).is_some()));
                let answers: Vec<&[String]> =
                    std::iter::once(&words[..]).chain(later.filter_map(dialog_answer)).collect();
                statements.insert(last_action.start, answer_dialogs(&answers));
                last_action.end += 1;
            }
            Command::Act(action) => {
                let leaves = matches!(action.verb, Verb::Open | Verb::Go);
                statements.extend((leaves && may_be_saving).then(|| SAVED.to_owned()));
                (last_action.start, may_be_saving) = (statements.len(), !leaves);
                let elements: Vec<String> = locators.iter().map(locator).collect();
                let is_file_field = locators.first().is_some_and(|it| it.is_file_field);
                statements.extend(act(action, &elements, *is_native_list || is_file_field));
                last_action.end = statements.len();
            }
            Command::Expect(check) => statements.push(expect(check)),
            Command::Emulate(parts) => {
                for (key, value) in parts {
                    match emulate(key, value) {
                        Emulation::Now(call) => statements.push(format!("await {call};")),
                        Emulation::Throughout(option) => options.push(option),
                    }
                }
            }
            other => statements.push(unsupported(other)),
        }
        // Playwright waits for no page that a script goes to.
        if let Some(statement) =
            statements[last_action.clone()].last_mut().filter(|_| *loads_page && may_be_saving)
            && let Some(call) = statement.strip_prefix("await ").and_then(|it| it.strip_suffix(';'))
        {
            *statement = format!("await Promise.all([page.waitForEvent(\"load\"), {call}]);");
        }
    }
    statements.extend(may_be_saving.then(|| SAVED.to_owned()));

    let uses = |code: &str| statements.iter().any(|statement| statement.contains(code));
    options.extend(test.viewport.touch.then(|| TOUCH.to_owned()));
    let options: String =
        options.iter().unique_by(|it| it.split(':').next()).map(|it| format!(", {it}")).collect();
    format!(
        "import {{ expect, test }} from \"@playwright/test\";\n\n\
         test.use({{ baseURL: {}, viewport: {}{options} }});\n\n\
         {}test({}, async ({{ context, page }}) => {{\n{}{}}});\n",
        literal(&test.origin),
        size(test.viewport),
        if uses("secret(") { SECRET_HELPER } else { "" },
        literal(&test.name),
        if uses(SAVED) { WRITES_HELPER } else { "" },
        statements.iter().map(|statement| format!("  {statement}\n")).join(""),
    )
}

enum Emulation {
    Now(String),
    /// An option of the test, since Playwright cannot change it in an open page.
    Throughout(String),
}

fn emulate(key: &str, value: &str) -> Emulation {
    let text = literal(value);
    match key {
        "color_scheme" => Emulation::Now(format!("page.emulateMedia({{ colorScheme: {text} }})")),
        "offline" => Emulation::Now(format!("context.setOffline({})", value == "true")),
        "locale" => Emulation::Throughout(format!("locale: {text}")),
        "timezone" => Emulation::Throughout(format!("timezoneId: {text}")),
        "location" => {
            let degrees = |at| value.split(',').nth(at).and_then(|it| it.trim().parse().ok()).unwrap_or(0.0);
            let place = format!("{{ latitude: {}, longitude: {} }}", degrees(0), degrees(1));
            Emulation::Throughout(format!("permissions: [\"geolocation\"], geolocation: {place}"))
        }
        _ if value == "desktop" => Emulation::Throughout("hasTouch: false".to_owned()),
        _ => Emulation::Throughout(TOUCH.to_owned()),
    }
}

fn left_out(line: &Line) -> Option<String> {
    if let Line::LeftOut(what) = line { Some(format!("// Left out: {}", literal(what))) } else { None }
}

fn unsupported(what: impl ToString) -> String {
    format!("test.fixme(true, {});", literal(&format!("Write this step: {}", what.to_string())))
}

fn dialog_answer(line: &Line) -> Option<&[String]> {
    match line {
        Line::Command { command: Command::Act(Action { verb: Verb::Dialog, words, .. }), .. } => Some(words),
        _ => None,
    }
}

/// Playwright must know the answers before the action that opens the dialogs. Each handler sets up the next.
fn answer_dialogs(answers: &[&[String]]) -> String {
    let Some((words, later)) = answers.split_first() else { return String::new() };
    let reply = match words {
        [answer, ..] if answer == "dismiss" => "dialog.dismiss()".to_owned(),
        [_, text] => format!("dialog.accept({})", string(text)),
        _ => "dialog.accept(dialog.defaultValue())".to_owned(),
    };
    match later {
        [] => format!("page.once(\"dialog\", (dialog) => {reply});"),
        later => {
            format!("page.once(\"dialog\", (dialog) => {{ {} return {reply}; }});", answer_dialogs(later))
        }
    }
}

/// `is_native` says that the element is the browser's own list or file field.
fn act(action: &Action, elements: &[String], is_native: bool) -> Vec<String> {
    let Action { verb, words, .. } = action;
    let (word, on) = (words.first().map_or("", String::as_str), elements.first());
    let (element, text) = (on.map_or("page", String::as_str), string(word));
    let list = format!("[{}]", words.iter().map(|word| string(word)).join(", "));
    let one = |call: String| vec![format!("await {call};")];
    match verb {
        Verb::Open => one(format!("page.goto({text})")),
        Verb::Go if word == "back" => one("page.goBack()".to_owned()),
        Verb::Go if word == "forward" => one("page.goForward()".to_owned()),
        Verb::Go => one("page.reload()".to_owned()),
        Verb::Click => one(format!("{element}.click()")),
        Verb::DoubleClick => one(format!("{element}.dblclick()")),
        Verb::RightClick => one(format!("{element}.click({{ button: \"right\" }})")),
        Verb::Hover => one(format!("{element}.hover()")),
        Verb::Fill | Verb::Select if is_native => one(format!("{element}.selectOption({list})")),
        Verb::Fill => one(format!("{element}.fill({text})")),
        Verb::Select => {
            let pick = |word: &String| {
                format!("await page.getByRole(\"option\", {{ name: {} }}).first().click();", string(word))
            };
            one(format!("{element}.click()")).into_iter().chain(words.iter().map(pick)).collect()
        }
        Verb::Press => one(format!("{}.press({text})", on.map_or("page.keyboard", String::as_str))),
        Verb::Upload if is_native => one(format!("{element}.setInputFiles({list})")),
        Verb::Upload => {
            let chosen =
                format!("page.waitForEvent(\"filechooser\").then((chooser) => chooser.setFiles({list}))");
            one(format!("Promise.all([{chosen}, {element}.click()])"))
        }
        Verb::Drag => one(format!(
            "{element}.dragTo({}, {{ steps: 10 }})",
            elements.last().map_or(element, String::as_str)
        )),
        Verb::Scroll => {
            let delta = match word {
                "up" => "0, -600",
                "left" => "-600, 0",
                "right" => "600, 0",
                _ => "0, 600",
            };
            let hover = on.map(|element| format!("await {element}.hover();"));
            hover.into_iter().chain(one(format!("page.mouse.wheel({delta})"))).collect()
        }
        Verb::Tab => {
            let number: usize = word.parse().unwrap_or(1);
            vec![
                format!("await expect.poll(() => context.pages().length).toBeGreaterThanOrEqual({number});"),
                format!("page = context.pages()[{}];", number - 1),
            ]
        }
        Verb::Resize => {
            one(format!("page.setViewportSize({})", size(word.parse().unwrap_or(Viewport::LARGE))))
        }
        _ => vec![unsupported(action)],
    }
}

fn expect(check: &Check) -> String {
    let showing =
        |text: &str| format!("page.getByText({}).filter({{ visible: true }})", string(&literal_text(text)));
    match check {
        Check::Text(text, None) => format!("await expect({}.first()).toBeVisible();", showing(text)),
        Check::NoText(text, None) => format!("await expect({}).toHaveCount(0);", showing(text)),
        Check::Url(pattern) => {
            let (start, end) =
                if pattern.starts_with('/') { ("^[^/]+//[^/]+", "/?([?#]|$)") } else { ("", "") };
            format!(
                "await expect(page).toHaveURL({});",
                regex(start, &wildcard::parts(pattern.trim_end_matches('/')), end)
            )
        }
        other => unsupported(other),
    }
}

fn locator(locator: &Locator) -> String {
    let part = |Part { by, role, text }: &Part| {
        let (role, words) = (literal(role), string(text));
        match by {
            By::Name if text.is_empty() => format!(".getByRole({role})"),
            By::Name => format!(".getByRole({role}, {{ name: {words} }})"),
            By::ExactName => format!(".getByRole({role}, {{ name: {words}, exact: true }})"),
            By::NameAmongSigns => {
                format!(
                    ".getByRole({role}, {{ name: {} }})",
                    regex("^\\W*", std::slice::from_ref(text), "\\W*$")
                )
            }
            By::Css => format!(".locator({words})"),
            By::HasText => format!(".filter({{ hasText: {words} }})"),
            By::HasExactText => format!(".filter({{ has: page.getByText({words}, {{ exact: true }}) }})"),
            By::Nth => format!(".nth({})", text.parse::<usize>().unwrap_or(0)),
            By::Last => ".last()".to_owned(),
            By::Frame => ".contentFrame()".to_owned(),
        }
    };
    format!("page{}", locator.parts.iter().map(part).join(""))
}

fn size(Viewport { width, height, .. }: Viewport) -> String {
    format!("{{ width: {width}, height: {height} }}")
}

/// A regular expression for texts with anything between them. Anything fits a variable too.
fn regex(start: &str, texts: &[String], end: &str) -> String {
    let escaped = |c: char| if "\\^$.|?*+()[]{}".contains(c) { format!("\\{c}") } else { c.to_string() };
    let source = |piece: Piece| match piece {
        Piece::Text(text) => text.chars().map(escaped).collect(),
        Piece::Name(_) => ".*".to_owned(),
    };
    let middle = texts.iter().map(|text| pieces(text).into_iter().map(source).join("")).join(".*");
    format!("new RegExp({})", literal(&format!("{start}{middle}{end}")))
}

/// An expression for a text that may use variables.
fn string(text: &str) -> String {
    let joined = pieces(text).into_iter().map(|piece| match piece {
        Piece::Text(text) => Ok(text.to_owned()),
        Piece::Name(name) => Err(name),
    });
    let joined = joined.coalesce(|first, second| match (first, second) {
        (Ok(first), Ok(second)) => Ok(Ok(first + &second)),
        apart => Err(apart),
    });
    let mut terms =
        joined.filter(|piece| piece.as_deref() != Ok("") || text.is_empty()).map(|piece| match piece {
            Ok(text) => literal(&text),
            Err(name) => format!("secret({})", literal(&environment_name(name))),
        });
    terms.join(" + ")
}

/// A string literal on one line. What could end a comment, or hide code from its reader, is escaped.
fn literal(text: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let quoted = serde_json::Value::from(text).to_string();
    quoted
        .chars()
        .map(|c| if is_hidden(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}
