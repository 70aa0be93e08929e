//! Builds the reply from an HTTP response. A body that does not fit, or is not text, goes to the thread's
//! files.

use tabherd_config::text::{cut, data_line};
use tabherd_config::{ErrorCode, Scrubber};
use tabherd_protocol::{Header, Reply, View};
use tabherd_providers::http::{BodyEnd, Content, Response};
use tabherd_providers::outputs::SavedOutput;

use super::Context;
use super::redirects::RedirectChain;

/// The limit on the response's headers and body. The rest is for the reply's own headers.
const MAX_VIEW_BYTES: usize = Reply::MAX_BYTES - 2500;
const MAX_TOTAL_HEADER_BYTES: usize = 5000;
const MAX_HEADER_BYTES: usize = 2000;
/// How much is scrubbed. It is far more than is shown, so a secret that this cuts in two is never shown.
const MAX_SCRUBBED_BODY_BYTES: usize = 128 << 10;

pub(super) async fn build(context: &Context, chain: &RedirectChain, response: Response) -> Reply {
    let (Response { status, headers, content, ending }, scrubber) = (response, &context.scrubber);
    let url = &chain.request.url;
    let mut notes = Vec::new();
    if let Some(first) = chain.sent.first() {
        let lost = if chain.lost_headers { "; its headers were not passed to another origin" } else { "" };
        notes.push(format!("redirected here from {first}{lost}"));
    }
    let mut page = String::new();
    for (name, value) in &headers {
        let line = format!("- {name}: {}", String::from_utf8_lossy(value.as_bytes()));
        let line = scrubber.excerpt(&line, MAX_HEADER_BYTES);
        if page.len() + line.len() > MAX_TOTAL_HEADER_BYTES {
            notes.push("some headers are left out".to_owned());
            break;
        }
        page += &format!("{line}\n");
    }
    let (fact, unshown) = match content {
        Content::Text(text) if add_text(&mut page, &text, scrubber) => (None, None),
        Content::Text(text) => {
            (Some(format!("the body is cut here; it has {} bytes", text.len())), Some(text.into_bytes()))
        }
        Content::Binary(bytes) => {
            (Some(format!("the body is {} bytes that are not text", bytes.len())), Some(bytes))
        }
    };
    match (fact, unshown, ending) {
        (_, _, BodyEnd::TooLarge) => {
            notes.push(format!(
                "the body is over {} MiB, and is cut; no more was read",
                Response::MAX_BODY_BYTES >> 20
            ));
        }
        (Some(fact), Some(bytes), BodyEnd::Whole) => {
            let name =
                url.path_segments().and_then(|mut all| all.next_back()).filter(|name| !name.is_empty());
            match keep(context, name.unwrap_or("response"), bytes).await {
                Ok(kept) => {
                    notes.push(format!("{fact}, and is saved as {}", kept.path.display()));
                    notes.extend(kept.redaction_note());
                }
                Err(why) => notes.push(format!("{fact}, and is not saved{why}")),
            }
        }
        (fact, ..) => notes.extend(fact),
    }
    let error = match ending {
        BodyEnd::OutOfTime => Some(
            ErrorCode::Timeout.because("It was answered, but the body did not end in time (http.timeout)."),
        ),
        BodyEnd::BrokenOff => {
            Some(ErrorCode::NavigationFailed.because("It was answered, but the body broke off."))
        }
        BodyEnd::Whole | BodyEnd::TooLarge => None,
    };
    let headers = [Header::Url(scrubber.excerpt(url.as_str(), 1000)), Header::Status(status.as_u16())];
    let notes = notes.iter().map(|note| Header::note(scrubber.excerpt(note, 500)));
    Reply { error, ..Reply::new(headers).with(notes).with_view(View::new(page)) }
}

/// Appends the body to `page`, and says whether all of it fitted.
fn add_text(page: &mut String, text: &str, scrubber: &Scrubber) -> bool {
    let start = cut(text, MAX_SCRUBBED_BODY_BYTES);
    if !start.is_empty() {
        page.push('\n');
    }
    for line in scrubber.scrub(start).lines() {
        let line = data_line(line);
        let room = MAX_VIEW_BYTES.saturating_sub(page.len());
        *page += &format!("{}\n", excerpt_keeping_tabs(&line, room));
        if line.len() > room || room == 0 {
            return false;
        }
    }
    start.len() == text.len()
}

fn excerpt_keeping_tabs(line: &str, room: usize) -> String {
    if line.len() > room { format!("{}…", cut(line, room)) } else { line.to_owned() }
}

/// Saves a body to the thread's files. The error is the end of a sentence that says why it is not saved.
async fn keep(context: &Context, name: &str, bytes: Vec<u8>) -> Result<SavedOutput, String> {
    let scrubber = context.scrubber.clone();
    // Text is scrubbed as it is saved, and anything else would be spoilt by that.
    let checked = tokio::task::spawn_blocking(move || {
        let is_text = || str::from_utf8(&bytes).is_ok() && !bytes.contains(&0);
        let is_safe = scrubber.is_empty() || is_text() || {
            // Without them, UTF-16 reads as it is meant too.
            let text = String::from_utf8_lossy(&bytes).replace('\0', "");
            !scrubber.finds_any_in(&text)
        };
        is_safe.then_some(bytes)
    });
    let Ok(Some(bytes)) = checked.await else {
        return Err(", since it holds a secret".to_owned());
    };
    let saved = context.outputs().save(context.caller.id, name, bytes).await;
    saved.map_err(|error| format!(": {}", error.message))
}
