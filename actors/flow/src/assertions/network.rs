//! Checks on the requests that a page sent, and on what it downloaded.

use itertools::Itertools;
use serde_json::json;
use tabherd_config::wildcard::{is_at, matches_pattern};
use tabherd_protocol::ListedRequest;

use super::holds;
use crate::check::{Count, Sent};
use crate::failure::Failure;
use crate::session::{Caller, Session};
use crate::text_search::{TextMatch, find};

const MAX_LISTED: usize = 8;

/// The requests after the one numbered `since`, and how many of them match.
async fn matching<C: Caller>(
    session: &mut Session<C>,
    sent: &Sent,
    since: u64,
) -> Result<(Vec<ListedRequest>, usize), Failure> {
    let mut requests = session.requests().await?;
    let last = requests.last().map_or(0, |request| request.number);
    session.events.request_seen = last;
    // A page that was opened again counts from the start.
    requests.retain(|request| request.number > since || last < since);
    let fits = |request: &&ListedRequest| {
        sent.method.as_ref().map_or(request.method != "OPTIONS", |method| *method == request.method)
            && is_at(&sent.url, &request.url)
            && sent.status.is_none_or(|status| Some(status) == request.status)
    };
    let mut count = 0;
    for request in requests.iter().filter(fits) {
        if let Some(text) = &sent.body {
            let reply =
                session.call("browser_logs", json!({"request": format!("r{}", request.number)})).await?;
            if find(text, &reply.view.unwrap_or_default().request_body()) != TextMatch::Plain {
                continue;
            }
        }
        count += 1;
    }
    Ok((requests, count))
}

/// Unless the check names a status, a request counts only if the server has taken it.
pub async fn sent<C: Caller>(
    session: &mut Session<C>,
    sent: &Sent,
    count: Option<&str>,
) -> Result<(), Failure> {
    let Count(range) = count.unwrap_or(">0").parse().map_err(Failure::new)?;
    let (requests, found) = matching(session, sent, session.events.request_before_action).await?;
    let is_refused = |it: &ListedRequest| {
        sent.method.as_ref().is_none_or(|method| *method == it.method)
            && is_at(&sent.url, &it.url)
            && it.status.is_none_or(|status| status >= 400)
    };
    let is_refused = sent.status.is_none() && requests.iter().any(is_refused);
    holds(range.contains(&found) && !is_refused, || {
        let line = |it: &ListedRequest| {
            format!(
                "{} {} ({})",
                it.method,
                it.url,
                it.status.map_or("no answer".to_owned(), |it| it.to_string())
            )
        };
        let listed = requests.iter().rev().take(MAX_LISTED).rev().map(line).join(", ");
        let fact = if is_refused { "It did not succeed".to_owned() } else { format!("{found} match") };
        format!("{fact}. The last action sent: {}.", if listed.is_empty() { "nothing" } else { &listed })
    })
}

pub async fn not_sent<C: Caller>(session: &mut Session<C>, sent: &Sent) -> Result<(), Failure> {
    match matching(session, sent, session.events.request_seen_before_action).await?.1 {
        0 => Ok(()),
        found => Err(Failure::new(format!("The page has sent {found} such."))),
    }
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
