//! Turns the calls of one run into steps that suit other values of its variables.

use std::path::Path;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use tabherd_config::text::{folded, percent_encoded};
use tabherd_config::{MASK, is_secret_name, mask_named_secrets};
use tabherd_protocol::api::runs;
use tabherd_protocol::{Note, Reply, SnapshotNode, ViewKind};
use url::{Position, Url};

use super::landmarks;
use super::tie::{key_of_row, looks_picked, only_row};
use super::wording::{Wording, has_digits, has_variable, is_common, literal, mark};
use crate::action::{Action, Command};
use crate::check::Check;
use crate::reading::page::Page;
use crate::reading::template::NUMBER;
use crate::reading::{shared_words, words_of};
use crate::recorder::StepRecorder;
use crate::saved_flow::{Mode, Step};
use crate::target::{Scope, Target};
use crate::text_search::holds_words;
use crate::variables::names_in;
use crate::verb::Verb;

/// A typed text this long that the model has read on a page is taken to be copied from there.
const MIN_COPIED_BYTES: usize = 4;

pub const SECRET: &str = "a step holds a secret; use a saved login, or pass the secret as a variable";

/// A call of the model's, and its reply.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub action: runs::Action,
    pub reply: Reply,
}

/// Follows a run's calls.
pub struct Steps<'a> {
    wording: &'a Wording<'a>,
    /// What addresses are written relative to.
    base: Option<Url>,
    /// The views of the open page, from its last whole one.
    views: Vec<Page>,
    /// Whether the first of them is still how the page is.
    is_current: bool,
    earlier_words: String,
    /// The variables that steps have used.
    pub used: Vec<String>,
    pub steps: Vec<Step>,
    /// For each step, the page before it, if the model saw that whole.
    pub pages: Vec<Option<Page>>,
}

impl<'a> Steps<'a> {
    pub fn new(wording: &'a Wording<'a>, base: Option<&str>, used: Vec<String>) -> Self {
        let (views, steps, pages) = Default::default();
        let base = base.and_then(|base| Url::parse(base).ok());
        Self { wording, base, views, is_current: false, earlier_words: String::new(), used, steps, pages }
    }

    /// The page as it was before the last step.
    pub fn page_before_last(&self) -> Option<&Page> {
        self.pages.iter().flatten().last()
    }

    pub fn show(&mut self, page: Page) {
        self.earlier_words.extend(page.texts.iter().flat_map(|text| [&*text.words, "\n"]));
        (self.views, self.is_current) = (vec![page], true);
    }

    /// Takes the model's calls. The error says why no steps can stand for them.
    pub fn follow(&mut self, exchanges: &[Exchange], tabs: Vec<String>) -> Result<(), String> {
        let mut recorder = StepRecorder::new(tabs);
        for Exchange { action, reply } in exchanges {
            // Step 0 opens the start address, which a flow keeps by itself. A replay would lack a saved file.
            let is_repeatable =
                action.step == 0 || action.tool != "browser_save" && recorder.add(action).is_some();
            if !is_repeatable {
                return Err(format!("no step can repeat \"{}\"", action.words));
            }
            let mut elements = action.elements.iter();
            for command in recorder.take() {
                let count = if let Command::Act(action) = &command { action.targets.len() } else { 0 };
                self.add(command, elements.by_ref().take(count).collect())?;
            }
            for path in reply.notes().filter_map(|it| {
                if let Note::Downloaded(path) | Note::Downloading(path) = it { Some(path) } else { None }
            }) {
                let ending =
                    Path::new(path).extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
                self.add_check(Command::Expect(Check::Download { name: format!("*{ending}"), text: None }));
            }
            self.absorb(action, reply);
        }
        recorder.end().into_iter().try_for_each(|command| self.add(command, Vec::new()))
    }

    fn absorb(&mut self, action: &runs::Action, reply: &Reply) {
        let Some(view) = &reply.view else { return };
        let page =
            || Page::new(view.nodes(), reply.url().unwrap_or_default(), reply.title().unwrap_or_default());
        let is_a_part = action.tool == "browser_snapshot"
            && action.arguments.values().any(|it| it.as_str().is_some_and(|it| !it.is_empty()));
        match view.kind {
            Some(ViewKind::Page) if !is_a_part => self.show(page()),
            Some(ViewKind::Page | ViewKind::Changes | ViewKind::Matches) => self.views.push(page()),
            _ => {}
        }
    }

    fn add_check(&mut self, check: Command) {
        self.steps.push(Step { command: Some(check), ..Step::default() });
        self.pages.push(None);
    }

    fn add(&mut self, command: Command, elements: Vec<&runs::Element>) -> Result<(), String> {
        let wording = self.wording;
        let Command::Act(mut action) = command else {
            // A wait for this run's own value would fail the next.
            let check = command.map(&|text| wording.unfill(text));
            if wording.template(&command.to_string()) == wording.unfill(&command.to_string()) {
                self.add_check(check);
            }
            return Ok(());
        };
        let mut step = Step::default();
        if let Some(page) = self.views.first().filter(|_| self.is_current && !action.targets.is_empty()) {
            step.shows = landmarks::names(wording, page, |name| self.used.iter().any(|it| it == name), true);
        }
        let is_chosen =
            wording.provenance.is_chosen(elements.iter().map(|it| &it.r#ref).chain(&action.words));
        if is_chosen == Some(true) {
            step.mode = Mode::ByModel;
        }
        for (target, element) in action.targets.iter_mut().zip(&elements) {
            self.generalise(target, action.verb, &element.r#ref, is_chosen.is_none(), &mut step);
            let page = self.views.first().filter(|_| self.is_current && !has_variable(&target.to_string()));
            step.shows.extend(page.and_then(|page| only_row(wording, page, &element.r#ref)));
        }
        let field = action.targets.first().and_then(|it| it.name.clone()).unwrap_or_default();
        let is_secret_field = action.verb == Verb::Fill
            && (is_secret_name(&field) || elements.iter().any(|it| it.line.contains("[type=password]")));
        let skipped = usize::from(action.verb == Verb::Dialog);
        for word in action.words.iter_mut().skip(skipped) {
            match action.verb {
                Verb::Open => *word = self.address(word),
                Verb::Select => *word = self.name(word),
                Verb::Fill | Verb::Dialog | Verb::Upload | Verb::Login => *word = wording.unfill(word),
                _ => continue,
            }
            let own = literal(word);
            let has_a_token = action.verb == Verb::Open && holds_a_secret(word);
            if own.contains(MASK) || has_a_token || is_secret_field && !own.trim().is_empty() {
                return Err(SECRET.to_owned());
            }
            self.check_use(word, &field)?;
            if self.is_worked_out(action.verb, &own) {
                step.mode = Mode::ByModel;
            }
        }
        // An agent that keeps its sign-ins finds no form the next time.
        let follows_login = self.steps.last().and_then(Step::action).is_some_and(|it| it.verb == Verb::Login);
        if action.verb == Verb::Login || follows_login && signs_in(&field) {
            step.mode = Mode::Optional;
        }
        let opens_form = |last: &&mut Step| {
            action.verb == Verb::Login
                && last
                    .action()
                    .is_some_and(|it| it.targets.iter().flat_map(|it| &it.name).any(|it| signs_in(it)))
        };
        self.steps.last_mut().filter(opens_form).into_iter().for_each(|last| last.mode = Mode::Optional);
        let written = action.to_string();
        self.used.extend(names_in(&written).map(str::to_owned));
        self.pages.push(self.views.first().filter(|_| self.is_current).cloned());
        self.steps.push(Step { command: Some(Command::Act(action)), ..step });
        self.is_current = false;
        Ok(())
    }

    /// Refuses a `1` that may as well be the model's own as the variable's.
    fn check_use(&self, word: &str, field: &str) -> Result<(), String> {
        let is_doubtful = |(name, value): &(&str, String)| {
            let uses = word.matches(&mark(name)).count();
            let is_repeated = uses > 1 || uses == 1 && self.used.iter().any(|used| used == name);
            is_common(value) && is_repeated && shared_words(&words_of(name), field) == 0
        };
        match self.wording.values().find(is_doubtful) {
            Some((name, value)) => {
                Err(format!("not every \"{value}\" in its steps need be the value of `{name}`"))
            }
            None => Ok(()),
        }
    }

    /// Whether the model came to a text by itself, so that another run needs another: a variable's value in other
    /// spelling, a date, or something that it has read on a page.
    fn is_worked_out(&self, verb: Verb, own: &str) -> bool {
        let own =
            if verb == Verb::Open { &percent_decode_str(path_of(own)).decode_utf8_lossy() } else { own };
        let is_a_date = own.split(['-', '/', '.']).filter(|it| it.parse::<u16>().is_ok()).count() >= 3;
        let is_taken = match verb {
            Verb::Open => {
                let numbers = own.split(|c: char| !c.is_alphanumeric()).filter(|it| has_digits(it));
                !self.views.is_empty() && { numbers }.any(|it| !self.wording.task.contains(it))
            }
            Verb::Fill => {
                is_a_date
                    || own.len() >= MIN_COPIED_BYTES && has_digits(own) && self.earlier_words.contains(own)
            }
            _ => is_a_date,
        };
        self.respells_a_value(own) || is_taken && !self.wording.task.contains(own)
    }

    fn respells_a_value(&self, text: &str) -> bool {
        let plain = |text: &str| folded(&text.replace(|c: char| !c.is_alphanumeric(), " "));
        let mut values = self.wording.values().map(|(_, value)| plain(&value));
        values.any(|value| !is_common(&value) && holds_words(&plain(text), &value))
    }

    /// A name, whose case does not count.
    fn name(&self, text: &str) -> String {
        let same = self.wording.values().find(|(_, value)| folded(value) == folded(text));
        same.map_or_else(|| self.wording.unfill(text), |(name, _)| mark(name))
    }

    /// An address with variables for whole words of its path, its query's values and its fragment.
    fn address(&self, written: &str) -> String {
        let given =
            self.wording.values().filter(|(_, value)| value.contains("://") && written.starts_with(value));
        let (mut address, rest) = match (given.max_by_key(|(_, value)| value.len()), Url::parse(written)) {
            (Some((name, value)), _) => (mark(name), written[value.len()..].to_owned()),
            (_, Ok(url)) if self.base.as_ref().is_some_and(|base| base.origin() == url.origin()) => {
                (String::new(), url[Position::BeforePath..].to_owned())
            }
            (_, Ok(url)) => (url[..Position::BeforePath].to_owned(), url[Position::BeforePath..].to_owned()),
            (_, Err(_)) => return written.to_owned(),
        };
        for piece in rest.split_inclusive(['/', '?', '&', '=', '#']) {
            let part = piece.trim_end_matches(['/', '?', '&', '#']);
            let spaced = if address.contains('?') { part.replace('+', " ") } else { part.to_owned() };
            let unfilled = self.wording.unfill(&percent_decode_str(&spaced).decode_utf8_lossy());
            if piece.ends_with('=') || !has_variable(&unfilled) {
                address += piece;
                continue;
            }
            let encoded = names_in(&unfilled).fold(percent_encoded(&unfilled), |encoded, name| {
                encoded.replace(&percent_encoded(&mark(name)), &mark(name))
            });
            address.extend([&*encoded, &piece[part.len()..]]);
        }
        address
    }

    /// Names an element so that a replay finds its like, in the row of that run's value. `is_unsaid` says that the
    /// model has not told whether it chose it.
    fn generalise(&self, target: &mut Target, verb: Verb, reference: &str, is_unsaid: bool, step: &mut Step) {
        let wording = self.wording;
        let own_name = target.name.clone().unwrap_or_default();
        target.name = target.name.as_deref().map(|name| self.name(name));
        target.within = target.place().map(|within| Scope::Words(self.name(within)));
        let found = self.views.iter().rev().find_map(|page| {
            Some((
                page,
                page.lines.iter().position(|line| line.node.reference.as_deref() == Some(reference))?,
            ))
        });
        let Some((page, at)) = found else { return };
        let nodes: Vec<SnapshotNode> = page.lines.iter().map(|line| line.node.clone()).collect();
        let matches = |target: &Target| {
            target.rewrite(&|text, kind| wording.variables.fill_as(text, kind)).matches(&nodes, Some(verb))
        };
        let is_named = target.name.as_deref().is_some_and(has_variable);
        let is_a_value = !is_named
            && (has_digits(&own_name) || wording.is_an_answer(&own_name))
            && !wording.is_in_task(&own_name);
        let loose = wording.template(&own_name).replace(NUMBER, "*");
        let name =
            if is_a_value { Some(loose).filter(|it| !words_of(it).is_empty()) } else { target.name.clone() };
        if let Some(key) = key_of_row(wording, page, at) {
            let within =
                key.text.as_ref().map(|text| Scope::Words(text.replace(NUMBER, "*"))).filter(|_| !is_named);
            let in_row = Target { within, name: name.clone(), nth: None, ..target.clone() };
            let peers = matches(&in_row);
            let is_in_its_row = |&peer: &usize| page.record(peer) == page.record(at);
            if let Some(position) =
                peers.iter().position(|&peer| peer == at).filter(|_| peers.iter().all(is_in_its_row))
            {
                *target = Target { nth: (peers.len() > 1).then_some(position + 1), ..in_row };
                // `in` also finds a row that only mentions the value.
                step.shows.extend((!is_named).then_some(key));
                return;
            }
        }
        let loosened = Target { name, ..target.clone() };
        let is_in_a_row = page.lines[at].parent.is_some_and(|row| page.lines[row].node.role == "row");
        let is_chosen = |within: &str| {
            !has_variable(within) && (is_in_a_row || has_digits(within)) && !wording.is_in_task(within)
        };
        if is_a_value && matches(&loosened) == [at] && loosened.name.is_some() {
            *target = loosened;
        } else if is_a_value && has_digits(&own_name) {
            step.mode = Mode::ByModel;
        }
        let words = [target.name.as_deref(), target.place()].into_iter().flatten().map(literal).join("\n");
        let is_picked = is_unsaid && !has_variable(&target.to_string()) && looks_picked(wording, page, at);
        if is_picked || target.place().is_some_and(is_chosen) || self.respells_a_value(&words) {
            step.mode = Mode::ByModel;
        }
    }
}

/// Whether a control is named like one that signs in.
pub fn signs_in(name: &str) -> bool {
    ["log in", "login", "log on", "sign in", "signin"].contains(&&*folded(name))
}

/// Whether an address has a password or a token that is no variable.
pub fn holds_a_secret(address: &str) -> bool {
    let own = literal(address).replace(' ', "");
    mask_named_secrets(&own) != own || Url::parse(&own).is_ok_and(|url| url.password().is_some())
}

/// An address without its origin.
fn path_of(address: &str) -> &str {
    address.split_once("://").map_or(address, |(_, rest)| rest.find('/').map_or("", |at| &rest[at..]))
}

/// Whether the two do the same to the same element, however they tell it from others.
pub fn is_same_action(one: &Action, other: &Action) -> bool {
    let names =
        |action: &Action| action.targets.iter().map(|it| (it.role.clone(), it.name.clone())).collect_vec();
    one.verb == other.verb && one.words == other.words && names(one) == names(other)
}
