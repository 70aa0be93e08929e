//! A page's frames, and which document each ref belongs to.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::browser::browser_interceptor::ESCAPE_TIMEOUT;
use crate::browser::cdp::Session;

/// How long a navigation that the page asked for may take to start, before it counts as cancelled.
const NAVIGATION_START_TIMEOUT: Duration = Duration::from_millis(500);

/// One document in one frame. It names nothing once the frame has moved on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct DocumentId {
    pub frame: u32,
    serial: u64,
}

/// The isolated world of a document.
#[derive(Clone)]
pub struct World {
    pub id: i64,
    pub unique_id: String,
    pub serial: u64,
}

pub enum Navigation {
    /// The page has asked for one, which should start by then.
    Asked(Instant),
    Fetching {
        loader: String,
    },
}

pub struct Frame {
    pub id: String,
    pub number: u32,
    pub parent: Option<String>,
    pub session: Session,
    pub world: Option<World>,
    /// The unique id of the page's own world.
    pub main_world: Option<String>,
    /// The id of its document's loader, and so of the request for it.
    pub loader: String,
    pub url: String,
    /// As the browser has it: inherited by a blank frame, and `null` or `://` in a sandbox.
    pub origin: String,
    /// The `data:` address that its parent's markup gave it.
    pub embedded: Option<String>,
    pub navigation: Option<Navigation>,
    /// Its last navigation was a reload, or a move through the history.
    pub revisiting: bool,
    /// Where its last navigation first went.
    pub destination: String,
    /// Its fields held input that had not been sent, when it was last read.
    pub unsent_input: bool,
    /// The renderer that its document is in, once a request has told.
    pub process: Option<u32>,
    /// The parent's script knows which element this frame is in.
    pub adopted: bool,
    /// The agent has been shown what is in it.
    pub shown: bool,
    /// It failed to answer, and is not asked again until it has a new document.
    pub silent: bool,
    /// Why it shows an error page.
    pub failure: Option<String>,
}

impl Frame {
    pub fn document(&self) -> Option<DocumentId> {
        self.world.as_ref().map(|world| DocumentId { frame: self.number, serial: world.serial })
    }

    /// Whether that execution context is its isolated world.
    pub fn has_world(&self, session: &Session, context: i64) -> bool {
        self.session.id == session.id && self.world.as_ref().is_some_and(|world| world.id == context)
    }

    pub fn is_fetching(&self) -> bool {
        matches!(self.navigation, Some(Navigation::Fetching { .. }))
    }

    pub fn is_navigating(&self) -> bool {
        match self.navigation {
            Some(Navigation::Asked(by)) => Instant::now() < by,
            Some(Navigation::Fetching { .. }) => true,
            None => false,
        }
    }

    pub fn expect_navigation(&mut self, delay: Duration) {
        if !self.is_fetching() {
            self.navigation = Some(Navigation::Asked(Instant::now() + delay + NAVIGATION_START_TIMEOUT));
        }
    }
}

pub struct Frames {
    /// The main frame comes first.
    all: Vec<Frame>,
    /// The ids of frames that were removed or lost their session, oldest first. A write can outlive either.
    ended: VecDeque<(Instant, String)>,
    last_number: u32,
    pub last_serial: u64,
    pub next_ref: u64,
    /// Runs of refs, each with the document that gave it out.
    ref_runs: Vec<(std::ops::Range<u64>, DocumentId)>,
}

pub const MAIN: u32 = 1;

impl Frames {
    pub fn new(main: &str, session: &Session) -> Self {
        let mut frames = Self {
            all: Vec::new(),
            ended: VecDeque::new(),
            last_number: 0,
            last_serial: 0,
            next_ref: 1,
            ref_runs: Vec::new(),
        };
        frames.ensure(main, None, session);
        frames
    }

    pub fn main(&self) -> Option<&Frame> {
        self.all.first()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Frame> {
        self.all.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        self.all.iter_mut()
    }

    pub fn get(&self, id: &str) -> Option<&Frame> {
        self.all.iter().find(|frame| frame.id == id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Frame> {
        self.all.iter_mut().find(|frame| frame.id == id)
    }

    pub fn numbered(&self, number: u32) -> Option<&Frame> {
        self.all.iter().find(|frame| frame.number == number)
    }

    pub fn numbered_mut(&mut self, number: u32) -> Option<&mut Frame> {
        self.all.iter_mut().find(|frame| frame.number == number)
    }

    pub fn holding(&self, document: DocumentId) -> Option<&Frame> {
        self.numbered(document.frame).filter(|frame| frame.document() == Some(document))
    }

    pub fn parent_of(&self, frame: &Frame) -> Option<&Frame> {
        self.get(frame.parent.as_deref()?)
    }

    pub fn ensure(&mut self, id: &str, parent: Option<String>, session: &Session) -> &mut Frame {
        let index = self.all.iter().position(|frame| frame.id == id).unwrap_or_else(|| {
            self.last_number += 1;
            self.all.push(Frame {
                id: id.to_owned(),
                number: self.last_number,
                parent: None,
                session: session.clone(),
                world: None,
                main_world: None,
                loader: String::new(),
                url: String::new(),
                origin: String::new(),
                embedded: None,
                navigation: None,
                revisiting: false,
                destination: String::new(),
                unsent_input: false,
                process: None,
                adopted: false,
                shown: false,
                silent: false,
                failure: None,
            });
            self.all.len() - 1
        });
        let frame = &mut self.all[index];
        frame.parent = frame.parent.take().or(parent);
        frame
    }

    pub fn remove(&mut self, id: &str) {
        self.remove_children(id);
        self.all.retain(|frame| frame.id != id || frame.number == MAIN);
        self.note_ended(id.to_owned());
    }

    pub fn end_session(&mut self, session: &str) {
        let frames = self.all.iter().filter(|frame| *frame.session.id == *session);
        for id in frames.map(|frame| frame.id.clone()).collect::<Vec<_>>() {
            self.note_ended(id);
        }
    }

    fn note_ended(&mut self, id: String) {
        while self.ended.pop_front_if(|(at, _)| at.elapsed() >= ESCAPE_TIMEOUT).is_some() {}
        self.ended.push_back((Instant::now(), id));
    }

    pub fn just_ended(&self) -> impl Iterator<Item = &str> {
        self.ended.iter().filter(|(at, _)| at.elapsed() < ESCAPE_TIMEOUT).map(|(_, id)| &**id)
    }

    pub fn remove_children(&mut self, id: &str) {
        let children = self.all.iter().filter(|frame| frame.parent.as_deref() == Some(id));
        for child in children.map(|frame| frame.id.clone()).collect::<Vec<_>>() {
            self.remove(&child);
        }
    }

    pub fn forget_navigations(&mut self) {
        self.all.iter_mut().for_each(|frame| frame.navigation = None);
    }

    pub fn sessions(&self) -> Vec<Session> {
        let mut sessions: Vec<Session> = self.all.iter().map(|frame| frame.session.clone()).collect();
        sessions.sort_by(|a, b| a.id.cmp(&b.id));
        sessions.dedup_by(|a, b| a.id == b.id);
        sessions
    }

    /// Notes that `document` has given out the refs up to `next`.
    pub fn claim_refs(&mut self, document: DocumentId, next: u64) {
        if next <= self.next_ref {
            return;
        }
        match self.ref_runs.last_mut() {
            Some((run, last)) if *last == document => run.end = next,
            _ => {
                let all = &self.all;
                self.ref_runs.retain(|(_, owner)| all.iter().any(|frame| frame.document() == Some(*owner)));
                self.ref_runs.push((self.next_ref..next, document));
            }
        }
        self.next_ref = next;
    }

    pub fn document_of_ref(&self, number: u64) -> Option<DocumentId> {
        let (_, document) = self.ref_runs.iter().find(|(run, _)| run.contains(&number))?;
        self.holding(*document).map(|_| *document)
    }
}
