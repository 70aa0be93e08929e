//! TOML as values that know their line, and the mistakes found in them.
//!
//! Not serde, which stops at the first mistake and loses lines inside untagged forms.

use std::ops::Range;
use std::str::FromStr;

use tabherd_config::settings::SettingsError;
use toml_edit::{Document, Item, TableLike, Value};

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub content: Content,
    /// It is a number, a date or a boolean, and was not in quotes.
    pub is_bare: bool,
    /// Its file and line, if it is imported. `line` is then where it is used.
    pub origin: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// A string, or a number, date or boolean as it is written.
    Text(String),
    List(Vec<Entry>),
    Table(Vec<Entry>),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileError {
    pub line: usize,
    pub message: String,
}

pub type FileResult<T> = Result<T, FileError>;

pub fn parse(text: &str) -> FileResult<Entry> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let document = Document::parse(text).map_err(|error| {
        let SettingsError { line, reason, .. } = SettingsError::at(text, error.span(), error.message());
        FileError { line: line.unwrap_or(1), message: format!("this is not TOML: {reason}") }
    })?;
    let source = Source { text, breaks: text.match_indices('\n').map(|(at, _)| at).collect() };
    Ok(Entry::new("", 1, source.table(document.as_table(), 1)))
}

struct Source<'t> {
    text: &'t str,
    breaks: Vec<usize>,
}

impl Source<'_> {
    fn line(&self, span: Option<Range<usize>>, otherwise: usize) -> usize {
        span.map_or(otherwise, |span| self.breaks.partition_point(|&at| at < span.start) + 1)
    }

    fn table(&self, table: &dyn TableLike, line: usize) -> Content {
        let entry = |(key, item): (&str, &Item)| {
            let line = self.line(table.key(key).and_then(|key| key.span()), line);
            let content = match item {
                Item::Value(value) => return self.value(key, value, line),
                Item::Table(table) => self.table(table, line),
                Item::ArrayOfTables(tables) => {
                    let listed = tables.iter().map(|table| {
                        let line = self.line(table.span(), line);
                        Entry::new(key, line, self.table(table, line))
                    });
                    Content::List(listed.collect())
                }
                Item::None => Content::List(Vec::new()),
            };
            Entry::new(key, line, content)
        };
        Content::Table(table.iter().map(entry).collect())
    }

    fn value(&self, key: &str, value: &Value, line: usize) -> Entry {
        let content = match value {
            Value::String(text) => Content::Text(text.value().replace("\r\n", "\n")),
            Value::InlineTable(table) => self.table(table, line),
            Value::Array(values) => {
                let listed = values.iter().map(|value| self.value(key, value, self.line(value.span(), line)));
                Content::List(listed.collect())
            }
            other => Content::Text(self.text[other.span().unwrap_or_default()].to_owned()),
        };
        Entry { is_bare: !value.is_str(), ..Entry::new(key, line, content) }
    }
}

/// "Did you mean…", or else all that there is to choose from.
pub fn advice(written: &str, known: &[&str]) -> String {
    /// Words from other test tools, and ours for them.
    const SYNONYMS: [(&str, &str); 22] = [
        ("goto", "open"),
        ("visit", "open"),
        ("navigate", "open"),
        ("type", "fill"),
        ("value", "with"),
        ("text", "with"),
        ("value", "option"),
        ("with", "option"),
        ("assert", "expect"),
        ("checks", "expect"),
        ("see", "expect"),
        ("wait", "expect"),
        ("sleep", "pause"),
        ("start", "url"),
        ("base_url", "url"),
        ("within", "in"),
        ("testid", "test_id"),
        ("selector", "css"),
        ("evaluate", "script"),
        ("route", "mock"),
        ("teardown", "after"),
        ("include", "import"),
    ];
    let lowered = written.to_lowercase();
    let translated = SYNONYMS.iter().find(|(theirs, ours)| *theirs == lowered && known.contains(ours));
    let likeness = |word: &str| strsim::jaro_winkler(&lowered, word);
    let alike =
        known.iter().filter(|word| likeness(word) > 0.82).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match translated.map(|(_, ours)| ours).or(alike) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("use one of: {}", known.join(", ")),
    }
}

impl Entry {
    fn new(key: &str, line: usize, content: Content) -> Self {
        Self { key: key.to_owned(), line, content, is_bare: false, origin: None }
    }

    pub fn error(&self, message: impl Into<String>) -> FileError {
        let origin = self.origin.as_ref().map(|origin| format!("in {origin}: "));
        FileError { line: self.line, message: origin.unwrap_or_default() + &message.into() }
    }

    pub fn text(&self) -> FileResult<&str> {
        match &self.content {
            Content::Text(text) => Ok(text),
            _ => Err(self.error(format!("`{}` must be one text, in quotes", self.key))),
        }
    }

    /// The value as a text that is not blank.
    pub fn words(&self) -> FileResult<&str> {
        Some(self.text()?)
            .filter(|text| !text.trim().is_empty())
            .ok_or_else(|| self.error(format!("`{}` is empty", self.key)))
    }

    pub fn parsed<T: FromStr<Err: ToString>>(&self) -> FileResult<T> {
        self.text()?
            .parse()
            .map_err(|error: T::Err| self.error(format!("`{}`: {}", self.key, error.to_string())))
    }

    pub fn duration(&self) -> FileResult<std::time::Duration> {
        tabherd_config::parse_duration(self.text()?).map_err(|error| self.error(error.to_string()))
    }

    pub fn number(&self, most: usize) -> FileResult<usize> {
        let number = self.text()?.parse().ok().filter(|number| (1..=most).contains(number));
        number.ok_or_else(|| self.error(format!("`{}` must be a whole number from 1 to {most}", self.key)))
    }

    /// The value's items. A single value counts as a list of one.
    pub fn list(&self) -> &[Entry] {
        match &self.content {
            Content::List(entries) => entries,
            _ => std::slice::from_ref(self),
        }
    }

    /// As [`Self::list`], where an empty one would be a mistake.
    pub fn filled_list(&self) -> FileResult<&[Entry]> {
        Some(self.list())
            .filter(|list| !list.is_empty())
            .ok_or_else(|| self.error(format!("`{}` is empty", self.key)))
    }

    /// The keys and texts of a table that is not empty.
    pub fn pairs(&self) -> FileResult<Vec<(String, String)>> {
        if self.fields().is_empty() {
            return Err(
                self.error(format!("`{0}` must be a table, such as {0} = {{ name = \"value\" }}", self.key))
            );
        }
        self.fields().iter().map(|field| Ok((field.key.clone(), field.text()?.to_owned()))).collect()
    }

    pub fn json(&self) -> serde_json::Value {
        match &self.content {
            Content::Text(text) => {
                let bare = self
                    .is_bare
                    .then(|| serde_json::from_str(&text.trim_start_matches('+').replace('_', "")).ok());
                bare.flatten().unwrap_or_else(|| text.as_str().into())
            }
            Content::List(items) => items.iter().map(Self::json).collect(),
            Content::Table(fields) => fields.iter().map(|field| (field.key.clone(), field.json())).collect(),
        }
    }

    pub fn fields_mut(&mut self) -> &mut [Entry] {
        if let Content::Table(fields) = &mut self.content { fields } else { &mut [] }
    }

    /// Changes this entry and everything in it.
    pub fn change_all(&mut self, change: &dyn Fn(&mut Entry)) {
        change(self);
        if let Content::List(inner) | Content::Table(inner) = &mut self.content {
            inner.iter_mut().for_each(|entry| entry.change_all(change));
        }
    }

    pub fn all_words(&self) -> FileResult<Vec<String>> {
        self.list().iter().map(|entry| entry.words().map(str::to_owned)).collect()
    }

    /// The table's entries. Empty unless it is a table.
    pub fn fields(&self) -> &[Entry] {
        if let Content::Table(fields) = &self.content { fields } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.fields().iter().find(|field| field.key == key)
    }

    /// An error for each key that is not `known`. `place` completes "… has no key".
    pub fn unknown_keys(&self, place: &str, known: &[&str]) -> impl Iterator<Item = FileError> {
        let unknown = self.fields().iter().filter(|field| !known.contains(&&*field.key));
        unknown.map(move |field| {
            field.error(format!("{place} has no key `{}`; {}", field.key, advice(&field.key, known)))
        })
    }

    pub fn only(&self, place: &str, known: &[&str]) -> FileResult<()> {
        self.unknown_keys(place, known).next().map_or(Ok(()), Err)
    }

    /// This entry and everything in it.
    pub fn walk(&self) -> Vec<&Entry> {
        match &self.content {
            Content::Text(_) => vec![self],
            Content::List(inner) | Content::Table(inner) => {
                std::iter::once(self).chain(inner.iter().flat_map(Self::walk)).collect()
            }
        }
    }
}
