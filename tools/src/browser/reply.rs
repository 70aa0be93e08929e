//! Builds the reply from a `TabResponse`. Whatever a page wrote is scrubbed, then cut, and stays on its line.

use tabherd_actors::tab::TabResponse;
use tabherd_config::{ErrorCode, Scrubber};
use tabherd_protocol::{Header, Image, Reply, View};

/// The limits on notes and errors. With the other headers, they fit beside a full page in one reply.
const MAX_NOTE_BYTES: usize = 600;
const MAX_TOTAL_NOTE_BYTES: usize = 2000;
const MAX_ERROR_BYTES: usize = 2500;

pub(super) fn build(response: TabResponse, scrubber: &Scrubber) -> Reply {
    let TabResponse { tab, location, mut error, notes, dialog, view, picture, data } = response;
    let clean = |text: &str, limit| scrubber.excerpt(text, limit);
    // A gate has cleaned its own message, which may be longer.
    if let Some(error) = error.as_mut().filter(|error| error.code != ErrorCode::ApprovalPending) {
        let prefix = error.to_string().len() - error.message.len();
        error.message = clean(&error.message, MAX_ERROR_BYTES - prefix);
    }
    let mut reply = error.map(Reply::from).unwrap_or_default();
    let headers = &mut reply.headers;
    if location.is_some() || reply.error.is_none() {
        headers.push(Header::Tab(tab));
    }
    if let Some(location) = location {
        headers.push(Header::Url(clean(&location.url, 1000)));
        headers.extend((!location.title.is_empty()).then(|| Header::Title(clean(&location.title, 200))));
        let is_unusual = |status: &u16| !(200..300).contains(status) && *status != 304;
        headers.extend(location.status.filter(is_unusual).map(Header::Status));
    }
    let (mut room, count) = (MAX_TOTAL_NOTE_BYTES, notes.len());
    for (at, mut note) in notes.into_iter().enumerate() {
        if let Some(text) = note.text_mut() {
            *text = clean(text, MAX_NOTE_BYTES);
        }
        let Some(left) = room.checked_sub(note.to_string().len()) else {
            headers.push(Header::note(format!("{} more notes were left out", count - at)));
            break;
        };
        room = left;
        headers.push(Header::Note(note));
    }
    headers.extend(dialog.map(|dialog| Header::Dialog {
        message: clean(&dialog.message, 1000),
        suggestion: clean(&dialog.default_text, 200),
        kind: dialog.kind,
    }));
    if let Some(view) = view {
        let refs = view.gone_refs.iter().map(ToString::to_string).collect();
        headers.extend((view.gone_lines > 0).then_some(Header::Gone { lines: view.gone_lines, refs }));
        reply.view = Some(View { kind: Some(view.kind), text: view.text, more: view.more });
    }
    Reply {
        image: picture.map(|picture| Image { base64: picture.base64, mime: picture.mime.into() }),
        data,
        ..reply
    }
}
