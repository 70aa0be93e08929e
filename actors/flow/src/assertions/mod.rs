//! Tries a check once. A check must never pass on a broken page, so what cannot be told counts as a failure.

mod elements;
mod network;
pub mod readiness;
mod texts;

use std::ops::Range;

use serde_json::{Value, json};
use tabherd_config::wildcard::{self, is_at, matches_pattern};
use tabherd_protocol::SnapshotNode;
use url::Url;

use super::check::{Area, Check};
use super::failure::Failure;
use super::session::{Caller, Session};
use super::text_search::{TextMatch, find, folded};
use super::tree::Tree;

/// `is_last` says that time is up.
pub async fn check<C: Caller>(session: &mut Session<C>, check: &Check, is_last: bool) -> Result<(), Failure> {
    match check {
        Check::Text(text, scope) => texts::present(session, text, scope.as_ref()).await,
        Check::NoText(text, scope) => texts::absent(session, text, scope.as_ref(), is_last).await,
        Check::Element { target, conditions } => {
            elements::present(session, target, conditions, is_last).await
        }
        Check::NoElement(target) => elements::absent(session, target, is_last).await,
        Check::Request { sent, count } => network::sent(session, sent, count.as_deref(), is_last).await,
        Check::NoRequest(sent) => network::not_sent(session, sent, is_last).await,
        Check::Download { name, text } => network::downloaded(session, name, text.as_deref()).await,
        Check::Url(pattern) => {
            let url = session.url().await?;
            holds(is_address(pattern, &url), || format!("The address is {url}."))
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
            let unanswered = session.requests().await?.unanswered;
            session.read_all_consoles().await?;
            let first = session.console.iter().find(|line| !session.options.ignores(line));
            first.map_or(Ok(()), |first| Err(Failure::new(format!("The console has: {first}"))))?;
            readiness::wait_out(session, &unanswered, is_last)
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
            let unanswered = session.requests().await?.unanswered;
            let waiting = session.waiting_dialog().await?;
            let first = waiting.as_deref().or(session.events.alerts().next());
            first.map_or(Ok(()), |words| Err(Failure::new(format!("A dialog said \"{words}\"."))))?;
            readiness::answered(session, &unanswered, is_last)
        }
        Check::Storage { area, key, value } => {
            if value.is_none() {
                let unanswered = session.requests().await?.unanswered;
                readiness::answered(session, &unanswered, is_last)?;
            }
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

/// As [`is_at`], but `orders` is not in `/login?next=/orders`, nor `page=2` in `page=23`.
fn is_address(pattern: &str, address: &str) -> bool {
    let Ok(mut url) = Url::parse(address) else { return false };
    let kept = url.query().unwrap_or_default().split('&').filter(|pair| {
        pattern.contains('=') || !pair.contains('/') && !pair.to_ascii_lowercase().contains("%2f")
    });
    let query = kept.collect::<Vec<_>>().join("&");
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    let is_digit = |c: char| c.is_ascii_digit();
    let cuts_number = |at: usize| address[..at].ends_with(is_digit) && address[at..].starts_with(is_digit);
    let end = wildcard::parts(pattern).pop().unwrap_or_default();
    let is_whole =
        |(at, _): (usize, &str)| !cuts_number(at + end.len()) && (end != pattern || !cuts_number(at));
    let is_anchored = ["/", "http://", "https://"].iter().any(|start| pattern.starts_with(start));
    is_at(pattern, address)
        && (pattern.contains('?') || is_at(pattern, url.as_str()))
        && (is_anchored || address.match_indices(&end).any(is_whole))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_an_address_are_not_found_in_a_return_address_or_a_longer_number() {
        for (pattern, path, expected) in [
            ("orders", "/login?next=%2Forders", false),
            ("*/orders", "/login?next=/orders", false),
            ("next=/orders", "/login?next=/orders", true),
            ("/login", "/login?next=/orders", true),
            ("tea", "/search?q=tea", true),
            ("page=2", "/?page=23", false),
            ("page=2", "/?page=2&size=5", true),
            ("*/orders/1", "/orders/12", false),
            ("*/orders/1*", "/orders/12", true),
            ("*/orders/*2", "/orders/12", true),
            ("12", "/orders/412", false),
        ] {
            assert_eq!(
                is_address(pattern, &format!("http://shop.test{path}")),
                expected,
                "{pattern} at {path}"
            );
        }
    }
}
