//! What the reply shows of the page.

use std::collections::VecDeque;

use tabherd_config::text::{cut, one_line};
use tabherd_config::{ErrorCode, ToolError};
use tabherd_providers::browser::{Cursor, Excerpt, Format, Page, PageError, Reading, ScreenshotArea};

use super::call_state::CallState;
use super::driver::Driver;
use super::{Show, TabRequest, TabResponse, View};

/// Leaves room in a reply's 20,000 bytes for its header lines.
const PAGE_BUDGET: usize = 15_000;
/// Each reply of `browser_action` has a picture as well.
const LOGS_BESIDE_A_PICTURE: usize = 4000;
const MOST_CURSORS: usize = 8;

/// What the agent has seen of this tab.
#[derive(Default)]
pub(super) struct Viewed {
    document: u64,
    navigations: u64,
    pub settled_document: u64,
    /// The page has just been scrolled, perhaps to a part that has not been shown.
    pub scrolled: bool,
    cursors: VecDeque<(String, u64, Cursor)>,
    last_cursor: u64,
}

impl Viewed {
    /// A new page starts its counts again. Cursors keep theirs, so that an old one finds nothing.
    pub fn start_over(&mut self) {
        *self = Self { last_cursor: self.last_cursor, ..Self::default() };
    }

    fn keep(&mut self, cursor: Cursor, document: u64) -> String {
        self.last_cursor += 1;
        let name = format!("c{}", self.last_cursor);
        self.cursors.push_front((name.clone(), document, cursor));
        self.cursors.truncate(MOST_CURSORS);
        name
    }

    fn cursor(&self, name: &str, document: u64) -> Result<Cursor, ToolError> {
        let found = self.cursors.iter().find(|(known, of, _)| known == name.trim() && *of == document);
        let unknown = "`cursor` is not one of this page's recent cursors. Read the page again without one.";
        found.map(|(.., cursor)| cursor.clone()).ok_or_else(|| ErrorCode::InvalidArgument.because(unknown))
    }
}

impl Driver {
    /// Waits for a document that the page has gone to by itself.
    pub async fn let_load(&mut self) {
        if let Ok(page) = self.page() {
            drop(self.settle(&page).await);
        }
    }

    pub async fn show(
        &mut self,
        order: &TabRequest,
        state: &mut CallState,
        outcome: &mut TabResponse,
    ) -> Result<(), PageError> {
        let page = &*self.page()?;
        if self.viewed.settled_document != page.location().document && order.show != Show::Logs {
            self.settle(page).await?;
        }
        if let Some(failure) = page.load_failure().filter(|_| order.show != Show::Logs) {
            return Err(failure.into());
        }
        let settings = &self.tab.services.settings.values().browser;
        let quality = settings.screenshot_quality;
        // The address is known by now, so it can be written while the page is being read.
        self.note_place(page);
        let tab = self.tab.clone();
        let showing = async {
            match (&order.show, state.result.take()) {
                (Show::Result, Some(result)) => outcome.view = Some(self.script_result(&result)),
                (Show::Result, None) => outcome.view = Some(self.result(page, state).await?),
                (Show::Read(reading), _) => outcome.view = Some(self.read(page, reading.clone()).await?),
                (Show::More(name), _) => {
                    let cursor = self.viewed.cursor(name, page.location().document)?;
                    let reading = cursor.reading().clone();
                    outcome.view =
                        Some(self.view(page, &reading, page.read_more(cursor, PAGE_BUDGET).await?));
                }
                (Show::Logs, _) => outcome.view = Some(self.logs(page, PAGE_BUDGET)),
                (Show::Screenshot(shot), _) => {
                    outcome.picture = Some(page.screenshot(*shot, Format::Jpeg, quality).await?)
                }
                (Show::Screen, _) => {
                    outcome.picture =
                        Some(page.screenshot(ScreenshotArea::Viewport, Format::Webp, quality).await?);
                    outcome.view =
                        Some(self.logs(page, LOGS_BESIDE_A_PICTURE)).filter(|logs| !logs.text.is_empty());
                }
            }
            let by_default = || {
                order.show == Show::Result
                    && tab.status().checkpoint.include_image.unwrap_or(settings.include_image)
            };
            if outcome.picture.is_none() && order.include_image.unwrap_or_else(by_default) {
                outcome.picture =
                    Some(page.screenshot(ScreenshotArea::Viewport, Format::Jpeg, quality).await?);
            }
            Ok::<(), PageError>(())
        };
        // A failure to store is reported by the checkpoint that ends every order.
        tokio::join!(tab.store(), showing).1?;
        if let Some([from, to, of]) = outcome.picture.as_ref().and_then(|picture| picture.part) {
            tab.note(format!("the picture shows {from} to {to} of the page's {of} px; scroll for the rest"));
        }
        self.absence.note_success();
        Ok(())
    }

    async fn result(&mut self, page: &Page, state: &CallState) -> Result<View, PageError> {
        let (place, viewed) = (page.location(), &mut self.viewed);
        // A search box that keeps its text in the address has not gone anywhere.
        let navigated =
            place.document != viewed.document || place.navigations != viewed.navigations && !state.typed;
        let out_of_sight = std::mem::take(&mut viewed.scrolled) && page.shows_unread_part().await?;
        self.read(page, if navigated || out_of_sight { Reading::TreeHere } else { Reading::Changes }).await
    }

    async fn read(&mut self, page: &Page, reading: Reading) -> Result<View, PageError> {
        let before = page.location();
        let excerpt = page.read(reading.clone(), PAGE_BUDGET).await?;
        if matches!(reading, Reading::Tree(None) | Reading::TreeHere | Reading::Changes) {
            (self.viewed.document, self.viewed.navigations) = (before.document, before.navigations);
        }
        if excerpt.skipped_top {
            self.tab.note(
                "this starts where the page is scrolled to; browser_snapshot starts at the top".to_owned(),
            );
        }
        if matches!(reading, Reading::Search(_)) && excerpt.text.is_empty() && excerpt.rest.is_none() {
            self.tab.note("nothing that the page shows matches".to_owned());
        }
        Ok(self.view(page, &reading, excerpt))
    }

    fn view(&mut self, page: &Page, reading: &Reading, excerpt: Excerpt) -> View {
        let Excerpt { text, rest, whole, gone_lines, gone_refs, .. } = excerpt;
        let kind = match reading {
            Reading::Changes if !whole => "changes",
            Reading::Search(_) => "matches",
            Reading::Markdown(_) => "markdown",
            _ => "page",
        };
        View {
            kind,
            text,
            more: rest.map(|rest| self.viewed.keep(rest, page.location().document)),
            gone_lines,
            gone_refs,
        }
    }

    fn logs(&self, page: &Page, budget: usize) -> View {
        let (text, left) = page.take_logs(budget);
        if left > 0 {
            self.tab.note(format!("{left} more messages are waiting for the next call"));
        }
        View { kind: "logs", text, ..View::default() }
    }

    fn script_result(&self, result: &str) -> View {
        let scrubbed = self.tab.scrubber().scrub(result);
        let line = one_line(&scrubbed);
        if line.len() > PAGE_BUDGET {
            self.tab.note(format!("the result has {} bytes and was cut", line.len()));
        }
        View { kind: "result", text: format!("{}\n", cut(&line, PAGE_BUDGET)), ..View::default() }
    }
}
