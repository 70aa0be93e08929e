//! Judges whether steps may change something. Those that may are never taken twice.

use tabherd_flow::action::{Action, Command};
use tabherd_flow::lesson::{Exchange, signs_in};
use tabherd_flow::recorder::READ_ONLY_TOOLS;
use tabherd_flow::saved_flow::Step;
use tabherd_flow::verb::Verb;
use tabherd_policy::{changes_nothing, names_a_deed};
use tabherd_protocol::control::Control;

use super::calls::FlowSession;

/// The tools that move about, or prepare what a later click or key sends.
const PREPARING_TOOLS: [&str; 7] = ["navigate", "hover", "scroll", "wait", "resize", "fill", "select"];

fn control(role: &str, name: &str) -> Control {
    Control {
        role: role.to_owned(),
        name: name.to_owned(),
        text_entry: ["textbox", "searchbox", "combobox"].contains(&role),
        ..Control::default()
    }
}

/// Whether taking it again would do nothing twice, whatever its flow does. Even a link may post.
pub fn can_repeat(command: &Command) -> bool {
    use Verb::*;
    match command {
        Command::Act(action) => {
            matches!(action.verb, Open | Hover | Scroll | Pause | Resize | Fill | Select | Login)
        }
        Command::Expect(_) | Command::Capture(_) => true,
        _ => false,
    }
}

/// Whether none of these steps would do anything twice.
pub fn can_repeat_all(steps: &[Step]) -> bool {
    steps.iter().filter_map(|step| step.command.as_ref()).all(can_repeat)
}

/// Whether none of these steps is likely to send a field that was filled before them.
pub fn send_no_form(steps: &[Step]) -> bool {
    let follows_a_link = |command: &Command| match command {
        Command::Act(Action { verb: Verb::Click, targets, .. }) => targets.iter().all(|target| {
            target.role.as_deref() == Some("link")
                && target.name.as_deref().is_some_and(|name| !names_a_deed(&control("link", name)))
        }),
        _ => false,
    };
    steps.iter().filter_map(|step| step.command.as_ref()).all(|it| can_repeat(it) || follows_a_link(it))
}

/// Whether a model's calls only looked something up: each click or key led to another address or was on a
/// control that shows or searches, none was named like a deed, and the page has sent nothing but GETs and
/// one request for each sign-in. `from` is the address that they began at.
pub async fn only_read(session: &mut FlowSession<'_>, from: Option<&str>, exchanges: &[Exchange]) -> bool {
    let (mut url, mut field, mut is_unsent) = (from, None, false);
    let mut sign_ins = 0;
    for Exchange { action, reply } in exchanges {
        let has_moved = reply.url().is_some_and(|now| url.replace(now).is_some_and(|before| before != now));
        let controls: Vec<Control> = action.elements.iter().map(|it| control(&it.role, &it.name)).collect();
        let (tool, submits) = (action.tool.trim_start_matches("browser_"), action.arguments.get("submit"));
        if READ_ONLY_TOOLS.contains(&&*action.tool) || tool == "tabs" {
            continue;
        }
        if tool == "login" || tool == "click" && controls.iter().any(|it| signs_in(&it.name)) {
            sign_ins += usize::from(tool == "login" && action.error.is_none());
            continue;
        }
        if ["fill", "select"].contains(&tool) {
            field = controls.first().cloned();
            is_unsent = !has_moved && !controls.iter().all(changes_nothing);
        }
        if PREPARING_TOOLS.contains(&tool) && submits.is_none_or(|it| *it == false) {
            continue;
        }
        let pressed = controls.last().or(field.as_ref());
        let only_shows = pressed.is_some_and(changes_nothing);
        let is_input = ["click", "press", "fill", "batch"].contains(&tool);
        let is_a_deed = controls.iter().any(|it| !it.text_entry && names_a_deed(it));
        if !is_input || is_a_deed || !has_moved && !only_shows {
            return false;
        }
        is_unsent = false;
    }
    let Ok(log) = session.requests().await else { return false };
    let writes = log.requests.iter().filter(|it| !["GET", "HEAD", "OPTIONS"].contains(&&*it.method)).count();
    !is_unsent && log.last_dropped_write == 0 && writes <= sign_ins
}
