//! The steps that enter text: filling a field, and typing at the caret.

use tabherd_config::{Chord, ErrorCode, invalid};
use tabherd_policy::{Action, Verdict};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::{FieldKind, InputDelivery, PageError, Purpose, Ref, Target};

use super::steps::StepRunner;
use crate::tab::Step;
use crate::tab::approval::Halt;
use crate::tab::lifecycle::LivePage;

/// The most characters for something that is no text field, where each is a key press of its own.
const MAX_KEY_PRESSES: usize = 2000;

pub(super) async fn fill(
    step: &mut StepRunner<'_>,
    field: Ref,
    text: &str,
    replace: Option<&str>,
) -> Result<(), Halt> {
    let page = step.page;
    let mut target = page.resolve_ref(field, Purpose::Fill).await?;
    if let Some(passage) = replace {
        page.find_passage(&mut target, passage).await?;
    }
    let (action, verb) = match replace {
        Some(passage) => (typing(&target, text), format!("replace \"{passage}\" with \"{text}\" in")),
        None if target.kind == Some(FieldKind::List) => {
            (Action::Choose(&target.control), format!("choose \"{text}\" in"))
        }
        None => (typing(&target, text), typing_verb(&target, text)),
    };
    step.authorize_input(&target, action, &verb).await?;
    Ok(put_text(page, &target, text).await?)
}

/// Gives the steps to take in its place, if the text holds keys that must be judged one by one.
pub(super) async fn type_text(
    step: &mut StepRunner<'_>,
    text: &str,
    into: Option<Ref>,
) -> Result<Vec<Step>, Halt> {
    let page = step.page;
    let target = page.resolve_focus(into).await?;
    let Target { control, description, .. } = &target;
    if !control.text_entry {
        if text.chars().count() > MAX_KEY_PRESSES {
            let why =
                format!("{description} is no text field, so it takes {MAX_KEY_PRESSES} characters at most.");
            return Err(invalid(why).into());
        }
        if let Some(steps) = split_at_first_key(text) {
            return Ok(steps);
        }
    }
    let action = if control.text_entry { typing(&target, text) } else { pressing(step, &target, text).await };
    step.authorize_input(&target, action, &typing_verb(&target, text)).await?;
    page.type_text(&target, text).await?;
    settle_entry(step, &target, text).await?;
    page.check_typed(&target, text).await?;
    if !control.text_entry {
        step.tab.note(format!("{description} is no text field, so it got the text as key presses"));
    }
    Ok(Vec::new())
}

/// Settles after typing or pasting at the caret, and fails if the text did not go in. False if that is in doubt,
/// which a note then says.
pub(super) async fn settle_entry(
    step: &StepRunner<'_>,
    target: &Target,
    text: &str,
) -> Result<bool, PageError> {
    let description = &target.description;
    if step.page.settle().await? == Some(InputDelivery::Swallowed) {
        let fact = format!("The focus left {description}, so not all of the text was typed.");
        return Err(ErrorCode::StaleRef.because(fact).advise("Take a snapshot.").into());
    }
    let is_entered = step.page.check_entered(target, text).await?;
    if !is_entered {
        step.tab
            .note(format!("{description} holds what it held before: the page refused the text, or moved it"));
    }
    Ok(is_entered)
}

/// Makes the first line break Enter, or the first tab Tab, which may act or move the focus.
fn split_at_first_key(text: &str) -> Option<Vec<Step>> {
    let at = text.find(['\n', '\t'])?;
    let typed = |text: &str| (!text.is_empty()).then(|| Step::Type { text: text.to_owned(), into: None });
    let key = Chord::named(if text[at..].starts_with('\n') { "Enter" } else { "Tab" })?;
    let steps = [typed(&text[..at]), Some(Step::Press { key, on: None }), typed(&text[at + 1..])];
    Some(steps.into_iter().flatten().collect())
}

/// Outside a text field, characters may be shortcuts and Space may click, so they are judged as keys.
async fn pressing<'a>(step: &StepRunner<'_>, target: &'a Target, text: &str) -> Action<'a> {
    let press = |key| Action::Press { on: &target.control, key };
    let space_asks = text.contains(' ')
        && step.tab.policy().verdict(target.origin.as_ref(), press("Space")).await
            == Verdict::Ask(GateKind::Action);
    press(if space_asks { "Space" } else { "a" })
}

/// In a terminal, a line break or another control character runs the line.
fn typing<'a>(target: &'a Target, text: &str) -> Action<'a> {
    let runs = target.control.terminal && text.contains(|c: char| c.is_control() && c != '\t');
    if runs { Action::TypeAndSubmit(&target.control) } else { Action::Type(&target.control) }
}

fn typing_verb(target: &Target, text: &str) -> String {
    match &target.control {
        control if control.secret => "type into".to_owned(),
        control if control.terminal => format!("type \"{}\" into", text.replace(['\n', '\r'], "‹Enter›")),
        _ => format!("type \"{text}\" into"),
    }
}

/// Fills a field, in up to three ways if it does not keep the text.
pub(super) async fn put_text(page: &LivePage, target: &Target, text: &str) -> Result<(), PageError> {
    page.fill(target, text).await?;
    match settle_and_check(page, target, text).await {
        Err(PageError::Refused(_)) if page.fill_again(target, text).await? => {}
        checked => return checked,
    }
    match settle_and_check(page, target, text).await {
        Err(PageError::Refused(_)) if page.fill_at_once(target, text).await? => {}
        checked => return checked,
    }
    settle_and_check(page, target, text).await
}

/// An autosave that waits for a yes ends the settling, but must not spare the field its check.
async fn settle_and_check(page: &LivePage, target: &Target, text: &str) -> Result<(), PageError> {
    let settled = page.settle().await.map(drop);
    if matches!(settled, Ok(()) | Err(PageError::Waiting)) {
        page.check_value(target, text).await?;
    }
    settled
}
