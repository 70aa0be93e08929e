//! Puts each write of a page down to a deed, or to the page itself.
//!
//! A document is supervised from the first input on, and so is each that an input leads to. One that is
//! reached by its address, a reload or the history is not, until it gets input.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tabherd_policy::Write;
use tabherd_providers::browser::{Request, RequestKind};
use tokio::time::Instant;

use super::deed::{Deed, Input, InputKind, Permit};
use super::for_policy;
use super::replay::ApprovedInput;
use crate::tab::Step;

/// A page may answer restored input with an autosave this much later, which is blocked without asking.
const MUTE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REMEMBERED: usize = 500;
const MAX_TYPED_TEXTS: usize = 16;
const MAX_TYPED_CHARS: usize = 100;
/// Text that is typed in shorter pieces is joined, so that it can be recognised in a request.
const MIN_TELLING_BYTES: usize = 8;

/// The deeds that a request which is paused now may belong to.
#[derive(Clone, Default)]
pub(super) struct RecentDeeds {
    /// That of the last input.
    last: Option<Arc<Deed>>,
    /// Going elsewhere without an input, if that came after it.
    departure: Option<Arc<Deed>>,
    /// How many inputs there have been, typing aside.
    inputs: u64,
}

#[derive(Default)]
pub struct WriteAttribution {
    recent: RecentDeeds,
    /// The document that has had input which may be saved later, if no write has left since.
    unsent_input: Option<u64>,
    /// The deed of the oldest request that is held.
    waiting: Option<Arc<Deed>>,
    /// The start of each text that the agent has typed of late.
    typed: Arc<Vec<String>>,
    /// The fingerprints of the writes that pages in this tab have made by themselves, each with the
    /// one document for which it counts, if it does not for all.
    routines: HashMap<u64, Option<u64>>,
    /// The shapes that were held and not allowed.
    refused: HashMap<String, Refusal>,
    muted: Option<Muted>,
    /// It ends with the next input.
    approved_input: Option<ApprovedInput>,
}

struct Refusal {
    after_inputs: u64,
    deed: Weak<Deed>,
    control: String,
}

/// Unsent input is being put back into a document, which must send nothing.
#[derive(Clone, Copy)]
struct Muted {
    document: u64,
    /// `None` until it is all back.
    until: Option<Instant>,
}

/// What a write is put down to.
pub(super) enum Cause {
    /// The page, before any input.
    Page,
    /// The page, which has sent the very same before.
    Routine,
    Deed(Arc<Deed>),
    /// A deed, but it may be the retry of a write that was refused earlier, so no permit covers it.
    Doubtful(Arc<Deed>),
    /// It has been refused, and no input since can have caused it anew.
    Retry,
}

impl WriteAttribution {
    /// That of the last input, unless the tab has been sent elsewhere since.
    fn current_deed(&self) -> Option<&Arc<Deed>> {
        self.recent.last.as_ref().filter(|_| self.recent.departure.is_none())
    }

    /// For a popup of this page, whose documents the same input has led to.
    pub fn for_popup(&self) -> Self {
        let recent = RecentDeeds { last: self.current_deed().cloned(), ..RecentDeeds::default() };
        let mut routines = self.routines.clone();
        routines.retain(|_, only_in| only_in.is_none());
        Self { recent, typed: self.typed.clone(), routines, ..Self::default() }
    }

    /// An input is about to be sent.
    pub fn begin(&mut self, input: Input, permit: Option<Permit>) {
        self.approved_input = permit.as_ref().map(|_| ApprovedInput::new(&input));
        if let Some(line) = input.text().and_then(|text| text.lines().find(|line| !line.trim().is_empty())) {
            let goes_on = matches!(input.step, Some(Step::Type { .. }))
                && self
                    .current_deed()
                    .is_some_and(|last| last.input.text().is_some() && input.types_on_from(&last.input));
            let typed = Arc::make_mut(&mut self.typed);
            let start = typed.pop_if(|last| goes_on && last.len() < MIN_TELLING_BYTES).unwrap_or_default();
            typed.push(start.chars().chain(line.chars()).take(MAX_TYPED_CHARS).collect());
            typed.drain(..typed.len().saturating_sub(MAX_TYPED_TEXTS));
        }
        if input.may_change_the_page() {
            self.unsent_input = Some(input.document);
        }
        let inputs = self.recent.inputs + u64::from(input.kind != InputKind::Typing);
        let permit = permit.or_else(|| self.current_deed()?.permit_for_more_typing(&input));
        self.recent = RecentDeeds { last: Some(Deed::new(input, permit)), departure: None, inputs };
        self.muted = None;
    }

    /// Lets `input` go on with the last deed, if it is its confirmation.
    pub fn confirm(&mut self, input: &Input) -> bool {
        let confirms = self.current_deed().is_some_and(|it| it.confirm_with(input));
        if confirms && input.target.is_some() {
            self.approved_input = Some(ApprovedInput::new(input));
        }
        confirms
    }

    /// The tab is sent elsewhere from `document`, by the agent's `step` or by a person. What that
    /// document sends as it goes is still its deed's.
    pub fn depart(&mut self, document: u64, step: Option<Step>, permit: Option<Permit>) {
        if self.recent.departure.as_ref().is_some_and(|earlier| earlier.input.document < document) {
            self.recent.last = None;
        }
        if step.is_none() {
            self.recent.last.iter().for_each(|deed| deed.set_permit(None));
        }
        self.recent.inputs += 1;
        self.recent.departure = Some(Deed::new(Input { document, step, ..Input::default() }, permit));
        (self.approved_input, self.muted) = (None, None);
    }

    /// The start of each text that the agent has typed of late.
    pub fn typed(&self) -> Arc<Vec<String>> {
        self.typed.clone()
    }

    /// Unsent input is about to be put back. From then on the document is as one that was typed into.
    pub fn mute(&mut self, document: u64) {
        self.begin(Input { kind: InputKind::Typing, document, ..Input::default() }, None);
        self.muted = Some(Muted { document, until: None });
    }

    pub fn end_mute_soon(&mut self) {
        self.muted.iter_mut().for_each(|muted| muted.until = Some(Instant::now() + MUTE_TIMEOUT));
    }

    /// Whether restored input may have caused the request. Later on only a write or a form is taken for that.
    pub(super) fn mutes(&self, request: &Request, write: Option<&Write>) -> bool {
        let Some(Muted { document, until }) = self.muted else { return false };
        let is_suspect = match (&request.kind, until, write) {
            (_, Some(until), _) if Instant::now() >= until => false,
            (.., Some(write)) => !self.is_routine(request, write),
            (RequestKind::Message { .. }, ..) => false,
            (RequestKind::Resource(kind), None, _) => {
                !matches!(&**kind, "Script" | "Stylesheet" | "Font" | "Image" | "Media")
            }
            (kind, ..) => *kind == RequestKind::PageNavigation || until.is_none(),
        };
        is_suspect && [document, 0].contains(&request.document)
    }

    /// `None` if the request is known to read.
    pub fn write_of(&self, request: &Request) -> Option<Write> {
        for_policy(request).as_write(&self.typed)
    }

    fn is_routine(&self, request: &Request, write: &Write) -> bool {
        let known = write.fingerprint.and_then(|fingerprint| self.routines.get(&fingerprint));
        known.is_some_and(|only_in| only_in.is_none_or(|document| document == request.document))
    }

    pub(super) fn learn_routine(&mut self, write: &Write, only_in: Option<u64>) {
        if self.routines.len() >= MAX_REMEMBERED {
            self.routines.clear();
        }
        self.routines.extend(write.fingerprint.map(|fingerprint| (fingerprint, only_in)));
    }

    pub(super) fn recent_deeds(&self) -> RecentDeeds {
        self.recent.clone()
    }

    /// `recent` is as it was when the request was paused.
    pub(super) fn cause_of(&mut self, recent: RecentDeeds, request: &Request, write: &Write) -> Cause {
        // An address that carries a command acts however it is reached.
        let is_command = request.method == "GET" && request.kind.is_document();
        if !is_command && self.is_routine(request, write) {
            return Cause::Routine;
        }
        // What a page sends as it goes cannot always be told from what the next one sends as it comes.
        let may_be_from_unloading = write.carries_typed && !is_command;
        let is_elsewhere = |departure: &&Arc<Deed>| {
            request.kind == RequestKind::TypedNavigation
                || request.revisit && is_command
                || request.document > departure.input.document + u64::from(may_be_from_unloading)
        };
        let deed = match recent.departure.as_ref().filter(is_elsewhere) {
            Some(departure) => is_command.then(|| departure.clone()),
            None => recent.last.or_else(|| is_command.then(Arc::default)),
        };
        let only_led_here = |deed: &Arc<Deed>| {
            write.may_be_routine
                && request.document > deed.input.document
                && !request.kind.is_document()
                && !deed.is_confirmed()
        };
        let Some(deed) = deed.filter(|deed| !only_led_here(deed)) else {
            self.learn_routine(write, None);
            return Cause::Page;
        };
        let is_new_text = |refusal: &Refusal| {
            (write.fingerprint.is_none() || deed.input.is_in_terminal())
                && !refusal.deed.ptr_eq(&Arc::downgrade(&deed))
        };
        match self.refused.get(&write.shape) {
            Some(refusal) if refusal.after_inputs >= recent.inputs && !is_new_text(refusal) => Cause::Retry,
            Some(refusal) if refusal.control != deed.input.control() => Cause::Doubtful(deed),
            _ => Cause::Deed(deed),
        }
    }

    /// A request of `deed` is held.
    pub(super) fn hold(&mut self, deed: Arc<Deed>) {
        self.waiting.get_or_insert(deed);
    }

    /// Whether a write like this one was refused, after input on another control than the one that is asked about.
    pub fn may_be_a_retry(&self, write: &Write) -> bool {
        self.refused
            .get(&write.shape)
            .is_some_and(|refusal| refusal.control != self.waiting_deed().input.control())
    }

    /// The deed that the held requests are asked about as.
    pub fn waiting_deed(&self) -> Arc<Deed> {
        self.waiting.clone().or_else(|| self.recent.last.clone()).unwrap_or_default()
    }

    /// Many pages send a write again when it fails, and a no must not be asked for again each time.
    pub fn refuse(&mut self, requests: &[Request]) {
        let deed = self.waiting_deed();
        if self.refused.len() >= MAX_REMEMBERED {
            self.refused.clear();
        }
        for write in requests.iter().filter_map(|request| for_policy(request).as_write(&self.typed)) {
            let (deed, control) = (Arc::downgrade(&deed), deed.input.control());
            self.refused.insert(write.shape, Refusal { after_inputs: self.recent.inputs, deed, control });
        }
        self.forget_waiting();
    }

    /// Says whether any request was waiting.
    pub fn forget_waiting(&mut self) -> bool {
        self.waiting.take().is_some()
    }

    /// A deed's write of that shape leaves.
    pub(super) fn note_sent(&mut self, shape: &str) {
        self.refused.remove(shape);
        self.unsent_input = None;
    }

    pub(super) fn has_unsent_input(&self, document: u64) -> bool {
        self.unsent_input == Some(document)
    }

    pub fn approved_input_wrote(&self) -> bool {
        self.approved_input.as_ref().is_some_and(|input| input.wrote)
    }

    pub(super) fn has_approved_input(&self) -> bool {
        self.approved_input.is_some()
    }

    /// Sees every request, and says whether it is a GET that carries an approved input out.
    pub(super) fn is_approved_get(&mut self, request: &Request, is_write: bool) -> bool {
        self.approved_input.as_mut().is_some_and(|input| input.is_done_by(request, is_write))
    }
}
