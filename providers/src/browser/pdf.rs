//! Shows a PDF as a page of its text, so that it can be read and searched like any other.
//!
//! The file is a stranger's, so a process of its own parses it, under a limit on time and memory.

use std::io::{self, Read, Write};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// The hidden command of the `tabherd` binary that runs [`extract`].
pub const COMMAND: &str = "pdf-text";
pub(super) const LARGEST_FILE: u64 = 32 << 20;
const LARGEST_TEXT: u64 = 8 << 20;
const LONGEST_PARSE: Duration = Duration::from_secs(15);
const PAGE_BREAK: &str = "\u{c}";

/// Reads a PDF on stdin and writes its text to stdout.
pub fn extract() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        setrlimit(Resource::Data, Rlimit { current: Some(1 << 30), maximum: Some(1 << 30) })?;
    }
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let pages = pdf_extract::extract_text_from_mem_by_pages(&file).map_err(io::Error::other)?;
    io::stdout().write_all(pages.join(PAGE_BREAK).as_bytes())
}

async fn text_of(file: Vec<u8>) -> Option<String> {
    let mut command = Command::from(crate::child::command(crate::machine::this_program().ok()?));
    command
        .arg(COMMAND)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let mut parser = command.spawn().ok()?;
    parser.stdin.take()?.write_all(&file).await.ok()?;
    let mut text = Vec::new();
    parser.stdout.take()?.take(LARGEST_TEXT).read_to_end(&mut text).await.ok()?;
    Some(String::from_utf8_lossy(&text).into_owned())
}

/// `file` is `None` if it was too large to fetch.
pub(super) async fn as_html(name: &str, file: Option<Vec<u8>>) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let text = match file {
        Some(file) => tokio::time::timeout(LONGEST_PARSE, text_of(file)).await.ok().flatten(),
        None => None,
    };
    let mut html = format!("<!doctype html><meta charset=utf-8><title>{} (PDF)</title>", escape(name));
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
        let limit = LARGEST_FILE >> 20;
        return html
            + &format!(
                "<p>This PDF has no text that could be read: it is scanned, locked, damaged or over {limit} MiB."
            );
    };
    for (index, page) in text.split(PAGE_BREAK).enumerate() {
        html += &format!("<h2 id='page={0}'>Page {0}</h2>", index + 1);
        for paragraph in page.split("\n\n").filter(|paragraph| !paragraph.trim().is_empty()) {
            html += &format!("<p>{}</p>", escape(paragraph));
        }
    }
    html
}
