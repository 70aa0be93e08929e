//! Sorts a page's open requests into those that it needs, and long polls and streams, which may never end.

use std::time::Duration;

use tabherd_config::Origin;
use url::Url;

use super::requests::response_headers;
use crate::browser::State;
use crate::browser::page::network::log::LoggedRequest;

const POLL_WORDS: [&str; 8] =
    ["polling", "longpoll", "longpolling", "listen", "sse", "sockjs", "comet", "cometd"];
/// These mean the same only at the end of a path: `/poll/7/vote` is none.
const POLL_ENDINGS: [&str; 4] = ["poll", "stream", "streaming", "socket"];
/// The parameters that ask a server to hold its answer.
const POLL_PARAMETERS: [&str; 3] = ["timeout", "wait", "watch"];
const STREAM_TYPES: [&str; 5] = ["event-stream", "ndjson", "json-seq", "mixed-replace", "stream+json"];
/// A page that keeps asking for one address may have a request open whenever it is looked at.
const REPEAT_TIMEOUT: Duration = Duration::from_secs(3);

/// What a page waits for from an open request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaited {
    Answer,
    /// The body of a `fetch`, which may never end if the page does not read it.
    Body,
    /// News, which may never come.
    News,
}

fn address(request: &LoggedRequest) -> &str {
    request.url.split('?').next().unwrap_or_default()
}

fn is_stream_type(content_type: &str) -> bool {
    STREAM_TYPES.iter().any(|kind| content_type.contains(kind))
}

fn is_long_poll(request: &LoggedRequest) -> bool {
    let Ok(url) = Url::parse(&request.url.to_ascii_lowercase()) else { return false };
    let mut words = url.path().trim_end_matches('/').split(|c: char| !c.is_ascii_alphanumeric());
    words.clone().next_back().is_some_and(|last| POLL_ENDINGS.contains(&last))
        || words.any(|word| POLL_WORDS.contains(&word))
        || url.query_pairs().any(|(name, value)| {
            POLL_PARAMETERS.contains(&&*name) || matches!(&*value, "polling" | "longpoll")
        })
        || request.method == "GET"
            && request
                .headers
                .iter()
                .any(|(name, value)| name.eq_ignore_ascii_case("accept") && is_stream_type(value))
}

fn is_scripted(request: &LoggedRequest) -> bool {
    matches!(&*request.kind, "Fetch" | "XHR")
}

fn is_open(state: &State, request: &LoggedRequest) -> bool {
    request.error.is_none() && request.id.as_ref().is_some_and(|id| state.network.is_open(id))
}

/// Whether the end of an open request is sure to come, and to be reported. That of a worker or a frame that is gone is not.
fn must_end(state: &State, request: &LoggedRequest) -> bool {
    let is_repeated = || {
        state.request_log.requests.iter().any(|earlier| {
            earlier.number < request.number
                && earlier.status.is_some()
                && address(earlier) == address(request)
        })
    };
    !(is_long_poll(request) || request.sent_at.elapsed() < REPEAT_TIMEOUT && is_repeated())
        && state.frames.iter().any(|frame| frame.session.id == request.session.id)
}

fn awaited(state: &State, request: &LoggedRequest) -> Option<Awaited> {
    // Code and frames from elsewhere are mostly advertisements and widgets.
    let is_own_part = || {
        matches!(&*request.kind, "Script" | "Document")
            && request.status.is_none()
            && Origin::of_address(&request.url) == Origin::of_address(&state.location.url)
    };
    if !is_open(state, request) || !(is_scripted(request) || is_own_part()) {
        return None;
    }
    let headers = response_headers(request);
    if headers.iter().any(|(name, value)| name.eq_ignore_ascii_case("content-type") && is_stream_type(value))
    {
        // A stream that answers a write, as in a chat, comes to an end.
        return (request.method != "GET").then_some(Awaited::News);
    }
    match (request.status, must_end(state, request)) {
        (Some(_), true) if request.kind == "Fetch" => Some(Awaited::Body),
        (_, true) => Some(Awaited::Answer),
        (None, false) => Some(Awaited::News),
        (Some(_), false) => None,
    }
}

/// The open requests that the page waits for, by their addresses without the query.
pub(super) fn open_requests(state: &State) -> Vec<(Awaited, String)> {
    let requests = state.request_log.requests.iter();
    requests.filter_map(|request| Some((awaited(state, request)?, address(request).to_owned()))).collect()
}

/// Whether the page is on its way to another, or has asked for more since the request numbered `last`.
pub(super) fn has_moved_on(state: &State, last: u64) -> bool {
    let mut later = state.request_log.requests.iter().filter(|request| request.number > last);
    state.frames.main().is_some_and(|main| main.is_navigating())
        || later.any(|request| is_scripted(request) || request.kind == "Document")
}

/// Whether a request should have had an answer and has none. Pages drop the reads that they no longer need.
pub(super) fn lacks_answer(state: &State, request: &LoggedRequest) -> bool {
    match request.error.as_deref() {
        _ if request.status.is_some() || request.kind == "Ping" => false,
        None if is_open(state, request) => must_end(state, request),
        None | Some("net::ERR_ABORTED") => {
            is_scripted(request) && request.method != "GET" && !is_long_poll(request)
        }
        Some(error) => !error.is_empty() && !error.contains("BLOCKED_BY_CLIENT"),
    }
}
