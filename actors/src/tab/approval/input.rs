//! The first check of a deed, for an input that has no yes: it goes ahead, spends an allowance, or asks.

use std::sync::Arc;

use tabherd_config::Effect;
use tabherd_policy::Action;
use tabherd_protocol::api::approvals::GateKind;

use super::{Halt, Question, Subject};
use crate::tab::TabRef;
use crate::tab::execute::CallState;
use crate::tab::intercept::{AllowedBy, Input, InputKind, Permit};
use crate::tab::lifecycle::LivePage;

pub(super) fn describe(page: &LivePage, call: &CallState, action: Action<'_>, question: &Question) -> Input {
    let (target, kind) = match &question.subject {
        Subject::Element(target) => (Some(Arc::new(*target.clone())), InputKind::of(action, target)),
        // The answer to a prompt is something new, which the person has not seen.
        Subject::Dialog(dialog) if dialog.kind != "prompt" => (None, InputKind::Confirming),
        _ => (None, InputKind::Other),
    };
    Input {
        kind,
        verb: question.verb.clone(),
        target,
        effect: action.suggested_effect(),
        document: page.location().document,
        step: call.steps.front().cloned(),
    }
}

/// For an input without a yes: halts with `question` if it must ask and no allowance covers it.
/// Otherwise gives its permit, or `None` if its writes are left to the second check.
pub(super) async fn permit_or_ask(
    tab: &TabRef,
    action: Action<'_>,
    input: &Input,
    asks: Option<GateKind>,
    question: Question,
) -> Result<Option<Permit>, Halt> {
    let change = input.change(question.origin.clone(), None);
    let permit = |by, effect| Ok(Some(Permit::new(tab, by, effect)));
    // In a person's browser a write is blocked, and a yes repeats the input. That would flip a switch
    // back, so a switch asks before the input.
    let cannot_wait = tab.browser_kind.is_remote()
        && input.kind == InputKind::Setting
        && !matches!(action, Action::Choose(_))
        && input
            .target
            .as_ref()
            .is_some_and(|target| target.control.form.is_none() && !tab.policy().is_test_site(&target.url));
    let kind = match asks.or(cannot_wait.then_some(GateKind::Action)) {
        Some(kind) => kind,
        None if matches!(action, Action::UseLogin { .. }) => {
            return permit(AllowedBy::Login, Effect::Account);
        }
        None if input.is_in_terminal() => return permit(AllowedBy::Terminal, Effect::Other),
        None => return Ok(None),
    };
    if matches!(kind, GateKind::Action | GateKind::Upload)
        && let Some(allowance) = tab.policy().spend_allowance(&change).await
    {
        return permit(AllowedBy::Allowance(allowance), change.effect);
    }
    Err(Question { kind, change: (kind != GateKind::Site).then_some(change), ..question }.into())
}
