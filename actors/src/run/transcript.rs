//! What a run's model has said and been shown.
//!
//! Providers cache the start of a prompt that they have seen before. So the transcript only grows at
//! its end, until it is over its budget; then all old page views go at once.

use serde_json::Value;
use tabherd_config::text::cut;
use tabherd_protocol::api::runs::Element;
use tabherd_providers::models::{Message, ToolCall, Turn};

use crate::Image;

const PAGE: &str = "\n<page>\n";
const DROPPED: &str = "\nnote: this older view of the page was dropped";
/// About what a screenshot costs in tokens, as bytes of text.
const PICTURE_BYTES: usize = 6000;
/// A view this small is cheap, and is often the one line that says that an action worked.
const SMALL_VIEW: usize = 400;
const FOUND_BYTES: usize = 2000;
const REMARKS_REPORTED: usize = 5;
/// Bounds what one element adds to the journal.
const VIEWS_OF_A_PAGE: usize = 24;

pub(super) struct Shown {
    pub text: String,
    failed: bool,
    image: Option<Image>,
    pub image_hash: Option<u64>,
}

impl Shown {
    fn view(&self) -> Option<&str> {
        self.text.split_once(PAGE).map(|(_, view)| view)
    }

    /// Whether it shows a page as it is, and not how it changed.
    fn is_whole(&self) -> bool {
        self.text.contains("\nview: page\n") || self.text.contains("\nview: markdown\n")
    }

    fn weight(&self) -> usize {
        let view = self.view().map(str::len).filter(|&bytes| bytes > SMALL_VIEW);
        view.unwrap_or(0) + self.image.as_ref().map_or(0, |_| PICTURE_BYTES)
    }
}

#[derive(Default)]
pub(super) struct Round {
    pub turn: Turn,
    pub results: Vec<Shown>,
    /// What the parent, or Tabherd, said after it.
    told: Vec<String>,
}

impl Round {
    pub fn unanswered(&self) -> Option<&ToolCall> {
        self.turn.calls.get(self.results.len())
    }

    pub fn has_failed(&self) -> bool {
        self.results.iter().any(|result| result.failed)
    }
}

pub(super) struct Transcript {
    goal: String,
    /// The first is not the model's: it holds the call that shows it where it starts, if any.
    rounds: Vec<Round>,
    budget: usize,
}

impl Transcript {
    pub fn new(goal: String, opening: Option<ToolCall>, budget: usize) -> Self {
        let first = Round { turn: Turn::of("", opening.into_iter().collect()), ..Round::default() };
        Self { goal, rounds: vec![first], budget }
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

    pub fn add_result(&mut self, text: String, failed: bool, image: Option<Image>, image_hash: Option<u64>) {
        self.last_mut().results.push(Shown { text, failed, image, image_hash });
    }

    pub fn tell(&mut self, words: String) {
        self.last_mut().told.push(words);
    }

    /// Adds a line to the last result, which the model has not seen yet.
    pub fn note(&mut self, note: &str) {
        if let Some(result) = self.last_mut().results.last_mut() {
            result.text += &format!("\nnote: {note}");
        }
    }

    fn results(&self) -> impl DoubleEndedIterator<Item = &Shown> {
        self.rounds.iter().flat_map(|round| &round.results)
    }

    /// Spares the last round, and the last whole view, which later changes refer to.
    pub fn trim(&mut self) {
        if self.results().map(Shown::weight).sum::<usize>() <= self.budget {
            return;
        }
        let (last, older) = self.rounds.split_last_mut().expect("there is always the first round");
        let mut spare_one = !last.results.iter().any(Shown::is_whole);
        for result in older.iter_mut().flat_map(|round| &mut round.results).rev() {
            result.image = None;
            if result.is_whole() && std::mem::take(&mut spare_one) || result.weight() == 0 {
                continue;
            }
            let headers = result.text.split(PAGE).next().unwrap_or_default();
            let headers = headers.rsplit_once("\nview: ").map_or(headers, |(before, _)| before);
            result.text = format!("{headers}{DROPPED}");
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
            let images = round.results.iter().filter_map(|result| result.image.as_ref());
            messages
                .extend(images.map(|image| Message::Picture { mime: &image.mime, base64: &image.base64 }));
            messages.extend(round.told.iter().map(|words| Message::User(words)));
        }
        messages
    }

    /// What the model has said beside its calls, latest first.
    pub fn remarks(&self) -> impl Iterator<Item = &str> {
        self.rounds.iter().rev().map(|round| round.turn.text.as_str()).filter(|text| !text.is_empty())
    }

    pub fn findings(&self) -> String {
        let mut remarks: Vec<&str> = self.remarks().take(REMARKS_REPORTED).map(|it| cut(it, 800)).collect();
        remarks.reverse();
        let mut found = remarks.iter().map(|remark| format!("It noted: {remark}\n")).collect::<String>();
        if let Some(view) = self.results().rev().find(|result| result.is_whole()).and_then(Shown::view) {
            found += "The last page began:\n";
            let view = view.rsplit_once("</page>").map_or(view, |(view, _)| view);
            // Its refs mean nothing in the parent's tabs.
            for (at, part) in cut(view, FOUND_BYTES).split(" [ref=").enumerate() {
                found += if at == 0 { part } else { part.split_once(']').map_or("", |(_, rest)| rest) };
            }
        }
        found
    }

    /// What the refs among `arguments` stood for when the model last saw them.
    pub fn elements(&self, arguments: &Value) -> Vec<Element> {
        let steps = arguments["steps"].as_array().into_iter().flatten();
        let named = [arguments].into_iter().chain(steps).flat_map(|given| [&given["ref"], &given["to"]]);
        let found = named.filter_map(Value::as_str).filter_map(|written| {
            let found = self.results().rev().find_map(|result| element(result.view()?, written.trim()))?;
            Some(Element { among: self.namesakes(&found), ..found })
        });
        found.collect()
    }

    /// The views since the last whole tree, unless `element` is the only one of its kind in them.
    fn namesakes(&self, element: &Element) -> Option<String> {
        let mut views = Vec::new();
        for result in self.results().rev().filter(|result| result.view().is_some()).take(VIEWS_OF_A_PAGE) {
            views.extend(result.view());
            if result.text.contains("\nview: page\n") {
                break;
            }
        }
        let views: String = views.into_iter().rev().flat_map(|view| [view, "\n"]).collect();
        let (kind, own) = (element.line.split(" [").next()?, format!("[ref={}]", element.r#ref));
        let is_namesake = |line: &str| line.trim_start().starts_with(kind) && !line.contains(&own);
        (views.contains(&own) && views.lines().any(is_namesake)).then_some(views)
    }
}

fn element(view: &str, reference: &str) -> Option<Element> {
    let at = view.find(&format!("[ref={reference}]"))?;
    let (above, rest) = view.split_at(view[..at].rfind('\n').map_or(0, |end| end + 1));
    let line = rest.lines().next()?;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let within = above.lines().rev().find(|other| indent(other) < indent(line));
    let described = line.trim_start().trim_start_matches("- ");
    let (role, after) = described.split_once(' ').unwrap_or((described, ""));
    let name = after.strip_prefix('"').and_then(|name| name.split_once("\" [")).map(|(name, _)| name);
    Some(Element {
        r#ref: reference.to_owned(),
        role: role.to_owned(),
        name: name.unwrap_or_default().replace("\\\"", "\""),
        line: line.trim_start().to_owned(),
        within: within.map(|line| line.trim_start().to_owned()),
        among: None,
    })
}
