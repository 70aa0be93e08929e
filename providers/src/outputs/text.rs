//! Reads a thread's file as text, a reply's worth at a time.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{UTF_8, WINDOWS_1252};
use parking_lot::Mutex;
use tabherd_config::encoding::{is_binary, is_utf8, sniff};
use tabherd_config::text::data_line;
use tabherd_config::{ErrorCode, Scrubber, ToolError, invalid};

use super::Source;
use crate::blocking;
use crate::browser::pdf;
use crate::charset::detect;

/// Leaves room in a reply for its header lines.
const PASSAGE_BYTES: usize = 15_000;
const MAX_CACHED_FILES: usize = 16;
/// A PDF's header may stand anywhere in this many bytes.
const PDF_HEADER_BYTES: usize = 1024;

pub struct Passage {
    pub name: String,
    /// Safe lines, each with its line break.
    pub text: String,
    /// Where the next passage starts, if there is one.
    pub next: Option<u64>,
    pub notes: Vec<String>,
}

/// The redacted text of the files that are being read, so that a passage costs no more than its own size.
#[derive(Default)]
pub(super) struct TextCache(Mutex<VecDeque<(PathBuf, Arc<Text>)>>);

struct Text {
    /// In UTF-8. It has no name, and goes when it is closed.
    file: File,
    bytes: u64,
    notes: Vec<String>,
}

impl TextCache {
    pub async fn read(&self, path: PathBuf, source: Source, from: Option<u64>) -> Result<Passage, ToolError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let cached = self.0.lock().iter().find(|(of, _)| *of == path).map(|(_, text)| text.clone());
        let text = match cached.filter(|_| from.is_some()) {
            Some(text) => text,
            None => {
                let text = Arc::new(Text::of(&path, &name, source).await?);
                let mut cached = self.0.lock();
                cached.retain(|(of, _)| *of != path);
                cached.push_front((path, text.clone()));
                cached.truncate(MAX_CACHED_FILES);
                text
            }
        };
        if from.is_some_and(|from| from >= text.bytes) {
            return Err(invalid(format!("`cursor` is past the end of {name}. Read it again without one.")));
        }
        blocking(move || text.passage(name, from.unwrap_or_default())).await.map_err(unreadable)
    }
}

impl Text {
    async fn of(path: &Path, name: &str, source: Source) -> Result<Self, ToolError> {
        let (file, mut bytes) = (path.to_owned(), Vec::new());
        let load =
            move || File::open(file)?.take(pdf::MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes);
        let bytes = blocking(load).await.map_err(unreadable)?;
        let start = &bytes[..bytes.len().min(PDF_HEADER_BYTES)];
        let is_pdf = start.starts_with(b"%PDF-")
            || name.ends_with(".pdf") && memchr::memmem::find(start, b"%PDF-").is_some();
        let decoded = match is_pdf {
            true => Some((scrubbed(pdf::read(Ok(bytes)).await, source.scrubber).await, Vec::new())),
            false => blocking(move || decode(&bytes, &source)).await,
        };
        let (text, notes) = decoded.ok_or_else(|| {
            ErrorCode::Unsupported.because(format!(
                "{name} is neither text nor a PDF, so it cannot be read. The site may offer it as CSV or PDF."
            ))
        })?;
        // Beside the threads' folders, where only the daemon's account can look.
        let folder = path.ancestors().nth(2).unwrap_or(path).to_owned();
        let store = move || {
            let mut file = tempfile::tempfile_in(folder)?;
            file.write_all(text.as_bytes())?;
            Ok(Self { file, bytes: text.len() as u64, notes })
        };
        blocking(store).await.map_err(unreadable)
    }

    /// Ends with a line, unless one is longer than a passage.
    fn passage(&self, name: String, from: u64) -> io::Result<Passage> {
        let mut bytes = vec![0; (self.bytes - from).min(PASSAGE_BYTES as u64) as usize];
        self.file.read_exact_at(&mut bytes, from)?;
        let mut notes = self.notes.clone();
        if from + (bytes.len() as u64) < self.bytes {
            let line_end = memchr::memrchr(b'\n', &bytes).map(|at| at + 1);
            let last_char = || bytes.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(bytes.len());
            bytes.truncate(line_end.unwrap_or_else(last_char));
            notes.extend(line_end.is_none().then(|| "this line goes on in the next part".to_owned()));
        }
        let end = from + bytes.len() as u64;
        if from > 0 || end < self.bytes {
            notes.push(format!("this is bytes {from} to {end} of {}", self.bytes));
        }
        notes.extend((self.bytes == 0).then(|| "the file is empty".to_owned()));
        let text = String::from_utf8_lossy(&bytes).lines().map(|line| data_line(line) + "\n").collect();
        Ok(Passage { name, text, next: (end < self.bytes).then_some(end), notes })
    }
}

async fn scrubbed(pdf: pdf::PdfText, scrubber: Scrubber) -> String {
    blocking(move || pdf.lines(&scrubber).collect::<Vec<_>>().join("\n")).await
}

/// The redacted text, with `\n` between its lines, and what its reader should know. `None` if it is not text.
fn decode(bytes: &[u8], Source { scrubber, charset }: &Source) -> Option<(String, Vec<String>)> {
    let sniffed = sniff(bytes)?;
    // Servers name UTF-8 or Latin-1 whatever they send, so Unicode goes by its bytes.
    let is_unicode = sniffed != WINDOWS_1252 && (sniffed != UTF_8 || is_utf8(bytes) && !bytes.is_ascii());
    let named = charset.filter(|&named| named != UTF_8 && !is_unicode);
    let detected = (named.is_none() && sniffed == WINDOWS_1252).then(|| detect(bytes));
    let encoding = named.or(detected).unwrap_or(sniffed);
    let text = Some(encoding.decode(bytes).0).filter(|text| !is_binary(text.as_bytes()))?;
    let mut text = scrubber.scrub(&text).replace("\r\n", "\n").replace('\r', "\n");
    let guess =
        detected.map(|it| format!("it is not Unicode, and is read as {}, which is a guess", it.name()));
    let mut notes = Vec::from_iter(guess);
    if bytes.len() as u64 > pdf::MAX_FILE_BYTES {
        // The cut may have halved a secret.
        text.truncate(text.rfind('\n').unwrap_or_else(|| text.floor_char_boundary(text.len() / 2)));
        notes.push(format!(
            "the file is over {} MiB, and only its start can be read",
            pdf::MAX_FILE_BYTES >> 20
        ));
    }
    Some((text, notes))
}

fn unreadable(error: io::Error) -> ToolError {
    ToolError::for_the_operator(format!("The file could not be read: {error}."))
}
