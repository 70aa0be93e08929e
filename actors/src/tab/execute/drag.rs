//! The drag step: which of its two ends the policy judges, and what the agent is told of the drop.

use tabherd_config::{Modifiers, invalid};
use tabherd_policy::{Action, Verdict};
use tabherd_protocol::api::approvals::GateKind;
use tabherd_providers::browser::{Aim, DragOutcome, Purpose, Target};

use super::StepRunner;
use super::steps::position;
use crate::tab::approval::Halt;

pub(super) async fn drag(
    step: &mut StepRunner<'_>,
    from: Aim,
    to: Aim,
    modifiers: Modifiers,
) -> Result<(), Halt> {
    let (tab, page) = (step.tab, step.page);
    for (end, other) in [(from, to), (to, from)] {
        if other.is_in_viewport() && !end.is_in_viewport() && page.point_in_view(end).await?.is_none() {
            let fact = "One end of the drag is out of view, and scrolling would move the point at the other.";
            let advice = "Give a ref for each end, or scroll first.";
            return Err(invalid(format!("{fact} {advice}")).into());
        }
    }
    let onto = page.resolve(to, Purpose::Drop).await?;
    let held = page.resolve(from, Purpose::Point).await?;

    // Pressing a button is half a click, and some pages need no more. A drag out of a secret field edits it.
    let press = if held.control.secret { Action::Type(&held.control) } else { Action::Click(&held.control) };
    let drop = Action::Drag { onto: &onto.control };
    let is_about_press = match tab.policy().verdict(held.origin.as_ref(), press).await {
        Verdict::Allow => false,
        Verdict::Ask(GateKind::Action) | Verdict::Refuse(_) => true,
        Verdict::Ask(_) => tab.policy().verdict(onto.origin.as_ref(), drop).await == Verdict::Allow,
    };
    if is_about_press {
        let verb = format!("{modifiers}drag, onto {}, the", onto.description);
        step.authorize_input(&held.tied_to(&onto), press, &verb).await?;
    } else {
        let (start, end) = (position(from, &held), position(to, &onto));
        let verb = format!("{modifiers}drag{start} {} onto{end}", dragged(&held, &onto));
        step.authorize_input(&onto.tied_to(&held), drop, &verb).await?;
    }

    step.call.targets = vec![held.clone(), onto.clone()];
    let _keys = page.hold(modifiers).await?;
    match page.drag(&held, &onto, to).await? {
        DragOutcome::Change => {}
        DragOutcome::Request => tab.note("the drop sent a request, but the page shows nothing new"),
        DragOutcome::Canvas => tab.note("only a screenshot shows what the drag did on the canvas"),
        DragOutcome::Nothing => {
            let fact = format!("Nothing took the drag of {}: the page is as it was.", held.description);
            let advice = "It may have a handle, or take no drop there.";
            return Err(invalid(format!("{fact} {advice}")).into());
        }
    }
    Ok(())
}

/// Two handles of a list have the same name, and only their rows tell them apart.
fn dragged(held: &Target, onto: &Target) -> String {
    match &held.row {
        row if row.is_empty() || *row == onto.row => held.description.clone(),
        row => format!("{} of the row \"{row}\"", held.description),
    }
}
