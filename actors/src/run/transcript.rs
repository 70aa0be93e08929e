//! What a run's model has said and been shown.
//!
//! Providers cache the start of a prompt that they have seen before. So the transcript only grows at
//! its end, until it is over its budget; then all old page views go at once. The model's own turns stay, and
//! with them its notes, so it is warned in time to take some.

use itertools::Itertools;
use serde_json::Value;
use tabherd_config::text::cut;
use tabherd_protocol::api::runs::Element;
use tabherd_protocol::snapshot::without_refs;
use tabherd_protocol::{Reply, View, ViewKind};
use tabherd_providers::models::{Message, ToolCall, Turn};

use super::own_tools::{FINISH, NOTE};

/// About what a screenshot costs in tokens, as bytes of text.
const PICTURE_BYTES: usize = 6000;
/// A view this small is cheap, and is often the one line that says that an action worked.
const SMALL_VIEW: usize = 400;
const FOUND_BYTES: usize = 2000;
const REMARKS_REPORTED: usize = 5;

pub(super) struct ToolResult {
    reply: Reply,
    /// The rendered reply, which each prompt borrows.
    pub text: String,
    pub image_hash: Option<u64>,
}

impl ToolResult {
    fn view(&self) -> Option<&View> {
        self.reply.view.as_ref()
    }

    /// Whether it shows a page as it is, and not how it changed.
    fn is_whole(&self) -> bool {
        self.view().is_some_and(|view| matches!(view.kind, Some(ViewKind::Page | ViewKind::Markdown)))
    }

    fn weight(&self) -> usize {
        let view = self.view().map(|view| view.text.len()).filter(|&bytes| bytes > SMALL_VIEW);
        // By its hash, which a journal keeps, so that a restart warns and drops at the same steps.
        view.unwrap_or(0) + self.image_hash.map_or(0, |_| PICTURE_BYTES)
    }

    fn add_note(&mut self, note: &str) {
        self.reply.footnotes.push(note.into());
        self.text = self.reply.to_string();
    }
}

#[derive(Default)]
pub(super) struct Round {
    pub turn: Turn,
    pub results: Vec<ToolResult>,
    /// What the parent, or Tabherd, said after it.
    told: Vec<String>,
}

impl Round {
    pub fn unanswered(&self) -> Option<&ToolCall> {
        self.turn.calls.get(self.results.len())
    }

    pub fn has_failed(&self) -> bool {
        self.results.iter().any(|result| result.reply.error.is_some())
    }
}

pub(super) struct Transcript {
    goal: String,
    /// The first is not the model's: it holds the call that shows it where it starts, if any.
    rounds: Vec<Round>,
    budget: usize,
    /// The model has been told that old views will go.
    is_warned: bool,
}

impl Transcript {
    pub fn new(goal: String, opening: Option<ToolCall>, budget: usize) -> Self {
        let first = Round { turn: Turn::of("", opening.into_iter().collect()), ..Round::default() };
        Self { goal, rounds: vec![first], budget, is_warned: false }
    }

    pub fn last(&self) -> &Round {
        &self.rounds[self.rounds.len() - 1]
    }

    fn last_mut(&mut self) -> &mut Round {
        self.rounds.last_mut().expect("there is always the first round")
    }

    pub fn add_turn(&mut self, turn: Turn) {
        self.rounds.push(Round { turn, ..Round::default() });
    }

    pub fn add_result(&mut self, reply: Reply, image_hash: Option<u64>) {
        self.last_mut().results.push(ToolResult { text: reply.to_string(), reply, image_hash });
    }

    /// Answers the calls that the end of a task has left open, since providers want an answer to each.
    pub fn end_round(&mut self) {
        while self.last().unanswered().is_some() {
            self.add_result(Reply::text("The task ended here."), None);
        }
    }

    pub fn tell(&mut self, words: String) {
        self.last_mut().told.push(words);
    }

    /// Adds a line to the last result, which the model has not seen yet.
    pub fn note(&mut self, note: &str) {
        if let Some(result) = self.last_mut().results.last_mut() {
            result.add_note(note);
        }
    }

    fn results(&self) -> impl DoubleEndedIterator<Item = &ToolResult> + Clone {
        self.rounds.iter().flat_map(|round| &round.results)
    }

    /// Drops old views once over budget, but only after a warning, which comes at three quarters of it.
    pub fn trim(&mut self) {
        let weight = |this: &Self| this.results().map(ToolResult::weight).sum::<usize>();
        if self.is_warned && weight(self) > self.budget {
            self.drop_old_views();
            self.is_warned = false;
        }
        if !self.is_warned && weight(self) > self.budget / 4 * 3 {
            self.note("the page views so far will soon be dropped; keep what you need of them with note");
            self.is_warned = true;
        }
    }

    /// Spares the last round, and the last whole view, which changes refer to.
    fn drop_old_views(&mut self) {
        let (last, older) = self.rounds.split_last_mut().expect("there is always the first round");
        let mut spare_one = !last.results.iter().any(ToolResult::is_whole);
        for result in older.iter_mut().flat_map(|round| &mut round.results).rev() {
            (result.reply.image, result.image_hash) = (None, None);
            if result.is_whole() && std::mem::take(&mut spare_one) || result.weight() == 0 {
                continue;
            }
            (result.reply.view, result.reply.footnotes) = (None, Vec::new());
            result.add_note("this older view of the page was dropped");
        }
    }

    /// The first message: the goal, and the page that the run starts on.
    pub fn opening(&self) -> String {
        match self.rounds[0].results.first() {
            Some(start) => format!("{}\n\nThe browser starts here:\n{}", self.goal, start.text),
            None => self.goal.clone(),
        }
    }

    pub fn messages<'a>(&'a self, opening: &'a str) -> Vec<Message<'a>> {
        let mut messages = vec![Message::User(opening)];
        for (number, round) in self.rounds.iter().enumerate() {
            if number > 0 {
                messages.push(Message::Model(&round.turn));
                let results = round.turn.calls.iter().zip(&round.results);
                messages.extend(results.map(|(call, result)| Message::Result { call, text: &result.text }));
            }
            // A tool's result can only be text.
            let images = round.results.iter().filter_map(|result| result.reply.image.as_ref());
            messages
                .extend(images.map(|image| Message::Picture { mime: &image.mime, base64: &image.base64 }));
            messages.extend(round.told.iter().map(|words| Message::User(words)));
        }
        messages
    }

    /// What the model has kept with `note`, oldest first.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        let calls = self.rounds.iter().flat_map(|round| &round.turn.calls);
        calls.filter(|call| call.tool == NOTE).filter_map(|call| call.arguments["text"].as_str())
    }

    /// What the model last tried to finish with, its notes, its last remarks, and the start of its last page.
    pub fn findings(&self) -> String {
        let turns = self.rounds.iter().map(|round| &round.turn).filter(|turn| !turn.text.is_empty());
        let remarks = turns.tail(REMARKS_REPORTED).map(|turn| match turn.calls.is_empty() {
            true => format!("It answered: {}\n", turn.text),
            false => format!("It noted: {}\n", cut(&turn.text, 800)),
        });
        let notes = self.notes().map(|note| format!("It noted: {note}\n"));
        let finish = self.last().turn.calls.iter().find(|call| call.tool == FINISH);
        let report =
            finish.and_then(|call| Some(format!("It reported: {}\n", call.arguments["summary"].as_str()?)));
        let mut found: String = report.into_iter().chain(notes).chain(remarks).unique().collect();
        if let Some(view) = self.results().rev().find(|result| result.is_whole()).and_then(ToolResult::view) {
            found += "The last page began:\n";
            // Its refs mean nothing in the parent's tabs.
            found += &without_refs(cut(&view.unfolded(), FOUND_BYTES));
        }
        found
    }

    /// What the refs among `arguments` stood for when the model last saw them.
    pub fn elements(&self, arguments: &Value) -> Vec<Element> {
        let steps = arguments["steps"].as_array().into_iter().flatten();
        let named = [arguments].into_iter().chain(steps).flat_map(|given| [&given["ref"], &given["to"]]);
        let views = self.results().rev().filter_map(ToolResult::view);
        named.filter_map(|written| Element::find(views.clone(), written.as_str()?.trim())).collect()
    }
}
