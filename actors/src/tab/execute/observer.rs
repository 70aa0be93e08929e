//! What a reply shows of the page, and what the agent has been shown before.

use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use tabherd_config::text::{cut, one_line};
use tabherd_config::{ToolError, invalid};
use tabherd_protocol::folding::{MIN_FOLDED_CONTROLS, Menus};
use tabherd_protocol::{Note, ViewKind};
use tabherd_providers::browser::{Cursor, Excerpt, Format, Page, PageError, Reading, ScreenshotArea};

use super::CallState;
use crate::tab::lifecycle::LivePage;
use crate::tab::{Show, TabRef, TabRequest, TabResponse, View};

/// Leaves room in a reply's 20,000 bytes for its header lines.
const PAGE_BUDGET: usize = 15_000;
/// Each reply of `browser_action` has a picture as well.
const LOGS_BUDGET_BESIDE_PICTURE: usize = 4000;
const MAX_CURSORS: usize = 8;

pub struct Observer {
    tab: TabRef,
    /// The page that the counts and cursors below are of.
    page: Weak<LivePage>,
    document: u64,
    navigations: u64,
    url: String,
    /// Those of the last page that was shown.
    menus: Menus,
    cursors: VecDeque<(String, u64, Cursor)>,
    /// It counts on in a new page, so that an old cursor finds nothing.
    last_cursor: u64,
}

impl Observer {
    pub fn new(tab: TabRef) -> Self {
        Self {
            tab,
            page: Weak::new(),
            document: 0,
            navigations: 0,
            url: String::new(),
            menus: Menus::default(),
            cursors: VecDeque::new(),
            last_cursor: 0,
        }
    }

    /// Waits for a document that the page has gone to by itself. Logs can be read at any time.
    pub async fn until_readable(&mut self, page: &Rc<LivePage>, show: &Show) -> Result<(), PageError> {
        if !self.page.ptr_eq(&Rc::downgrade(page)) {
            *self = Self {
                page: Rc::downgrade(page),
                last_cursor: self.last_cursor,
                ..Self::new(self.tab.clone())
            };
        }
        if matches!(show, Show::Logs | Show::KeptRequests | Show::Requests | Show::Request(_)) {
            return Ok(());
        }
        if !page.has_settled() {
            page.settle().await?;
        }
        page.load_failure().map_or(Ok(()), |failure| Err(failure.into()))
    }

    pub async fn observe(
        &mut self,
        page: &Page,
        request: &TabRequest,
        call: &mut CallState,
        response: &mut TabResponse,
    ) -> Result<(), PageError> {
        let settings = &self.tab.services.settings.values().browser;
        let quality = settings.screenshot_quality;
        let tab = self.tab.clone();
        let may_read_markup = move |origin: &str| tab.policy().may_read_markup(origin);
        match (&request.show, call.result.take()) {
            (Show::Result, Some(result)) => response.view = Some(self.script_result(&result)),
            (Show::Result, None) => response.view = Some(self.result(page, call).await?),
            (Show::Read(reading), _) => {
                let view = self.read(page, reading.clone()).await?;
                if *reading == Reading::Tree(None) {
                    self.menus = Menus::of(&view.text);
                }
                response.view = Some(view);
            }
            (Show::More(name), _) => {
                let cursor = self.cursor(name, page.location().document)?;
                let reading = cursor.reading().clone();
                response.view = Some(self.view(page, &reading, page.read_more(cursor, PAGE_BUDGET).await?));
            }
            (Show::Outline { selectors }, _) => {
                response.data = Some(page.outline(selectors, may_read_markup).await?)
            }
            (Show::Element { id, properties }, _) => {
                response.data = Some(page.inspect(*id, properties.as_deref(), may_read_markup).await?)
            }
            (Show::KeptRequests, _) => response.data = Some(page.kept_requests().await?),
            (Show::Logs, _) => response.view = Some(self.logs(page, PAGE_BUDGET)),
            (Show::Requests, _) => response.view = Some(log_view(page.list_requests(PAGE_BUDGET).await?)),
            (Show::Request(which), _) => {
                response.view = Some(log_view(page.show_request(which, PAGE_BUDGET).await?))
            }
            (Show::Screenshot(shot), _) => {
                response.picture = Some(page.screenshot(*shot, Format::Jpeg, quality).await?)
            }
            (Show::Screen, _) => {
                response.picture =
                    Some(page.screenshot(ScreenshotArea::Viewport, Format::Webp, quality).await?);
                response.view =
                    Some(self.logs(page, LOGS_BUDGET_BESIDE_PICTURE)).filter(|logs| !logs.text.is_empty());
            }
        }
        let for_this_tab = self.tab.checkpoint.read(|checkpoint| checkpoint.include_image);
        let by_default = request.show == Show::Result && for_this_tab.unwrap_or(settings.include_image);
        if response.picture.is_none() && request.include_image.unwrap_or(by_default) {
            response.picture = Some(page.screenshot(ScreenshotArea::Viewport, Format::Jpeg, quality).await?);
        }
        if let Some([from, to, of]) = response.picture.as_ref().and_then(|picture| picture.part) {
            self.tab
                .note(format!("the picture shows {from} to {to} of the page's {of} px; scroll for the rest"));
        }
        if let Some([from, to, of]) = response.picture.as_ref().and_then(|picture| picture.frame_part) {
            self.tab.note(format!(
                "the picture shows {from} to {to} of a frame's {of} px; scroll it for the rest"
            ));
        }
        if response.picture.as_ref().is_some_and(|picture| picture.moving) {
            self.tab.note("the page was still moving when the picture was taken");
        }
        Ok(())
    }

    async fn result(&mut self, page: &Page, call: &CallState) -> Result<View, PageError> {
        let here = page.location();
        // A search box that keeps its text in the address has not gone anywhere.
        let jumped = here.url != self.url && !call.typed;
        let navigated = here.document != self.document
            || here.navigations != self.navigations && !call.typed
            || jumped && call.navigated;
        let out_of_sight = !navigated && (call.scrolled || jumped) && page.shows_unread_part().await?;
        let reading = if navigated || out_of_sight { Reading::TreeHere } else { Reading::Changes };
        let view = self.read(page, reading).await?;
        Ok(self.folded(view, call))
    }

    /// Shortens what repeats. Controls stay in full at an address that the agent gave, and so do menus that are new.
    fn folded(&mut self, view: View, call: &CallState) -> View {
        let is_page = view.kind == ViewKind::Page;
        let is_redrawn = view.gone_refs.len() >= MIN_FOLDED_CONTROLS;
        let known = if !call.navigated && (is_page || is_redrawn) { &self.menus } else { &Menus::default() };
        let text = known.fold(&view.text, !call.navigated);
        if is_page {
            self.menus = Menus::of(&view.text);
        }
        View { text, ..view }
    }

    fn keep_cursor(&mut self, cursor: Cursor, document: u64) -> String {
        self.last_cursor += 1;
        let name = format!("c{}", self.last_cursor);
        self.cursors.push_front((name.clone(), document, cursor));
        self.cursors.truncate(MAX_CURSORS);
        name
    }

    fn cursor(&self, name: &str, document: u64) -> Result<Cursor, ToolError> {
        let found = self.cursors.iter().find(|(known, of, _)| known == name.trim() && *of == document);
        let unknown = "`cursor` is not one of this page's recent cursors. Read the page again without one.";
        found.map(|(.., cursor)| cursor.clone()).ok_or_else(|| invalid(unknown))
    }

    async fn read(&mut self, page: &Page, reading: Reading) -> Result<View, PageError> {
        let before = page.location();
        let excerpt = page.read(reading.clone(), PAGE_BUDGET).await?;
        if matches!(reading, Reading::Tree(None) | Reading::TreeHere | Reading::Changes) {
            (self.document, self.navigations, self.url) = (before.document, before.navigations, before.url);
        }
        if excerpt.skipped_top {
            self.tab.note("this starts where the page is scrolled to; browser_snapshot starts at the top");
        }
        if matches!(reading, Reading::Search(_)) && excerpt.text.is_empty() && excerpt.rest.is_none() {
            self.tab.note("nothing that the page shows matches");
        }
        Ok(self.view(page, &reading, excerpt))
    }

    fn view(&mut self, page: &Page, reading: &Reading, excerpt: Excerpt) -> View {
        let Excerpt { text, rest, whole, gone_lines, gone_refs, coverage, .. } = excerpt;
        coverage.into_iter().for_each(|list| self.tab.note(list.note));
        let kind = match reading {
            Reading::Changes if !whole => ViewKind::Changes,
            Reading::Search(_) => ViewKind::Matches,
            Reading::Markdown(_) => ViewKind::Markdown,
            _ => ViewKind::Page,
        };
        View {
            kind,
            text,
            more: rest.map(|rest| self.keep_cursor(rest, page.location().document)),
            gone_lines,
            gone_refs,
        }
    }

    fn logs(&self, page: &Page, budget: usize) -> View {
        let (text, left) = page.take_logs(budget);
        if left > 0 {
            self.tab.note(Note::LogsWaiting(left));
        }
        log_view(text)
    }

    fn script_result(&self, result: &str) -> View {
        let scrubbed = self.tab.scrubber().scrub(result);
        let line = one_line(&scrubbed);
        if line.len() > PAGE_BUDGET {
            self.tab.note(format!("the result has {} bytes and was cut", line.len()));
        }
        View { kind: ViewKind::Result, text: format!("{}\n", cut(&line, PAGE_BUDGET)), ..View::default() }
    }
}

fn log_view(text: String) -> View {
    View { kind: ViewKind::Logs, text, ..View::default() }
}
