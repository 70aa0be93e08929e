//! Tells what a person has set going in their turn from the agent's own work, also after the hand-back.
//!
//! A download belongs to whoever requested its address. Whatever else the page does is the person's while they have it,
//! and from their last input, or the last answer to one of their requests, until the agent next acts.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::{Page, Shared};
use crate::keep_latest;

const MAX_REQUESTED: usize = 64;
/// A page logs what it has been given within this time.
const ECHO_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct TurnState {
    person_s_last_effect: Option<Instant>,
    /// The latest requests for documents, any of which may turn out to be a download.
    requested: VecDeque<Requested>,
}

struct Requested {
    id: String,
    url: String,
    for_person: bool,
}

impl TurnState {
    pub fn note_person_s_effect(&mut self) {
        self.person_s_last_effect = Some(Instant::now());
    }
}

impl Shared {
    /// When a person last had an effect on the page, if the agent has not acted since.
    fn person_s_effect(&self) -> Option<Instant> {
        let state = self.state();
        state.turn.person_s_last_effect.filter(|at| Some(*at) > state.settle.began)
    }

    /// Whether a file or a copy that the page gives now is a person's.
    pub(super) fn acts_for_person(&self) -> bool {
        !self.interceptor().is_with_agent() || self.person_s_effect().is_some()
    }

    /// The same for a console message. A page logs by itself too, so this does not last until the agent acts.
    pub(super) fn logs_for_person(&self) -> bool {
        !self.interceptor().is_with_agent()
            || self.person_s_effect().is_some_and(|at| at.elapsed() < ECHO_TIMEOUT)
    }

    pub(super) fn note_document_request(&self, id: &str, url: &str, redirected_from: Option<&str>) {
        let (acts_for_person, requested) = (self.acts_for_person(), &mut self.state().turn.requested);
        let earlier = requested.iter().rposition(|it| Some(&*it.id) == redirected_from);
        let for_person =
            earlier.and_then(|at| requested.remove(at)).map_or(acts_for_person, |it| it.for_person);
        keep_latest(
            requested,
            Requested { id: id.to_owned(), url: url.to_owned(), for_person },
            MAX_REQUESTED,
        );
    }

    /// Whether the download that begins now is a person's. It is if both have requested that address.
    pub(super) fn is_person_s_download(&self, url: &str) -> bool {
        let (acts_for_person, requested) = (self.acts_for_person(), &mut self.state().turn.requested);
        let url = url.split('#').next();
        let matching = requested.iter().enumerate().filter(|(_, it)| Some(&*it.url) == url);
        let found = matching.max_by_key(|(_, it)| it.for_person).map(|(at, _)| at);
        found.and_then(|at| requested.remove(at)).map_or(acts_for_person, |it| it.for_person)
    }
}

impl Page {
    /// Call it after a person's input, and when a page that was theirs goes to an agent.
    pub fn note_person_acted(&self) {
        self.0.state().turn.note_person_s_effect();
    }
}
