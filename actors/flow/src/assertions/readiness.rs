//! Whether a page has all that it is going to have. Until then, nothing can be said to be absent from it.

use std::ops::Range;

use tabherd_config::wildcard::is_at;

use super::holds;
use crate::failure::Failure;
use crate::session::{Caller, Session};
use crate::tree::Tree;

fn has_content(tree: &Tree, at: usize) -> bool {
    let node = &tree.nodes[at];
    !node.text.is_empty() || !node.name.is_empty() || node.value.is_some() || node.role == "canvas"
}

/// Fails if the page is blank, or these parts of it show that they are loading.
pub fn drawn(tree: &Tree, parts: &[Range<usize>]) -> Result<(), Failure> {
    holds(tree.whole().any(|at| has_content(tree, at)), || "The page is blank.".to_owned())?;
    let is_about =
        |at: usize| parts.iter().any(|part| part.contains(&at) || tree.part(at).contains(&part.start));
    holds(!tree.whole().any(|at| tree.nodes[at].is("loading") && is_about(at)), || {
        "The page still shows that it is loading. If that is elsewhere, say where to look with `in`."
            .to_owned()
    })
}

/// Fails while more may come to these parts of the page.
pub fn complete<C: Caller>(
    session: &mut Session<C>,
    tree: &Tree,
    parts: &[Range<usize>],
    is_last: bool,
) -> Result<(), Failure> {
    session.check_status(false)?;
    drawn(tree, parts)?;
    if parts.iter().any(|part| *part == tree.whole() || part.clone().any(|at| tree.role(at) == "main")) {
        holds(!tree.is_undrawn, || "The page's main part is blank.".to_owned())?;
    }
    answered(session, &tree.unanswered, is_last)?;
    wait_out(session, &tree.awaited, is_last)
}

pub fn is_ignored<C>(session: &Session<C>, address: &str) -> bool {
    address.contains("://") && session.options.ignore_requests.iter().any(|pattern| is_at(pattern, address))
}

/// Fails while one of these requests is unanswered.
pub fn answered<C>(session: &mut Session<C>, unanswered: &[String], is_last: bool) -> Result<(), Failure> {
    if !session.options.needs_answers {
        return wait_out(session, unanswered, is_last);
    }
    unanswered.iter().find(|address| !is_ignored(session, address)).map_or(Ok(()), |address| {
        Err(Failure::not_there(format!(
            "The page is waiting for {address}. If that is a long poll, name it in `ignore_requests`."
        )))
    })
}

/// Fails while the page waits for what may never come, until time is up. Each such thing is waited for only once.
pub fn wait_out<C>(session: &mut Session<C>, awaited: &[String], is_last: bool) -> Result<(), Failure> {
    if is_last {
        session.waited_out.extend(awaited.iter().cloned());
    }
    match awaited.iter().find(|it| !session.waited_out.contains(*it) && !is_ignored(session, it)) {
        Some(awaited) => Err(Failure::not_there(format!("The page is waiting for {awaited}."))),
        None => Ok(()),
    }
}
