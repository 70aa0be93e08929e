//! Checks on a text: in the whole page, or in a part of it.

use std::ops::Range;

use itertools::Itertools;
use tabherd_protocol::SnapshotNode;

use super::readiness::complete;
use super::{has_undrawn, holds};
use crate::events::is_progress;
use crate::failure::Failure;
use crate::locate;
use crate::session::{Caller, Session};
use crate::target::{Scope, is_control};
use crate::text_search::{TextMatch, find, find_in_snapshot, find_in_value};
use crate::tree::Tree;

const MAX_ALERTS: usize = 3;

/// Looks in the text of these parts, in the names of their controls and pictures, and in their fields.
fn find_in_parts(text: &str, tree: &Tree, parts: &[Range<usize>]) -> TextMatch {
    let in_node = |at: usize| {
        let node = &tree.nodes[at];
        let is_named = is_control(&node.role) && node.role != "option" || node.role == "img";
        // A name that repeats its text has been judged there, with what stands around it.
        let name = (is_named && find(text, tree.text(at)) == TextMatch::None).then(|| find(text, &node.name));
        name.max(node.value.as_ref().map(|value| find_in_value(text, &node.role, &node.states, value)))
    };
    let in_nodes = parts.iter().cloned().flatten().filter_map(in_node);
    parts.iter().map(|part| find(text, &tree.marked_text_of(part))).chain(in_nodes).max().unwrap_or_default()
}

pub async fn present<C: Caller>(
    session: &mut Session<C>,
    text: &str,
    scope: Option<&Scope>,
) -> Result<(), Failure> {
    let was_said = |session: &mut Session<C>| {
        let was_toast = session.events.expect_toast(|_, words| find(text, words) == TextMatch::Plain);
        scope.is_none() && (session.events.expect_alert(text) || was_toast)
    };
    // A snapshot may have a number's sign or its other digits on another line.
    let is_plain = scope.is_none() && !text.contains(|c: char| c.is_ascii_digit());
    let in_last_reply =
        if scope.is_none() { find_in_snapshot(text, &session.recent) } else { TextMatch::None };
    if was_said(session) || is_plain && in_last_reply == TextMatch::Plain {
        return Ok(());
    }
    let tree = session.outline_for(scope.and_then(Scope::target)).await?;
    let parts = locate::parts(&tree, scope)?;
    let mut found = find_in_parts(text, &tree, &parts);
    // It may have gone again, or be what only a snapshot reads, such as a PDF.
    if found == TextMatch::None && scope.is_none() {
        found = in_last_reply.max(find_in_snapshot(text, &session.nodes().await?));
    }
    let why = match found {
        _ if was_said(session) => return Ok(()),
        TextMatch::Plain => return Ok(()),
        TextMatch::None => "",
        TextMatch::InField => ", other than in a field",
        TextMatch::InWord => {
            " by itself, only struck out or within a word, a number or a denial; * stands for the rest"
        }
    };
    if scope.is_some() {
        let there = session.quoted(&parts.iter().map(|part| tree.text_of(part)).join(" "));
        return Err(Failure::not_there(format!(
            "That part does not show \"{text}\"{why}. It shows {there}."
        )));
    }
    let announced =
        tree.whole().filter(|&at| matches!(tree.role(at), "alert" | "status")).map(|at| tree.text(at));
    let said = session.events.alerts().chain(announced).take(MAX_ALERTS).join(" ");
    let said = if said.is_empty() { said } else { format!(", and says {}", session.quoted(&said)) };
    let url = session.url().await?;
    Err(Failure::not_there(format!("The page does not show \"{text}\"{why}. It is at {url}{said}.")))
}

pub async fn absent<C: Caller>(
    session: &mut Session<C>,
    text: &str,
    scope: Option<&Scope>,
    is_last: bool,
) -> Result<(), Failure> {
    let tree = session.outline_for(scope.and_then(Scope::target)).await?;
    let alert = session.events.alerts().find(|alert| scope.is_none() && find(text, alert) != TextMatch::None);
    if let Some(alert) = alert {
        return Err(Failure::new(format!("An alert said \"{alert}\".")));
    }
    if scope.is_none() && !is_progress(text) {
        session.events.check_no_toast(|_, words| find(text, words) != TextMatch::None)?;
    }
    let parts = locate::parts(&tree, scope)?;
    let shows = || format!("The page shows \"{text}\".");
    holds(find_in_parts(text, &tree, &parts) == TextMatch::None, shows)?;
    complete(session, &tree, &parts, is_last)?;
    let says = |node: &SnapshotNode| find_in_snapshot(text, std::slice::from_ref(node)) != TextMatch::None;
    holds(!has_undrawn(session, &tree, &parts, text, says).await?, shows)
}
