//! Where a text stands on a page.

use std::fmt;
use std::ops::Range;

use tabherd_config::text::folded;

use super::page::Page;
use super::template::{Template, VALUE};
use crate::text_search::holds_words;
use crate::variables::Variables;

/// All that is given must hold. The texts are [templates](Template).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    pub role: Option<String>,
    /// What it says. Without it, all of it is the value.
    pub text: Option<String>,
    pub label: Option<String>,
    pub column: Option<String>,
    /// Another text of its row or card, and that one's column.
    pub row: Option<String>,
    pub row_column: Option<String>,
    /// Its heading, and that one's level.
    pub under: Option<String>,
    pub level: Option<usize>,
    /// The landmark that it is in. Without it, the content.
    pub area: Option<String>,
    /// What the next line says, or nothing if that is of another kind.
    pub next: Option<String>,
    /// How many texts must fit, if not one. Without `nth` they must all say the same.
    pub of: Option<usize>,
    pub nth: Option<usize>,
}

/// A part of a page to look in.
#[derive(Clone)]
pub struct Scope<'a> {
    pub page: &'a Page,
    pub lines: Range<usize>,
    pub variables: &'a Variables,
}

impl<'a> Scope<'a> {
    pub fn new(page: &'a Page, variables: &'a Variables) -> Self {
        Self { page, lines: page.all(), variables }
    }

    pub fn part(&self, lines: Range<usize>) -> Self {
        Self { lines, ..self.clone() }
    }

    pub fn texts(&self) -> Range<usize> {
        self.page.texts_in(&self.lines)
    }

    /// A test of a label, which any passes if nothing is `wanted`.
    pub fn test(&self, wanted: &Option<String>) -> impl Fn(Option<&str>) -> bool + use<> {
        let wanted = wanted.as_ref().map(|wanted| Template::new(wanted, self.variables));
        move |found| wanted.as_ref().is_none_or(|wanted| found.is_some_and(|found| wanted.names(found)))
    }
}

impl Place {
    /// The lines in its area, and under its heading.
    pub fn lines(&self, scope: &Scope) -> Vec<usize> {
        let (lines, under) = (&scope.page.lines, scope.test(&self.under));
        let is_there = |&at: &usize| {
            let line = &lines[at];
            line.area == self.area
                && self.level.is_none_or(|level| level == line.level)
                && under(line.heading.map(|heading| &*lines[heading].node.name))
        };
        scope.lines.clone().filter(is_there).collect()
    }

    /// The texts that stand there, whatever they say.
    fn texts(&self, scope: &Scope) -> Vec<usize> {
        let page = scope.page;
        let [label, column, row, row_column] =
            [&self.label, &self.column, &self.row, &self.row_column].map(|wanted| scope.test(wanted));
        let is_key = |at: usize| row(Some(&page.texts[at].words)) && row_column(page.column(at));
        let is_there = |&at: &usize| {
            let text = &page.texts[at];
            self.role.as_ref().map_or(text.line > 1, |role| *role == text.role)
                && label(page.label(at))
                && column(page.column(at))
                && (self.row.is_none() || page.record(text.line).any(is_key))
        };
        self.lines(scope)
            .into_iter()
            .flat_map(|line| page.lines[line].texts.clone())
            .filter(is_there)
            .collect()
    }

    /// The texts among which `of` and `nth` count. Only where nothing else names a text do its own words.
    pub fn candidates(&self, scope: &Scope, is_number: bool) -> Vec<usize> {
        let mut found = self.texts(scope);
        if self.label.is_none() && self.column.is_none() && self.nth.is_none() {
            let value = self.reader(scope, is_number);
            found.retain(|&at| value(&scope.page.texts[at].words).is_some());
        }
        found
    }

    fn reader(&self, scope: &Scope, is_number: bool) -> impl Fn(&str) -> Option<&str> + use<> {
        let written = self.text.as_deref().unwrap_or(VALUE);
        let (template, has_value) = (Template::new(written, scope.variables), written.contains(VALUE));
        move |text| {
            if has_value { template.capture(text, is_number) } else { template.fits(text).then_some(text) }
        }
    }

    /// The value that stands there. `None` unless that is beyond doubt.
    pub fn read<'p>(&self, scope: &Scope<'p>, is_number: bool) -> Option<&'p str> {
        let (page, mut found) = (scope.page, self.candidates(scope, is_number));
        if found.len() != self.of.unwrap_or(1) {
            return None;
        }
        if let Some(nth) = self.nth {
            found = vec![*found.get(nth - 1)?];
        }
        let (value, next) = (self.reader(scope, is_number), scope.test(&self.next));
        let read = |&at: &usize| {
            let is_whole = next(Some(page.next(at).unwrap_or_default()))
                && (self.next.as_deref() != Some("*") || page.next(at).is_some());
            // An empty field says that there is nothing. An empty cell may be waiting for its value.
            value(&page.texts[at].words)
                .filter(|it| is_whole && (!it.is_empty() || page.texts[at].name.is_some()))
        };
        let first = read(found.first()?)?;
        found.iter().all(|at| read(at) == Some(first)).then_some(first)
    }

    /// Whether the page has such a text, and as many in its place as `of` says.
    pub fn is_shown(&self, scope: &Scope) -> bool {
        let value = self.reader(scope, false);
        let is_loose = self.text.as_ref().is_some_and(|text| text.contains('*') && !is_an_apology(text));
        let mut texts = self.texts(scope).into_iter().map(|at| &scope.page.texts[at].words);
        self.of.is_none_or(|of| self.candidates(scope, false).len() == of)
            && texts.any(|text| value(text).is_some() && !(is_loose && is_an_apology(text)))
    }

    pub fn templates(&self) -> impl Iterator<Item = &str> {
        let all =
            [&self.text, &self.label, &self.column, &self.row, &self.row_column, &self.under, &self.next];
        all.into_iter().flatten().map(String::as_str)
    }
}

/// Whether it is what pages say in the place of a record.
pub fn is_an_apology(text: &str) -> bool {
    const PHRASES: [&str; 10] = [
        "not found",
        "no results",
        "no result",
        "no such",
        "no match",
        "no matches",
        "no data",
        "no items",
        "nothing found",
        "does not exist",
    ];
    let text = folded(text);
    PHRASES.iter().any(|phrase| holds_words(&text, phrase))
        || ["error", "loading", "404"].contains(&text.trim_matches(|c: char| !c.is_alphanumeric()))
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.role.as_deref().unwrap_or("text"))?;
        let parts = [
            ("", &self.text),
            (" labelled", &self.label),
            (" in column", &self.column),
            (" in row", &self.row),
        ];
        let given = parts.into_iter().filter_map(|(words, text)| Some((words, text.as_ref()?)));
        given.into_iter().try_for_each(|(words, text)| write!(f, "{words} \"{text}\""))?;
        self.of.map_or(Ok(()), |of| write!(f, " (exactly {of})"))
    }
}
