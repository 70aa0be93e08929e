//! Reads a flow's result from pages. Whatever is in doubt is not read, so that it goes to the model instead.

pub mod page;
pub mod place;
pub mod template;

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use serde_json::{Map, Value};
use tabherd_config::MASK;

use self::page::{TEST_ID_AREA, Text};
use self::place::{Place, Scope, is_an_apology};
use crate::number;

/// Where one value of a result comes from.
#[derive(Debug, Clone, PartialEq)]
pub struct Read {
    /// A JSON Pointer. Several reads of one value are alternatives, for pages that differ.
    pub pointer: String,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    /// Each place held the value when it was taught, so they must still agree.
    Text {
        kind: Kind,
        places: Vec<Place>,
    },
    List(Box<List>),
    Variable(String),
    /// The model reads it until a page shows where it stands.
    Unknown,
    /// The model always reads it, since it was not on the page as it was reported.
    Model,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Lowercase,
    /// With its decimal mark, if that is known.
    Number(Option<char>),
    /// A tick box, or a word such as Yes.
    Boolean,
    /// What it means that the text is there.
    Constant(bool),
}

#[derive(Debug, Clone, PartialEq)]
pub struct List {
    /// The first line of each item. For a table, `column` is one of its titles.
    pub each: Place,
    /// How many lines an item has, if they are not inside its first.
    pub lines: Option<usize>,
    /// The start of the row that follows the items, such as `Total`.
    pub until: Option<String>,
    /// The [pagers](page::Page::pagers) that do not make it incomplete. Any other does.
    pub despite: Vec<String>,
    pub fields: Vec<Read>,
}

impl Kind {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Number(_))
    }

    pub fn parse(self, text: &str) -> Option<Value> {
        Some(match self {
            // It was cut short, or is a secret.
            _ if text.ends_with('…') || text.contains(MASK) => return None,
            Self::Text => text.into(),
            Self::Lowercase => text.to_lowercase().into(),
            Self::Number(decimal) => number::parse(text, decimal)?.into(),
            Self::Boolean => match &*text.to_lowercase() {
                "yes" | "true" | "on" | "checked" | "✓" | "✔" => true.into(),
                "no" | "false" | "off" | "unchecked" | "✗" | "✘" => false.into(),
                _ => return None,
            },
            Self::Constant(value) => value.into(),
        })
    }

    pub fn read(self, place: &Place, scope: &Scope) -> Option<Value> {
        let text = place.read(scope, self.is_number())?;
        let is_labelled =
            place.label.as_ref().is_some_and(|label| !label.contains("${")) || place.column.is_some();
        self.parse(text).filter(|_| is_labelled || !is_an_apology(text))
    }
}

impl Read {
    pub fn value(&self, scope: &Scope) -> Option<Value> {
        match &self.source {
            Source::Text { kind, places } => agreed(places.iter().map(|place| kind.read(place, scope))),
            Source::List(list) => {
                let items = list.items(scope)?.into_iter().map(|lines| {
                    let mut found = Findings::default();
                    found.read(&list.fields, &scope.part(lines));
                    found.result().ok().flatten()
                });
                items.collect()
            }
            Source::Variable(name) => Some(scope.variables.fill(&format!("${{{name}}}")).into()),
            Source::Unknown | Source::Model => None,
        }
    }

    pub fn is_tied(&self) -> bool {
        !matches!(self.source, Source::Unknown | Source::Model)
    }

    /// Whether it needs the page's test ids.
    pub fn has_test_id(&self) -> bool {
        let area = match &self.source {
            Source::Text { places, .. } => &places[0].area,
            Source::List(list) => &list.each.area,
            _ => return false,
        };
        area.as_deref() == Some(TEST_ID_AREA)
    }

    pub fn templates(&self) -> Vec<String> {
        match &self.source {
            Source::Text { places, .. } => {
                places.iter().flat_map(Place::templates).map(str::to_owned).collect()
            }
            Source::List(list) => list
                .each
                .templates()
                .map(str::to_owned)
                .chain(list.fields.iter().flat_map(Self::templates))
                .collect(),
            _ => Vec::new(),
        }
    }
}

impl List {
    /// The lines of each item. `None` if there is no such list, or only a part of it is shown.
    pub fn items(&self, scope: &Scope) -> Option<Vec<Range<usize>>> {
        let (page, title, until) = (scope.page, scope.test(&self.each.column), scope.test(&self.until));
        let words = |line: usize| page.texts[page.lines[line].texts.clone()].iter().map(|text| &*text.words);
        let mut starts = self.each.lines(scope);
        starts.retain(|&at| self.each.role.as_ref().is_none_or(|role| *role == page.lines[at].node.role));
        starts.retain(|&at| self.each.label.as_ref().is_none_or(|id| *id == page.lines[at].node.name));
        if self.each.column.is_some() {
            let is_header =
                |&&at: &&usize| page.lines[at].header.is_none() && words(at).any(|it| title(Some(it)));
            let header = *starts.iter().filter(is_header).exactly_one().ok()?;
            starts.retain(|&at| page.lines[at].header == Some(header));
        } else if starts.is_empty() {
            return None;
        }
        if self.until.is_some() {
            starts.truncate(starts.iter().position(|&at| until(words(at).find(|it| !it.is_empty())))?);
        }
        let mut items: Vec<Range<usize>> = Vec::new();
        for at in starts {
            if items.last().is_none_or(|last| last.end <= at) {
                items.push(at..self.lines.map_or(page.lines[at].end, |lines| at + lines));
            }
        }
        let is_one_list = items.iter().tuple_windows().all(|(one, next)| {
            page.lines[one.start].parent == page.lines[next.start].parent
                && (self.lines.is_none() || one.end == next.start)
        });
        let allowed = self.despite.iter().counts();
        let is_whole = !page.is_partial()
            && page.pagers().iter().counts().iter().all(|(pager, count)| allowed.get(pager) >= Some(count));
        (is_one_list && is_whole && items.last().is_none_or(|last| last.end <= scope.lines.end))
            .then_some(items)
    }
}

/// What a replay has read so far: for each value, what each of its alternatives gave.
#[derive(Debug, Clone, Default)]
pub struct Findings(Vec<(String, Option<Value>)>);

impl Findings {
    pub fn read(&mut self, reads: &[Read], scope: &Scope) {
        self.0.extend(reads.iter().map(|read| (read.pointer.clone(), read.value(scope))));
    }

    /// Counts as not found each of the schema's properties that nothing reads, if the page mentions it.
    pub fn miss_unread(&mut self, schema: &Value, scope: &Scope) {
        for key in schema["properties"].as_object().into_iter().flat_map(Map::keys) {
            let (pointer, name) = (pointer_to("", key), words_of(key));
            let is_read =
                self.0.iter().any(|(read, _)| format!("{read}/").starts_with(&format!("{pointer}/")));
            let mentions =
                |text: &Text| text.name.iter().chain([&text.words]).any(|it| shared_words(&name, it) > 0);
            if !is_read && scope.page.texts.iter().any(mentions) {
                self.0.push((pointer, None));
            }
        }
    }

    /// Counts `reads` as having found nothing, since their page was not the right one.
    pub fn skip(&mut self, reads: &[Read]) {
        self.0.extend(reads.iter().map(|read| (read.pointer.clone(), None)));
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Drops what `reads` gave, which were the last to be made.
    pub fn forget(&mut self, reads: &[Read]) {
        self.0.truncate(self.0.len().saturating_sub(reads.len()));
    }

    /// Whether each of these that has a place was found there.
    pub fn has_all_tied(&self, reads: &[Read]) -> bool {
        let is_found =
            |read: &Read| self.0.iter().any(|(pointer, value)| *pointer == read.pointer && value.is_some());
        reads.iter().filter(|read| read.is_tied()).all(is_found)
    }

    /// Counts each list that has no items as not found, and says whether there was one. A page need not say that
    /// they are still on their way.
    pub fn doubt_empty_lists(&mut self) -> bool {
        let is_empty = |value: &mut Value| value.as_array().is_some_and(Vec::is_empty);
        self.0.iter_mut().filter_map(|(_, value)| value.take_if(is_empty)).count() > 0
    }

    /// The result, if there was anything to read. The error lists the values that were not found.
    pub fn result(&self) -> Result<Option<Value>, Vec<&str>> {
        let mut found: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        self.0.iter().for_each(|(pointer, value)| found.entry(pointer).or_default().extend(value));
        let (mut result, mut missing) = (None, Vec::new());
        for pointer in self.0.iter().map(|(pointer, _)| &**pointer).unique() {
            match agreed(found[pointer].iter().map(|&value| Some(value.clone()))) {
                Some(value) => put(result.get_or_insert_default(), pointer, value),
                None => missing.push(pointer),
            }
        }
        if missing.is_empty() { Ok(result) } else { Err(missing) }
    }
}

fn agreed(mut values: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    let first = values.next()??;
    values.all(|value| value.is_some_and(|value| is_same(&value, &first))).then_some(first)
}

/// Equality by which 12 is 12.0.
pub fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => one == other,
    }
}

pub fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn put(result: &mut Value, pointer: &str, value: Value) {
    let slot = pointer.split('/').skip(1).fold(result, |slot, key| {
        if !slot.is_object() {
            *slot = Value::Null;
        }
        &mut slot[key.replace("~1", "/").replace("~0", "~")]
    });
    *slot = value;
}

/// The words of a text or of a name such as `unitPrice`, without those that say nothing.
pub fn words_of(text: &str) -> Vec<String> {
    const FILLERS: [&str; 17] = [
        "a", "an", "and", "as", "at", "by", "for", "has", "in", "is", "it", "its", "n", "of", "on", "the",
        "to",
    ];
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(text.chars()).tuple_windows() {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|c: char| !c.is_alphabetic());
    words.filter(|word| !word.is_empty() && !FILLERS.contains(word)).map(str::to_owned).collect()
}

/// How many of `words` are in `text`, whatever their endings.
pub fn shared_words(words: &[String], text: &str) -> usize {
    let own = words_of(text);
    let is_alike = |a: &str, b: &str| {
        let common = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
        a.trim_end_matches('s') == b.trim_end_matches('s') || common >= 5
    };
    words.iter().filter(|word| own.iter().any(|own| is_alike(own, word))).count()
}
