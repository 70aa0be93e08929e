//! Tries a check once. A check must never pass on a broken page, so what cannot be told counts as a failure.

mod elements;
mod network;
mod texts;

use std::ops::Range;

use serde_json::{Value, json};
use tabherd_config::wildcard::{self, is_at, matches_pattern};
use tabherd_protocol::SnapshotNode;

use super::check::{Area, Check};
use super::failure::Failure;
use super::session::{Caller, Session};
use super::text_search::{TextMatch, find, folded};
use super::tree::Tree;

const FURNITURE: [&str; 6] = ["heading", "banner", "navigation", "contentinfo", "complementary", "menubar"];
const POLL_STEMS: [&str; 8] = ["poll", "stream", "subscribe", "socket", "watch", "listen", "event", "notif"];

/// `is_last` says that time is up.
pub async fn check<C: Caller>(session: &mut Session<C>, check: &Check, is_last: bool) -> Result<(), Failure> {
    match check {
        Check::Text(text) => texts::present(session, text, None).await,
        Check::TextIn(text, scope) => texts::present(session, text, Some(scope)).await,
        Check::NoText(text) => texts::absent(session, text, None, is_last).await,
        Check::NoTextIn(text, scope) => texts::absent(session, text, Some(scope), is_last).await,
        Check::Element { target, conditions } => {
            elements::present(session, target, conditions, is_last).await
        }
        Check::NoElement(target) => elements::absent(session, target, is_last).await,
        Check::Request { sent, count } => network::sent(session, sent, count.as_deref()).await,
        Check::NoRequest(sent) => network::not_sent(session, sent, is_last).await,
        Check::Download { name, text } => network::downloaded(session, name, text.as_deref()).await,
        Check::Url(pattern) => {
            let url = session.url().await?;
            holds(is_at(pattern, &url), || format!("The address is {url}."))
        }
        Check::Title(pattern) => {
            let title = session.location().await?.title().unwrap_or_default();
            holds(matches_pattern(&folded(pattern), &folded(title)), || format!("The title is \"{title}\"."))
        }
        Check::Status(expected) => {
            let status = session.location().await?.status().unwrap_or(200);
            session.expected_status = Some(*expected);
            holds(status == *expected, || format!("The page's status is {status}."))
        }
        Check::NoConsoleErrors => {
            session.read_console().await?;
            let first = session.console.iter().find(|line| !session.options.ignores(line));
            first.map_or(Ok(()), |first| Err(Failure::new(format!("The console has: {first}"))))
        }
        Check::Dialog(text) => {
            let waiting = session.waiting_dialog().await?;
            let is_waiting = waiting.as_ref().is_some_and(|words| find(text, words) == TextMatch::Plain);
            let was_alerted = session.events.expect_alert(text);
            holds(is_waiting || was_alerted, || match waiting.as_deref().or(session.events.alerts().last()) {
                Some(words) => format!("The last dialog says \"{words}\"."),
                None => "There has been no dialog.".to_owned(),
            })
        }
        Check::NoDialog => {
            let waiting = session.waiting_dialog().await?;
            let first = waiting.as_deref().or(session.events.alerts().next());
            first.map_or(Ok(()), |words| Err(Failure::new(format!("A dialog said \"{words}\"."))))
        }
        Check::Storage { area, key, value } => {
            let storage = if *area == Area::Local { "localStorage" } else { "sessionStorage" };
            let stored = session.evaluate(&format!("{storage}.getItem({})", json!(key))).await?;
            let fits = match (value, stored.as_str()) {
                (Some(pattern), Some(stored)) => matches_pattern(pattern, stored),
                (expected, _) => expected.is_none() && stored.is_null(),
            };
            holds(fits, || match stored.as_str() {
                Some(stored) => format!("It is {}.", session.quoted(stored)),
                None => "Nothing is stored under that key.".to_owned(),
            })
        }
        Check::Script(script) => {
            let value = session.evaluate(script).await.map_err(Failure::while_waiting)?;
            let given = session.quoted(&value.to_string());
            holds(value == Value::Bool(true), || format!("It gave {given}, and not true."))
        }
    }
}

fn holds(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::not_there(otherwise())) }
}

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

/// Whether the page has nothing but headings, and what stands around its content.
fn has_only_furniture(tree: &Tree) -> bool {
    let is_furniture = |at: usize| FURNITURE.contains(&tree.role(at));
    !tree.whole().any(|at| has_content(tree, at) && !tree.lineage(at).any(is_furniture))
}

/// Whether what is awaited is a request that its address does not give away as a long poll.
fn is_for_content(awaited: &str) -> bool {
    let path = awaited.splitn(4, '/').nth(3).map(str::to_ascii_lowercase);
    path.is_some_and(|path| !POLL_STEMS.iter().any(|stem| path.contains(stem)))
}

/// Fails while more may come to these parts of the page, since nothing is on a page that has not been drawn.
fn complete<C: Caller>(
    session: &mut Session<C>,
    tree: &Tree,
    parts: &[Range<usize>],
    is_last: bool,
) -> Result<(), Failure> {
    session.check_status(false)?;
    drawn(tree, parts)?;
    if parts.iter().any(|part| *part == tree.whole() || part.clone().any(|at| tree.role(at) == "main")) {
        holds(!tree.is_undrawn, || "The page's main part is blank.".to_owned())?;
        if let Some(url) = tree.awaited.iter().find(|it| is_for_content(it)) {
            holds(!has_only_furniture(tree), || {
                format!("The page has no content, and is waiting for {url}.")
            })?;
        }
    }
    wait_out(session, tree, is_last)
}

/// Fails while the page waits for something, until time is up. What may be a long poll is waited for only once.
fn wait_out<C>(session: &mut Session<C>, tree: &Tree, is_last: bool) -> Result<(), Failure> {
    if is_last {
        session.waited_out.extend(tree.awaited.iter().cloned());
    }
    match tree.awaited.iter().find(|awaited| !session.waited_out.contains(*awaited)) {
        Some(awaited) => Err(Failure::not_there(format!("The page is waiting for {awaited}."))),
        None => Ok(()),
    }
}

/// Whether an element is a list that draws only the rows in view.
fn is_virtual_list(tree: &Tree, at: usize) -> bool {
    let Some(size) = tree.nodes[at].states.iter().find_map(|state| state.strip_prefix("rows=")) else {
        return false;
    };
    let drawn = tree.part(at).filter(|&it| tree.role(it) == "row").count();
    // A grid also gives its full size if it has pages.
    tree.part(at).any(|it| tree.nodes[it].is("scrollable"))
        && size.parse().ok().is_none_or(|size: usize| size > drawn)
}

/// Whether a search for a pattern finds what `is_meant`. It is made only if these parts have what an outline
/// lacks: a virtual list, or a PDF.
async fn has_undrawn<C: Caller>(
    session: &mut Session<C>,
    tree: &Tree,
    parts: &[Range<usize>],
    pattern: &str,
    is_meant: impl Fn(&SnapshotNode) -> bool,
) -> Result<bool, Failure> {
    let is_pdf = |at: usize| tree.nodes[at].states.iter().any(|state| state.starts_with("url="));
    if !parts.iter().cloned().flatten().any(|at| is_virtual_list(tree, at) || is_pdf(at)) {
        return Ok(false);
    }
    let (longest, mut cursor) = (wildcard::parts(pattern).into_iter().max_by_key(String::len), None);
    loop {
        let view = session.call("browser_find", json!({"text": longest, "cursor": cursor})).await?.view;
        let is_found = session.recent.iter().any(&is_meant);
        cursor = view.and_then(|view| view.more);
        if is_found || cursor.is_none() {
            return Ok(is_found);
        }
    }
}
