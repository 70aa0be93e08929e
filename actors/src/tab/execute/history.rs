//! Adds each step that a tab has taken to its thread's history, as the call that would take just that step.

use serde_json::{Map, Value, json};
use tabherd_config::{MASK, Modifiers, is_secret_name};
use tabherd_flow::export::TakenStep;
use tabherd_protocol::api::runs::{Action, Element};
use tabherd_providers::browser::{Aim, Direction, FieldKind, Location, Target};

use super::EmulationChange;
use crate::tab::lifecycle::LivePage;
use crate::tab::{Step, TabRef};

/// `targets` are the elements that it was aimed at, and `before` is where the tab was. `follow_up`
/// are the steps that it has turned into, and `prompt` the words of the dialog that was open before it.
pub fn record_step(
    tab: &TabRef,
    page: &LivePage,
    step: &Step,
    targets: &[Target],
    before: Option<&Location>,
    follow_up: &[Step],
    prompt: Option<&str>,
) {
    let record = |taken| tab.services.activity.history.add(&tab.caller, taken);
    match step {
        // A test cannot reach the vault, so it fills the same fields from variables.
        Step::Login { submit, .. } if !targets.is_empty() => {
            for target in targets {
                let fill = ("fill", json!({"text": format!("{MASK} {}", target.description)}));
                let taken = taken_step(tab, page, step, fill, std::slice::from_ref(target), before);
                let after = taken.before.clone();
                record(TakenStep { is_secret: true, loads_page: false, after, ..taken });
            }
            if *submit && follow_up.is_empty() {
                record(taken_step(tab, page, step, ("press", json!({"key": "Enter"})), &[], before));
            }
        }
        _ => {
            if let Some(call) = call_for(step, targets.first(), follow_up) {
                let taken = taken_step(tab, page, step, call, targets, before);
                let is_secret = taken.is_secret || prompt.is_some_and(is_secret_name);
                record(TakenStep { is_secret, ..taken });
            }
        }
    }
}

fn taken_step(
    tab: &TabRef,
    page: &LivePage,
    step: &Step,
    (tool, arguments): (&str, Value),
    targets: &[Target],
    before: Option<&Location>,
) -> TakenStep {
    let (history, scrub) =
        (&tab.services.activity.history, |text: &str| tab.scrubber().scrub(text).into_owned());
    let mut arguments: Map<String, Value> = serde_json::from_value(arguments).unwrap_or_default();
    arguments.retain(|_, value| !value.is_null());
    for value in arguments.values_mut() {
        if let Value::String(text) = value {
            *text = scrub(text);
        }
    }
    let (mut elements, mut locators) = (Vec::new(), Vec::new());
    let is_at_focus = matches!(step, Step::Press { on: None, .. });
    for (at, (key, target)) in ["ref", "to"].into_iter().zip(targets).filter(|_| !is_at_focus).enumerate() {
        // An element that was found by a point or by the focus may have no ref, so it gets one that no page has.
        let reference = target.locator.r#ref.map_or(format!("x{at}"), |number| format!("e{number}"));
        let described =
            || Element::in_text(&format!("- {} [ref={reference}]", scrub(&target.description)), &reference);
        elements.extend(history.element(tab.caller.id, tab.id, &reference).or_else(described));
        arguments.insert(key.to_owned(), reference.into());
        let mut locator = target.locator.clone();
        locator.parts.iter_mut().for_each(|part| part.text = scrub(&part.text));
        locators.push(locator);
    }
    if let Step::Scroll { within: Some(reference), .. } = step {
        elements.extend(history.element(tab.caller.id, tab.id, &reference.to_string()));
    }
    let now = page.location();
    TakenStep {
        call: Action { tool: format!("browser_{tool}"), arguments, elements, ..Action::default() },
        locators,
        is_secret: targets.iter().any(|target| target.control.secret),
        is_native_list: targets.iter().any(|target| target.kind == Some(FieldKind::List)),
        tab: Some(tab.id),
        viewport: Some(page.viewport()),
        before: before.map(|it| scrub(&it.url)).unwrap_or_default(),
        loads_page: before.is_some_and(|it| it.document != now.document),
        after: scrub(&now.url),
    }
}

/// The tool and its arguments other than refs. `None` for a step that changes nothing, or is a part of another.
fn call_for(step: &Step, target: Option<&Target>, follow_up: &[Step]) -> Option<(&'static str, Value)> {
    // A point matters unless it is on a control, which can be clicked anywhere.
    let point = |aim: &Aim| {
        let is_control =
            target.is_some_and(|it| !["canvas", "document", "slider"].contains(&&*it.control.role));
        let is_an_element =
            matches!(aim, Aim::Ref(_)) || is_control && matches!(aim, Aim::Point(_) | Aim::Offset(None, _));
        (!is_an_element).then_some("a point")
    };
    let held = |modifiers: &Modifiers| {
        (!modifiers.is_empty()).then(|| modifiers.keys().map(|(_, name)| name).collect::<Vec<_>>())
    };
    Some(match step {
        Step::Navigate(url) => ("navigate", json!({"url": url})),
        Step::Go(Direction::Back) => ("navigate", json!({"go": "back"})),
        Step::Go(Direction::Forward) => ("navigate", json!({"go": "forward"})),
        Step::Reload => ("navigate", json!({"go": "reload"})),
        // A native list is not opened.
        Step::Click { .. } if target.is_none() => return None,
        Step::Click { at, button, count, modifiers } => (
            "click",
            json!({"at": point(at), "button": button, "count": count, "modifiers": held(modifiers)}),
        ),
        Step::Hover { at, modifiers } => ("hover", json!({"at": point(at), "modifiers": held(modifiers)})),
        Step::Drag { from, to, modifiers } => {
            ("drag", json!({"at": point(from), "to_at": point(to), "modifiers": held(modifiers)}))
        }
        Step::Fill { text, replace, .. } => ("fill", json!({"text": text, "replace": replace})),
        Step::Type { .. } if !follow_up.is_empty() => return None,
        Step::Type { text, .. } => {
            let was_empty =
                target.is_some_and(|it| it.control.text_entry && !it.control.terminal && it.text.is_empty());
            (if was_empty { "fill" } else { "type" }, json!({"text": text}))
        }
        Step::Select { values, .. } => ("select", json!({"values": values})),
        // One character of a password is not kept.
        Step::Press { key, .. }
            if key.key.chars().count() == 1
                && !key.is_shortcut()
                && target.is_some_and(|it| it.control.secret) =>
        {
            ("press", json!({}))
        }
        Step::Press { key, .. } => ("press", json!({"key": key.to_string()})),
        Step::Scroll { within, axis, .. } => {
            let direction = match axis {
                (0, ..0) => "up",
                (0, _) => "down",
                (..0, _) => "left",
                _ => "right",
            };
            ("scroll", json!({"direction": direction, "ref": within.map(|it| it.to_string())}))
        }
        Step::Answer { accept, text } => ("dialog", json!({"accept": accept, "text": text})),
        Step::Wait { until, .. } => {
            ("wait", json!({"text": until.text, "text_gone": until.text_gone, "url": until.url}))
        }
        Step::Resize(viewport) => ("resize", json!({"viewport": viewport})),
        Step::Upload { paths, .. } => match &paths[..] {
            [path] => ("upload", json!({"path": path})),
            paths => ("upload", json!({"paths": paths})),
        },
        Step::Login { username, .. } => ("login", json!({"username": username})),
        Step::Emulate(change) if change.mocks.is_some() || change.clock.is_some() => ("mock", json!({})),
        Step::Emulate(change) => {
            let EmulationChange { color_scheme, locale, timezone, offline, .. } = change;
            let device = change.device.map(|device| device.map_or(json!("desktop"), |device| json!(device)));
            let location =
                change.location.flatten().map(|[latitude, longitude]| format!("{latitude},{longitude}"));
            let parts = json!({
                "device": device, "color_scheme": color_scheme, "locale": locale,
                "timezone": timezone, "location": location, "offline": offline,
            });
            ("emulate", parts)
        }
        Step::Evaluate(script) => ("evaluate", json!({"script": script})),
        _ => return None,
    })
}
