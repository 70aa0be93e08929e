//! The thread's own clipboard: what goes into it, and what its agent is told of that.

use tabherd_config::MASK;
use tabherd_config::text::{cut, quoted};
use tabherd_providers::blocking_if_large;
use tabherd_providers::browser::{Clipboard, Page};

use super::TabRef;

/// How much of it a note shows.
const MAX_SHOWN_BYTES: usize = 400;

/// Takes in what the page has copied, if anything.
pub(super) async fn receive_copy(tab: &TabRef, page: &Page) {
    let Some(mut clipboard) = page.take_copied().await else { return };
    let scrubber = tab.scrubber().clone();
    let (had_secret, clipboard) =
        blocking_if_large(clipboard.bytes(), move || (clipboard.redact(&scrubber), clipboard)).await;
    let redacted = match had_secret {
        true => format!("; its secret was redacted, and pastes as {MASK}"),
        false => String::new(),
    };
    tab.note(match clipboard.is_empty() {
        true => "the page copied no text, or too much, so your clipboard is empty".to_owned(),
        false => {
            format!("copied {} to your clipboard, which Control+v pastes{redacted}", describe(&clipboard))
        }
    });
    *tab.caller.clipboard() = clipboard;
}

pub(super) fn describe(clipboard: &Clipboard) -> String {
    let (text, mut room) = (clipboard.text(), MAX_SHOWN_BYTES);
    while quoted(cut(text, room)).len() > MAX_SHOWN_BYTES + 2 {
        room /= 2;
    }
    match cut(text, room) {
        "" => "the page's own data".to_owned(),
        start if start.len() < text.len() => format!("{}… ({} bytes)", quoted(start), text.len()),
        whole => quoted(whole),
    }
}
