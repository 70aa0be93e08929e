//! Ties each value of a result to where it stands on a page.
//!
//! A tie is kept only if reading it gives the value again. One that rests on the model's choice, such as the
//! cheapest of several rows, is not made, since another page would need another choice.

use std::ops::Range;

use itertools::Itertools;
use serde_json::Value;
use tabherd_config::text::spaced;

use super::wording::{Wording, has_digits, has_variable, is_common, literal};
use crate::number;
use crate::reading::page::{FRAME_AREAS, Page};
use crate::reading::place::{Place, Scope};
use crate::reading::template::VALUE;
use crate::reading::{Kind, Source, is_same, shared_words, words_of};
use crate::text_search::stands_alone;

/// More places than this with the same value say nothing of which is meant.
const MAX_PLACES: usize = 4;
const MAX_LABEL_WORDS: usize = 4;
/// This many texts of one form are a list to choose from.
const MIN_LOOK_ALIKES: usize = 3;

/// Looks for one value in one part of a page.
pub struct Search<'a> {
    pub wording: &'a Wording<'a>,
    pub scope: &'a Scope<'a>,
    /// The words of the value's name.
    pub key: Vec<String>,
    pub value: &'a Value,
    /// The scope is one item of a list, and the other items will put the tie to the test.
    pub in_list: bool,
}

struct Occurrence {
    text: usize,
    span: Range<usize>,
    kind: Kind,
}

impl Search<'_> {
    /// How well the page's words name the value, and its tie if it has one. `None` if it is not there.
    pub fn tie(&self) -> Option<(usize, Option<Source>)> {
        let page = self.scope.page;
        let mut found: Vec<Occurrence> = self.scope.texts().flat_map(|text| self.occurrences(text)).collect();
        let is_content = |it: &Occurrence| {
            page.texts[it.text].line > 1
                && !page.line_of(it.text).area.as_deref().is_some_and(|it| FRAME_AREAS.contains(&it))
        };
        found = found.into_iter().max_set_by_key(is_content);
        let is_whole =
            |it: &Occurrence| self.value.is_string() && it.span.len() == page.texts[it.text].words.len();
        found =
            found.into_iter().max_set_by_key(|it| (self.naming(it), self.belonging(it.text), is_whole(it)));
        let (naming, kind) = (self.naming(found.first()?), found[0].kind);
        let is_unsaid = self.wording.provenance.is_silent_on_values();
        let is_misnamed = |it: &Occurrence| {
            let heading = page.line_of(it.text).heading.map_or("", |at| &page.lines[at].node.name);
            self.wording.is_misnamed(&self.key, &format!("{heading} {}", self.beside(it)), self.in_list)
        };
        if found.len() > MAX_PLACES || is_unsaid && found.iter().all(is_misnamed) {
            return Some((naming, None));
        }
        let place = |it: &Occurrence| {
            self.place(it, kind).filter(|place| !is_unsaid || !self.picks_an_item(it, place))
        };
        let places: Vec<Option<Place>> = found.iter().map(place).collect();
        let is_known = |place: &Place| {
            let words = place.label.iter().chain(&place.column).chain(&place.text).join(" ");
            naming > 0 || self.in_list || place.row.is_some() || self.wording.is_mentioned(&literal(&words))
        };
        // A text that the page repeats is the same thing each time. A number may be another thing.
        let is_sure = match self.value {
            Value::String(text) if !is_common(text) => places.iter().any(Option::is_some),
            Value::Number(number) if !is_common(&number.to_string()) => places.iter().all(Option::is_some),
            Value::Bool(_) => naming > 0 && places.iter().all(Option::is_some),
            _ => places.iter().all(|place| place.as_ref().is_some_and(is_known)),
        };
        Some((
            naming,
            is_sure.then(|| Source::Text { kind, places: places.into_iter().flatten().dedup().collect() }),
        ))
    }

    fn occurrences(&self, at: usize) -> Vec<Occurrence> {
        let (page, text) = (self.scope.page, &self.scope.page.texts[at]);
        let (words, whole) = (&text.words, 0..text.words.len());
        let was_typed = text.name.is_some() && self.wording.values().any(|(_, value)| value == *words);
        let spans: Vec<(Range<usize>, Kind)> = match self.value {
            _ if was_typed => Vec::new(),
            Value::String(value) if value == words => vec![(whole, Kind::Text)],
            Value::String(value) if *value == words.to_lowercase() => vec![(whole, Kind::Lowercase)],
            Value::String(value) if !value.is_empty() && *value == spaced(value) => {
                let found =
                    words.match_indices(&**value).filter(|&(at, _)| stands_alone(words, at, value.len()));
                found.map(|(at, _)| (at..at + value.len(), Kind::Text)).collect()
            }
            Value::Number(_) => {
                let kind = |span: &Range<usize>| {
                    let gives = |kind: &Kind| {
                        kind.parse(&words[span.clone()]).is_some_and(|it| is_same(&it, self.value))
                    };
                    let marks: Vec<Kind> =
                        ['.', ','].map(|mark| Kind::Number(Some(mark))).into_iter().filter(gives).collect();
                    if marks.len() > 1 { Some(Kind::Number(None)) } else { marks.first().copied() }
                };
                number::all_in(words)
                    .into_iter()
                    .filter_map(|span| Some((span.clone(), kind(&span)?)))
                    .collect()
            }
            &Value::Bool(value) => {
                let answer = words.rfind(": ").map_or(0, |at| at + 2)..words.len();
                // "In stock" says nothing by itself if it is the label of a count or of a No.
                let is_a_label = words.ends_with(':')
                    || text.cell == Some(0)
                    || page.next(at).is_some_and(|next| {
                        next.starts_with(char::is_numeric) || Kind::Boolean.parse(next).is_some()
                    });
                let is_a_state = ["text", "cell", "listitem", "heading", "img"].contains(&&*text.role)
                    && !has_digits(&literal(&self.wording.unfill(words)))
                    && (1..=MAX_LABEL_WORDS).contains(&words.split_whitespace().count())
                    && !is_a_label;
                match Kind::Boolean.parse(&words[answer.clone()]) {
                    Some(said) => (said == value).then_some((answer, Kind::Boolean)).into_iter().collect(),
                    None => is_a_state.then_some((0..0, Kind::Constant(value))).into_iter().collect(),
                }
            }
            _ => Vec::new(),
        };
        spans.into_iter().map(|(span, kind)| Occurrence { text: at, span, kind }).collect()
    }

    /// How many words of the value's name stand beside it.
    fn naming(&self, found: &Occurrence) -> usize {
        shared_words(&self.key, &self.beside(found))
    }

    /// Whether `place` finds a list's item by that item's own words, as "Acme" does one seller's price.
    fn picks_an_item(&self, found: &Occurrence, place: &Place) -> bool {
        let (page, at) = (self.scope.page, found.text);
        let before = place.text.as_deref().and_then(|text| text.split(VALUE).next());
        let mut own = place.label.as_ref().and(page.label(at)).into_iter().chain(before);
        !self.in_list
            && place.row.is_none()
            && page.item_of(page.texts[at].line).is_some_and(|item| page.lines[item].node.role != "row")
            && own.any(|it| !it.contains(':') && !words_of(&literal(it)).is_empty() && !self.is_named(it))
    }

    /// The words that say what a value is.
    fn beside(&self, found: &Occurrence) -> String {
        let beside = [self.label(found.text), column(self.wording, self.scope.page, found.text)]
            .into_iter()
            .flatten()
            .join(" ");
        let own = literal(&self.template(found));
        let meaning = if self.scope.page.texts[found.text].words[..found.span.start].ends_with('#') {
            "id number"
        } else {
            ""
        };
        format!("{beside} {own} {meaning}")
    }

    /// Ranks how surely a text belongs to the record that a variable names.
    fn belonging(&self, at: usize) -> usize {
        let (page, line) = (self.scope.page, self.scope.page.texts[at].line);
        let row = key_of_row(self.wording, page, line).and_then(|key| key.text);
        // The page's own heading tells no part of it from another.
        let card = page.lines[line].heading.filter(|&heading| page.lines[heading].heading.is_some());
        let name = row.or_else(|| self.wording.naming(&page.lines[card?].node.name));
        name.map_or(0, |name| 1 + usize::from(literal(&name).trim().is_empty()))
    }

    fn is_named(&self, words: &str) -> bool {
        has_variable(&self.wording.unfill(words))
            || shared_words(&self.key, words) > 0
            || self.wording.is_in_task(words)
    }

    fn template(&self, Occurrence { text, span, kind }: &Occurrence) -> String {
        let words = &self.scope.page.texts[*text].words;
        match kind {
            Kind::Constant(_) => self.wording.unfill(words),
            _ => self.wording.around(&words[..span.start], &words[span.end..]),
        }
    }

    /// The text before, if it reads like a label.
    fn label(&self, at: usize) -> Option<&str> {
        let (page, text, line) = (self.scope.page, &self.scope.page.texts[at], self.scope.page.line_of(at));
        let label = page.label(at).filter(|label| !label.is_empty())?;
        let is_a_pair = line.texts.len() == 2 && line.header.is_none_or(|it| page.lines[it].texts.len() <= 2);
        let is_one = match text.cell {
            _ if text.name.is_some() => true,
            _ if at == self.scope.texts().start => false,
            _ if label.ends_with(':') => true,
            Some(_) if !is_a_pair || self.in_list => false,
            _ if self.wording.values().any(|(_, value)| value == label) => true,
            _ => {
                label.split(' ').count() <= MAX_LABEL_WORDS
                    && !label.contains(": ")
                    && !self.wording.is_an_answer(label)
                    && (!has_digits(label) || self.wording.is_in_task(label))
            }
        };
        is_one.then_some(label)
    }

    /// The most telling place that gives the value.
    fn place(&self, found: &Occurrence, kind: Kind) -> Option<Place> {
        let (page, at, is_number) = (self.scope.page, found.text, kind.is_number());
        let heading = page.line_of(at).heading.map(|it| &*page.lines[it].node.name).filter(|_| !self.in_list);
        let holds = |place: &Place| {
            place.candidates(self.scope, is_number).contains(&at)
                && kind.read(place, self.scope).is_some_and(|it| is_same(&it, self.value))
        };
        self.descriptions(found).into_iter().find_map(|place| {
            let count = place.candidates(self.scope, is_number).len();
            let agreeing = Place { of: Some(count).filter(|&count| count > 1), ..place.clone() };
            let named = heading.filter(|it| self.is_named(it)).map(|it| self.wording.label(it));
            let in_section =
                named.map(|named| Place { under: place.under.clone().or(Some(named)), ..place.clone() });
            let place = [Some(place), in_section, Some(agreeing)].into_iter().flatten().find(holds)?;
            // A heading that was not needed to find it still keeps another section's value out.
            let section = place
                .under
                .clone()
                .or_else(|| section(self.wording, page, page.texts[at].line).filter(|_| !self.in_list));
            Some(Place { under: section, ..place })
        })
    }

    /// The ways to say where a text is, the best first.
    fn descriptions(&self, found: &Occurrence) -> Vec<Place> {
        let (page, at, wording) = (self.scope.page, found.text, self.wording);
        let (text, line, template) = (&page.texts[at], page.line_of(at), self.template(found));
        let has_own_words = literal(&template).contains(|c: char| c.is_alphabetic() || "$€£¥%#".contains(c));
        let mut base = Place {
            role: Some(text.role.clone()),
            next: self.next(found, &template),
            text: Some(template).filter(|template| template != VALUE),
            area: line.area.clone(),
            ..Place::default()
        };
        if !self.in_list {
            base.level = Some(line.level);
            base.under = line.heading.and_then(|heading| wording.naming(&page.lines[heading].node.name));
            let key = key_of_row(wording, page, text.line).unwrap_or_default();
            (base.row, base.row_column) = (key.text, key.column);
        }
        let (label, column) = (self.label(at), column(wording, page, at));
        let labelled = label.map(|label| Place { label: Some(wording.label(label)), ..base.clone() });
        let in_column = column.map(|title| Place { column: Some(wording.label(title)), ..base.clone() });
        let is_column_named = column.is_some_and(|title| shared_words(&self.key, title) > 0);
        let is_label_named =
            label.is_some_and(|it| text.name.is_some() || it.ends_with(':') || self.is_named(it));
        let peers = Place { nth: Some(1), ..base.clone() }.candidates(self.scope, false);
        let by_position = (self.in_list || base.row.is_some()).then(|| Place {
            nth: peers.iter().position(|&peer| peer == at).map(|at| at + 1),
            of: Some(peers.len()),
            ..base.clone()
        });
        // The cell beside it would pick that row out of several, where its column gives a doubt.
        let is_a_choice = is_column_named
            || column.is_some() && page.is_only_row(text.line)
            || found.kind.is_number() && base.candidates(self.scope, true).len() >= MIN_LOOK_ALIKES
            || text.cell.is_none() && at > 0 && page.texts[at - 1].role == "link";
        let by_any_label = labelled.clone().filter(|_| !is_a_choice);
        let all = if text.cell.is_some() {
            let is_keyed = label.is_some_and(|it| has_variable(&wording.unfill(it)));
            let row = page.texts[line.texts.clone()]
                .iter()
                .find(|cell| wording.is_in_task(&cell.words) || shared_words(&self.key, &cell.words) > 0);
            let row =
                row.filter(|_| base.row.is_none() && !self.in_list).map(|cell| wording.label(&cell.words));
            let in_named_row =
                in_column.clone().filter(|_| row.is_some()).map(|place| Place { row, ..place });
            let by_label =
                labelled.filter(|_| is_label_named && !is_column_named && !(is_keyed && column.is_some()));
            vec![by_label, in_named_row, by_any_label.filter(|_| !is_keyed), in_column, by_position]
        } else {
            // Plain text without a label could be anything that a page says.
            let stands_out = has_own_words || text.role != "text" || found.kind.is_number() || self.in_list;
            let has_own_label = base.text.as_ref().is_some_and(|it| it.contains(": "));
            let by_label = labelled.filter(|_| is_label_named && !has_own_label);
            vec![by_label, stands_out.then_some(base), by_any_label, by_position]
        };
        all.into_iter().flatten().collect()
    }

    /// What must follow a text that is read to its end. Otherwise a value's second line would be lost, and in a
    /// list of terms the next label would be taken for a value that is missing.
    fn next(&self, found: &Occurrence, template: &str) -> Option<String> {
        let (page, at) = (self.scope.page, found.text);
        let is_open = self.value.is_string() && template == VALUE && !self.in_list;
        if !is_open || !["text", "link", "listitem"].contains(&&*page.texts[at].role) {
            return None;
        }
        let Some(next) = page.next(at) else { return Some(String::new()) };
        let is_a_label = next.ends_with(':') || at + 2 < page.texts.len() && self.label(at + 2) == Some(next);
        Some(match next.split_once(": ") {
            Some((label, _)) => format!("{}: *", self.wording.template(label)),
            None if is_a_label && page.texts[at].role == "text" => self.wording.label(next),
            None => "*".to_owned(),
        })
    }
}

/// The cell at the top of a text's column, if it reads like a title.
fn column<'p>(wording: &Wording, page: &'p Page, at: usize) -> Option<&'p str> {
    let header = &page.texts[page.lines[page.line_of(at).header?].texts.clone()];
    let is_pairs = header.iter().any(|cell| cell.words.ends_with(':'));
    let is_amount = |title: &str| title.chars().find(|it| it.is_alphanumeric()).is_some_and(char::is_numeric);
    page.column(at).filter(|title| !is_pairs && (!is_amount(title) || wording.is_in_task(title)))
}

/// The place of a text that a variable names.
pub fn naming_place(wording: &Wording, page: &Page, at: usize) -> Option<Place> {
    let text = Some(&page.texts[at]).filter(|text| text.name.is_none())?;
    Some(Place {
        text: Some(wording.naming(&text.words)?),
        role: Some(text.role.clone()),
        column: column(wording, page, at).map(|title| wording.label(title)),
        area: page.line_of(at).area.clone(),
        ..Place::default()
    })
}

/// The text by which a variable names a line's row or card.
pub fn key_of_row(wording: &Wording, page: &Page, line: usize) -> Option<Place> {
    page.record(line).filter_map(|at| naming_place(wording, page, at)).min_by_key(|place| {
        let template = place.text.as_deref().unwrap_or_default();
        let is_its_column = place.column.as_ref().is_some_and(|it| shared_words(&words_of(template), it) > 0);
        (!literal(template).trim().is_empty(), !is_its_column)
    })
}

/// What makes sure that a table still has one row, if the task does not name the link in it that was followed.
pub fn only_row(wording: &Wording, page: &Page, reference: &str) -> Option<Place> {
    let link = page.lines.iter().find(|line| line.node.reference.as_deref() == Some(reference))?;
    if link.node.role != "link" || wording.is_in_task(&link.node.name) {
        return None;
    }
    let row = &page.lines[link.parent.filter(|&row| page.is_only_row(row))?];
    let title = row
        .texts
        .clone()
        .filter(|&at| !page.texts[at].words.is_empty())
        .find_map(|at| column(wording, page, at))?;
    let place = Place {
        text: Some("*".to_owned()),
        role: Some("cell".to_owned()),
        column: Some(wording.label(title)),
        area: row.area.clone(),
        of: Some(1),
        ..Place::default()
    };
    place.is_shown(&Scope::new(page, wording.variables)).then_some(place)
}

/// Whether a line's link looks like the model's pick: the task does not name it, and either asks for a choice, or
/// the link is one part of a list's item.
pub fn looks_picked(wording: &Wording, page: &Page, at: usize) -> bool {
    let line = &page.lines[at];
    let is_in_an_item = page.item_of(at).is_some_and(|first| {
        let item = &page.lines[first];
        let mut texts = page.texts[page.texts_in(&(first..item.end))].iter().map(|text| &text.words);
        let has_more = texts.any(|words| !words.is_empty() && *words != line.node.name);
        match &*item.node.role {
            // A table's only row is counted at each replay instead.
            "row" => has_more && item.header.is_some() && !page.is_only_row(first),
            "heading" => item.level > 1,
            _ => has_more,
        }
    });
    line.node.role == "link"
        && line.area.as_deref().is_none_or(|area| !FRAME_AREAS.contains(&area))
        && !wording.is_in_task(&line.node.name)
        && (is_in_an_item || wording.asks_for_a_choice())
}

/// The heading of a line's section, unless it is the page's own or looks like a record's.
pub fn section(wording: &Wording, page: &Page, line: usize) -> Option<String> {
    let heading = &page.lines[page.lines[line].heading?];
    let name = &heading.node.name;
    let is_a_section = heading.heading.is_some()
        && name.split(' ').count() <= MAX_LABEL_WORDS
        && !has_digits(name)
        && !wording.is_an_answer(name);
    wording.naming(name).or_else(|| is_a_section.then(|| wording.label(name)))
}
