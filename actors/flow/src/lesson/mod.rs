//! Learns a flow from what a model did and reported, and mends one where a replay needed the model.

mod landmarks;
mod provenance;
mod result;
mod steps;
#[cfg(test)]
mod tests;
mod tie;
mod wording;

use std::fmt;

use itertools::Itertools;
use serde_json::Value;
use tabherd_config::is_secret_name;
use tabherd_protocol::api::runs::NewRun;

pub use self::provenance::Provenance;
pub use self::steps::{Exchange, signs_in};
use self::steps::{Steps, is_same_action};
use self::wording::{Wording, has_digits, has_variable, literal, mark};
use crate::reading::page::Page;
use crate::reading::place::{Place, Scope, is_an_apology};
use crate::reading::{Read, Source, is_same, shared_words, words_of};
use crate::saved_flow::{Flow, Mode, Step};
use crate::text_search::holds_words;
use crate::variables::{Variables, names_in};
use crate::verb::Verb;

/// How many ways to read one value are kept.
const MAX_ALTERNATIVES: usize = 3;

/// What a model did in a run's tabs.
pub struct Work<'a> {
    pub exchanges: &'a [Exchange],
    /// The ids of the tabs that are open at the end.
    pub tabs: Vec<String>,
}

/// The steps that stand for a broken one.
pub struct Repair {
    pub steps: Vec<Step>,
    /// How many of the flow's steps they replace. The model may have gone further than it was asked to.
    pub replaced: usize,
    /// Whether they would do for other runs.
    pub is_reusable: bool,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.steps[..] {
            [Step { mode: Mode::Optional, .. }] => f.write_str("optional"),
            steps => write!(f, "{}", steps.iter().filter_map(Step::action).format(", then ")),
        }
    }
}

pub struct Lesson<'a> {
    order: &'a NewRun,
    result: Option<&'a Value>,
    wording: Wording<'a>,
}

impl<'a> Lesson<'a> {
    pub fn new(
        order: &'a NewRun,
        variables: &'a Variables,
        result: Option<&'a Value>,
        provenance: &'a Provenance,
    ) -> Self {
        let task = format!("{}\n{}", order.goal, order.url.as_deref().unwrap_or_default());
        Self { order, result, wording: Wording::new(task, variables, result, provenance) }
    }

    /// The flow of a run that has ended on the page `last`. The error says why there is none.
    pub fn flow(&self, work: Work, last: Page, summary: &str, reads_only: bool) -> Result<Flow, String> {
        let (wording, url) = (&self.wording, self.order.url.clone());
        self.check_values()?;
        if url.as_deref().is_some_and(steps::holds_a_secret) {
            return Err(steps::SECRET.to_owned());
        }
        let (base, used) =
            (url.as_ref().map(|url| wording.variables.fill(url)), url.iter().flat_map(|url| names_in(url)));
        let mut taken = Steps::new(wording, base.as_deref(), used.map(str::to_owned).collect());
        taken.follow(work.exchanges, work.tabs)?;
        if url.is_none() && taken.steps.first().and_then(Step::action).is_none_or(|it| it.verb != Verb::Open)
        {
            return Err("it did not begin by opening an address".to_owned());
        }
        let outcome = taken
            .page_before_last()
            .filter(|_| !reads_only)
            .and_then(|it| landmarks::outcome(wording, it, &last));
        let mut flow = Flow {
            goal: Some(self.order.goal.clone()),
            url,
            reads_only,
            steps: taken.steps,
            ..Flow::default()
        };
        flow.summary_by_model = self.result.is_none() && self.draws_on(summary, &last, reads_only);
        flow.steps.push(Step::default());
        let pages: Vec<Option<Page>> = taken.pages.into_iter().chain([Some(last)]).collect();
        for (pointer, value) in self.result.iter().flat_map(|result| result::leaves("", result)) {
            let (at, mut read) = result::read(wording, &pages, &pointer, value);
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let shows = |it: &Exchange| it.reply.view.as_ref().is_some_and(|view| view.text.contains(&text));
            // It stood on a page of which the model saw only a part. A replay will see that page whole.
            if read.source == Source::Model
                && wording.provenance.is_copied(&pointer) != Some(false)
                && work.exchanges.iter().any(shows)
            {
                read.source = Source::Unknown;
            }
            flow.steps[at].reads.push(read);
        }
        for (step, page) in flow.steps.iter_mut().zip(&pages) {
            if let Some(page) = page.as_ref().filter(|_| !step.reads.is_empty() || step.command.is_none()) {
                let shows = landmarks::for_reads(wording, page, &step.reads);
                step.reads
                    .iter_mut()
                    .filter(|read| shows.is_none() && read.is_tied())
                    .for_each(|read| read.source = Source::Unknown);
                add_new(&mut step.shows, shows.unwrap_or_default());
            }
        }
        let end = flow.steps.last_mut().expect("it has just been added");
        add_new(&mut end.shows, outcome.filter(|_| !end.reads.iter().any(Read::is_tied)));
        self.check_use(&flow, &taken.used).map(|()| flow)
    }

    /// Refuses values that cannot be told apart in the steps.
    fn check_values(&self) -> Result<(), String> {
        let goal = literal(&self.order.goal);
        for (name, value) in self.wording.values() {
            let twin = self.wording.values().find(|(other, same)| *other != name && *same == value);
            return Err(match twin {
                _ if value.trim().is_empty() => format!("`{name}` is empty"),
                Some((other, _)) => format!("`{name}` and `{other}` have the same value"),
                None if holds_words(&goal, &value) && !is_secret_name(name) => {
                    format!("the value of `{name}` is a word of the goal too")
                }
                None => continue,
            });
        }
        Ok(())
    }

    /// Refuses a flow that would do the same whatever a variable's value.
    fn check_use(&self, flow: &Flow, used: &[String]) -> Result<(), String> {
        let reads = || flow.steps.iter().flat_map(|step| &step.reads);
        let only_opens =
            flow.steps.iter().filter_map(Step::action).count() <= usize::from(flow.url.is_none());
        let is_left_to_model = flow.steps.iter().any(|step| step.mode == Mode::ByModel)
            || only_opens && (flow.summary_by_model || !reads().all(Read::is_tied));
        let read_by = reads().flat_map(Read::templates).join(" ");
        let is_unused = |name: &&str| !used.iter().any(|it| it == name) && !read_by.contains(&mark(name));
        match names_in(&self.wording.task).find(is_unused).filter(|_| !is_left_to_model) {
            Some(name) => Err(format!("no step has the value of `{name}` as it was given")),
            None => Ok(()),
        }
    }

    /// Whether a summary reports something that the page says and the goal does not.
    fn draws_on(&self, summary: &str, page: &Page, reads_only: bool) -> bool {
        const REPORTING: &str = "found done finished opened page result";
        let shown = page.texts.iter().filter(|text| text.line > 1).map(|text| &*text.words).join("\n");
        let own = literal(&self.wording.unfill(summary));
        let mut words = words_of(&own);
        words.retain(|word| !self.wording.is_mentioned(word) && !REPORTING.split(' ').any(|it| it == word));
        let numbers = own.split(|c: char| !c.is_alphanumeric()).filter(|it| has_digits(it));
        { numbers }.any(|it| holds_words(&shown, it) && !self.wording.task.contains(it))
            || shared_words(&words, &shown) > if reads_only { 0 } else { 2 }
    }

    /// What the model did on `page` in the place of step `at`. The error says why no steps can stand for it.
    pub fn repair(&self, flow: &Flow, at: usize, page: Page, work: Work) -> Result<Repair, String> {
        let written = |steps: &[Step]| steps.iter().filter_map(Step::action).join("\n");
        let (done, broken) =
            (flow.url.clone().unwrap_or_default() + &written(&flow.steps[..at]), &flow.steps[at]);
        let base = self.order.url.as_ref().or(flow.url.as_ref()).map(|url| self.wording.variables.fill(url));
        let mut taken =
            Steps::new(&self.wording, base.as_deref(), names_in(&done).map(str::to_owned).collect());
        taken.show(page);
        taken.follow(work.exchanges, work.tabs)?;
        let mut steps = taken.steps;
        steps.retain(|step| step.action().is_some());
        let is_own = |action: &&_| broken.action().is_some_and(|it| is_same_action(it, action));
        let own = steps.iter().filter_map(Step::action).position(|it| is_own(&it));
        let mut further = steps.iter().filter_map(Step::action).skip(own.map_or(0, |own| own + 1));
        let later =
            flow.steps.iter().enumerate().skip(at + 1).filter_map(|(at, step)| Some((at, step.action()?)));
        let last_done = later.take_while(|(_, later)| further.any(|it| is_same_action(it, later))).last();
        let replaced = last_done.map_or(1, |(last, _)| last + 1 - at);
        let old = &flow.steps[at..at + replaced];
        let mut extra =
            steps.iter().filter_map(Step::action).skip(old.iter().filter_map(Step::action).count());
        let remaining = &flow.steps[at + replaced..];
        if !flow.reads_only
            && let Some(early) = extra.find(|it| {
                it.verb == Verb::Click
                    && remaining.iter().filter_map(Step::action).any(|later| is_same_action(it, later))
            })
        {
            return Err(format!("it took the step {early} out of turn"));
        }
        let guards =
            |steps: &[Step]| steps.iter().flat_map(|it| &it.shows).flat_map(Place::templates).join("\n");
        let keeps = |old: String, new: String| names_in(&old).all(|name| new.contains(&mark(name)));
        // A choice among rows that the step did not expect holds for this run alone.
        let counts_rows = |steps: &[Step]| steps.iter().flat_map(|it| &it.shows).any(|it| it.of.is_some());
        let is_reusable = self.check_values().is_ok()
            && (!counts_rows(old) || counts_rows(&steps))
            && keeps(written(old), written(&steps))
            && keeps(guards(old), guards(&steps) + &written(&steps))
            && old.iter().skip(1).all(|step| step.reads.is_empty());
        if let Some(first) = steps.first_mut() {
            first.reads = broken.reads.clone();
            return Ok(Repair { steps, replaced, is_reusable });
        }
        // It was not needed, like a sign-in or a banner. A later step shows whether that is so next time.
        let is_reusable = is_reusable && flow.steps[at + 1..].iter().any(|step| step.action().is_some());
        Ok(Repair { steps: vec![Step { mode: Mode::Optional, ..broken.clone() }], replaced, is_reusable })
    }

    /// The flow with its reads mended by the model's result. `pages` has the page before each step, where that was
    /// kept. `None` if the last is not known to be the right page.
    pub fn mend_reads(&self, flow: &Flow, pages: &[Option<Page>], fits_schema: bool) -> Option<Flow> {
        let (wording, mut mended) = (&self.wording, flow.clone());
        self.check_values().ok()?;
        let value_of =
            |at: usize, read: &Read| read.value(&Scope::new(pages[at].as_ref()?, wording.variables));
        let leaves: Vec<_> = self.result.iter().flat_map(|result| result::leaves("", result)).collect();
        for (at, step) in mended.steps.iter_mut().enumerate() {
            step.reads.retain(|read| match leaves.iter().find(|(pointer, _)| *pointer == read.pointer) {
                Some((_, value)) => {
                    value.is_null() || value_of(at, read).is_none_or(|old| is_same(&old, value))
                }
                None => fits_schema,
            });
        }
        for (pointer, value) in &leaves {
            let own =
                |(at, step): (usize, &Step)| step.reads.iter().map(|read| (at, read.clone())).collect_vec();
            let old = mended
                .steps
                .iter()
                .enumerate()
                .flat_map(own)
                .filter(|(_, read)| read.pointer == *pointer)
                .collect_vec();
            let (at, new) = result::read(wording, pages, pointer, value);
            let is_settled =
                old.iter().any(|(at, read)| read.source == Source::Model || value_of(*at, read).is_some());
            let is_new = !flow
                .steps
                .iter()
                .flat_map(|step| &step.reads)
                .any(|read| overlap(&read.pointer, pointer) && read.pointer != *pointer);
            if is_settled || !new.is_tied() && !old.is_empty() || fits_schema && !is_new {
                continue;
            }
            let tied = old.iter().map(|(_, read)| read).filter(|read| read.is_tied());
            let new = tied.clone().find_map(|old| widened(old, &new)).unwrap_or(new);
            let kept = tied.rev().take(MAX_ALTERNATIVES - 1).collect_vec();
            for step in &mut mended.steps {
                step.reads.retain(|read| read.pointer != *pointer || kept.contains(&read));
            }
            mended.steps[at].reads.push(new);
        }
        for (at, page) in pages.iter().enumerate().filter_map(|(at, page)| Some((at, page.as_ref()?))) {
            let (scope, step) = (Scope::new(page, wording.variables), &mut mended.steps[at]);
            let (held, lost): (Vec<Place>, Vec<Place>) =
                step.shows.iter().cloned().partition(|it| it.is_shown(&scope));
            let is_last = step.command.is_none();
            if step.reads == flow.steps[at].reads && (lost.is_empty() || !is_last) {
                continue;
            }
            let live = step.reads.iter().filter(|read| read.value(&scope).is_some()).cloned().collect_vec();
            let mut shows = landmarks::for_reads(wording, page, &live)?;
            if live.is_empty() && !flow.reads_only {
                let before = pages[..at].iter().flatten().last();
                shows.extend([landmarks::outcome(wording, before?, page)?]);
            }
            let proofs = shows
                .iter()
                .flat_map(Place::templates)
                .map(str::to_owned)
                .chain(live.iter().flat_map(Read::templates))
                .join("\n");
            let is_proven =
                |lost: &Place| lost.templates().flat_map(names_in).all(|name| proofs.contains(&mark(name)));
            let apologises = shows.iter().flat_map(Place::templates).any(is_an_apology);
            if !lost.iter().all(is_proven)
                || apologises
                || !lost.is_empty() && live.is_empty() && flow.reads_only
            {
                return None;
            }
            step.shows = held;
            add_new(&mut step.shows, shows);
        }
        Some(mended)
    }
}

fn add_new(places: &mut Vec<Place>, more: impl IntoIterator<Item = Place>) {
    for place in more {
        places.extend((!places.contains(&place)).then_some(place));
    }
}

/// Whether one of the values is a part of the other.
fn overlap(one: &str, other: &str) -> bool {
    let (one, other) = (format!("{one}/"), format!("{other}/"));
    one.starts_with(&other) || other.starts_with(&one)
}

/// One read for two that differ only in their heading, which is then the record's own.
fn widened(old: &Read, new: &Read) -> Option<Read> {
    let without_heading = |read: &Read| {
        let mut read = read.clone();
        let places: Vec<&mut Place> = match &mut read.source {
            Source::Text { places, .. } => places.iter_mut().collect(),
            Source::List(list) => vec![&mut list.each],
            _ => Vec::new(),
        };
        places.into_iter().for_each(|place| drop(place.under.take_if(|under| !has_variable(under))));
        read
    };
    Some(without_heading(new)).filter(|new| *new == without_heading(old))
}
