//! Reads a page a reply's worth at a time, splicing each frame's lines in below its element.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_config::text::folded;
use tokio::time::Instant;

use super::closed_roots::ClosedRoots;
use super::lines::Line;
use crate::browser::page::frames::{DocumentId, MAIN};
use crate::browser::{Page, PageError, PageResult, Ref};

/// How long one call reads. The search of a vast page goes on in the next.
const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// The same for a list that draws only its visible rows: while nothing has been found, and once something has.
const LIST_TIMEOUT: Duration = Duration::from_secs(35);
const LIST_TIMEOUT_WITH_RESULTS: Duration = Duration::from_secs(6);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reading {
    /// From the top, or one subtree.
    Tree(Option<Ref>),
    /// From where the page is scrolled to, if the top is too far from there.
    TreeHere,
    /// What has been added or changed since the last reading.
    Changes,
    Search(String),
    Markdown(Option<Ref>),
}

/// Where a reading that was cut short goes on.
#[derive(Debug, Clone)]
pub struct Cursor {
    reading: Reading,
    queue: VecDeque<Pending>,
}

impl Cursor {
    pub fn reading(&self) -> &Reading {
        &self.reading
    }
}

#[derive(Debug, Clone)]
enum Pending {
    Line(Line),
    Printed(String),
    Pdf {
        document: DocumentId,
        number: u32,
        depth: usize,
    },
    /// A call to the script that yields more lines. `document` is `None` for a frame's current one.
    Fetch {
        frame: u32,
        document: Option<DocumentId>,
        depth: usize,
        method: &'static str,
        request: Value,
    },
}

#[derive(Debug, Default)]
pub struct Excerpt {
    pub text: String,
    pub rest: Option<Cursor>,
    /// Changes were asked for, but there were so many that this is the page.
    pub whole: bool,
    pub skipped_top: bool,
    pub gone_lines: usize,
    pub gone_refs: Vec<Ref>,
    /// How much was covered of each list that draws only its visible rows.
    pub coverage: Vec<Coverage>,
}

#[derive(Debug, Deserialize)]
pub struct Coverage {
    /// The script's own words, with none of the page's.
    pub note: String,
    finished: bool,
}

impl Excerpt {
    fn timeout(&self) -> Duration {
        match self.coverage.last() {
            None => READ_TIMEOUT,
            Some(list) if list.finished || self.text.is_empty() => LIST_TIMEOUT,
            Some(_) => LIST_TIMEOUT_WITH_RESULTS,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece {
    lines: Vec<Line>,
    next: Option<u64>,
    whole: bool,
    skipped_top: bool,
    closed_roots: Option<ClosedRoots>,
    /// The frame has sections that may appear once they are scrolled to.
    has_fade_ins: bool,
    gone_lines: usize,
    gone_refs: Vec<Ref>,
    coverage: Option<Coverage>,
}

impl Reading {
    fn fetch(&self, frame: u32, depth: usize) -> Pending {
        let (method, request) = match self {
            Self::Tree(only) => ("read", json!({ "kind": "tree", "ref": only })),
            Self::TreeHere => ("read", json!({ "kind": "tree", "here": true })),
            Self::Changes => ("changes", json!({})),
            Self::Search(text) => ("read", json!({ "kind": "search", "text": text })),
            Self::Markdown(only) => ("read", json!({ "kind": "markdown", "ref": only })),
        };
        Pending::Fetch { frame, document: None, depth, method, request }
    }

    /// The same reading for a frame. One that has only now appeared is read whole.
    fn inside(&self, frame_line: &Line) -> Self {
        match self {
            Self::Changes if frame_line.context => Self::Changes,
            Self::Tree(_) | Self::TreeHere | Self::Changes => Self::Tree(None),
            Self::Search(_) => self.clone(),
            Self::Markdown(_) => Self::Markdown(None),
        }
    }

    pub(crate) fn search_text(&self) -> Option<String> {
        if let Self::Search(text) = self { Some(folded(text)) } else { None }
    }
}

impl Page {
    pub async fn read(&self, reading: Reading, budget: usize) -> PageResult<Excerpt> {
        let frame = match reading {
            Reading::Tree(Some(only)) | Reading::Markdown(Some(only)) => self.document_of(only)?.frame,
            _ => MAIN,
        };
        let queue = VecDeque::from([reading.fetch(frame, 0)]);
        self.read_more(Cursor { reading, queue }, budget).await
    }

    /// Reads at most `budget` bytes more from a cursor.
    pub async fn read_more(&self, mut cursor: Cursor, budget: usize) -> PageResult<Excerpt> {
        let mut excerpt = Excerpt::default();
        let search_text = cursor.reading.search_text();
        let started = Instant::now();
        // The lines that say where we are, held back until something below them is printed.
        let mut context: Vec<Line> = Vec::new();
        while let Some(pending) = cursor.queue.pop_front() {
            let room = budget - excerpt.text.len();
            let expanded = match pending {
                Pending::Printed(line) if line.len() < room => {
                    excerpt.text.extend([&*line, "\n"]);
                    continue;
                }
                Pending::Line(line) => {
                    context.retain(|above| above.depth < line.depth);
                    let inside = line.frame.map(|frame| self.frame_content(&cursor.reading, frame, &line));
                    let due = if line.context { Vec::new() } else { std::mem::take(&mut context) };
                    let own = (!line.context).then_some(&line);
                    let printed = due.iter().chain(own).flat_map(|line| line.print(search_text.as_deref()));
                    let expanded = printed.map(Pending::Printed).chain(inside.flatten()).collect();
                    context.extend(line.context.then_some(line));
                    expanded
                }
                fetch @ Pending::Fetch { .. } if room > 300 && started.elapsed() < excerpt.timeout() => {
                    self.fetch(fetch, room, search_text.as_deref(), &mut excerpt).await?
                }
                Pending::Pdf { document, number, depth }
                    if room > 300 && started.elapsed() < excerpt.timeout() =>
                {
                    let lines = self.embedded_pdf(document, number, depth, &cursor.reading).await?;
                    lines.into_iter().map(Pending::Line).collect()
                }
                rest => {
                    cursor.queue.push_front(rest);
                    excerpt.rest = Some(cursor);
                    break;
                }
            };
            expanded.into_iter().rev().for_each(|pending| cursor.queue.push_front(pending));
        }
        Ok(excerpt)
    }

    fn frame_content(&self, reading: &Reading, frame: i64, line: &Line) -> Option<Pending> {
        let mut state = self.0.state();
        let depth = line.depth + 1;
        let why = match u32::try_from(frame).ok().and_then(|frame| state.frames.numbered_mut(frame)) {
            Some(frame) if frame.silent => "it does not answer".to_owned(),
            Some(frame) if frame.url.is_empty() && frame.is_fetching() => "it is still loading".to_owned(),
            Some(frame) => match &frame.failure {
                Some(failure) => failure.clone(),
                None => {
                    frame.shown = true;
                    let mut fetch = reading.inside(line).fetch(frame.number, depth);
                    if let Pending::Fetch { request, .. } = &mut fetch {
                        request["tinted"] = json!(line.tinted);
                        request["offscreen"] = json!(line.offscreen);
                    }
                    return Some(fetch);
                }
            },
            None => "it has not loaded".to_owned(),
        };
        let said_before = *reading == Reading::Changes && line.context;
        (!said_before)
            .then(|| Pending::Line(Line::unread(depth, &format!("this frame could not be read: {why}"))))
    }

    async fn fetch(
        &self,
        fetch: Pending,
        room: usize,
        search_text: Option<&str>,
        excerpt: &mut Excerpt,
    ) -> PageResult<Vec<Pending>> {
        let Pending::Fetch { frame, document, depth, method, mut request } = fetch else {
            return Ok(vec![fetch]);
        };
        request["budget"] = json!(room);
        let (document, mut piece) = match self.piece(frame, document, method, &request).await {
            Err(PageError::DocumentGone | PageError::Refused(_)) if frame != MAIN && depth > 0 => {
                return Ok(vec![Pending::Line(Line::unread(
                    depth,
                    "this frame could not be read: it is changing or does not answer",
                ))]);
            }
            piece => piece?,
        };
        if frame == MAIN {
            excerpt.whole |= piece.whole;
            excerpt.skipped_top |= piece.skipped_top;
        }
        excerpt.gone_lines += piece.gone_lines;
        excerpt.gone_refs.append(&mut piece.gone_refs);
        excerpt.coverage.retain(|list| list.finished);
        excerpt.coverage.extend(piece.coverage);

        let interceptor = self.0.interceptor();
        let masked: HashSet<Option<u32>> = piece
            .lines
            .iter_mut()
            .filter_map(|line| line.scrub(interceptor.scrubber()).then_some(line.group))
            .collect();
        // A search must not find a secret, or it could be guessed a letter at a time.
        for (group, search_text) in
            masked.into_iter().flatten().filter_map(|group| Some((group, search_text?)))
        {
            let words: Vec<String> =
                piece.lines.iter().filter(|line| line.group == Some(group)).map(Line::words).collect();
            if !folded(&words.join(" ")).contains(search_text) {
                piece.lines.retain(|line| line.group != Some(group));
            }
        }
        let mut expanded: Vec<Pending> = Vec::with_capacity(piece.lines.len() + 1);
        for mut line in piece.lines {
            line.depth += depth;
            // A PDF does not change.
            let pdf = line.pdf.filter(|_| method != "changes" || !line.context);
            let pdf = pdf.map(|number| Pending::Pdf { document, number, depth: line.depth + 1 });
            expanded.extend([Pending::Line(line)].into_iter().chain(pdf));
        }
        if let Some(bookmark) = piece.next {
            let request = json!({ "kind": request["kind"].as_str().unwrap_or("tree"), "text": request["text"], "resume": bookmark });
            expanded.push(Pending::Fetch { frame, document: Some(document), depth, method: "read", request });
        }
        Ok(expanded)
    }

    async fn piece(
        &self,
        frame: u32,
        document: Option<DocumentId>,
        method: &str,
        request: &Value,
    ) -> PageResult<(DocumentId, Piece)> {
        let document = match document {
            Some(document) => document,
            None => self.0.document(frame).await?,
        };
        if frame == MAIN {
            self.apply_cosmetic_filters(document).await?;
        }
        self.0.adopt_frames(document).await?;
        let mut piece: Piece = self.0.call(document, method, request.clone()).await?;
        if piece.has_fade_ins {
            piece = self.read_scrolling(document, request.clone()).await?;
        }
        // Roots can hold further roots, though seldom deeply.
        for _ in 0..4 {
            let Some(known) = piece.closed_roots else { break };
            if !self.adopt_closed_roots(document, known).await? {
                break;
            }
            let again: Piece = self.0.call(document, method, request.clone()).await?;
            piece = match method {
                "changes" => Piece {
                    lines: [piece.lines, again.lines].concat(),
                    closed_roots: again.closed_roots,
                    ..piece
                },
                _ => again,
            };
        }
        Ok((document, piece))
    }

    /// Reads a frame again with leave to scroll. That moves the documents around it too, which are then put back.
    async fn read_scrolling(&self, document: DocumentId, mut request: Value) -> PageResult<Piece> {
        let inner_to_outer: Vec<DocumentId> =
            std::iter::successors(Some(document), |&inner| self.parent_document(inner)).collect();
        for pair in inner_to_outer.windows(2) {
            self.0.run(pair[1], "saveScroll", json!({ "frame": pair[0].frame })).await?;
        }
        request["mayScroll"] = json!(true);
        let piece = self.0.call(document, "read", request).await;
        for &outer in &inner_to_outer[1..] {
            self.0.run(outer, "restoreScroll", json!({})).await?;
        }
        piece
    }

    /// Hides what the filter lists name. Banners come late, so each reading looks for new names.
    pub(crate) async fn apply_cosmetic_filters(&self, document: DocumentId) -> PageResult<()> {
        #[derive(Deserialize)]
        struct Names {
            classes: Vec<String>,
            ids: Vec<String>,
        }
        let (location, interceptor) = (self.location(), self.0.interceptor());
        let mut css = String::new();
        if self.0.state().network.last_styled_document != location.document {
            let Some(style) = interceptor.hiding_style(&location.url) else { return Ok(()) };
            css = style;
            self.0.state().network.last_styled_document = location.document;
        }
        let Names { classes, ids } = self.0.call(document, "newNames", json!({})).await?;
        css += &interceptor.hiding_style_for(&location.url, &classes, &ids);
        if !css.is_empty() {
            self.0.notify(document, "addStyle", json!({ "css": css }));
        }
        Ok(())
    }

    /// Whether the page is scrolled to a part that the last reading did not reach.
    pub async fn shows_unread_part(&self) -> PageResult<bool> {
        self.0.call(self.0.document(MAIN).await?, "showsUnreadPart", json!({})).await
    }

    /// Whether a person could see `text` on the page or in one of its frames.
    pub async fn shows(&self, text: &str) -> PageResult<bool> {
        let mut frames = vec![MAIN];
        while let Some(frame) = frames.pop() {
            #[derive(Deserialize)]
            struct TextMatch {
                words: Option<String>,
                frames: Vec<u32>,
            }
            let looking = async {
                let document = self.0.document(frame).await?;
                self.0.adopt_frames(document).await?;
                self.0.call::<TextMatch>(document, "wordsAround", json!({ "text": text })).await
            };
            let sighting = match looking.await {
                Err(PageError::DocumentGone | PageError::Refused(_)) if frame != MAIN => continue,
                sighting => sighting?,
            };
            if sighting.words.is_some_and(|words| self.holds_once_scrubbed(&words, text)) {
                return Ok(true);
            }
            frames.extend(sighting.frames);
        }
        Ok(false)
    }

    /// Looks for a text without finding secrets, which could otherwise be guessed a letter at a time.
    pub(super) fn holds_once_scrubbed(&self, words: &str, text: &str) -> bool {
        folded(&self.0.interceptor().scrubber().scrub(words)).contains(&folded(text))
    }

    /// Waits for `time`, unless the page dies or starts waiting for someone.
    pub async fn pause(&self, time: Duration) -> PageResult<()> {
        self.0.until(Instant::now() + time, |_| None::<()>).await.map(drop)
    }
}
