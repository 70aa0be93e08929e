//! Reads a PDF that a page shows in an `embed`, an `object` or a frame without a request, as lines of that page.

use std::collections::VecDeque;
use std::sync::Arc;

use tabherd_config::text::folded;

use super::lines::Line;
use crate::browser::page::frames::DocumentId;
use crate::browser::pdf::{self, PdfText};
use crate::browser::{Page, PageError, PageResult, Reading};

const MAX_KEPT: usize = 4;

/// The PDFs that were last read, by their document and the script's number for them.
#[derive(Default)]
pub struct EmbeddedPdfs(VecDeque<((DocumentId, u32), Arc<PdfText>)>);

impl Page {
    /// The lines that `reading` shows of it.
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
        Ok(crate::blocking(lines).await)
    }

    /// The inner error says why the page could not get the file.
    async fn pdf_text(&self, document: DocumentId, number: u32) -> PageResult<Result<Arc<PdfText>, String>> {
        let key = (document, number);
        let kept =
            self.0.state().embedded_pdfs.0.iter().find(|(of, _)| *of == key).map(|(_, text)| text.clone());
        if let Some(text) = kept {
            return Ok(Ok(text));
        }
        let text =
            match self.0.read_blob(document, &format!("loadPdf({number})"), pdf::MAX_FILE_BYTES).await? {
                Ok(file) => Arc::new(pdf::read(Ok(file)).await),
                Err(why) => return Ok(Err(why)),
            };
        let kept = &mut self.0.state().embedded_pdfs.0;
        kept.push_front((key, text.clone()));
        kept.truncate(MAX_KEPT);
        Ok(Ok(text))
    }
}
