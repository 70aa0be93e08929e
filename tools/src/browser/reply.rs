//! Writes what came of an order as a reply. Whatever a page wrote is scrubbed, then cut, and stays on its line.

use tabherd_actors::tab::{TabResponse, View};
use tabherd_actors::{Image, Reply};
use tabherd_config::{ErrorCode, Scrubber};

/// Together with the other header lines, these fit beside a full page in one reply.
const LONGEST_NOTE: usize = 600;
const ALL_NOTES: usize = 2000;
const LONGEST_ERROR: usize = 2500;
const MOST_GONE_REFS: usize = 12;

pub(super) fn write(outcome: TabResponse, scrubber: &Scrubber) -> Reply {
    let TabResponse { tab, location, error, notes, dialog, view, picture } = outcome;
    let clean = |text: &str, limit| scrubber.excerpt(text, limit);
    let mut lines = Vec::new();
    match &error {
        // A gate writes header lines of its own, and has cleaned the rest.
        Some(error) if error.code == ErrorCode::ApprovalPending => lines.push(error.to_string()),
        Some(error) => lines.push(clean(&error.to_string(), LONGEST_ERROR)),
        None => {}
    }
    if location.is_some() || error.is_none() {
        lines.push(format!("tab: {tab}"));
    }
    if let Some(location) = location {
        lines.push(format!("url: {}", clean(&location.url, 1000)));
        lines.extend((!location.title.is_empty()).then(|| format!("title: {}", clean(&location.title, 200))));
        lines.extend(
            location
                .status
                .filter(|status| !(200..300).contains(status) && *status != 304)
                .map(|status| format!("status: {status}")),
        );
    }
    let mut room = ALL_NOTES;
    for (at, note) in notes.iter().enumerate() {
        let note = clean(note, LONGEST_NOTE);
        let Some(left) = room.checked_sub(note.len()) else {
            lines.push(format!("note: {} more notes were left out", notes.len() - at));
            break;
        };
        room = left;
        lines.push(format!("note: {note}"));
    }
    if let Some(dialog) = dialog {
        let suggested = Some(&dialog.default_text).filter(|text| !text.is_empty());
        let suggested =
            suggested.map(|text| format!(", suggesting \"{}\"", clean(text, 200))).unwrap_or_default();
        lines.push(format!("dialog: {} \"{}\"{suggested}", dialog.kind, clean(&dialog.message, 1000)));
    }
    lines.extend(view.into_iter().flat_map(view_lines));
    Reply {
        text: lines.join("\n"),
        image: picture.map(|picture| Image { base64: picture.base64, mime: picture.mime.into() }),
        error: error.map(|error| error.code),
    }
}

fn view_lines(View { kind, text, more, gone_lines, gone_refs }: View) -> Vec<String> {
    let mut lines = Vec::new();
    if gone_lines > 0 {
        let mut refs: Vec<String> = gone_refs.iter().take(MOST_GONE_REFS).map(ToString::to_string).collect();
        refs.extend((gone_refs.len() > MOST_GONE_REFS).then(|| "…".to_owned()));
        let with = if refs.is_empty() { String::new() } else { format!(", with {}", refs.join(" ")) };
        lines.push(format!("gone: {gone_lines} line{}{with}", if gone_lines == 1 { "" } else { "s" }));
    }
    lines.push(format!("view: {kind}\n<page>\n{text}</page>"));
    lines.extend(more.map(|cursor| format!("more: {cursor}")));
    lines
}
