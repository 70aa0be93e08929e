//! Checks on the requests that a page sent, and on what it downloaded.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;
use tabherd_config::wildcard::{is_at, matches_pattern};
use tabherd_config::{ErrorCode, mask_named_secrets};
use tabherd_protocol::ListedRequest;
use tabherd_protocol::outline::KeptRequests;

use super::holds;
use super::readiness::{answered, is_ignored, wait_out};
use crate::check::{Count, Sent};
use crate::failure::{Cause, Failure};
use crate::session::{Caller, Session};
use crate::text_search::{TextMatch, find};
use crate::tree::Tree;

const MAX_LISTED: usize = 8;
const MAX_LISTED_URL_BYTES: usize = 200;

struct Matches {
    /// All that were looked at.
    requests: Vec<ListedRequest>,
    found: usize,
    /// Why more may have matched.
    doubt: Option<&'static str>,
}

/// Looks through the requests after the one numbered `since`.
async fn matching<C: Caller>(session: &mut Session<C>, sent: &Sent, since: u64) -> Result<Matches, Failure> {
    let KeptRequests { mut requests, last_dropped, last_dropped_write, .. } = session.requests().await?;
    let last = requests.last().map_or(0, |request| request.number);
    session.events.request_seen = last;
    // A page that was opened again counts from the start.
    let since = if last < since { 0 } else { since };
    requests.retain(|request| request.number > since);
    let is_write = sent.method.as_deref().is_some_and(|method| method != "GET");
    let dropped = if is_write { last_dropped_write } else { last_dropped };
    let mut doubt = (dropped > since)
        .then_some("the page has sent more requests than are kept. Name the method, or check sooner");
    let fits = |request: &&ListedRequest| {
        sent.method.as_ref().map_or(request.method != "OPTIONS", |method| *method == request.method)
            && sent.status.is_none_or(|status| Some(status) == request.status)
    };
    let (masked, mut found) = (mask_named_secrets(&sent.url), 0);
    for request in requests.iter().filter(fits) {
        if !is_at(&sent.url, &request.url) {
            if is_at(&masked, &request.url) {
                doubt = Some("a secret in a request's address is masked. Leave its value out");
            }
            continue;
        }
        if let Some(text) = &sent.body {
            let reply =
                session.call("browser_logs", json!({"request": format!("r{}", request.number)})).await?;
            let view = reply.view.unwrap_or_default();
            if find(text, &view.request_body()) != TextMatch::Plain {
                if view.lacks_request_body() {
                    doubt = Some("a request's body cannot be read whole. Leave `body` out");
                }
                continue;
            }
        }
        found += 1;
    }
    Ok(Matches { requests, found, doubt })
}

fn check_no_doubt(doubt: Option<&str>) -> Result<(), Failure> {
    doubt.map_or(Ok(()), |why| Err(Failure::new(format!("That cannot be told: {why}."))))
}

/// Whether a request has the method and the address that a check names.
fn is_meant(sent: &Sent, request: &ListedRequest) -> bool {
    sent.method.as_ref().is_none_or(|method| *method == request.method) && is_at(&sent.url, &request.url)
}

/// Fails while a request that may yet get the check's status has none.
fn check_answered<C>(session: &Session<C>, sent: &Sent, requests: &[ListedRequest]) -> Result<(), Failure> {
    let is_open = |it: &&ListedRequest| {
        let address = it.url.split('?').next().unwrap_or_default();
        sent.status.is_some() && it.lacks_answer && is_meant(sent, it) && !is_ignored(session, address)
    };
    requests.iter().find(is_open).map_or(Ok(()), |it| {
        let url = session.secrets.excerpt(&it.url, MAX_LISTED_URL_BYTES);
        Err(Failure::not_there(format!("{} {url} has had no answer.", it.method)))
    })
}

/// The outline, which is read before the requests so that what is sent meanwhile is among them. Behind a dialog there
/// is none, and the page does nothing.
async fn outline_unless_blocked<C: Caller>(session: &mut Session<C>) -> Result<Option<Arc<Tree>>, Failure> {
    match session.outline().await {
        Err(Failure { cause: Cause::Refused(ErrorCode::DialogOpen), .. }) => Ok(None),
        tree => tree.map(Some),
    }
}

/// Unless the check names a status, a request counts only if the server has taken it. With an upper limit, it waits for
/// what may send one more.
pub async fn sent<C: Caller>(
    session: &mut Session<C>,
    sent: &Sent,
    count: Option<&str>,
    is_last: bool,
) -> Result<(), Failure> {
    let Count(range) = count.unwrap_or(">0").parse().map_err(Failure::new)?;
    let has_limit = *range.end() < usize::MAX;
    let tree = if has_limit { outline_unless_blocked(session).await? } else { None };
    let Matches { requests, found, doubt } =
        matching(session, sent, session.events.request_before_action).await?;
    check_no_doubt(doubt.filter(|_| has_limit))?;
    let is_refused = |it: &ListedRequest| is_meant(sent, it) && it.status.is_none_or(|status| status >= 400);
    let is_refused = sent.status.is_none() && requests.iter().any(is_refused);
    holds(range.contains(&found) && !is_refused, || {
        let line = |it: &ListedRequest| {
            format!(
                "{} {} ({})",
                it.method,
                session.secrets.excerpt(&it.url, MAX_LISTED_URL_BYTES),
                it.status.map_or("no answer".to_owned(), |it| it.to_string())
            )
        };
        let listed = requests.iter().rev().take(MAX_LISTED).rev().map(line).join(", ");
        let fact = if is_refused { "It did not succeed".to_owned() } else { format!("{found} match") };
        format!("{fact}. The last action sent: {}.", if listed.is_empty() { "nothing" } else { &listed })
    })?;
    let Some(tree) = tree else { return Ok(()) };
    check_answered(session, sent, &requests)?;
    holds(is_last || !tree.has_timer, String::new)?;
    wait_out(session, &tree.unanswered, is_last)
}

/// Waits for the page's timers and requests, since either may lead to another request.
pub async fn not_sent<C: Caller>(
    session: &mut Session<C>,
    sent: &Sent,
    is_last: bool,
) -> Result<(), Failure> {
    let tree = outline_unless_blocked(session).await?;
    let Matches { requests, found, doubt } =
        matching(session, sent, session.events.request_seen_before_action).await?;
    if found > 0 {
        return Err(Failure::new(format!("The page has sent {found} such.")));
    }
    check_no_doubt(doubt)?;
    check_answered(session, sent, &requests)?;
    let Some(tree) = tree else { return Ok(()) };
    holds(!tree.has_timer, || "A timer of the page may yet send it. Give a longer `timeout`.".to_owned())?;
    answered(session, &tree.unanswered, is_last)?;
    wait_out(session, &tree.awaited, is_last)
}

pub async fn downloaded<C: Caller>(
    session: &mut Session<C>,
    name: &str,
    text: Option<&str>,
) -> Result<(), Failure> {
    // Any call brings the news of a download that has ended since.
    session.read_console().await?;
    let names = session.events.downloads.iter().filter_map(|path| path.rsplit('/').next()).collect_vec();
    let file = names.iter().rfind(|own| matches_pattern(name, own)).map(|&own| own.to_owned());
    let file = file.ok_or_else(|| match names.join(", ") {
        none if none.is_empty() => Failure::not_there("The last action downloaded nothing."),
        names => Failure::not_there(format!("The last action downloaded {names}.")),
    })?;
    let Some(text) = text else { return Ok(()) };
    let (mut content, mut cursor) = (String::new(), None);
    loop {
        let view = session
            .call("browser_read", json!({"file": file, "cursor": cursor}))
            .await?
            .view
            .unwrap_or_default();
        content += &view.text;
        cursor = view.more;
        if cursor.is_none() {
            break;
        }
    }
    // A comma parts a table's fields, and no number's digits.
    let is_table = file.to_lowercase().ends_with(".csv");
    let spaced = |text: &str| if is_table { text.replace(',', " , ") } else { text.to_owned() };
    match find(&spaced(text), &spaced(&content)) {
        TextMatch::Plain => Ok(()),
        _ => {
            Err(Failure::new(format!("{file} does not have that text. It has {}.", session.quoted(&content))))
        }
    }
}
