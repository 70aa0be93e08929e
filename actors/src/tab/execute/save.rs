//! Saves a page among the thread's files: at the agent's word, or because the page called `print()`.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tabherd_config::{ErrorCode, ToolError};
use tabherd_providers::blocking;
use tabherd_providers::browser::{
    Format, PageError, PrintRequest, Printed, Reading, ScreenshotArea, ShownPdf,
};

use super::Download;
use crate::tab::lifecycle::LivePage;
use crate::tab::{SaveFormat, TabRef};

const MARKDOWN_PIECE_BYTES: usize = 200_000;
/// Leaves a call the time for one more piece.
const MARKDOWN_TIMEOUT: Duration = Duration::from_secs(25);

pub(super) async fn save(tab: &TabRef, page: &LivePage, format: SaveFormat) -> Result<(), PageError> {
    if !page.has_settled() {
        page.settle().await?;
    }
    if let Some(failure) = page.load_failure() {
        return Err(failure.into());
    }
    let (extension, file, notes) = match format {
        SaveFormat::Pdf => {
            // A printout has only their text, or an empty box in their place.
            for ShownPdf { name, file, sources, is_page } in page.shown_pdfs().await? {
                Download::of_bytes(name, file, sources).await.map_err(failed)?.receive(tab, page).await;
                if is_page {
                    return Ok(());
                }
            }
            let Printed { file, notes } = page.print().await?;
            ("pdf", file, notes.into_iter().map(str::to_owned).collect())
        }
        SaveFormat::Png => {
            let picture = page.screenshot(ScreenshotArea::FullPage, Format::Png, 100).await?;
            let part = picture.part.map(|[from, to, of]| {
                format!("it shows {from} to {to} of the page's {of} px; scroll for the rest, or save a pdf")
            });
            let file = blocking(move || BASE64_STANDARD.decode(picture.base64)).await.map_err(failed)?;
            ("png", file, Vec::from_iter(part))
        }
        SaveFormat::Markdown => {
            let (text, is_whole) = markdown(page).await?;
            let cut = (!is_whole).then(|| "it is cut short, since the page took too long to read".to_owned());
            ("md", text.into_bytes(), Vec::from_iter(cut))
        }
    };
    let name = file_name(tab, &page.location().title, extension);
    let kept =
        tab.services.outputs.scrubbed_by(tab.scrubber().clone()).save(tab.caller.id, &name, file).await?;
    tab.note(format!("saved {}", kept.path.display()));
    notes.into_iter().for_each(|note| tab.note(note));
    Ok(())
}

/// The text, and whether it is all of it.
async fn markdown(page: &LivePage) -> Result<(String, bool), PageError> {
    let (mut text, deadline) = (String::new(), Instant::now() + MARKDOWN_TIMEOUT);
    let mut piece = page.read(Reading::Markdown(None), MARKDOWN_PIECE_BYTES).await?;
    loop {
        text += &piece.text;
        match piece.rest {
            Some(rest) if Instant::now() < deadline => {
                piece = page.read_more(rest, MARKDOWN_PIECE_BYTES).await?
            }
            rest => return Ok((text, rest.is_none())),
        }
    }
}

/// A printout is a file that the page has made, so it is kept as a download is.
pub(super) async fn receive_printout(tab: &TabRef, page: &LivePage, request: PrintRequest) {
    let for_person = request.for_person;
    let note_failure = |reason: Option<String>| {
        let fact = "the page asked to print, which failed";
        match reason {
            _ if for_person => tab.note_for_person(fact.to_owned()),
            Some(reason) => tab.note(format!("{fact}: {reason}")),
            None => tab.note(format!("{fact}; try browser_save")),
        }
    };
    if request.dropped > 0 && !for_person {
        tab.note("the page asked to print again before its first PDF was made, and only that one is kept");
    }
    let Some(printout) = request.printout().await else { return note_failure(None) };
    let (name, origin) =
        (file_name(tab, &printout.title, "pdf"), printout.origin.clone().or_else(|| page.origin()));
    let printing = async {
        let Printed { file, notes } = page.print_copy(printout).await?;
        Ok((Download::of_bytes(name, file, Vec::from_iter(origin)).await.map_err(failed)?, notes))
    };
    match printing.await {
        Ok((download, _)) if for_person => download.receive_for_person(tab, page).await,
        Ok((download, notes)) => {
            tab.note([&["the page asked to print, which gives a PDF"], &notes[..]].concat().join("; "));
            download.receive(tab, page).await;
        }
        Err(PageError::Refused(error)) => note_failure(Some(error.message)),
        Err(_) => note_failure(None),
    }
}

fn file_name(tab: &TabRef, title: &str, extension: &str) -> String {
    // Redacted first, since a secret is not recognised once its marks are gone.
    let title = tab.scrubber().scrub(title);
    let words: Vec<&str> =
        title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("{}.{extension}", if words.is_empty() { "page".to_owned() } else { words.join("_") })
}

fn failed(error: impl std::fmt::Display) -> ToolError {
    ErrorCode::Unsupported.because(format!("The file could not be made: {error}."))
}
