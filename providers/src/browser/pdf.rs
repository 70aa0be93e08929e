//! Reads the text of a PDF, so that it can be shown and searched like any page.
//!
//! The file is a stranger's, so a process of its own parses it, under a limit on time and memory. It
//! writes the number of pages and then each page's text, with [`PAGE_BREAK`] after each. So whatever
//! ends it early, the pages so far are shown, with a note on what is missing.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Stdio;
use std::time::Duration;

use pdf_extract::{Dictionary, Document, Object, ObjectId, PlainTextOutput, output_doc_page};
use tabherd_config::Scrubber;
use tabherd_config::text::spaced;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// The hidden command of the `tabherd` binary that runs [`extract`].
pub const COMMAND: &str = "pdf-text";
pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_TEXT_BYTES: u64 = 8 << 20;
const MAX_MEMORY_BYTES: u64 = 1 << 30;
const PARSE_TIMEOUT: Duration = Duration::from_secs(15);
const PAGE_BREAK: char = '\u{c}';
/// Follows what could be read of a page that the parser failed on.
const PAGE_FAILED: char = '\0';
/// A number that no object of a file has.
const ONE_PAGE_TREE: ObjectId = (u32::MAX, 0);
/// A long PDF is shown in parts, and the browser lays out each after the first only once it is read.
const PAGES_PER_PART: usize = 40;
const STYLE: &str = "<style>div{content-visibility:auto;contain-intrinsic-height:auto 20000px}</style>";

/// Why there is no file to parse.
pub(crate) enum FetchError {
    TooLarge,
    Failed,
}

/// Which limit ended the parser.
#[derive(Clone, Copy)]
enum Limit {
    Text,
    Time,
}

/// Reads a PDF on stdin and writes its text to stdout.
pub fn extract() -> io::Result<()> {
    crate::platform::memory::limit_own(MAX_MEMORY_BYTES)?;
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let mut document = Document::load_mem(&file).map_err(io::Error::other)?;
    if document.is_encrypted() {
        document.decrypt("").map_err(io::Error::other)?;
    }
    let send = |part: &str| write!(io::stdout(), "{part}{PAGE_BREAK}").and_then(|()| io::stdout().flush());
    let pages = document.get_pages();
    send(&pages.len().to_string())?;
    // The parser lists the whole page tree to find one page, so it gets a tree of that page alone.
    document.catalog_mut().map_err(io::Error::other)?.set("Pages", ONE_PAGE_TREE);
    for &page in pages.values() {
        let tree = Dictionary::from_iter([("Kids", Object::Array(vec![page.into()]))]);
        document.objects.insert(ONE_PAGE_TREE, tree.into());
        let mut text = String::new();
        // The parser panics on much that it does not know.
        let parse = || output_doc_page(&document, &mut PlainTextOutput::new(&mut text), 1);
        let is_whole = matches!(catch_unwind(AssertUnwindSafe(parse)), Ok(Ok(())));
        let mut text = text.replace([PAGE_BREAK, PAGE_FAILED], " ");
        text.extend((!is_whole).then_some(PAGE_FAILED));
        send(&text)?;
    }
    Ok(())
}

/// Adds to `output` as the parser writes, so that it keeps what came before a timeout.
async fn parse(file: Vec<u8>, output: &mut Vec<u8>) -> io::Result<()> {
    let mut command = Command::from(crate::child::command(tabherd_config::this_program()?));
    command
        .arg(COMMAND)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let mut parser = command.spawn()?;
    parser.stdin.take().expect("it was piped").write_all(&file).await?;
    let mut stdout = parser.stdout.take().expect("it was piped").take(MAX_TEXT_BYTES);
    while stdout.read_buf(output).await? > 0 {}
    Ok(())
}

/// What could be read of a PDF, with paragraphs of our own on what could not.
pub(crate) struct PdfText {
    blocks: Vec<Block>,
    is_partial: bool,
}

enum Block {
    Page(usize),
    Paragraph(String),
}

pub(crate) async fn read(file: Result<Vec<u8>, FetchError>) -> PdfText {
    let file = match file {
        Ok(file) if file.len() as u64 <= MAX_FILE_BYTES => file,
        Ok(_) | Err(FetchError::TooLarge) => {
            return PdfText::unread(&format!("it is over {} MiB", MAX_FILE_BYTES >> 20));
        }
        Err(FetchError::Failed) => return PdfText::unread("its download failed or took too long"),
    };
    let mut output = Vec::new();
    let limit = match tokio::time::timeout(PARSE_TIMEOUT, parse(file, &mut output)).await {
        Ok(Ok(())) => (output.len() as u64 == MAX_TEXT_BYTES).then_some(Limit::Text),
        Ok(Err(error)) => return PdfText::unread(&format!("the program that reads it failed ({error})")),
        Err(_) => Some(Limit::Time),
    };
    crate::blocking(move || PdfText::of(&String::from_utf8_lossy(&output), limit)).await
}

impl PdfText {
    fn saying(fact: String) -> Self {
        Self { blocks: vec![Block::Paragraph(fact)], is_partial: false }
    }

    fn unread(why: &str) -> Self {
        Self::saying(format!("This PDF was not read: {why}."))
    }

    fn of(output: &str, limit: Option<Limit>) -> Self {
        let (count, text) = output.split_once(PAGE_BREAK).unwrap_or_default();
        let (count, whole) = (count.parse::<usize>().ok(), text.matches(PAGE_BREAK).count());
        let cause = match limit {
            Some(Limit::Text) => format!("it has over {} MiB of text", MAX_TEXT_BYTES >> 20),
            Some(Limit::Time) => format!("reading it took too long (over {} s)", PARSE_TIMEOUT.as_secs()),
            None => "the next page could not be parsed".to_owned(),
        };
        let empty = |why| Self::saying(format!("This PDF has no text that could be read: it is {why}."));
        let note = match count {
            None if limit.is_some() => return Self::unread(&cause),
            None => return empty("locked or damaged"),
            Some(count) if whole < count => Some(format!(
                "This PDF is cut short: only the first {whole} of its {count} pages were read whole, since {cause}."
            )),
            Some(_) if text.chars().all(char::is_whitespace) => return empty("scanned or empty"),
            Some(_) => None,
        };
        let is_partial = note.is_some() || text.contains(PAGE_FAILED);
        let mut blocks = Vec::from_iter(note.clone().map(Block::Paragraph));
        for (index, page) in text.split_terminator(PAGE_BREAK).enumerate() {
            let read = page.trim_end_matches(PAGE_FAILED);
            let failure = (read.len() < page.len()).then_some("(The rest of this page could not be parsed.)");
            let paragraphs = read.split("\n\n").map(str::trim).filter(|it| !it.is_empty()).chain(failure);
            blocks.push(Block::Page(index + 1));
            blocks.extend(paragraphs.map(|paragraph| Block::Paragraph(paragraph.to_owned())));
        }
        blocks.extend(note.map(Block::Paragraph));
        Self { blocks, is_partial }
    }

    pub(super) fn html(&self, name: &str) -> String {
        // The title is in every reply, also in that of a search which finds nothing.
        let kind = if self.is_partial { "PDF, with parts unread" } else { "PDF" };
        let head =
            format!("<!doctype html><meta charset=utf-8>{STYLE}<title>{} ({kind})</title>", escape(name));
        self.blocks.iter().fold(head, |html, block| match block {
            Block::Page(number) => {
                let part = if number % PAGES_PER_PART == 0 { "</div><div>" } else { "" };
                html + &format!("{part}<h2 id='page={number}'>Page {number}</h2>")
            }
            Block::Paragraph(text) => html + &format!("<p>{}</p>", escape(text)),
        })
    }

    /// Each page's heading and each paragraph, redacted.
    pub fn lines<'a>(&'a self, scrubber: &'a Scrubber) -> impl Iterator<Item = String> + 'a {
        self.blocks.iter().map(|block| match block {
            Block::Page(number) => format!("## Page {number}"),
            Block::Paragraph(text) => {
                // A secret may have been wrapped at one of its spaces.
                let clean = scrubber.scrub(text);
                match scrubber.scrub(&spaced(&clean)) {
                    Cow::Owned(cleaner) => cleaner,
                    Cow::Borrowed(_) => clean.into_owned(),
                }
            }
        })
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_is_named_with_its_cause() {
        for (output, limit, said) in [
            (
                "3\u{c}One\u{c}Tw",
                Some(Limit::Text),
                "only the first 1 of its 3 pages were read whole, since it has over 8",
            ),
            (
                "3\u{c}One\u{c}",
                Some(Limit::Time),
                "only the first 1 of its 3 pages were read whole, since reading it took",
            ),
            ("3\u{c}\u{c}", None, "only the first 1 of its 3 pages were read whole, since the next page"),
            ("", Some(Limit::Time), "was not read: reading it took too long"),
            (
                "2\u{c}On\0\u{c}Two\u{c}",
                None,
                "<p>On</p><p>(The rest of this page could not be parsed.)</p><h2",
            ),
            ("", None, "locked or damaged"),
            ("2\u{c}\n\u{c}\u{c}", None, "scanned"),
            ("1\u{c}One\u{c}", Some(Limit::Time), "(PDF)</title><h2 id='page=1'>Page 1</h2><p>One</p>"),
        ] {
            let html = PdfText::of(output, limit).html("a.pdf");
            assert!(html.contains(said) && html.contains("scanned") == (said == "scanned"), "{html}");
        }
    }
}
