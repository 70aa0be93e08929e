//! The PDFs that a page shows. One that is a frame's document is replaced by a page of its text. One in an `embed` or an
//! `object`, or from a `blob:` or `data:` address, has no request to intercept, and is read through the page script.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::GetResponseBodyParams;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;
use tabherd_config::Origin;
use tabherd_config::text::folded;
use tempfile::{NamedTempFile, TempPath};

use super::frames::{DocumentId, MAIN};
use super::lifecycle::navigation::NAVIGATION_TIMEOUT;
use super::network::requests::page_of;
use super::{Line, Page, Reading, Shared};
use crate::blocking;
use crate::browser::cdp::Session;
use crate::browser::pdf::{self, FetchError, PdfText};
use crate::browser::{PageError, PageResult};

const MAX_KEPT_TEXTS: usize = 4;
const MAX_SHOWN_PDFS: usize = 8;

#[derive(Default)]
pub struct Pdfs {
    /// The embedded ones that were last read, by their document and the script's number for them.
    texts: VecDeque<((DocumentId, u32), Arc<PdfText>)>,
    /// For each frame, the address and the file of the last one that was replaced.
    replaced: HashMap<String, (String, TempPath)>,
}

/// A PDF that a page shows, as it came.
pub struct ShownPdf {
    pub name: String,
    pub file: Vec<u8>,
    /// The origins of its address and of the page.
    pub sources: Vec<Origin>,
    /// It is the tab's own document.
    pub is_page: bool,
}

#[derive(Deserialize)]
struct Embedded {
    pdf: u32,
    /// Empty unless it is on the web.
    address: String,
}

fn last_segment(address: &str) -> &str {
    address.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

impl Shared {
    /// Answers a paused response, which is a PDF, with a page of its text.
    pub(super) async fn show_as_text(
        &self,
        session: Session,
        request: String,
        frame: String,
        url: String,
        too_large: bool,
    ) {
        let file = if too_large {
            Err(FetchError::TooLarge)
        } else {
            self.keep_body(&session, &request, frame, &url).await
        };
        let text = pdf::read(file).await;
        blocking(move || session.post(page_of(request, &text.html(last_segment(&url))))).await;
    }

    async fn keep_body(
        &self,
        session: &Session,
        request: &str,
        frame: String,
        url: &str,
    ) -> Result<Vec<u8>, FetchError> {
        let body = tokio::time::timeout(
            NAVIGATION_TIMEOUT,
            session.send(GetResponseBodyParams::new(request.to_owned())),
        );
        let (body, folder) = (body.await.ok().and_then(Result::ok), self.context.browser.scratch_folder());
        let store = move || {
            let (file, copy) =
                (BASE64_STANDARD.decode(body?.body).ok()?, NamedTempFile::new_in(folder).ok()?);
            std::fs::write(&copy, &file).ok()?;
            Some((file, copy.into_temp_path()))
        };
        let (file, copy) = blocking(store).await.ok_or(FetchError::Failed)?;
        let state = &mut *self.state();
        state.pdfs.replaced.retain(|frame, _| state.frames.get(frame).is_some());
        state.pdfs.replaced.insert(frame, (url.to_owned(), copy));
        Ok(file)
    }
}

impl Page {
    /// Those whose files can be had.
    pub async fn shown_pdfs(&self) -> PageResult<Vec<ShownPdf>> {
        let shown = |address: &str, file, is_page| {
            let name = percent_decode_str(last_segment(address)).decode_utf8_lossy();
            let stem =
                Some(name.trim_end_matches(".pdf")).filter(|stem| !stem.is_empty()).unwrap_or("document");
            let sources = Origin::of_address(address).into_iter().chain(self.origin()).collect();
            ShownPdf { name: format!("{stem}.pdf"), file, sources, is_page }
        };
        let replaced: Vec<(String, PathBuf, bool)> = {
            let state = self.0.state();
            let replaced = state.frames.iter().filter_map(|frame| {
                let (url, file) = state.pdfs.replaced.get(&frame.id)?;
                (frame.url.split('#').next() == Some(url))
                    .then(|| (url.clone(), file.to_path_buf(), frame.number == MAIN))
            });
            replaced.take(MAX_SHOWN_PDFS).collect()
        };
        let mut all = Vec::new();
        for (url, file, is_page) in replaced {
            all.extend(tokio::fs::read(file).await.map(|file| shown(&url, file, is_page)));
        }
        for document in self.answering_documents() {
            let embedded: Vec<Embedded> =
                self.0.call(document, "shownPdfList", json!({})).await.unwrap_or_default();
            for Embedded { pdf, address } in embedded.into_iter().take(MAX_SHOWN_PDFS - all.len()) {
                let file = self.load_pdf(document, pdf).await?.ok();
                let whole = file.filter(|file| file.len() as u64 <= pdf::MAX_FILE_BYTES);
                all.extend(whole.map(|file| shown(&address, file, false)));
            }
        }
        Ok(all)
    }

    async fn load_pdf(&self, document: DocumentId, number: u32) -> PageResult<Result<Vec<u8>, String>> {
        self.0.read_blob(document, &format!("loadPdf({number})"), pdf::MAX_FILE_BYTES).await
    }

    /// The lines that `reading` shows of an embedded PDF.
    pub(super) async fn embedded_pdf(
        &self,
        document: DocumentId,
        number: u32,
        depth: usize,
        reading: &Reading,
    ) -> PageResult<Vec<Line>> {
        let scrubber = self.0.interceptor().scrubber().clone();
        let text = match self.pdf_text(document, number).await {
            Ok(Ok(text)) => text,
            Ok(Err(why)) => return Ok(vec![Line::unread(depth, &scrubber.scrub(&why))]),
            Err(PageError::DocumentGone | PageError::Refused(_)) => {
                return Ok(vec![Line::unread(depth, "this PDF could not be read: its frame is changing")]);
            }
            Err(error) => return Err(error),
        };
        let (role, sought) =
            (if matches!(reading, Reading::Markdown(_)) { "" } else { "text" }, reading.search_text());
        let lines = move || {
            let shown = text
                .lines(&scrubber)
                .filter(|line| sought.as_ref().is_none_or(|it| folded(line).contains(it)));
            shown.map(|line| Line::new(depth, role, String::new(), Vec::new(), None, line)).collect()
        };
        Ok(blocking(lines).await)
    }

    /// The inner error says why the page could not get the file.
    async fn pdf_text(&self, document: DocumentId, number: u32) -> PageResult<Result<Arc<PdfText>, String>> {
        let key = (document, number);
        let kept = self.0.state().pdfs.texts.iter().find(|(of, _)| *of == key).map(|(_, text)| text.clone());
        if let Some(text) = kept {
            return Ok(Ok(text));
        }
        let text = match self.load_pdf(document, number).await? {
            Ok(file) => Arc::new(pdf::read(Ok(file)).await),
            Err(why) => return Ok(Err(why)),
        };
        let kept = &mut self.0.state().pdfs.texts;
        kept.push_front((key, text.clone()));
        kept.truncate(MAX_KEPT_TEXTS);
        Ok(Ok(text))
    }
}
