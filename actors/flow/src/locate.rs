//! Finds a target's elements in a page's outline. Checks and captures do, and steps on what a snapshot has no ref for.

use std::ops::Range;

use itertools::Itertools;
use tabherd_config::wildcard::matches_pattern;
use tabherd_protocol::snapshot::hints;

use super::failure::Failure;
use super::places::{self, is_container};
use super::target::{FIELDS, Scope, Target, is_control, is_named, keep_best, roles};
use super::text_search::{STRIKE, folded};
use super::tree::Tree;

const MAX_LISTED: usize = 6;
const MAX_LISTED_CHARS: usize = 60;
/// The rank of an element that only its text matches, where the target gives no role.
const BY_TEXT: u8 = 4;

/// Every element that matches, in the page's order. It is an error if the target's `in` matches nothing.
pub fn all(tree: &Tree, target: &Target) -> Result<Vec<usize>, Failure> {
    let mut found = matching(tree, target);
    if let Some(scope) = &target.within {
        let inside = |parts: Vec<Range<usize>>| {
            let mut is_inside = vec![false; tree.nodes.len()];
            parts.into_iter().for_each(|part| is_inside[part].fill(true));
            found.iter().copied().filter(|&(_, at)| is_inside[at]).collect_vec()
        };
        found =
            scope_groups(tree, scope)?.into_iter().map(inside).find(|it| !it.is_empty()).unwrap_or_default();
    }
    keep_best(&mut found, |(rank, _)| Some(rank == BY_TEXT));
    Ok(match target.nth {
        Some(nth) => uppermost(tree, found).get(nth - 1).map(|&(_, at)| at).into_iter().collect(),
        None => found.into_iter().map(|(_, at)| at).collect(),
    })
}

/// The one element that matches, or matches best.
pub fn one(tree: &Tree, target: &Target) -> Result<usize, Failure> {
    let ranked = all(tree, target)?.into_iter().map(|at| (rank(tree, target, at).unwrap_or(BY_TEXT), at));
    let mut found = uppermost(tree, ranked.collect());
    keep_best(&mut found, |(rank, _)| Some(rank));
    match found.into_iter().map(|(_, at)| at).collect_vec()[..] {
        [] => Err(missing(tree, target)),
        [only] => Ok(only),
        ref several => Err(Failure::not_there(format!(
            "{} elements match {target}: {}. Tell them apart with `in` or `nth`.",
            several.len(),
            listed(tree, several)
        ))),
    }
}

/// The failure for a target that matches nothing.
pub fn missing(tree: &Tree, target: &Target) -> Failure {
    let of_role = |role: &str| tree.whole().filter(|&at| tree.role(at) == role).collect_vec();
    let (kind, others) = match target {
        Target { column: Some(_), .. } => ("Its columns", listed(tree, &of_role("columnheader"))),
        Target { role: Some(role), .. } if !is_control(role) => {
            ("Others of that role", listed(tree, &of_role(role)))
        }
        Target { name: Some(name), .. } => ("The nearest are", nearest_controls(tree, &folded(name))),
        _ => ("", String::new()),
    };
    let advice = if others.is_empty() { others } else { format!(" {kind}: {others}.") };
    Failure::not_there(format!("The page has no {target}.{advice}"))
}

fn nearest_controls(tree: &Tree, wanted: &str) -> String {
    let controls = tree.nodes.iter().filter(|it| is_control(&it.role) && it.name.len() <= MAX_LISTED_CHARS);
    let alike = controls.map(|node| (strsim::sorensen_dice(&folded(&node.name), wanted), node));
    let nearest = alike.filter(|(likeness, _)| *likeness > 0.3).sorted_by(|a, b| b.0.total_cmp(&a.0));
    nearest.map(|(_, node)| format!("{} \"{}\"", node.role, node.name)).unique().take(MAX_LISTED).join(", ")
}

/// Some elements' texts, for a message. One that is too long is left out, since a cut could halve a secret.
pub fn listed(tree: &Tree, found: &[usize]) -> String {
    let quoted = |&at: &usize| match tree.shown(at) {
        long if long.chars().count() > MAX_LISTED_CHARS => "a long text".to_owned(),
        text => format!("\"{text}\""),
    };
    let more = if found.len() > MAX_LISTED { " and more" } else { "" };
    format!("{}{more}", found.iter().take(MAX_LISTED).map(quoted).join(", "))
}

/// The parts of the page that a scope stands for, or the whole. It is an error if there is none.
pub fn parts(tree: &Tree, scope: Option<&Scope>) -> Result<Vec<Range<usize>>, Failure> {
    scope.map_or(Ok(vec![tree.whole()]), |scope| Ok(scope_groups(tree, scope)?.concat()))
}

fn scope_groups(tree: &Tree, scope: &Scope) -> Result<Vec<Vec<Range<usize>>>, Failure> {
    let parts_of =
        |target: &Target| all(tree, target).map(|it| it.into_iter().map(|at| tree.part(at)).collect());
    let groups: Vec<Vec<_>> = match scope {
        Scope::Element(target) => vec![parts_of(target)?],
        Scope::Words(words) => match Target::parse(words) {
            target if target.role.as_deref().is_some_and(|it| roles().contains(&it) && !is_control(it)) => {
                vec![parts_of(&target)?]
            }
            _ => places::parts(tree, words).into(),
        },
    };
    match groups.iter().all(Vec::is_empty) {
        true => Err(Failure::not_there(format!("No part of the page matches `in` {scope}."))),
        false => Ok(groups),
    }
}

/// While a modal dialog is open, its elements come first.
fn uppermost(tree: &Tree, mut found: Vec<(u8, usize)>) -> Vec<(u8, usize)> {
    keep_best(&mut found, |(_, at)| Some(!tree.lineage(at).any(|above| tree.nodes[above].is("modal"))));
    found
}

/// The elements that match wherever they are, each after its rank.
fn matching(tree: &Tree, target: &Target) -> Vec<(u8, usize)> {
    let ranked = |target: &Target| {
        let candidates = match &target.column {
            Some(column) => cells(tree, target.row.as_deref(), column),
            None => tree.whole().filter(|&at| tree.is_element(at)).collect(),
        };
        candidates.into_iter().filter_map(|at| Some((rank(tree, target, at)?, at))).collect_vec()
    };
    let found = ranked(target);
    // `heading Orders` may be a name, as `log in` is, or a role and a name.
    match target.name.as_deref().and_then(|name| name.split_once(' ')) {
        Some((role, name)) if found.is_empty() && target.role.is_none() && roles().contains(&role) => {
            ranked(&Target { role: Some(role.to_owned()), name: Some(name.to_owned()), ..target.clone() })
        }
        _ => found,
    }
}

/// How well an element matches; lower is closer.
fn rank(tree: &Tree, target: &Target, at: usize) -> Option<u8> {
    let node = &tree.nodes[at];
    let has_role = |role: &str| match role {
        "cell" | "gridcell" => matches!(&*node.role, "cell" | "gridcell" | "rowheader"),
        "table" => matches!(&*node.role, "table" | "grid" | "treegrid"),
        "dialog" => node.role.ends_with(role),
        _ => node.role == role,
    };
    let has_test_id = |wanted: &str| node.test_id.as_deref().is_some_and(|own| matches_pattern(wanted, own));
    let is_selected = |css: &str| node.selectors.iter().any(|&number| tree.selectors[number] == css);
    let fits = target.role.as_deref().is_none_or(has_role)
        && target.test_id.as_deref().is_none_or(has_test_id)
        && target.css.as_deref().is_none_or(is_selected);
    let Some(name) = target.name.as_deref().filter(|_| fits).map(folded) else { return fits.then_some(0) };
    rank_by_name(tree, target, &name, at).filter(|_| !tree.strikes_out(at, &name))
}

/// As [`rank`], for an element that fits the rest of the target. `name` is folded.
fn rank_by_name(tree: &Tree, target: &Target, name: &str, at: usize) -> Option<u8> {
    let node = &tree.nodes[at];
    let is_field = FIELDS.contains(&&*node.role);
    let says = |at: usize| {
        is_named(name, tree.text(at)) || name.contains(STRIKE) && is_named(name, &tree.marked(at))
    };
    let shows = |at: usize| !tree.text(at).contains('\n') && says(at);
    if folded(&node.name) == name {
        Some(0)
    } else if is_named(name, &node.name) {
        Some(1)
    } else if hints(&node.states).any(|hint| is_named(name, hint))
        || is_control(&node.role) && !is_field && shows(at)
    {
        Some(2)
    } else if is_field {
        (node.name.is_empty() && title_of(tree, at).is_some_and(|title| is_named(name, title))).then_some(3)
    } else if target.has_only_name() {
        (shows(at) && !tree.children(at).any(|child| tree.is_element(child) && shows(child)))
            .then_some(BY_TEXT)
    } else {
        // A row or an alert goes by any one text in it, but not by those of the rows in it.
        let is_own = |it: usize| tree.lineage(it).find(|&above| tree.role(above) == node.role) == Some(at);
        let holds = || is_container(&node.role) && tree.part(at).any(|it| shows(it) && is_own(it));
        (says(at) || holds()).then_some(3)
    }
}

/// What stands for the label of a field that has none: the heading right above it, or its section's name.
fn title_of(tree: &Tree, field: usize) -> Option<&str> {
    let before = (0..field).rfind(|&at| tree.role(at) == "heading" || FIELDS.contains(&tree.role(at)));
    let section = || tree.lineage(field).map(|above| &*tree.nodes[above].name).find(|name| !name.is_empty());
    before.filter(|&at| tree.role(at) == "heading").map(|heading| tree.text(heading)).or_else(section)
}

/// The cells below a header: all, or those of the rows that have a cell which says just `row`.
fn cells(tree: &Tree, row: Option<&str>, column: &str) -> Vec<usize> {
    let (row, column) = (row.map(folded), folded(column));
    // A sign at the end of a number is no decoration.
    let is_key = |key: &str, at: usize| matches_pattern(key, &folded(&tree.shown(at)));
    let has_key = |at: usize, key: &str| {
        let keys = |cell: usize| tree.part(cell).filter(move |&it| it == cell || is_control(tree.role(it)));
        let has_it = |&cell: &usize| {
            keys(cell).any(|it| is_key(key, it))
                || tree.text(cell).lines().any(|line| matches_pattern(key, &folded(line)))
        };
        tree.cells(at).filter(has_it).any(|cell| !tree.strikes_out(cell, key))
    };
    let is_title = |header: usize| {
        tree.part(header).any(|it| is_named(&column, &tree.nodes[it].name))
            || is_named(&column, tree.text(header))
    };
    let rows =
        tree.whole().filter(|&at| tree.role(at) == "row" && row.as_ref().is_none_or(|key| has_key(at, key)));
    rows.flat_map(|at| tree.cells(at))
        .filter(|&cell| tree.headers_of(cell).into_iter().any(is_title))
        .collect()
}
