//! Checks on elements: that they are there, how many, and what they are like.

use itertools::Itertools;
use tabherd_config::wildcard::matches_pattern;
use tabherd_protocol::SnapshotNode;
use tabherd_protocol::outline::OutlineNode;

use super::readiness::complete;
use super::{has_undrawn, holds, is_virtual_list};
use crate::check::{Condition, Count, MIXED, STATES};
use crate::failure::Failure;
use crate::locate;
use crate::places::is_container;
use crate::session::{Caller, Session};
use crate::target::{ROWS, Target, is_control, is_named};
use crate::text_search::{STRIKE, folded};
use crate::tree::Tree;

pub async fn absent<C: Caller>(
    session: &mut Session<C>,
    target: &Target,
    is_last: bool,
) -> Result<(), Failure> {
    let tree = session.outline_for(Some(target)).await?;
    if target.within.is_none() {
        session.events.check_no_toast(names_toast(target))?;
    }
    let mut found = locate::all(&tree, target)?;
    // A price that is struck out is still on the page.
    if found.is_empty() && tree.nodes.iter().any(|node| node.is("struck")) {
        let name = target.name.as_ref().map(|name| format!("{STRIKE}{name}{STRIKE}"));
        found = locate::all(&tree, &Target { name, ..target.clone() })?;
    }
    holds(found.is_empty(), || format!("The page has {target}: {}.", locate::listed(&tree, &found)))?;
    // A misspelt column has no cells either.
    if let Some(column) = &target.column {
        let header =
            Target { role: Some("columnheader".to_owned()), name: Some(column.clone()), ..Target::default() };
        let cells = Target { column: Some(column.clone()), ..Target::default() };
        if locate::all(&tree, &header)?.is_empty() && locate::all(&tree, &cells)?.is_empty() {
            return Err(locate::missing(&tree, &cells));
        }
    }
    let parts = locate::parts(&tree, target.within.as_ref())?;
    complete(session, &tree, &parts, is_last)?;
    let Some(name) = target.row.as_ref().or(target.name.as_ref()) else {
        let may_be_in_row =
            target.role.as_deref().is_none_or(|role| !is_container(role) || ROWS.contains(&role));
        let has_list = || parts.iter().cloned().flatten().any(|at| is_virtual_list(&tree, at));
        return holds(!may_be_in_row || target.nth.is_some() || !has_list(), || {
            "It may be out of view in a list. Give its name or a role such as `dialog`, or say where to look with `in`.".to_owned()
        });
    };
    let wanted = folded(name);
    let is_meant = |node: &SnapshotNode| {
        target.role.as_ref().is_none_or(|role| !is_control(role) || *role == node.role)
            && node.value.split(" | ").chain([&*node.name]).any(|text| is_named(&wanted, text))
    };
    holds(!has_undrawn(session, &tree, &parts, name, is_meant).await?, || {
        format!("The page has {target}, out of view in a list.")
    })
}

/// Whether a toast, by its role and its words, is what a target names.
fn names_toast(target: &Target) -> impl Fn(&str, &str) -> bool {
    move |role, words| {
        target.is_in_snapshots()
            && target.role.as_deref().is_none_or(|wanted| wanted == role)
            && target.name.as_deref().is_none_or(|name| is_named(&folded(name), words))
    }
}

/// With `count` or `texts`, the other conditions must hold for every match. Without, there must be one.
pub async fn present<C: Caller>(
    session: &mut Session<C>,
    target: &Target,
    conditions: &[Condition],
    is_last: bool,
) -> Result<(), Failure> {
    let tree = session.outline_for(Some(target)).await?;
    let is_plural = |it: &Condition| matches!(it, Condition::Count(_) | Condition::Texts(_));
    let found = match conditions.is_empty() || conditions.iter().any(is_plural) {
        true => locate::all(&tree, target)?,
        false => vec![locate::one(&tree, target)?],
    };
    if found.is_empty() && conditions.is_empty() {
        return Err(locate::missing(&tree, target));
    }
    let is_narrowed = target.name.is_some() || target.row.is_some();
    let allows = |count: &str, number: usize| count.parse().is_ok_and(|Count(range)| range.contains(&number));
    let needs_all = |condition: &Condition| match condition {
        Condition::Count(count) => !allows(count, usize::MAX) || conditions.len() > 1,
        Condition::Texts(_) => !is_narrowed,
        _ => false,
    };
    let parts = locate::parts(&tree, target.within.as_ref())?;
    let is_whole_list =
        |list: usize| is_virtual_list(&tree, list) && parts.iter().any(|part| part.contains(&list));
    let is_in_list =
        |&at: &usize| tree.role(at) != "columnheader" && tree.lineage(at).skip(1).any(is_whole_list);
    let is_partial = target.nth.is_none() && conditions.iter().any(needs_all) && found.iter().any(is_in_list);
    holds(!is_partial, || {
        "They are in a list that draws only the rows in view, so they cannot be counted. Filter it, or use `nth`.".to_owned()
    })?;
    for condition in conditions {
        match condition {
            Condition::Count(count) => {
                let Count(range) = count.parse().map_err(Failure::new)?;
                holds(range.contains(&found.len()), || match found.len() {
                    0 => locate::missing(&tree, target).message,
                    count => format!("The count is {count}: {}.", locate::listed(&tree, &found)),
                })?;
            }
            Condition::Texts(texts) => has_texts(session, &tree, &found, texts)?,
            _ => {
                for &at in &found {
                    meets(session, &tree.nodes[at], condition).await?;
                }
            }
        }
    }
    if found.is_empty() {
        return absent(session, target, is_last).await;
    }
    // "At most" says that the rest are absent.
    if conditions.iter().any(|it| matches!(it, Condition::Count(count) if allows(count, 0))) {
        complete(session, &tree, &parts, is_last)?;
    }
    session.events.expect_toast(names_toast(target));
    Ok(())
}

fn has_texts<C>(session: &Session<C>, tree: &Tree, found: &[usize], texts: &[String]) -> Result<(), Failure> {
    let fits = |(pattern, &at): (&String, &usize)| {
        let pattern = pattern.split_whitespace().join(" ");
        matches_pattern(&pattern, &tree.shown(at)) && !tree.strikes_out(at, &pattern)
            || pattern.contains(STRIKE) && matches_pattern(&pattern, &tree.marked(at))
    };
    let differs = texts.iter().zip(found).position(|pair| !fits(pair));
    holds(differs.is_none() && texts.len() == found.len(), || {
        let shown = |at: usize| {
            Some(tree.marked(at)).filter(|it| it.contains(STRIKE)).unwrap_or_else(|| tree.shown(at))
        };
        let first = differs.map(|at| format!("Number {} is {}. ", at + 1, session.quoted(&shown(found[at]))));
        format!(
            "{}The count is {}: [{}].",
            first.unwrap_or_default(),
            found.len(),
            locate::listed(tree, found)
        )
    })
}

async fn meets<C: Caller>(
    session: &mut Session<C>,
    node: &OutlineNode,
    condition: &Condition,
) -> Result<(), Failure> {
    match condition {
        Condition::Count(_) | Condition::Texts(_) => Ok(()),
        Condition::State(state) => is_in_state(node, state),
        Condition::Value(pattern) => {
            let no_field = || Failure::not_there("It is no field, so it has no value. Check its `texts`.");
            let value = node.value.as_ref().ok_or_else(no_field)?;
            holds(matches_pattern(pattern, value), || format!("Its value is {}.", session.quoted(value)))
        }
        Condition::Class(wanted) | Condition::NoClass(wanted) => {
            let classes = session.inspect(node, &[]).await?.attributes.remove("class").unwrap_or_default();
            let has = |wanted: &str| classes.split_whitespace().any(|class| matches_pattern(wanted, class));
            let fits =
                wanted.split_whitespace().all(|it| has(it) == matches!(condition, Condition::Class(_)));
            holds(fits, || format!("Its classes are {}.", session.quoted(&classes)))
        }
        Condition::Attribute(name, _) | Condition::NoAttribute(name) => {
            let attributes = session.inspect(node, &[]).await?.attributes;
            let value =
                attributes.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value);
            let fits = match condition {
                Condition::Attribute(_, pattern) => {
                    value.is_some_and(|value| matches_pattern(pattern, value))
                }
                _ => value.is_none(),
            };
            holds(fits, || match value {
                Some(value) => format!("Its {name} is {}.", session.quoted(value)),
                None => format!("It has no attribute {name}."),
            })
        }
        Condition::Style(name, pattern) => {
            let value = session.inspect(node, &[name]).await?.style.remove(name).unwrap_or_default();
            holds(!value.is_empty(), || format!("It has no CSS property {name}."))?;
            holds(matches_pattern(pattern, &value), || format!("Its {name} is {}.", session.quoted(&value)))
        }
    }
}

/// An element that cannot have a state does not have its opposite either: a paragraph is not `unchecked`.
fn is_in_state(node: &OutlineNode, state: &str) -> Result<(), Failure> {
    let is_mixed = node.is("checked=mixed");
    let denied = STATES.iter().find(|[_, opposite]| *opposite == state).map(|[denied, _]| *denied);
    let Some(denied) = denied else {
        let is_so = if state == MIXED { is_mixed } else { node.is(state) };
        return holds(is_so, || format!("It is not {state}."));
    };
    holds(!node.is(denied), || format!("It is {denied}."))?;
    let can_be = match denied {
        "checked" if is_mixed => return Err(Failure::not_there("It is mixed.")),
        "checked" | "expanded" => node.is(state),
        "readonly" => node.value.is_some() && !node.is("disabled"),
        "selected" | "focused" => true,
        _ => is_control(&node.role) || node.role == "group",
    };
    holds(can_be, || format!("It is neither {denied} nor {state}."))
}
